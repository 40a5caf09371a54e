"""Bounds that a number's parents set in every row: a maximum is never below its minimum."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from sdv_causal.scm.mechanism.formulas import Line, evaluate_all
from sdv_causal.scm.mechanism.residual import Trend
from sdv_causal.scm.rows import Rows

_CHECKED_ROWS = 2000
_MAX_PER_SIDE = 3
_MIN_CHANCE_BREAKS = 20
_NEAR = 0.1  # of the mean gap; a bound that no row comes this near to shapes nothing


@dataclass
class Limits:
    """A bound whose parent is missing does not apply."""

    lower: list[Line] = field(default_factory=list)
    upper: list[Line] = field(default_factory=list)

    @property
    def parents(self) -> set[int]:
        return {parent for line in (*self.lower, *self.upper) for parent in line.parents}

    def evaluate(self, rows: Rows) -> tuple[Tensor, Tensor] | None:
        if not (self.lower or self.upper):
            return None
        return _greatest(self.lower, 1, rows), -_greatest(self.upper, -1, rows)


def _greatest(lines: Sequence[Line], sign: int, rows: Rows) -> Tensor:
    if not lines:
        return torch.full((rows.size,), -torch.inf, dtype=torch.float64, device=rows.device)
    return (sign * evaluate_all(lines, rows)).nan_to_num(-torch.inf, torch.inf, -torch.inf).amax(0)


def find_limits(rows: Rows, child: int, parents: Sequence[int]) -> Limits:
    """Return the parents that this column comes near to and never passes."""
    limits, column = Limits(), rows.columns[child]
    # Between two flags, the counts already know which pairs never occur.
    operands = [
        p for p in parents if rows.columns[p].is_number and rows.columns[p].num_features > 4
    ]
    if not (column.is_number and operands):
        return limits
    table = torch.stack([rows[parent][:_CHECKED_ROWS] for parent in operands])
    cells = rows[child][:_CHECKED_ROWS]
    for sign, lines in ((1, limits.lower), (-1, limits.upper)):
        holds = ~(sign * (cells - table) < 0).any(1)
        breaks = (sign * (cells.roll(1) - table) < 0).sum(1) * holds
        for count, parent in sorted(zip(breaks.tolist(), operands, strict=True), reverse=True):
            if count < _MIN_CHANCE_BREAKS or len(lines) == _MAX_PER_SIDE:
                break
            gaps = sign * (rows[child] - rows[parent])
            least = float(gaps.nan_to_num(torch.inf).min())
            if 0 <= least <= max(_NEAR * float(gaps.nanmean()), 2 * column.tolerance):
                margin = min(least, column.grid.step)  # keeps a strict order strict
                lines.append(Line([Trend(parent, 1.0, None)], sign * margin))
    return limits
