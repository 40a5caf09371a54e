"""Moving all of a row's free numbers at once, guided by a linear Gaussian copy of the model.

Numbers that hold each other tightly barely move one at a time. The copy only proposes, and the
model accepts or rejects (Metropolis-Hastings), so a poor copy costs time and adds no error.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from sdv_causal.numerics import noise
from sdv_causal.scm.infer.evidence import Evidence
from sdv_causal.scm.infer.solving import strict_log_prob
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.rows import Rows, chunks

_PROPOSALS = 5
_CLOSE_ACCEPTANCE = 0.7
_MAX_FEATURES = 24  # of a discrete parent
_SMALLEST_SD = 1e-3
_MAX_CELLS = 4_000_000  # in a chunk's precision matrices


class GaussianGuide:
    """Each standardised number is linear in its parents, as least squares finds in pilot rows."""

    def __init__(self, mechanisms: Sequence[Mechanism], pilot: Rows, chunk_size: int) -> None:
        self._chunk_size = chunk_size
        self._mechanisms, self._columns = mechanisms, pilot.columns
        self._numeric = [m for m in mechanisms if pilot.columns[m.child].has_continuous]
        self._numbers = [mechanism.child for mechanism in self._numeric]
        self._place = {column: place for place, column in enumerate(self._numbers)}
        # A number's noise is its row of the matrix times all numbers, less its offset.
        self._matrix = torch.eye(len(self._numbers), dtype=torch.float64, device=pilot.device)
        self._offset_weights = []
        for place, mechanism in enumerate(self._numeric):
            parents = [parent for parent in mechanism.parents if parent in self._place]
            numbers = self._standardise(pilot, [mechanism.child, *parents])
            design = torch.cat([numbers[1:], self._discrete_inputs(mechanism, pilot)])
            moments = design @ design.T
            moments.diagonal().add_(1e-3)
            weights = torch.linalg.solve(moments, design @ numbers[0])
            sd = (numbers[0] - weights @ design).std().clamp(min=_SMALLEST_SD)
            self._matrix[place, [self._place[p] for p in parents]] = -weights[: len(parents)]
            self._matrix[place] /= sd
            self._offset_weights.append(weights[len(parents) :] / sd)
        self._precision = self._matrix.T @ self._matrix

    def _standardise(self, rows: Rows, columns: Sequence[int]) -> Tensor:
        return torch.stack([self._columns[c].warp.forward(rows[c]) for c in columns]).nan_to_num()

    def _discrete_inputs(self, mechanism: Mechanism, rows: Rows) -> Tensor:
        parents = (parent for parent in mechanism.parents if parent not in self._place)
        features = (rows.features(parent)[:_MAX_FEATURES] for parent in parents)
        return torch.cat([rows.inputs([]), *features]).double()

    def move(self, values: Tensor, evidence: Evidence, generator: torch.Generator) -> Tensor:
        """Update, in place, the free cells that lie in their column's continuous part.

        Return a flag on the rows that need no more, because the copy is nearly exact for them.
        """
        movable = ~evidence.given[self._numbers]
        for place, index in enumerate(self._numbers):
            column = self._columns[index]
            movable[place] &= column.classify(values[index]) == column.num_level_classes
            movable[place] &= index not in evidence.allowed
        counts = movable.sum(0)
        (active,) = counts.nonzero(as_tuple=True)
        accepted = torch.zeros_like(counts)
        per_chunk = min(
            _MAX_CELLS // (1 + int(counts.max())) ** 2, 2 * self._chunk_size // _PROPOSALS
        )
        for part in chunks(len(active), max(per_chunk, 1)):
            rows = active[part]
            values[:, rows], accepted[rows] = self._move(
                values[:, rows], movable[:, rows], generator
            )
        # Judging each row by its own draw would favour the values that are easy to move.
        is_plain = counts > 0
        for mechanism in self._mechanisms:
            index = mechanism.child
            if self._columns[index].num_level_classes or index in evidence.allowed:
                is_plain &= evidence.given[index]
            if mechanism.formulas:
                is_plain &= evidence.given[[index, *mechanism.parents]].all(0)
        is_close = accepted[is_plain].float().mean() > _CLOSE_ACCEPTANCE * _PROPOSALS
        return is_plain & is_close & (accepted > 0)

    def _move(
        self, values: Tensor, movable: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        size, rows = values.shape[1], Rows(self._columns, values)
        for index, is_movable in zip(self._numbers, movable, strict=True):
            unrounded = self._columns[index].grid.spread(rows[index], generator)
            rows.set(index, unrounded.where(is_movable, rows[index]))
        points, log_proposal = self._propose(rows, movable, generator)

        # The first copy of each row is the row as it stands.
        copies, log_weights = values.repeat(1, 1 + _PROPOSALS), -log_proposal.flatten()
        movable = movable.repeat(1, 1 + _PROPOSALS)
        for index, is_movable, standard in zip(self._numbers, movable, points, strict=True):
            column = self._columns[index]
            unrounded = column.warp.inverse(standard.flatten())
            cells = column.tidy(unrounded, bounded=False)
            cells[:size] = values[index]
            is_valid = column.classify(cells) == column.num_level_classes
            is_valid &= cells == column.tidy(cells)
            is_valid[:size] = True
            log_weights -= (column.warp.log_slope(unrounded) + 0 * cells).where(is_movable, 0)
            log_weights.masked_fill_(is_movable & ~is_valid, -math.inf)
            copies[index] = cells.where(is_movable & is_valid, copies[index])
        rows = Rows(self._columns, copies)
        moved = {index for index, flags in zip(self._numbers, movable, strict=True) if flags.any()}
        for mechanism in self._mechanisms:
            if not moved.isdisjoint([mechanism.child, *mechanism.parents]):
                conditional = mechanism.given(rows)
                log_weights += strict_log_prob(conditional, rows[mechanism.child], generator)

        chosen = torch.arange(size, device=values.device)
        accepted = torch.zeros_like(chosen)
        for proposal in torch.arange(size, copies.shape[1], device=values.device).view(-1, size):
            ratio = (log_weights[proposal] - log_weights[chosen]).exp()
            chosen = proposal.where(noise.uniform(generator, size) < ratio, chosen)
            accepted += chosen == proposal
        return copies[:, chosen], accepted

    def _propose(
        self, rows: Rows, movable: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """Return the present numbers and then new ones, and their log-density under the copy."""
        present = self._standardise(rows, self._numbers)
        pairs = zip(self._offset_weights, self._numeric, strict=True)
        offsets = torch.stack([weights @ self._discrete_inputs(m, rows) for weights, m in pairs])
        gradient = self._matrix.T @ (self._matrix @ present - offsets)

        # Each row's movable cells come first, padded with others that the mask holds still.
        mask, places = movable.T.double().topk(int(movable.sum(0).max()))
        precision = self._precision[places[:, :, None], places[:, None]]
        factor = torch.linalg.cholesky(
            precision * mask[:, :, None] * mask[:, None] + torch.diag_embed(1 - mask)
        )
        slopes = (gradient.T.gather(1, places) * mask)[:, :, None]
        start = torch.linalg.solve_triangular(factor, slopes, upper=False)
        fresh = noise.normal(generator, *mask.shape, _PROPOSALS) * mask[:, :, None]
        whitened = torch.cat([start, fresh], dim=2)
        steps = torch.linalg.solve_triangular(factor.mT, whitened - start, upper=True)
        points = present.T[:, :, None].repeat(1, 1, 1 + _PROPOSALS)
        points.scatter_add_(1, places[:, :, None].expand_as(steps), steps)
        return points.permute(1, 2, 0), -0.5 * whitened.square().sum(1).T
