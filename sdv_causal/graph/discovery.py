"""Discover a causal graph from a table."""

from collections.abc import Iterable
from typing import Any

import networkx as nx
import pandas as pd
from tqdm.auto import tqdm

from sdv_causal.graph.completion import complete_graph
from sdv_causal.graph.equivalence import get_equivalence_class
from sdv_causal.graph.inputs import resolve_table
from sdv_causal.graph.orientation import split_edges
from sdv_causal.graph.search.greedy import Search
from sdv_causal.graph.search.knowledge import Knowledge, to_names
from sdv_causal.graph.search.scoring import Score
from sdv_causal.graph.statistics.features import FeatureTable
from sdv_causal.graph.validation import validate_columns
from sdv_causal.tables import Data, TableMetadata, modelled_columns

MAX_COLUMNS = 1_000
_MAX_ROWS = 50_000
_MAX_CELLS = 3_000_000


def discover_graph(
    data: Data,
    metadata: Any = None,
    *,
    required_edges: Iterable[Any] | None = None,
    forbidden_edges: Iterable[Any] | None = None,
    tiers: Iterable[Any] | None = None,
    max_parents: int | None = None,
    columns: Iterable[Any] | None = None,
    table_name: str | None = None,
    verbose: bool = False,
) -> nx.DiGraph:
    """Find a causal graph by Greedy Equivalence Search.

    The result assumes that no common cause of two columns is absent from the table.

    Args:
        data: The table, as a frame or as ``{table_name: frame}``.
        metadata: SDV metadata, whose keys and PII are left out. Without it, the cells say which
            columns are numbers.
        required_edges: ``(parent, child)`` pairs that the graph must have.
        forbidden_edges: ``(parent, child)`` pairs that it must not have. The reverse may appear.
        tiers: Lists of columns, earliest first. No edge points to an earlier tier.
        max_parents: The most parents that a column may have.
        columns: The columns to use. By default, all that SDV models.
        table_name: The table, if there are several.
        verbose: Whether to show progress.

    Returns:
        A DAG. Each edge has a boolean ``oriented``, which is false if the reverse edge would fit
        the data and the knowledge equally well.

    Raises:
        CausalGraphError: If the knowledge contradicts itself, or names an unusable column.
    """
    frame, table = resolve_table(data, metadata, table_name)
    chosen = list(modelled_columns(table)) if columns is None else to_names(columns)
    validate_columns(chosen, table, 'columns')
    names = sorted(set(chosen))
    if not 0 < len(names) <= MAX_COLUMNS:
        raise ValueError(
            f'Discovery takes 1 to {MAX_COLUMNS:,} modelled columns, and was given {len(names):,}.'
            ' Choose them with the columns argument.'
        )
    knowledge = Knowledge(names, table, required_edges, forbidden_edges, tiers, max_parents)
    score = Score(FeatureTable(frame, table, names, min(_MAX_ROWS, _MAX_CELLS // len(names))))
    with tqdm(desc='Searching for a graph', unit=' moves', disable=not verbose) as progress:
        search = Search(score, knowledge, progress.update)
        search.run()
    graph = nx.DiGraph()
    graph.add_nodes_from(chosen)
    for parent, child in sorted(search.edges):
        graph.add_edge(names[parent], names[child], oriented=parent in search.graph.parents[child])
    return graph


def discover_around(
    declared: nx.DiGraph | None,
    frame: pd.DataFrame,
    table: TableMetadata,
    *,
    completes: bool = True,
    verbose: bool = False,
) -> nx.DiGraph:
    """Discover a graph over every modelled column that keeps the declared edges as they are.

    The search prefers a sparse graph, which would cost a synthesizer some of the dependence in
    the table, so by default it is completed. Each edge that was not declared has ``added=True``.
    """
    if not modelled_columns(table):
        return nx.DiGraph()
    declared = declared or nx.DiGraph()
    found = discover_graph(frame, table, required_edges=declared.edges, verbose=verbose)
    graph = complete_graph(found, frame, table, verbose) if completes else found
    # A direction may have rested on the absence of an edge that is now there.
    known, _ = split_edges(declared)
    compelled = get_equivalence_class(graph, list(graph.edges), known.has_edge).parents
    for parent, child, marks in graph.edges(data=True):
        if declared.has_edge(parent, child):
            marks.update(declared.edges[parent, child])
        else:
            marks.update(oriented=marks['oriented'] and parent in compelled[child], added=True)
    return graph
