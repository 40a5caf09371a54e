"""The chance of being in an arm, or of having an outcome, given the covariates."""

from dataclasses import dataclass, replace

import numpy as np

from sdv_causal.balancing.learners.regression import Regression, assign_folds
from sdv_causal.balancing.learners.scaling import Scaler

LEAST_CHANCE = 0.01
_MIN_RULE_ROWS = 60  # Much fewer rows, even if all in one arm, cannot show a chance under 1%.


def _is_certain(chance: np.ndarray, side: bool) -> np.ndarray:
    """Flag the rows that have next to no chance of being anywhere but on this side."""
    return (1 - chance if side else chance) < LEAST_CHANCE


@dataclass
class Propensity:
    """The chance that a flag is set.

    A rule such as "everyone over 65" is a step, which the regression's smooth network would blur.
    ``ruled_arms`` lists the flag's values that its splines alone find such a rule for.
    """

    scaler: Scaler
    regression: Regression
    ruled_arms: list[bool]

    @classmethod
    def fit(
        cls, covariates: np.ndarray, flags: np.ndarray, rng: np.random.Generator
    ) -> 'Propensity':
        """Learn from ``[imputations, rows, columns]``."""
        scaler = Scaler.fit(np.vstack(list(covariates)))
        scores, folds = scaler.standardise(covariates), assign_folds(flags, rng)
        one_arm = np.zeros(len(flags), dtype=int)
        regression = Regression.fit(scores, one_arm, flags * 1.0, folds, rng, steps=120)
        sharp = replace(regression, network_share=0).predict(scores)[:, 0]
        ruled = [arm for arm in (False, True) if _is_certain(sharp, arm).sum() >= _MIN_RULE_ROWS]
        return cls(scaler, regression, ruled)

    def predict(self, covariates: np.ndarray) -> np.ndarray:
        """Return each row's chance, averaged over the imputations."""
        scores = self.scaler.standardise(covariates)[:, None]
        chance = np.stack([self.regression.predict(view)[:, 0] for view in scores])
        if self.ruled_arms:
            splines = replace(self.regression, network_share=0)
            sharp = np.stack([splines.predict(view)[:, 0] for view in scores])
            for arm in self.ruled_arms:
                chance = np.where(
                    _is_certain(sharp, arm) & ~_is_certain(chance, arm), sharp, chance
                )
        return chance.mean(axis=0)
