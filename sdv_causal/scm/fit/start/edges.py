"""Levels that keep to a part of a number's range: nobody is pregnant past some age."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from sdv_causal.encoding.extremes import find_bounds
from sdv_causal.scm.mechanism.conditional import BEYOND_LIMITS
from sdv_causal.scm.mechanism.correction import MISSING_BELOW, Correction, Regions
from sdv_causal.scm.mechanism.formulas import Line
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.mechanism.residual import Trend
from sdv_causal.scm.rows import Rows

_SCREENED_ROWS = 5000
_MAX_CLASSES = 30
_MIN_ROWS = 40
_EVIDENCE = 15.0  # in nats, against a level that is spread like the other rows
_EDGE_SHARE = 0.15  # of a level's rows, which at a sharp edge take up about that much of its range
_BLUNTEST = 1.3


class Edge(NamedTuple):
    level: int  # a class
    side: int  # 1 if its rows lie below the value, and -1 if above
    value: float


def add_edges(mechanism: Mechanism, rows: Rows, parents: Sequence[int]) -> None:
    """Limit a number by its parents' levels, or rule a level out by its parents' numbers."""
    child, column = mechanism.child, rows.columns[mechanism.child]
    for parent in parents:
        for side, edges in _find_by_side(rows, parent, child):
            ends = torch.full_like(rows.columns[parent].class_counts, side * math.inf)
            ends[[edge.level for edge in edges]] = ends.new_tensor([edge.value for edge in edges])
            lines = mechanism.limits.upper if side > 0 else mechanism.limits.lower
            lines.append(Line([Trend(parent, 0.0, ends)]))
        for _, edges in _find_by_side(rows, child, parent):
            mechanism.corrections += [
                _rule_out(edge, parent, rows, column.num_classes) for edge in edges
            ]


def _find_by_side(rows: Rows, category: int, number: int) -> Iterator[tuple[int, list[Edge]]]:
    levels, amounts = rows.columns[category], rows.columns[number]
    if levels.has_numbers or not (amounts.is_number and amounts.has_numbers):
        return
    if not 1 < levels.num_level_classes <= _MAX_CLASSES:
        return
    classes, values = rows.classes(category), rows[number]
    for side in (-1, 1):
        signed = (side * values[:_SCREENED_ROWS]).nan_to_num(-math.inf)
        tops = signed.new_full((levels.num_classes,), -math.inf)
        tops.scatter_reduce_(0, classes[:_SCREENED_ROWS], signed, 'amax')
        counts = classes[:_SCREENED_ROWS].bincount(~signed.isinf(), levels.num_classes)
        within = 1 - (signed > tops[:, None]).sum(1) / counts.sum()
        evidence = -counts * within.log() / rows.rows_per_subject
        (suspects,) = ((evidence > _EVIDENCE) & (counts >= _MIN_ROWS)).nonzero(as_tuple=True)
        edges = (_find_edge(rows, category, number, level, side) for level in suspects.tolist())
        if found := [edge for edge in edges if edge is not None]:
            yield side, found


def _find_edge(rows: Rows, category: int, number: int, level: int, side: int) -> Edge | None:
    """Return where the level's rows end, if they are dense up to there. A tail has no edge."""
    index = ((rows.classes(category) == level) & ~rows[number].isnan()).nonzero()[:, 0]
    values, grid = rows[number][index].cpu().numpy(), rows.columns[number].grid
    falling = np.sort(side * values)[::-1]
    depth, half = (falling[0] - falling[int(s * len(values))] for s in (_EDGE_SHARE, 0.5))
    if half <= 0 or depth + grid.step / 2 > _BLUNTEST * 2 * _EDGE_SHARE * (half + grid.step / 2):
        return None
    value = find_bounds(values, rows.holders.take(index.cpu().numpy()), grid)[side > 0]
    return None if math.isnan(value) else Edge(level, side, value)


def _rule_out(edge: Edge, parent: int, rows: Rows, num_classes: int) -> Correction:
    """Return a tree with a leaf for a missing parent, and one on each side of the edge."""
    column, device = rows.columns[parent], rows.device
    value = torch.tensor(edge.value + edge.side * column.tolerance, dtype=torch.float64)
    children, reads, leaves = (
        torch.tensor(each, device=device)
        for each in ([1, 2, 1, 1, 3, 4, 3, 3, 4, 4], [0] * 5, [0, 0, 0, 1, 2])
    )
    thresholds = torch.tensor([MISSING_BELOW, 0, column.warp.forward(value), 0, 0], device=device)
    factors = torch.zeros(num_classes, 3, device=device)
    factors[edge.level, 1 + (edge.side > 0)] = BEYOND_LIMITS
    return Correction(Regions([parent], children, reads, thresholds, leaves, 2), factors)
