"""Numbers that a row's other numbers fix exactly: copies, totals, remainders and ratios."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sdv_causal.encoding.column import Column
from sdv_causal.scm.mechanism.residual import Trend, predict_trends
from sdv_causal.scm.rows import Rows

# They take arrays or tensors. Their names are part of the saved format.
UNARY: dict[str, Callable[[Any, Any], Any]] = {
    'square': lambda a, _: a * a,
    'square root': lambda a, _: a**0.5,
    'logarithm': lambda a, _: a.log() if isinstance(a, Tensor) else np.log(a),
    'exponential': lambda a, _: math.e**a,
}
OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    'sum': lambda a, b: a + b,
    'difference': lambda a, b: a - b,
    'distance': lambda a, b: abs(a - b),
    'product': lambda a, b: a * b,
    'ratio': lambda a, b: a / b,
    'ratio to square': lambda a, b: a / (b * b),
    'share': lambda a, b: a / (a + b),
    **UNARY,
}
_TINY = 1e-35


@dataclass
class Line:
    """A constant plus linear terms, or the absolute value of that."""

    trends: list[Trend]
    constant: float = 0.0
    absolute: bool = False

    @property
    def parents(self) -> list[int]:
        return [parent for trend in self.trends for parent in trend.parents]

    def evaluate(self, rows: Rows) -> Tensor:
        values = (predict_trends(self.trends, rows) + self.constant).expand(rows.size)
        for trend in self.trends:
            if trend.offsets is None and rows.columns[trend.parent].has_missing:
                values = values.masked_fill(rows[trend.parent].isnan(), torch.nan)
        return values.abs() if self.absolute else values

    def through_median(self, rows: Rows, child: int) -> 'Line':
        """Return this line, moved so that its median error on the column is 0."""
        error = (rows[child] - self.evaluate(rows)).nanmedian().nan_to_num()
        return replace(self, constant=self.constant + float(error))


@dataclass
class Operation:
    """One of ``OPERATIONS`` on two parents, or one twice, times a factor such as 100."""

    name: str
    left: int
    right: int
    factor: float

    @property
    def parents(self) -> list[int]:
        return [self.left, self.right]

    def evaluate(self, rows: Rows) -> Tensor:
        values = OPERATIONS[self.name](rows[self.left], rows[self.right])
        return (self.factor * values).nan_to_num(torch.nan, torch.nan, torch.nan)


Formula = Line | Operation


@dataclass
class Spikes:
    """Exact values within the continuous class. The last share is that of the smooth remainder."""

    values: Tensor
    log_shares: Tensor

    def find(self, cells: Tensor, column: Column) -> Tensor:
        """Return the first spike that each cell lies on, or the remainder's index."""
        return first_match(column.tidy(self.values), cells, column)

    def pick(self, chosen: Tensor, smooth: Tensor) -> Tensor:
        return torch.cat([self.values, smooth[None]]).gather(0, chosen[None])[0]


def first_match(results: Tensor, cells: Tensor, column: Column) -> Tensor:
    """Return the first row of ``results`` that gives each cell, or the number of rows."""
    misses = ~((results - column.clamp(cells)).abs() <= column.tolerance)
    return misses.long().cumprod(0).sum(0)


def fold_formulas(results: Tensor, logits: Tensor, column: Column) -> tuple[Tensor, Spikes | None]:
    """Add each formula's probability to the class of its result.

    ``logits`` has a row per formula and then a row per class. Return those of the classes alone.
    """
    count, is_undefined = len(results), results.isnan()
    results, logits = results.nan_to_num(), logits.expand(-1, results.shape[1])
    logits = torch.cat([logits[:count].masked_fill(is_undefined, -torch.inf), logits[count:]])
    own, shares = logits.softmax(0).split([count, column.num_classes])
    classes = column.classify(column.snap_to_levels(column.tidy(results)))
    folded = shares.scatter_add(0, classes, own).clamp(min=_TINY).log()
    if not column.has_continuous:
        return folded, None
    index = column.num_level_classes
    parts = torch.cat([own * (classes == index), shares[index, None]])
    return folded, Spikes(results, parts.clamp(min=_TINY).log().log_softmax(0))


def evaluate_all(formulas: Sequence[Formula], rows: Rows) -> Tensor:
    return torch.stack([formula.evaluate(rows) for formula in formulas])
