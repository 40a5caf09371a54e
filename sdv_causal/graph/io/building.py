"""One place where every source of a graph becomes a checked ``DiGraph``."""

from collections import Counter
from collections.abc import Collection, Mapping
from numbers import Integral
from typing import Any
from unicodedata import normalize

import networkx as nx

from sdv_causal.errors import CausalGraphError
from sdv_causal.graph.equivalence import PartialGraph
from sdv_causal.graph.io.marks import (
    BACKWARD,
    BIDIRECTED,
    FORWARD,
    UNDIRECTED,
    check_node_marks,
    read_edge_marks,
)
from sdv_causal.graph.validation import validate_acyclic, validate_size


def to_name(node: Any) -> str:
    """Return a node as a column name. SDV spells integer names as strings."""
    if not isinstance(node, str | Integral):
        raise CausalGraphError(f'A node must be a column name, and {node!r} is not one.')
    return str(node)


def to_pair(edge: Any) -> tuple[str, str]:
    """Return an edge as a pair of column names."""
    is_sequence = hasattr(edge, '__getitem__') and not isinstance(edge, str | bytes | dict)
    if not is_sequence or not hasattr(edge, '__len__') or len(edge) != 2:
        raise CausalGraphError(f'An edge must be a (parent, child) pair, and {edge!r} is not one.')
    parent, child = edge
    return to_name(parent), to_name(child)


class GraphBuilder:
    """Collects nodes and edges, and refuses what we cannot model as soon as it is seen.

    Args:
        columns: The table's columns, if they are known. A node takes its column's spelling where
            only the encoding of accents differs.
    """

    def __init__(self, columns: Collection[str] = ()) -> None:
        self.knows_columns = bool(columns)
        forms = {normalize('NFC', column): column for column in columns}
        counts = Counter(normalize('NFC', column) for column in columns)
        self._spellings = {form: column for form, column in forms.items() if counts[form] == 1}
        self._nodes: dict[str, None] = {}
        self._directed: dict[tuple[str, str], bool] = {}
        self._undirected: dict[tuple[str, str], None] = {}
        self._added: set[frozenset[str]] = set()

    def is_column(self, name: str) -> bool:
        """Return whether the table is known to have this column."""
        return normalize('NFC', name) in self._spellings

    def add_node(self, node: Any, marks: Mapping[str, Any] | None = None) -> str:
        """Add a node with its source's attributes, and return its name."""
        name = to_name(node)
        name = self._spellings.get(normalize('NFC', name), name)
        if marks:
            check_node_marks(name, marks)
        self._nodes[name] = None
        validate_size(len(self._nodes), len(self._directed) + len(self._undirected))
        return name

    def add_edge(
        self, left: Any, right: Any, arrow: str = '->', marks: Mapping[str, Any] | None = None
    ) -> None:
        """Add an edge as its source writes it: with one of ``ARROWS``, and perhaps attributes.

        An arrow that is marked ``oriented=False`` is only a working direction.
        """
        left, right = self.add_node(left), self.add_node(right)
        arrow, oriented, added = read_edge_marks(arrow, marks or {})
        if added:
            self._added.add(frozenset((left, right)))
        if arrow in FORWARD or arrow in BACKWARD or left == right:
            edge = (right, left) if arrow in BACKWARD else (left, right)
            self._directed[edge] = oriented or self._directed.get(edge, False)
        elif arrow in UNDIRECTED:
            self._undirected[min(left, right), max(left, right)] = None
        else:
            meaning = 'is bidirected: it stands' if arrow in BIDIRECTED else 'may stand'
            raise CausalGraphError(
                f'The edge {left} {arrow} {right} {meaning} for a latent common cause, which is not'
                ' modelled yet. Add that cause as a column, or give the edge a direction.'
            )

    def _loosen_working_directions(self) -> None:
        """Treat unoriented edges as undirected: their order in the source closed a cycle."""
        for edge in [edge for edge, oriented in self._directed.items() if not oriented]:
            del self._directed[edge]
            self.add_edge(*edge, '--')

    def build(self) -> nx.DiGraph:
        """Return the DAG. Undirected edges get a direction, and the mark ``oriented=False``."""
        validate_size(len(self._nodes), len(self._directed) + len(self._undirected))
        if not nx.is_directed_acyclic_graph(nx.DiGraph(list(self._directed))):
            self._loosen_working_directions()
        graph = nx.DiGraph()
        graph.add_nodes_from(self._nodes)
        for edge, oriented in self._directed.items():
            graph.add_edge(*edge, oriented=oriented)
        validate_acyclic(graph)
        if self._undirected:
            for edge in PartialGraph(self._nodes, self._directed, self._undirected).extend():
                if edge not in self._directed:
                    graph.add_edge(*edge, oriented=False)
        added = [edge for edge in graph.edges if frozenset(edge) in self._added]
        nx.set_edge_attributes(graph, dict.fromkeys(added, True), 'added')
        return graph
