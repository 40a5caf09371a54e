"""Each row's hazard at each step of time, out of fold."""

from dataclasses import dataclass

import numpy as np

from sdv_causal.balancing.inference.sample import Balanced
from sdv_causal.balancing.inputs.treatment import MIN_ARM_ROWS
from sdv_causal.balancing.learners.regression import Regression

_MAX_STEPS = 200
_MAX_PERIODS, _EVENTS_PER_PERIOD = 4, 30
_MAX_RISK = 0.98


def choose_times(durations: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Return round, even times from 0, for as long as every arm has rows to follow."""
    horizon = min(np.sort(durations[rows])[-MIN_ARM_ROWS] for rows in sources)
    if horizon <= 0:
        raise ValueError(f'Each arm needs {MIN_ARM_ROWS} rows whose time is above 0.')
    sizes = np.outer(10.0 ** (np.floor(np.log10(horizon / _MAX_STEPS)) + np.arange(4)), [1, 2, 5])
    sizes = sizes[sizes >= horizon / _MAX_STEPS]
    known = durations[~np.isnan(durations)]
    exact = [size for size in sizes if np.allclose(known / size, np.round(known / size), 0, 1e-6)]
    if exact:
        return exact[-1] * np.arange(round(horizon / exact[-1]) + 1)
    # Follow-up often ends at a fixed time, which is then the one that is asked about.
    if (known == horizon).sum() >= MIN_ARM_ROWS:
        return np.linspace(0, horizon, _MAX_STEPS + 1)
    return sizes[0] * np.arange(horizon // sizes[0] + 1)


@dataclass
class Hazards:
    """A relative risk for each of a few periods, times Breslow's baseline for each step and arm.

    Attributes:
        risks: ``[periods, imputations, rows, arms]``.
        periods: Each step's period.
        baselines: ``[steps, imputations, 1, arms]``.
    """

    risks: np.ndarray
    periods: np.ndarray
    baselines: np.ndarray

    @classmethod
    def fit(
        cls,
        rows: Balanced,
        last: np.ndarray,
        happened: np.ndarray,
        num_steps: int,
        rng: np.random.Generator,
    ) -> 'Hazards':
        """Learn from each row's ``last`` step at risk, and whether it ``happened`` then."""
        sample = rows.sample
        # What happens at the last step, such as the end of the study, need not be told apart.
        telling = happened & (last >= 0) & (last < num_steps - 1)
        count = min(telling.sum() // _EVENTS_PER_PERIOD, _MAX_PERIODS)
        risks, ends = np.ones((1, *rows.weights.shape, sample.num_arms)), np.zeros(0)
        if count:
            ends = np.unique(
                np.quantile(last[telling], np.arange(1, count + 1) / count, method='lower')
            )
            risks = _fit_risks(rows, last, telling, ends, rng)
        periods = np.searchsorted(ends[:-1], np.arange(num_steps))
        in_arm = np.eye(sample.num_arms)[sample.arms]
        baselines = [
            (happened & (last == step))
            @ in_arm
            / ((risks[period] * in_arm)[:, last >= step].sum(axis=1, keepdims=True) + 1e-12)
            for step, period in enumerate(periods)
        ]
        return cls(risks, periods, np.array(baselines))

    @property
    def num_steps(self) -> int:
        """How many steps there are, with the one at time 0."""
        return len(self.periods)

    def get(self, step: int) -> np.ndarray:
        """Return ``[imputations, rows, arms]``."""
        return np.minimum(self.baselines[step] * self.risks[self.periods[step]], 1)


def _fit_risks(
    rows: Balanced,
    last: np.ndarray,
    happened: np.ndarray,
    ends: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Fit one model to a row for each period that each row began, and return its rates."""
    scores, starts = rows.scores * ~rows.sample.cluster_traits, np.append(-1, ends[:-1])

    def add_period(views: np.ndarray, period: np.ndarray | int) -> np.ndarray:
        score = np.broadcast_to(period - (len(ends) - 1) / 2, views.shape[:2])
        return np.dstack([views, score.astype(np.float32)])

    # Over half of a period must have been seen, for "nothing happened" to say much.
    begun = np.where(happened, last > starts[:, None], last >= (starts + 1 + ends)[:, None] / 2)
    period, row = np.nonzero(begun)
    target = happened[row] & (last[row] <= ends[period])
    features, arms = add_period(scores[:, row], period), rows.sample.arms[row]
    model = Regression.fit(features, arms, target * 1.0, rows.folds[row], rng, steps=200)
    chances = [
        [model.predict_held_out(add_period(view[None], each), rows.folds) for view in scores]
        for each in range(len(ends))
    ]
    return -np.log1p(-np.clip(chances, 1e-6, _MAX_RISK))
