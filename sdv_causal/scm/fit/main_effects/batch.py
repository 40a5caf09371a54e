"""Rows with one column's distribution in them, before and after its push."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sdv_causal.scm.fit.main_effects.outcomes import Outcomes, list_present
from sdv_causal.scm.mechanism.conditional import Conditional
from sdv_causal.scm.mechanism.push import Push
from sdv_causal.scm.rows import Rows


@dataclass
class Batch:
    rows: Rows
    base: Conditional

    def pushed(self, push: Push | None) -> Conditional:
        if push is None or not push.weights.any():
            return self.base
        return push.apply(self.base, push.amounts(self.rows))

    def list_present(
        self, push: Push, centres: Tensor | None, generator: torch.Generator
    ) -> Outcomes:
        return list_present(push, self.base, self.pushed(push), centres, generator)
