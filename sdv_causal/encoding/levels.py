"""Which values of a column are levels, and which levels are too rare to stand alone."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MIN_LEVEL_ROWS = 4  # what a model learnt about a rarer level would describe single people
MIN_POOL_SUBJECTS = 10
_MAX_CATEGORY_CLASSES = 1000
_MAX_POINT_MASSES = 128
_MAX_AMONG_MANY = 40  # where values are many, calibration follows the lesser peaks well enough
_FEW_VALUES = 20
_NEIGHBOURS = 5


def find_point_masses(
    distinct: np.ndarray, counts: np.ndarray, step: float, min_subjects: int
) -> np.ndarray:
    """Mark the numbers that too many subjects share for a smooth density to explain."""
    if len(distinct) <= 2:
        return counts >= min_subjects
    total = counts.sum()
    few_values = len(distinct) <= min(_FEW_VALUES, total / 8)
    least, most = MIN_LEVEL_ROWS, _MAX_POINT_MASSES
    if len(distinct) > 2 * _MAX_POINT_MASSES:
        least, most = max(5, total / 1000), _MAX_AMONG_MANY
    (candidates,) = np.nonzero(counts >= max(least, min_subjects))
    if not few_values:
        width = min(2 * _NEIGHBOURS + 1, len(distinct))
        first = (candidates - _NEIGHBOURS).clip(0, len(distinct) - width)
        nearby = np.median(sliding_window_view(counts, width)[first], axis=1)
        expected = nearby * (width - 1) * step / (distinct[first + width - 1] - distinct[first])
        candidates = candidates[counts[candidates] > 1.5 * expected + 5 * np.sqrt(expected)]
    is_mass = np.zeros(len(distinct), dtype=bool)
    is_mass[candidates[np.argsort(-counts[candidates], kind='stable')[:most]]] = True
    if is_mass.any() and counts[~is_mass].sum() < MIN_POOL_SUBJECTS:
        return counts >= min_subjects  # too few are left to shape a density
    return is_mass


def pool_numbers(levels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return each level's class: a rare number joins the nearest common one."""
    common = levels[counts >= MIN_LEVEL_ROWS]
    return np.searchsorted((common[1:] + common[:-1]) / 2, levels)


def pool_categories(counts: np.ndarray, min_subjects: int, ranks: np.ndarray | None) -> np.ndarray:
    """Return each level's class, given its subjects. The common levels come first.

    Rare levels share a class. Where even that class is rare, they hide in the commonest level's.
    With ``ranks``, each joins the nearest common level instead.
    """
    num_common = min(
        int((counts >= max(MIN_LEVEL_ROWS, min_subjects)).sum()), _MAX_CATEGORY_CLASSES
    )
    classes = np.arange(len(counts))
    if ranks is not None and num_common:
        common = ranks[:num_common].argsort()
        return common[np.searchsorted((ranks[common[1:]] + ranks[common[:-1]]) / 2, ranks)]
    is_own = counts[num_common:].sum() >= max(MIN_POOL_SUBJECTS, min_subjects)
    classes[num_common:] = num_common if is_own else 0
    return classes
