"""The statistic behind each independence test.

Both columns become a few features, and a flexible fit on the given columns is subtracted from
each. What is left is uncorrelated if the columns are independent, as long as either fit is
good: this is Shah and Peters' generalised covariance measure, on several features at once.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from sdv_causal.graph.statistics.conditioning import Conditioner
from sdv_causal.graph.statistics.features import (
    TestedColumn,
    cosines,
    rank_shares,
    sum_squares,
    take_rows,
    whitener,
)

_MAX_MODIFIERS = 4
_MAX_LEADING = 3
_ROWS_PER_MODIFIER = 100
_MAX_LINK_CURVES = 6
_ROWS_PER_LINK_CURVE = 50
_CLIP_SDS = 2.5
_MIN_FREE_ROWS = 3
# A remainder below this share of a feature's variance is as likely misfit as signal.
_NEGLIGIBLE_VARIANCE = 0.002
_DOUBTFUL_P_VALUES = (1e-150, 0.01)
_INFLUENTIAL_ROWS = 500


def _whiten(residuals: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return orthonormal features with the span of ``residuals``, and the weight of each.

    ``totals`` are the features' sums of squares before the fit.
    """
    scatter = (residuals @ residuals.swapaxes(-1, -2)).astype(float)
    inverse, weights = whitener(scatter, 1 + _NEGLIGIBLE_VARIANCE * totals)
    return inverse.astype(np.float32) @ residuals, weights


def _get_modifiers(given: Sequence[TestedColumn], rows: np.ndarray) -> list[np.ndarray]:
    """Return contrasts in the given columns along which a dependence may change its sign."""
    count = min(_MAX_MODIFIERS, len(rows) // _ROWS_PER_MODIFIER)
    features = [c.features[i] for i in range(2) for c in given if i < c.num_plain][:count]
    contrasts = (take_rows(feature, rows).clip(-2, 2) for feature in features)
    return [(contrast - contrast.mean()) / (contrast.std() + 0.1) for contrast in contrasts]


def _measure_overlap(noise: np.ndarray, features: np.ndarray, scale: np.ndarray) -> float:
    """Return the sum of squared correlations between the terms of a chi-square.

    They arise where a few rows carry most of every term, so those rows are enough to find them.
    """
    influence = sum_squares(noise.T) * sum_squares(features.T)
    count = min(_INFLUENTIAL_ROWS, len(influence))
    rows = np.argpartition(influence, -count)[-count:]
    terms = noise[:, None, rows] * features[None, :, rows] * scale[:, :, None].astype(np.float32)
    terms = terms.reshape(-1, count)
    covariances = terms @ terms.T
    return float(np.square(covariances).sum() - np.square(covariances.diagonal()).sum())


class Noise:
    """What the given columns leave unexplained of one column, on some rows."""

    def __init__(
        self, column: TestedColumn, given: Sequence[TestedColumn], rows: np.ndarray
    ) -> None:
        self._rows = rows
        self._num_plain = column.num_plain
        self._fit = fit = Conditioner(given, rows)
        plain = take_rows(column.features[: column.num_plain], rows)
        if not fit.is_exact:
            # Curves in the fitted values catch a link function around a sum of the given columns.
            count = min(_MAX_LINK_CURVES, fit.num_free // _ROWS_PER_LINK_CURVE)
            leading = plain[:_MAX_LEADING].copy()
            if fit.has_slopes and column.line is not None:
                leading[0] = take_rows(column.line, rows)  # slopes would be bent in its ranks
            fitted = leading - fit.residuals(leading)
            fit.add_terms(np.vstack([cosines(rank_shares(each), count) for each in fitted]))
        residuals, totals = fit.residuals(plain), sum_squares(plain)
        parts = [(residuals, totals)]
        if column.codes is None:
            # The spread of the noise can depend on a column that its mean does not.
            limit = _CLIP_SDS * residuals[0].std()
            clipped = residuals[0].clip(-limit, limit)
            residuals[0], spread = fit.residuals(np.vstack([clipped, np.abs(clipped)]))
            parts = [(np.vstack([residuals, spread]), np.append(totals, totals[0]))]
        for modifier in _get_modifiers(given, rows):
            parts.append((residuals[:_MAX_LEADING] * modifier, totals[:_MAX_LEADING]))
        self._part_starts = np.cumsum([0, *(len(part) for part, _ in parts[:-1])])
        self._features, self._weights = _whiten(*map(np.concatenate, zip(*parts, strict=True)))

    def correlate(self, features: np.ndarray) -> np.ndarray:
        """Return each feature's largest product with the noise: a cheap hint of dependence."""
        return np.abs(take_rows(features, self._rows) @ self._features.T).max(axis=1)

    def compare(self, others: Sequence[TestedColumn]) -> np.ndarray:
        """Return a p-value and an effect size for each of ``others``, which have equal shapes."""
        num_rows, num_free = len(self._rows), self._fit.num_free
        if num_free < _MIN_FREE_ROWS:
            return np.tile([1.0, 0.0], (len(others), 1))
        stack = take_rows(np.array([c.features[: c.num_tested] for c in others]), self._rows)
        residuals = self._fit.residuals(stack.reshape(-1, num_rows)).reshape(stack.shape)
        features, weights = _whiten(residuals, sum_squares(stack))

        def pair_up(mine: np.ndarray, theirs: np.ndarray) -> np.ndarray:
            products = theirs.reshape(-1, num_rows) @ mine.T
            return products.reshape(*weights.shape, -1).swapaxes(1, 2).astype(float)

        squares = pair_up(self._features, features) ** 2
        freedom = self._weights[:, None] * weights[:, None, :]
        # What chance gives: the first holds if spreads move together, the second in empty cells.
        observed = pair_up(np.square(self._features), np.square(features)) * num_rows / num_free
        chance = np.maximum(observed, freedom / num_free) + 1e-30
        p_values = [
            self._get_p_values(features[:, :width], squares[part], freedom[part], chance[part])
            for height, width in ((self._num_plain, others[0].num_plain), (None, None))
            for part in [np.s_[:, :height, :width]]
        ]
        # The modified copies of the noise repeat what the noise shows, so the strongest one counts.
        by_part = np.add.reduceat((squares - chance).sum(axis=2), self._part_starts, axis=1)
        excess = by_part.max(axis=1, initial=0)
        p_value = np.minimum(1, 2 * np.minimum(*p_values))
        return np.column_stack([p_value, np.sqrt(excess / (1 + excess))])

    def _get_p_values(
        self, features: np.ndarray, squares: np.ndarray, freedom: np.ndarray, chance: np.ndarray
    ) -> np.ndarray:
        statistics = (freedom * squares / chance).sum(axis=(1, 2))
        degrees = np.maximum(1, freedom.sum(axis=(1, 2)))
        p_values = chdtrc(degrees, statistics)
        low, high = _DOUBTFUL_P_VALUES
        noise = self._features[: squares.shape[1]]
        for index in np.flatnonzero((low < p_values) & (p_values < high)):
            # Satterthwaite's correction, for terms that are not independent.
            scale = np.sqrt(freedom[index] / chance[index])
            inflation = 1 + _measure_overlap(noise, features[index], scale) / degrees[index]
            p_values[index] = chdtrc(degrees[index] / inflation, statistics[index] / inflation)
        return p_values
