"""A column's distribution as a few weighted outcomes per row, over which expectations are sums."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import torch
from torch import Tensor
from torch.linalg import vecdot

from sdv_causal.scm.mechanism.conditional import Conditional
from sdv_causal.scm.mechanism.push import Places, Push

_PAIRS_PER_CALL = 15_000  # of nodes in each mode, over all rows
_MAX_PAIRS = 12


@dataclass
class Outcomes:
    """Outcomes lie along the first axis, and rows along the last.

    ``flags`` says which outcomes each shift applies to. Each of the ``directions`` is what an
    amount multiplies, and each of the ``statistics`` what that amount is chosen to match.
    """

    log_probs: Tensor
    flags: Tensor
    directions: Tensor
    statistics: Tensor
    centres: Tensor | None = None  # from which each row's numbers count
    slides: bool = False  # whether the pull moves the numbers and leaves their chances

    @classmethod
    def of_classes(cls, log_probs: Tensor, flags: Tensor) -> 'Outcomes':
        none = log_probs.new_zeros(0, *log_probs.shape)
        return cls(log_probs, flags, none, none)

    def take(self, kept: Tensor) -> 'Outcomes':
        """Return the outcomes of these rows. The centres stay those of every row."""
        if len(kept) == self.log_probs.shape[1]:
            return self
        directions, statistics = self.directions[..., kept], self.statistics[..., kept]
        return Outcomes(
            self.log_probs[:, kept], self.flags, directions, statistics, self.centres, self.slides
        )

    def respond(self, amounts: Tensor) -> tuple[Tensor, Tensor]:
        """Return the chances under these further amounts, and the expected statistics."""
        logits = torch.addmm(self.log_probs, self.flags.T, amounts[: len(self.flags)])
        for place in range(self.slides, len(self.directions)):
            logits.addcmul_(self.directions[place], amounts[len(self.flags) + place])
        expected = self._expect(chances := _softmax(logits))
        if self.slides:
            expected[-1] -= amounts[-2] * (expected[-2] + amounts[-2] / 2)
            expected[-2] += amounts[-2]
        return chances, expected

    def _expect(self, chances: Tensor) -> Tensor:
        return torch.cat([self.flags @ chances, (self.statistics * chances).sum(1)])

    @cached_property
    def own_chances(self) -> Tensor:
        return _softmax(self.log_probs.clone())

    @property
    def expected(self) -> Tensor:
        return self._expect(self.own_chances)

    @cached_property
    def response(self) -> 'Response':
        return Response(self, self.own_chances)


def _softmax(logits: Tensor) -> Tensor:
    """Work in place, and keep clear of the tiny numbers that slow a processor down."""
    weights = logits.sub_(logits.amax(0)).clamp_(min=-30).exp_()
    return weights.div_(weights.sum(0))


class Response:
    """How each row's expected statistics change with its amounts: a covariance per row."""

    def __init__(self, outcomes: Outcomes, chances: Tensor) -> None:
        self._shares = shares = outcomes.flags @ chances
        directions, statistics = outcomes.directions * chances, outcomes.statistics * chances
        pulled, means = directions.sum(1), statistics.sum(1)
        self._flags_by_direction = outcomes.flags @ directions - pulled[:, None] * shares
        self._statistics_by_flag = outcomes.flags @ statistics - means[:, None] * shares
        self._by_direction = -means[:, None] * pulled
        for row, column in product(range(len(means)), repeat=2):
            self._by_direction[row, column] += vecdot(
                statistics[row], outcomes.directions[column], dim=0
            )
        if outcomes.slides:
            self._by_direction[0, 0], self._by_direction[1, 0] = 1, -means[0]
        self.own = torch.cat([shares * (1 - shares), self._by_direction.diagonal().T.abs()])

    def __call__(self, amounts: Tensor) -> Tensor:
        shifts, others = amounts[: len(self._shares)], amounts[len(self._shares) :]
        flags = self._shares * (shifts - (self._shares * shifts).sum(0))
        if not len(others):
            return flags
        flags += (self._flags_by_direction * others[:, None]).sum(0)
        rest = (self._statistics_by_flag * shifts).sum(1) + (self._by_direction * others).sum(1)
        return torch.cat([flags, rest])


def list_missing(conditional: Conditional) -> Outcomes:
    """Return the two outcomes "present" and "missing"."""
    log_probs = conditional.log_probs
    both = torch.stack([log_probs[:-1].logsumexp(0), log_probs[-1]])
    return Outcomes.of_classes(both, both.new_tensor([[0.0, 1.0]]))


def list_present(
    push: Push,
    base: Conditional,
    pushed: Conditional,
    centres: Tensor | None,
    generator: torch.Generator,
) -> Outcomes:
    """Return the outcomes but "missing". Numbers count from ``centres``, or from their means."""
    column, count = base.column, base.column.num_level_classes
    log_probs = pushed.log_probs[: column.num_classes - column.has_missing].log_softmax(0)

    def flag(size: int) -> Tensor:
        classes = torch.arange(size, device=log_probs.device).clamp(max=count)
        return (classes == push.classes[:, None]).float()

    if not push.scale:
        return Outcomes.of_classes(log_probs, flag(len(log_probs)))
    places = push.place(base)
    parts = [(log_probs[:count], column.class_numbers[:count, None], places.classes[:count])]
    if column.has_continuous:
        parts += _list_continuous(pushed, log_probs[count], places, generator)
    if centres is None:
        sums = [((c := logs.exp()).sum(0), (c * numbers).sum(0)) for logs, numbers, _ in parts]
        masses, totals = (torch.stack(each).sum(0) for each in zip(*sums, strict=True))
        centres = totals / masses
    parts = [(logs, (numbers - centres).div_(push.scale).float(), z) for logs, numbers, z in parts]
    log_probs, gaps, spots = (torch.cat(part) for part in zip(*parts, strict=True))
    return Outcomes(
        log_probs, flag(len(gaps)), with_square(spots), with_square(gaps), centres, push.slides
    )


def with_square(places: Tensor) -> Tensor:
    """Return what a pull and a squeeze multiply."""
    both = places.expand(2, *places.shape).clone()
    both[1].square_().mul_(-0.5)
    return both


def _list_continuous(
    conditional: Conditional, log_share: Tensor, places: Places, generator: torch.Generator
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yield the log-chances, numbers and places of the spikes, and of the mixture's nodes."""
    assert conditional.continuous is not None and places.origin is not None
    column, size, spikes = conditional.column, conditional.size, conditional.spikes
    if spikes is not None and places.spikes is not None:
        yield log_share + spikes.log_shares[:-1], column.tidy(spikes.values), places.spikes
        log_share = log_share + spikes.log_shares[-1]
    mixture, residual, trend = conditional.continuous
    pairs = min(max(_PAIRS_PER_CALL // size, 1), _MAX_PAIRS)
    limits = None if conditional.limits is None else conditional.limit_points()
    points, log_weights = mixture.nodes(pairs, size, limits, generator)
    numbers = conditional.fold(trend + residual.from_points(points.double()))
    spots = places.origin + places.slope * points.float()
    yield log_share + log_weights.float(), column.tidy(numbers), spots
