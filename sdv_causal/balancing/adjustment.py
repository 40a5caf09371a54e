"""Which columns to adjust for: the back-door criterion (Pearl, 1993) on the causal graph."""

from collections import Counter, deque
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, islice

import networkx as nx

from sdv_causal.errors import AdjustmentError
from sdv_causal.graph.orientation import Edge, split_edges
from sdv_causal.graph.serialization import get_table_graph
from sdv_causal.graph.validation import validate_columns, validate_graph
from sdv_causal.tables import TableMetadata, modelled_columns

_ANY_OUTCOME = '(any outcome)'
_MAX_ORIENTATIONS = 2048


@dataclass
class Roles:
    """Columns by their place in the study. ``outside`` holds those that the graph is silent on."""

    treatment: str
    outcome: str | None
    covariates: list[str]
    pre_treatment: list[str]
    outside: list[str]


def assign_roles(
    table: TableMetadata,
    treatment_column: Hashable,
    outcome_column: Hashable | None,
    covariate_columns: Sequence[Hashable] | None,
    reserved: Collection[str] = (),
) -> Roles:
    """Choose covariates, or check the user's, and tell which columns precede the treatment.

    The ``reserved`` columns have other roles, and are never chosen.
    """
    treatment, outcome = (
        str(treatment_column),
        None if outcome_column is None else str(outcome_column),
    )
    listed = None if covariate_columns is None else list(dict.fromkeys(map(str, covariate_columns)))
    validate_columns([treatment], table, 'treatment_column')
    validate_columns([] if outcome is None else [outcome], table, 'outcome_column')
    validate_columns(listed or [], table, 'covariate_columns')
    for name, count in Counter([treatment, outcome, *(listed or [])]).items():
        if count > 1:
            raise AdjustmentError(
                f'Column {name!r} can be only one of the treatment, the outcome and a covariate.'
            )

    others = [
        column
        for column in modelled_columns(table)
        if column not in (treatment, outcome, *reserved)
    ]
    graph = get_table_graph(table)
    if graph is None or (treatment not in graph and listed is not None):
        covariates = others if listed is None else listed
        return Roles(treatment, outcome, covariates, covariates, [])
    if treatment not in graph:
        raise AdjustmentError(
            f'The causal graph does not hold the treatment {treatment!r}, so it cannot say what to'
            ' adjust for. Add the treatment to the graph, or pass covariate_columns.'
        )
    validate_graph(graph, table)
    covariates, earlier = _follow_graph(graph, others, treatment, outcome, listed)
    outside = [column for column in others if column not in graph and listed is None]
    return Roles(treatment, outcome, covariates, earlier, outside)


def validate_instrument(
    table: TableMetadata, instrument: str, treatment: str, outcome: str
) -> None:
    """Raise if the graph lets the instrument reach the outcome other than through the treatment."""
    validate_columns([treatment], table, 'treatment_column')
    if (graph := get_table_graph(table)) is None or not {instrument, outcome} <= set(graph):
        return
    others = nx.restricted_view(graph, [treatment], [])
    if nx.has_path(others, instrument, outcome):
        path = ' -> '.join(nx.shortest_path(others, instrument, outcome))
        raise AdjustmentError(
            f'{instrument!r} is no instrument for {treatment!r}: in the causal graph it reaches the'
            f' outcome by {path}.'
        )


def refuse_consequence(
    table: TableMetadata, treatment: str, outcome: str | None, column: str
) -> None:
    """Raise if the treatment is known to affect the column that rows are to be grouped by."""
    graph = get_table_graph(table) or nx.DiGraph()
    later = nx.descendants(graph, treatment) if treatment in graph else set()
    if column in (treatment, outcome, *later):
        raise AdjustmentError(
            f'Groups of {column!r} would not be comparable between the arms, since it depends on'
            ' the treatment. Group by a column that precedes it.'
        )


def _follow_graph(
    graph: nx.DiGraph,
    others: list[str],
    treatment: str,
    outcome: str | None,
    covariates: list[str] | None,
) -> tuple[list[str], list[str]]:
    """Return valid covariates, and all the columns that the treatment cannot affect.

    The default is every such cause of the outcome, except those that act only through the
    treatment: they remove no bias, and cost overlap.
    """
    target = _ANY_OUTCOME if outcome is None else outcome
    graph = _add_outcome(graph, treatment, target)
    known, open_edges = split_edges(graph)
    possible = nx.DiGraph(known)
    possible.add_edges_from([*open_edges, *(edge[::-1] for edge in open_edges)])
    # No orientation can lead from the treatment to one of its known causes.
    downstream = nx.restricted_view(possible, nx.ancestors(known, treatment), [])
    paths = nx.single_source_shortest_path(downstream, treatment)

    if covariates is None:
        causes = nx.ancestors(nx.restricted_view(possible, [treatment], []), target)
        chosen = [column for column in others if column in causes and column not in paths]
    else:
        chosen = list(covariates)
        _validate_no_descendant(known, treatment, chosen, paths)
    if outcome is not None or covariates is None:
        _validate_back_doors(graph, open_edges, treatment, target, set(chosen) & set(graph))
    earlier = {*chosen, *(column for column in graph if column not in paths)}
    return chosen, [column for column in others if column in earlier]


