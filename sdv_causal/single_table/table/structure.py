"""The user's graph in terms of the processed columns that the model sees."""

from collections.abc import Collection

import networkx as nx

from sdv_causal.errors import CausalGraphError
from sdv_causal.single_table.processor import TableProcessor


def unreachable_nodes(graph: nx.DiGraph, rewritten: Collection[str]) -> set[str]:
    """Return the nodes that a programmable constraint rewrites, and their descendants."""
    hidden = {node for node in graph if node in rewritten}
    return hidden.union(*(nx.descendants(graph, node) for node in hidden))


def processed_parents(
    graph: nx.DiGraph, processor: TableProcessor, rewritten: Collection[str]
) -> dict[str, list[str]]:
    """Return the parents of each processed column that the graph speaks of.

    A column that a transformer splits becomes a chain. Unreachable nodes are left out: like
    columns outside the graph they are then given all the others, which loses no dependence.
    """
    unreachable = unreachable_nodes(graph, rewritten)
    parents = {}
    for node in (node for node in graph if node not in unreachable):
        outputs = processor.outputs(node)
        if not outputs:
            raise CausalGraphError(
                f'{node!r} is a node of the causal graph, but its transformer makes up its values.'
                ' Take it out of the graph, or give it a transformer that keeps them.'
            )
        inherited = [output for p in graph.predecessors(node) for output in processor.outputs(p)]
        for index, output in enumerate(outputs):
            parents[output] = [*inherited, *outputs[:index]]
    return parents
