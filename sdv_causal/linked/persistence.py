"""Giving categories the real chance of staying as they were, and sequences that of going on.

Training judges a network by a few held-out subjects, and so misses what is rare in any one row.
Such errors compound along a sequence. A logistic regression on the column's own past undoes them.
"""

from collections.abc import Collection
from itertools import accumulate

import pandas as pd
import torch
from torch import Tensor

from sdv_causal.linked.cells import IS_LAST, STEP_BAND, lagged
from sdv_causal.linked.history import list_summaries
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.model import CausalModel
from sdv_causal.scm.rows import Rows

_MAX_CELLS = 3_000_000  # rows times classes
_RIDGE = 1.0
_STEPS = 25
_WITHHELD = -15  # a log-probability that only a withheld level has


def list_own_past(name: str, among: Collection[str]) -> list[str]:
    """Return the inputs that a column must read, however weak they seem."""
    names = [STEP_BAND] if name == IS_LAST else [lagged(name), *list_summaries(name, among)]
    return [each for each in names if each in among]


def match_persistence(model: CausalModel, frame: pd.DataFrame, names: Collection[str]) -> None:
    """Adjust the mechanisms of these columns, where they have only classes to choose from."""
    encoder = model.encoder
    chosen = [
        (mechanism, past)
        for mechanism in model.mechanisms
        if (name := encoder.names[mechanism.child]) in names
        and (mechanism.table is None and mechanism.residual is None and not mechanism.formulas)
        and (past := list_own_past(name, [encoder.names[p] for p in _get_inputs(mechanism)]))
    ]
    if chosen:
        width = max(20, *(model.columns[mechanism.child].num_classes for mechanism, _ in chosen))
        sample = frame.sample(min(len(frame), _MAX_CELLS // width), random_state=0)
        rows = Rows(model.columns, encoder.encode(sample, strict=False))
        for mechanism, past in chosen:
            _adjust(model, mechanism, rows, [encoder.names.index(name) for name in past])
            rows.forget(mechanism.parents)


def _get_inputs(mechanism: Mechanism) -> list[int]:
    return mechanism.parents[: mechanism.num_inputs]


def _adjust(model: CausalModel, mechanism: Mechanism, rows: Rows, past: list[int]) -> None:
    names, child, inputs = model.encoder.names, mechanism.child, _get_inputs(mechanism)
    *bounds, width = accumulate((model.columns[p].num_features for p in inputs), initial=1)
    is_same, flags, places = torch.zeros(model.columns[child].num_classes, 0), [], [0]
    for parent in past:
        start, column = bounds[inputs.index(parent)], model.columns[parent]
        own = list(range(start, start + len(column.flagged_classes)))
        if names[parent] == lagged(names[child]):
            is_same, flags = _pair_classes(model, child, parent), own
        elif len(column.knots) > 1:
            places.append(start + len(own))  # the standardised value
        else:
            places += own
    features = rows.inputs(inputs)
    stays, terms = is_same @ features[flags], features[places]
    weights = _regress(mechanism.given(rows).log_probs, rows.classes(child), stays, terms)
    mechanism.prior = torch.nn.functional.pad(
        mechanism.prior, (0, width - mechanism.prior.shape[1])
    )
    mechanism.prior[:, flags] += weights[:, :1] * is_same
    mechanism.prior[:, places] += weights[:, 1:]


def _regress(logits: Tensor, classes: Tensor, stays: Tensor, terms: Tensor) -> Tensor:
    """Return each class's weight on staying, which is shrunk to a shared one, and on the terms."""
    is_possible = logits.gather(0, classes[None])[0] > _WITHHELD
    shared = torch.zeros(1, requires_grad=True)
    weights = torch.zeros(len(logits), 1 + len(terms), requires_grad=True)
    optimizer = torch.optim.LBFGS([shared, weights], max_iter=_STEPS, line_search_fn='strong_wolfe')

    def measure_loss() -> Tensor:
        optimizer.zero_grad()
        moved = logits + (shared + weights[:, :1]) * stays + weights[:, 1:] @ terms
        losses = -moved.log_softmax(0).gather(0, classes[None])[0] * is_possible
        loss = losses.sum() + _RIDGE / 2 * (weights.square().sum() + shared.square().sum())
        loss.backward()
        return loss.detach()

    optimizer.step(measure_loss)
    return torch.cat([shared + weights[:, :1], weights[:, 1:]], dim=1).detach()


def _pair_classes(model: CausalModel, child: int, lag: int) -> Tensor:
    """Return a 1 for each class of the column, and each flag of its lag, that mean the same."""
    encoder, column, earlier = model.encoder, model.columns[child], model.columns[lag]
    cells = encoder.decode_column(encoder.names[lag], earlier.class_values[earlier.flagged_classes])
    values = encoder.encode_column(encoder.names[child], pd.Series(cells, dtype=cells.dtype), False)
    is_same = column.classify(values) == torch.arange(column.num_classes)[:, None]
    return (is_same & ~values.isnan()).float()
