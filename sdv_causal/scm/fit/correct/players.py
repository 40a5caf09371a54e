"""The two parts of a mechanism that play against a critic: its classes, and its smooth numbers."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sdv_causal.scm.fit.correct.tree_critic import Outcomes
from sdv_causal.scm.fit.examples import Examples
from sdv_causal.scm.mechanism.correction import Correction
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.mechanism.tilted import GROUP_SIZE, Tilt, TiltedMixture

_CHUNK = 4096
_LEAST_CHANCE = 1e-20


@dataclass
class ClassPlayer:
    mechanism: Mechanism
    examples: Examples

    def observe(self, part: slice) -> Outcomes:
        rows = self.examples.view(part)
        chances = self.mechanism.given(rows).log_probs.exp().clamp(min=_LEAST_CHANCE)
        return Outcomes(rows, rows.classes(self.mechanism.child), chances)

    def totals(self, outcomes: Outcomes) -> Tensor:
        """Keep those that calibration took from all the rows, which know the rare classes best."""
        return outcomes.chances.sum(1)

    def answer(self, correction: Correction, outcomes: Outcomes) -> None:
        self.mechanism.corrections.append(correction)

    def take_back(self) -> None:
        self.mechanism.corrections.pop()


@dataclass
class NumberPlayer:
    """It plays on the rows in which the number is neither a level nor a formula's result."""

    mechanism: Mechanism
    examples: Examples
    tilt: Tilt

    def observe(self, part: slice) -> Outcomes:
        residuals = smooth_residuals(self.mechanism, self.examples, part)
        (smooth,) = (~residuals.isnan()).nonzero(as_tuple=True)
        rows, parents = self.examples.view(part), self.mechanism.parents
        real, chances = [], []
        for index in smooth.split(_CHUNK):
            continuous = self.mechanism.given(rows.take(index, parents)).continuous
            assert continuous is not None and isinstance(continuous[0], TiltedMixture)
            real.append(continuous[0].bins.find(residuals[index]))
            chances.append(continuous[0].chances().clamp(min=_LEAST_CHANCE))
        return Outcomes(rows.take(smooth, parents), torch.cat(real), torch.cat(chances, dim=1))

    def totals(self, outcomes: Outcomes) -> Tensor:
        return outcomes.real.bincount(minlength=len(outcomes.chances)).float()

    def answer(self, correction: Correction, outcomes: Outcomes) -> None:
        """Give each group, in each region, the rows that its bins' factors would bring it."""
        factors, leaves = correction.log_factors, correction.regions.find_leaves(outcomes.rows)
        blank = factors.new_zeros(self.tilt.num_groups, factors.shape[1])
        before, after = (
            blank.index_add(1, leaves, chances.unflatten(0, (-1, GROUP_SIZE)).sum(1)) + 1e-6
            for chances in (outcomes.chances, outcomes.corrected(correction))
        )
        self.tilt.of_groups.append(Correction(correction.regions, (after / before).log()))
        self.tilt.within_groups.append(factors.T.unflatten(1, (-1, GROUP_SIZE)).contiguous())

    def take_back(self) -> None:
        self.tilt.of_groups.pop()
        self.tilt.within_groups.pop()


def smooth_residuals(mechanism: Mechanism, examples: Examples, part: slice) -> Tensor:
    """Return each number less its trend, or NaN where the mixture did not make it."""
    points = examples.targets(mechanism).points
    assert points is not None and mechanism.residual is not None
    return mechanism.residual.warp.inverse(points[part].double())
