"""Time to an event, with censoring: each arm's survival curve and its restricted mean.

Each row's outcome is its predicted survival, corrected by its own history weighted for censoring
(Robins and Rotnitzky, 1992). That holds if either the event's hazard or censoring's is right.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real

import numpy as np

from sdv_causal.balancing.designs.base import Design, Setting, measure_error
from sdv_causal.balancing.designs.hazards import Hazards, choose_times
from sdv_causal.balancing.inference.means import Means
from sdv_causal.balancing.inference.robust import SHARE, Range
from sdv_causal.balancing.inference.sample import Balanced
from sdv_causal.balancing.support.gaps import Prognosis

_LEAST_FOLLOWED = 0.05  # A smaller chance of still being followed would give one row all the say.


@dataclass
class Survival(Design):
    """At each of the even ``times``, the chance of no event so far, and the time without one."""

    noun = 'a time to an event'
    cure = 'Create the balancer with event_column.'
    assumptions = (
        *Design.assumptions,
        'censoring is unrelated to the event, given the arm and the covariates',
    )
    restricted: Means
    times: np.ndarray

    @classmethod
    def fit(cls, setting: Setting, rng: np.random.Generator) -> tuple[Design, Prognosis]:
        rows, sample = setting.rows, setting.rows.sample
        durations, ended = sample.get_outcome(), sample.get_extra() == 1
        times = choose_times(durations, sample.sources)
        # An event counts at the end of its step, and a censored row in those that it mostly saw.
        steps = np.nan_to_num(durations) / times[1]
        last = np.where(ended, np.maximum(np.ceil(steps - 1e-9), 1), np.round(steps)).astype(int)
        last[~sample.observed] = -1
        events = Hazards.fit(rows, last, ended, len(times), rng)
        # Censoring comes after any event of its step.
        leaving = Hazards.fit(rows, last - ended, ~ended, len(times), rng)

        curves, restricted = [], []
        shape = (*rows.weights.shape, sample.num_arms)
        lived, expected = np.zeros(shape[:2]), np.zeros(shape)
        before = np.zeros(0), np.zeros(0)
        # Where times are counted in these very steps, nothing happens between two of them.
        lag = 1 if np.allclose(steps, np.round(steps)) else 0.5
        for step, (alive, predicted) in enumerate(_follow(rows, last, ended, events, leaving)):
            if step:
                lived += times[1] * (lag * before[0] + (1 - lag) * alive)
                expected += times[1] * (lag * before[1] + (1 - lag) * predicted)
            curves.append(
                rows.average(SHARE if step else Range(1, 1), rows.get_terms(alive, predicted))
            )
            restricted.append(rows.average(Range(0), rows.get_terms(lived, expected)))
            before = alive, predicted
        design = cls(Means.stack(curves), Means.stack(restricted), times)
        design.means.values = np.minimum.accumulate(design.means.values)
        error = measure_error(restricted[-1], range(1, sample.num_arms))
        outcome = np.where(sample.observed, lived[0], np.nan)
        return design, Prognosis(outcome, None, expected, error)

    def get_means(self, time: float | None) -> Means:
        """Return the chances at a time or, with none, the restricted means at the last."""
        if time is None:
            return self.restricted.at(len(self.times) - 1)
        return self.means.at(self.locate(time))

    def describe_outcome(self, noun: str, time: float | None) -> str:
        if time is None:
            return self.describe_restricted(noun, self.times[-1])
        return f'the chance of no event by {noun} = {time:g}'

    def describe_restricted(self, noun: str, time: float) -> str:
        """Return a restricted mean in words."""
        return f'the mean {noun} without an event, up to {time:g}'

    def locate(self, time: float) -> float:
        """Return a time's position among ``times``."""
        if not (isinstance(time, Real) and 0 < time <= self.times[-1] * (1 + 1e-9)):
            raise ValueError(
                f'time is {time!r}; it must be above 0 and at most {self.times[-1]:g}, after which'
                ' too few rows of some arm were followed.'
            )
        return min(time / self.times[1], len(self.times) - 1)


def _follow(
    rows: Balanced, last: np.ndarray, ended: np.ndarray, events: Hazards, leaving: Hazards
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, for each time, the rows' corrected survival and its prediction in each arm."""
    own = (slice(None), np.arange(len(last)), rows.sample.arms)
    predicted = np.ones((*rows.weights.shape, rows.sample.num_arms))
    followed, surprise = np.ones(rows.weights.shape), np.zeros(rows.weights.shape)
    yield predicted[own], predicted
    for step in range(1, events.num_steps):
        followed = np.maximum(followed * (1 - leaving.get(step - 1)[own]), _LEAST_FOLLOWED)
        hazard = events.get(step)
        # An earlier surprise fades as the survival that it bears on does.
        surprise = surprise * (1 - hazard[own])
        surprise += (last >= step) * (hazard[own] - (ended & (last == step))) / followed
        predicted = predicted * (1 - hazard)
        yield predicted[own] + surprise, predicted
