"""Estimated mean outcomes, and score intervals for them and for comparisons of two.

A mean's variance is taken to move with the mean, as a share's does. An interval then holds each
value that the estimate lies near *by that value's own variance*. For a share this is Wilson's
interval, which keeps its width when no event was seen.
"""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy import stats
from scipy.optimize import brentq

Scale = Literal['difference', 'ratio', 'odds_ratio']
_ANGLES = np.linspace(0, 2 * np.pi, 4096, endpoint=False)
_MAX_SCORE = 1e6


class Interval(NamedTuple):
    """An estimate with its uncertainty, and a p-value against no effect."""

    estimate: float
    std_error: float
    ci_low: float
    ci_high: float
    p_value: float


def validate_level(level: float) -> None:
    """Raise unless ``level`` is a confidence level."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(f'level is {level!r}; it must lie between 0 and 1, as 0.95 does.')


@dataclass
class Means:
    """Several means. All fields but ``bounds`` may have one more leading axis, such as time.

    Attributes:
        values: ``[means]``.
        covariance: ``[means, means]``.
        freedom: ``[means, means]``: the degrees of freedom of each mean and each pair.
        growth: ``[3, means]``: at ``value + d`` the variance is larger by ``b d - c d^2``. The rows
            are ``b`` below the value, ``b`` above it, and ``c``.
        bounds: What no mean of this outcome can lie outside.
    """

    values: np.ndarray
    covariance: np.ndarray
    freedom: np.ndarray
    growth: np.ndarray
    bounds: np.ndarray

    @classmethod
    def stack(cls, series: list['Means']) -> 'Means':
        """Join means along a new leading axis."""
        fields = zip(*(each._arrays for each in series), strict=True)
        return cls(*map(np.stack, fields), bounds=series[-1].bounds)  # type: ignore[misc]

    @property
    def _arrays(self) -> list[np.ndarray]:
        return [self.values, self.covariance, self.freedom, self.growth]

    def at(self, position: float) -> 'Means':
        """Return the means at a position on the leading axis, which may lie between two."""
        shares = np.maximum(1 - abs(np.arange(len(self.values)) - position), 0)
        values, covariance, freedom, growth = (np.tensordot(shares, a, 1) for a in self._arrays)
        return Means(values, covariance, freedom, growth, self.bounds)

    def combine(self, matrix: np.ndarray) -> 'Means':
        """Return linear combinations of the means, one per row, each with a fixed variance."""
        freedom = np.full((len(matrix),) * 2, self.freedom[np.ix_(*[matrix.any(axis=0)] * 2)].min())
        covariance, growth = matrix @ self.covariance @ matrix.T, np.zeros((3, len(matrix)))
        return Means(matrix @ self.values, covariance, freedom, growth, np.array([-np.inf, np.inf]))

    def describe(self, index: int, level: float) -> dict[str, float]:
        """Return one mean, with its standard error and interval."""
        radius = self._get_radius(index, index, level)
        low, value, high = self._move(index, np.array([-radius, 0, radius]))
        error = float(np.sqrt(self.covariance[index, index]))
        return {'estimate': value, 'std_error': error, 'ci_low': low, 'ci_high': high}

    def compare(
        self, control: int, treated: int, scale: Scale = 'difference', level: float = 0.95
    ) -> Interval:
        """Compare two means. The interval spans all pairs of them that the data leave plausible.

        With fixed variances that is Student's interval for a difference and Fieller's for a ratio.
        """
        if scale not in get_args(Scale):
            raise ValueError(f'scale is {scale!r}; choose from {get_args(Scale)}.')
        pair = [control, treated]
        covariance = self.covariance[np.ix_(pair, pair)]
        spreads = np.sqrt(covariance.diagonal())
        tie = np.clip(covariance[0, 1] / spreads.prod(), -1, 1) if spreads.all() else 0.0
        circle = np.stack([np.cos(_ANGLES), np.cos(_ANGLES - np.arccos(tie))])

        def span(radius: float, scale: Scale) -> np.ndarray:
            edge = np.stack([self._move(*each) for each in zip(pair, radius * circle, strict=True)])
            return _span(edge, scale)

        estimate, difference = span(0, scale)[0], span(0, 'difference')[0]
        score = 0.0
        if difference:

            def left(radius: float) -> float:
                return (np.sign(difference) * span(radius, 'difference')).min()

            score = _MAX_SCORE if left(_MAX_SCORE) > 0 else brentq(left, 0, _MAX_SCORE, xtol=1e-9)
        slopes = _get_slopes(self.values[pair], scale)
        with np.errstate(invalid='ignore'):
            error = np.sqrt(np.maximum(slopes @ covariance @ slopes, 0))
        low, high = span(self._get_radius(control, treated, level), scale)
        p_value = 2 * stats.t.sf(score, self.freedom[control, treated])
        return Interval(*map(float, (estimate, error, low, high, p_value)))

    def _get_radius(self, first: int, second: int, level: float) -> float:
        validate_level(level)
        return float(stats.t.ppf((1 + level) / 2, self.freedom[first, second]))

    def _move(self, index: int, scores: np.ndarray) -> np.ndarray:
        """Return the values that lie this many of their own standard errors from a mean."""
        below, above, bend = self.growth[:, index]
        half, squeeze = scores * np.where(scores < 0, below, above) / 2, 1 + bend * scores**2
        root = np.sqrt(half**2 + squeeze * self.covariance[index, index])
        return np.clip(self.values[index] + scores * (half + root) / squeeze, *self.bounds)


def _span(pairs: np.ndarray, scale: Scale) -> np.ndarray:
    """Return the least and the greatest comparison of ``[control or treated, pairs]``."""
    if scale == 'odds_ratio':
        pairs = pairs * (1 - pairs[::-1])
    control, treated = pairs
    if scale != 'difference' and control.min() < 0 < control.max():
        return np.array([-np.inf, np.inf])
    with np.errstate(divide='ignore', invalid='ignore'):
        compared = treated - control if scale == 'difference' else treated / control
    return np.array([np.fmin.reduce(compared), np.fmax.reduce(compared)])


def _get_slopes(pair: np.ndarray, scale: Scale) -> np.ndarray:
    """Return how a comparison changes with each of its two means."""
    signs = np.array([-1.0, 1.0])
    if scale == 'difference':
        return signs
    with np.errstate(divide='ignore', invalid='ignore'):
        units = pair * (1 - pair) if scale == 'odds_ratio' else pair
        return _span(pair[:, None], scale)[0] * signs / units


def pool(imputations: list[Means]) -> Means:
    """Combine the means of several imputations by Rubin's rules."""
    count, together = len(imputations), Means.stack(imputations)
    values, within, freedom, growth = (array.mean(axis=0) for array in together._arrays)
    pooled = Means(values, within, freedom, growth, together.bounds)
    if count == 1:
        return pooled
    spread = np.atleast_2d(np.cov(together.values.T))
    # One fitted model draws every imputation, so their spread leaves out that model's own error,
    # which grows with the share of information that is missing.
    gaps = [np.triu(_vary_pairs(each), 1).sum() for each in (spread, within)]
    missing = min(gaps[0] / gaps[1], 0.75) if gaps[1] else 0
    between = spread / (1 - missing) + spread / count
    total = _vary_pairs(within + between)
    share = np.divide(_vary_pairs(between), total, out=np.zeros_like(total), where=total > 0)
    freedom = 1 / ((1 - share) ** 2 / freedom + share**2 / (count - 1))
    return replace(pooled, covariance=within + between, freedom=freedom)


def _vary_pairs(covariance: np.ndarray) -> np.ndarray:
    """Return the variance of each difference, and on the diagonal that of each mean."""
    own = covariance.diagonal()
    return own + own[:, None] - 2 * covariance + np.diag(own)
