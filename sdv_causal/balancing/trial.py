"""A randomised trial as a causal model, joined from two fits.

One fit learns the pre-treatment columns from the estimand's population alone. The other learns from
all rows how the later columns respond to those and to the treatment.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from scipy.optimize import brentq
from torch import Tensor

from sdv_causal.balancing.effects import Estimate
from sdv_causal.balancing.inputs.coding import read_outcome
from sdv_causal.balancing.inputs.question import Question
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
    linked: Sequence[Sequence[str]],
    settings: Settings,
    seed: int,
) -> CausalModel:
    """Return a model whose treatment is a fair coin, tossed after the pre-treatment columns.

    ``population`` flags the rows that those columns learn from. The rest is as in ``fit_model``.
    """
    first = {name: specs[name] for name in pre_treatment}
    later = {name: spec for name, spec in specs.items() if name not in (*first, treatment)}
    roots = {**first, treatment: specs[treatment]}
    groups = [*linked, *((treatment, name) for name in later)]
    parents = dict.fromkeys(roots, ())
    response = fit_model(frame, roots | later, parents, settings, seed, groups, inputs=roots)
    groups = [[name for name in group if name in first] for group in linked]
    people = fit_model(frame[population], first, {}, settings, seed + 1, groups)

    readings = []
    for index, name in enumerate(first):
        codes = None
        if name in people.encoder.labels:
            labels = pd.Series(people.encoder.labels[name], dtype=object)
            codes = response.encoder.encode_column(name, labels)
        readings.append(Reading(index, response.columns[index], codes))
    mechanisms = [*people.mechanisms, Mechanism(len(first), [], torch.zeros(2, 1))]
    for mechanism in response.mechanisms[len(roots) :]:
        own = [readings[parent] for parent in mechanism.parents if parent < len(first)]
        mechanisms.append(Response(**vars(mechanism), readings=own))
    encoder = TableEncoder(
        response.encoder.names,
        [*people.columns, *response.columns[len(first) :]],
        response.encoder.labels | people.encoder.labels,
    )
    return CausalModel(encoder, mechanisms, response.seed)


@torch.no_grad()
def carry_effect(
    model: CausalModel, frame: pd.DataFrame, question: Question, estimate: Estimate
) -> None:
    """Nudge the outcome of a trial fitted on ``frame`` until the arms have the estimated means."""
    treatment, outcome = question.treatment, str(question.outcome)
    score = partial(read_outcome, event=question.event)
    encoder = model.encoder
    cause, child = encoder.names.index(treatment), encoder.names.index(outcome)
    mechanism, column = model.mechanisms[model.order.index(child)], model.columns[child]
    real = torch.tensor(score(frame[outcome]))
    cells = encoder.encode_column(outcome, frame[outcome])
    if not isinstance(mechanism, Response) or not real.std():
        return
    classes, spread = column.classify(cells), float(real.std())
    class_scores = classes.bincount((real - real.mean()) / spread) / classes.bincount()
    amounts = torch.zeros(2, dtype=torch.float64)
    nudge = Nudge(cause, amounts, class_scores, spread if real.equal(cells) else 0.0)
    stream = partial(make_generator, model.device, model.seed, 0)

    def match(values: Tensor, wanted: float) -> float:
        """Give the arm that these rows are in the wanted mean, and return what it came to."""
        rows = Rows(model.columns, values)
        conditional, arm = mechanism.given(rows), rows.classes(cause)[0]

        def gap(amount: float) -> float:
            nudge.amounts[arm] = amount
            drawn = nudge.apply(conditional, rows).draw(stream(3))
            return score(pd.Series(encoder.decode_column(outcome, drawn))).mean() - wanted

        # An estimate can lie just beyond what the outcome's range allows.
        for limit in (-_MAX_NUDGE, _MAX_NUDGE):
            if (left := gap(limit)) * limit <= 0:
                return wanted + left
        return wanted + gap(brentq(gap, -_MAX_NUDGE, _MAX_NUDGE, xtol=1e-5))

    # Both arms get the same people and the same noise, so that little of it is left in the gap.
    people = model.redraw(model.blank(_CALIBRATION_ROWS), range(cause), stream(1))
    between = {column for column in model.upstream([child]) - {child} if column > cause}
    wanted = estimate.control_mean
    for level in encoder.encode_column(treatment, pd.Series(question.arms, dtype=object)):
        people[cause] = level
        model.redraw(people, between, stream(2))
        wanted = match(people, wanted) + estimate.effect
    mechanism.nudge = nudge
