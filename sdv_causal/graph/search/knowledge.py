"""What the user knows about a graph before it is discovered."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import networkx as nx
import numpy as np

from sdv_causal.errors import CausalGraphError
from sdv_causal.graph.io.building import to_name, to_pair
from sdv_causal.graph.validation import validate_acyclic, validate_columns
from sdv_causal.tables import TableMetadata


def to_names(columns: Any) -> list[str]:
    """Return one column, or several, as a list of names."""
    return [
        to_name(name) for name in ([columns] if isinstance(columns, str | Integral) else columns)
    ]


def _to_graph(edges: Iterable[Any] | None) -> nx.DiGraph:
    return nx.DiGraph([] if edges is None else [to_pair(edge) for edge in edges])


def _get_tier_numbers(tiers: Iterable[Any] | None) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for number, tier in enumerate([] if tiers is None else tiers):
        for name in to_names(tier):
            if numbers.setdefault(name, number) != number:
                raise CausalGraphError(f'{name!r} is in two tiers. Keep it in one.')
    return numbers


class Knowledge:
    """Limits on the search, checked against each other and held by column position.

    Attributes:
        required: The edges that the graph must have.
        allowed: Whether each ``[parent, child]`` edge may be in the graph.
        max_parents: The most parents that a column may have.
    """

    def __init__(
        self,
        names: Sequence[str],
        table: TableMetadata,
        required_edges: Iterable[Any] | None,
        forbidden_edges: Iterable[Any] | None,
        tiers: Iterable[Any] | None,
        max_parents: int | None,
    ) -> None:
        if max_parents is not None and (not isinstance(max_parents, Integral) or max_parents < 0):
            raise ValueError(f'max_parents must be None or an integer from 0, not {max_parents!r}.')
        self.max_parents = len(names) if max_parents is None else max_parents
        required = _to_graph(required_edges)
        forbidden = _to_graph(forbidden_edges)
        tier_of = _get_tier_numbers(tiers)
        validate_columns(required, table, 'required_edges')
        validate_columns(forbidden, table, 'forbidden_edges')
        validate_columns(tier_of, table, 'tiers')
        validate_acyclic(required, 'required_edges')

        position = {name: index for index, name in enumerate(names)}
        for parent, child in required.edges:
            conflict = ''
            if parent not in position or child not in position:
                conflict = 'names a column that is not in columns'
            elif forbidden.has_edge(parent, child):
                conflict = 'is also forbidden'
            elif tier_of.get(parent, -1) > tier_of.get(child, np.inf):
                conflict = 'points from a later tier to an earlier one'
            elif required.in_degree(child) > self.max_parents:
                conflict = f'is one of more than max_parents={max_parents} edges into {child!r}'
            if conflict:
                raise CausalGraphError(f'The required edge {parent} -> {child} {conflict}.')

        self.required = {(position[parent], position[child]) for parent, child in required.edges}
        numbers = np.array([tier_of.get(name, np.nan) for name in names])
        self.allowed = ~(numbers[:, None] > numbers)
        for parent, child in forbidden.subgraph(names).edges:
            self.allowed[position[parent], position[child]] = False
        for parent_index, child_index in self.required:
            self.allowed[child_index, parent_index] = False

    def fixes_direction(self, parent: int, child: int) -> bool:
        """Return whether the edge may not be reversed."""
        return not self.allowed[child, parent]
