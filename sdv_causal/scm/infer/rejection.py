"""Rejection sampling, which is exact and quick when many rows ask the same, likely thing."""

from collections.abc import Iterator

import torch
from torch import Tensor

from sdv_causal.numerics import noise
from sdv_causal.scm.infer.evidence import Evidence
from sdv_causal.scm.infer.particles import Draws, ParticleFilter

_MIN_ROWS = 512
_PROPOSALS = 16_384
_LEAST_RATE = 1 / 50  # below this, particles and MCMC cost less


def draw_shared(
    particle_filter: ParticleFilter, evidence: Evidence, generator: torch.Generator
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield the index and the draws of each group of equal rows that rejection suits."""
    if evidence.size < _MIN_ROWS:
        return
    groups, _ = evidence.bundle(evidence.size)
    for group in (groups.bincount() >= _MIN_ROWS).nonzero().flatten().tolist():
        (index,) = (groups == group).nonzero(as_tuple=True)
        copies = evidence.take(index[:1].expand(_PROPOSALS))
        draws = particle_filter.run(copies, 1)
        ceiling = draws.log_weight.max()
        rate = (draws.log_weight - ceiling).exp().mean()
        # Weights are also even when every proposal has missed the parents that explain the row.
        if not min(rate, draws.effective.mean()) >= _LEAST_RATE:
            continue
        accepted = [_accept(draws, ceiling, generator)]
        while sum(part.shape[1] for part in accepted) < len(index):
            accepted.append(_accept(particle_filter.run(copies, 1), ceiling, generator))
        yield index, torch.cat(accepted, dim=1)[:, : len(index)]


def _accept(draws: Draws, ceiling: Tensor, generator: torch.Generator) -> Tensor:
    chances = (draws.log_weight - ceiling).exp()
    return draws.values[:, noise.uniform(generator, len(chances)) < chances]
