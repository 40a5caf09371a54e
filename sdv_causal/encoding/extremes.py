"""Bounds and shapes of a number that give away no subject's value, least of all an extreme one."""

import math

import numpy as np

from sdv_causal.encoding.grid import Grid
from sdv_causal.encoding.people import Holders

_TAIL_DEPTH = 4  # the tail's scale comes from this many times the cells that it replaces


def find_bounds(values: np.ndarray, holders: Holders, grid: Grid) -> tuple[float, float]:
    """Return round numbers that just enough subjects reach, or NaN if there are too few."""
    order = np.argsort(values)
    ends = []
    for sign, inwards in ((-1, order), (1, order[::-1])):
        if (depth := holders.reach(inwards, holders.least)) > len(values):
            return math.nan, math.nan
        last = values[inwards[depth - 1]]
        is_tied, inner = values == last, sign * values[sign * values < sign * last]
        if len(inner) and holders.take(is_tied).count(is_tied[is_tied] * 0)[0] < holders.least:
            last = roundest_between(sign * inner.max(), last, grid)
        ends.append(float(last))
    return (ends[0], ends[1]) if ends[0] <= ends[1] else (math.nan, math.nan)


def roundest_between(inner: float, outer: float, grid: Grid) -> float:
    """Return the value on the grid with the fewest digits between two, or else ``outer``."""
    low, high = sorted([inner, outer])
    coarsest = math.ceil(math.log10(max(abs(low), abs(high))))
    for power in range(coarsest, coarsest - 17, -1):
        value = grid.snap_number(round(low / 2 + high / 2, -power))
        if low < value < high:
            return value
    return outer


def disguise(values: np.ndarray, holders: Holders) -> np.ndarray:
    """Return values of the same shape and nearly the same ranks, none of which is anybody's."""
    if holders.least == 1 or len(values) < 3:
        return values
    order = np.argsort(values)
    ordered, most = values[order], max((len(values) - 2) // 3, 1)
    low, high = (min(holders.reach(each, holders.least), most) for each in (order, order[::-1]))
    ordered[-high:] = _continue_tail(ordered[::-1], high)[::-1]
    ordered[:low] = -_continue_tail(-ordered, low)
    # Each value moves among its neighbours on the denser side, so that gaps stay empty.
    steps = min(low, high)
    spans = np.pad(ordered[steps:] - ordered[:-steps], steps, constant_values=np.inf)
    ordered += np.minimum(spans[:-steps], spans[steps:]) * holders.rng.uniform(
        -0.5, 0.5, len(order)
    )
    disguised = np.empty_like(values)
    disguised[order] = ordered
    return disguised


def _continue_tail(falling: np.ndarray, count: int) -> np.ndarray:
    """Return what an exponential tail through the later values expects of the first ``count``."""
    inner = falling[count : max(min(_TAIL_DEPTH * count, len(falling) - count), count + 2)]
    ranks = np.arange(1, count + len(inner))
    scale = np.median(-np.diff(inner) * ranks[count:]) / math.log(2)
    return inner[0] + scale * np.cumsum(1 / ranks[:count][::-1])[::-1]
