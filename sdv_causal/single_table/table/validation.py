"""Checking a training table quickly, with SDV's verdicts and some of our own."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sdv.errors import InvalidDataError

from sdv_causal.single_table.transformers import TimestampEncoder
from sdv_causal.tables import TableMetadata, get_keys, modelled_columns, to_numbers

MAX_COLUMNS = 2_000
MAX_LEVELS = 1_000_000
_MAX_NUMBER = 1e150
_MAX_EXACT = 2**53
_EXAMPLES = 3
_NOT_NUMBERS = {
    **dict.fromkeys(
        ['string', 'mixed', 'mixed-integer'],
        'numbers written as text. Convert it with pandas.to_numeric',
    ),
    'decimal': 'Decimal objects. Convert it with astype(float)',
    'timedelta64': 'durations. Convert it with dt.total_seconds()',
}


def select_witnesses(frame: pd.DataFrame, table: TableMetadata) -> pd.DataFrame:
    """Return the few rows on which SDV's validation gives the same verdict as on all of them.

    SDV checks cell by cell in Python, which takes longer than training.

    Raises:
        InvalidDataError: For faults that SDV would let through, or name without a cure.
    """
    if not len(frame):
        raise InvalidDataError(['The table has no rows. Fit the synthesizer on at least one.'])
    if frame.shape[1] > MAX_COLUMNS:
        raise InvalidDataError(
            [f'The table has {frame.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}. Drop some.']
        )
    if not frame.columns.is_unique:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise InvalidDataError([f'Two columns are named {repeated!r}. Rename or drop one.'])
    kinds, keys = modelled_columns(table), get_keys(table)
    rows, errors = [np.zeros(1, dtype=int)], []
    for name in (name for name in frame if name in table['columns']):
        cells = frame[name]
        rows.append(_first(cells.isna().to_numpy()))
        try:
            if name in keys:
                rows.append(np.flatnonzero(cells.duplicated(keep=False)))
            elif kinds.get(name) == 'number':
                rows.extend(_number_witnesses(cells, table['columns'][name]))
            elif name in kinds:
                firsts, column = _level_witnesses(cells), table['columns'][name]
                if 'range_values' in column or column['sdtype'] == 'boolean':  # else any will do
                    rows.append(firsts)
        except ValueError as error:
            errors.append(str(error))
    if errors:
        raise InvalidDataError(errors)
    return frame.iloc[np.unique(np.concatenate(rows))]


def _first(flags: np.ndarray) -> np.ndarray:
    return np.flatnonzero(flags)[:_EXAMPLES]


def read_numbers(cells: pd.Series, column: dict[str, Any]) -> np.ndarray:
    """Return a numerical or datetime column as the model would see it."""
    if column['sdtype'] == 'datetime':
        encoder = TimestampEncoder(datetime_format=column.get('datetime_format'))
        encoder._fit(cells)
        return encoder._transform(cells)
    numbers = to_numbers(cells, column)
    if cells.dtype.kind not in 'iuf' and (fault := _NOT_NUMBERS.get(infer_dtype(cells))):
        raise ValueError(f'Column {cells.name!r} is numerical but holds {fault}.')
    largest = np.abs(numbers[~np.isnan(numbers)]).max(initial=0)
    if largest > _MAX_NUMBER:
        raise ValueError(
            f'Column {cells.name!r} holds numbers beyond {_MAX_NUMBER:.0e}, whose squares overflow.'
            ' Rescale it, or take its logarithm.'
        )
    if largest >= _MAX_EXACT and cells.dtype.kind in 'iu' and _repeats_inexact(cells):
        raise ValueError(
            f'Column {cells.name!r} repeats integers beyond 2**53, which would not come back exact.'
            " If they are codes, make its sdtype 'categorical' or 'id'. Otherwise rescale it."
        )
    return numbers


def _repeats_inexact(cells: pd.Series) -> bool:
    return any(
        int(float(each)) != each for each in cells[cells.duplicated()].dropna().unique().tolist()
    )


def _number_witnesses(cells: pd.Series, column: dict[str, Any]) -> Iterator[np.ndarray]:
    numbers = read_numbers(cells, column)
    if not np.isnan(numbers).all():
        yield np.array([np.nanargmin(numbers), np.nanargmax(numbers)])
    if column.get('decimal_places') is not None:
        yield _first(np.abs(numbers.round(column['decimal_places']) - numbers) > 0)


def _level_witnesses(cells: pd.Series) -> np.ndarray:
    try:
        firsts = np.flatnonzero(~cells.duplicated())
        set(cells.iloc[firsts[:100]])
    except TypeError as error:
        raise ValueError(
            f'Column {cells.name!r} holds lists or dicts, which cannot be levels. Turn them into'
            ' text, or split them into columns.'
        ) from error
    if len(firsts) > MAX_LEVELS:
        raise ValueError(
            f'Column {cells.name!r} has {len(firsts):,} levels; the limit is {MAX_LEVELS:,}. If it'
            " names its rows, give it the sdtype 'unknown', or make it a key."
        )
    return firsts
