"""``method='representation'``: the game of Weng, Hong and Wang.

Phi represents treated rows, and G(control row, w) maps control rows into the same space. Left to
the game alone Phi shrinks until nothing can be told apart, so it must also keep unit spread,
reconstruct its row and predict the outcome.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sdv_causal.balancing.learners.networks import (
    Batches,
    Networks,
    draw_noise,
    evaluate,
    to_tensor,
)
from sdv_causal.balancing.learners.regression import FOLDS, get_training_masks
from sdv_causal.balancing.learners.scaling import tame
from sdv_causal.balancing.weights.game import HIDDEN_SIZES, NOISE_SIZE, GameSettings, Move, play

# In a wider space real rows fill only a thin sheet, which G cannot stay on.
_MAX_SIZE = 4
_RECONSTRUCTION_COST, _MOVING_COST, _SPARSITY_COST = 0.3, 0.5, 0.05


@dataclass
class Representation:
    """Phi and G, once per fold: a Phi that had seen a row's outcome would leak it."""

    phi: Networks
    shift: Networks

    @classmethod
    def fit(
        cls,
        views: np.ndarray,
        treated: np.ndarray,
        outcome: np.ndarray | None,
        folds: np.ndarray,
        settings: GameSettings,
        rng: np.random.Generator,
    ) -> tuple['Representation', np.ndarray]:
        """Play the game on standardised ``views``; return the result and the game's history."""
        masks = get_training_masks(folds)
        player = _RepresentationPlayer(
            tame(views), treated, outcome, masks, settings.batch_size or 64, rng
        )
        return player.representation, play(player, settings, rng).history

    def represent(self, views: np.ndarray) -> np.ndarray:
        """Return ``[FOLDS, rows, size]``: Phi of real rows, which the outcome heads read."""
        return evaluate(self.embed, tame(views), FOLDS)

    def balance(
        self, scores: np.ndarray, treated: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the first fold's balanced space: Phi for treated rows, and G for controls."""

        def generate(embedded: Tensor) -> Tensor:
            return self.generate(embedded, draw_noise((*embedded.shape[:2], NOISE_SIZE), rng))

        embedded = self.represent(scores[None])
        return np.where(treated[:, None], embedded[0], evaluate(generate, embedded, FOLDS)[0])

    def embed(self, rows: Tensor) -> Tensor:
        """Phi."""
        return self.phi(rows, (functional.elu,))

    def generate(self, embedded: Tensor, noise: Tensor) -> Tensor:
        """G, which starts as Phi and learns how far each control row must move."""
        return embedded + self.shift(torch.cat([embedded, noise], dim=2))


class _RepresentationPlayer:
    def __init__(
        self,
        views: np.ndarray,
        treated: np.ndarray,
        outcome: np.ndarray | None,
        masks: np.ndarray,
        batch_size: int,
        rng: np.random.Generator,
    ) -> None:
        columns = views.shape[2]
        self.members, self.size = FOLDS, min(columns, _MAX_SIZE)
        self.batch_size, self.blur = batch_size, 0.1
        self.representation = Representation(
            Networks.create(FOLDS, (columns, HIDDEN_SIZES[0], self.size), rng),
            Networks.create(
                FOLDS, (self.size + NOISE_SIZE, *HIDDEN_SIZES, self.size), rng, silent=True
            ),
        )
        # One linear map reconstructs the row and gives each arm's outcome.
        self._anchor = Networks.create(FOLDS, (self.size, columns + 2), rng)
        self._arms = [Batches(views, masks & arm, batch_size, rng) for arm in (~treated, treated)]
        self._shares = torch.full((FOLDS, batch_size), 1 / batch_size)
        self._sparsity = _SPARSITY_COST / np.sqrt(len(treated))
        self._outcome = (
            None
            if outcome is None
            else to_tensor((outcome - outcome.mean()) / (outcome.std() or 1))
        )

    def parameters(self) -> list[Tensor]:
        parts = (self.representation.phi, self.representation.shift, self._anchor)
        return [parameter for part in parts for parameter in part.parameters()]

    def move(self, noise: Tensor) -> Move:
        features, self._rows = zip(*(arm.draw() for arm in self._arms), strict=True)
        self._features = torch.cat(features, dim=1)
        self._embedded = self.representation.embed(self._features)
        controls, treated = self._embedded.chunk(2, dim=1)
        generated = self.representation.generate(controls, noise)
        self._moved = generated - controls
        return Move(treated, generated, self._shares)

    def penalty(self) -> Tensor:
        anchors = self._anchor(self._embedded)
        loss = _RECONSTRUCTION_COST * functional.mse_loss(anchors[..., 2:], self._features)
        loss = loss + (self._embedded.square().mean(dim=1) - 1).square().mean()
        loss = loss + _MOVING_COST * self._moved.square().mean()
        if self._outcome is not None:
            for arm, fitted in enumerate(anchors.chunk(2, dim=1)):
                error = functional.mse_loss(fitted[..., arm], self._outcome[self._rows[arm]])
                loss = loss + error / 2
        return FOLDS * loss + self._sparsity * self.representation.phi.weights[0].norm(dim=2).sum()
