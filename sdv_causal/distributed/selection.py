"""A weighted sample: every row has the same chance, and a row with a rare level a higher one."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd

from sdv_causal.single_table.partitioned.summary import Summary

_ROWS_PER_LEVEL = 40
_EXTRA_SHARE = 0.02  # the extra rows bend continuous columns, so they stay few


class _Cell(Enum):
    """Levels that cannot collide with a user's."""

    MISSING = 'missing'
    PRESENT = 'present'


@dataclass
class Selection:
    """Rows are drawn independently, so their order and their partitions do not matter."""

    common_chance: float
    rare_chances: dict[str, dict[Any, float]]
    seed: int

    @classmethod
    def plan(
        cls, summary: Summary, training_rows: int, min_subjects: int, seed: int
    ) -> 'Selection':
        common = min(training_rows / summary.num_rows, 1.0)
        rare = {
            name: [
                (level, count)
                for level, count in _count_levels(summary, name)
                if _chance(count) > common and (count >= min_subjects or isinstance(level, _Cell))
            ]
            for name in dict.fromkeys([*summary.levels, *summary.extremes])
        }
        spare_rows = max(_EXTRA_SHARE * training_rows, 5 * _ROWS_PER_LEVEL)
        chances: dict[str, dict[Any, float]] = {}
        # A column with thousands of rare levels must not crowd out one with a single rare level.
        for name in sorted(rare, key=lambda name: len(rare[name])):
            for level, count in sorted(rare[name], key=_priority):
                extra_rows = count * (_chance(count) - common)
                if extra_rows <= spare_rows:
                    spare_rows -= extra_rows
                    chances.setdefault(name, {})[level] = _chance(count)
        return cls(common, chances, seed)

    def draw(self, partition: pd.DataFrame, index: int) -> tuple[pd.DataFrame, np.ndarray]:
        """Return some rows of a partition, and how many rows each stands for."""
        named = partition.rename(columns=str, copy=False)
        chances = np.full(len(partition), self.common_chance)
        for name, rare in self.rare_chances.items():
            codes, distinct = pd.factorize(named[name])
            present = rare.get(_Cell.PRESENT, 0.0)
            lookup = [rare.get(level, present) for level in distinct.tolist()]
            chances = np.maximum(chances, np.array([*lookup, rare.get(_Cell.MISSING, 0.0)])[codes])
        is_drawn = np.random.default_rng([self.seed, index]).random(len(chances)) < chances
        return partition[is_drawn], 1 / chances[is_drawn]


def _count_levels(summary: Summary, name: str) -> Iterator[tuple[Any, int]]:
    missing = summary.missing[name]
    if missing:
        yield _Cell.MISSING, missing
    if name in summary.levels:
        yield from summary.levels[name].items()
    else:
        yield _Cell.PRESENT, summary.num_rows - missing


def _chance(count: int) -> float:
    return min(_ROWS_PER_LEVEL / count, 1.0)


def _priority(item: tuple[Any, int]) -> tuple[bool, int, str]:
    level, count = item
    return not isinstance(level, _Cell), -count, str(level)
