"""Reweighting a column's distribution by amounts that are linear in its parents' main effects."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from sdv_causal.scm.mechanism.conditional import Conditional
from sdv_causal.scm.mechanism.formulas import Spikes
from sdv_causal.scm.mechanism.mixture import Mixture
from sdv_causal.scm.mechanism.residual import Residual
from sdv_causal.scm.rows import Rows

RARELY = -18.0  # a log-probability below this is ruled out, and no push crosses it either way
_FARTHEST = 6.0  # in scales; a far point mass would otherwise take the whole of any pull
_LEAST_PRECISION = 0.25  # of a mode's own, so that it at most doubles in width


class Places(NamedTuple):
    """How far each outcome lies from its row's mean, in scales.

    A point ``u`` of the mixture lies at ``origin + slope * u``.
    """

    classes: Tensor
    spikes: Tensor | None = None
    origin: Tensor | None = None
    slope: float = 0.0


@dataclass
class Push:
    """Multiplies the chance of an outcome by ``exp(shift + pull * z - squeeze * z ** 2 / 2)``.

    ``z`` is its place, and ``shift`` belongs to its class. Each amount is a row of ``weights``
    times the parents' terms. A last row shifts the log-odds of "missing", which the others leave
    as they are. Rows with a missing parent add ``gap_weights``.

    A number that is a sum of effects and noise ``slides`` by its pull instead, whatever its shape.
    """

    parents: list[int]
    classes: Tensor  # those that have a shift
    scale: float  # 0 if the outcomes have no places, and there is no pull or squeeze
    weights: Tensor
    gap_weights: Tensor | None = None
    slides: bool = False

    def amounts(self, rows: Rows) -> Tensor:
        terms = rows.terms(self.parents)
        if self.gap_weights is None:
            return self.weights @ terms
        return self.weights @ terms + (self.gap_weights @ terms) * rows.has_gap(self.parents)

    def apply(self, conditional: Conditional, amounts: Tensor) -> Conditional:
        column, before = conditional.column, conditional.log_probs
        logits = before.index_add(0, self.classes, amounts[: len(self.classes)])
        pushed = replace(conditional)
        if self.scale:
            pull, squeeze = amounts[len(self.classes) :][:2]
            slide, pull = self.scale * self.slides * pull, pull * (not self.slides)
            places = self.place(conditional)
            log_factors = _log_factors(places.classes, pull, squeeze)
            if conditional.continuous is not None:
                mixture, residual, trend = conditional.continuous
                mixture, log_mass = _push_modes(mixture, places, pull, squeeze)
                pushed.continuous = mixture, residual, trend + slide if self.slides else trend
                if conditional.spikes is not None and places.spikes is not None:
                    values, shares = conditional.spikes.values, conditional.spikes.log_shares
                    factors = torch.cat(
                        [_log_factors(places.spikes, pull, squeeze), log_mass[None]]
                    )
                    shares = _spare_ruled_out(shares, shares + factors)
                    pushed.spikes, log_mass = (
                        Spikes(values, shares.log_softmax(0)),
                        shares.logsumexp(0),
                    )
                log_factors[column.num_level_classes] = log_mass
            logits += log_factors
        if column.has_missing and len(logits) > 1:
            logits[:-1] += before[:-1].logsumexp(0) - logits[:-1].logsumexp(0)
            logits[-1] = before[-1] + amounts[-1]
        pushed.logits = _spare_ruled_out(before, logits.log_softmax(0))
        return pushed

    def place(self, conditional: Conditional) -> Places:
        column = conditional.column
        chances = conditional.log_probs[: column.num_classes - column.has_missing].softmax(0)
        levels = column.class_numbers[: column.num_level_classes, None]
        mean = (levels.T @ chances[: len(levels)].double())[0]
        origin, slope, spikes = None, 0.0, conditional.spikes
        if conditional.continuous is not None:
            mixture, residual, trend = conditional.continuous
            centre, slope = _straighten(residual)
            origin = trend + centre
            within = origin + slope * (mixture.log_weights.exp() * mixture.means).sum(0)
            if spikes is not None:
                shares = spikes.log_shares.double().softmax(0)
                within = (shares[:-1] * spikes.values).sum(0) + shares[-1] * within
            mean = mean + chances[-1] * within

        def measure(values: Tensor) -> Tensor:
            return (values - mean).div_(self.scale).float()

        return Places(
            measure(column.class_numbers[:, None]).nan_to_num_().clamp_(-_FARTHEST, _FARTHEST),
            None if spikes is None else measure(spikes.values).clamp(-_FARTHEST, _FARTHEST),
            None if origin is None else measure(origin),
            slope / self.scale,
        )


def _straighten(residual: Residual) -> tuple[float, float]:
    """Return the intercept and slope of a line that stands in for the map from mixture points."""
    points = torch.tensor([-1.0, 1.0], dtype=torch.float64)
    device = points.device if residual.real_knots is None else residual.real_knots.device
    low, high = residual.from_points(points.to(device)).tolist()
    return (low + high) / 2, (high - low) / 2


def _log_factors(places: Tensor, pull: Tensor, squeeze: Tensor) -> Tensor:
    return torch.addcmul(pull, squeeze, places, value=-0.5).mul_(places)


def _spare_ruled_out(before: Tensor, after: Tensor) -> Tensor:
    return torch.where(before < RARELY, before, after.clamp(min=RARELY))


def _push_modes(
    mixture: Mixture, places: Places, pull: Tensor, squeeze: Tensor
) -> tuple[Mixture, Tensor]:
    """Return the reweighted mixture, whose modes are again Gaussian, and its log-mass."""
    assert places.origin is not None
    centres, variances = places.origin + places.slope * mixture.means, (2 * mixture.log_sds).exp()
    precisions = (1 + squeeze * places.slope**2 * variances).clamp(min=_LEAST_PRECISION)
    log_narrowing = -0.5 * precisions.log()
    gradients = places.slope * (pull - squeeze * centres)
    moves = gradients * variances / precisions
    log_weights = mixture.log_weights + _log_factors(centres, pull, squeeze)
    log_weights += gradients * moves / 2 + log_narrowing
    log_mass = log_weights.logsumexp(0)
    pushed = replace(
        mixture,
        log_weights=log_weights - log_mass,
        means=mixture.means + moves,
        log_sds=mixture.log_sds + log_narrowing,
    )
    return pushed, log_mass
