"""Extra turns for the rows of rare levels, which training would hardly meet in a large table."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from sdv_causal.numerics import noise
from sdv_causal.scm.fit.examples import Examples

_RARE_SHARE = 0.001
_MIN_LEVEL_ROWS = 10  # repeating fewer rows would teach the rows, not the level
_TURNS_PER_LEVEL = 3000
_MAX_TURNS_PER_ROW = 150
_MAX_ROWS_PER_STEP = 64


class RareRows(NamedTuple):
    """Some training rows, and the column whose rare level each was chosen for.

    A mechanism may learn from a row only if that column is its parent. Choosing rows by a parent
    leaves the child's distribution given its parents as it is.
    """

    positions: Tensor
    columns: Tensor
    features: Tensor


def deal_rare_rows(
    examples: Examples, steps: int, generator: torch.Generator
) -> Iterator[RareRows]:
    """Yield each step's extra rows, or nothing if no level is rare."""
    rows, found = examples.rows, []
    for position, column in enumerate(rows.columns):
        if column.is_number:
            continue
        classes = rows.classes(position)[: examples.num_training]
        counts = classes.bincount()
        is_rare = (counts >= _MIN_LEVEL_ROWS) & (counts < _RARE_SHARE * len(classes))
        turns = (_TURNS_PER_LEVEL // counts.clamp(min=1)).clamp(max=_MAX_TURNS_PER_ROW) * is_rare
        chosen = torch.repeat_interleave(turns[classes])
        found.append(torch.stack([chosen, torch.full_like(chosen, position)]))
    if not any(part.numel() for part in found):
        return
    pool = torch.cat(found, dim=1)
    pool = pool[:, noise.permutation(generator, pool.shape[1])[: steps * _MAX_ROWS_PER_STEP]]
    for index, columns in pool.tensor_split(steps, dim=1):
        yield RareRows(index, columns, examples.features.index_select(1, index))
