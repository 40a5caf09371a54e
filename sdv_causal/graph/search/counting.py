"""Tables of counts between categories, for one child against every column at once."""

import numpy as np
from scipy.special import xlogy

from sdv_causal.graph.search.regression import FitStatistics
from sdv_causal.graph.statistics.features import FeatureTable, combine_codes, sum_by

_MAX_LEVELS = 32
_ROWS_PER_CELL = 5
_MAX_CELLS = 10_000_000


def _sum_entropy_terms(counts: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    return xlogy(counts, counts).sum(axis=axis)


class Counts:
    """Says what each category would add to a child's table of counts given its parents."""

    def __init__(self, table: FeatureTable) -> None:
        self._num_rows, self._num_columns = table.num_rows, len(table.columns)
        self._codes = {
            index: column.codes
            for index, column in enumerate(table.columns)
            if column.codes is not None and column.codes.max() < _MAX_LEVELS
        }
        self._starts = np.cumsum([0, *(codes.max() + 1 for codes in self._codes.values())])
        self._one_hot = np.zeros((table.num_rows, self._starts[-1]), dtype=np.float32)
        for start, codes in zip(self._starts, self._codes.values(), strict=False):
            self._one_hot[np.arange(table.num_rows), start + codes] = 1

    def weigh(self, child: int, parents: list[int], known: np.ndarray | None) -> FitStatistics:
        """Return the evidence for each column: NaN unless it makes a well-filled table.

        Args:
            child: The column to explain.
            parents: The columns already in its table.
            known: A mask of the rows to use, or ``None`` for all.
        """
        evidence = FitStatistics(*np.full((2, self._num_columns), np.nan))
        if not all(column in self._codes for column in (child, *parents)):
            return evidence
        strata = np.zeros(self._num_rows, dtype=np.int64)
        for parent in parents:
            strata = combine_codes(strata, self._codes[parent])
        num_strata, num_levels = strata.max() + 1, self._codes[child].max() + 1
        is_too_big = num_strata * num_levels * self._starts[-1] > _MAX_CELLS
        if is_too_big or num_strata * _ROWS_PER_CELL > self._num_rows:
            return evidence

        weights = np.ones(self._num_rows) if known is None else known
        cells = sum_by(strata * num_levels + self._codes[child], weights, num_strata * num_levels)
        counts = (cells @ self._one_hot).reshape(num_strata, num_levels, -1).astype(float)
        by_level = counts.sum(axis=1)
        by_child = counts[:, :, : self._starts[1]].sum(axis=2)
        before = _sum_entropy_terms(by_child) - _sum_entropy_terms(by_child.sum(axis=1))
        after = _sum_entropy_terms(counts, (0, 1)) - _sum_entropy_terms(by_level, 0)
        deviance = 2 * (np.add.reduceat(after, self._starts[:-1]) - before)
        # A level that a stratum never shows costs no parameter there.
        levels_seen = np.add.reduceat(by_level > 0, self._starts[:-1], axis=1)
        freedom = np.maximum((by_child > 0).sum(axis=1) - 1, 0) @ np.maximum(levels_seen - 1, 0)
        is_filled = freedom * _ROWS_PER_CELL <= by_child.sum()
        evidence.deviance[list(self._codes)] = np.where(is_filled, deviance, np.nan)
        evidence.freedom[list(self._codes)] = freedom
        return evidence
