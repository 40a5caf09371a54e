"""What a critic looks at: each row's class or bin, beside the chances that a mechanism gave."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from sdv_causal.scm.correction import Correction
from sdv_causal.scm.examples import Examples
from sdv_causal.scm.mechanism import Mechanism
from sdv_causal.scm.rows import Rows
from sdv_causal.scm.tilted import TiltedMixture

_CHUNK = 2048
_LEAST_CHANCE = 1e-20


@dataclass
class Outcomes:
    """``chances`` has a row per outcome and a column per row."""

    rows: Rows
    real: Tensor
    chances: Tensor

    def gains(self, correction: Correction) -> Tensor:
        """Return what the correction would add to each row's log-likelihood."""
        factors = correction.evaluate(self.rows).exp()
        return (factors.gather(0, self.real[None])[0] / (self.chances * factors).sum(0)).log()

    def apply(self, correction: Correction) -> None:
        self.chances = self.chances * correction.evaluate(self.rows).exp()
        self.chances.div_(self.chances.sum(0)).clamp_(min=_LEAST_CHANCE)


def observe_classes(mechanism: Mechanism, examples: Examples, part: slice) -> Outcomes:
    rows = examples.view(part)
    chances = mechanism.given(rows).log_probs.exp().clamp(min=_LEAST_CHANCE)
    return Outcomes(rows, rows.classes(mechanism.child), chances)


def observe_bins(mechanism: Mechanism, examples: Examples, part: slice) -> Outcomes:
    """Return the outcomes of the rows in which the number is neither a level nor a formula's."""
    residuals, rows = smooth_residuals(mechanism, examples, part), examples.view(part)
    (index,) = (~residuals.isnan()).nonzero(as_tuple=True)
    real, chances = [], []
    for own in index.split(_CHUNK):
        conditional = mechanism.given(rows.take(own, mechanism.parents))
        assert conditional.continuous is not None
        mixture, residual, _ = conditional.continuous
        assert isinstance(mixture, TiltedMixture)
        real.append(mixture.find_bins(residual.to_points(residuals[own])[0]))
        if conditional.limits is not None:
            mixture = replace(mixture, edges=mixture.edges.clamp(*conditional.limit_points()))
        chances.append((mixture.masses / mixture.masses.sum(0)).expand(-1, len(own)))
    return Outcomes(rows.take(index, mechanism.parents), torch.cat(real), torch.cat(chances, dim=1))


def smooth_residuals(mechanism: Mechanism, examples: Examples, part: slice) -> Tensor:
    """Return each number less its trend, or NaN where the mixture did not make it."""
    points = examples.targets(mechanism)[1]
    assert points is not None and mechanism.residual is not None
    return mechanism.residual.warp.inverse(points[part].double())
