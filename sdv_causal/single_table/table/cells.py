"""Putting values into a column without changing them or, where possible, its dtype."""

from typing import Any

import numpy as np
import pandas as pd


def cast_exactly(cells: pd.Series, dtype: Any) -> pd.Series:
    """Return cells in ``dtype``, or in a wider one if that would round, wrap or drop a value."""
    if cells.dtype == dtype:
        return cells
    if isinstance(dtype, np.dtype) and dtype.kind in 'biu' and cells.hasnans:
        return cells.infer_objects()
    try:
        with np.errstate(invalid='ignore'):
            typed = cells.astype(dtype)
    except (TypeError, ValueError, OverflowError):
        return cells.infer_objects()
    if isinstance(dtype, pd.CategoricalDtype):
        is_exact = typed.count() == cells.count()
    else:
        is_exact = dtype.kind not in 'iu' or (typed.dropna() == pd.to_numeric(cells.dropna())).all()
    return typed if is_exact else cells.infer_objects()


def merge_cells(kept: pd.Series, new: pd.Series, replaced: np.ndarray) -> pd.Series:
    """Return ``kept`` with some cells replaced, in its own dtype wherever that holds them."""
    if not replaced.any():
        return kept
    cells = kept.astype(object).to_numpy(copy=True)
    cells[replaced] = new.astype(object).to_numpy()[replaced]
    return cast_exactly(
        pd.Series(cells, index=kept.index, name=kept.name, dtype=object), kept.dtype
    )
