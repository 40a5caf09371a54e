"""One column as classes, for a mechanism to predict, and as features, for its children to read."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from sdv_causal.encoding.grid import Grid
from sdv_causal.encoding.levels import find_point_masses, pool_categories, pool_numbers
from sdv_causal.encoding.warp import Warp, thin

_MAX_NUMBER_FLAGS = 24
_FLAGGED_SHARE = 0.02  # beside a continuous part, a lesser point mass reads as any other value
_MAIN_SHARE = 0.1  # a point mass this common, such as no income, is a state in its own right
_MAX_RAMPS = 12
_ROWS_PER_RAMP = 150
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

    @classmethod
    def fit(
        cls, values: np.ndarray, spec: ColumnSpec, scores: np.ndarray | None = None
    ) -> 'Column':
        """Learn a column. ``scores`` has a number for each level of a category."""
        is_ordered = scores is not None and spec.order is not None
        ordered = np.sort(values[~np.isnan(values)])
        distinct, counts = np.unique(ordered, return_counts=True)
        grid, warp, knots = Grid(), Warp(), np.empty(0)
        if spec.kind == 'category':
            is_level = np.ones(len(distinct), dtype=bool)
            level_class = pool_categories(counts, scores if is_ordered else None)
        else:
            grid, warp = Grid.fit(distinct), Warp.fit(ordered)
            is_level = find_point_masses(distinct, counts, grid.step)
            level_class = pool_numbers(distinct[is_level], counts[is_level])
            knots = _choose_knots(distinct, counts)
        level_totals = np.bincount(level_class, counts[is_level])
        others = [counts[~is_level].sum(), len(values) - len(ordered)]
        if scores is not None:
            scores = np.bincount(level_class, scores * counts) / level_totals
        return cls(
            spec=replace(spec, order=None),
            levels=torch.tensor(distinct[is_level]),
            level_class=torch.tensor(level_class),
            level_share=torch.tensor(counts[is_level] / level_totals[level_class]),
            class_counts=torch.tensor([*level_totals, *filter(None, others)], dtype=torch.float64),
            has_continuous=bool(others[0]),
            has_missing=bool(others[1]),
            low=float(ordered[0]) if len(ordered) else np.nan,
            high=float(ordered[-1]) if len(ordered) else np.nan,
            grid=grid,
            warp=warp,
            knots=warp.forward(torch.tensor(knots)).float().unique(),
            scores=None if scores is None else torch.tensor(scores),
            is_ordered=is_ordered,
        )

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
        return len(self.flagged_classes) + has_value * (1 + self._num_ramps)

    @property
    def num_terms(self) -> int:
        return len(self.main_classes) + self.has_numbers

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
        return torch.cat([flags, standard, _RAMP_HEIGHT * ramps])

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
        return torch.cat(
            [flags, numbers.nan_to_num().clamp(-_TERM_LIMIT, _TERM_LIMIT).float()[None]]
        )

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
        return values.clamp(self.low, self.high) if bounded and self.spec.bounded else values


def _choose_knots(distinct: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return quantiles, with point masses capped so that they cannot take all the knots."""
    if not len(distinct):
        return distinct
    ordered = np.repeat(distinct, counts.clip(max=max(1, np.sort(counts)[:-1].sum() // 10)))
    num_ramps = int(np.clip(counts.sum() // _ROWS_PER_RAMP, 1, _MAX_RAMPS))
    ranks = np.linspace(0.002, 0.998, num_ramps + 1)
    return np.quantile(thin(ordered, 20_000), ranks, method='nearest')
