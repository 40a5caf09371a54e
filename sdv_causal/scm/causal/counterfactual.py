"""Moving an observed cell to another distribution while its noise stays the same."""

import torch
from torch import Tensor

from sdv_causal.numerics import noise
from sdv_causal.scm.mechanism.conditional import Conditional
from sdv_causal.scm.mechanism.mixture import pick

_TAIL = 1e-9


def keep_noise(
    values: Tensor, before: Conditional, after: Conditional, generator: torch.Generator
) -> Tensor:
    """Return what cells that are not missing would have been. What has a rank keeps it."""
    before, after = before.without_missing(), after.without_missing()
    if before.column.is_number:
        return _keep_rank(values, before, after, generator)
    classes, scores = before.column.classify(values), before.column.scores
    if scores is not None and before.column.is_ordered:
        new_classes = _keep_grade(classes, scores, before.log_probs, after.log_probs, generator)
    else:
        new_classes = _race_again(classes, before.log_probs, after.log_probs, generator)
    moved = after.draw_levels(new_classes, generator)
    return moved if after.twin is not None else values.where(new_classes == classes, moved)


def _keep_grade(
    classes: Tensor, scores: Tensor, before: Tensor, after: Tensor, generator: torch.Generator
) -> Tensor:
    """Draw a rank within each observed class, and return the class that holds it ``after``."""
    order = scores.argsort()
    start, end = (each[order].double().softmax(0).cumsum(0) for each in (before, after))
    places = order.argsort()[classes]
    below = pick(start, (places - 1).clamp(min=0)) * (places > 0)
    ranks = below.lerp(pick(start, places), noise.uniform(generator, len(classes)))
    return order[(end[:-1] < ranks).sum(0)]


def _race_again(won: Tensor, before: Tensor, after: Tensor, generator: torch.Generator) -> Tensor:
    """Draw Gumbel noise under which ``won`` wins ``before``, and return the winner ``after``."""
    before = before.double()
    winner = noise.gumbel(generator, 1, len(won)).double()
    scores = before + noise.gumbel(generator, *before.shape)
    scores = (-torch.logaddexp(-winner, -scores)).scatter(0, won[None], winner)
    return (scores - before + after).argmax(0)


class _Ranks:
    """The distribution function of a number: its point masses, and its continuous part.

    The continuous part is cut off at the row's limits, unless the row is ``exempt``.
    """

    def __init__(self, conditional: Conditional, exempt: Tensor) -> None:
        self._levels, column = conditional.column.levels, conditional.column
        probabilities = conditional.logits.double().softmax(0).expand(-1, conditional.size)
        masses = probabilities[column.level_class] * column.level_share[:, None]
        self._stairs = torch.cat([0 * probabilities[:1], masses.cumsum(0)])
        self._continuous = conditional.continuous
        self._continuous_share = (1 - self._stairs[-1]).clamp(min=_TAIL)
        self._floor, self._span = probabilities.new_zeros(1), probabilities.new_ones(1)
        if self._continuous is not None and conditional.limits is not None:
            low, high = map(self._smooth_rank, conditional.limits)
            is_cut = ~exempt & (high - low > _TAIL)
            self._floor, self._span = low.where(is_cut, 0), (high - low).where(is_cut, 1)

    def _smooth_rank(self, values: Tensor) -> Tensor:
        assert self._continuous is not None
        mixture, residual, trend = self._continuous
        ranks = mixture.cdf(residual.to_points(values - trend)[0])
        return ((ranks - self._floor) / self._span).clamp(0, 1)

    def at(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Return the probability below each value, without that value's own mass and with it."""
        smooth = (
            0 if self._continuous is None else self._continuous_share * self._smooth_rank(values)
        )
        sides = [torch.bucketize(values, self._levels, right=side) for side in (False, True)]
        below, through = self._stairs.gather(0, torch.stack(sides)) + smooth
        return below, through

    def invert(self, ranks: Tensor) -> tuple[Tensor, Tensor]:
        """Return the value of each rank, and whether that is a point mass."""
        levels = self._levels
        if self._continuous is None:
            index = (self._stairs[1:-1] < ranks).sum(0)
            return levels[index], torch.ones_like(ranks, dtype=torch.bool)
        # A binary search for how many point masses begin below each rank.
        begun = torch.zeros_like(ranks, dtype=torch.long)
        is_level = torch.zeros_like(ranks, dtype=torch.bool)
        for bit in reversed(range(len(levels).bit_length())):
            count = (begun + 2**bit).clamp(max=len(levels))
            below, through = self.at(levels[count - 1])
            begun = count.where(below < ranks, begun)
            is_level = (ranks <= through).where(below < ranks, is_level)
        within = (ranks - self._stairs.gather(0, begun[None])[0]) / self._continuous_share
        mixture, residual, trend = self._continuous
        values = trend + residual.from_points(mixture.quantile(self._floor + self._span * within))
        return levels[begun - 1].where(is_level, values) if len(levels) else values, is_level


def _keep_rank(
    values: Tensor, before: Conditional, after: Conditional, generator: torch.Generator
) -> Tensor:
    column = before.column
    was_level = column.classify(values) < column.num_level_classes
    if column.has_continuous:
        start = values.where(was_level, column.grid.spread(values, generator))
    else:
        start = column.levels[column.find_levels(values)]
    is_exempt = torch.zeros_like(was_level)
    if before.limits is not None:
        is_exempt = before.is_beyond_limits(values)
        start = start.where(is_exempt | was_level, start.clamp(*before.limits))
    old, new = _Ranks(before, is_exempt), _Ranks(after, is_exempt)
    ranks = torch.lerp(*old.at(start), noise.uniform(generator, len(values)))
    held = ranks.clamp(_TAIL, 1 - _TAIL)
    moved, is_level = new.invert(held)
    # A value beyond the last rank that floats resolve keeps its distance from that rank.
    is_beyond = (held != ranks) & ~was_level
    smooth = moved
    if is_beyond.any():
        smooth = moved + (start - old.invert(held)[0]).where(is_beyond, 0)
    if after.limits is not None:
        smooth = smooth.where(is_exempt, smooth.clamp(*after.limits))
    if before.spikes is not None and after.spikes is not None:
        followed = before.spikes.find(values, column)
        kept = _race_again(followed, before.spikes.log_shares, after.spikes.log_shares, generator)
        fresh = noise.choose(after.spikes.log_shares, generator, len(values))
        smooth = after.spikes.pick(fresh.where(was_level, kept), smooth)
    return moved.where(is_level, column.tidy(smooth, bounded=False))
