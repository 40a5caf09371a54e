"""Columns as plain arrays, and the names of those that the engine derives."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

Cells = dict[str, np.ndarray]  # floats for a number, objects for a category; NaN is missing

_MARK = '\x1f'


def hidden(*words: object) -> str:
    """Return a name that no user's column has."""
    return _MARK + ' '.join(map(str, words))


def is_hidden(name: str) -> bool:
    return _MARK in name


def lagged(name: str, lag: int = 1) -> str:
    return f'{name}[t-{lag}]'


STEP, SIZE, LEFT = hidden('step'), hidden('size'), hidden('rows left')
STEP_BAND = hidden('step band')
IS_LAST, IS_AT_LIMIT, HAS_PARENT = hidden('is last'), hidden('is at limit'), hidden('has parent')


def take(cells: Mapping[str, np.ndarray], index: np.ndarray) -> Cells:
    return {name: column[index] for name, column in cells.items()}


def follow(cells: Mapping[str, np.ndarray], index: np.ndarray) -> Cells:
    """As ``take``, but the position -1 gives a row of missing cells."""
    return {name: np.append(column, np.nan)[index] for name, column in cells.items()}


def select(cells: Mapping[str, np.ndarray], names: Iterable[str]) -> Cells:
    return {name: cells[name] for name in names if name in cells}


def join(parts: Sequence[Cells]) -> Cells:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def are_equal(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first == second) | (pd.isna(first) & pd.isna(second))


def count_within(groups: np.ndarray) -> np.ndarray:
    """Return each row's place among the rows of its group."""
    return pd.Series(groups).groupby(groups).cumcount().to_numpy()


def count_subjects(column: np.ndarray, subjects: np.ndarray) -> pd.Series:
    """Return how many subjects hold each value, the commonest first."""
    codes, values = pd.factorize(column)
    pairs = pd.DataFrame({'code': codes, 'subject': subjects}).drop_duplicates()
    counts = np.bincount(pairs['code'] + 1, minlength=len(values) + 1)[1:]
    order = np.lexsort([np.array([*map(str, values)], dtype=str), -counts])
    return pd.Series(counts[order], pd.Index(values[order], dtype=object, tupleize_cols=False))
