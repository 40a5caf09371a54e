"""Finding and drawing whole subjects in a table whose partitions may each hold some of their rows.

An even sample of a large table seldom has two rows of one subject. So rows are taken by a hash of
their value in one column, which keeps all rows with that value together.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sdv_causal.privacy.protection import find_table_subjects
from sdv_causal.single_table.fitting import FittingSynthesizer
from sdv_causal.tables import get_keys, modelled_columns

_MAX_CANDIDATES = 6
_PROBE_ROWS = 12_000
_ROWS_PER_VALUE = 101  # more than a column of few levels has levels
_MIN_SUBJECTS = 1000

Probes = dict[str, pd.DataFrame]


class SubjectFinder:
    """Gathers probes, which are rows indexed by their hash, for the likeliest columns."""

    def __init__(self, synthesizer: FittingSynthesizer) -> None:
        self._table = table = synthesizer._declared_table
        self._argument, self._needed = synthesizer.subject_column, synthesizer._get_needed_columns()
        named = table.get('sequence_key') if self._argument is None else self._argument
        kinds, keys = modelled_columns(table), get_keys(table)
        sdtypes = {name: each['sdtype'] for name, each in table['columns'].items()}
        likeliest = [
            *(name for name in sdtypes if sdtypes[name] == 'id' or name not in kinds),
            *(name for name in sdtypes if sdtypes[name] == 'datetime'),
            *(name for name in sdtypes if sdtypes[name] == 'numerical'),
        ]
        self._candidates = [name for name in likeliest if name not in keys][:_MAX_CANDIDATES]
        if named is not None:
            self._candidates = [] if named is False else [str(named)]

    def probe(self, partition: pd.DataFrame) -> Probes:
        frame, probes = partition.rename(columns=str, copy=False), {}
        for name in (name for name in self._candidates if name in frame):
            (filled,) = np.nonzero(frame[name].notna().to_numpy())
            hashes = _hash(frame[[name]])[filled]
            chosen = _choose_lowest(hashes)
            probes[name] = frame.iloc[filled[chosen]].set_axis(hashes[chosen])
        return probes

    def merge(self, parts: Sequence[Probes]) -> Probes:
        merged = {}
        for name in parts[0]:
            pieces = [part[name] for part in parts if len(part[name])]
            rows = pd.concat(pieces) if pieces else parts[0][name]
            merged[name] = rows.iloc[_choose_lowest(rows.index.to_numpy())]
        return merged

    def plan(self, probes: Mapping[str, pd.DataFrame], share: float, seed: int) -> 'Cohort | None':
        """Return how to draw about this share of the rows, or None if each row stands alone."""
        for name, rows in probes.items():
            found = find_table_subjects(rows, self._table, self._argument, self._needed)
            if found and found.count and name in found.fixed_columns:
                # Where subjects are few and long, more of them are taken, and fewer of their rows.
                needed = _MIN_SUBJECTS * rows.index.max() / found.count
                chance = np.clip(needed, share, 1) if found.columns == (name,) else share
                return Cohort(list(found.columns), chance, share / chance, seed)
        return None


@dataclass
class Cohort:
    """Each subject has the same chance, and then each of its rows."""

    columns: list[str]
    subject_chance: float
    row_chance: float
    seed: int

    def draw(self, partition: pd.DataFrame, index: int) -> tuple[pd.DataFrame, np.ndarray]:
        """Return some rows of a partition, and how many rows each stands for."""
        ids = partition.rename(columns=str, copy=False)[self.columns]
        own, thinning = np.random.default_rng([self.seed, index]).random((2, len(ids)))
        lots = np.where(ids.iloc[:, 0].isna(), own, _hash(ids))
        rows = partition[(lots < self.subject_chance) & (thinning < self.row_chance)]
        return rows, np.full(len(rows), 1 / (self.subject_chance * self.row_chance))


def _hash(cells: pd.DataFrame) -> np.ndarray:
    """Return a number from 0 to 1 for each row. A partition's integers may be floats."""
    plain = cells.astype({name: float for name in cells if cells[name].dtype.kind in 'iuf'})
    return pd.util.hash_pandas_object(plain, index=False).to_numpy() / 2.0**64


def _choose_lowest(hashes: np.ndarray) -> np.ndarray:
    order = np.argsort(hashes, kind='stable')
    ordered = hashes[order]
    place = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    return order[place < _ROWS_PER_VALUE][:_PROBE_ROWS]
