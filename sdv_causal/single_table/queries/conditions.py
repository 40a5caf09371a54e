"""Values for ``sdv.sampling.Condition`` that allow a range or a set instead of one value."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Between:
    """Any value from ``low`` to ``high``, both included. ``None`` leaves that end open.

    Example:
        ``Condition({'weight': Between(50, 200)}, num_rows=100)``
    """

    low: Any = None
    high: Any = None

    def __post_init__(self) -> None:
        if self.low is None and self.high is None:
            raise ValueError('Between needs a low end, a high end or both.')

    def contains(self, cells: pd.Series) -> pd.Series:
        present = cells.dropna()
        if isinstance(cells.dtype, pd.CategoricalDtype) and not cells.dtype.ordered:
            present = present.astype(object)
        flags = pd.Series(True, index=present.index)
        if self.low is not None:
            flags &= present >= self.low
        if self.high is not None:
            flags &= present <= self.high
        return flags.astype(bool).reindex(cells.index, fill_value=False)


@dataclass(frozen=True, init=False)
class OneOf:
    """Any of these values, each as often as the model expects it. ``None`` stands for missing.

    Example:
        ``Condition({'region': OneOf(['north', 'east'])}, num_rows=100)``
    """

    values: tuple[Any, ...]

    def __init__(self, values: Iterable[Any]) -> None:
        listed = () if isinstance(values, str) else tuple(values)
        if not listed:
            raise ValueError(f'OneOf needs a list of one or more values, not {values!r}.')
        object.__setattr__(self, 'values', listed)

    def contains(self, cells: pd.Series) -> pd.Series:
        return cells.isin(self.values) | (cells.isna() & any(map(pd.isna, self.values)))


ValueSet = Between | OneOf
