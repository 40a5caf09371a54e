"""Covariates on the scales that networks learn from."""

from dataclasses import dataclass

import numpy as np

_RANK_LEVELS = np.linspace(0.02, 0.98, 25)
_MAX_SCORE = 6
_HIDDEN_EXTREMES = 5


@dataclass
class Scaler:
    """Centres every column and gives numbers unit spread. Flags keep their unit step."""

    centres: np.ndarray
    scales: np.ndarray
    is_number: np.ndarray
    quantiles: np.ndarray

    @classmethod
    def fit(cls, covariates: np.ndarray) -> 'Scaler':
        """Learn the scales of ``[rows, columns]``."""
        covariates = _pad(covariates)
        low, high = covariates.min(axis=0), covariates.max(axis=0)
        is_number = ((covariates > low) & (covariates < high)).any(axis=0)
        scales = np.where(is_number, covariates.std(axis=0), np.where(high > low, high - low, 1))
        # All are rounded, so that no row's value can be worked out from them.
        unit = 10.0 ** (np.floor(np.log10(scales)) - 2)
        centres, scales = (
            np.round(each / unit) * unit for each in (covariates.mean(axis=0), scales)
        )
        centres = np.where(high > low, centres, low)
        numbers = ((covariates - centres) / scales)[:, is_number]
        tail = min(_HIDDEN_EXTREMES / len(covariates), 0.25)
        quantiles = np.quantile(numbers, _RANK_LEVELS.clip(tail, 1 - tail), axis=0).T
        return cls(centres, scales, is_number, quantiles.round(3))

    def standardise(self, covariates: np.ndarray) -> np.ndarray:
        """Return the standard scores of ``[..., columns]``."""
        return ((_pad(covariates) - self.centres) / self.scales).astype(np.float32)

    def add_ranks(self, scores: np.ndarray) -> np.ndarray:
        """Append each number's rank, which shows detail where a long tail hides it."""
        numbers = scores[..., self.is_number]
        ranks = np.empty_like(numbers)
        for column, quantiles in enumerate(self.quantiles):
            knots, tie = np.unique(quantiles, return_inverse=True)
            levels = np.bincount(tie, _RANK_LEVELS) / np.bincount(tie)
            ranks[..., column] = np.interp(numbers[..., column], knots, levels - 0.5) * np.sqrt(12)
        return np.concatenate([tame(scores), ranks], axis=-1)


def _pad(covariates: np.ndarray) -> np.ndarray:
    """A randomised study may have no covariates, and a network needs one input."""
    return covariates if covariates.shape[-1] else np.zeros((*covariates.shape[:-1], 1))


def round_between(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return a round number near the middle of each gap. The very middle would betray its ends."""
    unit = 2.0 ** np.floor(np.log2((high - low) / 2))
    return np.round((low + high) / 2 / unit) * unit


def tame(scores: np.ndarray) -> np.ndarray:
    """Clip outliers, which would swamp a network's gradients."""
    return np.clip(scores, -_MAX_SCORE, _MAX_SCORE)
