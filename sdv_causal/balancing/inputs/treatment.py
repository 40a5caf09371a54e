"""A treatment as arms: a column's levels, or bands of a dose."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from sdv_causal.balancing.inputs import coding
from sdv_causal.tables import to_numbers

MIN_ARM_ROWS = 5
MAX_ARMS, _MAX_NUMERIC_ARMS = 12, 6
_MAX_BANDS, _BAND_ROWS = 5, 50
_TAIL = 0.025
_CONTROL_LABELS = ('control', 'placebo', 'untreated', 'none', 'no')


@dataclass
class Arms:
    """A column's levels, with any control first. ``treated`` is the arm that the ATT is about."""

    column: str
    levels: list[Any]
    treated: int | None = None

    @property
    def names(self) -> list[str]:
        """A label for each arm."""
        return ['Control', 'Treated'] if len(self.levels) == 2 else list(map(str, self.levels))

    def describe(self, arm: int) -> str:
        """Return an arm in words."""
        return f'{self.column} = {self.levels[arm]}'

    def read(self, column: pd.Series) -> np.ndarray:
        """Return each row's arm."""
        subject = f'Treatment column {self.column!r}'
        levels = coding.get_levels(column, subject)
        if unknown := [level for level in levels if level not in self.levels]:
            raise ValueError(
                f'{subject} holds {coding.show(unknown)}, and was fitted on'
                f' {coding.show(self.levels)}.'
            )
        codes, found = pd.factorize(column)
        return np.array([self.levels.index(level) for level in found], dtype=int)[codes]


@dataclass(kw_only=True)
class Doses(Arms):
    """A number, whose arms are the bands between ``edges``. Its curve has these ``knots``."""

    edges: np.ndarray
    knots: np.ndarray

    @classmethod
    def find(cls, column: pd.Series) -> 'Doses':
        """Cut the doses into even bands, and put the knots at round quantiles."""
        doses = to_numbers(column, {})
        unit = 10.0 ** np.floor(np.log10(doses.std() / 4))
        tail = max(_TAIL, 2 * MIN_ARM_ROWS / len(doses))

        def get_quantiles(shares: np.ndarray) -> np.ndarray:
            return np.unique((np.round(np.quantile(doses, shares) / unit) * unit).round(12))

        knots = get_quantiles(np.linspace(tail, 1 - tail, round(1.5 * len(doses) ** 0.2)))
        count = int(np.clip(len(doses) // _BAND_ROWS, 2, _MAX_BANDS))
        edges = get_quantiles(np.arange(1, count) / count)
        while (sizes := np.bincount(edges.searchsorted(doses), None, len(edges) + 1)).min() < 10:
            if len(edges) == 1:
                knots = knots[:1]
                break
            edges = np.delete(edges, min(int(sizes.argmin()), len(edges) - 1))
        if len(knots) < 2 or tail > 0.25:
            raise ValueError(
                f'Treatment column {column.name!r} is a dose, with too few rows at different doses'
                ' for a curve. Cut it into two or three levels.'
            )
        levels = name_bands([f'{edge:g}' for edge in edges])
        return cls(column.name, levels, edges=edges, knots=knots)

    @property
    def names(self) -> list[str]:
        return self.levels

    def describe(self, arm: int) -> str:
        return f'{self.column} {self.levels[arm]}'

    def read(self, column: pd.Series) -> np.ndarray:
        coding.require_complete(column, f'Treatment column {self.column!r}')
        return self.edges.searchsorted(to_numbers(column, {}))


def name_bands(edges: list[str]) -> list[str]:
    """Name the bands that these edges part. Each holds its upper edge."""
    return [f'up to {edges[0]}', *map(' to '.join, pairwise(edges)), f'over {edges[-1]}']


def find_treatment(column: pd.Series, sdtype: str, treated_value: Any) -> Arms:
    """Tell what kind of treatment a column is, and check that each arm has rows enough."""
    subject = f'Treatment column {column.name!r}'
    levels = coding.get_levels(column, subject)
    most = _MAX_NUMERIC_ARMS if sdtype == 'numerical' else MAX_ARMS
    is_thin = len(levels) > 2 and column.value_counts().min() < MIN_ARM_ROWS
    if coding.holds_numbers(column) and (len(levels) > most or is_thin and sdtype != 'categorical'):
        if treated_value is not None:
            raise ValueError(f'{subject} is a dose, so it has no treated_value. Leave that out.')
        return Doses.find(column)
    if not 2 <= len(levels) <= MAX_ARMS:
        cure = (
            'The table needs both treated and control rows.'
            if len(levels) < 2
            else 'Merge levels into fewer.'
        )
        raise ValueError(
            f'{subject} must have 2 to {MAX_ARMS} levels, and has {len(levels)}:'
            f' {coding.show(levels)}. {cure}'
        )
    treated = None
    if len(levels) == 2 or treated_value is not None:
        role = 'is the treatment'
        treated = coding.choose_level(levels, treated_value, subject, 'treated_value', role)
    if len(levels) == 2:
        levels.sort(key=lambda level: level == treated)
    else:
        levels.sort(key=lambda level: str(level).strip().lower() not in _CONTROL_LABELS)
    arms = Arms(column.name, levels, None if treated is None else levels.index(treated))
    for level, count in zip(levels, np.bincount(arms.read(column)), strict=True):
        if count < MIN_ARM_ROWS:
            raise ValueError(
                f'{subject} has only {count} rows of {level!r}. Each arm needs {MIN_ARM_ROWS}.'
            )
    return arms


def find_instrument(column: pd.Series) -> Arms:
    """Return an instrument's two levels. Which comes first does not matter."""
    levels = coding.get_levels(column, f'Instrument column {column.name!r}')
    if len(levels) != 2:
        raise ValueError(
            f'Instrument column {column.name!r} must have two levels, and has {len(levels):,}. Cut'
            ' it into two.'
        )
    return find_treatment(column, 'categorical', levels[1])
