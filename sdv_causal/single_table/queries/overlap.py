"""Which values of a column came near which kinds of row, in a record that holds no rows.

A value is unseen in a region if none of the region's rows came near it, although many would have
at the whole table's rate. That rests on counts of real rows: a fitted chance can be tiny by luck
where rows are few, and is never quite zero where they are many.
"""

from collections.abc import Mapping, Sequence
from typing import TypedDict

import numpy as np
import pandas as pd
from torch import Tensor

from sdv_causal.encoding.column import Column
from sdv_causal.encoding.table import TableEncoder
from sdv_causal.single_table.queries.regions import Regions, grow_regions, locate

_MIN_EXPECTED_ROWS = 10
_MIN_EXPECTED_IF_TRIMMED = 30
_STRAY_SHARE = 0.005  # of the rows expected; so few are as likely errors of entry as cases
_MAX_LEVELS = 64
_SCORED_LEVELS = 3
_NUMBER_CELLS = 128
_NUMBER_CLASSES = 6
_PADDING = 1.5  # standard deviations around the observed range


class Overlap(TypedDict):
    """One column's record, as plain data."""

    regions: Regions
    edges: np.ndarray  # between the cells into which the column's values fall
    unseen: np.ndarray  # a flag for each region and cell; the last cell is "missing"


def learn_overlap(
    encoder: TableEncoder, frame: pd.DataFrame, parents: Mapping[str, Sequence[str]]
) -> dict[int, Overlap]:
    """Return a record for each column in ``parents`` that is a cause of another."""
    causes = set().union(*parents.values())
    if not causes:
        return {}
    values = encoder.encode(frame[sorted(causes)])
    for column, cells in zip(encoder.columns, values, strict=True):
        if column.is_number:  # the record is saved, and must not show where the extremes lie
            cells.clamp_(column.low, column.high)
    position = {name: index for index, name in enumerate(encoder.names)}
    return {
        index: _learn(encoder.columns, values, index, [position[p] for p in parents[name]])
        for name, index in position.items()
        if name in causes and not values[index].isnan().all()
    }


def find_unseen(
    columns: Sequence[Column], values: Tensor, child: int, overlap: Overlap
) -> np.ndarray:
    """Flag each row whose value of ``child`` never came near rows with parents like its own."""
    cells = _find_cells(_scale(columns[child], values[child]), overlap['edges'])
    return overlap['unseen'][locate(columns, values, overlap['regions']), cells]


def _learn(columns: Sequence[Column], values: Tensor, child: int, parents: list[int]) -> Overlap:
    column, points = columns[child], _scale(columns[child], values[child])
    low, high = _scale(column, values.new_tensor([column.low, column.high]))
    if column.is_number:
        edges = np.linspace(low - _PADDING, high + _PADDING, _NUMBER_CELLS)
        cells = _find_cells(points, edges)
        classes, targets = _merge_cells(cells, len(edges) + 1), points[:, None]
    else:
        edges = np.arange(min(high, _MAX_LEVELS)) + 0.5
        classes = cells = _find_cells(points, edges)
        targets = points[:, None] == np.arange(min(high, _SCORED_LEVELS))
    regions = grow_regions(columns, values, parents, classes, targets)

    splits = sorted(regions['splits'].items())
    counts = np.zeros((1 + 2 * len(splits), len(edges) + 2))
    np.add.at(counts, (locate(columns, values, regions), cells), 1)
    for region, (*_, lower, upper) in reversed(splits):
        counts[region] = counts[lower] + counts[upper]
    expected = np.outer(counts.sum(axis=1), counts[0] / len(cells))
    needed = np.full(len(counts), _MIN_EXPECTED_ROWS)
    needed[regions['trimmed']] = _MIN_EXPECTED_IF_TRIMMED
    counts[counts <= _STRAY_SHARE * expected] = 0
    unseen = (counts == 0) & (expected >= needed[:, None])
    if column.is_number:
        unseen[:, :-1] = list(map(_judge_numbers, counts[:, :-1], expected[:, :-1], needed))
        unseen[0, :-1] = _flag_ends(counts[0, :-1])
    for region, (*_, lower, upper) in splits:
        unseen[[lower, upper]] |= unseen[region]
    return Overlap(regions=regions, edges=edges, unseen=unseen)


def _scale(column: Column, values: Tensor) -> np.ndarray:
    return (column.warp.forward(values) if column.is_number else values).cpu().numpy()


def _find_cells(points: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(points), len(edges) + 1, np.searchsorted(edges, points))


def _merge_cells(cells: np.ndarray, missing: int) -> np.ndarray:
    """Return a few classes of a number's cells. Where it has few values, each is a class."""
    shares = np.bincount(cells, minlength=missing + 1) / len(cells)
    if np.count_nonzero(shares) <= 2 * _NUMBER_CLASSES:
        return cells
    below = np.cumsum(shares) - shares / 2
    return np.where(cells == missing, -1, (_NUMBER_CLASSES * below).astype(int)[cells])


def _judge_numbers(counts: np.ndarray, expected: np.ndarray, needed: int) -> np.ndarray:
    """Flag each stretch of values that is far from all of a region's, and common elsewhere."""
    is_far = _find_far(counts)
    stretches = np.cumsum(~is_far)
    return is_far & (np.bincount(stretches, expected * is_far) >= needed)[stretches]


def _flag_ends(counts: np.ndarray) -> np.ndarray:
    """Flag the values far beyond the whole table's. Between two doses lies an interpolation."""
    is_far = _find_far(counts)
    stretches = np.cumsum(~is_far)
    return is_far & np.isin(stretches, [0, stretches[-1]])


def _find_far(counts: np.ndarray) -> np.ndarray:
    """Flag the cells far from every row: by the rows' own spread, and more where they are few."""
    (held,) = np.nonzero(counts)
    if not len(held):
        return np.ones(len(counts), dtype=bool)
    spread = np.sqrt(np.cov(held, aweights=counts[held], bias=True))
    reach = 1 + spread * (0.5 + 4 / np.sqrt(counts.sum()))
    return np.abs(np.arange(len(counts))[:, None] - held).min(axis=1) > reach
