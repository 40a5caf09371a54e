"""The generator's answers to its critic: factors on a column's classes, or on bins of its range."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from sdv_causal.scm.rows import Rows

_FAR = 1e6  # in standard deviations
MISSING_BELOW = -1.5 * _FAR


@dataclass
class Regions:
    """Sorts rows into leaves by these parents. A leaf is its own child, so rows move in step."""

    parents: list[int]
    children: Tensor  # left and right, in turn
    reads: Tensor  # a position in ``parents``
    thresholds: Tensor
    leaf_numbers: Tensor
    depth: int

    def find_leaves(self, rows: Rows) -> Tensor:
        table = read_parents(rows, self.parents)
        nodes = torch.zeros(rows.size, dtype=torch.long, device=rows.device)
        for _ in range(self.depth):
            cells = table.gather(0, self.reads.take(nodes)[None])[0]
            nodes = self.children.take(2 * nodes + (cells > self.thresholds.take(nodes)))
        return self.leaf_numbers.take(nodes)


def read_parents(rows: Rows, parents: Sequence[int]) -> Tensor:
    """Return classes, and standardised numbers with "missing" below them all."""
    table = [
        rows.columns[p].warp.forward(rows[p]).clamp(-_FAR, _FAR).nan_to_num(-2 * _FAR)
        if rows.columns[p].is_number
        else rows.classes(p)
        for p in parents
    ]
    return torch.stack([cells.float() for cells in table])


@dataclass
class Correction:
    """A log-factor for each outcome, in each leaf of a tree."""

    regions: Regions
    log_factors: Tensor

    def evaluate(self, rows: Rows) -> Tensor:
        return self.log_factors.index_select(1, self.regions.find_leaves(rows))


def correct(logits: Tensor, corrections: Sequence[Correction], rows: Rows) -> Tensor:
    return sum((correction.evaluate(rows) for correction in corrections), logits)
