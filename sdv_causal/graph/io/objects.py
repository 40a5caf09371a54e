"""Graphs as Python objects: networkx and pgmpy graphs, dicts of parents and lists of edges."""

from collections.abc import Iterable, Mapping
from typing import Any

import networkx as nx

from sdv_causal.graph.io.building import GraphBuilder, to_pair

_LEFT_ENDS = {'-': '-', '>': '<', 'o': 'o'}


def add_networkx(graph: nx.Graph, builder: GraphBuilder) -> None:
    """Add a networkx graph, or one of pgmpy's subclasses."""
    for node, marks in graph.nodes(data=True):
        builder.add_node(node, marks)
    for node in getattr(graph, 'latents', ()):
        builder.add_node(node, {'latent': True})
    # pgmpy's PDAG holds an undirected edge as two arrows.
    undirected = set(map(frozenset, getattr(graph, 'undirected_edges', ())))
    for left, right, marks in graph.edges(data=True):
        arrow = '->' if graph.is_directed() and {left, right} not in undirected else '--'
        ends = marks.get('marks')  # of pgmpy's ancestral graphs
        if isinstance(ends, Mapping):
            arrow = f'{_LEFT_ENDS.get(ends[left])}-{ends[right]}'
        builder.add_edge(left, right, arrow, marks)


def add_parents(parents_of: Mapping[Any, Any], builder: GraphBuilder) -> None:
    """Add a ``{child: [parents]}`` dict."""
    for child, parents in parents_of.items():
        builder.add_node(child)
        if isinstance(parents, set | frozenset):
            parents = sorted(parents, key=str)
        is_one = isinstance(parents, str | Mapping) or not isinstance(parents, Iterable)
        for parent in [] if parents is None else [parents] if is_one else parents:
            builder.add_edge(parent, child)


def add_edges(edges: Iterable[Any], builder: GraphBuilder) -> None:
    """Add ``(parent, child)`` pairs, each perhaps followed by a dict of attributes."""
    # A set has no order of its own, and the order of nodes reaches the fitted model.
    for edge in sorted(edges, key=str) if isinstance(edges, set | frozenset) else edges:
        if isinstance(edge, tuple | list) and len(edge) == 3 and isinstance(edge[2], dict):
            builder.add_edge(edge[0], edge[1], marks=edge[2])
        else:
            builder.add_edge(*to_pair(edge))
