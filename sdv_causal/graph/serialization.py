"""A causal graph as the plain, versioned data that a table's metadata holds."""

from collections.abc import Mapping
from typing import Any

import networkx as nx

from sdv_causal.graph.io.building import GraphBuilder, to_pair
from sdv_causal.graph.validation import CausalGraphError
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


def _validate_entry(entry: Any) -> None:
    if isinstance(entry, Mapping) and entry.get('version', 1) not in _VERSIONS:
        raise CausalGraphError(
            f'The causal graph is stored in version {entry["version"]!r} of the format, and this'
            f' release reads versions up to {_VERSIONS[-1]}. Upgrade sdv-causal.'
        )
    if not (
        isinstance(entry, Mapping)
        and 'edges' in entry
        and set(entry) <= {'version', *_LISTS}
        and all(isinstance(entry.get(key, []), list | tuple) for key in _LISTS)
    ):
        raise CausalGraphError(
            f'The {METADATA_KEY!r} entry must look like {{"edges": [["parent", "child"]]}}. Its'
            ' only other keys are "version" and the lists "nodes", "unoriented" and "added".'
        )


def graph_from_dict(entry: Mapping[str, Any]) -> nx.DiGraph:
    """Return the DAG that a metadata entry describes. Each edge has a boolean ``oriented``."""
    _validate_entry(entry)
    builder = GraphBuilder()
    for node in entry.get('nodes', []):
        builder.add_node(node)
    unoriented = [to_pair(edge) for edge in entry.get('unoriented', [])]
    marked = {frozenset(edge) for edge in unoriented}
    added = set(map(to_pair, entry.get('added', [])))
    for edge in map(to_pair, entry['edges']):
        builder.add_edge(*edge, oriented=frozenset(edge) not in marked, added=edge in added)
    listed = {frozenset(to_pair(edge)) for edge in entry['edges']}
    for left, right in unoriented:
        if frozenset((left, right)) not in listed:
            builder.add_arrow(left, '--', right)
    return builder.build()


def get_table_graph(table: TableMetadata) -> nx.DiGraph | None:
    """Return the graph in one table's metadata dict, or ``None`` if it has none."""
    entry = table.get(METADATA_KEY)
    return None if entry is None else graph_from_dict(entry)
