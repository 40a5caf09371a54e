"""One column's mechanism: its distribution given its parents, and given nothing else."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from sdv_causal.numerics.network import run_network
from sdv_causal.scm.mechanism.calendar import Calendar
from sdv_causal.scm.mechanism.conditional import BEYOND_LIMITS, Conditional
from sdv_causal.scm.mechanism.correction import Correction, correct
from sdv_causal.scm.mechanism.counts import RULED_OUT, joint_state
from sdv_causal.scm.mechanism.formulas import Formula, evaluate_all, fold_formulas
from sdv_causal.scm.mechanism.limits import Limits
from sdv_causal.scm.mechanism.mixture import MIXTURE_OUTPUTS, Mixture
from sdv_causal.scm.mechanism.push import Push
from sdv_causal.scm.mechanism.residual import Residual, predict_trends
from sdv_causal.scm.mechanism.tilted import Tilt
from sdv_causal.scm.rows import Rows


@dataclass
class Mechanism:
    """Its outputs are a mixture's parameters, if any, and a logit per formula and per class.

    They come from a table of counts if there is one. Otherwise they are ``prior`` times the
    parents' features, plus whatever a network has learnt beyond that. The answers to a critic, in
    ``corrections`` and ``tilt``, then reweight its classes and its numbers, and ``push`` does so
    last, to give them the real rows' main effects.
    """

    child: int
    parents: list[int]
    prior: Tensor
    table: Tensor | None = None
    weights: list[Tensor] | None = None
    residual: Residual | None = None
    twin: int | None = None  # a parent that holds the same categories, row for row
    formulas: list[Formula] = field(default_factory=list)
    limits: Limits = field(default_factory=Limits)
    corrections: list[Correction] = field(default_factory=list)
    tilt: Tilt | None = None
    push: Push | None = None
    calendar: Calendar | None = None
    num_inputs: int | None = None  # of the parents; the push alone reads the later ones

    def outputs(self, rows: Rows) -> Tensor:
        """Return a column of outputs per row, or a single column if it serves every row."""
        inputs = self.parents[: self.num_inputs]
        if self.table is not None:
            return self.table.index_select(1, joint_state(rows, inputs))
        if self.weights is not None:
            return run_network(self.weights, self.prior[None], rows.inputs(inputs)[None])[0]
        if self.prior.shape[1] == 1:
            return self.prior
        return self.prior @ rows.inputs(inputs)

    def given(self, rows: Rows) -> Conditional:
        """Return the column's distribution in each row."""
        column, logits = rows.columns[self.child], self.outputs(rows)
        continuous = spikes = None
        limits = self.limits.evaluate(rows)
        if self.residual is not None:
            outputs, logits = logits[:MIXTURE_OUTPUTS], logits[MIXTURE_OUTPUTS:]
            trend = predict_trends(self.residual.trends, rows)
            continuous = Mixture.from_outputs(outputs), self.residual, trend
        results = evaluate_all(self.formulas, rows) if self.formulas else None
        if limits is not None and len(logits) > 1:
            values = column.class_values[:, None]
            if results is not None:
                values = torch.cat([results, values.expand(-1, rows.size)])
            is_beyond = (values < limits[0] - column.tolerance) | (
                values > limits[1] + column.tolerance
            )
            logits = logits + BEYOND_LIMITS * is_beyond
        if results is not None:
            logits, spikes = fold_formulas(results, logits, column)
        logits = correct(logits, self.corrections, rows)
        twin = None if self.twin is None else rows[self.twin]
        conditional = Conditional(
            column, rows.size, logits, continuous, twin, spikes, limits, self.calendar
        )
        if self.tilt is not None:
            self.tilt.apply(conditional, rows)
        if self.push is not None:
            conditional = self.push.apply(conditional, self.push.amounts(rows))
        if column.empty_class is not None:
            conditional = conditional.without_class(column.empty_class)
        return conditional

    @property
    def rules_out_classes(self) -> bool:
        return bool((self.prior if self.table is None else self.table).min() < RULED_OUT)

    def shift_logits(self, shifts: Tensor) -> None:
        self.prior[len(self.prior) - len(shifts) :, 0] += shifts

    def drop_network(self) -> None:
        """Keep the prior alone, which spares every later call the network's cost."""
        self.weights = None
        if not self.prior[:, 1:].any():
            self.prior = self.prior[:, :1].clone()
