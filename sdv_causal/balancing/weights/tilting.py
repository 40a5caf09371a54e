"""Entropy balancing (Hainmueller, 2012): the least change to weights that makes means match."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from sdv_causal.balancing.learners.splines import find_knots

_MAX_STEPS, _MAX_KNOTS = 160, 15
# Ridges on the dual: the larger, the more of a gap is left to spare the effective sample.
_STEP_SLACK = 0.1
_MEAN_SLACKS = (1e-7, 1e-3, 0.01, 0.03, 0.06, 0.1, 0.2, 0.3, 1.0, 10.0)
_LEAST_SIZE_KEPT = 0.1
_AMPLE_ROWS_PER_COLUMN = 3


def effective_size(weights: np.ndarray) -> float:
    """Return Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights**2).sum())


class Layout(NamedTuple):
    """How the rows were sampled.

    Attributes:
        source_counts: How many people each row of the source stands for.
        target_counts: The same for the target.
        units: What each source row counts with, towards the effective sample.
        means_only: Flags the columns whose quantiles are left alone.
    """

    source_counts: np.ndarray
    target_counts: np.ndarray
    units: np.ndarray
    means_only: np.ndarray | bool


@dataclass
class EntropyWeights:
    """A term added to an arm's log-weights: linear in the columns and in steps along them."""

    step_columns: np.ndarray
    step_knots: np.ndarray
    coefficients: np.ndarray
    ceiling: float = np.inf
    offset: float = 0.0

    @classmethod
    def fit(
        cls,
        source: np.ndarray,
        log_weights: np.ndarray,
        target: np.ndarray,
        tolerance: float = 0.0,
        layout: Layout | None = None,
    ) -> 'EntropyWeights':
        """Match the target's means exactly, and its quantiles as far as that is cheap.

        Where no weights can match the means, or only by resting on a handful of rows, the match is
        loosened until a tenth of the effective sample is left. Where that sample has under three
        rows per column, each mean may also be off by ``tolerance`` of the target's spread.
        """
        plain = Layout(np.ones(len(source)), np.ones(len(target)), np.arange(len(source)), False)
        own, wanted, units, means_only = layout or plain
        log_weights = log_weights + np.log(own)
        levels = np.array([len(np.unique(column)) for column in target.T])
        numbers = np.flatnonzero((levels > 2) & ~np.array(means_only))
        count = min(_MAX_KNOTS, _MAX_STEPS // max(len(numbers), 1))
        steps = [(at, knot) for at in numbers for knot in find_knots(target[:, at], count)]
        columns, knots = np.array(steps).reshape(-1, 2).T
        tilt = cls(columns.astype(int), knots, np.zeros(0))

        gaps = tilt._expand(source) - np.average(tilt._expand(target), 0, wanted)
        is_step = np.arange(gaps.shape[1]) >= source.shape[1]
        variances = np.where(is_step, 1, (gaps**2).mean(axis=0) + 1e-6)
        start = effective_size(np.bincount(units, softmax(log_weights)))
        least, size = max(_LEAST_SIZE_KEPT * start, min(0.5 * start, 5)), 0.0
        spreads = np.where(np.ptp(target, axis=0) > 0, target.std(axis=0), source.std(axis=0))
        for slack in _MEAN_SLACKS:
            ridge = variances * np.where(is_step, max(slack, _STEP_SLACK), slack)
            coefficients = _solve_dual(gaps, log_weights, ridge)
            shares = softmax(log_weights + gaps @ coefficients)
            if size >= least and (abs(shares @ gaps)[~is_step] > tolerance * spreads + 1e-6).any():
                break
            tilt.coefficients, size = coefficients, effective_size(np.bincount(units, shares))
            if size >= max(least, _AMPLE_ROWS_PER_COLUMN * source.shape[1]):
                break
        tilted = log_weights + tilt._expand(source) @ tilt.coefficients
        tilt.offset = float(np.log(wanted.sum()) - logsumexp(tilted))
        tilt.ceiling = float((tilted - np.log(own)).max() + tilt.offset)
        return tilt

    def weigh(self, scores: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        """Return weights per count. No row gets more than the largest fitted one."""
        tilted = log_weights + self._expand(scores) @ self.coefficients + self.offset
        return np.exp(np.minimum(tilted, self.ceiling))

    def _expand(self, scores: np.ndarray) -> np.ndarray:
        return np.hstack([scores, scores[:, self.step_columns] > self.step_knots], dtype=float)


def _solve_dual(gaps: np.ndarray, log_weights: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """Minimise log sum exp(log_weights + gaps @ c) + ridge c^2 / 2 by damped Newton steps."""

    def objective(coefficients: np.ndarray) -> float:
        return logsumexp(log_weights + gaps @ coefficients) + ridge @ coefficients**2 / 2

    coefficients = np.zeros(gaps.shape[1])
    for _ in range(40):
        shares = softmax(log_weights + gaps @ coefficients)
        means = shares @ gaps
        gradient = means + ridge * coefficients
        spread = (gaps - means) * np.sqrt(shares)[:, None]
        step = np.linalg.solve(spread.T @ spread + np.diag(ridge), gradient)
        if gradient @ step < 1e-12:
            break
        current = objective(coefficients)
        while objective(coefficients - step) > current - 0.1 * gradient @ step + 1e-12:
            step /= 2
        coefficients -= step
    return coefficients
