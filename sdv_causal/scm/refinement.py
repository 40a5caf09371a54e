"""The adversarial stage of hybrid training: each mechanism plays against a critic of its own.

The critic sees only the column and its real parents, so a gap in the graph cannot bend the
mechanism. Held-out rows judge each round, and the first that they do not confirm ends the game.
"""

import torch
from torch import Tensor

from sdv_causal.scm import noise
from sdv_causal.scm.bins import MAX_BINS, choose_bins
from sdv_causal.scm.conditional import Conditional
from sdv_causal.scm.correction import Correction
from sdv_causal.scm.examples import Examples
from sdv_causal.scm.mechanism import Mechanism
from sdv_causal.scm.model import CausalModel
from sdv_causal.scm.monitor import Monitor
from sdv_causal.scm.outcomes import Outcomes, observe_bins, observe_classes, smooth_residuals
from sdv_causal.scm.screening import Screen
from sdv_causal.scm.tilted import count_reached
from sdv_causal.scm.tree_critic import find_regions, keep_totals, propose_answers

_SCREENED_ROWS = 8192
_MAX_ROWS = 40_000
_MAX_ROUNDS = 4
_LEAST_GAIN = 0.03  # nats per row; less is not worth what a correction costs in sampling


@torch.no_grad()
def refine_adversarially(
    model: CausalModel, examples: Examples, monitor: Monitor, generator: torch.Generator
) -> None:
    """Give each mechanism the corrections that its critic calls for."""
    stage = _Stage(examples, monitor, generator)
    for mechanism in monitor.track(model.mechanisms, 'Adversarial training'):
        if mechanism.parents and mechanism.table is None and monitor.seconds_left > 0:
            stage.refine(mechanism)
    _, loss, _, held_out, _ = monitor.history[-1]
    monitor.record('adversarial', loss - stage.gain, 0 - stage.gain, held_out - stage.gain)


class _Stage:
    def __init__(self, examples: Examples, monitor: Monitor, generator: torch.Generator) -> None:
        self.gain = 0.0
        self._examples, self._monitor, self._generator = examples, monitor, generator
        self._screened = slice(0, min(examples.num_training, _SCREENED_ROWS))
        self._parts = slice(0, min(examples.num_training, _MAX_ROWS)), examples.held_out
        self._screen = Screen(examples.view(self._screened))

    def refine(self, mechanism: Mechanism) -> None:
        conditional = mechanism.given(self._screen.rows)
        if 1 < conditional.column.num_classes <= MAX_BINS:
            self._refine_classes(mechanism, conditional)
        if conditional.continuous is not None:
            self._refine_bins(mechanism, conditional)

    def _refine_classes(self, mechanism: Mechanism, conditional: Conditional) -> None:
        real = self._screen.rows.classes(mechanism.child)
        drawn = noise.choose(conditional.logits, self._generator, conditional.size)
        if suspects := self._screen.find_suspects(mechanism.parents, real, drawn):
            training, held_out = (
                observe_classes(mechanism, self._examples, part) for part in self._parts
            )
            # Calibration took the classes' totals from all rows, which know the rare ones best.
            totals = training.chances.sum(1)
            mechanism.corrections = self._play(suspects, training, held_out, totals)

    def _refine_bins(self, mechanism: Mechanism, conditional: Conditional) -> None:
        assert conditional.continuous is not None
        _, residual, trend = conditional.continuous
        residuals = smooth_residuals(mechanism, self._examples, self._screened)
        bins = choose_bins(conditional, residuals)
        if bins is None:
            return
        cuts, fresh = bins.locate(conditional), conditional.draw_smooth(self._generator) - trend
        real, drawn = (count_reached(cuts, residual.to_points(x)[0]) for x in (residuals, fresh))
        drawn = real.where(residuals.isnan(), drawn)
        if suspects := self._screen.find_suspects(mechanism.parents, real, drawn):
            mechanism.bins = bins
            training, held_out = (
                observe_bins(mechanism, self._examples, part) for part in self._parts
            )
            totals = training.real.bincount(minlength=len(training.chances)).float()
            bins.corrections = self._play(suspects, training, held_out, totals)
            mechanism.bins = bins if bins.corrections else None

    def _play(
        self, suspects: list[int], training: Outcomes, held_out: Outcomes, totals: Tensor
    ) -> list[Correction]:
        kept: list[Correction] = []
        while len(kept) < _MAX_ROUNDS and held_out.rows.size > 1 and self._monitor.seconds_left > 0:
            regions = find_regions(training, suspects, self._generator)
            answers = propose_answers(regions, training, totals)
            answer = max(answers, key=lambda each: float(held_out.gains(each).sum()))
            keep_totals(answer, training, totals)
            gains = held_out.gains(answer)
            gain = float(gains.sum()) / (self._examples.size - self._examples.held_out.start)
            luck = gains.std() / len(gains) ** 0.5
            if not (gain > _LEAST_GAIN and gains.mean() > luck):
                break
            self.gain += gain
            kept.append(answer)
            training.apply(answer)
            held_out.apply(answer)
        return kept
