"""A mixture whose density is multiplied by a factor in each of many bins."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from sdv_causal.scm import noise
from sdv_causal.scm.mixture import Mixture, pick

_FAR = 1e12
_LEAST_MASS = 1e-9
_LAST_Z = 5.0  # Beyond it erfc underflows, which is slow.


@dataclass
class TiltedMixture(Mixture):
    """Bins lie along the first axis. ``edges`` has a single column if it serves every row."""

    edges: Tensor
    log_factors: Tensor

    @classmethod
    def of(cls, plain: Mixture, cuts: Tensor, log_factors: Tensor) -> 'TiltedMixture':
        edges = pad(
            pad(cuts.clamp(-_FAR, _FAR), (0, 0, 1, 0), value=-_FAR), (0, 0, 0, 1), value=_FAR
        )
        return cls(plain.log_weights, plain.means, plain.log_sds, edges, log_factors)

    @property
    def _plain(self) -> Mixture:
        return Mixture(self.log_weights, self.means, self.log_sds)

    def take(self, index: Tensor) -> 'TiltedMixture':
        parts = (self.log_weights, self.means, self.log_sds, self.edges, self.log_factors)
        return TiltedMixture(*(x[:, index] if x.shape[1] > 1 else x for x in parts))

    def find_bins(self, points: Tensor) -> Tensor:
        return count_reached(self.edges[1:-1], points)

    @cached_property
    def _plain_masses(self) -> Tensor:
        edges, slopes = self.edges.float(), (-self.log_sds).exp() / math.sqrt(2)
        below = edges.new_zeros(len(edges), max(edges.shape[1], slopes.shape[1]))
        for weight, mean, slope in zip(self.log_weights.exp() / 2, self.means, slopes, strict=True):
            scores = (edges - mean).mul_(slope).clamp_(-_LAST_Z, _LAST_Z)
            below.addcmul_(weight, scores.erf_())
        return below.diff(dim=0).clamp_(min=_LEAST_MASS)

    @cached_property
    def masses(self) -> Tensor:
        """Of each bin, before they are scaled to sum to 1."""
        return self._plain_masses * self.log_factors.exp()

    @cached_property
    def _log_total(self) -> Tensor:
        return self.masses.sum(0).log()

    @cached_property
    def _ranks(self) -> tuple[Tensor, Tensor]:
        """The rank of each edge in the plain mixture, and in this one."""
        return _accumulate(self._plain_masses), _accumulate(self.masses)

    def log_density(self, points: Tensor) -> Tensor:
        log_factors = pick(self.log_factors, self.find_bins(points))
        return self._plain.log_density(points) + log_factors - self._log_total

    def cdf(self, points: Tensor) -> Tensor:
        return _interpolate(self._plain.cdf(points), *self._ranks)

    def quantile(self, ranks: Tensor) -> Tensor:
        return self._plain.quantile(_interpolate(ranks, *self._ranks[::-1]))

    def draw(self, generator: torch.Generator, size: int) -> Tensor:
        bins = noise.choose_by_weight(self.masses, generator, size)
        return self._plain.draw_between(*self._ends(bins), generator)[0]

    def draw_between(
        self, low: Tensor, high: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        def within(bins: Tensor) -> tuple[Tensor, Tensor]:
            start, end = self._ends(bins)
            return self._plain.draw_between(start.clamp(low, high), end.clamp(low, high), generator)

        first, last = self.find_bins(low), self.find_bins(high)
        every = torch.arange(len(self.log_factors), device=low.device)[:, None]
        log_masses = self.masses.log().where((first < every) & (every < last), -torch.inf)
        for partial in (first, last):
            log_mass = within(partial)[1].float() + pick(self.log_factors, partial)
            log_masses.scatter_(0, partial[None], log_mass[None])
        points, _ = within(noise.choose(log_masses, generator, len(low)))
        return points, (log_masses.logsumexp(0) - self._log_total).double()

    def _ends(self, bins: Tensor) -> tuple[Tensor, Tensor]:
        return pick(self.edges, bins), pick(self.edges, bins + 1)


def _accumulate(masses: Tensor) -> Tensor:
    """Return ranks that rise strictly from 0 to 1."""
    sums = pad((masses / masses.sum(0)).double().clamp(min=1e-13).cumsum(0), (0, 0, 1, 0))
    return sums / sums[-1]


def count_reached(cuts: Tensor, points: Tensor) -> Tensor:
    """Return how many of its own cuts, or of a single column of cuts, each point has reached."""
    if cuts.shape[1] == 1:
        return torch.bucketize(points, cuts[:, 0], right=True)
    return (cuts <= points).sum(0)


def _interpolate(points: Tensor, xs: Tensor, ys: Tensor) -> Tensor:
    piece = count_reached(xs[1:-1], points)
    start, end = pick(xs, piece), pick(xs, piece + 1)
    return pick(ys, piece).lerp(pick(ys, piece + 1), (points - start) / (end - start))
