"""The user's table and its metadata: given, or detected by SDV and shown."""

import json
import re
import textwrap
import warnings
from argparse import Namespace
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd
from sdv.metadata import Metadata

from sdv_causal.cli import files
from sdv_causal.cli.csv_reading import read_csv
from sdv_causal.cli.messages import note
from sdv_causal.graph.io.marks import ANSWERS
from sdv_causal.tables import TableMetadata, modelled_columns

# The other detected keys hold real values, and would stand in the way of an edited sdtype.
_KEPT_KEYS = ('sdtype', 'datetime_format', 'pii')
_DAY_AND_MONTH = re.compile(r'%[dmy]([-/. ])%[dm]\1%[dyY]')
_ORDERS = ('dmY', 'mdY', 'dmy', 'mdy', 'ymd')
_NUMBER_LIKE = r'\s*[-+]?[$€£]? ?\d[\d.,]*(?: \d{3})* ?[$€£%]?\s*'
_MANY_LEVELS = 30
_MOST = 0.9


class Table(NamedTuple):
    name: str
    frame: pd.DataFrame
    metadata: Metadata


def split_assignments(assignments: Iterable[str], columns: Collection[str]) -> dict[str, str]:
    """Return ``COLUMN=VALUE`` texts as a dict. Either side may itself hold an equals sign."""
    values: dict[str, str] = {}
    for text in assignments:
        names = [name for name in columns if text.startswith(f'{name}=')]
        if not names:
            raise ValueError(f'{text!r} does not begin with one of the columns {list(columns)}.')
        name = max(names, key=len)
        if name in values:
            raise ValueError(f'Column {name!r} is set twice. Keep one value.')
        values[name] = text[len(name) + 1 :]
    return values


def to_value(text: str | None, column: pd.Series | None) -> Any:
    """Return typed text as a value of the column's kind."""
    if text is None or column is None:
        return text
    cells = column.dropna().astype(object).infer_objects()
    try:
        if cells.dtype.kind == 'b':
            return ANSWERS[text.casefold()]
        if cells.dtype.kind in 'iuf':
            return pd.to_numeric(text)
        return pd.to_datetime(text, format='ISO8601') if cells.dtype.kind == 'M' else text
    except (KeyError, ValueError):
        example = {'b': 'true', 'M': '2020-12-31'}.get(cells.dtype.kind, '2.5')
        raise ValueError(
            f'Column {column.name!r} takes a value like {example}, not {text!r}.'
        ) from None


def _load_entry(options: Namespace) -> tuple[str, TableMetadata]:
    try:
        content = json.loads(options.metadata.read_text(encoding='utf-8-sig'))
        tables = Metadata.load_from_dict(content).to_dict()['tables']
    except Exception as error:
        raise ValueError(f"{options.metadata} is not SDV's metadata: {error}") from error
    if len(tables) != 1:
        raise ValueError(f'{options.metadata} must describe one table, not {len(tables)}.')
    return next(iter(tables.items()))


def _list_fitting_formats(cells: pd.Series, formats: Iterable[str]) -> list[str]:
    dates = cells.dropna().drop_duplicates()
    return [
        each
        for each in dict.fromkeys(formats)
        if all(
            pd.to_datetime(part, format=each, errors='coerce', utc=True).notna().all()
            for part in (dates[:1], dates)
        )
    ]


def _reorder(date_format: str) -> list[str]:
    """Return a format with day, month and year in each order that is in use."""
    found = _DAY_AND_MONTH.match(date_format)
    if not found:
        return [date_format]
    return [
        found[1].join(f'%{part}' for part in order) + date_format[found.end() :]
        for order in _ORDERS
    ]


def _settle_dates(
    frame: pd.DataFrame, columns: dict[str, Any], formats: Sequence[str], given: str | None
) -> None:
    """Give each column of written dates its format, or raise if day and month may be swapped."""
    fitting = {}
    for name, column in columns.items():
        if (
            frame[name].dtype == object
            and column['sdtype'] in ('datetime', 'categorical', 'id')
            and frame[name].notna().any()
        ):
            guesses = filter(None, [*formats, column.get('datetime_format')])
            orders = [order for guess in guesses for order in _reorder(guess)]
            fitting[name] = _list_fitting_formats(
                frame[name], filter(None, [given])
            ) or _list_fitting_formats(frame[name], orders)
    settled = {found[0][:8] for found in fitting.values() if len(found) == 1}
    for name, found in fitting.items():
        chosen = [each for each in found if each[:8] in settled] or found
        if len(chosen) > 1:
            raise ValueError(
                f'The dates in column {name!r} can be read in several ways. Pass --date-format as'
                f' {" or ".join(map(repr, chosen))}.'
            )
        if chosen:
            columns[name] = {'sdtype': 'datetime', 'datetime_format': chosen[0]}


