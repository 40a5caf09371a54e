"""Where a date, in nanoseconds on the local clock, falls in its day, week, month and year."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

HOUR = 3600e9
DAY = 24 * HOUR
_LAST_DAY = 31  # its own place, whatever the month's length


class Cycle(NamedTuple):
    """Its places, how long it lasts, and the shortest span of dates that can show it."""

    find_places: Callable[[Tensor], Tensor]
    num_places: int
    period: float
    least_span: float
    flagged: tuple[int, ...]  # the places that are features
    num_waves: int  # each gives a sine and a cosine as features

    @property
    def num_features(self) -> int:
        return len(self.flagged) + 2 * self.num_waves

    def features(self, dates: Tensor) -> Tensor:
        places = self.find_places(dates)
        flags = places == places.new_tensor(self.flagged)[:, None]
        waves = torch.arange(1, self.num_waves + 1, device=dates.device)[:, None]
        angles = waves * (2 * math.pi / self.num_places) * places
        return torch.cat([flags.float(), angles.sin(), angles.cos()]) * ~dates.isnan()


def _count(dates: Tensor, unit: float) -> Tensor:
    return (dates.detach().nan_to_num().clamp(-1e21, 1e21) / unit).floor().long()


def _look_up(dates: Tensor, read: Callable[[np.ndarray], np.ndarray]) -> Tensor:
    """Read each day of the dates' span once, since the calendar is slow."""
    days = _count(dates, DAY).clamp(-400_000, 400_000)
    first, last = (int(end) for end in days.aminmax()) if days.numel() else (0, 0)
    table = read(np.arange(first, last + 1).astype('datetime64[D]'))
    return torch.tensor(table, device=dates.device)[days - first]


def _place_in_month(days: np.ndarray) -> np.ndarray:
    months = days.astype('datetime64[M]')
    return np.where(
        (days + 1).astype('datetime64[M]') > months, _LAST_DAY - 1, (days - months).astype(int)
    )


def _month(days: np.ndarray) -> np.ndarray:
    return days.astype('datetime64[M]').astype(int) % 12


# Their names are part of the saved format.
CYCLES = {
    'hour': Cycle(lambda dates: _count(dates, HOUR) % 24, 24, DAY, 3 * DAY, (), 3),
    'weekday': Cycle(
        lambda dates: _count(dates, DAY) % 7, 7, 7 * DAY, 28 * DAY, tuple(range(1, 7)), 0
    ),
    'day': Cycle(
        lambda dates: _look_up(dates, _place_in_month), 31, 31 * DAY, 120 * DAY, (0, 30), 2
    ),
    'month': Cycle(lambda dates: _look_up(dates, _month), 12, 365 * DAY, 700 * DAY, (11,), 2),
}
