"""A Gaussian mixture per row: a column's modes, moved and rescaled by its mechanism."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.special import ndtri

from sdv_causal.encoding.modes import NUM_MODES
from sdv_causal.numerics import noise

# Per mode a logit, a mean and a log-sd; then a shift and a log-scale that all modes share.
MIXTURE_OUTPUTS = 3 * NUM_MODES + 2
_LOG_SD_RANGE = (-9.0, 3.0)
_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
_TINY = 1e-300
_BISECTIONS = 14


def _normal_cdf(points: Tensor) -> Tensor:
    return 0.5 * torch.erfc(-points / math.sqrt(2))


@dataclass
class Mixture:
    """Modes lie along the last axis but one, and rows along the last."""

    log_weights: Tensor
    means: Tensor
    log_sds: Tensor

    @classmethod
    def from_outputs(cls, outputs: Tensor) -> 'Mixture':
        logits, means, log_sds, shift, log_scale = outputs.split([NUM_MODES] * 3 + [1, 1], dim=-2)
        log_scale = log_scale.clamp(*_LOG_SD_RANGE)
        return cls(
            logits.log_softmax(-2),
            torch.addcmul(shift, means, log_scale.exp()),
            (log_sds + log_scale).clamp(*_LOG_SD_RANGE),
        )

    def take(self, index: Tensor) -> 'Mixture':
        """Return the mixtures of these rows."""
        if self.means.shape[-1] == 1:
            return self
        return Mixture(*(x[:, index] for x in (self.log_weights, self.means, self.log_sds)))

    def _standardise(self, points: Tensor) -> Tensor:
        return (points.unsqueeze(-2) - self.means) * (-self.log_sds).exp()

    def log_density(self, points: Tensor) -> Tensor:
        distances = self._standardise(points).square()
        terms = torch.add(self.log_weights - self.log_sds, distances, alpha=-0.5)
        # Exponentials that underflow are many times slower than ordinary ones.
        top = terms.detach().amax(-2, keepdim=True)
        total = (terms - top).clamp(min=-30).exp().sum(-2)
        return total.log() + (top.squeeze(-2) - _LOG_SQRT_2PI)

    def cdf(self, points: Tensor) -> Tensor:
        weights = self.log_weights.double().softmax(-2)
        return (weights * _normal_cdf(self._standardise(points))).sum(-2)

    def quantile(self, ranks: Tensor) -> Tensor:
        """A quantile lies among those of the modes. Halve that range, then interpolate."""
        ranks = ranks.clamp(1e-18, 1 - 1e-15)
        per_mode = self.means + self.log_sds.exp() * ndtri(ranks)
        low, width = per_mode.amin(0), per_mode.amax(0) - per_mode.amin(0)
        for _ in range(_BISECTIONS):
            width = width / 2
            low = low + width * (self.cdf(low + width) < ranks)
        start, end = self.cdf(low), self.cdf(low + width)
        return low + width * ((ranks - start) / (end - start)).nan_to_num().clamp(0, 1)

    def draw(self, generator: torch.Generator, size: int) -> Tensor:
        mode = noise.choose(self.log_weights, generator, size)
        standard = noise.normal(generator, size, dtype=torch.float64)
        return pick(self.means, mode) + pick(self.log_sds, mode).exp() * standard

    def draw_between(
        self, low: Tensor, high: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """Return a draw from each row's interval, and the log-probability of that interval."""
        start, end = self._standardise(low), self._standardise(high)
        # Mirror upper tails, where the normal CDF has no precision left.
        sign = torch.where(start > 0, -1.0, 1.0)
        first, last = _normal_cdf(sign * start), _normal_cdf(sign * end)
        log_masses = self.log_weights + (last - first).abs().clamp(min=_TINY).log()
        mode = noise.choose(log_masses, generator, len(low))
        ranks = pick(first, mode).lerp(pick(last, mode), noise.uniform(generator, len(low)))
        spread = pick(sign, mode) * ndtri(ranks.clamp(_TINY, 1 - 1e-16))
        points = pick(self.means, mode) + pick(self.log_sds, mode).exp() * spread
        return points.clamp(low, high), log_masses.logsumexp(0)

    def nodes(
        self,
        pairs: int,
        size: int,
        limits: tuple[Tensor, Tensor] | None,
        generator: torch.Generator,
    ) -> tuple[Tensor, Tensor]:
        """Return points and log-weights whose sums are unbiased for each row's expectations."""
        means, sds = self.means[:, None], self.log_sds.exp()[:, None]
        ranks = mirrored_ranks(pairs, (len(means), size), generator).transpose(0, 1)
        log_weights = self.log_weights[:, None]
        if limits is not None:
            first, last = (_normal_cdf(self._standardise(end))[:, None] for end in limits)
            ranks = first.lerp(last, ranks.double()).clamp(1e-15, 1 - 1e-15)
            log_weights = log_weights + (last - first).clamp(min=1e-30).log()
        log_weights = log_weights.log_softmax(0) - math.log(2 * pairs)
        points = (means + sds * ndtri(ranks)).flatten(0, 1)
        points = points if limits is None else points.clamp(*limits)
        return points, log_weights.expand(ranks.shape).flatten(0, 1)


def mirrored_ranks(pairs: int, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    """Return a random rank in each of ``2 * pairs`` equal stretches, symmetric about a half."""
    offsets = noise.uniform(generator, *shape, dtype=torch.float32).clamp(min=1e-5)
    lower = torch.stack([(start + offsets) / (2 * pairs) for start in range(pairs)])
    return torch.cat([lower, 1 - lower])


def pick(options: Tensor, chosen: Tensor) -> Tensor:
    """Return one entry along the first axis for each row."""
    return options.expand(-1, len(chosen)).gather(0, chosen[None])[0]
