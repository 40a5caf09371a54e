"""The scale on which a mechanism models the continuous part of a number."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from sdv_causal.encoding.warp import Warp
from sdv_causal.scm.rows import Rows


@dataclass
class Trend:
    """One parent's part in a linear prediction: a slope on its value and an offset per class.

    With ``within``, a category and one of its classes, the slope applies to those rows alone.
    """

    parent: int
    slope: float
    offsets: Tensor | None = None
    within: list[int] | None = None

    @property
    def parents(self) -> list[int]:
        return [self.parent, *(self.within or ())[:1]]

    @property
    def is_plain(self) -> bool:
        return self.offsets is None and self.within is None

    def predict(self, rows: Rows) -> Tensor:
        line = self.slope * rows[self.parent].nan_to_num()
        if self.within is not None:
            return line * (rows.classes(self.within[0]) == self.within[1])
        return line if self.offsets is None else line + self.offsets[rows.classes(self.parent)]


def predict_trends(trends: Sequence[Trend], rows: Rows) -> Tensor:
    start = torch.zeros(1, dtype=torch.float64, device=rows.device)
    return sum((trend.predict(rows) for trend in trends), start)


@dataclass
class Residual:
    """A number is its trends plus a residual, and the residual a monotone map of a mixture draw.

    The map is piecewise linear from ``drawn_knots`` to ``real_knots``, then the inverse warp.
    """

    trends: list[Trend]
    warp: Warp
    drawn_knots: Tensor | None = None
    real_knots: Tensor | None = None

    def from_points(self, points: Tensor) -> Tensor:
        return self.warp.inverse(_interpolate(points, self.drawn_knots, self.real_knots)[0])

    def to_points(self, residuals: Tensor) -> tuple[Tensor, Tensor]:
        """Return where residuals lie on the mixture's scale, and the log-derivative there."""
        standard = self.warp.forward(residuals)
        points, slope = _interpolate(standard, self.real_knots, self.drawn_knots)
        return points, slope.log() + self.warp.log_slope(residuals)


def _interpolate(points: Tensor, xs: Tensor | None, ys: Tensor | None) -> tuple[Tensor, Tensor]:
    """Return a piecewise linear map, whose end pieces run on for ever, and its slope."""
    if xs is None or ys is None:
        return points, points.new_ones(1)
    piece = torch.bucketize(points, xs[1:-1])
    slope = (ys.diff() / xs.diff())[piece]
    return ys[piece] + slope * (points - xs[piece]), slope
