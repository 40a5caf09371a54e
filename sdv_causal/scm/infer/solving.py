"""Keeping exact formulas exact under inference: given a total and one part, the other is fixed."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from sdv_causal.scm.mechanism.conditional import Conditional
from sdv_causal.scm.mechanism.formulas import Formula
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.rows import Rows

_NEWTON_STEPS = 5
_RARE_EXCEPTION = 0.01


def strict_log_prob(conditional: Conditional, values: Tensor, generator: torch.Generator) -> Tensor:
    """Return the likelihood with no credit for nearly meeting a formula.

    That credit leads particles towards a formula. It would let later moves drift off it again.
    """
    column, spikes = conditional.column, conditional.spikes
    log_prob = replace(conditional, spikes=None).log_prob(values, generator)
    if spikes is None:
        return log_prob
    found = spikes.find(values, column)
    exact = conditional.class_log_prob(values) - math.log(2 * column.tolerance)
    within = log_prob.where(found == len(spikes.values), exact)
    within = within + spikes.log_shares.gather(0, found[None])[0]
    return within.where(column.classify(values) == column.num_level_classes, log_prob)


def find_unsolved(mechanisms: Sequence[Mechanism], rows: Rows, given: Tensor) -> Tensor:
    """Flag the rows that break a formula which nearly always holds, and are free to mend it."""
    flags = torch.zeros(rows.size, dtype=torch.bool, device=rows.device)
    for mechanism in (each for each in mechanisms if each.formulas):
        child, spikes = mechanism.child, mechanism.given(rows).spikes
        if spikes is not None:
            column = rows.columns[child]
            is_off = spikes.find(rows[child], column) == len(spikes.values)
            is_off &= rows.classes(child) == column.num_level_classes
            is_off &= spikes.log_shares[-1] < math.log(_RARE_EXCEPTION)
            flags |= is_off & ~given[[child, *mechanism.parents]].all(0)
    return flags


def add_solutions(
    index: int,
    conditional: Conditional,
    candidates: Tensor,
    children: Sequence[Mechanism],
    rows: Rows,
    generator: torch.Generator,
) -> tuple[Tensor, Tensor]:
    """Extend draws of a number by the values that make a child's formula hold, with log-weights.

    A draw stands for an equal share of the mechanism, and a solution for the sliver around it.
    """
    column, present = conditional.column, rows[index]
    draw_weights = torch.full_like(candidates, -math.log(len(candidates)), dtype=torch.float32)
    solutions, weights = [], []
    for child in children:
        for formula in child.formulas if child.residual is not None else ():
            solution, width = _solve(formula, child.child, index, rows)
            is_solved = ~solution.isnan()
            if not is_solved.any():
                continue
            draw_weights.masked_fill_((candidates - solution).abs() <= width / 2, -math.inf)
            solution = solution.where(is_solved, present)
            is_smooth = column.classify(solution) == column.num_level_classes
            mass = strict_log_prob(conditional, solution, generator)
            mass = mass + width.log().float().where(is_smooth, 0)
            solutions.append(solution[None])
            weights.append(mass.where(is_solved, -math.inf)[None])
    return torch.cat([candidates, *solutions]), torch.cat([draw_weights, *weights])


def _solve(formula: Formula, child: int, index: int, rows: Rows) -> tuple[Tensor, Tensor]:
    """Return the parent's value that gives the child's, or NaN, and the width of such values."""
    column, result, present = rows.columns[index], rows.columns[child], rows[index]

    def evaluate(values: Tensor) -> Tensor:
        rows.set(index, values)
        return formula.evaluate(rows)

    def holds(values: Tensor) -> Tensor:
        return (
            result.tidy(evaluate(values), bounded=False) - rows[child]
        ).abs() <= result.tolerance

    guess, nudge = present, 1e-4 * column.scale
    for _ in range(_NEWTON_STEPS):
        level = evaluate(guess)
        slope = (evaluate(guess + nudge) - level) / nudge
        guess = guess + ((rows[child] - level) / slope).nan_to_num(0, 0, 0)
        if not slope.nan_to_num().any():
            break
    guess = present.where(holds(present), column.snap_to_levels(column.tidy(guess, bounded=False)))
    is_solved = holds(guess) & (slope.abs() > 0)
    rows.set(index, present)
    width = (2 * result.tolerance / slope.abs()).clamp(min=column.grid.step)
    return guess.where(is_solved, torch.nan), width
