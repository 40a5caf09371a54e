"""Sums that hold in every row, to within rounding, and the bounds that they set on their terms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch

from sdv_causal.scm.mechanism.formulas import Line
from sdv_causal.scm.mechanism.limits import Limits
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.mechanism.residual import Trend
from sdv_causal.scm.rows import Rows

_NEARLY_ALL = 0.99
_MAX_SLACK = 0.1  # of the column's scale; a coarser sum is an ordinary trend
_MIN_CHANCE_BREAKS = 6  # a few rows pass any observed extreme, without its being a bound


class Total(NamedTuple):
    """The sum that gives a column, and the most by which rounding makes it miss."""

    line: Line
    slack: float
    has_exceptions: bool


class Bound(NamedTuple):
    """A line that a column never passes, but for the slack of rounding."""

    line: Line
    side: int  # 1 for an upper bound, and -1 for a lower one
    slack: float

    def add_to(self, limits: Limits) -> None:
        widened = replace(self.line, constant=self.line.constant + self.side * self.slack)
        (limits.upper if self.side > 0 else limits.lower).append(widened)


def find_total(rows: Rows, mechanism: Mechanism) -> Total | None:
    """Return the sum that gives the column in nearly all rows, if there is one."""
    column, cells = rows.columns[mechanism.child], rows[mechanism.child]
    lines = [formula for formula in mechanism.formulas if isinstance(formula, Line)]
    if mechanism.residual is not None and mechanism.residual.trends:
        lines.append(Line(mechanism.residual.trends).through_median(rows, mechanism.child))
    for line in lines:
        if line.absolute or not all(trend.is_plain for trend in line.trends):
            continue
        rounding = sum(abs(t.slope) * rows.columns[t.parent].tolerance for t in line.trends)
        allowed = column.tolerance + min(rounding, _MAX_SLACK * column.scale)
        misses = (line.evaluate(rows) - cells).abs()
        misses = misses[misses <= allowed]
        if len(misses) > _NEARLY_ALL * rows.size:
            worst = float(misses.max())
            return Total(line, worst * (worst > column.tolerance), len(misses) < rows.size)
    return None


def bound_terms(
    rows: Rows, child: int, total: Total, order: Sequence[int]
) -> Iterator[tuple[int, Bound]]:
    """Yield the terms' bounds that keep the sum in its range, where chance would often leave it.

    Of shares that sum to 1, each must leave room for those drawn after it.
    """
    line, result = total.line, rows.columns[child]
    terms = sorted(line.trends, key=lambda trend: order.index(trend.parent))
    least, most = result.low - line.constant, result.high - line.constant
    for position in range(len(terms) - 1, 0, -1):
        term, column = terms[position], rows.columns[terms[position].parent]
        earlier = [Trend(t.parent, -t.slope / term.slope, None) for t in terms[:position]]
        ends = sorted([least / term.slope, most / term.slope])
        for side, end in zip((-1, 1), ends, strict=True):
            bound = Bound(Line(earlier, end), side, total.slack / abs(term.slope))
            cells = torch.stack([rows[term.parent], rows[term.parent].roll(1)])
            excess = side * (cells - bound.line.evaluate(rows))
            real, by_chance = (excess > bound.slack + column.tolerance).sum(1)
            if by_chance >= _MIN_CHANCE_BREAKS + 3 * real:
                yield term.parent, bound
        smallest, largest = sorted([term.slope * column.low, term.slope * column.high])
        least, most = least - largest, most - smallest
