"""The resolution of a numerical column: whole years, cents, multiples of 500, days."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

_MAX_DECIMALS = 15
_MAX_INTEGER = 4e18  # differences of two such numbers still fit in 64 bits


@dataclass
class Grid:
    """The values ``(origin + k * spacing) / divisor``. A spacing of 0 allows any value."""

    origin: float = 0.0
    spacing: float = 0.0
    divisor: float = 1.0

    @classmethod
    def fit(cls, distinct: np.ndarray) -> 'Grid':
        """Return the coarsest grid that holds these sorted values."""
        largest = np.abs(distinct).max(initial=0)
        for decimals in range(_MAX_DECIMALS + 1):
            divisor = 10.0**decimals
            if len(distinct) < 2 or largest * divisor > (1e15 if decimals else _MAX_INTEGER):
                break
            if all((np.round(part, decimals) == part).all() for part in (distinct[:50], distinct)):
                whole = np.round(distinct * divisor).astype(np.int64)
                spacing = np.gcd.reduce(np.diff(whole))
                return cls(float(whole[0] % spacing), float(spacing), divisor)
        return cls()

    @property
    def step(self) -> float:
        return self.spacing / self.divisor

    def snap(self, values: Tensor) -> Tensor:
        """Round to the nearest value on the grid."""
        if not self.spacing:
            return values
        steps = ((values * self.divisor - self.origin) / self.spacing).round()
        return (self.origin + steps * self.spacing) / self.divisor

    def snap_number(self, value: float) -> float:
        return float(self.snap(torch.tensor(value, dtype=torch.float64)))

    def narrow(self, low: float, high: float) -> tuple[float, float]:
        """Return the first and last value on the grid within an interval."""
        ends = torch.tensor([low, high], dtype=torch.float64)
        snapped = self.snap(ends)
        inward = torch.stack([snapped[0] < low, snapped[1] > high]) * ends.new_tensor([1, -1])
        first, last = self.snap(snapped + inward * self.step).tolist()
        return first, last

    def rounding_into(self, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
        """Return the ends of the stretch whose values lie within these bounds once rounded."""
        margin = 0.499 * self.step
        return self.snap(low + margin) - margin, self.snap(high - margin) + margin

    def spread(self, values: Tensor, generator: torch.Generator) -> Tensor:
        """Undo rounding at random, so that a density can describe the values."""
        if not self.spacing:
            return values
        noise = torch.rand(values.shape, generator=generator, device=values.device)
        return values + (noise.double() - 0.5) * self.step
