"""Read a causal graph from whatever the user has: Python objects, a file or pasted text."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import networkx as nx
import pandas as pd

from sdv_causal.graph.io import dagitty, dot, edge_table, tetrad
from sdv_causal.graph.io.building import GraphBuilder, is_latent, refuse_latent, to_pair
from sdv_causal.graph.serialization import graph_from_dict
from sdv_causal.graph.validation import CausalGraphError

GraphSource: TypeAlias = (
    nx.Graph | pd.DataFrame | Mapping[Any, Any] | Iterable[Any] | str | os.PathLike[str]
)

MAX_TEXT_LENGTH = 2_000_000
_ARROW = re.compile('->|<-|--')


def _read_file(path: str | os.PathLike[str]) -> str:
    advice = f'{os.fspath(path)!r} is not UTF-8 text. Save it so (in Excel, as "CSV UTF-8").'
    try:
        with open(path, encoding='utf-8-sig') as file:
            text = file.read(MAX_TEXT_LENGTH + 1)
    except UnicodeDecodeError as error:
        raise CausalGraphError(advice) from error
    except OSError as error:
        raise CausalGraphError(
            f'The graph file {os.fspath(path)[:200]!r} cannot be opened: {error.strerror}.'
        ) from error
    if '\0' in text:
        raise CausalGraphError(advice)
    return text


def _is_path(source: str) -> bool:
    looks_like_text = _ARROW.search(source) or re.search(r'[\n\r{,;\t|]', source)
    return os.path.isfile(source) or not looks_like_text


def _add_text(text: str, builder: GraphBuilder) -> None:
    if len(text) > MAX_TEXT_LENGTH:
        raise CausalGraphError(
            f'The graph is over {MAX_TEXT_LENGTH:,} characters long, which is the limit. Check'
            ' that this is the graph and not the data.'
        )
    text = re.sub('\r\n?', '\n', text.removeprefix('\ufeff'))
    text = re.sub(r'(?m)^```\w*$', '', text)  # as copied from Markdown
    if tetrad.HEADER.search(text):
        tetrad.parse(text, builder)
    elif dagitty.HEADER.search(text):
        dagitty.parse(text, builder)
    elif dot.HEADER.search(text):
        dot.parse(text, builder)
    elif _ARROW.search(text) and not edge_table.is_table(text):
        dagitty.parse(text, builder)
    else:
        edge_table.parse(text, builder)


def _add_marked(parent: Any, child: Any, marks: Mapping[str, Any], builder: GraphBuilder) -> None:
    builder.add_edge(parent, child, bool(marks.get('oriented', True)), marks.get('added') is True)


def _add_networkx(graph: nx.Graph, builder: GraphBuilder) -> None:
    for node, attributes in graph.nodes(data=True):
        if is_latent(attributes):
            refuse_latent(node)
        builder.add_node(node)
    for parent, child, marks in graph.edges(data=True):
        if graph.is_directed():
            _add_marked(parent, child, marks, builder)
        else:
            builder.add_arrow(parent, '--', child)


def _add_parents(parents_of: Mapping[Any, Any], builder: GraphBuilder) -> None:
    for child, parents in parents_of.items():
        builder.add_node(child)
        if isinstance(parents, set | frozenset):
            parents = sorted(parents, key=str)
        is_one = isinstance(parents, str | Mapping) or not isinstance(parents, Iterable)
        for parent in [] if parents is None else [parents] if is_one else parents:
            builder.add_edge(parent, child)


def _add_edges(edges: Iterable[Any], builder: GraphBuilder) -> None:
    # A set has no order of its own, and the order of nodes reaches the fitted model.
    for edge in sorted(edges, key=str) if isinstance(edges, set | frozenset) else edges:
        has_attributes = isinstance(edge, tuple) and len(edge) == 3 and isinstance(edge[2], dict)
        if has_attributes:
            _add_marked(edge[0], edge[1], edge[2], builder)
        else:
            builder.add_edge(*to_pair(edge))


def _is_stored_entry(source: Mapping[Any, Any]) -> bool:
    """Tell the metadata's own entry from the parents of a column that is named 'edges'."""
    edges = source.get('edges')
    return isinstance(edges, list) and (
        isinstance(source.get('version'), int) or any(isinstance(e, list | tuple) for e in edges)
    )


def read_graph(source: GraphSource) -> nx.DiGraph:
    """Return ``source`` as a new DAG whose nodes are strings.

    Args:
        source: A list of ``(parent, child)`` pairs, a ``{child: [parents]}`` dict, a networkx
            graph, a frame of edges, or a path or text in DOT, dagitty, Tetrad or CSV format.

    Returns:
        The DAG. Each edge has a boolean ``oriented``, false where the source gave no direction.

    Raises:
        CausalGraphError: If the source cannot be read, or has a cycle, a latent node or a
            bidirected edge.
    """
    builder = GraphBuilder()
    if isinstance(source, str | os.PathLike):
        is_text = isinstance(source, str) and not _is_path(source)
        _add_text(str(source) if is_text else _read_file(source), builder)
        graph = builder.build()
        if not graph:
            raise CausalGraphError('The graph file or text has no nodes and no edges.')
        return graph
    if isinstance(source, nx.Graph):
        _add_networkx(source, builder)
    elif isinstance(source, pd.DataFrame):
        edge_table.add_frame(source, builder)
    elif isinstance(source, Mapping):
        if _is_stored_entry(source):
            return graph_from_dict(source)
        _add_parents(source, builder)
    elif isinstance(source, Iterable) and not isinstance(source, bytes):
        _add_edges(source, builder)
    else:
        raise CausalGraphError(
            'A causal graph is a list of (parent, child) pairs, a {child: [parents]} dict, a'
            f' networkx.DiGraph, a path or text, not {type(source).__name__}.'
        )
    return builder.build()
