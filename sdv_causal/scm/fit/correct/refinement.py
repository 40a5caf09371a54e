"""The tree corrections of hybrid training: each mechanism answers a critic of its own.

The critic sees only the column and its real parents, so a gap in the graph cannot bend the
mechanism. Held-out rows judge each round, and the first that they do not confirm ends the game.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from sdv_causal.numerics import noise
from sdv_causal.scm.fit.correct.players import ClassPlayer, NumberPlayer, smooth_residuals
from sdv_causal.scm.fit.correct.screening import Screen
from sdv_causal.scm.fit.correct.tree_critic import (
    Outcomes,
    find_regions,
    keep_totals,
    propose_answers,
)
from sdv_causal.scm.fit.examples import Examples
from sdv_causal.scm.fit.monitor import Monitor
from sdv_causal.scm.mechanism.bins import MAX_BINS, Bins
from sdv_causal.scm.mechanism.conditional import Conditional
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.mechanism.tilted import Tilt

_SCREENED_ROWS = 8192
_MAX_ROWS = 40_000
_MAX_ROUNDS = 3
_LEAST_GAIN = 0.03  # nats per row; less is not worth what a correction costs in sampling
_PROMISING_GAIN = 0.2  # a round gains a fraction of what the one before it did


@torch.no_grad()
def correct_by_trees(
    mechanisms: Sequence[Mechanism],
    examples: Examples,
    monitor: Monitor,
    generator: torch.Generator,
) -> None:
    """Give each mechanism the corrections that its critic calls for."""
    stage = _Stage(examples, monitor, generator)
    for mechanism in monitor.track(mechanisms, 'Tree corrections'):
        if mechanism.parents and mechanism.table is None and monitor.seconds_left > 0:
            stage.refine(mechanism)
    _, loss, _, held_out, _ = monitor.history[-1]
    monitor.record('adversarial', loss - stage.gain, 0 - stage.gain, held_out - stage.gain)


class _Stage:
    def __init__(self, examples: Examples, monitor: Monitor, generator: torch.Generator) -> None:
        self.gain = 0.0
        self._examples, self._monitor, self._generator = examples, monitor, generator
        self._screened = slice(0, min(examples.num_training, _SCREENED_ROWS))
        self._training = slice(0, min(examples.num_training, _MAX_ROWS))
        self._screen = Screen(examples.view(self._screened))

    def refine(self, mechanism: Mechanism) -> None:
        conditional = mechanism.given(self._screen.rows)
        if 1 < conditional.column.num_classes <= MAX_BINS:
            self._refine_classes(mechanism, conditional)
        if conditional.continuous is not None:
            self._refine_numbers(mechanism, conditional, conditional.continuous[2])

    def _refine_classes(self, mechanism: Mechanism, conditional: Conditional) -> None:
        real = self._screen.rows.classes(mechanism.child)
        drawn = noise.choose(conditional.logits, self._generator, conditional.size)
        if suspects := self._screen.find_suspects(mechanism.parents, real, drawn):
            self._play(ClassPlayer(mechanism, self._examples), suspects)

    def _refine_numbers(
        self, mechanism: Mechanism, conditional: Conditional, trend: Tensor
    ) -> None:
        residuals = smooth_residuals(mechanism, self._examples, self._screened)
        bins = Bins.fit(conditional, residuals)
        if bins is None:
            return
        fresh = conditional.draw_smooth(self._generator) - trend
        real, drawn = map(bins.place(conditional).find, (residuals, fresh))
        drawn = real.where(residuals.isnan(), drawn)
        if suspects := self._screen.find_suspects(mechanism.parents, real, drawn):
            mechanism.tilt = tilt = Tilt(bins)
            self._play(NumberPlayer(mechanism, self._examples, tilt), suspects)
            mechanism.tilt = tilt if tilt.of_groups else None

    def _play(self, player: ClassPlayer | NumberPlayer, suspects: list[int]) -> None:
        part = self._examples.held_out
        held_out = player.observe(part)
        for _ in range(_MAX_ROUNDS):
            if held_out.rows.size < 2 or self._monitor.seconds_left <= 0:
                return
            _play_round(player, player.observe(self._training), held_out, suspects, self._generator)
            before, held_out = held_out, player.observe(part)
            gains = held_out.log_likelihoods() - before.log_likelihoods()
            gain = float(gains.sum()) / (part.stop - part.start)
            if not (gain > _LEAST_GAIN and gains.mean() > gains.std() / len(gains) ** 0.5):
                player.take_back()
                return
            self.gain += gain
            if gain < _PROMISING_GAIN:
                return


def _play_round(
    player: ClassPlayer | NumberPlayer,
    training: Outcomes,
    held_out: Outcomes,
    suspects: list[int],
    generator: torch.Generator,
) -> None:
    regions, totals = find_regions(training, suspects, generator), player.totals(training)
    answers = propose_answers(regions, training, totals)
    answer = max(answers, key=lambda each: float(held_out.log_likelihoods(each).sum()))
    keep_totals(answer, training, totals)
    player.answer(answer, training)
