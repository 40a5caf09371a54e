"""Giving each mechanism a push that leaves its residuals unrelated to its parents' terms.

Training keeps only what held-out rows confirm, which erases effects of a few standard errors.
These are the equations of a linear or logistic regression, so the push puts them back.
"""

from collections.abc import Collection, Mapping, Sequence

import torch
from torch import Tensor

from sdv_causal.scm.fit.examples import Examples
from sdv_causal.scm.fit.main_effects.batch import Batch
from sdv_causal.scm.fit.main_effects.budget import rank_flags, rank_terms, share_out
from sdv_causal.scm.fit.main_effects.design import affordable_terms
from sdv_causal.scm.fit.main_effects.matcher import MIN_EVENTS, Matcher
from sdv_causal.scm.fit.main_effects.pilot import blank_pilot
from sdv_causal.scm.fit.monitor import Monitor
from sdv_causal.scm.fit.start.starting import Targets
from sdv_causal.scm.fit.structure import Family
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.mechanism.push import Push
from sdv_causal.scm.mechanism.residual import predict_trends
from sdv_causal.scm.rows import Rows

_MAX_ROWS = 200_000
_MIN_ROWS = 20
_MIN_COMPLETE_SHARE = 0.3
_MAX_OUTCOMES = 800_000  # classes times rows, for a column outside the graph
_CLASS_WORK = 3e9  # multiplications for the information about all of a column's shifts
_MOSTLY_EXACT = 0.9
_EXACT = 2.0  # times the rounding error; a trend that leaves less has nothing to gain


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
    shares = share_out(rows, families, in_graph)
    if rows.size < _MIN_ROWS or not (in_graph or shares.any()):
        return
    pilot = blank_pilot(rows) if len(mechanisms) == len(rows.columns) else None
    has_terms = [bool(column.num_terms) for column in rows.columns]
    has_share = [bool(shares[rank_terms([column])].any()) for column in rows.columns]
    for mechanism in monitor.track(mechanisms, 'Matching main effects'):
        child, column = mechanism.child, rows.columns[mechanism.child]
        drawn = None if pilot is None else Batch(pilot, mechanism.given(pilot))
        is_declared = child in in_graph
        others = [other for other in families[child].earlier if other not in mechanism.parents]
        own, is_matched = shares.clamp(min=is_declared), has_terms if is_declared else has_share
        parents = [parent for parent in (*mechanism.parents, *others) if is_matched[parent]]
        is_fixed = _is_determined(mechanism, examples.targets(mechanism))
        is_fixed |= not is_declared and column.num_classes * rows.size > _MAX_OUTCOMES
        if is_matched[child] and (parents or mechanism.residual) and not is_fixed:
            push = _blank_push(mechanism, parents[: affordable_terms(rows.size)], rows, own)
            _fit_push(push, mechanism, rows, drawn, own, is_declared, generator)
        if drawn is not None:
            drawn.rows.set(child, drawn.pushed(mechanism.push).draw(generator))


def _is_determined(mechanism: Mechanism, targets: Targets) -> bool:
    """Whether its parents leave the column so little freedom that a push would break a rule."""
    by_formula = (targets.choices < len(mechanism.formulas)).float().mean()
    return bool(mechanism.twin is not None or targets.is_settled or by_formula > _MOSTLY_EXACT)


def _blank_push(mechanism: Mechanism, parents: list[int], rows: Rows, shares: Tensor) -> Push:
    """Choose the classes that get a shift, and the scale of the numbers."""
    column = rows.columns[mechanism.child]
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
        trends = mechanism.residual.trends if mechanism.residual else []
        left = rows.numbers(mechanism.child) - predict_trends(trends, rows)
        scale = float(left[~left.isnan()].std())
        if not scale > _EXACT * column.tolerance and trends:
            classes, scale = classes[:0], 0.0
        scale = scale if scale > 0 else 0.0
    height = len(classes) + 2 * bool(scale) + column.has_missing
    weights = torch.zeros(height, len(ranks), device=rows.device)
    is_additive = bool(scale and mechanism.residual and mechanism.residual.trends)
    is_sharp = (
        len(column.levels) or mechanism.formulas or mechanism.limits.parents or mechanism.tilt
    )
    return Push(parents, classes, scale, weights, slides=is_additive and not is_sharp)


def _fit_push(
    push: Push,
    mechanism: Mechanism,
    rows: Rows,
    drawn: Batch | None,
    shares: Tensor,
    is_declared: bool,
    generator: torch.Generator,
) -> None:
    """Fit complete rows first, since they are all that an analyst's regression reads."""
    extra = [parent for parent in push.parents if parent not in mechanism.parents]

    def make_matcher(is_kept: Tensor) -> Matcher:
        read = [mechanism.child, *mechanism.parents, *extra]
        own = rows if is_kept.all() else rows.take(is_kept.nonzero()[:, 0], read)
        return Matcher(mechanism.child, push, Batch(own, mechanism.given(own)), generator)

    has_gap = rows.has_gap(push.parents)
    if has_gap.float().mean() > 1 - _MIN_COMPLETE_SHARE:
        has_gap, drawn = torch.zeros_like(has_gap), None
    make_matcher(~has_gap).match(push.weights, shares, is_declared, drawn)
    if has_gap.sum() >= _MIN_ROWS:
        push.gap_weights = torch.zeros_like(push.weights)
        make_matcher(has_gap).match(push.gap_weights, shares, is_declared=False, drawn=None)
    if push.weights.any() or push.gap_weights is not None:
        mechanism.push, mechanism.num_inputs = push, len(mechanism.parents)
        mechanism.parents += extra
