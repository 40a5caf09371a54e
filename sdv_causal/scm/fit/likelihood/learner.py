"""Optimising a stack, while each of its mechanisms keeps its own best held-out state."""

import torch
from torch import Tensor

from sdv_causal.numerics.optimizer import step_adamw
from sdv_causal.scm.fit.likelihood.stack import Stack
from sdv_causal.scm.fit.monitor import require_finite

_MAX_GRADIENT_NORM = 1.0
_WORTHWHILE_GAIN = 1e-3  # nats per row


class Learner:
    """AdamW with a running average of the weights. The average is what gets judged and kept."""

    def __init__(self, stack: Stack, decay: float, betas: tuple[float, float]) -> None:
        self.stack = stack
        self._decay, self._betas = decay, betas
        self._steps = torch.zeros((), device=stack.weights.device)
        self._average = stack.weights.clone()
        self._best = stack.weights.clone()
        self._moments = [torch.zeros_like(stack.weights) for _ in range(2)]
        self._rates, self._pulls = stack.restraints()
        self._start_losses = stack.held_out_losses(stack.weights)
        self.best_loss = self._start_losses.mean(1)
        self._mark = self.best_loss.clone()  # the loss at the last worthwhile gain
        self._stale = torch.zeros_like(self.best_loss)
        self._improved = torch.zeros_like(self.best_loss, dtype=torch.bool)
        self.retired_loss = 0.0
        self.unchanged: list[int] = []  # the columns whose mechanism never beat its start
        stack.weights.requires_grad_()

    @torch.no_grad()
    def step(self, rate: float, averaging: float) -> None:
        """Apply the gradient that ``backward`` left, and move the average by ``averaging``."""
        weights, gradient = self.stack.weights, self.stack.weights.grad
        if gradient is None:
            return
        gradient /= (gradient.norm(dim=1, keepdim=True) / _MAX_GRADIENT_NORM).clamp(min=1)
        (first, second), move = self._moments, torch.zeros_like(weights)
        step_adamw([move], [gradient], ([first], [second], [self._steps]), rate, self._betas)
        weights.grad = None
        weights.mul_(1 - rate * self._decay).addcmul_(move, self._rates)
        pull = torch.mul(self._pulls, rate, out=move)
        weights -= weights.clamp(-pull, pull)
        self._average.lerp_(weights, averaging)

    @torch.no_grad()
    def check(self) -> Tensor:
        """Judge the averaged weights. Return how many checks each mechanism has gone stale."""
        losses = self.stack.held_out_losses(self._average)
        loss, gains = losses.mean(1), self._start_losses - losses
        require_finite(float(loss.sum() + self._average.square().sum()))
        # A first departure from the start must be more than luck with the held-out rows.
        is_real = gains.mean(1) > gains.std(1, correction=0) / gains.shape[1] ** 0.5
        better = (loss < self.best_loss) & (self._improved | is_real)
        self._improved |= better
        self._best = self._average.where(better[:, None], self._best)
        self.best_loss = loss.where(better, self.best_loss)
        worthwhile = loss < self._mark - _WORTHWHILE_GAIN
        self._mark = loss.where(worthwhile, self._mark)
        self._stale = (self._stale + 1) * ~worthwhile
        return self._stale

    @torch.no_grad()
    def retire(self, done: Tensor | None = None) -> None:
        """Hand these mechanisms, or all, their best weights, and stop training them."""
        done = torch.ones_like(self._improved) if done is None else done
        if not done.any():
            return
        best = self.stack.unstack(self._best)
        for row in done.nonzero().flatten().tolist():
            mechanism = self.stack.mechanisms[row]
            mechanism.weights = [layer.clone().contiguous() for layer in best[row]]
            if not self._improved[row]:
                self.unchanged.append(mechanism.child)
        self.retired_loss += float(self.best_loss[done].sum())
        kept = ~done
        self.stack.keep(kept)
        self.stack.weights.requires_grad_()
        self._moments = [moment[kept] for moment in self._moments]
        self._average, self._best = self._average[kept], self._best[kept]
        self._start_losses, self.best_loss = self._start_losses[kept], self.best_loss[kept]
        self._mark, self._stale = self._mark[kept], self._stale[kept]
        self._improved = self._improved[kept]
        self._rates, self._pulls = self._rates[kept], self._pulls[kept]


def held_out_loss(learners: list[Learner]) -> float:
    """Return the best held-out loss so far, summed over mechanisms."""
    return sum(learner.retired_loss + float(learner.best_loss.sum()) for learner in learners)
