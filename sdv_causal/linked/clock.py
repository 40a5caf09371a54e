"""A sequence's time as gaps that are never negative, and as a place in the calendar."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from sdv_causal.linked.cells import Cells, hidden

GAP, TIME_OF_DAY = hidden('gap'), hidden('time of day')
_SECOND, _DAY = 1e9, 86_400e9
_LETTERS = np.array(list('abcdefghijklm'), dtype=object)  # levels, since a cycle has no slope
_DECIMALS = {'number': 9, 'second': 6}


@dataclass
class Clock:
    """Dates are nanoseconds. A gap counts units, so that months and days keep their rhythm.

    Attributes:
        offset: How far each date lies from the start of its month, or is short of the next.
        end: The latest time that enough subjects reach.
    """

    name: str
    unit: Literal['number', 'second', 'day', 'month']
    offset: float = 0.0
    end: float = np.inf

    @classmethod
    def fit(cls, name: str, times: np.ndarray, gaps: np.ndarray, is_date: bool) -> 'Clock':
        if not is_date:
            return cls(name, 'number')
        for ahead in (0, 1):
            offsets = times - _from_months(_to_months(times) + ahead)
            if np.ptp(offsets) == 0:
                return cls(name, 'month', float(offsets[0]))
        is_daily = not (times % _DAY).any() or not gaps.any()
        return cls(name, 'day' if is_daily or np.median(gaps[gaps > 0]) > _DAY / 4 else 'second')

    @property
    def outputs(self) -> list[str]:
        return [GAP, TIME_OF_DAY] if self.unit == 'day' else [GAP]

    def count(self, times: np.ndarray) -> np.ndarray:
        """Return times in units."""
        if self.unit == 'month':
            return _to_months(times - self.offset)
        if self.unit == 'day':
            return times // _DAY
        return times / _SECOND if self.unit == 'second' else times

    def measure(self, earlier: np.ndarray, times: np.ndarray) -> Cells:
        gaps = (self.count(times) - self.count(earlier)).round(_DECIMALS.get(self.unit, 0))
        return {GAP: gaps, TIME_OF_DAY: (times % _DAY / _SECOND).round(6)}

    def advance(self, earlier: np.ndarray, cells: Cells) -> np.ndarray:
        """Undo ``measure``."""
        units = (self.count(earlier) + cells[GAP]).round(_DECIMALS.get(self.unit, 0))
        if self.unit == 'month':
            return _from_months(units) + self.offset
        if self.unit == 'day':
            return units * _DAY + cells[TIME_OF_DAY] * _SECOND
        return units * _SECOND if self.unit == 'second' else units

    def snap(self, times: np.ndarray) -> np.ndarray:
        return _from_months(self.count(times)) + self.offset if self.unit == 'month' else times

    def read_calendar(self, times: np.ndarray, label: str) -> Cells:
        if self.unit == 'number':
            return {}
        stamps = pd.DatetimeIndex(times.astype('int64'))
        parts = {'month': _LETTERS[stamps.month]}
        if self.unit != 'month':
            parts['weekday'] = _LETTERS[stamps.weekday]
            parts['day'] = stamps.day.to_numpy(float)
            parts['days left'] = stamps.days_in_month.to_numpy(float) - parts['day']
        if self.unit == 'second':
            parts['hour'] = stamps.hour.to_numpy(float)
        return {hidden(label, name): part for name, part in parts.items()}


def _to_months(times: np.ndarray) -> np.ndarray:
    return times.astype('int64').astype('M8[ns]').astype('M8[M]').astype('int64').astype(float)


def _from_months(months: np.ndarray) -> np.ndarray:
    return months.astype('int64').astype('M8[M]').astype('M8[ns]').astype('int64').astype(float)
