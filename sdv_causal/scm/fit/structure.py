"""Parents for the columns that the graph leaves out."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import networkx as nx
import pandas as pd
import torch
from torch import Tensor

from sdv_causal.scm.rows import Rows

_MAX_PARENTS = 48
_FEW_PARENTS = 16
_MAX_EARLY_LEVELS = 100
_ROWS_PER_PARENT = 250
_COUNTED_ROWS = 100_000
_SCREENING_ROWS = 4000
_SCREENING_BINS = 6


class Family(NamedTuple):
    """A column's parents, and the other columns before it, the most related first.

    A spare becomes a parent if a formula or trend needs it. Main effects may read all ``earlier``.
    """

    parents: list[int]
    spares: list[int]
    earlier: Sequence[int] = ()


def complete_structure(
    rows: Rows,
    declared: Mapping[int, Sequence[int]],
    linked: Sequence[Sequence[int]] = (),
    fixed: Collection[int] = (),
    size_column: int | None = None,
) -> dict[int, Family]:
    """Return every column's parents, in the order of drawing.

    The graph's columns come first, then categories, then numbers, fewest distinct values first: a
    rare level is easier to learn as a cause than as an effect. Each is given the columns before it,
    or the most related of them. Within a group in ``linked``, earlier columns are parents of later
    ones. Outside the graph, what is ``fixed`` for a subject comes first, and its size last.
    """
    num_distinct = [
        len(pd.unique(rows[column][:_COUNTED_ROWS].cpu().numpy()))
        for column in range(len(rows.columns))
    ]
    graph = nx.DiGraph(dict(declared)).reverse()
    order = list(nx.lexicographical_topological_sort(graph, key=lambda c: (num_distinct[c], c)))
    parents = {child: set(declared.get(child, ())) for child in order}
    # A date whose cycles matter comes first, since only a child can read them.
    is_late = [
        -1 if c.cycles else c.is_number or c.num_classes > _MAX_EARLY_LEVELS for c in rows.columns
    ]
    outside = sorted(
        set(range(len(num_distinct))) - set(order),
        key=lambda c: (c == size_column, c not in fixed, is_late[c], num_distinct[c], c),
    )
    most = min(max(rows.size // _ROWS_PER_PARENT, _FEW_PARENTS), _MAX_PARENTS)
    is_wide = bool(outside) and len(num_distinct) > most + 1
    dependence = _pairwise_dependence(rows) if is_wide else None
    spares: dict[int, list[int]] = {}
    ranked: dict[int, list[int]] = {}
    for child in outside:
        earlier = [other for other in parents if child != size_column or other in fixed]
        if dependence is not None:
            ranking = dependence[child][earlier].argsort(descending=True, stable=True)
            earlier = [earlier[position] for position in ranking.tolist()]
        parents[child], spares[child] = set(earlier[:most]), earlier[most:_MAX_PARENTS]
        ranked[child] = earlier
    position = {column: index for index, column in enumerate(parents)}
    for group in linked:
        for child in group:
            parents[child].update(other for other in group if position[other] < position[child])
    return {
        child: Family(
            sorted(found, key=position.__getitem__),
            [other for other in spares.get(child, ()) if other not in found],
            ranked.get(child, ()),
        )
        for child, found in parents.items()
    }


def _pairwise_dependence(rows: Rows) -> Tensor:
    """Return the chi-squared statistic of each pair of binned columns, less its expectation."""
    bins = []
    for index, column in enumerate(rows.columns):
        values = rows[index][:_SCREENING_ROWS].nan_to_num(column.low - 1).nan_to_num()
        if column.is_number:
            ranks = torch.linspace(0, 1, _SCREENING_BINS + 1).to(values)[1:-1]
            values = torch.bucketize(values, values.quantile(ranks).unique(), right=True) * (
                values > values.min()
            )
        bins.append(values.long() % _SCREENING_BINS)
    flags = torch.nn.functional.one_hot(torch.stack(bins, 1), _SCREENING_BINS).float()
    shares = flags.mean(0)
    scaled = ((flags - shares) / shares.clamp(min=1e-9).sqrt()).flatten(1)
    squares = (scaled.T @ scaled).square() / len(flags)
    freedom = (shares > 0).sum(1) - 1
    return squares.view(*shares.shape, *shares.shape).sum((1, 3)) - freedom * freedom[:, None]
