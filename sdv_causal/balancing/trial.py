"""A randomised trial as a causal model, joined from two fits.

One fit learns the pre-treatment columns from the estimand's population alone. The other learns from
all rows how the later columns respond to those and to the treatment.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.optimize import brentq
from torch import Tensor

from sdv_causal.balancing.inputs.coding import read_outcome
from sdv_causal.balancing.inputs.treatment import Arms
from sdv_causal.balancing.learners.networks import draw_by_weight
from sdv_causal.encoding.column import Column, ColumnSpec
from sdv_causal.encoding.table import TableEncoder
from sdv_causal.scm.conditional import Conditional
from sdv_causal.scm.fitting import fit_model
from sdv_causal.scm.mechanism import Mechanism
from sdv_causal.scm.model import CausalModel
from sdv_causal.scm.noise import make_generator
from sdv_causal.scm.rows import Rows
from sdv_causal.scm.settings import Settings

_CALIBRATION_ROWS = 30_000
_MAX_NUDGE = 8.0
_SURVEY_ROWS, _SURVEY_DRAWS = 6000, 120_000


@dataclass
class Reading:
    """How the response fit reads a pre-treatment column: its own encoding, and its own codes."""

    index: int
    column: Column
    codes: Tensor | None

    def translate(self, values: Tensor) -> Tensor:
        if self.codes is None:
            return values
        return self.codes[values.nan_to_num().long()].where(~values.isnan(), values)


@dataclass
class Nudge:
    """A push on the outcome in each arm, which keeps its levels, zeros and range."""

    treatment: int
    amounts: Tensor  # by the treatment's class, in spreads of the outcome
    class_scores: Tensor
    spread: float  # 0 if the outcome is a level's chance, so that its numbers must not move

    def apply(self, conditional: Conditional, rows: Rows) -> Conditional:
        conditional = conditional.without_missing(1.0)  # A trial follows everyone up.
        amount = self.amounts[rows.classes(self.treatment)]
        logits = conditional.logits + (self.class_scores[:, None] * amount).float()
        if conditional.continuous is None:
            return replace(conditional, logits=logits)
        mixture, residual, trend = conditional.continuous
        moved = (mixture, residual, trend + self.spread * amount)
        return replace(conditional, logits=logits, continuous=moved)


@dataclass
class Response(Mechanism):
    """A mechanism of the response fit, placed behind the population's columns."""

    readings: list[Reading] | None = None
    nudge: Nudge | None = None

    def given(self, rows: Rows) -> Conditional:
        readings = {reading.index: reading for reading in self.readings or ()}
        columns = [readings[i].column if i in readings else c for i, c in enumerate(rows.columns)]
        # Only the parents are filled in, since a copy of every column would grow with their square.
        own = Rows(columns, rows[self.child].expand(len(columns), -1))
        for parent in self.parents:
            if parent in readings:
                own.set(parent, readings[parent].translate(rows[parent]))
            else:
                own.set(parent, rows[parent], rows.classes(parent), rows.features(parent))
        conditional = super().given(own)
        return self.nudge.apply(conditional, rows) if self.nudge else conditional


def fit_trial(
    frame: pd.DataFrame,
    specs: Mapping[str, ColumnSpec],
    treatment: str,
    pre_treatment: Sequence[str],
    population: np.ndarray,
    weight: str | None,
    linked: Sequence[Sequence[str]],
    settings: Settings,
    seed: int,
) -> CausalModel:
    """Return a model whose treatment is drawn by lot, after the pre-treatment columns.

    ``population`` flags the rows that those columns learn from, and ``weight`` names any survey
    weights. The rest is as in ``fit_model``.
    """
    first = {name: specs[name] for name in [*filter(None, [weight]), *pre_treatment]}
    later = {name: spec for name, spec in specs.items() if name not in (*first, treatment)}
    roots = {**first, treatment: specs[treatment]}
    groups = [*linked, *((treatment, name) for name in later)]
    parents = dict.fromkeys(roots, ())
    own = [[name for name in group if name in first] for group in linked]
    people = fit_model(frame[population], first, {}, settings, seed + 1, own)
    if weight is not None:
        drawn = _draw_population(people, weight)
        people = fit_model(drawn, first, {}, settings, seed + 2, own)
        frame = frame.assign(**{weight: drawn[weight].iloc[0]})
    response = fit_model(frame, roots | later, parents, settings, seed, groups, inputs=roots)

    readings = []
    for index, name in enumerate(first):
        codes = None
        if name in people.encoder.labels:
            labels = pd.Series(people.encoder.labels[name], dtype=object)
            codes = response.encoder.encode_column(name, labels)
        readings.append(Reading(index, response.columns[index], codes))
    lot = torch.zeros(frame[treatment].nunique(), 1)
    mechanisms = [*people.mechanisms, Mechanism(len(first), [], lot)]
    for mechanism in response.mechanisms[len(roots) :]:
        read = [readings[parent] for parent in mechanism.parents if parent < len(first)]
        mechanisms.append(Response(**vars(mechanism), readings=read))
    encoder = TableEncoder(
        response.encoder.names,
        [*people.columns, *response.columns[len(first) :]],
        response.encoder.labels | people.encoder.labels,
    )
    return CausalModel(encoder, mechanisms, response.seed)