def _refuse_spoilt_numbers(cells: pd.Series) -> None:
    """Raise if stray text turned numbers into levels, which would lose their order."""
    levels = cells.dropna().drop_duplicates().astype(str)
    is_number = levels.str.fullmatch(_NUMBER_LIKE)
    is_code = levels[is_number].str.match(r'0\d|\+').any()
    if len(levels) > _MANY_LEVELS and is_number.mean() > _MOST and not is_code:
        example = (
            max(levels, key=lambda text: sum(not letter.isdigit() for letter in text))
            if is_number.all()
            else levels[~is_number].iloc[0]
        )
        raise ValueError(
            f'Column {cells.name!r} holds numbers, and text such as {example!r}. Correct it, or'
            f' pass --missing, --decimal, --thousands or --sdtype {cells.name}=categorical.'
        )


def _detect_entry(frame: pd.DataFrame, formats: Sequence[str], options: Namespace) -> TableMetadata:
    with warnings.catch_warnings(action='ignore'):  # pandas' remarks on SDV's guesses at dates
        entry = Metadata.detect_from_dataframes({'table': frame}).to_dict()['tables']['table']
    columns = entry['columns'] = {
        name: {key: column[key] for key in _KEPT_KEYS if key in column}
        for name, column in entry['columns'].items()
    }
    chosen = split_assignments(options.sdtype, columns)
    open_columns = {
        name: columns[name] for name in columns if chosen.get(name, 'datetime') == 'datetime'
    }
    _settle_dates(frame, open_columns, formats, options.date_format)
    columns |= open_columns
    if columns.get(entry.get('primary_key'), {}).get('sdtype') == 'datetime':
        del entry['primary_key']
    for name, column in open_columns.items():
        cells, sdtype = frame[name], column['sdtype']
        # SDV takes any text that never repeats for a key, but a key has no decimals.
        is_false_key = sdtype == 'id' and cells.astype(str).str.contains('[.,]').any()
        if cells.dtype == object and (sdtype == 'categorical' or is_false_key):
            _refuse_spoilt_numbers(cells)
    return entry


def _show(entry: TableMetadata) -> None:
    modelled, groups = modelled_columns(entry), dict[str, list[str]]()
    for name, column in entry['columns'].items():
        kind = column['sdtype'] + ('' if name in modelled else ', made up')
        spelling = f' ({column["datetime_format"]})' if 'datetime_format' in column else ''
        groups.setdefault(kind, []).append(name + spelling)
    for kind, names in groups.items():
        line = f'  {kind}: {", ".join(names)}'
        note(textwrap.fill(line, 100, subsequent_indent=' ' * 4, max_lines=10))
    note('To change a type, pass --sdtype COLUMN=TYPE, or edit the file from --write-metadata.')


def load_table(options: Namespace) -> Table:
    """Return the table that the options name, with its metadata and graph."""
    path = options.file
    name, entry = (
        _load_entry(options) if options.metadata else (path.name.split('.')[0] or 'table', {})
    )
    as_text = [
        name for name, column in entry.get('columns', {}).items() if 'datetime_format' in column
    ]
    frame, formats = (
        (files.read_parquet(path), []) if files.is_parquet(path) else read_csv(options, as_text)
    )
    if frame.empty:
        raise ValueError(f'{path} has no rows.')
    note(f'Read {len(frame):,} rows and {frame.shape[1]:,} columns from {path}')

    entry = entry or _detect_entry(frame, formats, options)
    columns = entry['columns']
    for column, sdtype in split_assignments(options.sdtype, columns).items():
        if columns[column]['sdtype'] != sdtype:
            columns[column] = {'sdtype': sdtype}
            if entry.get('primary_key') == column:
                del entry['primary_key']
    for column in frame:
        if columns.get(column, {}).get('sdtype') == 'boolean' and frame[column].dtype.kind != 'b':
            answers = frame[column].astype(str).str.casefold().map(ANSWERS)
            frame[column] = answers.where(answers.notna(), frame[column]).infer_objects()
    metadata = Metadata.load_from_dict({'tables': {name: entry}})
    if not options.metadata:
        _show(entry)
    if options.graph is not None:
        metadata.set_causal_graph(options.graph)
    metadata.validate()
    return Table(name, frame, metadata)
