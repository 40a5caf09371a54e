"""Giving rows their second parents: those most like the profile wanted, that have room left."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sdv_causal.linked.cells import Cells

_SWAP_ROUNDS = 60


def offer_places(
    counts: np.ndarray, needed: int, is_unique: bool, rng: np.random.Generator
) -> np.ndarray:
    """Return a parent for each place, in proportion to ``counts``. Unique ones may run short."""
    if is_unique:
        return np.lexsort([rng.random(len(counts)), counts == 0])[:needed]
    order = rng.permutation(len(counts))
    bounds = (counts[order] if counts.any() else np.ones(len(counts))).cumsum()
    if not (needed and len(counts)):
        return np.zeros(0, dtype=int)
    marks = (np.arange(needed) + rng.random()) * bounds[-1] / needed
    return order[np.searchsorted(bounds, marks, side='right')]


def match(wanted: Cells, offered: Cells, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return the place of each row. Both sides are halved alike, by one column after another."""
    sides = [rng.permutation(size), rng.permutation(size)]
    columns = [_rank(wanted[name], offered[name]) for name in wanted]
    columns.sort(key=lambda ranks: ranks.max(initial=0))
    blocks = np.zeros(size, dtype=int)
    for depth in range(4 * size.bit_length() if columns else 0):
        ranks = columns[depth % len(columns)]
        sides = [
            side[np.lexsort([own[side], blocks])] for side, own in zip(sides, ranks, strict=True)
        ]
        blocks = _halve(blocks, ranks[0][sides[0]])
    places = np.empty(size, dtype=int)
    places[sides[0]] = sides[1]
    return places


def _rank(wanted: np.ndarray, offered: np.ndarray) -> np.ndarray:
    both = np.concatenate([wanted, offered])
    return pd.factorize(both, sort=both.dtype != object)[0].reshape(2, -1) + 1


def _halve(blocks: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Cut each sorted block beside its middle value, so that equal values stay together."""
    sizes = np.bincount(blocks)
    starts = sizes.cumsum() - sizes
    middle, lowest = ranks[starts + sizes // 2][blocks], ranks[starts][blocks]
    is_upper = np.where(middle > lowest, ranks >= middle, ranks > middle)
    return pd.factorize(2 * blocks + is_upper)[0]


def separate(
    parents: np.ndarray,
    groups: np.ndarray | None,
    taken: Sequence[np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    """Swap parents until none is ``taken`` or repeats in a group. Flag those that still clash."""
    for attempt in range(_SWAP_ROUNDS + 1):
        clashes = np.zeros(len(parents), dtype=bool)
        if groups is not None:
            clashes |= pd.DataFrame({'group': groups, 'parent': parents}).duplicated().to_numpy()
        for others in taken:
            clashes |= parents == others
        if not clashes.any() or attempt == _SWAP_ROUNDS:
            break
        rows = np.union1d(np.flatnonzero(clashes), rng.choice(len(parents), clashes.sum()))
        parents[rows] = rng.permutation(parents[rows])
    return clashes
