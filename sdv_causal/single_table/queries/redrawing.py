"""Drawing rows again until they keep the constraints."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sdv_causal.single_table.pipeline import Pipeline

_PATIENCE = 20  # rounds in a row that mend nothing
_ROUNDS_ON_LAST_COLUMN = 8
_ROUNDS_ON_ALL_COLUMNS = 12

# Both take a matrix and, for each of its rows, the number of the requested row that it is for.
Finish = Callable[[Tensor, np.ndarray], tuple[pd.DataFrame, np.ndarray]]
Redraw = Callable[[Tensor, np.ndarray, int, int], Tensor]


@dataclass
class Outcome:
    """The valid rows, indexed by request, and for each request the fault that remains, or -1."""

    rows: pd.DataFrame
    faults: np.ndarray
    values: Tensor


def settle(values: Tensor, finish: Finish, redraw: Redraw, max_tries: int, budget: int) -> Outcome:
    """Replace faulty rows by valid ones.

    Args:
        values: The first draw. It is updated in place.
        finish: Returns the final rows and each one's fault, or -1.
        redraw: Also given the rows' fault and the round, returns new candidates.
        max_tries: The most rounds, counting the first draw.
        budget: About how many candidates a round may draw, once few rows are left.
    """
    rows, faults = finish(values, np.arange(values.shape[1]))
    if (faults < 0).all():
        return Outcome(rows, faults, values)
    pieces, fruitless = [rows[faults < 0]], 0
    for attempt in range(max_tries - 1):
        num_pending = int((faults >= 0).sum())
        if not num_pending or fruitless >= _PATIENCE:
            break
        copies = max(1, min(2 ** min(attempt, 12), budget // num_pending))
        for fault in np.unique(faults[faults >= 0]):
            requests = np.flatnonzero(faults == fault).repeat(copies)
            candidates = redraw(values[:, requests], requests, int(fault), attempt)
            rows, left = finish(candidates, requests)
            # Take each request's first valid candidate, or else one with another fault.
            merit = np.where(left < 0, 2, left != fault).reshape(-1, copies)
            best = merit.argmax(1) + copies * np.arange(len(merit))
            values[:, requests[best]] = candidates[:, torch.as_tensor(best)]
            faults[requests[best]] = left[best]
            valid = best[left[best] < 0]
            pieces.append(rows.iloc[valid].set_axis(requests[valid]))
        fruitless = fruitless + 1 if (faults >= 0).sum() == num_pending else 0
    pieces = [piece for piece in pieces if len(piece)] or pieces[:1]
    return Outcome(pd.concat(pieces).sort_index(), faults, values)


def sample_valid(
    pipeline: Pipeline,
    made_up: pd.DataFrame,
    max_tries: int,
    generator: torch.Generator,
    start: Tensor | None = None,
    held: Collection[int] = (),
) -> Outcome:
    """Draw a row for each row of keys, or mend those in ``start`` without changing ``held``.

    Redrawing a constraint's last column first, rather than rejecting the row, leaves the
    distribution of the columns upstream as it is.
    """
    model, constraints = pipeline.model, pipeline.constraints

    def finish(values: Tensor, requests: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        rows = pipeline.decode(values, made_up.iloc[requests])
        return rows, pipeline.find_broken(rows, constraints)

    def redraw(values: Tensor, requests: np.ndarray, fault: int, attempt: int) -> Tensor:
        columns = [c for c in pipeline.constraint_positions(constraints[fault]) if c not in held]
        if columns and attempt < _ROUNDS_ON_LAST_COLUMN:
            # A missing cell keeps most constraints, and must not become the way out of them.
            model.redraw(values, columns[-1:], generator, missing_above=1.0)
            later = model.downstream(columns[-1:]) - {columns[-1], *held}
            return model.redraw(values, later, generator)
        if not columns or attempt >= _ROUNDS_ON_ALL_COLUMNS:
            columns = model.order
        return model.redraw(values, model.downstream(columns).difference(held), generator)

    start = model.sample(len(made_up), generator) if start is None else start
    return settle(start, finish, redraw, max_tries, budget=30_000)
