"""The bins in which a critic compares the smooth part of a number with the real one."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from sdv_causal.scm.mechanism.conditional import Conditional
from sdv_causal.scm.mechanism.residual import Residual

MAX_BINS = 256
_MIN_BINS = 4
_ROWS_PER_BIN = 20
_SEAM = 1e-3  # of a row's range
_FAR = 1e12  # on the mixture's scale


@dataclass
class Bins:
    """Cuts through a number less its trend.

    With ``top``, the upper half of each row's range is first slid until its limit lies there.
    What a share leaves of a total then has bins of its own.
    """

    cuts: Tensor
    top: float | None = None

    @classmethod
    def fit(cls, conditional: Conditional, residuals: Tensor) -> 'Bins | None':
        """Return bins that these residuals, NaN aside, fill equally, unless they are too few."""
        is_known, bins = ~residuals.isnan(), cls(residuals[:0])
        size = int(is_known.sum())
        count = min(size // _ROWS_PER_BIN, MAX_BINS)
        if count < _MIN_BINS:
            return None
        if conditional.limits is not None:
            low, high = conditional.residual_range()
            is_upper = residuals > (low + high) / 2
            if is_upper.sum() * count >= _MIN_BINS * size:
                bins.top = float(high[is_upper].topk(_MIN_BINS).values.mean())  # no one row's
        placed = bins.place(conditional)
        ordered = placed.slide(residuals)[is_known].sort().values
        places = torch.arange(1, count, device=ordered.device) * size // count
        cuts, grid = (ordered[places - 1] + ordered[places]) / 2, conditional.column.grid
        bins.cuts = (cuts if placed.residual.trends else grid.snap(cuts) + grid.step / 2).unique()
        return bins

    def place(self, conditional: Conditional) -> 'PlacedBins':
        assert conditional.continuous is not None
        placed = PlacedBins(self.cuts, conditional.continuous[1])
        if conditional.limits is not None:
            placed.limits = torch.stack(conditional.limit_points())
        if self.top is not None:
            low, high = conditional.residual_range()
            slides = (low < high.clamp(max=self.top)) & high.isfinite()
            span, distance = (high - low).where(slides, 1), (self.top - high).where(slides, 0)
            width = _SEAM * span - distance.clamp(max=0)
            placed.seam = torch.stack([low + (span - width) / 2, width, distance])
        return placed


@dataclass
class PlacedBins:
    """The bins of each row in a batch. None reaches beyond the row's limits."""

    cuts: Tensor
    residual: Residual
    limits: Tensor | None = None  # on the mixture's scale
    seam: Tensor | None = None  # its start and width, and how far all above it slides

    def take(self, index: Tensor) -> 'PlacedBins':
        limits, seam = (None if x is None else x[:, index] for x in (self.limits, self.seam))
        return PlacedBins(self.cuts, self.residual, limits, seam)

    def slide(self, residuals: Tensor) -> Tensor:
        if self.seam is None:
            return residuals
        start, width, distance = self.seam
        return residuals + distance * ((residuals - start) / width).clamp(0, 1)

    def find(self, residuals: Tensor) -> Tensor:
        return torch.bucketize(self.slide(residuals), self.cuts, right=True)

    @cached_property
    def _shared_edges(self) -> Tensor:
        points = self.residual.to_points(self.cuts)[0]
        return pad(pad(points, (1, 0), value=-_FAR), (0, 1), value=_FAR)

    def starts(self, bins: Tensor) -> Tensor:
        """Return where bins start, on the mixture's scale. Those past the last one are empty."""
        edges = self._shared_edges[bins.clamp(max=len(self.cuts) + 1)]
        if self.seam is not None:
            start, width, distance = self.seam
            cuts = self.cuts[(bins - 1).clamp(0, len(self.cuts) - 1)]
            own = cuts - distance * ((cuts - start) / (width + distance)).clamp(0, 1)
            edges = self.residual.to_points(own)[0].where(edges.abs() < _FAR, edges)
        return edges if self.limits is None else edges.clamp(*self.limits)
