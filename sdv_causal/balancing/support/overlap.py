"""Which rows have counterparts, with an outcome, in every arm."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
from scipy.special import logit

from sdv_causal.balancing.inference.sample import Sample
from sdv_causal.balancing.learners.regression import Regression
from sdv_causal.balancing.learners.scaling import Scaler, round_between
from sdv_causal.balancing.support.propensity import LEAST_CHANCE, Propensity

_MAX_CAUSES = 5
_RARE_ARM_RATIO = 5  # In a rare arm a small chance is normal, until it is this far below its share.
_MAX_STRAYS = 0.04  # A level is empty of an arm that has no more rows there, for each of ours.
_LEAST_SURPRISE = 1000


@dataclass
class Region:
    """The rows beyond a threshold. A negative ``column`` is a model's prediction."""

    column: int
    sign: int
    threshold: float
    is_rule: bool  # whether chance could not have left it so empty


@dataclass
class Forecast:
    """An outcome model. Its tails can show a group that the treatment's model has missed."""

    scaler: Scaler
    model: Regression


@dataclass
class Overlap:
    """Each arm's chance, the least that will do, and regions where an arm is known to be absent."""

    propensities: list[Propensity]  # of each arm, or of the second of two
    floors: np.ndarray
    follow_up: Propensity | None = None  # of having an outcome, given the arm too
    regions: list[Region] = field(default_factory=list)
    forecast: Forecast | None = None

    @classmethod
    def fit(cls, sample: Sample, rng: np.random.Generator) -> 'Overlap':
        """Learn from one row per assignment: a cluster's many rows would make it look certain."""
        covariates, arms = sample.covariates[:, sample.assignments], sample.arms[sample.assignments]
        modelled = range(sample.num_arms == 2, sample.num_arms)
        propensities = [Propensity.fit(covariates, arms == arm, rng) for arm in modelled]
        floors = np.minimum(np.bincount(arms) / len(arms) / _RARE_ARM_RATIO, LEAST_CHANCE)
        floors[np.unique(sample.arms[sample.members])] *= np.ptp(sample.arms[sample.members]) > 0
        floors *= not sample.has_few_assignments
        follow_up = None
        if not sample.observed.all():
            features = _add_arm(sample.covariates, sample.arms, sample.num_arms)
            follow_up = Propensity.fit(features, sample.observed, rng)
        return cls(propensities, floors, follow_up)

    def predict(self, covariates: np.ndarray) -> np.ndarray:
        """Return ``[rows, arms]``: the chance of each arm."""
        chances = [propensity.predict(covariates) for propensity in self.propensities]
        return np.column_stack([1 - chances[0], *chances] if len(chances) == 1 else chances)

    def find_unlikely(self, covariates: np.ndarray) -> np.ndarray:
        """Return ``[rows, arms]``: where a row has next to no chance of an outcome in that arm."""
        unlikely = self.predict(covariates) < self.floors
        for arm, column in enumerate(unlikely.T):
            if self.follow_up:
                features = _add_arm(covariates, np.full(len(column), arm), len(self.floors))
                column |= self.follow_up.predict(features) < LEAST_CHANCE
        return unlikely

    def find_supported(self, covariates: np.ndarray) -> np.ndarray:
        """Return the rows, of any arm, that lie where the population has counterparts."""
        supported = np.asarray(~self.find_unlikely(covariates).any(axis=1))
        if self.regions:
            supported &= ~self.locate(covariates).any(axis=0)
        return supported

    def locate(self, covariates: np.ndarray) -> np.ndarray:
        """Return ``[regions, rows]``: which rows lie in each region."""
        columns = self._get_columns(covariates)
        inside = [each.sign * columns[each.column] > each.threshold for each in self.regions]
        return np.reshape(inside, (-1, covariates.shape[1])).astype(bool)

    def add_regions(self, sample: Sample, arm: int) -> 'Overlap':
        """Return a copy that knows the levels and the tails in which ``arm`` has no outcomes."""
        columns, source = self._get_columns(sample.covariates), sample.sources[arm]
        source, others = source & sample.assignments, sample.members & ~source & sample.assignments
        share = source.sum() / (source | others).sum()
        surprising = np.log(_LEAST_SURPRISE * len(columns)) / -np.log1p(-min(share, 0.99))
        strays = min(_MAX_STRAYS, share / 8)
        width = sample.covariates.shape[2]
        numbers = [*range(width), *range(width - len(columns), -sample.num_arms)]
        regions = []
        for column, sign in [*product(numbers, (1, -1)), (arm - sample.num_arms, -1)]:
            levels, level = np.unique(-sign * columns[column], return_inverse=True)
            present = np.bincount(level, sample.sources[arm]).cumsum()[:-1]
            absent = np.bincount(level, others).cumsum()[:-1]
            is_flag = len(levels) == 2
            is_empty = (present <= is_flag * strays * absent) & (absent > 0)
            for last in np.flatnonzero(is_empty)[-1:]:
                # Between numbers a model can bridge a chance gap. Between levels it cannot.
                if (is_rule := bool(absent[last] > surprising)) or is_flag:
                    threshold = -float(round_between(levels[last], levels[last + 1]))
                    regions.append(Region(column, sign, threshold, is_rule))
        return replace(self, regions=regions)

    def _get_columns(self, covariates: np.ndarray) -> list[np.ndarray]:
        expected = []
        if self.forecast:
            scores = self.forecast.scaler.standardise(covariates[:1])
            expected = list(self.forecast.model.predict(scores).T)
        return [*covariates[0].T, *expected, *self.predict(covariates).T]

    def find_causes(
        self, sample: Sample, lonely: np.ndarray, arm: int, columns: Sequence[str]
    ) -> list[str]:
        """Return the columns whose values, taken from ``arm``, bring the rows nearest to it."""
        rng, covariates, names = np.random.default_rng(0), sample.covariates[0], np.array(columns)
        rows, partners = (rng.choice(np.flatnonzero(m), 200) for m in (lonely, sample.sources[arm]))

        def measure(swapped: np.ndarray) -> np.ndarray:
            mixed = np.where(swapped, covariates[partners], covariates[rows])[None]
            chance = self.predict(mixed)[:, arm]
            if self.follow_up:
                features = _add_arm(mixed, np.full(len(rows), arm), sample.num_arms)
                chance *= self.follow_up.predict(features)
            return np.array([self.find_supported(mixed).mean(), logit(chance).mean()])

        distinct, start = list(dict.fromkeys(columns)), measure(np.zeros(len(names), dtype=bool))
        gains = np.reshape([measure(names == name) - start for name in distinct], (-1, 2))
        # Where two columns say the same, neither alone brings a row back.
        sizes = gains[:, 0] if self.regions and gains[:, 0].max(initial=0) > 0.3 else gains[:, 1]
        ranked = np.argsort(-sizes)[:_MAX_CAUSES]
        return [distinct[at] for at in ranked if sizes[at] > max(sizes.max() / 3, 0.1)]


def _add_arm(covariates: np.ndarray, arms: np.ndarray, num_arms: int) -> np.ndarray:
    flags = np.eye(num_arms)[arms, 1:]
    return np.dstack([covariates, np.broadcast_to(flags, (len(covariates), *flags.shape))])
