"""Drawing made-up subjects, each with as many rows as such a subject has."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sdv_causal.scm.infer.evidence import Evidence
from sdv_causal.scm.infer.posterior import sample_posterior
from sdv_causal.scm.model import CausalModel
from sdv_causal.single_table.pipeline import Pipeline
from sdv_causal.single_table.queries.redrawing import Outcome, sample_valid

_FIRST_DRAW = 256


@dataclass(frozen=True)
class Order:
    """A call for new rows.

    Attributes:
        least: How many are needed.
        most: How many may come, so that the last subject need not be cut short.
        make_up: Returns keys and PII for subjects that have these numbers of rows.
    """

    least: int
    most: int
    make_up: Callable[[np.ndarray], pd.DataFrame]


def sample_subjects(
    pipeline: Pipeline, order: Order, max_tries: int, generator: torch.Generator
) -> tuple[Outcome, np.ndarray]:
    """Return valid rows, a subject's next to each other, and for each its subject's first row."""
    model = pipeline.model
    if not model.fixed:
        made_up = order.make_up(np.ones(order.least, dtype=int))
        return sample_valid(pipeline, made_up, max_tries, generator), np.arange(order.least)
    drawn, sizes = _draw_first_rows(model, order, generator)
    made_up, firsts = order.make_up(sizes), np.cumsum(sizes) - sizes
    settled = sample_valid(pipeline, made_up.iloc[firsts], max_tries, generator, drawn).values
    values = settled[:, np.arange(len(sizes)).repeat(sizes)]
    leaders = firsts.repeat(sizes)
    later = np.flatnonzero(leaders != np.arange(len(leaders)))
    values[:, later] = _draw_later_rows(model, values[:, later], generator)
    return sample_valid(pipeline, made_up, max_tries, generator, values, model.fixed), leaders


def _draw_first_rows(
    model: CausalModel, order: Order, generator: torch.Generator
) -> tuple[Tensor, np.ndarray]:
    values, sizes = model.blank(0), np.zeros(0, dtype=int)
    while (lacking := order.least - sizes.sum()) > 0:
        expected = int(1.05 * lacking / sizes.mean()) + 1 if len(sizes) else _FIRST_DRAW
        more = model.sample(min(expected, lacking), generator)
        values = torch.cat([values, more], dim=1)
        sizes = np.append(sizes, torch.as_tensor(model.count_rows(more)).cpu().numpy().astype(int))
    sizes = sizes[: np.searchsorted(sizes.cumsum(), order.least) + 1]
    sizes[-1] -= max(sizes.sum() - order.most, 0)
    return values[:, : len(sizes)].clone(), sizes


def _draw_later_rows(model: CausalModel, values: Tensor, generator: torch.Generator) -> Tensor:
    """Draw what varies given what is fixed. Under a graph, the one may be a cause of the other."""
    if model.upstream(model.fixed) == set(model.fixed) or not values.shape[1]:
        return model.redraw(values, set(model.order) - set(model.fixed), generator)
    is_fixed = torch.zeros_like(values, dtype=torch.bool)
    is_fixed[model.fixed] = True
    return sample_posterior(model, Evidence(values.where(is_fixed, torch.nan), is_fixed), generator)
