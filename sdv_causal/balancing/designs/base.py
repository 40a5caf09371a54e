"""What every design answers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from sdv_causal.balancing.inference.means import Means, Scale
from sdv_causal.balancing.inference.sample import Balanced
from sdv_causal.balancing.inputs.treatment import Arms
from sdv_causal.balancing.support.gaps import Prognosis
from sdv_causal.balancing.weights.representation import Representation


class Setting(NamedTuple):
    """What a design is fitted to.

    Attributes:
        rows: The balanced rows.
        treatment: What the arms are.
        chances: ``[rows, arms]``, the propensity scores of the first imputation.
        columns: The table's column behind each covariate.
        representation: Phi, under the paper's method.
    """

    rows: Balanced
    treatment: Arms
    chances: np.ndarray
    columns: list[str]
    representation: Representation | None


@dataclass
class Design:
    """The population's mean outcome in each arm. A subclass says what "outcome" means."""

    noun: ClassVar[str]  # completes "does not support ..."
    cure: ClassVar[str]  # what it takes to get this design
    assumptions: ClassVar[tuple[str, ...]] = ('the covariates hold every confounder',)
    means: Means

    @classmethod
    def fit(cls, setting: Setting, rng: np.random.Generator) -> tuple['Design', Prognosis | None]:
        """Return the design's findings, and the predictions that show what a gap would cost."""
        raise NotImplementedError

    def get_means(self, time: float | None) -> Means:
        """Return each arm's mean."""
        if time is not None:
            raise ValueError(
                'time is for a time to an event. Create the balancer with event_column.'
            )
        return self.means

    def describe_outcome(self, noun: str, time: float | None) -> str:
        """Return what the means are of, in words."""
        return noun

    def compare(
        self, control: int, treated: int, scale: Scale, level: float, time: float | None
    ) -> dict[str, float]:
        """Return the numbers of an ``EffectEstimate``."""
        return compare_means(self.get_means(time), control, treated, scale, level)


def compare_means(
    means: Means, control: int, treated: int, scale: Scale, level: float
) -> dict[str, float]:
    """Return the numbers of an ``EffectEstimate``, on a scale that suits the outcome."""
    if scale == 'ratio' and means.bounds[0] < 0:
        raise ValueError(
            "scale='ratio' needs an outcome that is never negative. Use scale='difference'."
        )
    if scale == 'odds_ratio' and means.bounds[1] > 1:
        raise ValueError(
            "scale='odds_ratio' needs an outcome with two levels. Use 'difference' or 'ratio'."
        )
    return {
        **means.compare(control, treated, scale, level)._asdict(),
        'control_mean': float(means.values[control]),
        'treated_mean': float(means.values[treated]),
    }


def measure_error(means: Means, others: Iterable[int]) -> float:
    """Return the largest standard error against the first mean, as its interval implies it."""
    return max(np.ptp(means.compare(0, arm)[2:4]) for arm in others) / (2 * 1.96)
