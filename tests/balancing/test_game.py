"""The game against its theory (Goodfellow and others, 2014)."""

import numpy as np
import pytest
import torch
from scipy import integrate, stats
from scipy.special import expit

from sdv_causal.balancing.learners.networks import draw_noise
from sdv_causal.balancing.reporting.diagnostics import tabulate_history
from sdv_causal.balancing.weights.game import NOISE_SIZE, GameSettings, Move, play

GRID = torch.linspace(-1, 2, 13)


class TwoNormals:
    """The target is N(1, 1), and the generator's rows are N(mean, 1)."""

    members, size, batch_size, blur = 1, 1, 512, 0.0

    def __init__(self, mean, learns=False):
        self.mean = torch.tensor(mean, requires_grad=True)
        self.learns, self.moves, self.rng = learns, 0, np.random.default_rng(0)

    def parameters(self):
        return [self.mean]

    def move(self, noise):
        self.moves += 1
        mean = self.mean if self.learns else self.mean.detach()
        target = 1 + draw_noise((1, self.batch_size, 1), self.rng)
        own = draw_noise((1, self.batch_size, 1), self.rng)
        return Move(target, mean + own, torch.full((1, self.batch_size), 1 / self.batch_size))

    def penalty(self):
        return 0 * self.mean


def run(player, **settings):
    rng = np.random.default_rng(1)
    game = play(player, GameSettings(**settings), rng)
    rows = torch.cat([GRID.reshape(1, -1, 1), draw_noise((1, len(GRID), NOISE_SIZE), rng)], dim=2)
    return game.discriminator(rows).sigmoid().detach().ravel(), tabulate_history(game.history)


def test_on_equal_distributions_d_is_one_half_and_the_value_minus_log_four():
    verdicts, history = run(TwoNormals(1.0))
    np.testing.assert_allclose(verdicts, 0.5, atol=0.02)
    assert history['Value'][-30:].mean() == pytest.approx(-np.log(4), abs=0.005)
    assert history['JSD'][-30:].mean() < 0.003


def test_on_a_shift_d_is_the_density_ratio_and_the_value_gives_the_divergence():
    verdicts, history = run(TwoNormals(0.0))
    np.testing.assert_allclose(verdicts, expit(GRID.numpy() - 0.5), atol=0.04)
    divergence, _ = integrate.quad(
        lambda x: stats.norm.pdf(x, 1) * np.log(2 * expit(x - 0.5)), -9, 9
    )
    assert history['JSD'][-50:].mean() == pytest.approx(divergence, abs=0.01)


def test_a_generator_that_learns_closes_the_gap():
    player = TwoNormals(0.5, learns=True)
    _, history = run(player)
    assert player.mean.item() == pytest.approx(1, abs=0.1)
    assert history['Value'][-30:].mean() == pytest.approx(-np.log(4), abs=0.01)


def test_each_iteration_takes_n_discriminator_steps_and_one_generator_step():
    player = TwoNormals(0.0)
    run(player, iterations=4, discriminator_steps=5)
    assert player.moves == 4 * (5 + 1)
