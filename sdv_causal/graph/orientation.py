"""Whether a causal answer depends on the direction of an unoriented edge.

Where the unoriented edges are those of an equivalence class, the distribution under do() is
identified unless one of them joins an intervened column to another column (Perkovic, 2020).
A declared graph need not be such a class, so ``find_deciding_edge`` also looks for edges whose
reversal would change the model itself.
"""

from collections.abc import Collection

import networkx as nx

Edge = tuple[str, str]


def split_edges(graph: nx.DiGraph) -> tuple[nx.DiGraph, list[Edge]]:
    """Return the edges whose direction is known, as a graph, and the edges that are open."""
    known = nx.DiGraph()
    known.add_nodes_from(graph)
    marked = []
    for parent, child, oriented in graph.edges(data='oriented', default=True):
        if oriented:
            known.add_edge(parent, child)
        else:
            marked.append((parent, child))
    # Beside a directed path, the other direction would close a cycle.
    known.add_edges_from([edge for edge in marked if nx.has_path(known, *edge)])
    return known, [edge for edge in marked if not known.has_edge(*edge)]


def find_deciding_edge(
    graph: nx.DiGraph,
    intervened: Collection[str],
    *,
    softly: Collection[str] = (),
    counterfactual: bool = False,
) -> Edge | None:
    """Return an unoriented edge whose direction changes the answer, or ``None`` if there is none.

    Args:
        graph: A DAG whose edges may be marked ``oriented=False``.
        intervened: The columns whose mechanisms are replaced.
        softly: Those of them that still listen to their parents: a column set to a function of
            its natural value, or the child of a removed edge.
        counterfactual: Whether the question is about given rows. Their noise is read off the
            mechanisms, so the direction of every edge among the columns that respond matters.
    """
    known, open_edges = split_edges(graph)
    changed = {*intervened, *softly}
    fixed = changed - set(softly)
    open_edges = [edge for edge in open_edges if not fixed.issuperset(edge)]
    for edge in open_edges:
        if changed.intersection(edge):
            return edge

    possible = nx.DiGraph([*known.edges, *open_edges, *(edge[::-1] for edge in open_edges)])
    possible.add_nodes_from(changed)
    distance = {
        node: steps
        for steps, layer in enumerate(nx.bfs_layers(possible, list(changed)))
        for node in layer
    }

    effects = set().union(*(nx.descendants(known, node) for node in changed))

    def reversal_changes_the_model(edge: Edge) -> bool:
        # Either way round, an added edge would be completed to the same distribution of effects.
        if graph.edges[edge].get('added') and effects.issuperset(edge):
            return False
        tail, head = edge
        near_tail, near_head = (set(nx.all_neighbors(graph, end)) for end in edge)
        is_collider = not near_tail.issuperset(set(graph.predecessors(head)) - {tail})
        return is_collider or not near_head.issuperset(known.predecessors(tail))

    deciding = [
        edge
        for edge in open_edges
        if edge[0] in distance and (counterfactual or reversal_changes_the_model(edge))
    ]
    return min(deciding, key=lambda edge: min(map(distance.__getitem__, edge)), default=None)
