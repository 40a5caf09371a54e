"""Regions of rows that are alike: a tree on a column's parents, split only where it differs."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
import torch
from scipy.special import chdtri
from sklearn.tree import DecisionTreeClassifier
from torch import Tensor

from sdv_causal.encoding.column import Column
from sdv_causal.scm.rows import chunks

_MIN_REGION_ROWS = 20
_MAX_LEAVES = 64
_MAX_LEVELS = 128
_GROWING_ROWS = 10_000
_SPLIT_ALPHA = 1e-3
_CUTS_PER_FEATURE = 30  # about how many independent tests a search over thresholds amounts to
_CORE_SHARE = 0.7
_ROWS_PER_SCORE_TERM = 50
_SIGNAL_PER_SCORE_TERM = 8


class Regions(TypedDict):
    """The tree as plain data. Region 0 is the whole table, and a region's halves come after it."""

    parents: list[int]
    levels: list[list[float]]  # of each parent, those that have a feature
    scores: np.ndarray  # the weights of sums of features, which are features too
    splits: dict[int, tuple[int, float, int, int]]  # feature, threshold, lower and upper half
    trimmed: list[int]  # the regions that no test chose: the core and the rim of a leaf


def grow_regions(
    columns: Sequence[Column],
    values: Tensor,
    parents: list[int],
    classes: np.ndarray,
    targets: np.ndarray,
) -> Regions:
    """Return a tree in which each split passes a G-test, corrected for the search.

    Args:
        columns: The table's columns.
        values: The encoded rows.
        parents: The columns to split on.
        classes: What the regions should differ in, for each row.
        targets: A few numbers for each row. Sums of the parents that predict them are split on too.
    """
    if not parents:
        return Regions(parents=[], levels=[], scores=np.zeros((1, 0)), splits={}, trimmed=[])
    rows = np.random.default_rng(0).permutation(len(classes))[:_GROWING_ROWS]
    values, classes = values[:, rows], classes[rows]
    levels = [_choose_levels(columns[parent], values[parent]) for parent in parents]
    features = _describe(columns, values, parents, levels)
    scores = _fit_scores(features, targets[rows])
    features = _add_scores(features, scores)

    freedom = max(len(np.unique(classes)) - 1, 1)
    deviance = chdtri(freedom, _SPLIT_ALPHA / (_CUTS_PER_FEATURE * features.shape[1]))
    grower = DecisionTreeClassifier(
        criterion='entropy',
        min_samples_leaf=_MIN_REGION_ROWS,
        max_leaf_nodes=_MAX_LEAVES,
        min_impurity_decrease=deviance / (2 * np.log(2) * len(classes)),
        random_state=0,
    )
    tree = grower.fit(features, classes).tree_
    parts = tree.feature, tree.threshold, tree.children_left, tree.children_right
    splits = dict(enumerate(zip(*(part.tolist() for part in parts), strict=True)))
    splits = {region: split for region, split in splits.items() if split[0] >= 0}
    regions = Regions(parents=parents, levels=levels, scores=scores, splits=splits, trimmed=[])
    _trim_leaves(regions, features)
    return regions


def locate(columns: Sequence[Column], values: Tensor, regions: Regions) -> np.ndarray:
    """Return each row's smallest region."""
    found = np.zeros(values.shape[1], dtype=int)
    for part in chunks(len(found) if regions['splits'] else 0, _GROWING_ROWS):
        features = _describe(columns, values[:, part], regions['parents'], regions['levels'])
        found[part] = _descend(_add_scores(features, regions['scores']), regions)
    return found


def _descend(features: np.ndarray, regions: Regions) -> np.ndarray:
    found = np.zeros(len(features), dtype=int)
    for region, (feature, threshold, lower, upper) in sorted(regions['splits'].items()):
        (rows,) = np.nonzero(found == region)
        found[rows] = np.where(features[rows, feature].astype(float) > threshold, upper, lower)
    return found


def _trim_leaves(regions: Regions, features: np.ndarray) -> None:
    """Part each leaf's core from its rim, since a cut seldom falls on the very edge of a rule."""
    splits, found = regions['splits'], _descend(features, regions)
    for feature, _, *halves in list(splits.values()):
        for leaf, share in zip(halves, (_CORE_SHARE, 1 - _CORE_SHARE), strict=True):
            cells = features[found == leaf, feature].astype(float)
            if len(cells) < 2 * _MIN_REGION_ROWS or np.ptp(cells) == 0:
                continue
            distinct = np.unique(cells)
            above = np.searchsorted(distinct, np.quantile(cells, share)).clip(1)
            new = 2 * len(splits) + 1, 2 * len(splits) + 2
            splits[leaf] = feature, float(distinct[above - 1 : above + 1].mean()), *new
            regions['trimmed'] += new


def _choose_levels(column: Column, values: Tensor) -> list[float]:
    """Return the levels that have rows enough to be judged by themselves."""
    if column.is_number:
        return []
    levels, counts = values[~values.isnan()].unique(return_counts=True)
    return levels[counts >= _MIN_REGION_ROWS][:_MAX_LEVELS].tolist()


def _describe(
    columns: Sequence[Column], values: Tensor, parents: list[int], levels: list[list[float]]
) -> np.ndarray:
    """Return a row of features for each row: numbers, and flags for levels and missing cells."""
    features = [torch.ones_like(values[:1], dtype=torch.float32)]
    for parent, own in zip(parents, levels, strict=True):
        column, cells = columns[parent], values[parent][None]
        if column.is_number:
            features.append(column.warp.forward(cells).float().nan_to_num(0).clamp(-50, 50))
        if column.has_missing:
            features.append(cells.isnan())
        features.append(cells == cells.new_tensor(own)[:, None])
    return torch.cat(features).cpu().numpy().T


def _fit_scores(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return least-squares weights, so that a tree can follow a rule that adds several parents up.

    A sum that is partly luck would gather the rows that lack a value by luck, so it is dropped.
    """
    is_known = ~np.isnan(targets).any(axis=1)
    features, targets = features[is_known].astype(float), targets[is_known].astype(float)
    is_used = np.count_nonzero(features, axis=0) >= _ROWS_PER_SCORE_TERM
    weights = np.zeros((features.shape[1], targets.shape[1]))
    if is_used.sum() < 3:  # the constant, and two more
        return weights[:, :0]
    used = features[:, is_used]
    weights[is_used] = np.linalg.lstsq(used.T @ used, used.T @ targets, rcond=1e-9)[0]
    explained = len(features) * (features @ weights).var(axis=0)
    floor = _SIGNAL_PER_SCORE_TERM * is_used.sum() * (targets.var(axis=0) + 1e-9)
    return weights[:, explained > floor]


def _add_scores(features: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.hstack([features, (features @ scores).astype(np.float32)])
