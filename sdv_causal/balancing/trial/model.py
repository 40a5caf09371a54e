"""A randomised trial as a causal model, joined from two fits.

One fit learns the pre-treatment columns from the estimand's population alone. The other learns from
all rows how the later columns respond to those and to the treatment.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from sdv_causal.balancing.inputs.question import Question
from sdv_causal.balancing.inputs.treatment import Doses
from sdv_causal.balancing.learners.networks import draw_by_weight
from sdv_causal.balancing.trial.response import Reading, Response
from sdv_causal.encoding.column import ColumnSpec
from sdv_causal.encoding.people import Holders, People
from sdv_causal.numerics.noise import make_generator
from sdv_causal.scm.fit.fitting import fit_model
from sdv_causal.scm.fit.settings import Settings
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.model import CausalModel

_LEAST_GROUPS = 6  # of min_subjects each
_SURVEY_ROWS, _SURVEY_DRAWS = 6000, 120_000


def fit_trial(
    frame: pd.DataFrame,
    specs: Mapping[str, ColumnSpec],
    question: Question,
    pre_treatment: Sequence[str],
    likeness: np.ndarray,
    people: People,
    linked: Sequence[Sequence[str]],
    settings: Settings,
    seed: int,
) -> CausalModel:
    """Return a model whose treatment is drawn by lot, after the pre-treatment columns.

    Those learn from the rows of infinite ``likeness``. The rest is as in ``fit_model``.
    """
    treatment, weight = question.treatment.column, question.weight
    is_dose = isinstance(question.treatment, Doses)
    first = {name: specs[name] for name in [*filter(None, [weight]), *pre_treatment]}
    later = {name: spec for name, spec in specs.items() if name not in (*first, treatment)}
    roots = {**first, treatment: specs[treatment]}
    groups = [*linked, *((treatment, name) for name in later)]
    parents = dict.fromkeys(roots, ())
    own = [[name for name in group if name in first] for group in linked]
    rows = _choose_rows(frame, first, likeness, people, np.random.default_rng(seed))
    members = replace(people, codes=None if people.codes is None else people.codes[rows])
    population = fit_model(frame[rows], first, {}, settings, seed + 1, own, people=members)
    if weight is not None:
        drawn = _draw_population(population, weight)
        population = fit_model(drawn, first, {}, settings, seed + 2, own)
        frame = frame.assign(**{weight: drawn[weight].iloc[0]})
    given = first if is_dose else roots
    response = fit_model(frame, roots | later, parents, settings, seed, groups, given, people)

    readings = []
    for index, name in enumerate(first):
        codes = None
        if name in population.encoder.labels:
            labels = pd.Series(population.encoder.labels[name], dtype=object)
            codes = response.encoder.encode_column(name, labels)
        readings.append(Reading(index, response.columns[index], codes))
    # Doses keep their own distribution, and arms are equally likely.
    lot = Mechanism(len(first), [], torch.zeros(len(question.treatment.levels), 1))
    if is_dose:
        lot = response.mechanisms[response.order.index(len(first))]
    mechanisms = [*(each for each in population.mechanisms if each.child < len(first)), lot]
    for mechanism in response.mechanisms[len(roots) :]:
        read = [readings[parent] for parent in mechanism.parents if parent < len(first)]
        mechanisms.append(Response(**vars(mechanism), readings=read))
    encoder = replace(
        response.encoder,
        columns=[*population.columns[: len(first)], *response.columns[len(first) :]],
        labels=response.encoder.labels | population.encoder.labels,
    )
    return CausalModel(encoder, mechanisms, response.seed, fixed=response.fixed)


def _choose_rows(
    frame: pd.DataFrame,
    specs: Mapping[str, ColumnSpec],
    likeness: np.ndarray,
    people: People,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the population's rows and, if they are too few to hide in, others like them."""
    least = people.min_subjects
    order = np.argsort(-np.log(likeness + 1e-300) - rng.gumbel(size=len(frame)), kind='stable')
    holders, size = Holders(least, people.codes), int(np.isinf(likeness).sum())

    def can_hide(rows: np.ndarray, name: str) -> bool:
        cells = frame[name].iloc[rows]
        codes = pd.factorize(cells)[0] if specs[name].kind == 'category' else cells.notna() - 1
        held = holders.take(rows).count(np.asarray(codes) + 1)[1:]
        return not len(held) or held.max() >= least

    if least > 1:
        size = max(size, holders.reach(order, _LEAST_GROUPS * least))
        while size < len(frame) and not all(can_hide(order[:size], name) for name in specs):
            size *= 2
    return np.isin(np.arange(len(frame)), order[:size])


@torch.no_grad()
def _draw_population(respondents: CausalModel, weight: str) -> pd.DataFrame:
    """Draw synthetic respondents by their weights. Real ones, repeated, would be memorised."""
    encoder = respondents.encoder
    size = min(_SURVEY_DRAWS, 100 * _SURVEY_DRAWS // len(encoder.names))
    stream = make_generator(respondents.device, respondents.seed, 0)
    values = respondents.redraw(respondents.blank(size), range(len(encoder.names)), stream)
    weights = encoder.decode_column(weight, values[0]).astype(float).clip(0)
    rows = encoder.decode(values[:, draw_by_weight(weights, _SURVEY_ROWS)])
    return rows.assign(**{weight: rows[weight].sort_values().iloc[len(rows) // 2]})
