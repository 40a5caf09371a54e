"""A column's distribution in each row of a batch: classes, and a mixture for the continuous one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from sdv_causal.encoding.column import WITHHELD, Column
from sdv_causal.numerics import noise
from sdv_causal.scm.mechanism.calendar import Calendar
from sdv_causal.scm.mechanism.formulas import Spikes
from sdv_causal.scm.mechanism.mixture import Mixture
from sdv_causal.scm.mechanism.residual import Residual

_NEVER = -1e4
BEYOND_LIMITS = -20.0  # never drawn, yet not so unlikely that a condition on it is refused
_WITHHELD = -23.0  # likewise
_SPIKE_WIDTH = 1e-4  # of the column's scale; any narrower, and inference could not find a spike


@dataclass
class Allowed:
    """A set of values: some of a column's levels, intervals of its continuous part, missing."""

    levels: Tensor  # a flag per level
    intervals: Sequence[tuple[float, float]] = ()
    missing: bool = False


@dataclass
class Conditional:
    """Tensors have a column per row, or a single column that serves every row."""

    column: Column
    size: int
    logits: Tensor
    continuous: tuple[Mixture, Residual, Tensor] | None = None  # the tensor is the trend
    twin: Tensor | None = None
    spikes: Spikes | None = None
    limits: tuple[Tensor, Tensor] | None = None
    calendar: Calendar | None = None

    @property
    def log_probs(self) -> Tensor:
        return self.logits.log_softmax(0).expand(-1, self.size)

    @property
    def missing_probability(self) -> Tensor:
        return self.log_probs[-1].exp() * self.column.has_missing

    def without_missing(self, unless_above: float | None = 1.0) -> 'Conditional':
        """Rule out "missing" where it is no more probable than this. ``None`` changes nothing."""
        if unless_above is None or not self.column.has_missing or self.column.num_classes == 1:
            return self
        logits = self.log_probs.clone()
        logits[-1] = torch.where(logits[-1].exp() > unless_above, logits[-1], _NEVER)
        return replace(self, logits=logits)

    def without_class(self, index: int) -> 'Conditional':
        """Give this class's share to those before it. A row that is given may still be in it."""
        logits, factors = self.logits.log_softmax(0), self.column.stand_ins
        stand_ins = logits[:index] if factors is None else logits[:index] + factors[:, None]
        logits[:index] = logits[:index].logaddexp(logits[index] + stand_ins.log_softmax(0))
        logits[index] = _WITHHELD
        return replace(self, logits=logits)

    def draw(self, generator: torch.Generator, bounded: bool | Tensor = True) -> Tensor:
        """Return a cell for each row, within the column's range wherever it is ``bounded``."""
        classes = noise.choose(self.logits, generator, self.size)
        values = self.draw_levels(classes, generator)
        if self.continuous is None:
            return values
        numbers = self.draw_smooth(generator)
        is_bounded = torch.as_tensor(bounded, device=numbers.device)
        numbers = self.fold(numbers).where(is_bounded, numbers)
        if self.calendar is not None:
            is_free = (~is_bounded | (not self.column.spec.bounded)) * 1e30
            low, high = self.column.low - is_free.double(), self.column.high + is_free.double()
            numbers = self._keep_calendar(self.calendar, numbers, low, high, generator)
        if self.spikes is not None:
            chosen = noise.choose(self.spikes.log_shares, generator, self.size)
            numbers = self.spikes.pick(chosen, numbers)
        is_continuous = classes == self.column.num_level_classes
        numbers = self.column.tidy(numbers, bounded=False)
        return self.column.clamp(numbers).where(is_bounded, numbers).where(is_continuous, values)

    def fold(self, numbers: Tensor) -> Tensor:
        """Bring unrounded draws back into the column's range, without passing the row's limits."""
        folded = self.column.fold(numbers)
        return folded if self.limits is None else folded.clamp(*self._limits_before_rounding())

    def _keep_calendar(
        self,
        calendar: Calendar,
        dates: Tensor,
        low: Tensor,
        high: Tensor,
        generator: torch.Generator,
    ) -> Tensor:
        step = self.column.grid.step
        low, high = low - step / 2, high + step / 2
        if self.limits is not None:
            least, most = self._limits_before_rounding()
            low, high = low.maximum(least), high.minimum(most)
        return calendar.move(dates, step, low, high, generator)

    def leaves_range(self, spikes: Spikes) -> Tensor:
        """Flag the rows that would likely follow a formula out of the column's range."""
        column = self.column
        is_outside = (column.clamp(spikes.values) - spikes.values).abs() > column.tolerance
        chances = (spikes.log_shares[:-1] + self.log_probs[column.num_level_classes]).exp()
        return (chances * is_outside).sum(0) > 0.5

    def draw_smooth(self, generator: torch.Generator) -> Tensor:
        """Return unrounded draws of the mixture, within the limits."""
        assert self.continuous is not None
        mixture, residual, trend = self.continuous
        numbers = trend + residual.from_points(mixture.draw(generator, self.size))
        if self.limits is None:
            return numbers
        low, high = self._limits_before_rounding()
        (index,) = ((numbers < low) | (numbers > high)).nonzero(as_tuple=True)
        if not len(index):
            return numbers
        trend, low, high = trend.expand(self.size)[index], low[index], high[index]
        start, end = (x[index] for x in self.limit_points())
        points, _ = mixture.take(index).draw_between(start, end, generator)
        inside = (trend + residual.from_points(points)).clamp(low, high)
        return numbers.index_put((index,), inside)

    def residual_range(self) -> tuple[Tensor, Tensor]:
        """Return the least and the most that the number can be, less its trend."""
        assert self.continuous is not None and self.limits is not None
        (low, high), trend = self.limits, self.continuous[2]
        return low.clamp(min=self.column.low) - trend, high - trend

    def limit_points(self) -> tuple[Tensor, Tensor]:
        """Return where the limits lie on the mixture's scale."""
        assert self.continuous is not None
        _, residual, trend = self.continuous
        low, high = (residual.to_points(x - trend)[0] for x in self._limits_before_rounding())
        return low, high

    def _limits_before_rounding(self) -> tuple[Tensor, Tensor]:
        assert self.limits is not None
        column = self.column
        return column.grid.rounding_into(*self.limits) if column.spec.rounded else self.limits

    def is_beyond_limits(self, values: Tensor) -> Tensor:
        assert self.limits is not None
        (low, high), slack = self.limits, self.column.tolerance
        return (values < low - slack) | (values > high + slack)

    def draw_levels(
        self, classes: Tensor, generator: torch.Generator, shares: Tensor | None = None
    ) -> Tensor:
        """Return a level of each class, by its share. Classes without levels give NaN."""
        column = self.column
        values = column.class_values[classes]
        if not column.is_pooled:
            return values
        order = column.level_class.argsort(stable=True)
        # Shares sum to 1 in each class, so class k owns the stretch from k to k + 1.
        bounds = (column.level_share if shares is None else shares)[order].cumsum(0)
        ranks = classes + noise.uniform(generator, self.size).clamp(1e-9, 1 - 1e-9)
        levels = column.levels[order[torch.searchsorted(bounds, ranks).clamp(max=len(order) - 1)]]
        if self.twin is not None:
            is_copy = (column.classify(self.twin) == classes) & (self.twin != WITHHELD)
            levels = self.twin.where(is_copy, levels)
            levels = levels.nan_to_num()
        return levels.where(~values.isnan(), values)

    def draw_allowed(self, allowed: Allowed, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Return a draw from the allowed set, and the log-probability of that set."""
        column = self.column
        shares = column.level_share * allowed.levels + 1e-30
        masses = torch.zeros_like(column.class_counts).index_add(0, column.level_class, shares)
        shares = shares / masses[column.level_class]
        if column.has_missing:
            masses[-1] = float(allowed.missing)
        logits = self.log_probs + masses.log().masked_fill(masses < 1e-20, _NEVER)[:, None]
        numbers = None
        if self.continuous is not None and allowed.intervals:
            draws = [self._draw_between(*interval, generator) for interval in allowed.intervals]
            options, log_masses = (torch.stack(parts) for parts in zip(*draws, strict=True))
            numbers = options.gather(0, noise.choose(log_masses, generator, self.size)[None])[0]
            index = column.num_level_classes
            logits[index] = self.log_probs[index] + log_masses.logsumexp(0)
        classes = noise.choose(logits, generator, self.size)
        values = replace(self, twin=None).draw_levels(classes, generator, shares)
        if numbers is not None:
            values = numbers.where(classes == column.num_level_classes, values)
        return values, logits.logsumexp(0).float()

    def _draw_between(
        self, low: float, high: float, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        assert self.continuous is not None
        mixture, residual, trend = self.continuous
        column = self.column
        if column.spec.bounded and low <= column.high and high >= column.low:
            low, high = max(low, column.low), min(high, column.high)
        margin = max(0.499 * column.grid.step, 1e-9 * (column.high - column.low))
        trend = trend.expand(self.size)
        ends = trend.new_tensor([[low - margin], [high + margin]])
        if self.limits is not None:
            ends = ends.clamp(*self._limits_before_rounding()).clamp(ends[0], ends[1])
        start, end = residual.to_points(ends - trend)[0]
        points, log_mass = mixture.draw_between(start, end, generator)
        numbers = trend + residual.from_points(points)
        if self.calendar is not None:
            first, last = numbers.new_tensor([low, high])
            numbers = self._keep_calendar(self.calendar, numbers, first, last, generator)
        numbers = column.tidy(numbers, bounded=False)
        if self.spikes is not None:
            exact = column.tidy(self.spikes.values)
            outside = (exact.clamp(low, high) - exact).abs() > column.tolerance
            log_masses = self.spikes.log_shares + torch.cat([_NEVER * outside, log_mass[None]])
            chosen = noise.choose(log_masses, generator, self.size)
            numbers, log_mass = (
                column.tidy(self.spikes.pick(chosen, numbers), False),
                log_masses.logsumexp(0),
            )
        return numbers.clamp(low, high), log_mass

    def class_log_prob(self, values: Tensor) -> Tensor:
        return self.log_probs.gather(0, self.column.classify(values)[None])[0]

    def log_prob(self, values: Tensor, generator: torch.Generator) -> Tensor:
        """Return the likelihood of values, up to a factor that depends on the value alone.

        A spike counts as a bell about as wide as the column's resolution.
        """
        column, log_probs = self.column, self.class_log_prob(values)
        if self.twin is not None:
            return log_probs + _NEVER * (values.nan_to_num(-1) != self.twin.nan_to_num(-1))
        if self.continuous is None:
            return log_probs
        mixture, residual, trend = self.continuous
        points, log_slope = residual.to_points(column.grid.spread(values, generator) - trend)
        density = mixture.log_density(points.float().clamp(-1e12, 1e12)) + log_slope.float()
        if self.calendar is not None:
            density = density + self.calendar.log_factor(values)
        if self.limits is not None:
            density = density + BEYOND_LIMITS * self.is_beyond_limits(values)
        if self.spikes is not None:
            width = max(0.4 * column.grid.step, _SPIKE_WIDTH * column.scale)
            misses = ((values - self.spikes.values) / width).float().clamp(-1e12, 1e12)
            peaks = -0.5 * misses.square() - math.log(width * math.sqrt(2 * math.pi))
            density = (self.spikes.log_shares + torch.cat([peaks, density[None]])).logsumexp(0)
        is_continuous = (column.classify(values) == column.num_level_classes) & ~values.isnan()
        return log_probs + density.where(is_continuous, 0)
