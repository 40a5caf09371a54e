"""A table of edges, one to a row, as a spreadsheet or R saves it."""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from sdv_causal.errors import CausalGraphError
from sdv_causal.graph.io.building import GraphBuilder
from sdv_causal.graph.io.lines import error_at, on_line, skip_prose
from sdv_causal.graph.io.marks import ANSWERED_KEYS, ANSWERS, ARROW_OF_TYPE, ARROWS
from sdv_causal.graph.validation import validate_size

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
_ROW_NUMBERS = ('', 'id', 'index', 'unnamed: 0')
_ARROW_LIKE = re.compile(r'[<o@]?[-=]++[>o@]|<[-=]++')


class _Row(NamedTuple):
    line: int
    cells: Sequence[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def has_arrow_cell(self) -> bool:
        return len(self.filled) > 2 and self.filled[1] in ARROWS

    @property
    def keys(self) -> list[str]:
        return [cell.casefold() for cell in self.cells]

    @property
    def ends(self) -> tuple[str, str] | None:
        """The words for parent and child, if this row could be a header."""
        keys = self.keys
        is_chain = any('->' in key or '<-' in key for key in keys)
        return next((pair for pair in _HEADERS if set(pair) <= set(keys) and not is_chain), None)


def _split(text: str, separator: str, strict: bool = False) -> list[_Row]:
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    try:
        rows = [_Row(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise error_at(reader.line_num, f'This is not valid CSV: {error}.') from error
    return [row for row in rows if row.filled]


def is_table(text: str) -> bool:
    """Return whether ``text`` has a table's header, or arrows in cells of their own."""
    starts = (_split(text[:_PREVIEW], separator) for separator in _SEPARATORS)
    return any(row.ends or row.has_arrow_cell for rows in starts for row in rows)


def _find_header(rows: Sequence[_Row], builder: GraphBuilder) -> int | None:
    """Return the header's position. Below an edge, the words of a header are names of columns."""
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        if row.ends:
            return index
        may_be_names = not builder.knows_columns or any(map(builder.is_column, row.filled))
        if row.has_arrow_cell or (len(row.filled) == 2 and may_be_names):
            break
    return None


def _is_pair_of_columns(row: _Row, builder: GraphBuilder) -> bool:
    return len(row.filled) == 2 and all(map(builder.is_column, row.filled))


def _read_marks(row: _Row, keys: Sequence[str], ends: Sequence[str]) -> dict[str, str]:
    """Return what the other cells say about a row's edge."""
    marks = {}
    for place, word in enumerate(row.keys):
        key = keys[place] if place < len(keys) else ''
        if not word or key in ends or (place == 0 and key in _ROW_NUMBERS):
            continue
        if word in ARROW_OF_TYPE:
            marks['type'] = word
        elif not key:
            raise CausalGraphError(f'{row.cells[place][:40]!r} is in a cell that has no header.')
        elif _ARROW_LIKE.fullmatch(word) or (key == 'type' and word != 'directed'):
            raise CausalGraphError(
                f'{row.cells[place][:40]!r} is not a type of edge. Write directed or undirected.'
            )
        elif key in ANSWERED_KEYS:
            marks[key] = word
        elif ANSWERS.get(word) is False and key not in _ROW_NUMBERS:
            raise CausalGraphError(
                f'{key!r} is {row.cells[place]!r}, which may mean that there is no edge. Delete'
                ' that row, or that column.'
            )
    return marks


def _add_labelled(header: _Row, rows: Sequence[_Row], builder: GraphBuilder) -> None:
    keys, ends = header.keys, header.ends or ()
    for key in (*ends, *ANSWERED_KEYS):
        if keys.count(key) > 1:
            raise error_at(header.line, f'The header has {key!r} twice. Keep one.')
    places = [keys.index(end) for end in ends]
    # Joined files repeat their header.
    rows = [row for row in rows if row.keys != keys or _is_pair_of_columns(row, builder)]
    pairs = [tuple((*row.cells, *[''] * len(keys))[place] for place in places) for row in rows]
    # bnlearn writes an undirected edge once in each direction.
    two_way = set(pairs) if [key for key in keys if key] == ['from', 'to'] else set()
    for row, (parent, child) in zip(rows, pairs, strict=True):
        with on_line(row.line):
            marks = _read_marks(row, keys, ends)
            if parent and child:
                builder.add_edge(parent, child, '--' if (child, parent) in two_way else '->', marks)
            elif (parent or child) and not marks:
                builder.add_node(parent or child)
            else:
                raise CausalGraphError('The row lacks a parent or a child.')


def _add_unlabelled(row: _Row, builder: GraphBuilder) -> None:
    cells = row.filled
    if len(cells) == 2:
        builder.add_edge(cells[0], cells[1])
    elif len(cells) == 3 and row.has_arrow_cell:
        builder.add_edge(cells[0], cells[2], cells[1])
    else:
        raise CausalGraphError(
            f'{", ".join(cells)[:80]!r} is not a parent and a child. A table of edges with a title'
            " or other columns needs the header 'parent,child'. The other formats are arrows, DOT,"
            " dagitty, Tetrad text, bnlearn's model string and JSON."
        )


def _refuse_doubtful_header(row: _Row, builder: GraphBuilder) -> None:
    if _is_pair_of_columns(row, builder):
        other = 'from,to' if row.ends == _HEADERS[0] else 'parent,child'
        raise error_at(
            row.line,
            f'{", ".join(row.filled)!r} may be a header or an edge, since the table has columns'
            f' of these names. Use the header {other!r}.',
        )


def _add_rows(rows: Sequence[_Row], builder: GraphBuilder) -> None:
    index = _find_header(rows, builder)
    if index is None:
        for row in rows:
            with on_line(row.line):
                _add_unlabelled(row, builder)
        return
    for row in rows[:index]:
        skip_prose(' '.join(row.cells), row.line)
    _refuse_doubtful_header(rows[index], builder)
    _add_labelled(rows[index], rows[index + 1 :], builder)


def add_frame(frame: pd.DataFrame, builder: GraphBuilder) -> None:
    """Add the edges in ``frame`` to ``builder``. Lines count as in its CSV file."""
    validate_size(0, len(frame))
    header = _Row(1, [str(name) for name in frame.columns])
    cells = frame.convert_dtypes().astype('string').fillna('').to_numpy().tolist()
    rows = [_Row(line, row) for line, row in enumerate(cells, start=2) if any(row)]
    if header.ends:
        _add_labelled(header, rows, builder)
        return
    if not isinstance(frame.columns, pd.RangeIndex):
        # pandas takes the first edge of a file for its header.
        _refuse_doubtful_header(header, builder)
    _add_rows(rows, builder)


def parse(text: str, builder: GraphBuilder) -> None:
    """Add the graph in ``text`` to ``builder``."""

    def fit(separator: str) -> tuple[bool, bool, int]:
        rows = _split(text[:_PREVIEW], separator)
        return (
            any(row.ends for row in rows),
            any(row.has_arrow_cell for row in rows),
            sum(len(row.filled) == 2 for row in rows),
        )

    _add_rows(_split(text, max(_SEPARATORS, key=fit), strict=True), builder)
