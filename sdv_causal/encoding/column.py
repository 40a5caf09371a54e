"""One column as classes, for a mechanism to predict, and as features, for its children to read."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import torch
from torch import Tensor

from sdv_causal.encoding.cycles import CYCLES
from sdv_causal.encoding.grid import Grid
from sdv_causal.encoding.warp import Warp

WITHHELD = -1.0  # the code of any level that too few subjects held
_MAX_NUMBER_FLAGS = 24
_FLAGGED_SHARE = 0.02  # beside a continuous part, a lesser point mass reads as any other value
_MAIN_SHARE = 0.1  # a point mass this common, such as no income, is a state in its own right
_RAMP_HEIGHT = 0.3  # low, so that networks try smooth curves before steps
_FEATURE_LIMIT = 50.0  # keeps float32 finite when a condition lies far outside the data
_TERM_LIMIT = 1e8


@dataclass(frozen=True)
class ColumnSpec:
    """How to treat a column: whether numbers keep their resolution and their observed range.

    A category with an ``order`` has ranked levels. Levels that are numbers rank by their values.
    """

    kind: Literal['number', 'category']
    rounded: bool = True
    bounded: bool = True
    order: tuple[Any, ...] | None = None
    is_date: bool = False  # a number of nanoseconds on the local clock


@dataclass
class Column:
    """A column whose cells are float64: a number, or a category's code, with NaN for missing.

    Each cell falls in one class. First come the classes of levels (categories, or the point masses
    of a number), then the continuous class if there is one, then the missing class if there is one.
    """

    spec: ColumnSpec
    levels: Tensor  # sorted
    level_class: Tensor
    level_share: Tensor  # of its class
    class_counts: Tensor
    has_continuous: bool
    has_missing: bool
    low: float
    high: float
    grid: Grid = field(default_factory=Grid)
    warp: Warp = field(default_factory=Warp)
    knots: Tensor = field(default_factory=lambda: torch.empty(0))
    scores: Tensor | None = None  # the number or rank that each class of a category stands for
    is_ordered: bool = False
    margins: list[float] = field(default_factory=lambda: [0.0, 0.0])  # inside each bound
    rare_class: int | None = None  # that of the code ``WITHHELD``
    stand_ins: Tensor | None = None  # log-factors on the classes that take an empty one's share
    cycles: list[str] = field(default_factory=list)  # of a date, which other columns follow
    withheld: float = 0.0  # the share of the training rows whose value was too rare to keep

    @property
    def is_number(self) -> bool:
        return self.spec.kind == 'number'

    @property
    def num_classes(self) -> int:
        return len(self.class_counts)

    @property
    def num_level_classes(self) -> int:
        """Also the index of the continuous class."""
        return self.num_classes - self.has_continuous - self.has_missing

    @property
    def class_shares(self) -> Tensor:
        return self.class_counts / self.class_counts.sum()

    @property
    def is_pooled(self) -> bool:
        return len(self.levels) > self.num_level_classes

    @property
    def is_constant(self) -> bool:
        return self.num_classes == 1 and not self.has_continuous

    @property
    def scale(self) -> float:
        """A typical distance between values, which outliers do not inflate."""
        return self.warp.sd * (self.warp.knee or 1.0)

    @property
    def tolerance(self) -> float:
        """How far apart two numbers can be through rounding alone."""
        return max(0.501 * self.grid.step, 1e-6 * self.scale)

    @cached_property
    def class_values(self) -> Tensor:
        """The commonest level of each class, and NaN for the classes that hold no level."""
        values = self.levels.new_full((self.num_classes,), torch.nan)
        order = self.level_share.argsort(stable=True)
        last = self.level_class.new_zeros(self.num_level_classes).scatter_reduce(
            0, self.level_class[order], torch.arange(len(order), device=order.device), 'amax'
        )
        values[: self.num_level_classes] = self.levels[order[last]]
        return values

    @cached_property
    def class_numbers(self) -> Tensor:
        """The mean number of each class, and NaN for the classes that stand for none."""
        numbers = self.levels.new_full((self.num_classes,), torch.nan)
        if self.scores is not None:
            numbers[: len(self.scores)] = self.scores
        elif self.is_number and len(self.levels):
            means = self.level_class.bincount(self.levels * self.level_share)
            numbers[: len(means)] = means
        return numbers

    @property
    def has_numbers(self) -> bool:
        """Whether its cells are amounts, of which a flag could not tell everything."""
        is_varied = self.has_continuous or self.num_level_classes > 2
        return is_varied and (self.is_number or self.scores is not None)

    @cached_property
    def main_classes(self) -> Tensor:
        """The classes that a regression would give a term of their own."""
        if not self.is_number:
            return self.flagged_classes[1:]
        is_main = self.class_shares >= _MAIN_SHARE
        if not self.has_continuous:
            is_main.fill_(self.num_level_classes <= 2)
            is_main[0] = False
        is_main[self.num_level_classes :] = False
        is_main[-1] |= self.has_missing
        return self.flagged_classes[is_main[self.flagged_classes]]

    @cached_property
    def flagged_classes(self) -> Tensor:
        """The classes that have a feature of their own. These features come first."""
        limit = _MAX_NUMBER_FLAGS if self.is_number else self.num_classes
        priority = self.class_counts.clone()
        priority[self.num_level_classes :] = torch.inf
        if self.has_continuous:
            limit = min(limit, int((priority >= _FLAGGED_SHARE * self.class_counts.sum()).sum()))
        commonest = priority.argsort(descending=True, stable=True)
        return commonest[: limit if self.num_classes > 1 else 0].sort().values

    @property
    def num_features(self) -> int:
        has_value = self.is_number and len(self.knots) > 1
        return len(self.flagged_classes) + has_value * (1 + self._num_ramps + self.num_waves)

    @property
    def num_waves(self) -> int:
        """How many features, and terms, its cycles have. They come last."""
        return sum(CYCLES[name].num_features for name in self.cycles)

    @property
    def num_terms(self) -> int:
        return len(self.main_classes) + self.has_numbers + self.num_waves

    @property
    def _num_ramps(self) -> int:
        return len(self.knots) - 1 if len(self.knots) > 2 else 0

    def find_levels(self, values: Tensor) -> Tensor:
        """Return the index of the level nearest to each value."""
        if not self.is_number:
            return values.nan_to_num().long()
        return torch.bucketize(values, (self.levels[1:] + self.levels[:-1]) / 2)

    def snap_to_levels(self, values: Tensor) -> Tensor:
        """Give a computed number the level that it misses by rounding alone."""
        if not len(self.levels):
            return values
        nearest = self.levels[self.find_levels(values)]
        return nearest.where((nearest - values).abs() <= self.tolerance, values)

    def classify(self, values: Tensor) -> Tensor:
        """Return each cell's class. With no continuous class, a new number takes the nearest."""
        if len(self.levels):
            nearest = self.find_levels(values)
            classes = self.level_class[nearest]
            if self.has_continuous:
                classes.masked_fill_(self.levels[nearest] != values, self.num_level_classes)
        else:
            classes = torch.zeros_like(values, dtype=torch.long)
        if self.rare_class is not None:
            classes.masked_fill_(values == WITHHELD, self.rare_class)
        if self.has_missing:
            classes.masked_fill_(values.isnan(), self.num_classes - 1)
        return classes

    def features(self, values: Tensor, classes: Tensor) -> Tensor:
        """Return class flags and, for a number, its standardised value and ramps over quantiles.

        The result has a row per feature and a column per cell.
        """
        flags = (classes == self.flagged_classes[:, None]).float()
        if self.num_features == len(flags):
            return flags
        if not self.has_continuous and len(flags) == self.num_classes:
            self._blend_flags(flags, values)
        standard = self.warp.forward(values).float().nan_to_num()
        standard = standard.clamp(-_FEATURE_LIMIT, _FEATURE_LIMIT)[None]
        knots = self.knots[: self._num_ramps + 1, None]
        ramps = ((standard - knots[:-1]) / knots.diff(dim=0) - 0.5).clamp(-0.5, 0.5)
        waves = (CYCLES[name].features(values) for name in self.cycles)
        return torch.cat([flags, standard, _RAMP_HEIGHT * ramps, *waves])

    def terms(self, values: Tensor, classes: Tensor, features: Tensor) -> Tensor:
        """Return the flags of the main classes and then, if it has numbers, those unwarped."""
        flags = features[1:]
        if self.is_number:
            flags = features[torch.searchsorted(self.flagged_classes, self.main_classes)]
        if not self.has_numbers:
            return flags
        if self.scores is None:
            numbers = (
                values - (self.warp.center if self.warp.knee else self.warp.mean)
            ) / self.scale
        else:
            numbers = (self.class_numbers[classes] - self.scores[0]) / self.scores.std()
        numbers = numbers.nan_to_num().clamp(-_TERM_LIMIT, _TERM_LIMIT).float()
        return torch.cat([flags, numbers[None], features[len(features) - self.num_waves :]])

    def _blend_flags(self, flags: Tensor, values: Tensor) -> None:
        """Let a dose of 15 read as half a dose of 10 and half a dose of 20."""
        points = self.class_values[: self.num_level_classes, None]
        if len(points) > 1:
            passed = ((values - points[:-1]) / points.diff(dim=0)).clamp(0, 1).float()
            edge = torch.ones_like(passed[:1])
            blend = -passed.diff(dim=0, prepend=edge, append=0 * edge)
            flags[: len(points)] = blend.nan_to_num()

    def tidy(self, values: Tensor, bounded: bool = True) -> Tensor:
        """Give continuous draws the column's resolution and range."""
        if self.spec.rounded:
            values = self.grid.snap(values)
        return self.clamp(values) if bounded else values

    def clamp(self, values: Tensor) -> Tensor:
        return values.clamp(self.low, self.high) if self.spec.bounded else values

    def fold(self, values: Tensor) -> Tensor:
        """Mirror draws that pass a bound back into its margin, so that none pile up on it."""
        half = self.grid.step / 2 * self.spec.rounded
        ends = (self.low - half, -1), (self.high + half, 1)
        for (end, side), margin in zip(ends, self.margins, strict=True):
            if margin and self.spec.bounded:
                excess = side * (values - end)
                depth = margin - (excess % (2 * margin) - margin).abs()
                values = torch.where(excess > 0, end - side * depth, values)
        return values

    def protect(self, values: Tensor) -> Tensor:
        """Return training cells with the extreme and the withheld ones moved to what is kept."""
        if not self.is_number:
            return values
        if self.has_continuous or not len(self.levels):
            return values.clamp(self.low, self.high)
        return self.levels[self.find_levels(values)].where(~values.isnan(), values)

    def keep_levels(self, count: int) -> 'Column':
        """Return a category with its first levels alone. The others' class can still be read."""
        level_class, shares = self.level_class[:count], self.level_share[:count]
        return replace(
            self,
            levels=self.levels[:count],
            level_class=level_class,
            level_share=shares / level_class.bincount(shares)[level_class],
            high=count - 1.0,
            rare_class=0 if self.is_ordered else int(self.level_class[-1]),
        )

    @cached_property
    def empty_class(self) -> int | None:
        """The class whose levels are all withheld, and which must therefore never be drawn."""
        is_empty = self.rare_class is not None and not (self.level_class == self.rare_class).any()
        return self.rare_class if is_empty else None
