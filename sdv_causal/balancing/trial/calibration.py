"""Giving the trial the estimated means."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.optimize import brentq
from torch import Tensor

from sdv_causal.balancing.designs.base import Design
from sdv_causal.balancing.designs.doses import Curve
from sdv_causal.balancing.inputs.coding import read_outcome
from sdv_causal.balancing.inputs.question import Question
from sdv_causal.balancing.inputs.roles import Reader
from sdv_causal.balancing.inputs.treatment import Arms
from sdv_causal.balancing.learners.networks import draw_by_weight
from sdv_causal.balancing.trial.response import Nudge, Response
from sdv_causal.numerics.noise import make_generator
from sdv_causal.scm.model import CausalModel
from sdv_causal.scm.rows import Rows

_CALIBRATION_ROWS = 30_000
_MAX_NUDGE = 8.0
_NUM_DOSES = 9


class _Target(NamedTuple):
    """A column's wanted mean at each of the treatment's levels, or at each of some doses."""

    reader: Reader
    means: np.ndarray
    doses: np.ndarray | None = None


def carry_effects(
    model: CausalModel, frame: pd.DataFrame, question: Question, design: Design
) -> None:
    """Nudge a trial fitted on ``frame`` until its arms have the estimated means."""
    if question.ending:  # A mean of censored times is no estimand.
        return
    outcome = Reader(str(question.outcome), question.event)
    if isinstance(design, Curve):
        doses = np.linspace(design.knots[0], design.knots[-1], _NUM_DOSES)
        targets = [_Target(outcome, design.get_means_at(doses).values, doses)]
    else:
        means = design.means.values.reshape(-1, len(question.treatment.levels))
        targets = list(map(_Target, filter(None, [outcome, question.uptake]), means))
    order = [model.encoder.names[column] for column in model.order]
    for target in sorted(targets, key=lambda target: order.index(target.reader.column)):
        _carry(model, frame[target.reader.column].dropna(), question.treatment, target)


@torch.no_grad()
def _carry(model: CausalModel, cells: pd.Series, arms: Arms, target: _Target) -> None:
    (reader, means, doses), treatment = target, arms.column
    outcome, score = reader.column, partial(read_outcome, event=reader.level)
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
    nudge = Nudge(cause, amounts, class_scores, spread if real.equal(encoded) else 0.0, doses)
    stream = partial(make_generator, model.device, model.seed, 0)

    def match(values: Tensor, arm: int, wanted: float) -> float:
        """Give the arm that these rows are in the wanted mean, and return what it came to."""
        rows = Rows(model.columns, values)
        conditional = mechanism.given(rows)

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
    if model.fixed:  # A subject counts once for each of its rows.
        model.redraw(people, range(cause, len(model.columns)), stream(4))
        people = people[:, draw_by_weight(model.count_rows(people).numpy(), _CALIBRATION_ROWS)]
    between = {column for column in model.upstream([child]) - {child} if column > cause}
    settings = pd.Series(arms.levels if doses is None else doses, dtype=object)
    wanted, levels = 0.0, encoder.encode_column(treatment, settings)
    places = model.columns[cause].classify(levels).tolist() if doses is None else range(len(doses))
    for level, place, step in zip(levels, places, np.diff(means, prepend=0), strict=True):
        people[cause] = level
        model.redraw(people, between, stream(2))
        wanted = match(people, place, wanted + step)
    mechanism.nudge = nudge
