"""Simulated studies of each design, and the true values that their intervals should hold."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, get_args

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from sdv_causal.balancing.answers import Answers
from sdv_causal.balancing.inference.means import Scale

Draw = Callable[[int, np.random.Generator], pd.DataFrame]
# For each interval: the estimate, its two ends and the truth.
Ask = Callable[[Answers, pd.DataFrame, pd.DataFrame], dict[str, list[float]]]
_POPULATION_ROWS = 600_000


def ask_effect(*scales: str) -> Ask:
    """Compare the effect with that of the population's potential outcomes, ``_0`` and ``_1``."""

    def ask(answers: Answers, _: pd.DataFrame, everyone: pd.DataFrame) -> dict[str, list[float]]:
        if answers.question.estimand == 'ATT':
            everyone = everyone[everyone['treated'] == 1]
        low, high = everyone['_0'].mean(), everyone['_1'].mean()
        truths = {'difference': high - low, 'ratio': high / low}
        truths['odds_ratio'] = truths['ratio'] * (1 - low) / (1 - high)
        effects = {scale: answers.describe_effect(scale) for scale in scales}
        return {k: [e.estimate, e.ci_low, e.ci_high, truths[k]] for k, e in effects.items()}

    return ask


@dataclass
class World:
    """``draw`` gives rows, whose columns that start with ``_`` are hidden from the study."""

    draw: Draw
    size: int
    options: dict[str, Any] = field(default_factory=dict)
    ask: Ask = ask_effect('difference')

    def sample(self, seed: int) -> pd.DataFrame:
        """Draw one study."""
        rows = self.draw(self.size, np.random.default_rng(seed))
        rows = rows[rows['_sampled']] if '_sampled' in rows else rows
        return rows.filter(regex='^[^_]').reset_index(drop=True)

    @property
    def everyone(self) -> pd.DataFrame:
        """The population."""
        return _draw_population(self.draw)


@cache
def _draw_population(draw: Draw) -> pd.DataFrame:
    return draw(_POPULATION_ROWS, np.random.default_rng(0))


