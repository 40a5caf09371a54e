"""Add to a graph the edges that the data clearly need."""

from collections.abc import Collection, Sequence

import networkx as nx
import pandas as pd
from tqdm.auto import tqdm

from sdv_causal.graph.checking import MIN_EFFECT_SIZE
from sdv_causal.graph.independence import IndependenceTester
from sdv_causal.graph.orientation import Edge, split_edges
from sdv_causal.graph.search.greedy import Search
from sdv_causal.graph.search.knowledge import Knowledge
from sdv_causal.graph.search.scoring import Score
from sdv_causal.graph.statistics.features import FeatureTable
from sdv_causal.graph.validation import MAX_EDGES
from sdv_causal.tables import TableMetadata, modelled_columns

_ALPHA = 0.005  # the chance that a true graph gains an edge
_MAX_ROWS = 10_000
_MAX_TESTS_PER_COLUMN = 40
_SEARCH_ROWS = 5_000
_MAX_SEARCHED_PAIRS = 400
_MAX_ADDED_PARENTS = 16  # after the search; a column outside the graph may get no more


def complete_graph(
    graph: nx.DiGraph, frame: pd.DataFrame, table: TableMetadata, verbose: bool = False
) -> nx.DiGraph:
    """Return a copy of the DAG, with new edges wherever it claims an independence that fails.

    A new edge has ``added=True``. It is unoriented unless the old edges force its direction.
    """
    complete = graph.copy()
    num_claims = len(graph) * (len(graph) - 1) // 2 - graph.number_of_edges()
    if not num_claims or frame.empty:
        return complete
    claims = _Claims(graph, frame, table, verbose)
    failed = claims.find_failed(graph, _ALPHA / num_claims)
    if not failed:
        return complete
    complete.add_edges_from(_explain(graph, failed, frame, table))
    # As in Benjamini and Hochberg's rule, each edge that is found lowers the bar for the next.
    num_found = max(1, complete.number_of_edges() - graph.number_of_edges())
    claims.mend(complete, _ALPHA * num_found / num_claims)

    known, _ = split_edges(graph)
    for edge in nx.difference(complete, graph).edges:
        complete.edges[edge].update(oriented=nx.has_path(known, *edge), added=True)
    return complete


def list_added_edges(graph: nx.DiGraph) -> list[str]:
    """Return the added edges as text: ``a -> b``, or ``a -- b`` if unoriented."""
    return [
        f'{parent} {"->" if marks["oriented"] else "--"} {child}'
        for parent, child, marks in graph.edges(data=True)
        if marks.get('added')
    ]


class _Claims:
    """A graph's claims that each column is independent of the earlier ones, given its parents.

    In any one causal order they imply all its other claims, and they name each pair once.
    """

    def __init__(
        self, graph: nx.DiGraph, frame: pd.DataFrame, table: TableMetadata, verbose: bool
    ) -> None:
        self._tester = IndependenceTester(frame, table, graph, max_rows=_MAX_ROWS)
        self._kinds, self._verbose = modelled_columns(table), verbose
        self._results: dict[tuple[str, frozenset[str]], dict[str, tuple[float, float]]] = {}

    def find_failed(self, graph: nx.DiGraph, alpha: float) -> list[Edge]:
        """Return the pairs of columns that are dependent against the graph, strongest first."""
        order = self._sort(graph)
        effects = {
            (other, column): effect
            for index, column in enumerate(self._track(order, 'Testing the graph'))
            for other, effect in self._test(graph, column, order[:index], alpha).items()
        }
        return sorted(effects, key=effects.__getitem__, reverse=True)

    def mend(self, graph: nx.DiGraph, alpha: float) -> None:
        """Give each column more parents until its claims hold."""
        order = self._sort(graph)
        most = min(_MAX_ADDED_PARENTS, (MAX_EDGES - graph.number_of_edges()) // len(graph))
        for index, column in enumerate(self._track(order, 'Adding missing edges')):
            added = 0
            while added < most and (effects := self._test(graph, column, order[:index], alpha)):
                # One parent often explains several failures. Where it does not, take more at once.
                for other in sorted(effects, key=effects.__getitem__)[-max(1, added) :]:
                    graph.add_edge(other, column)
                    added += 1

    def _sort(self, graph: nx.DiGraph) -> list[str]:
        """Put roots first, so that a cause is met before the effects that could stand in for it."""
        return [
            column
            for generation in nx.topological_generations(graph)
            for column in sorted(generation, key=lambda name: (self._kinds[name], name))
        ]

    def _test(
        self, graph: nx.DiGraph, column: str, earlier: Sequence[str], alpha: float
    ) -> dict[str, float]:
        """Return the effect size of each earlier column that the column still depends on."""
        parents = frozenset(graph.predecessors(column))
        results = self._results.setdefault((column, parents), {})
        others = [other for other in earlier if other not in parents]
        if new := [other for other in others if other not in results]:
            found = self._tester.test_against(column, new, parents, _MAX_TESTS_PER_COLUMN).tolist()
            results.update(zip(new, found, strict=True))
        return {
            other: effect
            for other in others
            for p_value, effect in [results[other]]
            if p_value < alpha and effect >= MIN_EFFECT_SIZE
        }

    def _track(self, columns: Collection[str], description: str) -> Collection[str]:
        return tqdm(columns, desc=description, unit=' columns', disable=not self._verbose)


def _explain(
    graph: nx.DiGraph, failed: Sequence[Edge], frame: pd.DataFrame, table: TableMetadata
) -> list[Edge]:
    """Return a few edges, between failed pairs, that explain as many failures as they can.

    One missing edge makes its ends' relatives dependent too, and only its right direction mends
    them all. The search finds that direction.
    """
    pairs = failed[:_MAX_SEARCHED_PAIRS]
    ends = {name for pair in pairs for name in pair}
    names = sorted(ends.union(*(nx.ancestors(graph, name) for name in ends)))
    declared = list(graph.subgraph(names).edges)
    knowledge = Knowledge(names, table, declared, None, None, None)
    knowledge.allowed &= nx.to_numpy_array(nx.Graph([*pairs, *declared]), names, bool)
    search = Search(Score(FeatureTable(frame, table, names, _SEARCH_ROWS)), knowledge, lambda: None)
    search.run()
    return [(names[parent], names[child]) for parent, child in sorted(search.edges)]
