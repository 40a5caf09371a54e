"""A column's levels, the one that counts as 1, and the column as numbers."""

from typing import Any

import numpy as np
import pandas as pd

from sdv_causal.tables import to_numbers

# Pairs of labels, in lower case, whose second member is plainly the treated level or the event.
_OBVIOUS_PAIRS = (
    ('0', '1'),
    ('0.0', '1.0'),
    ('false', 'true'),
    ('no', 'yes'),
    ('control', 'treated'),
    ('control', 'treatment'),
    ('untreated', 'treated'),
)
_MAX_LEVELS_SHOWN = 6


def find_event(column: pd.Series, sdtype: str, outcome_value: Any) -> Any:
    """Return the outcome's level that counts as 1, or ``None`` if the outcome is a number."""
    subject = f'Outcome column {column.name!r}'
    if column.isna().all():
        raise ValueError(f'{subject} is missing in every row.')
    if sdtype == 'datetime':
        raise ValueError(f'{subject} holds dates. Make it a duration, such as days since entry.')
    if outcome_value is None and (sdtype == 'numerical' or holds_numbers(column)):
        return None
    levels = get_levels(column.dropna(), subject)
    if outcome_value is None and levels in ([False], [True]):
        return True
    return choose_level(levels, outcome_value, subject, 'outcome_value', 'is the event to count')


def read_outcome(column: pd.Series, event: Any) -> np.ndarray:
    """Return the outcome as floats, with NaN where it is missing."""
    if event is None:
        return to_numbers(column, {})
    return np.where(column.isna(), np.nan, column.isin([event]))


def holds_numbers(column: pd.Series) -> bool:
    """Return whether the cells are numbers, whatever the dtype that holds them."""
    kind = pd.api.types.infer_dtype(column.dropna().drop_duplicates().tolist())
    return kind in ('integer', 'floating', 'mixed-integer-float', 'decimal')


def require_complete(column: pd.Series, subject: str) -> None:
    """Raise if a cell is missing."""
    if missing := int(column.isna().sum()):
        raise ValueError(
            f'{subject} is missing in {missing:,} of {len(column):,} rows. Fill it in, or drop'
            f' those rows with data.dropna(subset=[{column.name!r}]).'
        )


def get_levels(column: pd.Series, subject: str) -> list[Any]:
    """Return the levels of a complete column: in their own order if they have one."""
    require_complete(column, subject)
    distinct = column.drop_duplicates()
    levels = [v.item() if isinstance(v, np.generic) else v for v in distinct.tolist()]
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return sorted(levels, key=column.dtype.categories.get_loc)
    return sorted(levels) if holds_numbers(distinct) else sorted(levels, key=str)


def find_obvious(levels: list[Any]) -> Any:
    """Return the one of two levels that plainly means "yes", or ``None``."""
    by_label = {str(level).strip().lower(): level for level in levels}
    found = (yes for no, yes in _OBVIOUS_PAIRS if len(levels) == 2 and set(by_label) == {no, yes})
    return next((by_label[yes] for yes in found), None)


def choose_level(levels: list[Any], chosen: Any, subject: str, argument: str, role: str) -> Any:
    """Return the level that the user chose with ``argument``, or else the obvious one."""
    if chosen is not None:
        if chosen not in levels:
            raise ValueError(
                f'{subject} has no level {chosen!r}. Set {argument} to one of {show(levels)}.'
            )
        return levels[levels.index(chosen)]
    if (obvious := find_obvious(levels)) is None:
        raise ValueError(
            f'{subject} has the levels {show(levels)}. Pass {argument} to say which {role}.'
        )
    return obvious


def show(levels: list[Any]) -> str:
    """List the first few levels."""
    shown = ', '.join(map(repr, levels[:_MAX_LEVELS_SHOWN]))
    return f'[{shown}, ...]' if len(levels) > _MAX_LEVELS_SHOWN else f'[{shown}]'
