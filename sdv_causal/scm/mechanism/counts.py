"""Starting a mechanism's classes from counts."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from sdv_causal.encoding.levels import MIN_LEVEL_ROWS
from sdv_causal.scm.rows import Rows

IMPOSSIBLE = -40.0  # finite, so that contradictory parents still give a distribution
RULED_OUT = -24.0  # a log-probability that only an impossible class falls below
_ROWS_PER_PARAMETER = 10
_MIN_EXPECTED = 4.0


def joint_state(rows: Rows, parents: Sequence[int]) -> Tensor:
    """Number each row's combination of its parents' classes."""
    state = torch.zeros(rows.size if parents else 1, dtype=torch.long, device=rows.device)
    for parent in parents:
        state = state * rows.columns[parent].num_classes + rows.classes(parent)
    return state


def fit_table(rows: Rows, child: int, parents: Sequence[int]) -> Tensor | None:
    """Return log-probabilities per combination of parents, where counting is the best estimate."""
    columns = [rows.columns[column] for column in (child, *parents)]
    num_states = math.prod(column.num_classes for column in columns[1:])
    # Between the levels of a number, only a network can interpolate.
    if columns[0].has_continuous or any(
        column.is_number and (column.has_continuous or column.num_level_classes > 2)
        for column in columns[1:]
    ):
        return None
    if parents and num_states * columns[0].num_classes * _ROWS_PER_PARAMETER > rows.size:
        return None
    shares = columns[0].class_shares[:, None]
    states = joint_state(rows, parents).expand(rows.size)
    counts = _cross_count(rows.classes(child), len(shares), states, num_states)
    impossible = _is_impossible(counts)
    subjects = counts.new_tensor(rows.holders.count(states.cpu().numpy(), num_states))
    counts = counts * (subjects >= max(MIN_LEVEL_ROWS, rows.holders.least))
    pseudo_counts = _best_concentration(counts, shares) * shares
    logits = (counts + pseudo_counts * torch.where(counts > 0, 1.0, 0.3)).log()
    return logits.masked_fill(impossible, IMPOSSIBLE).log_softmax(0).float()


def fit_exclusions(rows: Rows, classes: Tensor, num_classes: int, parent: int) -> Tensor:
    """Return logits, per class and parent flag, against pairs that are conspicuously absent."""
    column = rows.columns[parent]
    counts = _cross_count(classes, num_classes, rows.classes(parent), column.num_classes)
    expected = _expected(counts)
    penalties = -(10 * expected).clamp(min=1).log() * ((counts == 0) & (expected >= _MIN_EXPECTED))
    penalties = penalties.masked_fill(_is_impossible(counts), IMPOSSIBLE)
    return penalties[:, column.flagged_classes].float()


def _cross_count(classes: Tensor, num_classes: int, states: Tensor, num_states: int) -> Tensor:
    cells = classes * num_states + states
    return cells.bincount(minlength=num_classes * num_states).view(num_classes, -1).double()


def _expected(counts: Tensor) -> Tensor:
    return counts.sum(1, keepdim=True) * counts.sum(0) / counts.sum()


def _is_impossible(counts: Tensor) -> Tensor:
    """Mark the empty cells that chance cannot explain."""
    expected, empty = _expected(counts), counts == 0
    is_function = ((~empty).sum(0) <= 1).all() & (expected[empty].sum() >= 20)
    return empty & ((expected >= (0.003 * counts.sum()).clamp(min=8)) | is_function)


def _best_concentration(counts: Tensor, shares: Tensor) -> Tensor:
    """Return the weight on the marginal shares that makes these counts most likely."""
    weights = torch.logspace(-2, 4, 25, dtype=counts.dtype, device=counts.device)
    prior = weights[:, None, None] * shares
    cells = ((counts + prior).lgamma() - prior.lgamma()).sum((1, 2))
    totals = ((counts.sum(0) + weights[:, None]).lgamma() - weights[:, None].lgamma()).sum(1)
    return weights[(cells - totals).argmax()]
