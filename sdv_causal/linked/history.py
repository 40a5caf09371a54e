"""What a row may know of the rows before it. Training and sampling keep it in the same way."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdv_causal.linked.cells import Cells, hidden, lagged


@dataclass
class Memory:
    """Which columns are remembered, and how.

    Attributes:
        recent: Those whose last ``depth`` values are kept.
        averaged: The numbers whose mean is kept. It holds a subject to its own level.
        shares: Pairs of a category and a level, whose share is kept.
    """

    recent: list[str]
    depth: int
    averaged: list[str]
    shares: list[list[Any]]


def list_summaries(name: str, among: Iterable[str]) -> list[str]:
    """Return the running means and shares of a column."""
    return [each for each in among if each.rpartition(' ')[0] == hidden('mean', name)]


class History:
    """The rows so far of each of some groups."""

    def __init__(self, memory: Memory, num_groups: int) -> None:
        self.lengths = np.zeros(num_groups, dtype=int)
        self._memory = memory
        self._recent: Cells = {}
        self._totals: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros((2, num_groups)))

    def push(self, groups: np.ndarray, cells: Cells) -> None:
        """Add one row to each of these groups."""
        memory = self._memory
        for name in memory.recent:
            shape, column = (memory.depth, len(self.lengths)), cells[name]
            if name not in self._recent:
                self._recent[name] = np.full(shape, np.nan, dtype=column.dtype)
            self._recent[name][1:, groups] = self._recent[name][:-1, groups]
            self._recent[name][0, groups] = column
        numbers = {hidden('mean', name, 0): cells[name] for name in memory.averaged}
        for index, (name, level) in enumerate(memory.shares):
            numbers[hidden('mean', name, index)] = (cells[name] == level).astype(float)
        for name, column in numbers.items():
            is_present = ~np.isnan(column)
            self._totals[name][:, groups] += np.where(is_present, column, 0), is_present
        self.lengths[groups] += 1

    @np.errstate(invalid='ignore')
    def read(self, groups: np.ndarray) -> Cells:
        means = {name: np.divide(*totals[:, groups]) for name, totals in self._totals.items()}
        return means | {
            lagged(name, lag): column[groups]
            for name, lines in self._recent.items()
            for lag, column in enumerate(lines, 1)
        }
