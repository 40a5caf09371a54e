"""Small networks that train side by side, one per fold or per arm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_CHUNK_ROWS = 8192


def leaky_relu(values: Tensor) -> Tensor:
    """The activation of the game's players."""
    return functional.leaky_relu(values, 0.2)


@dataclass
class Networks:
    """Perceptrons of one shape. Every tensor's first axis runs over these members."""

    weights: list[Tensor]
    biases: list[Tensor]

    @classmethod
    def create(
        cls, members: int, sizes: Sequence[int], rng: np.random.Generator, *, silent: bool = False
    ) -> 'Networks':
        """Draw starting weights. A ``silent`` network starts by giving zero everywhere."""
        weights = [
            to_tensor(rng.uniform(-1, 1, (members, inputs, outputs)) / np.sqrt(inputs))
            for inputs, outputs in pairwise(sizes)
        ]
        if silent:
            weights[-1].zero_()
        networks = cls(weights, [torch.zeros(members, 1, size) for size in sizes[1:]])
        for parameter in networks.parameters():
            parameter.requires_grad_()
        return networks

    def parameters(self) -> list[Tensor]:
        """Return every tensor that training changes."""
        return [*self.weights, *self.biases]

    def __call__(
        self, inputs: Tensor, activations: Sequence[Callable[[Tensor], Tensor]] = ()
    ) -> Tensor:
        """Map ``[members, rows, inputs]`` to ``[members, rows, outputs]``."""
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if depth:
                inputs = (activations[depth - 1] if activations else leaky_relu)(inputs)
            inputs = torch.baddbmm(bias, inputs, weight)
        return inputs


class Batches:
    """Random batches for each member, from the rows that its mask allows.

    Args:
        views: ``[views, rows, features]``. Member ``k`` reads view ``k % views``.
        masks: ``[members, rows]``, as flags or as each row's weight.
        size: Rows in a batch.
        rng: The source of randomness.
    """

    def __init__(
        self, views: np.ndarray, masks: np.ndarray, size: int, rng: np.random.Generator
    ) -> None:
        self._features = to_tensor(views).flatten(0, 1)
        self._offsets = (np.arange(len(masks)) % len(views) * views.shape[1])[:, None]
        self._pools = [_pool_rows(mask * 1.0) for mask in masks]
        self._queue: list[np.ndarray] = []
        self._size, self._rng = size, rng

    def draw(self) -> tuple[Tensor, Tensor]:
        """Return the next batch's features and its row numbers."""
        if not self._queue:
            # Shuffled passes over the rows give steadier gradients than independent draws.
            shape = (64, self._size)
            passes = [
                np.resize(self._rng.permutation(pool), np.prod(shape)) for pool in self._pools
            ]
            self._queue = list(np.stack([rows.reshape(shape) for rows in passes], axis=1))
        rows = self._queue.pop()
        features = functional.embedding(torch.from_numpy(rows + self._offsets), self._features)
        return features, torch.from_numpy(rows)


def _pool_rows(weights: np.ndarray) -> np.ndarray:
    """List each row about as often as its weight asks, and once if the weights are equal."""
    used = weights[weights > 0]
    return draw_by_weight(weights, round(min(used.sum() / used.min(), 20 * len(used))))


def draw_by_weight(weights: np.ndarray, size: int) -> np.ndarray:
    """Return ``size`` row numbers, at even steps along the running total of the weights."""
    totals = np.cumsum(weights)
    return np.searchsorted(totals, (np.arange(size) + 0.5) / size * totals[-1])


def to_tensor(values: np.ndarray) -> Tensor:
    """Return ``values`` as a float32 tensor."""
    return torch.from_numpy(np.require(values, np.float32, ['C', 'W']))


def draw_noise(shape: Sequence[int], rng: np.random.Generator) -> Tensor:
    """Draw standard normal noise."""
    return torch.from_numpy(rng.standard_normal(tuple(shape), dtype=np.float32))


def evaluate(function: Callable[[Tensor], Tensor], views: np.ndarray, members: int) -> np.ndarray:
    """Apply ``function`` to each member's view of all rows, a chunk of rows at a time."""
    order = np.arange(members) % len(views)
    starts = range(0, max(views.shape[1], 1), _CHUNK_ROWS)
    with torch.no_grad():
        parts = [function(to_tensor(views[order, at : at + _CHUNK_ROWS])) for at in starts]
    return torch.cat(parts, dim=1).numpy()
