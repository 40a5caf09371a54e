"""The small network inside a mechanism. A leading axis lets many of them run as one."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import silu

from sdv_causal.numerics import noise


def weight_shapes(inputs: int, hidden: Sequence[int], outputs: int) -> list[tuple[int, int]]:
    """Return the first layer, each later layer with its bias, and then the linear skip."""
    shapes = [(hidden[0], inputs)]
    for before, after in pairwise(hidden):
        shapes += [(after, before), (after, 1)]
    return [*shapes, (outputs, hidden[-1]), (outputs, inputs)]


def initial_weights(
    inputs: int, hidden: Sequence[int], outputs: int, parents: int, generator: torch.Generator
) -> list[Tensor]:
    """Return random hidden layers and zero output layers, so that the network starts silent."""
    first, *middle, last, skip = (
        noise.normal(generator, 1, *shape) for shape in weight_shapes(inputs, hidden, outputs)
    )
    middle = [weights * (weights.shape[2] > 1) / weights.shape[2] ** 0.5 for weights in middle]
    return [first * 0.5 / (1 + parents) ** 0.5, *middle, 0 * last, 0 * skip]


def run_network(weights: Sequence[Tensor], prior: Tensor, inputs: Tensor) -> Tensor:
    """Return outputs for inputs of shape (networks, features, rows), whose first feature is 1.

    ``prior`` is a fixed linear map. Training learns only departures from it.
    """
    first, *middle, last, skip = weights
    hidden = silu(torch.bmm(first, inputs))
    for matrix, bias in zip(middle[::2], middle[1::2], strict=True):
        layer = silu(torch.baddbmm(bias, matrix, hidden))
        hidden = hidden + layer if layer.shape == hidden.shape else layer
    return torch.baddbmm(torch.bmm(last, hidden), prior + skip, inputs)
