"""What makes a causal graph usable: no cycle, a bounded size, and modelled columns as nodes."""

import difflib
from collections.abc import Iterable
from unicodedata import normalize

import networkx as nx

from sdv_causal.errors import CausalGraphError
from sdv_causal.tables import TableMetadata, get_keys, modelled_columns

MAX_NODES = 5_000
MAX_EDGES = 50_000
MAX_DEPTH = 6
_MAX_PROBLEMS_SHOWN = 10


def validate_size(num_nodes: int, num_edges: int) -> None:
    """Raise if a graph of this size is past the limits."""
    for count, limit, things in (num_nodes, MAX_NODES, 'nodes'), (num_edges, MAX_EDGES, 'edges'):
        if count > limit:
            raise CausalGraphError(
                f'The causal graph has more than {limit:,} {things}, which is the limit. Declare a'
                ' graph over the columns that matter: the others are still synthesized.'
            )


def validate_depth(depth: int) -> None:
    """Raise if a graph file nests its braces this deep."""
    if depth > MAX_DEPTH:
        raise CausalGraphError(f'The graph nests braces more than {MAX_DEPTH} deep. Flatten it.')


def validate_acyclic(graph: nx.DiGraph, subject: str = 'The causal graph') -> None:
    """Raise, with the cycle as a path, if the graph has one."""
    if nx.is_directed_acyclic_graph(graph):
        return
    cycle = [parent for parent, _ in nx.find_cycle(graph)]
    path = ' -> '.join([*cycle, cycle[0]])
    raise CausalGraphError(f'{subject} has a cycle: {path}. Remove or reverse one of these edges.')


def _fold(name: str) -> str:
    return normalize('NFKC', name).casefold()


def _describe_unknown(name: str, table: TableMetadata) -> str:
    by_folded = {_fold(column): column for column in table['columns']}
    message = f'{name!r} is not a column of the table.'
    for nearest in difflib.get_close_matches(_fold(name), by_folded, n=1, cutoff=0):
        message += f' The nearest column name is {by_folded[nearest]!r}.'
        if nearest == _fold(name):
            message += ' It differs only in letter case or Unicode form.'
    return message


def _describe_unmodelled(name: str, table: TableMetadata) -> str:
    update = f"metadata.update_column({name!r}, sdtype='categorical') (or 'numerical')"
    if name in get_keys(table):
        is_alternate = name in table.get('alternate_keys', [])
        release = (
            'take it out of alternate_keys'
            if is_alternate
            else 'call metadata.remove_primary_key()'
        )
        reason, cure = 'it is a key', f'{release}, then call {update}'
    else:
        sdtype = table['columns'][name]['sdtype']
        what = 'an id' if sdtype == 'id' else f'PII (sdtype {sdtype!r})'
        reason, cure = f'it is {what}', f'call {update}'
    return (
        f'{name!r} is not modelled: {reason}, so SDV makes up its values. Leave it out, or {cure}.'
    )


def validate_columns(
    names: Iterable[str], table: TableMetadata, subject: str, cure_for_unknown: str = ''
) -> None:
    """Raise unless each name is a column that SDV models.

    Args:
        names: The column names to look up.
        table: The table's metadata, as a dict.
        subject: What holds the names, to begin the message.
        cure_for_unknown: A last line for the message, if a name is no column at all.
    """
    modelled = modelled_columns(table)
    wrong = [name for name in dict.fromkeys(names) if name not in modelled]
    if not wrong:
        return
    lines = [
        _describe_unmodelled(name, table)
        if name in table['columns']
        else _describe_unknown(name, table)
        for name in wrong[:_MAX_PROBLEMS_SHOWN]
    ]
    if len(wrong) > _MAX_PROBLEMS_SHOWN:
        lines.append(f'... and {len(wrong) - _MAX_PROBLEMS_SHOWN} more.')
    if cure_for_unknown and any(name not in table['columns'] for name in wrong):
        lines.append(cure_for_unknown)
    raise CausalGraphError('\n'.join([f'{subject} does not fit the table:', *lines]))


def validate_graph(graph: nx.DiGraph, table: TableMetadata) -> None:
    """Raise ``CausalGraphError`` unless the graph is a DAG over columns that SDV models.

    Args:
        graph: The causal graph.
        table: The table's metadata, as a dict.
    """
    validate_size(len(graph), graph.number_of_edges())
    validate_acyclic(graph)
    validate_columns(
        graph,
        table,
        'The causal graph',
        'Correct the name. If the column was dropped with remove_column, the graph is stale: call'
        ' set_causal_graph with a graph that omits it, or remove_causal_graph. A latent variable'
        ' cannot be a node.',
    )
