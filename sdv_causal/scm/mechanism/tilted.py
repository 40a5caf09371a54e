"""A mixture whose density is multiplied by a factor in each of many bins.

Bins come in groups. One set of factors weights the groups, and another the bins within a group, so
that no row has to measure its mixture in every bin.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from sdv_causal.numerics import noise
from sdv_causal.scm.mechanism.bins import Bins, PlacedBins
from sdv_causal.scm.mechanism.conditional import Conditional
from sdv_causal.scm.mechanism.correction import Correction
from sdv_causal.scm.mechanism.mixture import Mixture, mirrored_ranks, pick
from sdv_causal.scm.rows import Rows

GROUP_SIZE = 16
_LEAST_MASS = 1e-10
_LAST_SCORE = 5.0  # Beyond it erf only gets slow.


@dataclass
class Tilt:
    """For each round of the game, a correction to the groups and log-factors within them."""

    bins: Bins
    of_groups: list[Correction] = field(default_factory=list)
    within_groups: list[Tensor] = field(default_factory=list)  # leaves x groups x bins

    @property
    def num_groups(self) -> int:
        return len(self.bins.cuts) // GROUP_SIZE + 1

    def apply(self, conditional: Conditional, rows: Rows) -> None:
        assert conditional.continuous is not None
        plain, residual, trend = conditional.continuous
        leaves = [each.regions.find_leaves(rows) for each in self.of_groups]
        modes = plain.log_weights, plain.means, plain.log_sds
        weights, means, sds = (each.expand(-1, rows.size) for each in modes)
        tilted = TiltedMixture(weights, means, sds, self, self.bins.place(conditional), leaves)
        conditional.continuous = tilted, residual, trend


@dataclass
class TiltedMixture(Mixture):
    tilt: Tilt
    bins: PlacedBins
    leaves: list[Tensor]  # in each round's regions

    @property
    def _plain(self) -> Mixture:
        return Mixture(self.log_weights, self.means, self.log_sds)

    def take(self, index: Tensor) -> 'TiltedMixture':
        modes = self.log_weights[:, index], self.means[:, index], self.log_sds[:, index]
        leaves = [each[index] for each in self.leaves]
        return TiltedMixture(*modes, self.tilt, self.bins.take(index), leaves)

    def _steps(self, count: int) -> Tensor:
        return torch.arange(count + 1, device=self.means.device)[:, None]

    def _plain_masses(self, bins: Tensor) -> Tensor:
        """Return the plain mixture's mass from the start of each of these bins to the next."""
        edges, slopes = self.bins.starts(bins).float(), (-self.log_sds).exp() / math.sqrt(2)
        below = edges.new_zeros(len(edges), slopes.shape[1])
        for weight, mean, slope in zip(self.log_weights.exp() / 2, self.means, slopes, strict=True):
            scores = (edges - mean).mul_(slope).clamp_(-_LAST_SCORE, _LAST_SCORE)
            below.addcmul_(weight, scores.erf_())
        return below.diff(dim=0).clamp_(min=_LEAST_MASS)

    @cached_property
    def _group_chances(self) -> Tensor:
        logits = self._plain_masses(GROUP_SIZE * self._steps(self.tilt.num_groups)).log()
        for correction, leaves in zip(self.tilt.of_groups, self.leaves, strict=True):
            logits += correction.log_factors.index_select(1, leaves)
        return logits.softmax(0)

    def _within(self, groups: Tensor) -> tuple[Tensor, Tensor]:
        """Return the chance of each bin given the row's group, and its plain log-mass."""
        plain = self._plain_masses(GROUP_SIZE * groups + self._steps(GROUP_SIZE)).log()
        pairs = zip(self.tilt.within_groups, self.leaves, strict=True)
        return sum((table[leaves, groups].T for table, leaves in pairs), plain).softmax(0), plain

    def chances(self) -> Tensor:
        """Return the probability of every bin."""
        groups = self._steps(self.tilt.num_groups - 1)
        pairs = zip(groups, self._group_chances, strict=True)
        return torch.cat([chance * self._within(group)[0] for group, chance in pairs])

    def _find(self, points: Tensor) -> Tensor:
        return self.bins.find(self.bins.residual.from_points(points.double()))

    def _ends(self, bins: Tensor) -> Tensor:
        return self.bins.starts(bins + self._steps(1))

    def _log_factor(self, bins: Tensor) -> Tensor:
        groups, places = bins // GROUP_SIZE, bins % GROUP_SIZE
        within, plain = self._within(groups)
        chance = pick(self._group_chances, groups) * pick(within, places)
        return chance.clamp(min=1e-35).log() - pick(plain, places)

    def _locate(self, ranks: Tensor) -> tuple[Tensor, Tensor]:
        """Return the bin in which each rank falls, and its rank within that bin."""
        groups, ranks = _split(self._group_chances, ranks)
        places, ranks = _split(self._within(groups)[0], ranks)
        return (GROUP_SIZE * groups + places).clamp(max=len(self.bins.cuts)), ranks

    def log_density(self, points: Tensor) -> Tensor:
        return self._plain.log_density(points) + self._log_factor(self._find(points))

    def cdf(self, points: Tensor) -> Tensor:
        bins = self._find(points)
        start, end = self._plain.cdf(self._ends(bins))
        ranks = ((self._plain.cdf(points) - start) / (end - start)).nan_to_num().clamp(0, 1)
        ranks = _join(self._within(bins // GROUP_SIZE)[0], bins % GROUP_SIZE, ranks)
        return _join(self._group_chances, bins // GROUP_SIZE, ranks)

    def quantile(self, ranks: Tensor) -> Tensor:
        bins, ranks = self._locate(ranks)
        ends = self._ends(bins)
        start, end = self._plain.cdf(ends)
        return self._plain.quantile(start.lerp(end, ranks)).clamp(*ends)

    def draw(self, generator: torch.Generator, size: int) -> Tensor:
        start, end = self._ends(self._locate(noise.uniform(generator, size))[0])
        return self._plain.draw_between(start, end, generator)[0]

    def nodes(
        self,
        pairs: int,
        size: int,
        limits: tuple[Tensor, Tensor] | None,
        generator: torch.Generator,
    ) -> tuple[Tensor, Tensor]:
        ranks = mirrored_ranks(3 * pairs, (size,), generator).double()
        ends = (self._ends(self._locate(each)[0]) for each in ranks)
        points = torch.stack([self._plain.draw_between(a, b, generator)[0] for a, b in ends])
        return points, torch.full_like(points, -math.log(len(points)))

    def draw_between(
        self, low: Tensor, high: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        first, last, below, through = self._find(low), self._find(high), *map(self.cdf, (low, high))
        bins, _ = self._locate(below.lerp(through, noise.uniform(generator, len(low))))
        start, end = self._ends(bins.clamp(first, last)).clamp(low, high)
        points, log_mass = self._plain.draw_between(start, end, generator)
        # Within one bin, the plain mixture measures what ranks are too coarse for.
        across = (through - below).clamp(min=1e-300).log()
        return points, (log_mass + self._log_factor(first)).where(first == last, across)


def _ranks(chances: Tensor) -> Tensor:
    sums = pad(chances.double().cumsum(0), (0, 0, 1, 0))
    return sums / sums[-1]


def _split(chances: Tensor, ranks: Tensor) -> tuple[Tensor, Tensor]:
    """Return the option on which each rank falls, and its rank within that option."""
    bounds = _ranks(chances)
    options = (bounds[1:-1] <= ranks).sum(0)
    start, end = pick(bounds, options), pick(bounds, options + 1)
    return options, ((ranks - start) / (end - start)).nan_to_num().clamp(0, 1)


def _join(chances: Tensor, options: Tensor, ranks: Tensor) -> Tensor:
    """Undo ``_split``."""
    bounds = _ranks(chances)
    return pick(bounds, options).lerp(pick(bounds, options + 1), ranks)
