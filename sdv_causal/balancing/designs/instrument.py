"""The effect among compliers: an instrument's effect on the outcome over that on the treatment."""

from dataclasses import dataclass, replace

import numpy as np

from sdv_causal.balancing.designs.base import Design, Setting, measure_error
from sdv_causal.balancing.inference.means import Scale
from sdv_causal.balancing.inference.robust import Range
from sdv_causal.balancing.inference.sample import Balanced
from sdv_causal.balancing.support.gaps import Prognosis
from sdv_causal.balancing.weights.weighting import rebalance

# Intervals hold at any strength, so this need only rule out the ones that say next to nothing.
_LEAST_F = 7
_SHIFTS = np.kron(np.eye(3), [-1, 1])


@dataclass
class Compliers(Design):
    """The arms are the instrument's. ``means`` holds both arms' means of the outcome, then of the
    treatment taken, then, if that has two levels, of the two multiplied."""

    noun = 'an instrument'
    assumptions = (
        'the covariates hold every confounder of the instrument',
        'the instrument moves the outcome only through the treatment',
        'it moves nobody the opposite way',
    )

    @classmethod
    def fit(cls, setting: Setting, rng: np.random.Generator) -> tuple[Design, Prognosis]:
        rows, outcome = setting.rows, setting.rows.sample.get_outcome()
        uptake = np.where(rows.sample.observed, rows.sample.get_extra(), np.nan)
        if not (has_levels := Range.find(uptake).high == 1):
            rows = _favour_overlap(rows, setting.chances.prod(axis=1))
        (model, expected), (_, taken) = rows.cross_fit(outcome, rng), rows.cross_fit(uptake, rng)
        targets = [(outcome, expected), (uptake, taken)]
        if has_levels:
            targets.append((outcome * uptake, rows.cross_fit(outcome * uptake, rng)[1]))
        design = cls(rows.average(Range(), *(rows.get_terms(*each) for each in targets)))
        if design.strength < _LEAST_F:
            raise ValueError(
                f'The instrument {setting.treatment.column!r} is too weak: given the covariates it'
                f' moves the treatment by {np.diff(design.means.values)[2]:.3g}, with an F'
                f' statistic of {design.strength:.1f}, where {_LEAST_F} is needed. Use a stronger'
                ' instrument, or make it the treatment_column to estimate its own effect.'
            )
        return design, Prognosis(outcome, model, expected, measure_error(design.means, [1]))

    @property
    def strength(self) -> float:
        """The first stage's F statistic."""
        shift, error, *_ = self.means.compare(2, 3)
        return (shift / max(error, 1e-12)) ** 2

    def describe_outcome(self, noun: str, time: float | None) -> str:
        return f'{noun} (first-stage F = {self.strength:,.0f})'

    def compare(
        self, control: int, treated: int, scale: Scale, level: float, time: float | None
    ) -> dict[str, float]:
        """Fieller's interval for this ratio is Anderson and Rubin's."""
        if scale != 'difference':
            raise ValueError(f"scale={scale!r} does not support an instrument. Use 'difference'.")
        means = self.get_means(time)
        shifts = means.combine(_SHIFTS[: len(means.values) // 2, : len(means.values)])
        effect = shifts.compare(1, 0, 'ratio', level)
        treated_mean = shifts.values[2] / shifts.values[1] if len(shifts.values) > 2 else np.nan
        return {
            **effect._asdict(),
            'p_value': means.compare(0, 1).p_value,
            'control_mean': float(treated_mean - effect.estimate),
            'treated_mean': float(treated_mean),
        }


def _favour_overlap(rows: Balanced, variances: np.ndarray) -> Balanced:
    """Count each row by its instrument's variance, as two-stage least squares does."""
    sample = replace(rows.sample, counts=rows.sample.counts * variances)
    weights = rebalance(sample, rows.scores, rows.weights * variances)
    return replace(rows, sample=sample, weights=weights)
