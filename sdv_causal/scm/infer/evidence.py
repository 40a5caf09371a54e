"""What is known about rows that are yet to be completed."""

import math
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from sdv_causal.scm.mechanism.conditional import Allowed, Conditional
from sdv_causal.scm.mechanism.mechanism import Mechanism


@dataclass
class Evidence:
    """Given cells, row by row, and sets of values that hold for every row.

    Attributes:
        values: The encoder's matrix. Only its given cells are read, and NaN there means missing.
        given: A flag per cell.
        allowed: For some columns, the set that their cells must lie in.
        missing_above: If set, a drawn cell is missing only where that is more probable than this.
    """

    values: Tensor
    given: Tensor
    allowed: dict[int, Allowed] = field(default_factory=dict)
    missing_above: float | None = None

    @property
    def size(self) -> int:
        return self.values.shape[1]

    @property
    def observed(self) -> set[int]:
        """The columns that something is known about, in any row."""
        return {*self.given.any(1).nonzero().flatten().tolist(), *self.allowed}

    def take(self, index: Tensor | slice) -> 'Evidence':
        return replace(self, values=self.values[:, index], given=self.given[:, index])

    def is_telling(self, mechanism: Mechanism) -> Tensor:
        """Flag the rows where this mechanism's child says something of a free parent."""
        is_observed = self.given[mechanism.child] | (mechanism.child in self.allowed)
        return is_observed & ~self.given[mechanism.parents].all(0)

    def bundle(self, limit: int) -> tuple[Tensor, Tensor]:
        """Group equal rows, ``limit`` at most. Return each row's group and its place in that."""
        cells = self.values.nan_to_num(math.inf).where(self.given, -math.inf)
        kinds = torch.zeros(self.size, dtype=torch.long, device=cells.device)
        for column in cells[self.given.any(1)]:  # far quicker than unique along an axis
            pairs = kinds * self.size + column.unique(return_inverse=True)[1]
            kinds = pairs.unique(return_inverse=True)[1]
        kinds, order = kinds.sort(stable=True)
        places = torch.arange(self.size, device=kinds.device) - torch.searchsorted(kinds, kinds)
        slots, back = places % limit, order.argsort()
        return ((slots == 0).cumsum(0) - 1)[back], slots[back]

    def draw(
        self, column: int, conditional: Conditional, generator: torch.Generator
    ) -> tuple[Tensor, Tensor | None]:
        """Draw cells that are not given. Also return the log-probability of an allowed set."""
        if column in self.allowed:
            return conditional.draw_allowed(self.allowed[column], generator)
        return conditional.without_missing(self.missing_above).draw(generator), None