def _add_outcome(graph: nx.DiGraph, treatment: str, outcome: str) -> nx.DiGraph:
    """Return the graph with the edge under study. Anything may cause an outcome that it omits."""
    graph = graph.copy()
    if outcome not in graph:
        graph.add_edges_from([(column, outcome) for column in graph], oriented=True)
    elif nx.has_path(graph, outcome, treatment):
        path = nx.shortest_path(graph, outcome, treatment)
        for edge in nx.utils.pairwise(path):
            if not graph.edges[edge].get('oriented', True):
                raise _undecided(edge)
        raise AdjustmentError(
            f'In the causal graph the outcome causes the treatment ({" -> ".join(path)}). Correct'
            ' the graph, or swap the two columns.'
        )
    elif not graph.has_edge(treatment, outcome):
        graph.add_edge(treatment, outcome, oriented=True)
    return graph


def _undecided(edge: Edge) -> AdjustmentError:
    return AdjustmentError(
        f'Whether the covariates are valid depends on the direction of the unoriented edge'
        f' {edge[0]} -- {edge[1]}. Give it a direction in the causal graph.'
    )


def _validate_no_descendant(
    known: nx.DiGraph, treatment: str, covariates: Sequence[str], paths: dict[str, list[str]]
) -> None:
    suspects = [column for column in covariates if column in paths]
    for column in suspects:
        if nx.has_path(known, treatment, column):
            path = ' -> '.join(nx.shortest_path(known, treatment, column))
            raise AdjustmentError(
                f'Covariate {column!r} is a descendant of the treatment ({path}), so adjusting for'
                ' it would distort the effect. Leave it out of covariate_columns.'
            )
    if suspects:
        edges = nx.utils.pairwise(paths[suspects[0]])
        raise _undecided(next(edge for edge in edges if not known.has_edge(*edge)))


def _validate_back_doors(
    graph: nx.DiGraph, open_edges: list[Edge], treatment: str, outcome: str, given: set[str]
) -> None:
    """Raise unless every back-door path is blocked, whichever way the open edges point."""
    possible_parents = {*graph.predecessors(treatment)}
    possible_parents.update(end for edge in open_edges if treatment in edge for end in edge)
    if possible_parents - {treatment} <= given:
        return

    path = _find_open_path(graph, treatment, outcome, given)
    # Fewest reversals first, nearest the treatment first; all of them for up to 11 open edges.
    ordered = sorted(open_edges, key=lambda edge: treatment not in edge)
    reversals = chain.from_iterable(combinations(ordered, 1 + size) for size in range(len(ordered)))
    for edges in islice(reversals, _MAX_ORIENTATIONS):
        other = nx.DiGraph(nx.restricted_view(graph, [], edges))
        other.add_edges_from(edge[::-1] for edge in edges)
        is_open = bool(_find_open_path(other, treatment, outcome, given))
        if is_open != bool(path) and nx.is_directed_acyclic_graph(other):
            raise _undecided(edges[0])
    if path:
        arrows = (' -> ' if graph.has_edge(*edge) else ' <- ' for edge in nx.utils.pairwise(path))
        drawn = path[0] + ''.join(map(str.__add__, arrows, path[1:]))
        raise AdjustmentError(
            f'The covariates leave a back-door path open: {drawn}. Add a column that blocks it, or'
            ' leave covariate_columns unset to have them chosen from the graph.'
        )


def _find_open_path(
    graph: nx.DiGraph, treatment: str, outcome: str, given: Collection[str]
) -> list[str] | None:
    """Return a shortest d-connecting path that starts with an arrow into the treatment."""
    opens_collider = set(chain.from_iterable(nx.bfs_layers(graph.reverse(copy=False), list(given))))
    queue = deque(([treatment, parent], False) for parent in graph.predecessors(treatment))
    seen = {(treatment, False), (treatment, True)}
    while queue:
        path, arrived_by_arrow = queue.popleft()
        node = path[-1]
        if node == outcome:
            return path
        if (node, arrived_by_arrow) in seen:
            continue
        seen.add((node, arrived_by_arrow))
        if node in opens_collider if arrived_by_arrow else node not in given:
            queue.extend(([*path, parent], False) for parent in graph.predecessors(node))
        if node not in given:
            queue.extend(([*path, child], True) for child in graph.successors(node))
    return None
