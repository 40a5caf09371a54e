"""Setting up one mechanism's equations, and solving them for its push."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from sdv_causal.numerics import noise
from sdv_causal.scm.fit.main_effects.batch import Batch
from sdv_causal.scm.fit.main_effects.budget import rank_flags
from sdv_causal.scm.fit.main_effects.design import Design
from sdv_causal.scm.fit.main_effects.outcomes import Outcomes, list_missing, with_square
from sdv_causal.scm.fit.main_effects.pilot import Expectations, find_gaps, keep_informed, limit_bend
from sdv_causal.scm.fit.main_effects.solver import Equations, Whitener, solve
from sdv_causal.scm.mechanism.push import Push

MIN_EVENTS = 5
_MAX_ROUNDS = 5
_MAX_PILOT_ROUNDS = 4
_SMALL_GAP = 2.0  # in standard errors; one round closes nearly all of it
_SMALL_PUSH = 0.15  # in scales; the nodes laid before it still describe the column
_TORN = 2.0  # times the worst miss in any other row
_SHIFT_PENALTY = 0.1  # keeps a weight finite where a term separates a class from the others
_PULL_PENALTY = 0.02


class _State(NamedTuple):
    start: Tensor
    outcomes: Outcomes  # under the weights ``start``
    weights: Tensor


@dataclass
class Matcher:
    child: int
    push: Push
    real: Batch
    generator: torch.Generator

    def match(
        self, weights: Tensor, shares: Tensor, is_declared: bool, drawn: Batch | None
    ) -> None:
        """Solve for ``weights``, in place: for "missing", then for the values."""
        rows, column = self.real.rows, self.real.base.column
        is_missing = rows[self.child].isnan()
        if column.has_missing:
            kept = torch.arange(rows.size, device=rows.device)
            design = Design.plan(rows, kept, self.push.parents, shares, is_declared)
            outcomes = list_missing(self.real.pushed(self.push))
            observed, ranks = is_missing[None].float(), design.ranks[:1]
            equations = self._set_up(design, kept, observed, outcomes, ranks, shares)
            zeros = torch.zeros_like(equations.penalties)
            design.restore(solve(equations, outcomes, zeros, zeros).weights, weights[-1:])
            weights = weights[:-1]
        is_kept = ~is_missing
        if not len(weights) or is_kept.sum() < MIN_EVENTS:
            return
        outcomes = self.real.list_present(self.push, None, self.generator)
        observed = (rows.classes(self.child) == self.push.classes[:, None]).float()
        if outcomes.centres is not None:
            gaps = ((rows.numbers(self.child) - outcomes.centres) / self.push.scale).float()
            observed = torch.cat([observed, with_square(gaps)])
            is_kept &= ~self._is_torn(gaps.abs().where(is_kept, torch.nan))
        if len(kept := is_kept.nonzero()[:, 0]) < MIN_EVENTS:
            return
        outcomes, observed = outcomes.take(kept), observed[:, kept]
        design = Design.plan(rows, kept, self.push.parents, shares, is_declared)
        ranks = rank_flags(column, self.push.classes)
        equations = self._set_up(design, kept, observed, outcomes, ranks, shares)
        zeros = torch.zeros_like(equations.penalties)
        state = self._settle(equations, design, kept, weights, _State(zeros, outcomes, zeros))
        if drawn is not None and len(index := self._choose_complete(drawn)) > len(kept):
            self._make_up_for(drawn, index, is_declared, equations, design, kept, weights, state)

    def _make_up_for(
        self,
        drawn: Batch,
        index: Tensor,
        is_declared: bool,
        equations: Equations,
        design: Design,
        kept: Tensor,
        out: Tensor,
        state: _State,
    ) -> None:
        """Offset the equations by what the drawn rows ``index`` leave of them, and solve again."""
        outcomes, read = state.outcomes, design.read(drawn.rows, index)
        _, expected = outcomes.respond((state.weights - state.start) @ equations.terms)
        centres = self._centres(outcomes, kept)
        real = Expectations(equations.terms, equations.instruments, expected, centres)
        information = equations.information(outcomes.response)
        whitener = Whitener(information, equations.penalties)
        offsets, best, least = torch.zeros_like(equations.penalties), state.weights, torch.inf
        for _ in range(_MAX_PILOT_ROUNDS):
            others = drawn.list_present(self.push, None, self.generator).take(index)
            pilot = Expectations(*read, others.expected, self._centres(others, index))
            gaps = find_gaps(equations, real, pilot, is_odds=is_declared and len(out) == 1)
            gaps = keep_informed(gaps, information)
            if not (size := whitener.measure(gaps)) < least:
                break
            best, least = state.weights, size
            offsets = limit_bend(offsets - gaps, whitener, equations.is_free, is_declared)
            state = self._settle(replace(equations, offsets=offsets), design, kept, out, state)
            if size < _SMALL_GAP:
                return
        design.restore(best, out)  # a large step that no later round has confirmed

    def _set_up(
        self,
        design: Design,
        kept: Tensor,
        observed: Tensor,
        outcomes: Outcomes,
        ranks: Tensor,
        shares: Tensor,
    ) -> Equations:
        """Return the equations, given the ``ranks`` of the flags among what is ``observed``."""
        count, (terms, instruments) = len(ranks), design.read(self.real.rows, kept)
        events = observed.sum(1).minimum((1 - observed).sum(1)) / self.real.rows.rows_per_subject
        events[count:] = torch.inf
        ranks = torch.cat([ranks, ranks.new_zeros(len(observed) - count)])
        shares = shares[ranks[:, None].maximum(design.ranks)] * design.is_affordable(events)
        shares[count + 1 :] = 0  # one squeeze serves every row
        shares[:, 0] = 1
        penalties = torch.full_like(shares, _PULL_PENALTY)
        penalties[:count] = _SHIFT_PENALTY
        odds = (1 / shares - 1).nan_to_num(posinf=0)
        if odds.any():
            penalties += odds * (outcomes.response.own @ instruments.square().T)
        return Equations(terms, instruments, observed, shares > 0, penalties)

    def _settle(
        self, equations: Equations, design: Design, kept: Tensor, out: Tensor, state: _State
    ) -> _State:
        """Solve, and write the weights to ``out``.

        Nodes stand still while they are reweighted. So a large step is judged on new ones, and
        kept only if it came nearer to a solution.
        """
        weights, distance = solve(equations, state.outcomes, state.start, state.weights)
        is_whole = True
        for _ in range(_MAX_ROUNDS):
            if is_whole and self._is_small(
                (weights - state.start) @ equations.terms, state.outcomes
            ):
                break
            design.restore(weights, out)
            fresh = self.real.list_present(self.push, state.outcomes.centres, self.generator)
            judged = _State(weights, fresh.take(kept), weights)
            better, left = solve(equations, judged.outcomes, weights, weights)
            if is_whole := left < distance:
                state, weights, distance = judged, better, left
            else:
                weights = weights.lerp(state.weights, 0.6)
        else:  # the numbers are out of reach, but shifts are exact and can still keep the classes
            shifts = replace(equations, is_free=equations.is_free.clone())
            shifts.is_free[-2:] = False
            weights, _ = solve(shifts, state.outcomes, state.start, state.weights)
        design.restore(weights, out)
        return state._replace(weights=weights)

    def _is_small(self, moves: Tensor, outcomes: Outcomes) -> bool:
        """Whether the nodes' log-weights barely change, within the continuous class."""
        if self.real.base.continuous is None or not self.push.scale:
            return True
        first = self.real.base.column.num_level_classes
        chances, changes = outcomes.own_chances[first:], outcomes.directions[:, first:]
        squares = (changes * moves[-2:, None]).sum(0).square_()
        return bool((chances * squares).sum() < _SMALL_PUSH**2 * chances.sum())

    def _is_torn(self, misses: Tensor) -> Tensor:
        """Flag the rows in which capping a cell broke a close relation, such as a sum."""
        rows, is_capped = self.real.rows, torch.zeros_like(misses, dtype=torch.bool)
        for index in (self.child, *self.push.parents):
            if (column := rows.columns[index]).has_continuous:
                is_end = (rows[index] == column.low) | (rows[index] == column.high)
                is_capped |= is_end & (rows.classes(index) == column.num_level_classes)
        return is_capped & (misses > _TORN * misses.masked_fill(is_capped, 0).nan_to_num().max())

    def _choose_complete(self, drawn: Batch) -> Tensor:
        is_kept = ~drawn.rows.has_gap(self.push.parents)
        if drawn.base.column.has_missing:
            chances = drawn.pushed(self.push).missing_probability
            is_kept &= noise.uniform(self.generator, drawn.rows.size) >= chances
        return is_kept.nonzero()[:, 0]

    def _centres(self, outcomes: Outcomes, kept: Tensor) -> Tensor | None:
        if outcomes.centres is None:
            return None
        return (
            outcomes.centres[kept] - self.real.rows.numbers(self.child).nanmean()
        ) / self.push.scale
