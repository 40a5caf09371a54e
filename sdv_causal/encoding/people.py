"""Whose rows a table holds, so that what is learnt from it describes no single subject."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class People:
    """The subjects behind a frame's rows.

    Attributes:
        min_subjects: How many subjects must hold a value for it to be stored or sampled.
        codes: Each row's subject, counted from 0, or None if each row is a subject.
        fixed: The columns that keep one value within a subject.
        exempt: The columns that keep every level, however rare.
    """

    min_subjects: int = 1
    codes: np.ndarray | None = None
    fixed: Collection[str] = ()
    exempt: Collection[str] = ()


@dataclass(frozen=True, eq=False)
class Holders:
    """The subject of each cell of one column, and how many must share what is kept of it."""

    least: int = 1
    codes: np.ndarray | None = None
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def take(self, index: np.ndarray) -> 'Holders':
        return self if self.codes is None else Holders(self.least, self.codes[index], self.rng)

    def count(self, groups: np.ndarray, size: int = 0) -> np.ndarray:
        """Return the number of subjects in each group, given each cell's."""
        if self.codes is not None and len(groups):
            width = int(self.codes.max()) + 1
            groups = np.unique(groups.astype(np.int64) * width + self.codes) // width
        return np.bincount(groups, minlength=size)

    def reach(self, order: np.ndarray, subjects: int) -> int:
        """Return how many cells, taken in this order, first include so many subjects."""
        if self.codes is None:
            return subjects
        firsts = np.sort(np.unique(self.codes[order], return_index=True)[1])
        return int(firsts[subjects - 1]) + 1 if subjects <= len(firsts) else len(order) + 1
