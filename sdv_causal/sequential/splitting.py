"""A flat table of sequences as two linked ones: its subjects, and their rows."""

from collections.abc import Sequence
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd

from sdv_causal.linked.cells import hidden, select, take
from sdv_causal.linked.source import Source
from sdv_causal.linked.table import Link

SUBJECTS, KEY = 'context', hidden('key')


def split_source(
    flat: Source, context: Sequence[str], time: str | None, graph: nx.DiGraph | None
) -> list[Source]:
    """The graph's part among the context columns goes to the subjects."""
    firsts = np.unique(flat.subjects, return_index=True)[1]
    shared = take(select(flat.cells, context), firsts)
    among = nx.DiGraph(graph.subgraph(shared)) if graph else None
    name = SUBJECTS + ' columns' * (flat.name == SUBJECTS)
    subjects = replace(
        flat, name=name, cells=shared, subjects=np.arange(len(firsts)), graph=among or None
    )
    rows = replace(
        flat,
        cells={name: column for name, column in flat.cells.items() if name not in shared},
        links=[Link(KEY, subjects.name, '', 'main')],
        rows={KEY: flat.subjects},
        time=time,
        is_sequence=True,
        is_open=True,
        graph=graph,
    )
    return [subjects, rows]


def find_faults(
    frame: pd.DataFrame, key: str, context: Sequence[str], time: str | None
) -> list[str]:
    """Return what keeps the rows from being sequences."""
    faults = [
        f'Column {name!r} is missing in {frame[name].isna().sum():,} rows, which therefore have no'
        ' place in a sequence. Fill it in, or drop those rows.'
        for name in (key, time)
        if name and frame[name].hasnans
    ]
    counts = frame.groupby(key, observed=True)[list(context)].nunique(dropna=False)
    return faults + [
        f'Context column {name!r} changes within {(counts[name] > 1).sum():,} sequences of {key!r}.'
        ' Give it one value in each, or take it out of context_columns.'
        for name in context
        if (counts[name] > 1).any()
    ]
