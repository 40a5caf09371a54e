"""Exact facts about a table, gathered a partition at a time."""

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sdv.errors import InvalidDataError

from sdv_causal.single_table.fitting import FittingSynthesizer
from sdv_causal.single_table.processor import GLOBAL_RANDOMNESS
from sdv_causal.single_table.table.validation import MAX_LEVELS, read_numbers, select_witnesses
from sdv_causal.tables import get_table_metadata, modelled_columns

_MAX_NUMBER_LEVELS = 20


@dataclass
class Summary:
    """Counts over every row.

    Attributes:
        missing: Each column's number of missing cells.
        levels: The rows per level of each category, and of each number with few distinct values.
        extremes: The least and the greatest cells of each number or date, enough to set its bounds.
    """

    num_rows: int
    missing: Counter[str]
    levels: dict[str, Counter[Any]]
    extremes: dict[str, pd.Series]


class Summariser:
    """Validates and summarises partitions. It travels to the workers, so it holds no model."""

    def __init__(self, synthesizer: FittingSynthesizer) -> None:
        self.table_name = synthesizer._table_name
        self._metadata = synthesizer._original_metadata
        self._constraints = synthesizer._reject_sampling_constraints
        self._table = get_table_metadata(self._metadata)
        self._depth = 2 * synthesizer.min_subjects
        self._kinds = modelled_columns(self._table)

    def summarise(self, partition: pd.DataFrame) -> Summary:
        if not len(partition):
            return Summary(0, Counter(), {}, {})
        frame = partition.rename(columns=str).reset_index(drop=True)
        witnesses = select_witnesses(frame, self._table)
        with GLOBAL_RANDOMNESS:
            self._metadata.validate_data({self.table_name: witnesses})
        for constraint in self._constraints:
            deepcopy(constraint).fit(data=frame, metadata=self._metadata)
        levels = {}
        for name in self._kinds:
            counts = frame[name].value_counts(sort=False)
            counts = counts[counts > 0]
            if self._has_levels(name, len(counts)):
                levels[name] = Counter(counts.to_dict())
        numbers = [name for name, kind in self._kinds.items() if kind == 'number']
        extremes = {name: self._find_extremes([frame[name]]) for name in numbers}
        return Summary(len(frame), Counter(frame.isna().sum().to_dict()), levels, extremes)

    def merge(self, summaries: Sequence[Summary]) -> Summary:
        parts = [summary for summary in summaries if summary.num_rows]
        if not parts:
            return summaries[0]
        levels = {}
        for name in self._kinds:
            if all(name in part.levels for part in parts):
                counts = _add([part.levels[name] for part in parts])
                if self._has_levels(name, len(counts)):
                    levels[name] = counts
        extremes = {
            name: self._find_extremes([part.extremes[name] for part in parts])
            for name in parts[0].extremes
        }
        num_rows = sum(part.num_rows for part in parts)
        return Summary(num_rows, _add([part.missing for part in parts]), levels, extremes)

    def _has_levels(self, name: str, num_distinct: int) -> bool:
        if self._kinds[name] == 'number':
            return num_distinct <= _MAX_NUMBER_LEVELS
        if num_distinct > MAX_LEVELS:
            raise InvalidDataError(
                [
                    f'Column {name!r} has over {MAX_LEVELS:,} levels, which is the limit. If it'
                    " names its rows, give it the sdtype 'unknown', or make it a key."
                ]
            )
        return True

    def _find_extremes(self, pieces: list[pd.Series]) -> pd.Series:
        present = [piece.dropna() for piece in pieces if piece.count()]
        if not present:
            return pieces[0][:0]
        cells = pd.concat(present, ignore_index=True)
        if len(cells) <= 2 * self._depth:
            return cells
        numbers = read_numbers(cells, self._table['columns'][cells.name])
        order = np.argpartition(numbers, [self._depth, -self._depth])
        return cells.iloc[np.r_[order[: self._depth], order[-self._depth :]]]


def _add(counters: list[Counter[Any]]) -> Counter[Any]:
    total: Counter[Any] = Counter()
    for counter in counters:
        total.update(counter)
    return total
