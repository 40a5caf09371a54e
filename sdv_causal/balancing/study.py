"""One balanced study, on numbers: overlap, the game, and a design's estimates."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sdv_causal.balancing.designs.base import Design, Setting
from sdv_causal.balancing.inference.sample import Balanced, Sample
from sdv_causal.balancing.inputs.treatment import MIN_ARM_ROWS, Arms, Doses
from sdv_causal.balancing.support.gaps import Gap, find_harmful_gap, find_wide_gap
from sdv_causal.balancing.support.overlap import Overlap
from sdv_causal.balancing.weights.game import GameSettings
from sdv_causal.balancing.weights.weighting import Method, Weighting

_MAX_TRIMS = 4


class Plan(NamedTuple):
    """How a study is fitted. ``columns`` holds the table's column behind each covariate."""

    design: type[Design] | None
    treatment: Arms
    columns: list[str]
    method: Method
    trim: bool
    game: GameSettings

    @property
    def is_dose(self) -> bool:
        """Whether the arms are bands of a dose."""
        return isinstance(self.treatment, Doses)


@dataclass
class Study:
    """The fitted functions and figures of a study. It holds no rows."""

    trimmers: list[Overlap]
    weighting: Weighting
    design: Design | None

    def find_kept(self, covariates: np.ndarray) -> np.ndarray:
        """Return the mask of the rows that trimming leaves."""
        supported = [trimmer.find_supported(covariates) for trimmer in self.trimmers]
        return np.all([np.ones(covariates.shape[1], dtype=bool), *supported], axis=0)

    def get_weights(self, sample: Sample) -> np.ndarray:
        """Return ``[imputations, rows]``. Trimmed rows get 0."""
        return self.weighting.weigh(sample) * self.find_kept(sample.covariates)


def fit_study(sample: Sample, plan: Plan, rng: np.random.Generator) -> tuple[Study | Gap, Overlap]:
    """Return the study, or the gap that rules it out, and the overlap of all rows."""
    overlap = whole = trimmer = Overlap.fit(sample, rng)
    trimmers: list[Overlap] = []
    gap = None
    while True:
        kept = trimmer.find_supported(sample.covariates)
        is_useful = not kept.all() and (sample.sources & kept).sum(axis=1).min() >= MIN_ARM_ROWS
        if plan.trim and is_useful and len(trimmers) < _MAX_TRIMS:
            sample, trimmers = sample.select(kept), [*trimmers, trimmer]
            overlap = Overlap.fit(sample, rng)
        elif gap:
            return gap, whole
        wide = find_wide_gap(overlap, sample, plan.columns, is_dose=plan.is_dose)
        found = wide or _fit(sample, overlap, plan, rng)
        if isinstance(found, Study):
            return replace(found, trimmers=trimmers), whole
        gap, trimmer = found, found.overlap


def _fit(sample: Sample, overlap: Overlap, plan: Plan, rng: np.random.Generator) -> Study | Gap:
    folds = sample.assign_folds(rng)
    propensity = overlap.propensities[0] if plan.method == 'representation' else None
    weighting = Weighting.fit(sample, propensity, folds, plan.game, rng)
    rows = Balanced(sample, weighting.scaler, weighting.weigh(sample), folds)
    design = prognosis = None
    if plan.design:
        chances = overlap.predict(sample.covariates[:1])
        setting = Setting(rows, plan.treatment, chances, plan.columns, weighting.representation)
        design, prognosis = plan.design.fit(setting, rng)
    gap = None if plan.is_dose else find_harmful_gap(overlap, rows, prognosis, plan.columns)
    return gap or Study([], weighting, design)
