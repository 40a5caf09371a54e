"""Finding the formulas that a number follows in many rows, if not in all."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sdv_causal.encoding.column import Column
from sdv_causal.scm.mechanism.formulas import OPERATIONS, UNARY, Formula, Line, Operation
from sdv_causal.scm.mechanism.residual import Trend
from sdv_causal.scm.rows import Rows

_MAX_FORMULAS = 4
_CHECKED_ROWS = 4000
_SCREENED_ROWS = 48
_MAX_OPERANDS = 32
_SHORTLIST = 6
_MIN_SHARE = 0.04  # of the column's information
_MIN_ROWS = 8
_SHARPNESS = 3.0  # how much more often a formula must hold than near misses of it do


def find_formulas(
    rows: Rows, child: int, parents: Sequence[int], trends: Sequence[Trend], guesses: Sequence[Line]
) -> list[Formula]:
    """Return formulas in falling order of use.

    ``trends``, the least-squares fit, and ``guesses`` are tried beside those that a search finds.
    """
    operands = [parent for parent in parents if rows.columns[parent].is_number]
    column = rows.columns[child]
    if not (column.is_number and (operands or trends)):
        return []
    (index,) = (~rows[child][:_CHECKED_ROWS].isnan()).nonzero(as_tuple=True)
    if len(index) < _MIN_ROWS:
        return []
    sample = rows.take(index, [child, *parents])
    cells = sample[child].cpu().numpy()
    # A match on a rare value is evidence. One on the zero that most rows hold is not.
    _, inverse, counts = np.unique(cells, return_inverse=True, return_counts=True)
    information = np.log(len(cells) / counts)[inverse]
    least = _MIN_SHARE * information.sum()
    fitted = [Line(list(trends)).through_median(sample, child)] if trends else []
    table = np.array([sample[parent].cpu().numpy() for parent in operands])

    found: list[Formula] = []
    while len(found) < _MAX_FORMULAS and information.sum() > least:
        marks = (np.arange(_SCREENED_ROWS) + 0.5) / _SCREENED_ROWS * information.sum()
        screened = np.unique(np.searchsorted(information.cumsum(), marks))
        candidates = (
            _screen(table[:, screened], cells[screened], operands, column) if operands else []
        )
        trials = [
            (f, *_try(f, sample, child, information)) for f in [*candidates, *fitted, *guesses]
        ]
        best = max(trials, key=lambda trial: trial[1], default=None)
        if best is None or best[1] <= least:
            break
        found.append(best[0])
        information = information * ~best[2]
    return found


def _try(
    formula: Formula, sample: Rows, child: int, information: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the information that a formula explains beyond chance, and the rows that follow it."""
    column = sample.columns[child]
    results: Tensor = column.tidy(formula.evaluate(sample))
    step = 2 * column.tolerance
    shifted = torch.stack([results, results.roll(1), results + step, results - step])
    matches = ((shifted - sample[child]).abs() <= column.tolerance).cpu().numpy()
    explained, *by_chance = matches @ information
    is_sharp = explained > _SHARPNESS * max(by_chance)
    is_common = (matches[0] & (information > 0)).sum() >= _MIN_ROWS
    return (explained - max(by_chance)) * (is_sharp and is_common), matches[0]


@np.errstate(all='ignore')
def _screen(
    table: np.ndarray, cells: np.ndarray, operands: list[int], column: Column
) -> list[Formula]:
    """Return the formulas that most of these few cells follow, simplest first among equals."""

    def count(results: np.ndarray) -> np.ndarray:
        return (np.abs(results - cells) <= column.tolerance).sum(-1)

    def typical(values: np.ndarray) -> np.ndarray:
        return np.nan_to_num(np.sort(values)[..., len(cells) // 2, None], posinf=0, neginf=0)

    ones, zeros = np.ones_like(table[:, :1]), np.zeros_like(table[:, :1])
    turns = typical(np.where(table > typical(table), table - cells, table + cells))
    lines = [
        (ones, zeros, False),
        (ones, zeros, True),
        (ones, typical(cells - table), False),
        (-ones, typical(cells + table), False),
        (typical(cells / table), zeros, False),
        (ones, -turns, True),
    ]
    scored: list[tuple[int, Formula]] = []
    for slopes, constants, absolute in lines:
        results = slopes * table + constants
        hits = count(np.abs(results) if absolute else results)
        for row in _leaders(hits):
            trend = Trend(operands[row], float(slopes[row, 0]), None)
            scored.append((hits[row], Line([trend], float(constants[row, 0]), absolute)))

    # The latest operands are the likest to this column, whose order is by distinct values.
    table, operands = table[-_MAX_OPERANDS:], operands[-_MAX_OPERANDS:]
    for name, operation in OPERATIONS.items():
        results = operation(table[:, None], table[None])
        factors = 10 ** np.log10(typical(np.abs(cells / results)).clip(1e-9)).round()
        hits = count(results * factors)
        if name not in UNARY:
            np.fill_diagonal(hits, 0)
        for place in _leaders(hits.ravel()):
            left, right = divmod(place, hits.shape[1])
            pair = operands[left], operands[left if name in UNARY else right]
            scored.append((hits.flat[place], Operation(name, *pair, float(factors.flat[place]))))
    return [formula for _, formula in sorted(scored, key=lambda entry: -entry[0])[:_SHORTLIST]]


def _leaders(hits: np.ndarray) -> np.ndarray:
    best = np.argsort(-hits, kind='stable')[:2]
    return best[hits[best] >= 3]
