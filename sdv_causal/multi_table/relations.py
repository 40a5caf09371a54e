"""How a database's tables hang together: their order, their foreign keys and their subjects."""

from collections.abc import Collection, Mapping
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from sdv.errors import InvalidDataError, SynthesizerInputError

from sdv_causal.graph.reach import Schema, list_parents, list_times
from sdv_causal.linked.codec import to_cells
from sdv_causal.linked.table import Drawn, Link
from sdv_causal.tables import get_keys, modelled_columns, to_numbers

Tables = Mapping[str, pd.DataFrame]
_MAX_UNDECLARED_LENGTH = 2000
_MAX_LOOKUP_LEVELS = 30


def relate(schema: Schema) -> nx.DiGraph:
    """Return the tables, with an edge from each parent to each child."""
    graph = nx.DiGraph()
    graph.add_nodes_from(schema['tables'])
    for each in schema['relationships']:
        graph.add_edge(each['parent_table_name'], each['child_table_name'])
    return graph


def validate_roles(schema: Schema, subject: str | None, lookups: Collection[str]) -> None:
    for name in [*lookups, *([] if subject is None else [subject])]:
        if name not in schema['tables']:
            raise SynthesizerInputError(
                f'There is no table {name!r}. Choose subject_table and lookup_tables from'
                f' {list(schema["tables"])}.'
            )
    if subject in lookups:
        raise SynthesizerInputError(f'Table {subject!r} cannot be both public and the subjects.')
    for name, table in schema['tables'].items():
        parents = list_parents(schema, name)
        keys = [key for key, _, _ in parents]
        for key, parent, _ in parents:
            if keys.count(key) > 1:
                raise SynthesizerInputError(
                    f'Column {key!r} of table {name!r} is a foreign key to several tables, which is'
                    ' not supported. Keep one of those relationships.'
                )
            if name in lookups and parent not in lookups:
                raise SynthesizerInputError(
                    f'Lookup table {name!r} would publish real keys of {parent!r} in {key!r}.'
                    f' Add {parent!r} to lookup_tables, or take {name!r} out.'
                )
            if name not in lookups and parent in lookups and key in get_keys(table):
                raise SynthesizerInputError(
                    f'Table {name!r} has one row for each of the lookup table {parent!r}, which is'
                    ' not supported. Put both in lookup_tables, or neither.'
                )
        private = [key for key, parent, _ in parents if parent not in lookups]
        if name not in lookups and table.get('sequence_key') not in (None, *private):
            raise SynthesizerInputError(
                f'The sequence key {table["sequence_key"]!r} of table {name!r} must be a foreign'
                ' key, and not to a lookup table. Add a table with a row for each sequence.'
            )


def locate_parents(schema: Schema, data: Tables) -> dict[str, dict[str, np.ndarray]]:
    """Return the position of each row's parent, or -1, by table and foreign key."""
    primary = {name: table.get('primary_key') for name, table in schema['tables'].items()}
    faults = [
        f'Table {name!r}: its primary key {key!r} is repeated or missing in {count:,} rows. Drop'
        ' those rows, or give each a key of its own.'
        for name, key in primary.items()
        if key and (count := (data[name][key].duplicated() | data[name][key].isna()).sum())
    ]
    found: dict[str, dict[str, np.ndarray]] = {name: {} for name in primary}
    for name in () if faults else primary:
        for key, parent, _ in list_parents(schema, name):
            keys = pd.Index(data[parent][primary[parent]].astype(object))
            found[name][key] = rows = keys.get_indexer(data[name][key].astype(object))
            if count := ((rows < 0) & data[name][key].notna()).sum():
                faults.append(
                    f'Table {name!r}: in {count:,} rows, foreign key {key!r} names no row of'
                    f' {parent!r}. Remove them with sdv.utils.drop_unknown_references, or set the'
                    ' key to missing.'
                )
    if faults:
        raise InvalidDataError(faults)
    return found


def choose_subject_table(schema: Schema, data: Tables, lookups: Collection[str]) -> str | None:
    graph = relate(schema)
    parents = [name for name in graph if graph.out_degree(name) and name not in lookups]
    return max(parents, key=lambda name: len(data[name]), default=None)


def make_links(
    schema: Schema, name: str, data: Tables, subject: str | None, lookups: Collection[str]
) -> list[Link]:
    """The main parent is the one that orders the rows, or else the nearest to the subject."""
    table, graph = schema['tables'][name], relate(schema)
    links = [
        Link(key, parent, prefix, 'lookup' if parent in lookups else 'matched')
        for key, parent, prefix in list_parents(schema, name)
    ]

    def rank(link: Link) -> tuple[Any, ...]:
        return (
            link.key == table.get('sequence_key'),
            subject is not None and nx.has_path(graph, subject, link.parent),
            link.key in get_keys(table),
            data[name][link.key].count(),
            len(data[link.parent]),
        )

    if main := max((each for each in links if each.role == 'matched'), key=rank, default=None):
        main.role = 'main'
    return links


def choose_time(schema: Schema, name: str, frame: pd.DataFrame, parents: np.ndarray) -> str | None:
    """Return the declared time column or, among several siblings, the first complete date."""
    times = list_times(schema, name)
    if declared := schema['tables'][name].get('sequence_index'):
        if frame[declared].hasnans:
            fault = f'Table {name!r}: its sequence index {declared!r} has missing cells.'
            raise InvalidDataError([f'{fault} Fill them in, or drop those rows.'])
        return declared
    longest = np.bincount(parents[parents >= 0]).max(initial=0)
    complete = (column for column in times if not frame[column].hasnans)
    return next(complete, None) if 1 < longest <= _MAX_UNDECLARED_LENGTH else None


def read_lookups(schema: Schema, frames: Tables) -> dict[str, Drawn]:
    """Return what children read of the public tables: numbers, and categories of few levels."""
    found: dict[str, Drawn] = {}
    for name in (name for name in nx.topological_sort(relate(schema)) if name in frames):
        table, frame = schema['tables'][name], frames[name]
        found[name] = drawn = Drawn(len(frame), {})
        for column, kind in modelled_columns(table).items():
            if kind == 'number':
                drawn.cells[column] = to_numbers(frame[column], table['columns'][column])
            elif frame[column].nunique() <= _MAX_LOOKUP_LEVELS:
                drawn.cells[column] = to_cells(frame[column], is_number=False)
        for key, parent, prefix in list_parents(schema, name):
            keys = pd.Index(frames[parent][schema['tables'][parent]['primary_key']])
            link = Link(key, parent, prefix, 'lookup')
            drawn.context |= found[parent].hand_down(link, keys.get_indexer(frame[key]))
    return found
