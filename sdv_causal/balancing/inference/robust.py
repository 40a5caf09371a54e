"""Doubly robust means: a model's average over the population, plus its weighted residual."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sdv_causal.balancing.inference.means import Means

_TINY = 1e-300
_MANY_ZEROS = 0.3
_MAX_SKEWNESS = 3  # Any more is the work of one outlier.


class Terms(NamedTuple):
    """What each row gives to each mean. All are ``[rows, means]``.

    Attributes:
        predictions: The row's expected outcome, out of fold, in the setting that the mean is for.
        population: Its share of the population that the mean is over.
        residuals: Its outcome less its prediction in its own setting; 0 where that is unknown.
        shares: The weights, summing to 1, that make the setting's rows resemble the population.
    """

    predictions: np.ndarray
    population: np.ndarray
    residuals: np.ndarray
    shares: np.ndarray

    @classmethod
    def join(cls, parts: list['Terms']) -> 'Terms':
        """Put several sets of means side by side, so that their covariance is estimated too."""
        return cls(*map(np.hstack, zip(*parts, strict=True)))


class Range(NamedTuple):
    """What no mean can lie outside and, if the outcome is often 0, ``E[y^2] / E[y]``."""

    low: float = -np.inf
    high: float = np.inf
    event_size: float | None = None

    @classmethod
    def find(cls, outcome: np.ndarray) -> 'Range':
        """Tell shares and amounts from other numbers."""
        known = outcome[~np.isnan(outcome)]
        if np.isin(known, (0, 1)).all():
            return SHARE
        if known.min() < 0:
            return cls()
        is_sparse = (known == 0).mean() > _MANY_ZEROS
        return cls(0, event_size=float(known @ known / known.sum()) if is_sparse else None)


SHARE = Range(0, 1, 1)


def estimate_means(terms: Terms, clusters: np.ndarray, outcome: Range) -> Means:
    """Estimate one mean per column. ``clusters`` numbers each row's independent unit from 0."""
    predictions, population, residuals, shares = terms
    by_cluster = csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters)))))
    modelled = (population * predictions).sum(axis=0)
    corrections = (shares * residuals).sum(axis=0)
    values = np.clip(modelled + corrections, outcome.low, outcome.high)

    # A heavy cluster pulls the mean towards itself, and so hides part of its own error
    # (Bell and McCaffrey, 2002). A variance that rests on few clusters is itself uncertain.
    masses = by_cluster @ shares
    unseen = np.maximum(1 - masses, 0.1)
    errors = by_cluster @ (shares * (residuals - corrections)) / np.sqrt(unseen)
    influence = errors + by_cluster @ (population * (predictions - modelled))
    sizes, squares = (masses**2).sum(axis=0), (masses**2).T @ (masses**2 / unseen)
    noise = squares.diagonal() + squares.diagonal()[:, None] + squares + squares.T
    freedom = np.maximum((sizes + sizes[:, None]) ** 2 / noise, 1)

    # A small arm seldom shows how skewed the outcome is, so all arms' residuals have a say.
    spreads = residuals.std(axis=0) + _TINY
    skewness = np.clip(_skew(residuals) / spreads, -_MAX_SKEWNESS, _MAX_SKEWNESS)
    pooled = skewness * np.sqrt((errors**2).sum(axis=0) * (shares**2).sum(axis=0))
    slopes, bend = [_skew(errors), pooled], np.zeros_like(values)
    if outcome.event_size is not None:
        # Nor can an arm with no events show how large they are.
        bend = _skew(shares)
        slopes.append(bend * (outcome.event_size - 2 * values))
    # At its full slope a shrinking variance would take two or three chance events for an effect.
    below, above = np.min(slopes, axis=0), np.max(slopes, axis=0)
    growth = np.stack([np.minimum(below, below / 2), np.maximum(above, above / 2), bend])
    return Means(values, influence.T @ influence, freedom, growth, np.array(outcome[:2], float))


def _skew(values: np.ndarray) -> np.ndarray:
    """Return each column's third moment over its second: how fast a tilt moves its variance."""
    squares = values**2
    return (squares * values).sum(axis=0) / (squares.sum(axis=0) + _TINY)
