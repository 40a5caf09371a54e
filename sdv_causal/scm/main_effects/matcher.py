"""Setting up one mechanism's equations, and solving them for its push."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from sdv_causal.scm import noise
from sdv_causal.scm.main_effects.batch import Batch
from sdv_causal.scm.main_effects.budget import rank_flags
from sdv_causal.scm.main_effects.design import Design
from sdv_causal.scm.main_effects.outcomes import Outcomes, list_missing, with_square
from sdv_causal.scm.main_effects.pilot import Expectations, find_gaps
from sdv_causal.scm.main_effects.push import Push
from sdv_causal.scm.main_effects.solver import Equations, Solution, solve

MIN_EVENTS = 5
_MAX_ROUNDS = 3
_SMALL_PUSH = 0.1  # in scales; the nodes laid before it still describe the column
_SHIFT_PENALTY = 0.1  # keeps a weight finite where a term separates a class from the others
_PULL_PENALTY = 0.02


@dataclass
class Matcher:
    child: int
    push: Push
    real: Batch
    generator: torch.Generator

    def match(
        self,
        is_kept: Tensor,
        weights: Tensor,
        shares: Tensor,
        is_declared: bool,
        drawn: Batch | None,
    ) -> None:
        """Solve for ``weights``, in place, on these rows: for "missing", then for the values."""
        rows, column = self.real.rows, self.real.base.column
        is_missing = rows[self.child].isnan()
        if column.has_missing:
            (kept,) = is_kept.nonzero(as_tuple=True)
            design = Design.plan(rows, kept, self.push.parents, shares, is_declared)
            outcomes = list_missing(self.real.pushed(self.push)).take(kept)
            observed, ranks = is_missing[None, kept].float(), design.ranks[:1]
            equations = self._set_up(design, kept, observed, outcomes, ranks, shares)
            zeros = torch.zeros_like(equations.penalties)
            design.restore(solve(equations, outcomes, zeros, zeros).weights, weights[-1:])
            weights = weights[:-1]
        (kept,) = (is_kept & ~is_missing).nonzero(as_tuple=True)
        if not len(weights) or len(kept) < MIN_EVENTS:
            return
        design = Design.plan(rows, kept, self.push.parents, shares, is_declared)
        outcomes = self.real.list_present(self.push, kept, None, self.generator)
        observed = (rows.classes(self.child)[kept] == self.push.classes[:, None]).float()
        if outcomes.centres is not None:
            gaps = (rows.numbers(self.child) - outcomes.centres)[kept] / self.push.scale
            observed = torch.cat([observed, with_square(gaps.float())])
        ranks = rank_flags(column, self.push.classes)
        equations = self._set_up(design, kept, observed, outcomes, ranks, shares)
        start, outcomes, solution = self._solve_present(equations, outcomes, design, kept, weights)
        if drawn is not None and len(index := self._choose_complete(drawn)) > len(kept):
            others = drawn.list_present(self.push, index, None, self.generator)
            terms = equations.terms, equations.instruments
            real = Expectations(*terms, solution.expected, self._centres(outcomes, kept))
            read = design.read(drawn.rows, index)
            pilot = Expectations(*read, others.expected, self._centres(others, index))
            is_odds = is_declared and len(weights) == 1
            offsets = -find_gaps(equations, outcomes, real, pilot, is_odds)
            solution = solve(replace(equations, offsets=offsets), outcomes, start, solution.weights)
            design.restore(solution.weights, weights)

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
        events = observed.sum(1).minimum((1 - observed).sum(1))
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

    def _solve_present(
        self, equations: Equations, outcomes: Outcomes, design: Design, kept: Tensor, out: Tensor
    ) -> tuple[Tensor, Outcomes, Solution]:
        """Return the solution, after the last outcomes and the weights under which they hold."""
        start = torch.zeros_like(equations.penalties)
        solution = solve(equations, outcomes, start, start)
        # Nodes stand still while they are reweighted, so a large push needs new ones.
        for _ in range(_MAX_ROUNDS if self.real.base.continuous else 0):
            moves = (solution.weights - start)[len(self.push.classes) :] @ equations.terms
            if not moves.square().mean().sqrt() > _SMALL_PUSH:
                break
            design.restore(reached := solution.weights, out)
            fresh = self.real.list_present(self.push, kept, outcomes.centres, self.generator)
            better = solve(equations, fresh, reached, reached)
            if not better.distance < solution.distance:
                solution = Solution(start, outcomes.expected, solution.distance)
                break
            start, outcomes, solution = reached, fresh, better
        design.restore(solution.weights, out)
        return start, outcomes, solution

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
