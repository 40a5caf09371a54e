"""A treatment as arms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sdv_causal.balancing.inputs import coding

MIN_ARM_ROWS = 5
_MAX_ARMS = 12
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


def find_treatment(column: pd.Series, sdtype: str, treated_value: Any) -> Arms:
    """Tell what kind of treatment a column is, and check that each arm has rows enough."""
    subject = f'Treatment column {column.name!r}'
    levels = coding.get_levels(column, subject)
    if not 2 <= len(levels) <= _MAX_ARMS:
        cure = (
            'The table needs both treated and control rows.'
            if len(levels) < 2
            else 'Merge levels into fewer.'
        )
        raise ValueError(
            f'{subject} must have 2 to {_MAX_ARMS} levels, and has {len(levels)}:'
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
