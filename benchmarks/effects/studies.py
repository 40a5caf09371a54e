"""The public studies, each with the way its answers are scored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

LALONDE_EFFECT = 1794
# Settings were chosen on the first group of each, so the two are reported apart.
_IHDP_TUNING, _ACIC_TUNING = 10, 3


def get_population(treated: np.ndarray, estimand: str) -> np.ndarray:
    """Return the mask of the rows that the ATT or the ATE averages over."""
    return treated | (estimand == 'ATE')


@dataclass
class Answer:
    """What a method says. It leaves out what it cannot give."""

    estimate: float
    row_effects: list[float] | None = None
    ci_low: float | None = None
    ci_high: float | None = None


@dataclass
class Case:
    """One fit. ``train`` has covariates, ``treated`` and ``outcome``; ``test`` has covariates."""

    group: str
    number: int
    estimand: str
    train: pd.DataFrame
    test: pd.DataFrame
    score: Callable[[Answer], dict[str, float]]

    @property
    def population(self) -> np.ndarray:
        """The training rows that the estimand averages over."""
        return get_population(self.train['treated'].to_numpy() == 1, self.estimand)


def _score_effects(average: float, row_effects: pd.Series, answer: Answer) -> dict[str, float]:
    scores = {'error of the average': abs(answer.estimate - average)}
    if answer.row_effects is not None:
        scores['PEHE'] = float(np.sqrt(np.mean((row_effects - answer.row_effects) ** 2)))
    return scores


def ihdp(folder: Path) -> Iterator[Case]:
    """The ATE is that of the training rows, and PEHE is taken on the test rows."""
    covariates = [f'x{number}' for number in range(1, 26)]
    for number, rows in pd.read_csv(folder / 'ihdp.csv.gz').groupby('replication'):
        train, test = (rows[rows['split'] == split] for split in ('train', 'test'))
        yield Case(
            'IHDP 1-10' if number <= _IHDP_TUNING else 'IHDP 11-50',
            number,
            'ATE',
            train[covariates].assign(treated=train['t'], outcome=train['yf']),
            test[covariates],
            partial(
                _score_effects, (train['mu1'] - train['mu0']).mean(), test['mu1'] - test['mu0']
            ),
        )


def acic(folder: Path) -> Iterator[Case]:
    """The challenge's estimand is the ATT. PEHE is taken on all rows."""
    covariates = pd.read_csv(folder / 'acic2016_covariates.csv.gz')
    for number, rows in pd.read_csv(folder / 'acic2016_outcomes.csv.gz').groupby('instance'):
        rows = rows.set_index('row').sort_index()
        effects = rows['mu1'] - rows['mu0']
        yield Case(
            'ACIC 1-3' if number <= _ACIC_TUNING else 'ACIC 4-10',
            number,
            'ATT',
            covariates.assign(treated=rows['z'], outcome=rows['y']),
            covariates,
            partial(_score_effects, effects[rows['z'] == 1].mean(), effects),
        )


def _score_policy(experiment: pd.DataFrame, effect: float, answer: Answer) -> dict[str, float]:
    """Policy risk: the unemployment left by training those whose predicted effect is positive."""
    scores = {'error of the average': abs(answer.estimate - effect)}
    if answer.row_effects is not None:
        policy = np.array(answer.row_effects) > 0
        employed = experiment[experiment['t'] == policy].groupby('t')['y'].mean()
        shares = pd.Series([1 - policy.mean(), policy.mean()])
        scores['policy risk'] = float(1 - (employed * shares).sum())
    return scores


def jobs(folder: Path) -> Iterator[Case]:
    """The ten published splits, scored on the test rows that were in the experiment."""
    rows = pd.read_csv(folder / 'jobs.csv.gz')
    covariates = [f'x{number}' for number in range(1, 18)]
    control, treated = rows[rows['e'] == 1].groupby('t')['y'].mean()
    for number in range(1, 11):
        is_test = rows[f'test_{number}'] == 1
        train, test = rows[~is_test], rows[is_test & (rows['e'] == 1)]
        yield Case(
            'Jobs',
            number,
            'ATT',
            train[covariates].assign(treated=train['t'], outcome=train['y']),
            test[covariates],
            partial(_score_policy, test, treated - control),
        )


def score_interval(truth: float, answer: Answer) -> dict[str, float]:
    """Return the estimate's error, and whether its interval holds the truth."""
    scores = {'estimate': answer.estimate, 'error of the average': abs(answer.estimate - truth)}
    scores['bias'] = answer.estimate - truth
    if answer.ci_low is not None and answer.ci_high is not None:
        scores |= {'low': answer.ci_low, 'high': answer.ci_high}
        scores['coverage'] = float(answer.ci_low <= truth <= answer.ci_high)
    return scores


def lalonde(folder: Path) -> Iterator[Case]:
    """The experiment's trainees against survey controls, with three seeds."""
    rows = pd.read_csv(folder / 'lalonde.csv.gz').rename(
        columns={'treat': 'treated', 're78': 'outcome'}
    )
    for survey in ('psid', 'cps'):
        train = rows[(rows['treated'] == 1) | (rows['sample'] == survey)].drop(columns='sample')
        test = train.drop(columns=['treated', 'outcome'])[:1]
        for seed in range(3):
            score = partial(score_interval, LALONDE_EFFECT)
            yield Case(f'LaLonde {survey.upper()}', seed, 'ATT', train, test, score)
