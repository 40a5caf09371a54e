"""AdamW through torch's function, since its class spends two seconds importing the compiler."""

import math

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class Optimizer:
    """AdamW, whose rate falls along a cosine."""

    def __init__(
        self, parameters: list[Tensor], rate: float, betas: tuple[float, float], decay: float = 0.0
    ) -> None:
        self._parameters, self._rate, self._betas, self._decay = parameters, rate, betas, decay
        self._moments = [[torch.zeros_like(each) for each in parameters] for _ in range(2)]
        self._steps = [each.new_zeros(()) for each in parameters]

    def descend(self, loss: Tensor, progress: float = 0.0) -> None:
        """Take one step down ``loss``. The rate reaches zero as ``progress`` reaches 1."""
        gradients = [each.contiguous() for each in torch.autograd.grad(loss, self._parameters)]
        rate = self._rate * (1 + math.cos(math.pi * progress)) / 2
        state = *self._moments, self._steps
        step_adamw(self._parameters, gradients, state, rate, self._betas, self._decay)


@torch.no_grad()
def step_adamw(
    parameters: list[Tensor],
    gradients: list[Tensor],
    state: tuple[list[Tensor], ...],
    rate: float,
    betas: tuple[float, float],
    decay: float = 0.0,
) -> None:
    """Update the parameters in place, and ``state``: each one's two moments and count of steps."""
    first, second, steps = state
    adamw(
        parameters, gradients, first, second, [], steps,
        fused=True, amsgrad=False, maximize=False, eps=1e-8, lr=rate,
        beta1=betas[0], beta2=betas[1], weight_decay=decay,
    )  # fmt: skip
