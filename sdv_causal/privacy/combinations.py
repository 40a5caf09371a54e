"""The combinations of levels that enough subjects share."""

from typing import Any

import numpy as np
import pandas as pd

from sdv_causal.encoding.people import Holders
from sdv_causal.errors import TooFewSubjectsError
from sdv_causal.privacy.protection import Protection

_MAX_LOST = 0.5  # of the rows


def keep_combinations(
    plan: Protection, rows: pd.DataFrame, codes: np.ndarray | None, min_subjects: int
) -> None:
    """Add to the plan which combinations of these columns may be sampled."""
    names = tuple(rows)
    cells = pd.DataFrame({name: pd.factorize(rows[name])[0] for name in names})
    groups = cells.groupby(list(names), sort=False).ngroup().to_numpy()
    is_kept = Holders(codes=codes).count(groups)[groups] >= min_subjects
    lost = float(np.mean(~is_kept))
    if lost > _MAX_LOST:
        raise TooFewSubjectsError(
            f'In {lost:.0%} of the rows, fewer than min_subjects={min_subjects} subjects share the'
            f' combination of {list(names)}, so FixedCombinations would have to repeat real people.'
            ' Give it fewer columns, drop it, or lower min_subjects.'
        )
    plan.combinations[names] = list_combinations(rows[is_kept & ~cells.duplicated().to_numpy()])
    if lost:
        plan.thinned[names] = lost


def list_combinations(rows: pd.DataFrame) -> list[list[Any]]:
    """Return the rows, but not in their order of appearance, which would spell out the first."""
    return sorted(rows.astype(object).where(rows.notna(), np.nan).to_numpy().tolist(), key=str)


def find_withheld(kept: list[list[Any]], given: pd.DataFrame, is_given: np.ndarray) -> np.ndarray:
    """Flag each row whose given cells are part of no combination in ``kept``."""
    flags = np.zeros(len(given), dtype=bool)
    known = pd.DataFrame(kept, columns=given.columns, dtype=object)
    for pattern in np.unique(is_given[is_given.any(axis=1)], axis=0):
        rows, names = (is_given == pattern).all(axis=1), list(given.columns[pattern])
        cells = given.loc[rows, names].astype(object)
        found = cells.merge(known[names].drop_duplicates(), how='left', indicator=True)
        flags[rows] = found.iloc[:, -1] != 'both'
    return flags
