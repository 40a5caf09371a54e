"""A CSV as people save it. DuckDB's sniffer decides; what it cannot know, the user is asked."""

import re
from argparse import Namespace
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import duckdb
import pandas as pd

from sdv_causal.cli.files import open_duckdb, to_pattern
from sdv_causal.cli.messages import note

Settings = Mapping[str, Any]

_SEPARATORS = ',;\t|'
_MAX_TITLE_LINES = 30
# Only among numbers and dates do these stand for no value: NA is also Namibia.
_MISSING = ('NA', 'N/A', '#N/A', 'n/a', 'NaN', 'nan', 'NULL', 'null', 'None', '.', ' ')
_NUMBERS = ('BIGINT', 'DOUBLE')
_TYPES = [*_NUMBERS, 'DATE', 'TIMESTAMP', 'VARCHAR']
_GROUPED = r'\s*-?(?:\d+|[1-9]\d{0,2}[.,]\d{3})\s*'


class _Reader:
    def __init__(self, connection: duckdb.DuckDBPyConnection, options: Namespace) -> None:
        self._connection, self._options, self._name = connection, options, options.file.name
        self._settings: dict[str, Any] = {
            'quote': '"',
            'escape': '"',
            'comment': '',
            'encoding': options.encoding,
            'hive_partitioning': False,
            'nullstr': ['', *options.missing],
        }

    def _call(self, function: str, **changes: Any) -> pd.DataFrame:
        settings = self._settings | changes
        arguments = ''.join(f', {key} = ${key}' for key in settings)
        parameters = {'path': to_pattern(self._options.file), **settings}
        return self._connection.execute(f'FROM {function}($path{arguments})', parameters).df()

    def _sniff(self, **changes: Any) -> Any:
        found = self._call('sniff_csv', **changes).iloc[0].to_dict()
        return Namespace(**found, types={each['name']: each['type'] for each in found['Columns']})

    def _sniff_layout(self, **known: Any) -> Any:
        """Return the layout whose header comes first. Decimal commas can pass for separators."""
        layouts = []
        given = self._options.separator
        for separator in [given.replace(r'\t', '\t')] if given else _SEPARATORS:
            with suppress(duckdb.InvalidInputException):
                layouts.append(self._sniff(delim=separator, **known))
        tables = [
            each
            for each in layouts
            if len(each.types) > 1 and each.SkipRows <= max(_MAX_TITLE_LINES, known.get('skip', 0))
        ]
        if tables:
            return min(tables, key=lambda each: (each.SkipRows, -len(each.types)))
        # Reading will name the line that does not fit.
        try:
            return self._sniff(
                ignore_errors=True, **known, **({'delim': separator} if given else {})
            )
        except duckdb.InvalidInputException as error:
            raise ValueError(
                f'{self._name} cannot be read as a CSV. Check that its quotes are closed and that'
                ' all its lines end alike, or save it as "CSV UTF-8".'
            ) from error

    def find_layout(self) -> None:
        """Settle the separator and the header's line."""
        skip = self._options.skip
        layout = self._sniff_layout() if skip is None else self._sniff_layout(skip=skip)
        self._settings |= {'delim': layout.Delimiter, 'skip': int(layout.SkipRows), 'header': True}
        # A spreadsheet pads a title with separators, which makes it look like a header.
        while skip is None and self._settings['skip'] < _MAX_TITLE_LINES:
            names = list(self._sniff(ignore_errors=True).types)
            if len(names) == 1 or not all(re.fullmatch(r'column\d+', name) for name in names[1:]):
                break
            self._settings['skip'] += 1
            layout = self._sniff_layout(skip=self._settings['skip'])
        if skip is None and not layout.HasHeader:
            raise ValueError(
                f'{self._name} seems to have no header. Give it a line of column names, or pass'
                ' --skip with the number of lines above that line.'
            )
        if self._settings['skip']:
            note(f'The header is on line {self._settings["skip"] + 1}.')

    def read_texts(self) -> pd.DataFrame:
        """Return every cell as it is written, or raise for a line that does not fit."""
        texts = self._call('read_csv', all_varchar=True, store_rejects=True)
        query = 'SELECT line, error_type, error_message FROM reject_errors ORDER BY line'
        for line, kind, problem in self._connection.execute(query).fetchmany(1):
            if kind == 'INVALID ENCODING':
                raise ValueError(
                    f'{self._name} is not {self._options.encoding} text. Save it as "CSV UTF-8",'
                    ' or pass --encoding.'
                )
            raise ValueError(
                f'Line {line} of {self._name} does not fit the header ({problem}). Correct it, or'
                ' pass --separator, or --skip with the number of lines above the header.'
            )
        if (
            texts.shape[1] == 1
            and set(texts.columns[0]) & set(_SEPARATORS)
            and not self._options.separator
        ):
            raise ValueError(
                f'The lines of {self._name} do not split into the same cells. Check that its quotes'
                ' are closed, or pass --separator and --skip.'
            )
        return texts

    def _choose_decimal(self, numbers: Mapping[str, set[str]], texts: pd.DataFrame) -> str:
        """Return the decimal mark, given the columns that are numbers under each."""
        only = {'.': numbers['.'] - numbers[','], ',': numbers[','] - numbers['.']}
        used = [mark for mark in only if only[mark]]
        if len(used) > 1:
            raise ValueError(
                f'Column {min(only["."])!r} has points in its numbers, and {min(only[","])!r} has'
                ' commas. Say what they are with --decimal and --thousands.'
            )
        usual = ',' if self._settings['delim'] == ';' else '.'
        mark = used[0] if used else '.'
        if (
            used
            and mark != usual
            and all(texts[name].dropna().pipe(_may_be_grouped) for name in only[mark])
        ):
            raise ValueError(
                f'The {mark!r} in column {min(only[mark])!r} may mark decimals or thousands. Pass'
                f' --decimal {mark} or --thousands {mark}'
            )
        return mark

    def read_values(
        self, texts: pd.DataFrame, as_text: Collection[str]
    ) -> tuple[pd.DataFrame, list[str]]:
        """Return the table with its numbers and ISO dates parsed, and other dates' formats."""
        options = self._options
        self._settings |= {
            'nullstr': [*self._settings['nullstr'], *_MISSING],
            'auto_type_candidates': _TYPES,
            'sample_size': -1,
        }
        if options.thousands:
            self._settings['thousands'] = options.thousands
        marks = (
            [options.decimal] if options.decimal else [m for m in '.,' if m != options.thousands]
        )
        sniffed = {mark: self._sniff(decimal_separator=mark) for mark in marks}
        numbers = {
            mark: {name for name, kind in found.types.items() if kind in _NUMBERS} - set(as_text)
            for mark, found in sniffed.items()
        }
        mark = marks[0] if len(marks) == 1 else self._choose_decimal(numbers, texts)
        found = sniffed[mark]
        values = self._call('read_csv', decimal_separator=mark).set_axis(texts.columns, axis=1)
        table = texts.copy(deep=False)
        for name, kind in zip(texts, found.types.values(), strict=True):
            if kind == 'VARCHAR' or name in as_text:
                continue
            present = values[name].notna()
            is_parsed = kind in _NUMBERS or texts[name][present].str.match(r'\d{4}-').all()
            table[name] = values[name] if is_parsed else texts[name].where(present)
        return table, [
            each for each in (found.DateFormat, found.TimestampFormat) if isinstance(each, str)
        ]


def _may_be_grouped(cells: pd.Series) -> bool:
    return bool((cells.str.fullmatch(_GROUPED) | cells.isin(_MISSING)).all())


def read_csv(options: Namespace, as_text: Collection[str]) -> tuple[pd.DataFrame, list[str]]:
    """Return the table in ``options.file``, and the formats of the dates that it holds as text.

    Args:
        options: The command's options.
        as_text: Columns to leave as they are written.
    """
    if not options.file.stat().st_size:
        return pd.DataFrame(), []
    with open_duckdb(options.file) as connection:
        reader = _Reader(connection, options)
        reader.find_layout()
        texts = reader.read_texts()
        table, date_formats = reader.read_values(texts, as_text)
    is_filled = texts.notna()
    # R and pandas write row numbers under no name, and a spreadsheet may add empty columns.
    unnamed = texts.columns.str.fullmatch(r'column\d+')
    is_padding = unnamed & ~is_filled.any().to_numpy()
    if re.fullmatch('column0+', texts.columns[0]) and table.iloc[:, 0].dropna().is_unique:
        is_padding[0] = True
        note('The first column has no name and never repeats, so it is left out as row numbers.')
    return table.loc[is_filled.any(axis=1), ~is_padding].reset_index(drop=True), date_formats