@torch.no_grad()
def _draw_population(respondents: CausalModel, weight: str) -> pd.DataFrame:
    """Draw synthetic respondents by their weights. Real ones, repeated, would be memorised."""
    encoder = respondents.encoder
    size = min(_SURVEY_DRAWS, 100 * _SURVEY_DRAWS // len(encoder.names))
    stream = make_generator(respondents.device, respondents.seed, 0)
    values = respondents.redraw(respondents.blank(size), range(len(encoder.names)), stream)
    weights = encoder.decode_column(weight, values[0]).astype(float).clip(0)
    rows = encoder.decode(values[:, draw_by_weight(weights, _SURVEY_ROWS)])
    return rows.assign(**{weight: rows[weight].sort_values().iloc[len(rows) // 2]})


@torch.no_grad()
def carry_effect(
    model: CausalModel, cells: pd.Series, event: Any, arms: Arms, means: np.ndarray
) -> None:
    """Nudge a trial's column, whose real values are ``cells``, until the arms have these means."""
    treatment, outcome, cells = arms.column, str(cells.name), cells.dropna()
    score = partial(read_outcome, event=event)
    encoder = model.encoder
    cause, child = encoder.names.index(treatment), encoder.names.index(outcome)
    mechanism, column = model.mechanisms[model.order.index(child)], model.columns[child]
    real, encoded = torch.tensor(score(cells)), encoder.encode_column(outcome, cells)
    if not isinstance(mechanism, Response) or not real.std():
        return
    classes, spread = column.classify(encoded), float(real.std())
    count = partial(classes.bincount, minlength=len(column.class_counts))
    class_scores = count((real - real.mean()) / spread) / count().clamp(min=1)
    amounts = torch.zeros(len(means), dtype=torch.float64)
    nudge = Nudge(cause, amounts, class_scores, spread if real.equal(encoded) else 0.0)
    stream = partial(make_generator, model.device, model.seed, 0)

    def match(values: Tensor, wanted: float) -> float:
        """Give the arm that these rows are in the wanted mean, and return what it came to."""
        rows = Rows(model.columns, values)
        conditional, arm = mechanism.given(rows), rows.classes(cause)[0]

        def gap(amount: float) -> float:
            nudge.amounts[arm] = amount
            drawn = nudge.apply(conditional, rows).draw(stream(3))
            return np.nanmean(score(pd.Series(encoder.decode_column(outcome, drawn)))) - wanted

        # An estimate can lie just beyond what the outcome's range allows.
        for limit in (-_MAX_NUDGE, _MAX_NUDGE):
            if (left := gap(limit)) * limit <= 0:
                return wanted + left
        return wanted + gap(brentq(gap, -_MAX_NUDGE, _MAX_NUDGE, xtol=1e-5))

    # All arms get the same people and the same noise, so that little of it is left in the gap.
    people = model.redraw(model.blank(_CALIBRATION_ROWS), range(cause), stream(1))
    between = {column for column in model.upstream([child]) - {child} if column > cause}
    wanted, levels = 0.0, encoder.encode_column(treatment, pd.Series(arms.levels, dtype=object))
    for level, step in zip(levels, np.diff(means, prepend=0), strict=True):
        people[cause] = level
        model.redraw(people, between, stream(2))
        wanted = match(people, wanted + step)
    mechanism.nudge = nudge
