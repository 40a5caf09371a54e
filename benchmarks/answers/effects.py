"""do() and imputation on studies whose right answer a plain regression gives."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit
from sdv.metadata import Metadata

from benchmarks.answers.regressions import regress
from benchmarks.answers.tables import NHEFS_CONFOUNDERS, cap, load_table
from benchmarks.tasks import TABLE_NAME
from sdv_causal import CausalTGANSynthesizer
from sdv_causal.tables import infer_table_metadata

SIZES = (300, 1000, 5000)
_DRAWS = 100_000
Figures = Iterator[tuple[str, str, float]]  # a row, a column and a value to average there

# Each is linear in its mean, so that least squares is a correct regression.
OUTCOMES: dict[str, Callable[[np.random.Generator, np.ndarray], np.ndarray]] = {
    'bell': lambda rng, mean: mean + rng.normal(size=len(mean)),
    'skewed': lambda rng, mean: mean + rng.lognormal(0, 0.8, len(mean)) / 1.3,
    'count': lambda rng, mean: rng.poisson(4 + 2 * mean.clip(-1.9)).astype(float),
    'mostly zero': lambda rng, mean: (
        (rng.random(len(mean)) < 0.4 + 0.1 * mean) * rng.gamma(2, 500, len(mean)).round(2)
    ),
    'yes or no': lambda rng, mean: rng.random(len(mean)) < 0.4 + 0.12 * mean,
}
_STRETCH = {'mostly zero': 6.5, 'yes or no': 4.0}  # of an effect, to make up for a flat response


def fit(table: pd.DataFrame, graph: dict[str, list[str]], seed: int) -> CausalTGANSynthesizer:
    metadata = Metadata.load_from_dict({'tables': {TABLE_NAME: infer_table_metadata(table)}})
    if graph:
        metadata.set_causal_graph(graph)
    synthesizer = CausalTGANSynthesizer(metadata, random_state=seed)
    synthesizer.fit({TABLE_NAME: table})
    return synthesizer


def ask_effect(synthesizer: CausalTGANSynthesizer, treatment: str, outcome: str) -> float:
    """Return the gap between two arms that share their random draws."""
    means = []
    for level in (0, 1):
        synthesizer.reset_sampling()
        rows = synthesizer.sample_interventions({treatment: level}, _DRAWS)[TABLE_NAME]
        means.append(rows[outcome].mean())
    return means[1] - means[0]


def weak_effects(seed: int) -> Figures:
    """Yield how far do() is from least squares, in its standard errors."""
    rng = np.random.default_rng([1, seed])
    for size, (kind, draw) in product(SIZES, OUTCOMES.items()):
        age, score = rng.normal(size=size), rng.gamma(2, 0.7, size)
        male = rng.random(size) < 0.5
        treated = rng.random(size) < expit(0.7 * age + 0.5 * male - 0.4 * score)
        effect = rng.uniform(0, 4) * 2.1 / np.sqrt(size) * _STRETCH.get(kind, 1)
        outcome = draw(rng, 0.5 * age + 0.3 * score - 0.4 * male + effect * treated)
        table = pd.DataFrame({'age': age, 'score': score, 'male': 1 * male, 't': 1 * treated})
        table['y'], confounders = 1.0 * outcome, ['age', 'score', 'male']
        slope, error = regress(cap(table), 'y', [*confounders, 't']).loc['t']
        synthesizer = fit(table, {'t': confounders, 'y': [*confounders, 't']}, seed)
        yield kind, f'{size:,} rows', abs(ask_effect(synthesizer, 't', 'y') - slope) / error


def many_levels(seed: int) -> Figures:
    """Yield the share of the unadjusted gap, from regression within sites, that do() leaves."""
    rng = np.random.default_rng([2, seed])
    for (count, each), kind in product([(50, 10), (150, 6), (500, 8)], ['bell', 'yes or no']):
        size = count * each
        level, site = rng.normal(size=count), rng.integers(count, size=size)
        treated = rng.random(size) < expit(1.5 * level[site])
        outcome = OUTCOMES[kind](rng, _STRETCH.get(kind, 1) * level[site])
        table = pd.DataFrame({'site': site.astype(str), 't': 1 * treated, 'y': 1.0 * outcome})
        within = table[['t', 'y']] - table.groupby('site').transform('mean')
        right, crude = (regress(rows, 'y', ['t'])['slope'].item() for rows in (within, table))
        found = ask_effect(fit(table, {'t': ['site'], 'y': ['site', 't']}, seed), 't', 'y')
        yield kind, f'{count} sites of {each}', abs(found - right) / abs(crude - right)


def imputed_slopes(seed: int) -> Figures:
    """Yield the slope pooled over 20 imputations, over the slope before 40% of cells were lost."""
    rng = np.random.default_rng([3, seed])
    for size, (lost, seen) in product(SIZES, ['xy', 'yx']):
        x, z = rng.normal(size=(2, size))
        table = pd.DataFrame({'z': z, 'x': x, 'y': 0.3 * x + 0.5 * z + rng.normal(size=size)})
        gappy = table.copy()
        gappy.loc[rng.random(size) < expit(0.8 * table[seen] - 0.45), lost] = np.nan
        synthesizer = fit(gappy, {'y': ['x', 'z']}, seed)
        filled = synthesizer.impute(pd.concat([gappy] * 20, keys=range(20))).groupby(level=0)
        pooled = np.mean([regress(rows, 'y', ['x', 'z'])['slope']['x'] for _, rows in filled])
        column = 'outcome lost' if lost == 'y' else 'cause lost'
        yield f'{size:,} rows', column, pooled / regress(table, 'y', ['x', 'z'])['slope']['x']


def quitting_smoking(seeds: range) -> pd.DataFrame:
    """Return do() on NHEFS for each seed, beside least squares."""
    table = load_table('nhefs_complete')
    slope, error = regress(table, 'wt82_71', [*NHEFS_CONFOUNDERS, 'qsmk']).loc['qsmk']
    graph = {'qsmk': NHEFS_CONFOUNDERS, 'wt82_71': [*NHEFS_CONFOUNDERS, 'qsmk']}
    graph |= {name: NHEFS_CONFOUNDERS[:at] for at, name in enumerate(NHEFS_CONFOUNDERS)}
    found = np.array([ask_effect(fit(table, graph, seed), 'qsmk', 'wt82_71') for seed in seeds])
    figures = {
        'least squares': slope,
        'its standard error': error,
        'lowest do()': found.min(),
        'highest do()': found.max(),
        'standard deviation, in standard errors': found.std(ddof=1) / error,
    }
    return pd.DataFrame(figures, index=['kg'])
