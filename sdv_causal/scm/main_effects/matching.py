"""Giving each mechanism a push that leaves its residuals unrelated to its parents' terms.

Training keeps only what held-out rows confirm, which erases effects of a few standard errors.
These are the equations of a linear or logistic regression, so the push puts them back.
"""

from collections.abc import Collection, Mapping, Sequence

import torch
from torch import Tensor

from sdv_causal.scm.examples import Examples
from sdv_causal.scm.main_effects.batch import Batch
from sdv_causal.scm.main_effects.budget import rank_flags, rank_terms, share_out
from sdv_causal.scm.main_effects.design import affordable_terms
from sdv_causal.scm.main_effects.matcher import MIN_EVENTS, Matcher
from sdv_causal.scm.main_effects.pilot import blank_pilot
from sdv_causal.scm.main_effects.push import Push
from sdv_causal.scm.mechanism import Mechanism
from sdv_causal.scm.monitor import Monitor
from sdv_causal.scm.structure import Family

_MAX_ROWS = 200_000
_MIN_ROWS = 20
_MIN_COMPLETE_SHARE = 0.3
_CLASS_WORK = 3e9  # multiplications for the information about all of a column's shifts
_EXACT = 1e-6  # of the column's scale; a trend that leaves less has nothing to gain


@torch.no_grad()
def match_main_effects(
    mechanisms: Sequence[Mechanism],
    examples: Examples,
    families: Mapping[int, Family],
    in_graph: Collection[int],
    monitor: Monitor,
    generator: torch.Generator,
) -> None:
    """Match declared effects whole, and the others as far as the table's size allows."""
    rows = examples.view(slice(0, _MAX_ROWS))
    pilot = blank_pilot(rows) if len(mechanisms) == len(rows.columns) else None
    shares = share_out(rows, families, in_graph)
    if rows.size < _MIN_ROWS or not (in_graph or shares.any()):
        return
    for mechanism in monitor.track(mechanisms, 'Matching main effects'):
        child, column = mechanism.child, rows.columns[mechanism.child]
        if mechanism.residual is None and column.has_continuous:
            pilot = None  # a column that the caller always gives cannot be drawn
            continue
        drawn = None if pilot is None else Batch(pilot, mechanism.given(pilot))
        is_declared = child in in_graph
        others = [other for other in families[child].earlier if other not in mechanism.parents]
        own = shares.clamp(min=is_declared)
        parents = [
            p for p in (*mechanism.parents, *others) if own[rank_terms([rows.columns[p]])].any()
        ]
        is_fixed = mechanism.twin is not None or examples.targets(mechanism).is_settled
        if own[rank_terms([column])].any() and (parents or mechanism.residual) and not is_fixed:
            real = Batch(rows, mechanism.given(rows))
            push = _blank_push(child, parents[: affordable_terms(rows.size)], real, own)
            _fit_push(Matcher(child, push, real, generator), drawn, own, is_declared)
            _attach(push, mechanism)
        if drawn is not None:
            drawn.rows.set(child, drawn.pushed(mechanism.push).draw(generator))


def _blank_push(child: int, parents: list[int], real: Batch, shares: Tensor) -> Push:
    """Choose the classes that get a shift, and the scale of the numbers."""
    rows, column = real.rows, real.base.column
    classes = torch.arange(column.num_level_classes, device=rows.device)
    if column.is_number or len(classes) <= 2:
        classes = column.main_classes[column.main_classes < len(classes)]
    is_common = column.class_counts[classes] >= MIN_EVENTS
    # Where no effect on a class is affordable, its shift still keeps its share against a pull.
    classes = classes[is_common & ((shares[rank_flags(column, classes)] > 0) | column.has_numbers)]
    ranks = [0, *rank_terms(rows.columns[parent] for parent in parents)]
    work = rows.size * min(int((shares[ranks] > 0).sum()) + 1, affordable_terms(rows.size)) ** 2
    classes, scale = classes[: max(int(_CLASS_WORK / work), 1)], 0.0
    if column.has_numbers:
        trend = 0 if real.base.continuous is None else real.base.continuous[2]
        left = rows.numbers(child) - trend
        scale = float(left[~left.isnan()].std())
        scale = scale if scale > _EXACT * column.scale else 0.0
    height = len(classes) + 2 * bool(scale) + column.has_missing
    return Push(parents, classes, scale, torch.zeros(height, len(ranks), device=rows.device))


def _fit_push(matcher: Matcher, drawn: Batch | None, shares: Tensor, is_declared: bool) -> None:
    """Fit complete rows first, since they are all that an analyst's regression reads."""
    push = matcher.push
    has_gap = matcher.real.rows.has_gap(push.parents)
    if has_gap.float().mean() > 1 - _MIN_COMPLETE_SHARE:
        has_gap.fill_(False)
    matcher.match(~has_gap, push.weights, shares, is_declared, drawn)
    if has_gap.sum() >= _MIN_ROWS:
        push.gap_weights = torch.zeros_like(push.weights)
        matcher.match(has_gap, push.gap_weights, shares, is_declared=False, drawn=None)


def _attach(push: Push, mechanism: Mechanism) -> None:
    if push.weights.any() or push.gap_weights is not None:
        mechanism.push, mechanism.num_inputs = push, len(mechanism.parents)
        mechanism.parents += [each for each in push.parents if each not in mechanism.parents]
