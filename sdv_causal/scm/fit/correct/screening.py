"""A critic's first look: do real and drawn outcomes differ, overall or beside one parent?"""

from collections.abc import Sequence

import torch
from torch import Tensor

from sdv_causal.scm.mechanism.correction import read_parents
from sdv_causal.scm.rows import Rows

_NUMBER_BINS = 48
_THRESHOLD = 4.0  # standard deviations
_MAX_SUSPECTS = 10


class Screen:
    """Spares a mechanism that already fits the cost of growing a tree."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self._bins: dict[int, Tensor] = {}

    def _bins_of(self, parent: int) -> Tensor:
        if parent not in self._bins:
            bins = self.rows.classes(parent)
            if self.rows.columns[parent].is_number:
                (cells,) = read_parents(self.rows, [parent])
                ranks = torch.linspace(0, 1, _NUMBER_BINS + 1, device=cells.device)
                bins = torch.bucketize(cells, cells.quantile(ranks[1:-1]).unique())
            self._bins[parent] = bins
        return self._bins[parent]

    def find_suspects(self, parents: Sequence[int], real: Tensor, drawn: Tensor) -> list[int]:
        """Return the parents that show the most, or none if none shows more than chance does."""
        (index,) = (real != drawn).nonzero(as_tuple=True)
        if not len(index):
            return []
        real, drawn = real[index], drawn[index]
        scores = torch.stack([_score(self._bins_of(p)[index], real, drawn) for p in parents])
        if scores.max().maximum(_score(0 * real, real, drawn)) < _THRESHOLD:
            return []
        return [parents[at] for at in scores.argsort(descending=True)[:_MAX_SUSPECTS].tolist()]


def _score(bins: Tensor, real: Tensor, drawn: Tensor) -> Tensor:
    """Return a chi-squared statistic in standard deviations. It holds for sparse tables too."""
    count = int(real.maximum(drawn).max()) + 1
    size = count * (int(bins.max()) + 1)
    first, second = ((bins * count + each).bincount(minlength=size) for each in (real, drawn))
    totals = (first + second).clamp(min=1)
    excess = ((first - second).square() - (first + second)) / totals
    return excess.sum() / (2 * (1 - 1 / totals).sum() + 1).sqrt()
