"""The mechanisms of the columns that follow the treatment."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from sdv_causal.encoding.column import Column
from sdv_causal.scm.mechanism.conditional import Conditional
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.rows import Rows


@dataclass
class Reading:
    """How the response fit reads a pre-treatment column: its own encoding, and its own codes."""

    index: int
    column: Column
    codes: Tensor | None

    def translate(self, values: Tensor) -> Tensor:
        if self.codes is None:
            return values
        return self.codes[values.nan_to_num().long()].where(values >= 0, values)


@dataclass
class Nudge:
    """A push on the outcome in each arm, which keeps its levels, zeros and range."""

    treatment: int
    amounts: Tensor  # by the treatment's class or at ``doses``, in spreads of the outcome
    class_scores: Tensor
    spread: float  # 0 if the outcome is a level's chance, so that its numbers must not move
    doses: np.ndarray | None = None

    def apply(self, conditional: Conditional, rows: Rows) -> Conditional:
        conditional = conditional.without_missing(1.0)  # A trial follows everyone up.
        if self.doses is None:
            amount = self.amounts[rows.classes(self.treatment)]
        else:
            amount = torch.from_numpy(np.interp(rows[self.treatment], self.doses, self.amounts))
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
