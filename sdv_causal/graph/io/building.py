"""One place where every source of a graph becomes a checked ``DiGraph``."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, NoReturn

import networkx as nx

from sdv_causal.graph.equivalence import PartialGraph
from sdv_causal.graph.validation import CausalGraphError, validate_acyclic, validate_size

# The spellings of dagitty and Tetrad. A circle (@ or o) is an end that may be an arrowhead.
_FORWARD = ('->', '-->')
_BACKWARD = ('<-', '<--')
_UNDIRECTED = ('--', '---')
_BIDIRECTED = '<->'
_CIRCLED = ('@->', '<-@', '@-@', '@--', '--@', 'o->', '<-o', 'o-o', 'o--', '--o')
ARROWS = (*_FORWARD, *_BACKWARD, *_UNDIRECTED, _BIDIRECTED, *_CIRCLED)
_NO = ('false', 'no', '0')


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


def is_latent(attributes: Mapping[str, Any]) -> bool:
    """Return whether a node's attributes mark it as unobserved, in pgmpy's or DoWhy's way."""
    latent, observed = attributes.get('latent', False), attributes.get('observed', True)
    return str(latent).lower() not in _NO or str(observed).lower() in _NO


def refuse_latent(node: Any) -> NoReturn:
    """Raise the error for a node that its source marks as unobserved."""
    raise CausalGraphError(
        f'The node {node!r} is latent, and latent variables are not modelled yet. Add it to the'
        ' table as a column, or remove it from the graph if it confounds nothing you ask about.'
    )


class GraphBuilder:
    """Collects nodes and edges, and refuses what we cannot model as soon as it is seen."""

    def __init__(self) -> None:
        self._nodes: dict[str, None] = {}
        self._directed: dict[tuple[str, str], bool] = {}
        self._undirected: dict[tuple[str, str], None] = {}
        self._added: set[tuple[str, str]] = set()

    def add_node(self, node: Any) -> str:
        """Add a node, and return its name."""
        name = to_name(node)
        self._nodes[name] = None
        validate_size(len(self._nodes), len(self._directed) + len(self._undirected))
        return name

    def add_edge(self, parent: Any, child: Any, oriented: bool = True, added: bool = False) -> None:
        """Add ``parent -> child``. If not ``oriented``, that direction is only a working choice."""
        edge = self.add_node(parent), self.add_node(child)
        self._directed[edge] = oriented or self._directed.get(edge, False)
        if added:
            self._added.add(edge)

    def add_arrow(self, left: Any, arrow: str, right: Any) -> None:
        """Add an edge as it is written in a file, with one of ``ARROWS``."""
        left, right = self.add_node(left), self.add_node(right)
        if arrow in _FORWARD or left == right:
            self.add_edge(left, right)
        elif arrow in _BACKWARD:
            self.add_edge(right, left)
        elif arrow in _UNDIRECTED:
            self._undirected[min(left, right), max(left, right)] = None
        else:
            meaning = 'is bidirected: it stands' if arrow == _BIDIRECTED else 'may stand'
            raise CausalGraphError(
                f'The edge {left} {arrow} {right} {meaning} for a latent common cause, which is not'
                ' modelled yet. Add that cause as a column, or give the edge a direction.'
            )

    def build(self) -> nx.DiGraph:
        """Return the DAG. Undirected edges get a direction, and the mark ``oriented=False``."""
        validate_size(len(self._nodes), len(self._directed) + len(self._undirected))
        graph = nx.DiGraph()
        graph.add_nodes_from(self._nodes)
        for edge, oriented in self._directed.items():
            graph.add_edge(*edge, oriented=oriented)
        nx.set_edge_attributes(graph, dict.fromkeys(self._added, True), 'added')
        validate_acyclic(graph)
        if self._undirected:
            for edge in PartialGraph(self._nodes, self._directed, self._undirected).extend():
                if edge not in self._directed:
                    graph.add_edge(*edge, oriented=False)
        return graph
