"""The propensity score, and whether the other arm has rows like the population's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from sdv_causal.balancing.effects import POPULATION_ARMS, POPULATION_NAMES, get_population
from sdv_causal.balancing.learners.regression import Regression, assign_folds
from sdv_causal.balancing.learners.scaling import Scaler

LEAST_CHANCE = 0.01
MAX_UNSUPPORTED_SHARE = 0.1
_MAX_CAUSES = 5
_MIN_RULE_ROWS = 60  # Much fewer rows, even if all in one arm, cannot show a chance under 1%.


class OverlapError(ValueError):
    """Too much of the population has no counterpart in the other arm."""


def _is_certain(chance: np.ndarray, arm: bool | np.ndarray) -> np.ndarray:
    """Flag the rows that have next to no chance of being anywhere but in ``arm``."""
    return np.where(arm, 1 - chance, chance) < LEAST_CHANCE


@dataclass
class Propensity:
    """The chance of treatment given the covariates.

    A rule such as "everyone over 65" is a step, which the regression's smooth network would blur.
    ``ruled_arms`` lists the arms that its splines alone find such a rule for.
    """

    scaler: Scaler
    regression: Regression
    ruled_arms: list[bool]

    @classmethod
    def fit(
        cls, covariates: np.ndarray, treated: np.ndarray, rng: np.random.Generator
    ) -> 'Propensity':
        """Learn from ``[imputations, rows, columns]``."""
        scaler = Scaler.fit(np.vstack(list(covariates)))
        scores, folds = scaler.standardise(covariates), assign_folds(treated, rng)
        one_arm = np.zeros_like(treated)
        regression = Regression.fit(scores, one_arm, treated * 1.0, folds, rng, steps=120)
        sharp = replace(regression, network_share=0).predict(scores)[:, 0]
        ruled = [arm for arm in (False, True) if _is_certain(sharp, arm).sum() >= _MIN_RULE_ROWS]
        return cls(scaler, regression, ruled)

    def predict(self, covariates: np.ndarray) -> np.ndarray:
        """Return ``[imputations, rows]``."""
        scores = self.scaler.standardise(covariates)[:, None]
        chance = np.stack([self.regression.predict(view)[:, 0] for view in scores])
        if self.ruled_arms:
            splines = replace(self.regression, network_share=0)
            sharp = np.stack([splines.predict(view)[:, 0] for view in scores])
            for arm in self.ruled_arms:
                chance = np.where(
                    _is_certain(sharp, arm) & ~_is_certain(chance, arm), sharp, chance
                )
        return chance

    def find_supported(self, covariates: np.ndarray, estimand: str) -> np.ndarray:
        """Return the rows, of either arm, that lie where the population has counterparts."""
        chance = self.predict(covariates).mean(axis=0)
        return ~np.any([_is_certain(chance, arm) for arm in POPULATION_ARMS[estimand]], axis=0)

    def validate_overlap(
        self,
        covariates: np.ndarray,
        treated: np.ndarray,
        estimand: str,
        columns: Sequence[str],
        *,
        trimmed: bool,
    ) -> None:
        """Raise if over a tenth of the population has under a 1% chance of the other arm."""
        chance = self.predict(covariates).mean(axis=0)
        population = get_population(treated, estimand)
        lonely = population & _is_certain(chance, treated)
        share = lonely.sum() / population.sum()
        if share <= MAX_UNSUPPORTED_SHARE:
            return
        causes = self._find_causes(covariates[0], treated, lonely, np.array(columns))
        cause = (
            f'The columns that tell the arms apart are {causes}. Leave out any that is a result of'
            ' the treatment, or'
            if causes
            else f'No column stands out; {treated.mean():.1%} of all rows are treated. You can'
        )
        cure = (
            'collect rows where the arms meet: trimming did not help'
            if trimmed
            else 'choose another estimand, or pass trim=True to describe only the rows that overlap'
        )
        raise OverlapError(
            f'The arms do not overlap enough for the {estimand}: {share:.0%} of the'
            f' {POPULATION_NAMES[estimand]} have under a {LEAST_CHANCE:.0%} chance of the other'
            f' arm. {cause} {cure}.'
        )

    def _find_causes(
        self, covariates: np.ndarray, treated: np.ndarray, lonely: np.ndarray, columns: np.ndarray
    ) -> list[str]:
        """Return the columns whose values, taken from the other arm, most restore its chance."""
        rng = np.random.default_rng(0)
        rows = rng.choice(np.flatnonzero(lonely), 200)
        controls, treateds = (rng.choice(np.flatnonzero(treated == arm), 200) for arm in (0, 1))
        partners = np.where(treated[rows], controls, treateds)

        def own_logit(swapped: np.ndarray) -> float:
            mixed = np.where(swapped, covariates[partners], covariates[rows])
            return np.mean(logit(self.predict(mixed[None])[0]) * np.where(treated[rows], 1, -1))

        start = own_logit(np.zeros(len(columns), dtype=bool))
        drops = {str(name): start - own_logit(columns == name) for name in dict.fromkeys(columns)}
        ranked = sorted(drops, key=drops.__getitem__, reverse=True)[:_MAX_CAUSES]
        return [name for name in ranked if drops[name] > max(drops[ranked[0]] / 4, 0.1)]
