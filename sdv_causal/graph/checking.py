"""Check a causal graph against a table."""

from typing import Any, NamedTuple

import networkx as nx
import pandas as pd

from sdv_causal.graph.independence import (
    IndependenceTester,
    implied_dependences,
    implied_independences,
)
from sdv_causal.graph.inputs import resolve_table
from sdv_causal.graph.reading import GraphSource, read_graph
from sdv_causal.graph.validation import validate_graph
from sdv_causal.tables import Data

MISSING_EDGE = 'missing edge'
UNSUPPORTED_EDGE = 'unsupported edge'
ALPHA = 0.01
MIN_EFFECT_SIZE = 0.05
_MAX_EXPLANATIONS = 4
_RIVALS = 4


class Violation(NamedTuple):
    """A failed claim that ``column`` is independent of ``other`` given its parents."""

    column: str
    other: str
    given: tuple[str, ...]
    p_value: float
    effect_size: float

    @property
    def pair(self) -> frozenset[str]:
        """The two columns, in no order."""
        return frozenset((self.column, self.other))


def find_violations(
    results: pd.DataFrame, num_tests: int, alpha: float, min_effect_size: float
) -> pd.DataFrame:
    """Return the tested independences that fail, strongest first, with Bonferroni's p-values."""
    corrected = results.assign(p_value=(results['p_value'] * num_tests).clip(upper=1))
    failed = (corrected['p_value'] < alpha) & (corrected['effect_size'] >= min_effect_size)
    return corrected[failed].sort_values('effect_size', ascending=False, kind='stable')


class ViolationFinder:
    """Finds the violations of a graph, and of that graph with more edges.

    Each family is tested once, against the column's non-descendants in the first graph: more
    edges only take claims away.
    """

    def __init__(
        self, graph: nx.DiGraph, tester: IndependenceTester, alpha: float, min_effect_size: float
    ) -> None:
        self._graph = graph
        self._tester = tester
        self._limits = len(implied_independences(graph)), alpha, min_effect_size
        self._found: dict[tuple[str, frozenset[str]], list[Violation]] = {}

    def find_at(self, graph: nx.DiGraph, column: str) -> list[Violation]:
        """Return the failed claims of one column, strongest first."""
        family = column, frozenset(graph.predecessors(column))
        if family not in self._found:
            claims = implied_independences(self._graph, [column])
            given = tuple(graph.predecessors(column))
            results = self._tester.test(
                [claim._replace(given=given) for claim in claims if claim.other not in given]
            )
            failed = find_violations(results, *self._limits)
            self._found[family] = [Violation(*row) for row in failed.to_numpy()]
        descendants = nx.descendants(graph, column) if self._found[family] else ()
        return [found for found in self._found[family] if found.other not in descendants]

    def find(self, graph: nx.DiGraph) -> list[Violation]:
        """Return the strongest failed claim of each pair of columns, strongest first."""
        everything = [found for column in graph for found in self.find_at(graph, column)]
        strongest: dict[frozenset[str], Violation] = {}
        for found in sorted(everything, key=lambda found: -found.effect_size):
            strongest.setdefault(found.pair, found)
        return list(strongest.values())

    def suggest_edges(self) -> list[Violation]:
        """Return edges ``other -> column`` to add, strongest first. Together they close no cycle.

        One missing edge fails the claims of its ends' relatives too, and one of those can be the
        strongest. So the leading pairs compete to leave the least behind, and what the winner
        explains is not listed.
        """
        graph = self._graph.copy()
        violations = pending = self.find(graph)

        def find_with(edge: tuple[str, str]) -> list[Violation]:
            graph.add_edge(*edge)
            left = self.find(graph)
            graph.remove_edge(*edge)
            return left

        for _ in range(_MAX_EXPLANATIONS):
            outcomes = {
                (parent, child): find_with((parent, child))
                for column, other, *_ in pending[:_RIVALS]
                for parent, child in ((other, column), (column, other))
                if not nx.has_path(graph, child, parent)
            }
            if not outcomes:
                break
            winner = min(outcomes, key=lambda edge: sum(v.effect_size**2 for v in outcomes[edge]))
            graph.add_edge(*winner)
            left = {found.pair for found in outcomes[winner]}
            pending = [found for found in pending if found.pair in left]

        kept = {found.pair for found in pending} | set(map(frozenset, graph.edges))
        position = {node: index for index, node in enumerate(nx.topological_sort(graph))}
        return [
            found
            if position[found.other] < position[found.column]
            else found._replace(column=found.other, other=found.column)
            for found in violations
            if found.pair in kept
        ]


def check_graph(
    data: Data,
    graph: GraphSource,
    metadata: Any = None,
    *,
    table_name: str | None = None,
    alpha: float = ALPHA,
    min_effect_size: float = MIN_EFFECT_SIZE,
) -> pd.DataFrame:
    """List the edges that a graph lacks, and those that the data does not support.

    Args:
        data: The table, as a frame or as ``{table_name: frame}``.
        graph: The graph, in any form that ``Metadata.set_causal_graph`` takes.
        metadata: SDV metadata. Without it, the cells say which columns are numbers.
        table_name: The table, if there are several.
        alpha: The accepted chance that a true graph is said to lack any edge.
        min_effect_size: A weaker dependence is not reported, however certain it is.

    Returns:
        One row per finding, with the columns ``finding``, ``parent``, ``child``, ``given``,
        ``effect_size`` and ``p_value``. First come the rows whose ``finding`` is
        ``'missing edge'``, strongest first: the pair is dependent given those columns, though
        the graph says otherwise. Their p-values are corrected for the number of tests. Then
        comes each ``'unsupported edge'``: the child shows no dependence on that parent given
        its others. An empty frame means that the graph passes.
    """
    if not 0 < alpha < 1 or not 0 <= min_effect_size <= 1:
        raise ValueError('alpha and min_effect_size must lie between 0 and 1.')
    frame, table = resolve_table(data, metadata, table_name)
    dag = read_graph(graph, table['columns'])
    validate_graph(dag, table)
    tester = IndependenceTester(frame, table, dag)
    suggestions = ViolationFinder(dag, tester, alpha, min_effect_size).suggest_edges()
    dependences = tester.test(implied_dependences(dag))
    unsupported = dependences[dependences['p_value'] >= alpha]
    findings = [
        *((MISSING_EDGE, *row) for row in suggestions),
        *((UNSUPPORTED_EDGE, *row) for row in unsupported.sort_values('effect_size').to_numpy()),
    ]
    report = pd.DataFrame(
        findings, columns=['finding', 'child', 'parent', 'given', 'p_value', 'effect_size']
    ).astype({'p_value': float, 'effect_size': float})
    return report[['finding', 'parent', 'child', 'given', 'effect_size', 'p_value']]
