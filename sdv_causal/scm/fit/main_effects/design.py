"""Which of its parents' terms a mechanism matches, and what may inform their weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from sdv_causal.scm.fit.main_effects.budget import MANY_LEVELS, rank_terms
from sdv_causal.scm.rows import Rows

_ROWS_PER_TERM = 3  # with fewer, the terms together would spell out single rows
_EVENTS_PER_TERM = 2
_MAX_WORK = 2e9  # multiplications for the information about one statistic's weights
_SWEEPS = 10


def affordable_terms(num_rows: int) -> int:
    return max(min(num_rows // _ROWS_PER_TERM, int(math.sqrt(_MAX_WORK / num_rows))), 1)


@dataclass
class Design:
    """Standardised terms in order of priority, the constant first."""

    parents: Sequence[int]
    grouping: Sequence[int]  # the parents within whose levels the other terms are compared
    positions: Tensor  # in ``Rows.terms``
    means: Tensor
    sds: Tensor
    ranks: Tensor
    is_within: Tensor
    num_required: int  # the terms that even a rare class must match

    @classmethod
    def plan(
        cls, rows: Rows, kept: Tensor, parents: Sequence[int], shares: Tensor, is_declared: bool
    ) -> 'Design':
        """Order the terms by rank, and flags by how many of the rows ``kept`` they set apart."""
        columns, size = [rows.columns[parent] for parent in parents], len(kept)
        grouping = [p for p in parents if is_declared and _has_many_levels(rows, p)]
        is_flag, is_level = [True], [False]
        for parent, column in zip(parents, columns, strict=True):
            own = [True] * len(column.main_classes) + [False] * (
                column.has_numbers + column.num_waves
            )
            is_flag += own
            is_level += [flag and parent in grouping for flag in own]
        flags, levels, ranks = (
            torch.tensor(each, device=rows.device)
            for each in (is_flag, is_level, [0, *rank_terms(columns)])
        )
        sds, means = torch.std_mean(_take_rows(rows.terms(parents), kept), 1, correction=0)
        support = (means.minimum(1 - means) * size).where(flags, size) * (sds > 1e-6)
        support[0], means[0] = size + 1, 0
        (usable,) = ((support > 1.5) & ((shares[ranks] > 0) | (support > size))).nonzero(
            as_tuple=True
        )
        order = (2 * size * ranks - support)[usable].argsort(stable=True)
        positions = usable[order[: affordable_terms(size)]]
        is_many = levels[positions] & (ranks[positions] == 2)
        return cls(
            parents,
            grouping,
            positions,
            means[positions],
            sds.masked_fill(flags, 1)[positions],
            ranks[positions],
            is_within=~levels[positions] & (positions > 0),
            num_required=int((~is_many).sum()) if is_declared else 1,
        )

    def read(self, rows: Rows, kept: Tensor) -> tuple[Tensor, Tensor]:
        """Return the terms in the rows ``kept``, and the instruments that inform their weights."""
        terms = _take_rows(rows.terms(self.parents)[self.positions], kept)
        terms.sub_(self.means[:, None]).div_(self.sds[:, None])
        if not self.grouping:
            return terms, terms
        groups = [rows[parent][kept].nan_to_num(-1).long() + 1 for parent in self.grouping]
        instruments = terms.clone()
        instruments[self.is_within] = _within_groups(terms[self.is_within], groups)
        return terms, instruments

    def is_affordable(self, events: Tensor) -> Tensor:
        """Flag the terms that each class can afford, given its rows or those of all the others."""
        counts = (events / _EVENTS_PER_TERM).clamp(min=self.num_required)
        return torch.arange(len(self.means), device=events.device) < counts[:, None]

    def restore(self, weights: Tensor, out: Tensor) -> None:
        """Write the weights on ``Rows.terms`` that do what these do on the standardised terms."""
        weights = weights / self.sds
        out.index_copy_(1, self.positions, weights)
        out[:, 0] -= weights @ self.means


def _take_rows(terms: Tensor, kept: Tensor) -> Tensor:
    return terms if len(kept) == terms.shape[1] else terms[:, kept]


def _has_many_levels(rows: Rows, parent: int) -> bool:
    column = rows.columns[parent]
    return not column.is_number and (column.is_pooled or len(column.levels) > MANY_LEVELS)


def _within_groups(terms: Tensor, groupings: Sequence[Tensor]) -> Tensor:
    """Take each level's mean away, so that only rows of one level are compared.

    The other parents' effects are then unconfounded, however the levels' own are pooled or shrunk.
    """
    for _ in range(_SWEEPS if len(groupings) > 1 else 1):
        for groups in groupings:
            counts = groups.bincount().clamp(min=1)
            sums = terms.new_zeros(len(terms), len(counts)).index_add_(1, groups, terms)
            terms = terms - (sums / counts)[:, groups]
    return terms
