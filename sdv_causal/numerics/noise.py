"""Random draws, always from a generator of our own."""

import numpy as np
import torch
from torch import Tensor


def make_generator(device: torch.device, *keys: int, offset: int = 0) -> torch.Generator:
    """Return a generator whose stream is independent of those with other keys.

    A CPU's generator keeps 32 bits of its seed, so among very many keys two may collide. Streams
    that differ by ``offset`` alone never do.
    """
    (seed,) = np.random.SeedSequence(keys).generate_state(1, np.uint64)
    return torch.Generator(device).manual_seed((int(seed) + offset) % 2**64)


def uniform(generator: torch.Generator, *shape: int, dtype: torch.dtype = torch.float64) -> Tensor:
    return torch.rand(shape, generator=generator, device=generator.device, dtype=dtype)


def normal(generator: torch.Generator, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.randn(shape, generator=generator, device=generator.device, dtype=dtype)


def gumbel(generator: torch.Generator, *shape: int) -> Tensor:
    return -(-uniform(generator, *shape, dtype=torch.float32).clamp(min=1e-20).log()).log()


def permutation(generator: torch.Generator, size: int) -> Tensor:
    return torch.randperm(size, generator=generator, device=generator.device)


def choose(logits: Tensor, generator: torch.Generator, size: int) -> Tensor:
    """Draw ``size`` indices along the first axis, one per column of logits or all from one."""
    if len(logits) == 1:
        return torch.zeros(size, dtype=torch.long, device=logits.device)
    return choose_by_weight(logits.softmax(0), generator, size)


def choose_by_weight(weights: Tensor, generator: torch.Generator, size: int) -> Tensor:
    bounds = weights.T.cumsum(1)
    ranks = (1 - uniform(generator, size, dtype=bounds.dtype)) * bounds[:, -1]
    if len(bounds) == 1:
        return torch.searchsorted(bounds[0], ranks)
    return torch.searchsorted(bounds, ranks[:, None])[:, 0]
