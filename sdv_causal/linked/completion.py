"""Adding to a graph the edges that the data clearly need, from the past and within a row."""

import warnings
from collections.abc import Sequence
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd

from sdv_causal.graph.completion import complete_graph, list_added_edges
from sdv_causal.linked.cells import Cells, hidden, is_hidden
from sdv_causal.tables import infer_table_metadata

_NOW = hidden('now')


def complete_row(graph: nx.DiGraph, own: Cells, past: Cells) -> nx.DiGraph:
    """Return the graph with more edges into a row's ``own`` columns."""
    if not own:
        return graph
    past = {name: column for name, column in past.items() if len(pd.unique(column)) > 1}
    frame = pd.DataFrame(past | own)
    # A column of noise stands between the two, so that edges point forwards and are all tested.
    frame[_NOW] = np.random.default_rng(0).random(len(frame))
    whole = nx.DiGraph()
    whole.add_edges_from(combinations([*past, _NOW], 2), oriented=True)
    whole.add_edges_from(((_NOW, name) for name in own), oriented=True)
    whole.add_edges_from(edge for edge in graph.in_edges(own, data=True) if edge[0] in frame)
    whole = complete_graph(whole, frame, infer_table_metadata(frame))
    complete = graph.copy()
    complete.add_edges_from(
        edge
        for edge in whole.edges(data=True)
        if edge[2].get('added') and not graph.has_edge(*edge[:2])
    )
    return complete


def merge_graphs(declared: nx.DiGraph, completed: Sequence[nx.DiGraph], name: str) -> nx.DiGraph:
    """Return one graph to show, without the columns that we derive, and say what it gained."""
    merged, gained = declared.copy(), nx.DiGraph()
    for graph in completed:
        for parent, child, marks in graph.edges(data=True):
            is_known = merged.has_edge(parent, child) or is_hidden(parent)
            if not is_known and parent not in nx.descendants(merged, child):
                merged.add_edge(parent, child, **marks)
                gained.add_edge(parent, child, **marks)
    if added := list_added_edges(gained):
        warnings.warn(
            f'Table {name!r} needs edges that its causal graph lacks, so fit added {len(added)}:'
            f' {", ".join(added)}. An intervention that depends on the direction of an edge written'
            ' with -- is refused until you declare it.',
            stacklevel=2,
        )
    return merged
