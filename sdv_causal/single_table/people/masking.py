"""What a custom transformer is shown. It keeps what it sees, out of the model's reach."""

from typing import Any

import numpy as np
import pandas as pd

from sdv_causal.encoding.extremes import find_bounds
from sdv_causal.encoding.grid import Grid
from sdv_causal.encoding.people import Holders
from sdv_causal.single_table.table.cells import merge_cells
from sdv_causal.single_table.transformers import NumberEncoder, TimestampEncoder


def replace_rare(cells: pd.Series, kept: list[Any], rng: np.random.Generator) -> pd.Series:
    """Give each row that holds a rare level some other row's level, or none if all are rare."""
    is_common = cells.isin(kept).to_numpy()
    if not is_common.any():
        return cells.mask(cells.notna())
    donors = rng.choice(np.flatnonzero(is_common), len(cells))
    rows = np.where(is_common | cells.isna(), np.arange(len(cells)), donors)
    return cells.iloc[rows].set_axis(cells.index)


def cap_extremes(cells: pd.Series, column: dict[str, Any], holders: Holders) -> pd.Series:
    """Return numbers or dates with the most extreme subjects' moved to the bounds."""
    encoder: Any = NumberEncoder()
    if column['sdtype'] == 'datetime':
        encoder = TimestampEncoder(datetime_format=column.get('datetime_format'))
    encoder._fit(cells)
    numbers = encoder._transform(cells)
    present = ~np.isnan(numbers)
    grid = Grid.fit(np.unique(numbers[present]))
    capped = numbers.clip(*find_bounds(numbers[present], holders.take(present), grid))
    written = encoder._reverse_transform(pd.Series(capped))
    return merge_cells(cells, written, present & (capped != numbers))
