"""``method='weights'``: the generator gives each real row a weight, and moves none.

Every outcome thus stays with its own covariates.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sdv_causal.balancing.learners.networks import (
    Batches,
    Networks,
    draw_noise,
    evaluate,
    to_tensor,
)
from sdv_causal.balancing.weights.game import HIDDEN_SIZES, NOISE_SIZE, GameSettings, Move, play

_NOISE_DRAWS = 4


@dataclass
class WeightGenerator:
    """G(x, w), with one member for each arm that is weighted."""

    networks: Networks
    noise: Tensor

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        sources: np.ndarray,
        target: np.ndarray,
        sizes: np.ndarray,
        settings: GameSettings,
        rng: np.random.Generator,
    ) -> tuple['WeightGenerator', np.ndarray]:
        """Play one game per source, and return the generator and the games' history.

        Args:
            features: ``[rows, columns]``.
            sources: ``[games, rows]``, how much each row counts in the arm that a game weights.
            target: How much it counts in the population that they should come to resemble.
            sizes: How many independent rows each of those arms has.
            settings: The rules of the game.
            rng: The source of randomness.
        """
        player = _WeightPlayer(features, sources, target, sizes, settings.batch_size or 256, rng)
        history = play(player, settings, rng).history
        noise = draw_noise((_NOISE_DRAWS // 2, NOISE_SIZE), rng)
        return cls(player.networks, torch.cat([noise, -noise])), history

    def get_log_weights(self, features: np.ndarray) -> np.ndarray:
        """Return ``[games, rows]``, averaged over fixed noise so that a row keeps its weight."""

        def average(rows: Tensor) -> Tensor:
            noises = (noise.expand(*rows.shape[:2], -1) for noise in self.noise)
            draws = [self.networks(torch.cat([rows, noise], dim=2)) for noise in noises]
            return torch.cat(draws, dim=2).mean(dim=2)

        return evaluate(average, features[None], len(self.networks.weights[0])).astype(float)


class _WeightPlayer:
    def __init__(
        self,
        features: np.ndarray,
        sources: np.ndarray,
        target: np.ndarray,
        arm_sizes: np.ndarray,
        batch_size: int,
        rng: np.random.Generator,
    ) -> None:
        self.members, self.size = len(sources), features.shape[1]
        self.batch_size, self.blur = batch_size, 0.3
        sizes = (self.size + NOISE_SIZE, *HIDDEN_SIZES, 1)
        self.networks = Networks.create(self.members, sizes, rng, silent=True)
        # A small arm with many columns can match the target by chance, and waste its rows on it.
        self._evenness = to_tensor(0.01 + 3 * self.size / arm_sizes[:, None])
        self._sources = Batches(features[None], sources, batch_size, rng)
        self._targets = Batches(features[None], np.tile(target, (self.members, 1)), batch_size, rng)

    def parameters(self) -> list[Tensor]:
        return self.networks.parameters()

    def move(self, noise: Tensor) -> Move:
        rows = self._sources.draw()[0]
        self._log_shares = self.networks(torch.cat([rows, noise], dim=2))[..., 0].log_softmax(dim=1)
        return Move(self._targets.draw()[0], rows, self._log_shares.exp())

    def penalty(self) -> Tensor:
        """The divergence from equal weights, which protects the effective sample size."""
        return (self._evenness * self._log_shares.exp() * self._log_shares).sum()
