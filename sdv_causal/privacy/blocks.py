"""Blocks of columns that repeat together, as a patient's details do over their visits.

Each date or fine-grained number is tried as an anchor. Two rows that share its value are compared
with two rows whose values are next to each other. A column that merely depends on the anchor agrees
as often in both pairs. One that belongs to the same subject agrees more often in the first.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from sdv_causal.tables import to_numbers

MIN_GROUPS = 20
MIN_STEPS = 100  # Over a fine-grained number's range. Age in years has fewer.
NUM_PAIRS = 200, 4_000  # For one anchor. The wider the table, the fewer.
PAIR_CELLS = 20_000_000
FALSE_ALARMS = 0.05
EXACT = 0.97
MAX_EXACT_CHANCE = 0.6  # That strangers agree on a block, where it never varies with its anchor.
MAX_CHANCE = 0.15  # The same, where strangers may share the anchor.
MIN_PURITY = 0.8  # The share of pairs that agree on a block, and not by chance.
MIN_SHARE = 0.1  # Of the pairs that share an anchor, for those that are one subject.
NEAR = 0.02  # Of a number's change between strangers. Neighbours that near count as agreeing.
SMOOTH = 0.3  # Of a column's change between strangers. It changes less between neighbours.


class Cells(NamedTuple):
    """A column as numbers that are equal where its cells are. A missing cell is NaN."""

    values: np.ndarray
    kind: Literal['number', 'date', 'label']


def read_cells(column: pd.Series, described: Mapping[str, Any]) -> Cells:
    """Read a column. One that does not hold what its sdtype says is left for others to refuse."""
    if described['sdtype'] in ('numerical', 'datetime'):
        with suppress(ValueError):
            kind = 'number' if described['sdtype'] == 'numerical' else 'date'
            return Cells(to_numbers(column, described), kind)  # type: ignore[arg-type]
    return Cells(pd.factorize(column)[0].astype(np.int32), 'label')


def differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Tell which cells differ. Two missing ones do not."""
    return (first != second) & ((first == first) | (second == second))


def is_fine(cells: Cells) -> bool:
    """Tell whether a column is a date or a fine-grained number."""
    return cells.kind != 'label' and _find_step(np.unique(cells.values), cells.kind) > 0


