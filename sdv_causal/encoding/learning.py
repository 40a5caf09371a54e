"""Learning a column's classes, range and scale from its cells."""

from dataclasses import replace

import numpy as np
import torch

from sdv_causal.encoding.column import Column, ColumnSpec
from sdv_causal.encoding.extremes import disguise, find_bounds
from sdv_causal.encoding.grid import Grid
from sdv_causal.encoding.levels import (
    MIN_POOL_SUBJECTS,
    find_point_masses,
    pool_categories,
    pool_numbers,
)
from sdv_causal.encoding.people import Holders
from sdv_causal.encoding.warp import Warp, thin

_MAX_RAMPS = 12
_ROWS_PER_RAMP = 150
_MARGIN_ROWS = 40
_MARGIN_SHARE = 0.2
_STEPS_PER_VALUE = 100  # on a coarser grid, a density of a few values would hit them


def learn_category(
    counts: np.ndarray,
    subjects: np.ndarray,
    num_missing: int,
    spec: ColumnSpec,
    scores: np.ndarray | None,
    least: int,
) -> Column:
    """Learn a category from each level's rows, subjects and score. The common levels come first."""
    is_ordered = scores is not None and spec.order is not None
    level_class = pool_categories(subjects, least, scores if is_ordered else None)
    levels = np.arange(len(counts), dtype=float)
    column = _count_classes(spec, levels, counts, level_class, 0, num_missing)
    if len(levels):
        column.low, column.high = 0.0, float(levels[-1])
    if scores is not None:
        is_own = (level_class == levels) & (subjects >= least)
        means = np.bincount(level_class, scores * counts) / np.bincount(level_class, counts)
        means[level_class[is_own]] = scores[is_own]
        column.scores, column.is_ordered = torch.tensor(means), is_ordered
    return column


def learn_number(values: np.ndarray, spec: ColumnSpec, holders: Holders) -> Column:
    """Learn a number, keeping no value that too few subjects hold."""
    is_present = ~np.isnan(values)
    size, values, holders = len(values), values[is_present], holders.take(is_present)
    distinct, groups, counts = np.unique(values, return_inverse=True, return_counts=True)
    subjects, grid = holders.count(groups), Grid.fit(distinct)
    is_level = find_point_masses(distinct, subjects, grid.step, holders.least)
    withheld = 0.0
    if len(values) and holders.least > 1:
        kept = np.clip(distinct, *find_bounds(values, holders, grid))
        is_rest = ~np.isin(kept, distinct[is_level])
        rest = holders.take(is_rest[groups]).count(np.zeros(counts[is_rest].sum(), int), 1)[0]
        is_fine = not is_rest.any() or np.ptp(kept[is_rest]) > _STEPS_PER_VALUE * rest * grid.step
        if is_level.any() and rest < (holders.least if is_fine else MIN_POOL_SUBJECTS):
            levels, withheld = distinct[is_level], counts[~is_level].sum() / size
            kept = levels[np.searchsorted(levels[1:] / 2 + levels[:-1] / 2, distinct)]
        if np.isnan(kept).any():
            return replace(
                learn_number(np.full(size, np.nan), spec, Holders()), withheld=len(values) / size
            )
        levels, (distinct, merged) = distinct[is_level], np.unique(kept, return_inverse=True)
        counts, subjects = (np.bincount(merged, each).astype(int) for each in (counts, subjects))
        is_level, grid, groups = np.isin(distinct, levels), Grid.fit(distinct), merged[groups]

    level_class = pool_numbers(distinct[is_level], subjects[is_level])
    parts = distinct[is_level], counts[is_level], level_class, counts[~is_level].sum()
    column = _count_classes(spec, *parts, size - len(values))
    column.grid, column.withheld = grid, float(withheld)
    if len(values):
        column.low, column.high = float(distinct[0]), float(distinct[-1])
        shown, is_smooth = distinct[groups], ~is_level[groups]
        smooth = disguise(shown[is_smooth], holders.take(is_smooth)).clip(column.low, column.high)
        shown[is_smooth] = smooth
        shown.sort()
        column.warp = Warp.fit(shown)
        knots = _choose_knots(*np.unique(shown, return_counts=True))
        column.knots = column.warp.forward(torch.tensor(knots)).float().unique()
        column.margins = _choose_margins(np.sort(smooth), column)
    return column


def _count_classes(
    spec: ColumnSpec,
    levels: np.ndarray,
    counts: np.ndarray,
    level_class: np.ndarray,
    num_continuous: int,
    num_missing: int,
) -> Column:
    totals, others = np.bincount(level_class, counts), [num_continuous, num_missing]
    return Column(
        spec=replace(spec, order=None),
        levels=torch.tensor(levels),
        level_class=torch.tensor(level_class),
        level_share=torch.tensor(counts / totals[level_class]),
        class_counts=torch.tensor([*totals, *filter(None, others)], dtype=torch.float64),
        has_continuous=bool(num_continuous),
        has_missing=bool(num_missing),
        low=np.nan,
        high=np.nan,
    )


def _choose_margins(smooth: np.ndarray, column: Column) -> list[float]:
    """Return how far draws past each bound may fall back: the mean depth of the nearest rows."""
    if not len(smooth):
        return [0.0, 0.0]
    rows = int(np.clip(_MARGIN_SHARE * len(smooth), _MARGIN_ROWS / 2, _MARGIN_ROWS))
    widths = smooth[:rows].mean() - column.low, column.high - smooth[-rows:].mean()
    return [float(f'{max(width, 0):.1e}') for width in widths]


def _choose_knots(distinct: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return quantiles, with point masses capped so that they cannot take all the knots."""
    ordered = np.repeat(distinct, counts.clip(max=max(1, np.sort(counts)[:-1].sum() // 10)))
    num_ramps = int(np.clip(counts.sum() // _ROWS_PER_RAMP, 1, _MAX_RAMPS))
    ranks = np.linspace(0.002, 0.998, num_ramps + 1)
    return np.quantile(thin(ordered, 20_000), ranks, method='nearest')
