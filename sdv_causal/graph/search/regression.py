"""Additive regressions of one column on others, all read off one matrix of cross-products."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sdv_causal.graph.statistics.features import FeatureTable, whitener

_NEGLIGIBLE_VARIANCE = 1e-4
_BLOCK_ROWS = 1024
_MAX_KEPT_CELLS = 200_000_000
# A category's entropy falls about as this power of its unexplained variance. The logarithm that
# suits a number would reward, without bound, a category that a number separates cleanly.
_IMPURITY_POWER = 0.7


class FitStatistics(NamedTuple):
    """For each column, the deviance that it would explain and the degrees of freedom it costs."""

    deviance: np.ndarray
    freedom: np.ndarray


class _Moments(NamedTuple):
    """Cross-products on some rows: of each column with itself, and of one with every feature."""

    num_rows: int
    own: np.ndarray
    get_cross: Callable[[int], np.ndarray]


def _cross_products(features: np.ndarray) -> np.ndarray:
    gram = np.zeros((len(features), len(features)))
    for start in range(0, features.shape[1], _BLOCK_ROWS):
        block = features[:, start : start + _BLOCK_ROWS].astype(float)
        gram += block @ block.T
    return gram


class Regressions:
    """Says what each column would add to a child's regression on its parents."""

    def __init__(self, table: FeatureTable) -> None:
        self._columns = columns = table.columns
        self._num_rows = table.num_rows
        # The last feature is all zeros. It pads every column to one width, for batched algebra.
        padding = np.zeros((1, table.num_rows), dtype=np.float32)
        self._features = np.concatenate([*(column.features for column in columns), padding])
        starts = np.cumsum([0, *(len(column.features) for column in columns)])
        self._spans = np.split(np.arange(starts[-1]), starts[1:-1])
        steps = np.arange(max(1, *(column.num_tested for column in columns)))
        is_tested = steps < np.array([[column.num_tested] for column in columns])
        self._tested = np.where(is_tested, starts[:-1, None] + steps, starts[-1])
        self._is_plain = steps < np.array([[column.num_plain] for column in columns])

        self._gram = _cross_products(self._features)
        self._own = self._gram[self._tested[:, :, None], self._tested[:, None, :]]
        self._ridge = 1 + _NEGLIGIBLE_VARIANCE * self._gram.diagonal()[self._tested]
        # Families share a few patterns of missing values, so the latest ones are kept.
        patterns_kept = max(2, _MAX_KEPT_CELLS // self._features.size)
        self._get_recent_moments = functools.lru_cache(patterns_kept)(self._get_moments)

    def _get_moments(self, packed_mask: bytes | None) -> _Moments:
        if packed_mask is None:
            dropped = self._features[:, :0]
        else:
            unknown = np.unpackbits(np.frombuffer(packed_mask, np.uint8), count=self._num_rows)
            dropped = self._features.compress(unknown, axis=1)
        num_rows = self._num_rows - dropped.shape[1]
        # The features sum to zero over all rows, so the dropped rows also give the new means.
        means = dropped.sum(axis=1, dtype=float) / np.sqrt(num_rows)
        dropped = np.column_stack([dropped, means])
        by_column = dropped[self._tested]

        @functools.cache
        def get_cross(column: int) -> np.ndarray:
            span = self._spans[column]
            return self._gram[span] - dropped[span] @ dropped.T

        return _Moments(num_rows, self._own - by_column @ by_column.swapaxes(1, 2), get_cross)

    def weigh(
        self, child: int, parents: list[int], known: np.ndarray | None
    ) -> tuple[FitStatistics, FitStatistics]:
        """Return the evidence for each column as a straight line, and as a curve.

        Args:
            child: The column to explain.
            parents: The columns already in its regression.
            known: A mask of the rows to use, or ``None`` for all.
        """
        targets = self._spans[child][: self._columns[child].num_plain]
        given = np.concatenate([targets[:0], *(self._spans[parent] for parent in parents)])
        num_rows, own, get_cross = self._get_recent_moments(
            None if known is None else np.packbits(~known).tobytes()
        )
        cross = np.concatenate([*map(get_cross, parents), get_cross(child)[: len(targets)]])

        # Take out of the child, and of every column, what the parents explain.
        inverse, given_weights = whitener(cross[: len(given), given], 1e-6 * self._num_rows)
        explained = inverse @ cross[: len(given)]
        left = cross[len(given) :] - explained[:, targets].T @ explained
        by_column = explained.T[self._tested]
        own = own - by_column @ by_column.swapaxes(1, 2)

        own_inverse, own_weights = whitener(own, self._ridge)
        ridge = self._ridge[child, : len(targets)]
        inverse, target_weights = whitener(left[:, targets], ridge)
        shares = np.square(own_inverse @ (inverse @ left).T[self._tested])
        total = np.linalg.cholesky(cross[len(given) :, targets] + np.diag(ridge)).diagonal()
        entropy_left = (total * inverse.diagonal()) ** (-2 * _IMPURITY_POWER) / _IMPURITY_POWER

        def sum_up(shares: np.ndarray, weights: np.ndarray) -> FitStatistics:
            freedom = weights.sum(axis=1)
            num_free = np.maximum(0, num_rows - 2 - given_weights.sum() - freedom / 2)
            unexplained = np.maximum(1 - shares.sum(axis=1), 1e-9)
            if self._columns[child].codes is None:
                deviance = -num_free * np.log(unexplained).sum(axis=1)
            else:
                deviance = num_free * ((1 - unexplained**_IMPURITY_POWER) @ entropy_left)
            return FitStatistics(deviance, freedom * target_weights.sum())

        straight = sum_up(shares * self._is_plain[:, :, None], own_weights * self._is_plain)
        return straight, sum_up(shares, own_weights)