def _people(size: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Return covariates, their pull towards treatment, and their pull on the outcome."""
    a, b, c = rng.normal(size=(3, size))
    flag = rng.random(size) < 0.4
    rows = pd.DataFrame({'a': a, 'b': b, 'c': c, 'flag': flag})
    pull = 0.6 * np.tanh(a) + 0.5 * (np.minimum(abs(b), 2) - 0.8) + 0.4 * (flag - 0.4)
    return rows, pull, a + 0.5 * (b**2 - 1) + np.sin(1.5 * c) + 0.6 * flag


def _observe(rows: pd.DataFrame, treated: np.ndarray, *potential: np.ndarray) -> pd.DataFrame:
    hidden = {f'_{arm}': values * 1.0 for arm, values in enumerate(potential)}
    return rows.assign(
        treated=treated * 1, outcome=np.choose(treated * 1, potential) * 1.0, **hidden
    )


def rare_outcome(size: int, rng: np.random.Generator) -> pd.DataFrame:
    """About two events among 80 treated rows."""
    rows, pull, risk = _people(size, rng)
    luck, chance = rng.random(size), expit(0.4 * risk - 3.6)
    return _observe(rows, rng.random(size) < expit(pull - 2.3), luck < chance, luck < 0.7 * chance)


def rare_treatment(size: int, rng: np.random.Generator) -> pd.DataFrame:
    """About 13 treated rows, and a skewed outcome."""
    rows, pull, risk = _people(size, rng)
    cost = np.exp(0.3 * risk + 0.7 * rng.normal(size=size))
    return _observe(rows, rng.random(size) < expit(pull - 3.9), cost, 1.3 * cost)


def rare_amounts(size: int, rng: np.random.Generator) -> pd.DataFrame:
    """The rare outcome's events, each with a log-normal cost."""
    rows, cost = rare_outcome(size, rng), rng.lognormal(6, 1, size)
    return _observe(rows, rows['treated'] == 1, rows['_0'] * cost, 1.5 * rows['_1'] * cost)


def clusters(size: int, rng: np.random.Generator) -> pd.DataFrame:
    """Schools of uneven size, 40 pupils on average, half of them assigned to the treatment."""
    rows, _, risk = _people(size, rng)
    count = size // 40
    school = rng.choice(count, size, p=softmax(0.4 * rng.normal(size=count)))
    funding, level, gain = rng.normal(size=(3, count))[:, school]
    base = risk + 0.3 * funding + 0.6 * level + rng.normal(size=size)
    rows = rows.assign(school=school, funding=funding)
    return _observe(rows, school % 2 == 1, base, base + 0.5 + 0.2 * gain)


def survey(size: int, rng: np.random.Generator) -> pd.DataFrame:
    """A common event. Those whom treatment moves most are sampled most, by a hidden trait."""
    rows, pull, risk = _people(size, rng)
    trait, luck = rng.normal(size=size), rng.logistic(size=size) + 0.7 * risk - 1.2
    chance = 0.08 + 0.6 * expit(1.5 * trait + rows['a'] - 0.8)
    rows = rows.assign(weight=1 / chance, _sampled=rng.random(size) < chance)
    return _observe(rows, rng.random(size) < expit(pull), luck > 0, luck + 0.6 + trait > 0)


def missing_outcome(size: int, rng: np.random.Generator) -> pd.DataFrame:
    """A third of the outcomes are lost, most of all among the treated who gain most."""
    rows, pull, risk = _people(size, rng)
    base, treated = risk + rng.normal(size=size), rng.random(size) < expit(pull)
    rows = _observe(rows, treated, base, base + 1 + rows['a'] + rows['flag'])
    lost = rng.random(size) < expit((0.3 + treated) * np.tanh(rows['a']) - 0.8)
    return rows.assign(outcome=rows['outcome'].mask(lost))


def three_arms(size: int, rng: np.random.Generator) -> pd.DataFrame:
    """Two treatments, which different people choose, and a control."""
    rows, pull, risk = _people(size, rng)
    liking = np.stack([0 * pull, 1.2 * pull, 0.6 * np.tanh(rows['c']) - pull])
    arms, base = (liking + rng.gumbel(size=(3, size))).argmax(axis=0), risk + rng.normal(size=size)
    return _observe(rows, arms, base, base + 1 + 0.5 * rows['a'], base + 0.5 - 0.5 * rows['flag'])


def ask_contrasts(answers: Answers, _: pd.DataFrame, everyone: pd.DataFrame) -> dict:
    return {
        f'{row.treated} against {row.control}': [
            *(row.estimate, row.ci_low, row.ci_high),
            (everyone[f'_{row.treated}'] - everyone[f'_{row.control}']).mean(),
        ]
        for row in answers.tabulate_contrasts().itertuples()
    }


def ask_subgroups(answers: Answers, rows: pd.DataFrame, everyone: pd.DataFrame) -> dict:
    """The effect is the same in each quarter of ``c``. That null "covers" if it is kept."""
    found = ask_effect('difference')(answers, rows, everyone)
    groups = answers.tabulate_subgroups(rows, 'c', np.arange(len(rows)))
    truth = found['difference'][-1]
    for at in (0, 2):
        found[f'subgroup {at + 1} of 4'] = [
            *groups.loc[at, ['estimate', 'ci_low', 'ci_high']],
            truth,
        ]
    return found | {'test of equal subgroups': [np.nan, 0, groups['p_heterogeneity'][0], 0.05]}


def _respond(dose: np.ndarray, a: np.ndarray) -> np.ndarray:
    return 3 * np.tanh((dose - 4) / 2.5) + 0.15 * (dose - 5) * a


def doses(size: int, rng: np.random.Generator) -> pd.DataFrame:
    """A response that levels off. The covariates explain a fifth of the dose."""
    rows, pull, risk = _people(size, rng)
    dose = 5 + 1.5 * pull + 1.5 * rng.normal(size=size)
    outcome = risk + _respond(dose, rows['a']) + rng.normal(size=size)
    return rows.assign(treated=dose, outcome=outcome, _risk=risk)


def get_true_curve(doses: np.ndarray, everyone: pd.DataFrame) -> np.ndarray:
    return everyone['_risk'].mean() + _respond(doses, everyone['a'].mean())


def ask_doses(answers: Answers, _: pd.DataFrame, everyone: pd.DataFrame) -> dict:
    curve = answers.tabulate_doses([2.5, 5, 7.5])
    return {
        f'dose {row.dose}': [row.estimate, row.ci_low, row.ci_high, truth]
        for row, truth in zip(
            curve.itertuples(), get_true_curve(curve['dose'], everyone), strict=True
        )
    }


def survival(size: int, rng: np.random.Generator) -> pd.DataFrame:
    """Weibull times, followed for five years. Rows at high risk also drop out sooner."""
    rows, pull, risk = _people(size, rng)
    time = 6 * rng.weibull(1.3, size) * np.exp(-0.4 * risk)
    rows = _observe(rows, rng.random(size) < expit(pull), time, 1.4 * time)
    leaves = np.minimum(rng.exponential(9 * np.exp(-0.5 * rows['a'] - 0.3 * rows['treated'])), 5)
    return rows.assign(died=rows['outcome'] <= leaves, outcome=np.minimum(rows['outcome'], leaves))


def ask_survival(answers: Answers, _: pd.DataFrame, everyone: pd.DataFrame) -> dict:
    times, effect = everyone[['_0', '_1']], answers.describe_effect(time=3)
    curves = answers.tabulate_survival().query('arm == 0 and time >= 1').iloc[0]
    restricted = answers.describe_restricted_mean('difference', 4)
    found = {
        'survival at 1 year': (curves, (times['_0'] > curves['time']).mean()),
        'difference at 3 years': (effect, np.diff((times > 3).mean())[0]),
        'restricted mean': (restricted, np.diff(times.clip(upper=4).mean())[0]),
    }
    return {k: [e.estimate, e.ci_low, e.ci_high, truth] for k, (e, truth) in found.items()}


def instrument(size: int, rng: np.random.Generator) -> pd.DataFrame:
    """An offer moves two rows in five. A hidden trait drives both uptake and the outcome."""
    rows, pull, risk = _people(size, rng)
    offer, trait = rng.random(size) < expit(pull), rng.normal(size=size)
    base, liking = risk + trait + 0.7 * rng.normal(size=size), trait + 0.4 * rows['a']
    rows = rows.assign(offer=offer, _complies=(liking > -0.3) & (liking < 0.9))
    return _observe(rows, liking + 1.2 * offer > 0.9, base, base + 1 + 0.5 * trait)


def ask_compliers(answers: Answers, rows: pd.DataFrame, everyone: pd.DataFrame) -> dict:
    return ask_effect('difference')(answers, rows, everyone[everyone['_complies']])


_ATE = {'estimand': 'ATE'}
WORLDS = {
    'rare outcome': World(rare_outcome, 800, ask=ask_effect('difference', 'ratio')),
    'rare amounts': World(rare_amounts, 800),
    'rare treatment': World(rare_treatment, 600),
    '12 clusters': World(clusters, 480, {**_ATE, 'cluster_column': 'school'}),
    'survey weights': World(
        survey, 2000, {**_ATE, 'weight_column': 'weight'}, ask_effect(*get_args(Scale))
    ),
    'missing outcomes': World(missing_outcome, 1000, _ATE, ask_subgroups),
    'three arms': World(three_arms, 1000, ask=ask_contrasts),
    'doses': World(doses, 1000, ask=ask_doses),
    'time to an event': World(survival, 600, {**_ATE, 'event_column': 'died'}, ask_survival),
    'instrument': World(instrument, 1000, {'instrument_column': 'offer'}, ask_compliers),
}
