"""Extremely randomised trees, grown by scikit-learn and kept as plain arrays."""

from dataclasses import dataclass

import numpy as np
from sklearn.tree import ExtraTreeRegressor

_TREES = 100
_MAX_CELLS_PER_TREE, _MIN_ROWS_PER_TREE = 100_000, 1000
_MIN_LEAF_ROWS = 10  # A leaf of fewer rows would store their outcomes.
_MIN_LEAF_SHARE = 0.02


@dataclass
class Tree:
    """Each node's children, split and mean. A leaf's children are negative."""

    children: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    means: np.ndarray

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Return the mean of each row's leaf."""
        nodes, rows = np.zeros(len(features), dtype=int), np.arange(len(features))
        while len(rows := rows[self.children[nodes[rows], 0] >= 0]):
            at = nodes[rows]
            is_right = features[rows, self.columns[at]] > self.thresholds[at]
            nodes[rows] = self.children[at, is_right * 1]
        return self.means[nodes]


def grow_forest(
    features: np.ndarray, target: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> tuple[list[Tree], np.ndarray]:
    """Return the trees, and each row's prediction by those that never saw it."""
    features = features.astype(np.float32, copy=False)
    size = min(len(target) // 2, max(_MAX_CELLS_PER_TREE // features.shape[1], _MIN_ROWS_PER_TREE))
    trees, totals, counts = [], np.zeros(len(target)), np.zeros(len(target))
    for _ in range(_TREES):
        seen, unseen = np.split(rng.permutation(len(target)), [size])
        grower = ExtraTreeRegressor(
            min_samples_leaf=_MIN_LEAF_ROWS,
            min_weight_fraction_leaf=_MIN_LEAF_SHARE,
            random_state=rng.integers(2**31),
        ).fit(features[seen], target[seen], weights[seen])
        totals[unseen] += grower.predict(features, check_input=False)[unseen]
        counts[unseen] += 1
        nodes = grower.tree_
        trees.append(
            Tree(
                np.column_stack([nodes.children_left, nodes.children_right]).astype(np.int16),
                nodes.feature.astype(np.int32),
                nodes.threshold.copy(),
                nodes.value.flatten(),
            )
        )
    return trees, totals / counts
