"""The treatment as booleans, and the outcome as numbers."""

from typing import Any

import numpy as np
import pandas as pd

from sdv_causal.balancing.study import MIN_ARM_ROWS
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


def find_arms(column: pd.Series, treated_value: Any) -> list[Any]:
    """Return the control level and the treated level of a treatment column."""
    subject = f'Treatment column {column.name!r}'
    levels = _get_levels(column, subject)
    if len(levels) != 2:
        cure = (
            'The table needs both treated and control rows.'
            if len(levels) < 2
            else 'Keep the rows of two levels, or merge levels into two.'
        )
        raise ValueError(
            f'{subject} must have two levels, and has {len(levels)}: {_show(levels)}. {cure}'
        )
    treated = _choose_level(levels, treated_value, subject, 'treated_value')
    for level in levels:
        if (count := (column.astype(object) == level).sum()) < MIN_ARM_ROWS:
            raise ValueError(
                f'{subject} has only {count} rows of {level!r}. Each arm needs {MIN_ARM_ROWS}.'
            )
    return sorted(levels, key=lambda level: level == treated)


def read_treatment(column: pd.Series, arms: list[Any]) -> np.ndarray:
    """Return whether each row is treated."""
    subject = f'Treatment column {column.name!r}'
    unknown = [level for level in _get_levels(column, subject) if level not in arms]
    if unknown:
        raise ValueError(f'{subject} holds {_show(unknown)}, and was fitted on {_show(arms)}.')
    return (column.astype(object) == arms[1]).to_numpy(dtype=bool)


def find_event(column: pd.Series, sdtype: str, outcome_value: Any) -> Any:
    """Return the outcome's level that counts as 1, or ``None`` if the outcome is a number."""
    subject = f'Outcome column {column.name!r}'
    levels = _get_levels(column, subject)
    if sdtype == 'datetime':
        raise ValueError(f'{subject} holds dates. Make it a duration, such as days since entry.')
    if outcome_value is None and (sdtype == 'numerical' or holds_numbers(column)):
        return None
    return _choose_level(levels, outcome_value, subject, 'outcome_value')


def read_outcome(column: pd.Series, event: Any) -> np.ndarray:
    """Return the outcome as floats, with NaN where it is missing."""
    if event is None:
        return to_numbers(column, {})
    return np.where(column.isna(), np.nan, column.isin([event]))


def holds_numbers(column: pd.Series) -> bool:
    """Return whether the cells are numbers, whatever the dtype that holds them."""
    kind = pd.api.types.infer_dtype(column.dropna().drop_duplicates().tolist())
    return kind in ('integer', 'floating', 'mixed-integer-float', 'decimal')


def _get_levels(column: pd.Series, subject: str) -> list[Any]:
    if missing := int(column.isna().sum()):
        raise ValueError(
            f'{subject} is missing in {missing:,} of {len(column):,} rows. Fill it in, or drop'
            f' those rows with data.dropna(subset=[{column.name!r}]).'
        )
    values = column.drop_duplicates().tolist()
    return sorted((v.item() if isinstance(v, np.generic) else v for v in values), key=str)


def _choose_level(levels: list[Any], chosen: Any, subject: str, argument: str) -> Any:
    if chosen is not None:
        if chosen not in levels:
            raise ValueError(
                f'{subject} has no level {chosen!r}. Set {argument} to one of {_show(levels)}.'
            )
        return levels[levels.index(chosen)]
    by_label = {str(level).strip().lower(): level for level in levels}
    for other, obvious in _OBVIOUS_PAIRS:
        if len(levels) == 2 and set(by_label) == {other, obvious}:
            return by_label[obvious]
    role = 'is the treatment' if argument == 'treated_value' else 'is the event to count'
    raise ValueError(
        f'{subject} has the levels {_show(levels)}. Pass {argument} to say which {role}.'
    )


def _show(levels: list[Any]) -> str:
    shown = ', '.join(map(repr, levels[:_MAX_LEVELS_SHOWN]))
    return f'[{shown}, ...]' if len(levels) > _MAX_LEVELS_SHOWN else f'[{shown}]'
