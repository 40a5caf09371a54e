"""The critic: a network that scores whole rows, trained as in WGAN with gradient penalty."""

from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu, linear

from sdv_causal.numerics import noise
from sdv_causal.numerics.optimizer import Optimizer
from sdv_causal.scm.fit.settings import Settings

_HIDDEN = (128, 128)
_RATE = 2e-3
_PENALTY = 10.0


class Critic:
    """Takes features with a column per row. With ``pac`` above 1 it scores rows in packs."""

    def __init__(self, width: int, settings: Settings, generator: torch.Generator) -> None:
        self._pac, self._generator = settings.pac or 1, generator
        widths = [width * self._pac, *(settings.discriminator_dim or _HIDDEN), 1]
        self._layers = [
            (
                noise.normal(generator, after, before) / before**0.5,
                0 * noise.normal(generator, after),
            )
            for before, after in pairwise(widths)
        ]
        self._optimizer = Optimizer(
            [tensor.requires_grad_() for layer in self._layers for tensor in layer],
            settings.discriminator_lr or _RATE,
            (0.5, 0.9),
            settings.discriminator_decay or 0.0,
        )

    def _pack(self, features: Tensor) -> Tensor:
        rows = features.T
        spare = -len(rows) % self._pac
        if spare:
            rows = rows[torch.arange(len(rows) + spare, device=rows.device) % len(rows)]
        return rows.reshape(len(rows) // self._pac, -1)

    def _score_packs(self, packs: Tensor) -> Tensor:
        for weight, bias in self._layers[:-1]:
            packs = leaky_relu(linear(packs, weight, bias), 0.2)
        return linear(packs, *self._layers[-1])[:, 0]

    def score(self, features: Tensor) -> Tensor:
        return self._score_packs(self._pack(features))

    def update(self, real: Tensor, fake: Tensor) -> Tensor:
        """Take one step, and return its loss."""
        real, fake = self._pack(real), self._pack(fake)
        # Each element has its own mixing weight, as in the paper.
        mix = noise.uniform(self._generator, *real.shape, dtype=real.dtype)
        between = real.lerp(fake, mix).requires_grad_()
        (slopes,) = torch.autograd.grad(
            self._score_packs(between).sum(), between, create_graph=True
        )
        penalty = (slopes.norm(dim=1) - 1).square().mean()
        real_scores, fake_scores = self._score_packs(torch.cat([real, fake])).chunk(2)
        loss = fake_scores.mean() - real_scores.mean() + _PENALTY * penalty
        self._optimizer.descend(loss)
        return loss.detach()
