"""Refreshing drawn cells one column at a time, given everything else in their rows."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from sdv_causal.numerics import noise
from sdv_causal.scm.infer.evidence import Evidence
from sdv_causal.scm.infer.solving import add_solutions, strict_log_prob
from sdv_causal.scm.mechanism.conditional import Conditional
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.model import CausalModel
from sdv_causal.scm.rows import Rows, chunks

_CANDIDATES = 8
_MAX_LISTED = 24
_SMALLEST_STEP = 0.01  # of the spread of the mechanism's own draws

Source = Literal['mechanism', 'nearby', 'every class']


def sweep(
    model: CausalModel,
    mechanisms: Sequence[Mechanism],
    values: Tensor,
    evidence: Evidence,
    chosen: Tensor,
    generator: torch.Generator,
    source: Source,
) -> None:
    """Update, in the ``chosen`` rows, each free cell that has children among ``mechanisms``.

    A column with few classes tries them all. Any other draws candidates from its mechanism, but
    for two searches: ``'nearby'`` finds the narrow range of a number that a close child leaves
    open, and ``'every class'`` finds the one level in a thousand that explains a child.
    """
    rows = Rows(model.columns, values)
    for mechanism in reversed(mechanisms):  # so that evidence travels all the way up
        index, column = mechanism.child, model.columns[mechanism.child]
        children = [other for other in mechanisms if index in other.parents]
        if not children:
            continue
        (free,) = (chosen & ~evidence.given[index]).nonzero(as_tuple=True)
        is_few = column.num_classes <= _MAX_LISTED
        own: Source = 'mechanism'
        if index not in evidence.allowed:
            if not column.has_continuous and (is_few or source == 'every class'):
                own = 'every class'
            elif column.has_continuous and source == 'nearby':
                own = 'nearby'
        count = column.num_classes if own == 'every class' else _CANDIDATES
        read = {c for other in (mechanism, *children) for c in (other.child, *other.parents)}
        for part in chunks(len(free), max(1, 2 * model.chunk_size // count)):
            some = rows.take(free[part], read)
            conditional = mechanism.given(some).without_missing(evidence.missing_above)
            options = _propose(index, conditional, some[index], evidence, generator, own)
            if own == 'mechanism' and column.has_continuous and index not in evidence.allowed:
                options = add_solutions(index, conditional, options[0], children, some, generator)
            values[index, free[part]] = _choose(index, *options, children, some, generator)


def _propose(
    index: int,
    conditional: Conditional,
    present: Tensor,
    evidence: Evidence,
    generator: torch.Generator,
    source: Source,
) -> tuple[Tensor, Tensor]:
    """Return candidates, the present values among them, and their log-weights before children."""
    column = conditional.column
    if source == 'every class':
        classes = torch.arange(column.num_classes, device=present.device)[:, None]
        classes = classes.expand(-1, len(present))
        levels = column.class_values[classes]
        if column.is_pooled:
            levels = torch.stack([conditional.draw_levels(each, generator) for each in classes])
        candidates = present.where(classes == column.classify(present), levels)
        return candidates, conditional.log_probs
    if source == 'nearby':
        candidates, is_valid = _walk(conditional, present, generator)
        log_weights = [strict_log_prob(conditional, each, generator) for each in candidates]
        return candidates, torch.stack(log_weights).where(is_valid, -math.inf)
    drawn = (evidence.draw(index, conditional, generator)[0] for _ in range(_CANDIDATES - 1))
    candidates = torch.stack([present, *drawn])
    return candidates, torch.zeros_like(candidates, dtype=torch.float32)


def _choose(
    index: int,
    candidates: Tensor,
    log_weights: Tensor,
    children: Sequence[Mechanism],
    rows: Rows,
    generator: torch.Generator,
) -> Tensor:
    others = {parent for child in children for parent in child.parents} - {index}
    for parent in others:
        rows.features(parent)  # once per row, not once per candidate
    repeat = torch.arange(rows.size, device=rows.device).repeat(len(candidates))
    copies = rows.take(repeat, others | {child.child for child in children})
    copies.set(index, candidates.flatten())
    for child in children:
        likelihood = strict_log_prob(child.given(copies), copies[child.child], generator)
        log_weights = log_weights + likelihood.view_as(candidates)
    return candidates.gather(0, noise.choose(log_weights, generator, rows.size)[None])[0]


def _walk(
    conditional: Conditional, present: Tensor, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Return the present values and others around a shared random centre, flagged if usable.

    Given that centre all candidates are alike, so their likelihood alone may choose among them.
    """
    column = conditional.column
    gap = (conditional.draw(generator) - conditional.draw(generator)).abs()
    spread = 2 * gap.where(gap > 0, column.scale)
    step = spread * _SMALLEST_STEP ** noise.uniform(generator, len(present))
    moves = noise.normal(generator, _CANDIDATES, len(present))
    candidates = column.tidy(present + step * (moves - moves[0]), bounded=False)
    candidates[0] = present
    is_continuous = column.classify(candidates) == column.num_level_classes
    is_valid = is_continuous & is_continuous[0] & (candidates == column.tidy(candidates))
    is_valid[0] = True
    return candidates, is_valid
