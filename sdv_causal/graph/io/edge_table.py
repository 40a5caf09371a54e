"""A table of edges, one to a row, as a spreadsheet or R saves it."""

import csv
import io
from collections.abc import Sequence

import pandas as pd

from sdv_causal.graph.io.building import ARROWS, GraphBuilder
from sdv_causal.graph.validation import CausalGraphError, validate_size

Rows = Sequence[Sequence[str]]

_SEPARATORS = ',;\t|'
_PREVIEW = 10_000  # characters, enough to tell the layout
_MAX_TITLE_ROWS = 30
_HEADERS = (
    ('parent', 'child'),
    ('from', 'to'),
    ('source', 'target'),
    ('cause', 'effect'),
    ('tail', 'head'),
    ('src', 'dst'),
    ('node1', 'node2'),
)
_ORIENTED = {
    'true': True,
    '1': True,
    'yes': True,
    '': True,
    'false': False,
    '0': False,
    'no': False,
}
_ARROW_OF_TYPE = {'undirected': '--', 'bidirected': '<->'} | {arrow: arrow for arrow in ARROWS}


def _split(text: str, separator: str, strict: bool = False) -> Rows:
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    try:
        return [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise CausalGraphError(f'Line {reader.line_num} is not valid CSV: {error}.') from error


def _find_header(rows: Rows) -> tuple[int, dict[str, int]] | None:
    """Return the header's row, and where it puts 'parent', 'child' and perhaps 'oriented'."""
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        places = {cell.casefold(): place for place, cell in enumerate(row)}
        for parent, child in _HEADERS:
            if parent in places and child in places:
                return index, places | {'parent': places[parent], 'child': places[child]}
    return None


def _has_arrow_cell(rows: Rows) -> bool:
    return any(len(row) > 2 and row[1] in ARROWS for row in rows)


def is_table(text: str) -> bool:
    """Return whether ``text`` has a table's header, or arrows in cells of their own."""
    starts = (_split(text[:_PREVIEW], separator) for separator in _SEPARATORS)
    return any(_find_header(rows) or _has_arrow_cell(rows) for rows in starts)


def _add_labelled(row: Sequence[str], line: int, places: dict[str, int], to: GraphBuilder) -> None:
    cells = dict(enumerate(row))
    parent, child = cells.pop(places['parent'], ''), cells.pop(places['child'], '')
    if not (parent and child):
        if parent or child:
            to.add_node(parent or child)
        elif any(row):
            raise CausalGraphError(f'Line {line} of the table of edges has no parent and no child.')
        return
    mark = cells.get(places.get('oriented', -1), '')
    if mark.casefold() not in _ORIENTED:
        raise CausalGraphError(f"Line {line} has {mark!r} under 'oriented'. Write true or false.")
    types = [cell.casefold() for cell in cells.values() if cell.casefold() in _ARROW_OF_TYPE]
    if types:
        to.add_arrow(parent, _ARROW_OF_TYPE[types[0]], child)
    else:
        to.add_edge(parent, child, _ORIENTED[mark.casefold()])


def _add_unlabelled(row: Sequence[str], line: int, builder: GraphBuilder) -> None:
    cells = [cell for cell in row if cell]
    if len(cells) == 2:
        builder.add_edge(cells[0], cells[1])
    elif len(cells) == 3 and cells[1] in ARROWS:
        builder.add_arrow(*cells)
    elif cells:
        raise CausalGraphError(
            f'Line {line} of the graph, {", ".join(cells)[:80]!r}, is not a parent and a child.'
            " A table of edges with a title or other columns needs the header 'parent,child'."
            ' The other formats are DOT, dagitty and Tetrad text.'
        )


def _add_rows(rows: Rows, builder: GraphBuilder) -> None:
    """Add the edges in ``rows`` to ``builder``. Whatever is above a header is a title."""
    header = _find_header(rows)
    for index, row in enumerate(rows):
        if header is None:
            _add_unlabelled(row, index + 1, builder)
        elif index > header[0] and row != rows[header[0]]:
            _add_labelled(row, index + 1, header[1], builder)


def add_frame(frame: pd.DataFrame, builder: GraphBuilder) -> None:
    """Add the edges in ``frame`` to ``builder``."""
    validate_size(0, len(frame))
    header = [str(name) for name in frame.columns]
    cells = frame.convert_dtypes().astype('string').fillna('').to_numpy().tolist()
    _add_rows([header, *cells] if _find_header([header]) else cells, builder)


def parse(text: str, builder: GraphBuilder) -> None:
    """Add the graph in ``text`` to ``builder``."""

    def fit(rows: Rows) -> tuple[bool, bool, int]:
        num_pairs = sum(sum(map(bool, row)) == 2 for row in rows)
        return _find_header(rows) is not None, _has_arrow_cell(rows), num_pairs

    separator = max(_SEPARATORS, key=lambda separator: fit(_split(text[:_PREVIEW], separator)))
    _add_rows(_split(text, separator, strict=True), builder)
