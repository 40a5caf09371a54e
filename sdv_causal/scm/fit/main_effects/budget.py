"""How much of each undeclared effect a table of this size can follow without learning its rows."""

from collections.abc import Collection, Iterable, Mapping

import torch
from torch import Tensor

from sdv_causal.encoding.column import Column
from sdv_causal.scm.fit.structure import Family
from sdv_causal.scm.rows import Rows

MANY_LEVELS = 12
_WEIGHTS_PER_SUBJECT = 0.5
_LEAST_SHARE = 0.15  # a push that is shrunk further is not worth its cost in sampling
_MAX_WORK = 1.2e7  # weights times rows; with more rows, training itself finds weak effects
_NUM_RANKS = 3


def rank_flags(column: Column, classes: Tensor) -> Tensor:
    """Return when each class's effects get their turn. A number's have rank 0, and come first.

    So do gaps and two-level columns. Next are few levels, and last are many, or those that a
    number already stands for.
    """
    rank = int(column.num_level_classes > 2)
    if column.has_numbers or column.num_level_classes > MANY_LEVELS:
        rank = 2
    return rank * (classes < column.num_level_classes)


def rank_terms(columns: Iterable[Column]) -> list[int]:
    """Return the ranks of these columns' terms."""
    ranks = []
    for column in columns:
        ranks += [
            *rank_flags(column, column.main_classes).tolist(),
            *[0] * (column.has_numbers + column.num_waves),
        ]
    return ranks


def share_out(rows: Rows, families: Mapping[int, Family], in_graph: Collection[int]) -> Tensor:
    """Return the share of each rank's effects to follow. A pair ranks as its later member."""
    ranks = (torch.tensor(rank_terms([column]), dtype=torch.long) for column in rows.columns)
    counts = torch.stack([each.bincount(minlength=_NUM_RANKS).cumsum(0) for each in ranks])
    needs = torch.zeros(_NUM_RANKS)
    for child, family in families.items():
        if child not in in_graph:
            needs += counts[child] * counts[list(family.earlier)].sum(0)
    budget = _WEIGHTS_PER_SUBJECT * rows.size / rows.rows_per_subject
    before = torch.cat([needs.new_zeros(1), needs[:-1]])
    shares = ((budget - before) / (needs - before).clamp(min=1)).clamp(0, 1)
    is_quick = needs * rows.size <= _MAX_WORK
    return (shares * (shares >= _LEAST_SHARE) * is_quick).to(rows.device)
