"""The bins in which a critic compares the smooth part of a number with the real one."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from sdv_causal.scm.conditional import Conditional
from sdv_causal.scm.correction import Correction, correct
from sdv_causal.scm.rows import Rows
from sdv_causal.scm.tilted import TiltedMixture

MAX_BINS = 256
_MIN_BINS = 4
_ROWS_PER_BIN = 20
_NO_LIMIT = 1e100


@dataclass
class Bins:
    """Cuts through a number less its trend, and the corrections to the bins between them.

    Under an upper limit, the upper half of each row's range is cut at ``distances`` from that
    limit instead. What a share leaves of a total then keeps its own shape too.
    """

    cuts: Tensor
    distances: Tensor | None = None  # falling
    corrections: list[Correction] = field(default_factory=list)

    def locate(self, conditional: Conditional) -> Tensor:
        """Return the cuts on the mixture's scale, in a column per row or one for all."""
        assert conditional.continuous is not None
        _, residual, trend = conditional.continuous
        cuts = self.cuts[:, None]
        if self.distances is not None:
            middle, top = (end - trend for end in _upper_half(conditional))
            upper = (top - self.distances[:, None]).maximum(middle)
            cuts = torch.cat([cuts.minimum(middle), middle[None], upper])
        return residual.to_points(cuts)[0]

    def tilt(self, conditional: Conditional, rows: Rows) -> None:
        """Apply the corrections to the conditional's mixture."""
        assert conditional.continuous is not None
        mixture, residual, trend = conditional.continuous
        cuts = self.locate(conditional)
        log_factors = correct(mixture.means.new_zeros(len(cuts) + 1, 1), self.corrections, rows)
        conditional.continuous = TiltedMixture.of(mixture, cuts, log_factors), residual, trend


def choose_bins(conditional: Conditional, residuals: Tensor) -> Bins | None:
    """Return bins that these residuals, NaN aside, fill equally, or none if they are too few."""
    assert conditional.continuous is not None
    _, residual, trend = conditional.continuous
    is_lower, distances = ~residuals.isnan(), None
    size = int(is_lower.sum())
    if size < _MIN_BINS * _ROWS_PER_BIN:
        return None
    rows_per_bin = max(_ROWS_PER_BIN, size / (MAX_BINS - 1))
    if conditional.limits is not None:
        middle, top = (end - trend for end in _upper_half(conditional))
        is_upper = residuals > middle
        if is_upper.sum() >= _MIN_BINS * rows_per_bin:
            distances = _cut_evenly((top - residuals)[is_upper], rows_per_bin).flip(0)
            is_lower &= ~is_upper
    cuts, grid = _cut_evenly(residuals[is_lower], rows_per_bin), conditional.column.grid
    if not residual.trends:
        cuts = (grid.snap(cuts) + grid.step / 2).unique()
    return Bins(cuts, distances)


def _upper_half(conditional: Conditional) -> tuple[Tensor, Tensor]:
    assert conditional.limits is not None
    low, high = conditional.limits
    high = high.clamp(max=_NO_LIMIT)
    return (low.clamp(min=conditional.column.low) + high) / 2, high


def _cut_evenly(values: Tensor, rows_per_bin: float) -> Tensor:
    ordered, count = values.sort().values, max(int(len(values) / rows_per_bin), 1)
    places = torch.arange(count, device=values.device)[1:] * len(values) // count
    return (ordered[places - 1] + ordered[places]) / 2
