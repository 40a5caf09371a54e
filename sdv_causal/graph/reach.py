"""Causal graphs whose nodes may be earlier rows, as 'dose[t-1]', or parents, as 'patients.age'."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import networkx as nx

from sdv_causal.errors import CausalGraphError
from sdv_causal.graph.validation import validate_graph
from sdv_causal.tables import modelled_columns

MAX_LAG = 12
_LAG = re.compile(r'(.+)\[t-([1-9]\d*)\]', re.DOTALL)

Schema = Mapping[str, Any]  # as ``Metadata.to_dict`` returns it


def split_lag(node: str, columns: Collection[str]) -> tuple[str, int]:
    """Return the column that a node speaks of, and how many rows back."""
    match = None if node in columns else _LAG.fullmatch(node)
    return (match[1], int(match[2])) if match and match[1] in columns else (node, 0)


def find_depth(graph: nx.DiGraph | None, columns: Collection[str]) -> int:
    return max([1, *(split_lag(node, columns)[1] for node in graph or ())])


def list_parents(schema: Schema, name: str) -> list[tuple[str, str, str]]:
    """Return each foreign key, its table, and the prefix of that table's columns."""
    pairs = [
        (each['child_foreign_key'], each['parent_table_name'])
        for each in schema.get('relationships', ())
        if each['child_table_name'] == name
    ]
    uses = Counter(parent for _, parent in pairs)
    return [(key, parent, f'{key if uses[parent] > 1 else parent}.') for key, parent in pairs]


def list_inherited(schema: Schema, name: str) -> dict[str, tuple[str, str]]:
    """Return the table and the column behind each node that names an ancestor's column."""
    found: dict[str, tuple[str, str]] = {}
    for _, parent, prefix in list_parents(schema, name):
        columns = modelled_columns({'columns': {}, **schema['tables'][parent]})
        found |= list_inherited(schema, parent)
        found |= {prefix + column: (parent, column) for column in columns}
    return found


def list_times(schema: Schema, name: str) -> list[str]:
    """Return the columns that could order a table's rows under their parent."""
    table = schema['tables'][name]
    if table.get('sequence_index'):
        return [table['sequence_index']]
    columns = table.get('columns', {}) if list_parents(schema, name) else {}
    return [column for column in columns if columns[column]['sdtype'] == 'datetime']


def validate_reach(graph: nx.DiGraph, schema: Schema, name: str) -> None:
    """Raise unless the graph fits a table, its earlier rows and its ancestors."""
    table = {'columns': {}, **schema['tables'][name]}
    own = table['columns']
    others = {
        node: schema['tables'][parent]['columns'][column]
        for node, (parent, column) in list_inherited(schema, name).items()
    }
    for node in graph:
        column, lag = split_lag(node, own)
        if lag and not (table.get('sequence_key') or list_times(schema, name)):
            raise CausalGraphError(
                f'The causal graph names {node!r}, but the rows of table {name!r} have no order.'
                ' Call metadata.set_sequence_key first.'
            )
        if lag > MAX_LAG:
            raise CausalGraphError(f'{node!r} looks too far back: the limit is {MAX_LAG} rows.')
        if lag:
            others[node] = own[column]
    validate_graph(graph, {**table, 'columns': others | own})
    for parent, child in graph.edges:
        if child not in own:
            raise refuse_edge(parent, child)


def refuse_edge(parent: str, child: str) -> CausalGraphError:
    return CausalGraphError(
        f'The edge {parent} -> {child} points backwards: parents, context columns, earlier rows and'
        " the time are settled before a row's other columns. Remove or reverse it."
    )
