"""Read a causal graph from whatever the user has: Python objects, a file or pasted text."""

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

import networkx as nx
import pandas as pd

from sdv_causal.errors import CausalGraphError
from sdv_causal.graph.io import arrows, bnlearn, edge_table, objects, tetrad
from sdv_causal.graph.io.building import GraphBuilder
from sdv_causal.graph.io.lines import error_at
from sdv_causal.graph.serialization import add_entry, is_entry

GraphSource: TypeAlias = (
    nx.Graph | pd.DataFrame | Mapping[Any, Any] | Iterable[Any] | str | os.PathLike[str]
)

MAX_TEXT_LENGTH = 2_000_000
_ARROW = re.compile('->|<-|--|[→←↔]')
_JSON = re.compile(r'\s*+(?:\[\s*+[\[\]{"]|\{\s*+(?:\}|"(?:[^"\\]|\\.)*+"\s*+:))')


def _read_file(path: str | os.PathLike[str]) -> str:
    advice = f'{os.fspath(path)!r} is not UTF-8 text. Save it so (in Excel, as "CSV UTF-8").'
    try:
        with open(path, encoding='utf-8-sig') as file:
            text = file.read(MAX_TEXT_LENGTH + 1)
    except UnicodeError as error:
        raise CausalGraphError(advice) from error
    except OSError as error:
        raise CausalGraphError(
            f'The graph file {os.fspath(path)[:200]!r} cannot be opened: {error.strerror}.'
        ) from error
    if '\0' in text:
        raise CausalGraphError(advice)
    return text


def _is_path(source: str) -> bool:
    looks_like_text = _ARROW.search(source) or re.search(r'[\0\n\r{,;\t|]|^\[.*\]$', source)
    return os.path.isfile(source) or not looks_like_text


def _to_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f'it has the key {key!r} twice')
    return dict(pairs)


def _load_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_to_dict)
    except json.JSONDecodeError as error:
        raise error_at(error.lineno, f'This is not valid JSON: {error.msg}.') from None
    except (RecursionError, ValueError) as error:
        raise CausalGraphError(f'The JSON graph cannot be read: {error}.') from None


def _add_text(text: str, builder: GraphBuilder) -> None:
    if len(text) > MAX_TEXT_LENGTH:
        raise CausalGraphError(
            f'The graph is over {MAX_TEXT_LENGTH:,} characters long, which is the limit. Check'
            ' that this is the graph and not the data.'
        )
    text = re.sub('\r\n?', '\n', text.removeprefix('\ufeff'))
    text = re.sub(r'(?m)^```\w*$', '', text)  # as copied from Markdown
    if _JSON.match(text):
        _add_object(_load_json(text), builder)
    elif bnlearn.START.match(text):
        bnlearn.parse(text, builder)
    elif tetrad.HEADER.search(text):
        tetrad.parse(text, builder)
    elif arrows.find_header(text) or (_ARROW.search(text) and not edge_table.is_table(text)):
        arrows.parse(text, builder)
    else:
        edge_table.parse(text, builder)


def _add_object(source: Any, builder: GraphBuilder) -> None:
    if isinstance(source, nx.Graph):
        objects.add_networkx(source, builder)
    elif isinstance(source, pd.DataFrame):
        edge_table.add_frame(source, builder)
    elif isinstance(source, Mapping):
        (add_entry if is_entry(source) else objects.add_parents)(source, builder)
    elif isinstance(source, Iterable) and not isinstance(source, bytes):
        objects.add_edges(source, builder)
    else:
        raise CausalGraphError(
            'A causal graph is a list of (parent, child) pairs, a {child: [parents]} dict, a'
            f' networkx.DiGraph, a path or text, not {type(source).__name__}.'
        )


def read_graph(source: GraphSource, columns: Collection[str] = ()) -> nx.DiGraph:
    """Return ``source`` as a new DAG whose nodes are strings.

    Each part of the source is used, is known to be decoration, or raises.

    Args:
        source: A list of ``(parent, child)`` pairs, a ``{child: [parents]}`` dict, a networkx or
            pgmpy graph, a frame of edges, or a path or text: arrows, DOT, dagitty, Tetrad,
            bnlearn's model string, JSON or CSV.
        columns: The table's columns, if they are known. They tell an edge from a title or a
            header, and give accents their encoding.

    Returns:
        The DAG. Each edge has a boolean ``oriented``, false where the source gave no direction.

    Raises:
        CausalGraphError: If the source cannot be read whole, or has a cycle, a latent node or a
            bidirected edge.
    """
    builder = GraphBuilder(columns)
    if not isinstance(source, str | os.PathLike):
        _add_object(source, builder)
        return builder.build()
    is_text = isinstance(source, str) and not _is_path(source)
    _add_text(str(source) if is_text else _read_file(source), builder)
    graph = builder.build()
    if not graph:
        raise CausalGraphError('The graph file or text has no nodes and no edges.')
    return graph
