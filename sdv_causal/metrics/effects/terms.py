"""A ``Comparison``'s columns as the terms and the outcomes of regressions.

A column's index holds each row's subject. A level of fewer than ``min_subjects`` is never named,
and has no coefficient of its own, which would tell of those few.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sdv_causal.metrics.comparison import count_holders, is_category
from sdv_causal.metrics.effects.conclusions import get_span
from sdv_causal.metrics.features import get_scale

MAX_LEVELS = 12


@dataclass(frozen=True)
class Terms:
    """The terms that one column gives a regression.

    Attributes:
        labels: A name for each term, or None for one that is only adjusted for.
        tables: The terms' values in the real and in the synthetic rows, a row per term.
        scale: What a number was divided by.
        spans: Each term's typical step.
    """

    labels: list[str | None]
    tables: list[np.ndarray]
    scale: float
    spans: list[float]


def to_terms(real: pd.Series, synthetic: pd.Series, min_subjects: int) -> Terms:
    """Return a number standardised, or a category's commonest levels against its first.

    Missing values and all rarer levels are adjusted for by a flag each.
    """
    column, name = pd.concat([real, synthetic], ignore_index=True), str(real.name)
    terms: list[tuple[str | None, pd.Series]] = []
    scale = 1.0
    if is_category(real):
        levels = _get_common_levels(real, min_subjects)
        terms += [(f'{name} = {each} (against {levels[0]})', column == each) for each in levels[1:]]
        if len(levels) == 2 == real.nunique():
            terms = [(f'{name} = {levels[1]}', terms[0][1])]
        terms.append((None, column.notna() & ~column.isin(levels)))
    elif real.nunique() > 1:
        scale = get_scale(real)
        label = name if _varies(real, min_subjects) else None
        terms.append((label, ((column - real.mean()) / scale).fillna(0)))
    terms.append((None, column.isna()))
    terms = [(text, values) for text, values in terms if values[: len(real)].any()]
    values = np.array([each for _, each in terms], dtype=np.float32).reshape(-1, len(column))
    tables = np.split(values, [len(real)], axis=1)
    return Terms([text for text, _ in terms], tables, scale, list(map(get_span, tables[0])))


def _varies(real: pd.Series, min_subjects: int) -> bool:
    """Tell whether enough subjects depart from a column's commonest value."""
    known = real.dropna()
    return len(known) > 0 and known.index[known != known.mode().iloc[0]].nunique() >= min_subjects


def _get_common_levels(real: pd.Series, min_subjects: int) -> list[str]:
    """Return the levels that may be named, the commonest first, or a pair in sorted order."""
    counts = count_holders(real, real.index.to_numpy())
    counts = counts[counts >= min_subjects].sort_index()
    if len(counts) > 2:
        counts = counts.sort_values(ascending=False, kind='stable')
    return list(counts.index[:MAX_LEVELS])


def to_outcomes(
    real: pd.Series, synthetic: pd.Series, min_subjects: int
) -> tuple[str, bool, list[np.ndarray]] | None:
    """Return an outcome's label, whether it is 0 or 1, and its values in both tables.

    A category with more than two levels stands for its commonest one.
    """
    tables, name = (real, synthetic), str(real.name)
    if not _varies(real, min_subjects):
        return None
    if is_category(real):
        if not (levels := _get_common_levels(real, min_subjects)):
            return None
        level = levels[-1 if real.nunique() == 2 else 0]
        name, flags = f'{name} = {level}', [each == level for each in tables]
    elif real.nunique() == 2:
        flags = [each > (real.min() + real.max()) / 2 for each in tables]
    else:
        return name, False, [each.to_numpy() for each in tables]
    pairs = zip(tables, flags, strict=True)
    return name, True, [np.where(each.isna(), np.nan, flag) for each, flag in pairs]
