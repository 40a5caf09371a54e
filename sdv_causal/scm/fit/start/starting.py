"""A mechanism before training: what counts, formulas and least squares already tell."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from sdv_causal.encoding.modes import fit_modes
from sdv_causal.scm.fit.start.edges import add_edges
from sdv_causal.scm.fit.start.exclusive import Group, exclude
from sdv_causal.scm.fit.start.formula_search import find_formulas
from sdv_causal.scm.fit.start.regression import fit_residual, fit_trends
from sdv_causal.scm.fit.start.totals import Bound, bound_terms, find_total
from sdv_causal.scm.fit.structure import Family
from sdv_causal.scm.mechanism.calendar import fit_calendar
from sdv_causal.scm.mechanism.counts import IMPOSSIBLE, RULED_OUT, fit_exclusions, fit_table
from sdv_causal.scm.mechanism.formulas import evaluate_all, first_match
from sdv_causal.scm.mechanism.limits import find_limits
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.mechanism.mixture import MIXTURE_OUTPUTS, pick
from sdv_causal.scm.mechanism.residual import Trend
from sdv_causal.scm.rows import Rows

_MIN_SMOOTH_ROWS = 10


class Targets(NamedTuple):
    """What a mechanism is to predict in each training row."""

    choices: Tensor  # the formula that gives the cell or, counting on from those, its class
    points: Tensor | None = None  # on the mixture's scale, or NaN

    @property
    def is_settled(self) -> bool:
        """Whether every row makes the same choice, which leaves nothing to learn."""
        has_points = self.points is not None and not self.points.isnan().all()
        return not has_points and bool((self.choices == self.choices[0]).all())


def start_mechanisms(
    rows: Rows,
    families: Mapping[int, Family],
    given: Collection[int],
    groups: Sequence[Group],
    generator: torch.Generator,
    informed: bool,
) -> Iterator[tuple[Mechanism, Targets]]:
    """Yield mechanisms that start at the marginal or, if ``informed``, use their parents.

    The last column comes first, so that a sum which always holds can limit its terms. Columns
    that are always ``given`` get their classes alone.
    """
    bounds: defaultdict[int, list[Bound]] = defaultdict(list)
    for child, family in reversed(list(families.items())):
        if child in given:
            logits = rows.columns[child].class_shares.log().float()[:, None]
            yield Mechanism(child, [], logits), Targets(rows.classes(child))
            continue
        visible = {*family.parents, *family.spares}
        own = [bound for bound in bounds[child] if visible.issuperset(bound.line.parents)]
        group = next((each for each in groups if child in each.members), None)
        mechanism, targets = _start_mechanism(rows, child, family, own, group, generator, informed)
        if total := find_total(rows, mechanism):
            for term, bound in bound_terms(rows, child, total, list(families)):
                bounds[term].append(bound)
            if total.slack and not total.has_exceptions:
                for side in (-1, 1):
                    Bound(total.line, side, total.slack).add_to(mechanism.limits)
        yield mechanism, targets


def _start_mechanism(
    rows: Rows,
    child: int,
    family: Family,
    bounds: Sequence[Bound],
    group: Group | None,
    generator: torch.Generator,
    informed: bool,
) -> tuple[Mechanism, Targets]:
    column, choices = rows.columns[child], rows.classes(child)
    parents, spares = (
        [p for p in found if rows.columns[p].num_features and not column.is_constant]
        for found in (family.parents, family.spares)
    )
    guides = [*spares, *parents] if informed else []
    mechanism = Mechanism(child, parents, column.class_shares.log().float()[:, None])
    if column.is_pooled and not column.is_number:
        cells = rows[child].nan_to_num(-1)
        mechanism.twin = next((p for p in guides if rows[p].nan_to_num(-1).equal(cells)), None)
    if guides and not spares and group is None:
        mechanism.table = fit_table(rows, child, parents)
    if mechanism.table is not None:
        return mechanism, Targets(choices)

    is_continuous = (choices == column.num_level_classes) & column.has_continuous
    (continuous,) = is_continuous.nonzero(as_tuple=True)
    trends = fit_trends(rows, child, guides, continuous) if column.has_continuous else []
    mechanism.limits = find_limits(rows, child, guides)
    for bound in bounds:
        bound.add_to(mechanism.limits)
    # Where the later terms of a sum are all 0, this one takes exactly the room that is left.
    ends = [bound.line for bound in bounds]
    if group is None:
        mechanism.formulas = find_formulas(rows, child, guides, trends, ends)
    if not mechanism.formulas:
        add_edges(mechanism, rows, parents if informed else [])
    smooth, count = continuous, len(mechanism.formulas)
    if count:
        results = column.tidy(evaluate_all(mechanism.formulas, rows))
        matched = first_match(results, rows[child], column)
        choices = matched + choices * (matched == count)
        smooth = continuous[matched[continuous] == count]
        if len(smooth) >= _MIN_SMOOTH_ROWS:
            continuous, trends = smooth, fit_trends(rows, child, guides, smooth)
    needed = {mechanism.twin, *mechanism.limits.parents}
    needed.update(*(part.parents for part in (*trends, *mechanism.formulas)))
    mechanism.parents += [spare for spare in spares if spare in needed]
    mechanism.prior = _start_logits(mechanism, rows, choices, informed)
    if group is not None:
        mechanism.prior = exclude(mechanism, group, rows)
        # The rows of withheld flags break the rule, and must not teach the column to do so.
        logits = mechanism.outputs(rows).expand(-1, rows.size).log_softmax(0)
        choices = choices.where(pick(logits, choices) > RULED_OUT, logits.argmax(0))
    if not column.has_continuous:
        return mechanism, Targets(choices)
    points = _start_mixture(mechanism, rows, trends, continuous, generator)
    if len(smooth) < len(continuous):  # too few rows to learn from
        points.fill_(torch.nan)
    return mechanism, Targets(choices, points)


def _start_logits(mechanism: Mechanism, rows: Rows, choices: Tensor, informed: bool) -> Tensor:
    shares = rows.columns[mechanism.child].class_shares
    counts = choices.bincount(minlength=len(mechanism.formulas) + len(shares))
    logits = (counts / rows.size).log()
    logits[-len(shares) :].clamp_(min=shares.log().float() + IMPOSSIBLE)
    blocks = [logits[:, None]]
    for parent in mechanism.parents:
        column = rows.columns[parent]
        blocks.append(logits.new_zeros(len(counts), column.num_features))
        if informed and len(column.flagged_classes) and len(counts) > 1:
            exclusions = fit_exclusions(rows, choices, len(counts), parent)
            blocks[-1][:, : exclusions.shape[1]] = exclusions
    return torch.cat(blocks, dim=1)


def _start_mixture(
    mechanism: Mechanism, rows: Rows, trends: list[Trend], kept: Tensor, generator: torch.Generator
) -> Tensor:
    """Fit the residual and its modes to the rows ``kept``, and return every row's point."""
    child = mechanism.child
    spread = rows.columns[child].grid.spread(rows[child][kept], generator)
    mechanism.residual, residuals = fit_residual(rows, child, trends, kept, spread)
    mechanism.calendar = fit_calendar(rows, child, kept, residuals)
    points = torch.full((rows.size,), torch.nan, device=rows.device)
    points[kept] = mechanism.residual.to_points(residuals)[0].float()
    modes = torch.tensor(fit_modes(points[kept].double().sort().values.cpu().numpy()))
    prior = mechanism.prior.new_zeros(MIXTURE_OUTPUTS, mechanism.prior.shape[1])
    prior[: modes.numel(), 0] = modes.flatten()
    mechanism.prior = torch.cat([prior, mechanism.prior])
    return points
