"""How the effect varies between rows: three answers, weighed by the evidence where the arms meet.

The outcome model is fitted to outcomes, mostly the larger arm's, so the gap between its two heads
can vary where the effect does not. A forest fitted to the effect itself and a constant are its
rivals. The judge is the held-out R-loss of Nie and Wager (2021).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from sdv_causal.balancing.learners.forest import Tree, grow_forest

_LEAST_SURPRISE = 1e-3
# Every blend in tenths, under a prior that leans towards a single answer.
_BLENDS = np.array([(a, b, 10 - a - b) for a in range(11) for b in range(11 - a)]) / 10
_LOG_PRIOR = -np.log(_BLENDS + 0.02).sum(axis=1)


@dataclass
class Heterogeneity:
    """The shares of the outcome model, the forest and the constant in each row's effect."""

    shares: np.ndarray
    trees: list[Tree]
    constant: float

    @classmethod
    def fit(
        cls,
        scores: np.ndarray,
        treated: np.ndarray,
        outcome: np.ndarray,
        predictions: np.ndarray,
        chance: np.ndarray,
        rng: np.random.Generator,
    ) -> 'Heterogeneity':
        """Find the posterior mean of the three shares.

        Args:
            scores: ``[rows, columns]``, the standardised covariates.
            treated: Each row's arm.
            outcome: Each row's outcome.
            predictions: ``[rows, 2]``, out of fold: the outcome untreated and treated.
            chance: Each row's propensity score.
            rng: The source of randomness.
        """
        chance = np.clip(chance, _LEAST_SURPRISE, 1 - _LEAST_SURPRISE)
        modelled = predictions[:, 1] - predictions[:, 0]
        # But for noise, the outcome's surprise is the treatment's surprise times the effect.
        surprise, response = treated - chance, outcome - predictions[:, 0] - chance * modelled
        precision = surprise**2
        unit = response.std() or 1.0  # Trees take a very small variance for none.
        trees, grown = grow_forest(scores, response / surprise / unit, precision, rng)
        for tree in trees:
            tree.means *= unit
        constant = float(np.average(modelled, weights=precision))

        answers = np.stack(np.broadcast_arrays(modelled, unit * grown, constant))
        errors = (response - surprise * answers) / unit
        losses = ((_BLENDS @ (errors @ errors.T)) * _BLENDS).sum(axis=1)
        noise = np.average((_BLENDS[losses.argmin()] @ errors) ** 2, weights=precision) + 1e-12
        return cls(softmax(_LOG_PRIOR - losses / (2 * noise)) @ _BLENDS, trees, constant)

    def predict(self, scores: np.ndarray, modelled: np.ndarray) -> np.ndarray:
        """Return each row's effect, given the outcome model's answer."""
        grown = sum(tree.predict(scores) for tree in self.trees) / len(self.trees)
        return self.shares @ np.stack(np.broadcast_arrays(modelled, grown, self.constant))
