"""How dates fall on the calendar, and how other columns change with that."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtri

from sdv_causal.metrics.comparison import REAL, SYNTHETIC, Comparison
from sdv_causal.metrics.effects.terms import to_outcomes
from sdv_causal.metrics.features import take_rows
from sdv_causal.metrics.mechanism import MAX_ROWS, distance_beyond_chance

ALPHA = 0.001  # For each date, over all of its effects.
MIN_EFFECT = 0.1  # Of the other column's standard deviation.
MIN_CELL_ROWS = 5
LAST_DAYS = 3  # These are counted from the end of the month.


def compare_calendars(tables: Comparison) -> pd.DataFrame:
    """Return a score for each pattern of each date, and for each effect that either table shows."""
    rows = [row for name in tables.dates for row in _compare(tables, name)]
    return pd.DataFrame(rows, columns=['column', 'pattern', 'effect_on', 'score'])


def _compare(tables: Comparison, name: str) -> Iterator[tuple[str, str, str, float]]:
    # A subject's date counts once, however many of its rows repeat it.
    real, synthetic = (
        take_rows(rows[~pd.MultiIndex.from_arrays([codes, rows[name]]).duplicated()], MAX_ROWS)
        .dropna(subset=name)
        .reset_index(drop=True)
        for rows, codes in ((tables.frames[r], tables.subject_codes[r]) for r in (REAL, SYNTHETIC))
    )
    if synthetic.empty:
        yield name, 'presence', '', 0.0
        return
    is_real = np.arange(len(real) + len(synthetic)) < len(real)
    patterns = _find_patterns(np.concatenate([real[name], synthetic[name]]))
    for pattern, classes in patterns.items():
        yield name, pattern, '', 1 - distance_beyond_chance(0 * classes, classes, is_real)

    others = sorted(set(tables.columns) - set(tables.dates))
    for other in others:
        if read := to_outcomes(real[other], synthetic[other], MIN_CELL_ROWS):
            values = np.concatenate(read[2])
            values = values.clip(*np.nanquantile(read[2][0], [0.005, 0.995]))
            for pattern, classes in patterns.items():
                alpha = ALPHA / len(others) / len(patterns)
                if (score := _compare_effect(values, classes, is_real, alpha)) is not None:
                    yield name, pattern, other, score


def _find_patterns(nanoseconds: np.ndarray) -> dict[str, np.ndarray]:
    """Return each date's classes. The weekday always counts, and the others where they vary."""
    dates = pd.DatetimeIndex((nanoseconds / 1e6).round().astype('datetime64[ms]'))
    days_left = dates.days_in_month - dates.day
    patterns = {
        'weekday': dates.dayofweek,
        'time of day': dates.hour,
        'minute': dates.minute,
        'place in the month': np.where(days_left < LAST_DAYS, 31 - days_left, dates.day),
        'season': dates.month,
    }
    classes = {pattern: np.asarray(each, dtype=int) for pattern, each in patterns.items()}
    return {name: each for name, each in classes.items() if name == 'weekday' or np.ptp(each)}


def _compare_effect(
    values: np.ndarray, classes: np.ndarray, is_real: np.ndarray, alpha: float
) -> float | None:
    """Return the share of a column's changes over the classes that is kept, if it has any."""
    is_known = ~np.isnan(values)
    cells, values = (2 * classes + is_real)[is_known], values[is_known]
    counts, sums = (
        np.bincount(cells, weights, 2 * classes.max() + 2).reshape(-1, 2)
        for weights in (None, values)
    )
    is_shared = (counts >= MIN_CELL_ROWS).all(axis=1)
    if is_shared.sum() < 2 or not (variance := values[is_real[is_known]].var()):
        return None
    counts, means = counts[is_shared], sums[is_shared] / counts[is_shared]
    freedom = len(means) - 1
    limit = chdtri(freedom, alpha)

    def measure(levels: np.ndarray, sizes: np.ndarray) -> float:
        """Return the spread of some means in standard deviations, or 0 if chance explains it."""
        statistic = sizes @ (levels - np.average(levels, weights=sizes)) ** 2 / variance
        return np.sqrt((statistic - freedom) / sizes.sum()) if statistic > limit else 0.0

    size = max(map(measure, means.T, counts.T))
    if size < MIN_EFFECT:
        return None
    gap = measure(means[:, 0] - means[:, 1], 1 / (1 / counts).sum(axis=1))
    return float(max(0, 1 - gap / size))
