"""The conditional GAN game that both balancing methods play.

A discriminator D(., w) tells the target's rows from the generator's, and sees the generator's
noise w. The game's value, E log D(target) + E log(1 - D(generated)), is -log 4 + 2 JSD for the best
D, and so -log 4 at balance.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from sdv_causal.balancing.learners.networks import Networks, draw_noise
from sdv_causal.numerics.optimizer import Optimizer

NOISE_SIZE = 4
HIDDEN_SIZES = (32, 32)
_LEARNING_RATE, _BETAS = 0.01, (0.5, 0.9)
BALANCED_VALUE = -float(np.log(4))


@dataclass(frozen=True)
class GameSettings:
    """How long the game is played. Each method has its own default batch size."""

    iterations: int = 150
    discriminator_steps: int = 2
    batch_size: int | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        counts = {'iterations': self.iterations, 'discriminator_steps': self.discriminator_steps}
        if self.batch_size is not None:
            counts['batch_size'] = self.batch_size
        for name, count in counts.items():
            if not (isinstance(count, Integral) and count > 0):
                raise ValueError(f'{name} is {count!r}; it must be a positive integer.')


class Move(NamedTuple):
    """A batch from each side, ``[members, rows, size]``, and each generated row's share."""

    target: Tensor
    generated: Tensor
    shares: Tensor


class Player(Protocol):
    """The generator's side of the game.

    Attributes:
        members: How many independent games are played at once.
        size: The length of a row, as the discriminator sees it.
        batch_size: Rows in each side's batch.
        blur: The spread of noise on the discriminator's rows, lest it learn them by heart.
    """

    members: int
    size: int
    batch_size: int
    blur: float

    def parameters(self) -> list[Tensor]:
        """Return what the generator step trains."""

    def move(self, noise: Tensor) -> Move:
        """Draw a batch of both sides."""

    def penalty(self) -> Tensor:
        """Return what the last move adds to the generator's loss."""


class Game(NamedTuple):
    """The discriminator at the end, and each iteration's value and generator loss."""

    discriminator: Networks
    history: np.ndarray


def play(player: Player, settings: GameSettings, rng: np.random.Generator) -> Game:
    """Alternate ``discriminator_steps`` steps of D with one non-saturating step of the player."""
    sizes = (player.size + NOISE_SIZE, *HIDDEN_SIZES, 1)
    discriminator = Networks.create(player.members, sizes, rng)
    judge = Optimizer(discriminator.parameters(), _LEARNING_RATE, _BETAS, decay=0.5)
    mover = Optimizer(player.parameters(), _LEARNING_RATE, _BETAS)

    def score(rows: Tensor, noise: Tensor) -> Tensor:
        blurred = rows + player.blur * draw_noise(rows.shape, rng)
        return discriminator(torch.cat([blurred, noise], dim=2))[..., 0]

    shape = (player.members, player.batch_size, NOISE_SIZE)
    history = np.zeros((settings.iterations, 2))
    for iteration in trange(settings.iterations, desc='Balancing', disable=not settings.verbose):
        progress = iteration / settings.iterations
        for _ in range(settings.discriminator_steps):
            noise = draw_noise(shape, rng)
            with torch.no_grad():
                move = player.move(noise)
            both = score(torch.cat([move.target, move.generated], dim=1), noise.repeat(1, 2, 1))
            target, generated = both.chunk(2, dim=1)
            loss = functional.softplus(-target).mean(dim=1).sum()
            loss = loss + (move.shares * functional.softplus(generated)).sum()
            judge.descend(loss, 0.8 * progress)

        noise = draw_noise(shape, rng)
        move = player.move(noise)
        fooling = (move.shares * functional.softplus(-score(move.generated, noise))).sum()
        penalty = player.penalty()
        if move.target.requires_grad:  # A learned target, Phi, also gives way.
            penalty = penalty + functional.softplus(score(move.target, noise)).mean(dim=1).sum()
        mover.descend(fooling + penalty, progress)
        history[iteration] = -loss.item(), fooling.item()
    return Game(discriminator, history / player.members)
