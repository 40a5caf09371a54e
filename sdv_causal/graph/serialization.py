"""A causal graph as the plain, versioned data that a table's metadata holds."""

from collections.abc import Collection, Mapping
from typing import Any

import networkx as nx

from sdv_causal.errors import CausalGraphError
from sdv_causal.graph.io.building import GraphBuilder, to_pair
from sdv_causal.tables import TableMetadata

METADATA_KEY = 'causal_graph'
_VERSIONS = (1, 2)
_LISTS = ('nodes', 'edges', 'unoriented', 'added')


def graph_to_dict(graph: nx.DiGraph) -> dict[str, Any]:
    """Return the graph's entry in the metadata.

    ``unoriented`` and ``added`` repeat some of ``edges``. Only ``added`` needs version 2.
    """
    edges = list(graph.edges(data='oriented', default=True))
    added = [[parent, child] for parent, child, is_added in graph.edges(data='added') if is_added]
    entry = {
        'version': 1,
        'nodes': list(graph),
        'edges': [[parent, child] for parent, child, _ in edges],
        'unoriented': [[parent, child] for parent, child, oriented in edges if not oriented],
    }
    return entry | {'version': 2, 'added': added} if added else entry


def is_entry(source: Mapping[Any, Any]) -> bool:
    """Tell the metadata's own entry from the parents of a column that is named 'edges'."""
    edges = source.get('edges')
    return isinstance(edges, list | tuple) and (
        isinstance(source.get('version'), int)
        or any(isinstance(edge, list | tuple) for edge in edges)
        or (not edges and 'nodes' in source)
    )


def _validate_entry(entry: Any) -> None:
    if isinstance(entry, Mapping) and entry.get('version', 1) not in _VERSIONS:
        raise CausalGraphError(
            f'The causal graph is stored in version {entry["version"]!r} of the format, and this'
            f' release reads versions up to {_VERSIONS[-1]}. Upgrade sdv-causal.'
        )
    keys = list(entry) if isinstance(entry, Mapping) else []
    unknown = [key for key in keys if key not in ('version', *_LISTS)]
    if (
        unknown
        or 'edges' not in keys
        or not all(isinstance(entry.get(key, []), list | tuple) for key in _LISTS)
    ):
        raise CausalGraphError(
            f'The {METADATA_KEY!r} entry must look like {{"edges": [["parent", "child"]]}}. Its'
            ' only other keys are "version" and the lists "nodes", "unoriented" and "added"'
            + (f', so {unknown[0]!r} is not known.' if unknown else '.')
        )


def add_entry(entry: Mapping[str, Any], builder: GraphBuilder) -> None:
    """Add the graph that a metadata entry describes to ``builder``."""
    _validate_entry(entry)
    for node in entry.get('nodes', []):
        builder.add_node(node)
    edges, unoriented, added = (
        [to_pair(edge) for edge in entry.get(key, [])] for key in ('edges', 'unoriented', 'added')
    )
    listed, is_open, is_added = (set(map(frozenset, each)) for each in (edges, unoriented, added))
    if stray := is_added - listed - is_open:
        raise CausalGraphError(f'{min(map(sorted, stray))} is under "added" but not under "edges".')
    arrows = [(edge, '->') for edge in edges]
    arrows += [(edge, '--') for edge in unoriented if frozenset(edge) not in listed]
    for edge, arrow in arrows:
        ends = frozenset(edge)
        builder.add_edge(*edge, arrow, {'oriented': ends not in is_open, 'added': ends in is_added})


def graph_from_dict(entry: Mapping[str, Any], columns: Collection[str] = ()) -> nx.DiGraph:
    """Return the DAG that a metadata entry describes. Each edge has a boolean ``oriented``."""
    builder = GraphBuilder(columns)
    add_entry(entry, builder)
    return builder.build()


def get_table_graph(table: TableMetadata) -> nx.DiGraph | None:
    """Return the graph in one table's metadata dict, or ``None`` if it has none."""
    entry = table.get(METADATA_KEY)
    return None if entry is None else graph_from_dict(entry, table.get('columns', ()))