def find_blocks(cells: Mapping[str, Cells]) -> Iterator[list[str]]:
    """Yield blocks, each with its anchor first."""
    names = np.array(list(cells), dtype=object)
    columns = list(cells.values())
    anchors = [index for index, each in enumerate(columns) if each.kind != 'label']
    num_tests = max(len(anchors) * (len(names) - 1), 1)
    num_pairs = int(np.clip(PAIR_CELLS // num_tests, *NUM_PAIRS))
    min_z = np.sqrt(2 * np.log(num_tests / FALSE_ALARMS))
    seen: set[int] = set()
    for anchor in sorted(anchors, key=lambda index: columns[index].kind != 'date'):
        if anchor in seen and columns[anchor].kind == 'number':
            continue
        pairs = _draw_pairs(columns[anchor], num_pairs)
        block = [] if pairs is None else _find_companions(columns, anchor, *pairs, min_z)
        if block:
            seen.update(block)
            yield list(names[[anchor, *block]])


def _find_step(distinct: np.ndarray, kind: str) -> float:
    """Return the finest gap between sorted values, or 0 if they are few or coarse."""
    gaps = np.diff(distinct[~np.isnan(distinct)])
    if len(gaps) + 1 < MIN_GROUPS or (
        kind == 'number' and gaps.sum() < (MIN_STEPS - 1) * gaps.min()
    ):
        return 0
    return float(gaps.min())


def _draw_pairs(anchor: Cells, num_pairs: int) -> tuple[np.ndarray, float] | None:
    """Draw a row, one with the same value and one with the next, once for each of some values.

    Returns:
        The three sets of rows, and how crowded the values are: the share that are one step apart.
    """
    distinct, sizes = np.unique(anchor.values[~np.isnan(anchor.values)], return_counts=True)
    repeated = np.flatnonzero(sizes > 1)
    if len(repeated) < MIN_GROUPS or not (step := _find_step(distinct, anchor.kind)):
        return None
    rng = np.random.default_rng(0)
    own = np.sort(rng.permutation(repeated)[:num_pairs])
    beside = np.where(own + 1 < len(distinct), own + 1, own - 1)
    first = rng.integers(sizes[own])
    second = (first + rng.integers(1, sizes[own])) % sizes[own]
    starts = sizes.cumsum() - sizes
    places = [
        starts[own] + first,
        starts[own] + second,
        starts[beside] + rng.integers(sizes[beside]),
    ]
    crowding = np.mean(np.abs(distinct[beside] - distinct[own]) < 1.5 * step)
    return np.argsort(anchor.values)[np.array(places)], float(crowding)


def _find_companions(
    columns: list[Cells], anchor: int, rows: np.ndarray, crowding: float, min_z: float
) -> list[int]:
    """Return the columns that repeat with the anchor, if together they mark subjects."""
    own, twin, beside = np.stack([each.values[rows] for each in columns], axis=1, dtype=float)
    same, chance = ~differ(own, twin), ~differ(own, beside)
    is_linked = _is_likelier(same, chance, min_z)
    is_linked[anchor] = False
    for index in np.flatnonzero(is_linked):
        if columns[index].kind != 'label':  # A total moves a little when its price does.
            reach = NEAR * _measure_gap(own[index], _shuffle(own[index]))
            chance[index] |= np.abs(own[index] - beside[index]) <= reach
    is_linked &= _is_likelier(same, chance, min_z)
    linked = [
        index
        for index in np.flatnonzero(is_linked)
        if not _is_derived(own[index], beside[index], columns[index], own[anchor], columns[anchor])
    ]
    if not linked:
        return []
    # Every column of a subject gains the same share: that of the pairs which are one subject.
    room = (~chance[linked]).sum(axis=1)
    shares = 1 - (~same[linked]).sum(axis=1) / room
    doubt = np.sqrt((1 - shares) / room)
    top = (shares - 2 * doubt).max()
    block = np.array(linked)[shares >= top - 0.02 - 2 * np.sqrt((1 - shares.max()) / room)]
    together, by_chance = same[block].all(axis=0).mean(), chance[block].all(axis=0).mean()
    share = (together - by_chance) / (1 - by_chance)
    is_exact = share >= EXACT and by_chance <= MAX_EXACT_CHANCE
    # Strangers share an anchor only as far as its values are crowded, as birthdays are.
    is_likely = share >= max(MIN_SHARE, MIN_PURITY * together, 1 - crowding - MIN_SHARE)
    is_blurred = is_likely and by_chance <= MAX_CHANCE
    return list(block) if is_exact or is_blurred else []


def _is_likelier(same: np.ndarray, chance: np.ndarray, min_z: float) -> np.ndarray:
    """Run McNemar's test on each column's pairs."""
    return same.sum(axis=1) - chance.sum(axis=1) > min_z * np.sqrt((same != chance).sum(axis=1))


def _shuffle(values: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).permutation(values)


def _measure_gap(first: np.ndarray, second: np.ndarray) -> float:
    gaps = np.abs(first - second)
    return float(np.nanmedian(gaps)) if (gaps > 0).any() else 0.0


def _is_derived(
    own: np.ndarray, beside: np.ndarray, column: Cells, anchors: np.ndarray, anchor: Cells
) -> bool:
    """Tell a function of the anchor, such as a tax on a price or the weekday of a date."""
    is_varied = column.kind != 'label' and differ(own, beside).mean() > 0.5
    if is_varied and _measure_gap(own, beside) < SMOOTH * _measure_gap(own, _shuffle(own)):
        return True
    if anchor.kind != 'date':
        return False
    dates = pd.DatetimeIndex((anchors / 1e6).round().astype('datetime64[ms]'))
    for part in dates.dayofweek, dates.day, dates.dayofyear, dates.hour:
        order = np.argsort(part, kind='stable')
        is_pair = np.diff(part[order]) == 0
        changes = differ(own[order[1:]], own[order[:-1]])[is_pair]
        if len(changes) >= MIN_GROUPS / 2 and changes.mean() < 0.1 * differ(own, beside).mean():
            return True
    return False
