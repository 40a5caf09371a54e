"""Builders that turn the parts of a balancer saved in format 1 into today's."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from sdv_causal.balancing.analysis import Analysis
from sdv_causal.balancing.designs.averages import TwoArms
from sdv_causal.balancing.inference.means import Means
from sdv_causal.balancing.inputs.covariates import Covariate, Covariates, can_impute, count_flagged
from sdv_causal.balancing.inputs.question import Question
from sdv_causal.balancing.inputs.treatment import Arms
from sdv_causal.balancing.reporting.diagnostics import Diagnostics
from sdv_causal.balancing.reporting.wording import Population
from sdv_causal.balancing.study import Study
from sdv_causal.balancing.support.overlap import Overlap
from sdv_causal.balancing.support.propensity import LEAST_CHANCE
from sdv_causal.balancing.weights.weighting import Weighting
from sdv_causal.encoding.table import TableEncoder
from sdv_causal.scm.model import CausalModel
from sdv_causal.scm.storage import Parts

_WEIGHTED_ARMS = {'ATT': [0], 'ATE': [0, 1], 'ATC': [1]}


def _build_means(
    control_mean: float, treated_mean: float, variance: float, degrees_of_freedom: float
) -> Means:
    """Only the difference's variance was kept, so one mean is given all of it."""
    return Means(
        np.array([control_mean, treated_mean]),
        np.diag([0, variance]),
        np.full((2, 2), degrees_of_freedom),
        np.zeros((3, 2)),
        np.array([-np.inf, np.inf]),
    )


def _build_covariates(
    encoder: TableEncoder, imputer: CausalModel | None, features: list[list[int]], fills: np.ndarray
) -> Covariates:
    columns = []
    for position, (name, column) in enumerate(zip(encoder.names, encoder.columns, strict=True)):
        own = [at for at, (source, _) in enumerate(features) if source == position]
        rows = int(column.class_counts.sum())
        missing = int(column.class_counts[-1]) * column.has_missing
        counts = (column.level_share * column.class_counts[column.level_class]).round().numpy()
        covariate = Covariate(
            name,
            [features[at][1] for at in own],
            fills[own],
            can_impute(rows - missing, missing),
            count_flagged(counts, rows),
            None if column.is_number else len(counts),
        )
        columns.append(covariate)
    return Covariates(columns, encoder, imputer)


def _build_study(old: Any) -> Study:
    arms = _WEIGHTED_ARMS[old.estimand]
    weighting = Weighting(
        old.propensity.scaler,
        arms,
        old.history,
        old.tilts,
        old.generator,
        old.representation,
        old.representation and old.propensity,
    )
    floors = LEAST_CHANCE * np.isin([0, 1], arms)
    trimmers = [Overlap([old.trimmer], floors)] if old.trimmer else []
    design = old.estimate and TwoArms(old.estimate, old.outcome_model, old.heterogeneity, None)
    return Study(trimmers, weighting, design)


def _build_analysis(**fields: Any) -> Analysis:
    old = SimpleNamespace(**fields)
    asked = vars(old.question)
    treatment = Arms(asked.pop('treatment'), asked.pop('arms'), treated=1)
    return Analysis(
        Question(treatment, old.study.estimand, **asked),
        old.covariates,
        _build_study(old.study),
        old.seed,
        Diagnostics(old.balance, old.weight_summary, old.overlap[None]),
        Population(old.population_size, old.num_trimmed),
    )


# No part of a later format may take one of these tags.
FORMAT_1_PARTS: Parts = {
    'analysis': _build_analysis,
    'covariates': _build_covariates,
    'estimate': _build_means,
    'question': SimpleNamespace,
    'study': SimpleNamespace,
}
