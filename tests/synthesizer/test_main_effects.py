"""Regressions on synthetic rows, and do(), give what the same regressions give on the real rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from benchmarks.answers.regressions import measure_drift, regress
from benchmarks.answers.tables import cap
from tests.helpers import TABLE, fit, sample

TRIANGLE = {'t': ['x'], 'y': ['x', 't']}
OUTCOMES = {
    'number': lambda rng, push: push + rng.normal(size=len(push)),
    'mostly zero': lambda rng, push: (
        (rng.random(len(push)) < expit(2 * push - 0.5)) * rng.lognormal(7, 0.7, len(push)).round()
    ),
    'count': lambda rng, push: rng.poisson(np.exp(0.5 + push / 2)),
    'flag': lambda rng, push: rng.random(len(push)) < expit(2 * push),
}


def ask_effect(synthesizer, read=lambda rows: rows['y']):
    low, high = (
        read(synthesizer.sample_interventions({'t': level}, 40_000)[TABLE]).mean()
        for level in (0, 1)
    )
    return high - low


def make_study(rng, size=500):
    x = rng.normal(size=size)
    t = 1 * (rng.random(size) < expit(x))
    return pd.DataFrame({'x': x, 't': t}), 0.3 * x + 0.35 * t


@pytest.mark.parametrize('kind', OUTCOMES)
def test_a_weak_effect_survives(kind, rng):
    frame, push = make_study(rng)
    frame['y'] = OUTCOMES[kind](rng, push)
    synthesizer, frame = fit(frame, TRIANGLE, training='hybrid'), cap(frame.astype(float))
    slope, error = regress(frame, 'y', ['x', 't']).loc['t']

    assert slope > 1.2 * error
    assert ask_effect(synthesizer) == pytest.approx(slope, abs=0.4 * error)
    assert measure_drift(frame, sample(synthesizer, 40_000), TRIANGLE).max() < 0.5


def test_weak_effects_on_a_level_and_on_a_gap_survive(rng):
    frame, push = make_study(rng, 800)
    frame['y'] = np.where(rng.random(800) < expit(2 * push - 1), 'c', rng.choice(['a', 'b'], 800))
    frame['z'] = np.where(rng.random(800) < expit(2 * push - 1), np.nan, rng.normal(size=800))
    synthesizer = fit(frame, TRIANGLE | {'z': ['x', 't']}, complete_graph=False)

    for read in (lambda rows: rows['y'] == 'c', lambda rows: rows['z'].isna()):
        slope, error = regress(frame.assign(flag=read(frame)), 'flag', ['x', 't']).loc['t']
        assert slope > 1.2 * error
        assert ask_effect(synthesizer, read) == pytest.approx(slope, abs=0.4 * error)


def test_no_effect_is_invented(rng):
    frame, _ = make_study(rng)
    design = np.column_stack([np.ones(500), frame])
    errors = rng.standard_t(5, 500)
    frame['y'] = frame['x'] + errors - design @ np.linalg.lstsq(design, errors)[0]
    error = regress(frame, 'y', ['x', 't'])['error']['t']

    assert abs(ask_effect(fit(frame, TRIANGLE))) < 0.3 * error


@pytest.mark.parametrize('sites', [50, 200])
def test_a_confounder_with_many_levels_is_removed(sites, rng):
    level, site = rng.normal(size=sites), rng.integers(sites, size=8 * sites)
    t = 1 * (rng.random(len(site)) < expit(1.5 * level[site]))
    frame = pd.DataFrame({'x': site.astype(str), 't': t, 'y': rng.normal(level[site])})
    within = frame[['t', 'y']] - frame.groupby('x').transform('mean')
    right, crude = (regress(rows, 'y', ['t'])['slope']['t'] for rows in (within, frame))

    assert crude - right > 0.7
    assert ask_effect(fit(frame, TRIANGLE)) == pytest.approx(right, abs=0.08 * (crude - right))


@pytest.mark.parametrize('seed', range(2))
def test_every_regression_survives_without_a_graph(seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(600, 6)) @ (np.eye(6) + rng.uniform(-0.15, 0.15, (6, 6)))
    frame = pd.DataFrame(scores, columns=list('abcdef'))
    frame = frame.assign(
        a=frame['a'] > 0.5, b=frame['b'].round().clip(-2, 2), c=np.exp(frame['c'] / 2)
    )
    frame['d'] = frame['d'].clip(lower=0)
    frame.loc[rng.random(600) < 0.03, 'b'] = np.nan
    families = {name: frame.columns.drop(name) for name in frame}
    drifts = measure_drift(cap(frame.astype(float)), sample(fit(frame), 60_000), families)

    assert drifts.mean() < 0.2 and drifts.max() < 0.6


def test_a_table_too_wide_for_its_rows_keeps_declared_effects_and_no_noise(rng):
    frame, push = make_study(rng, 120)
    frame['y'] = push + rng.normal(size=120)
    noise = pd.DataFrame(rng.normal(size=(120, 40))).add_prefix('n')
    synthesizer = fit(frame.join(noise), TRIANGLE)
    slope, error = regress(frame, 'y', ['x', 't']).loc['t']
    rows, pairs = sample(synthesizer, 10_000), np.triu_indices(40, 1)
    real, drawn = (table[noise.columns].corr().to_numpy()[pairs] for table in (noise, rows))

    assert regress(rows, 'y', ['x', 't'])['slope']['t'] == pytest.approx(slope, abs=0.4 * error)
    assert np.polyfit(real, drawn, 1)[0] < 0.3


def test_imputation_keeps_a_weak_slope(rng):
    frame, push = make_study(rng, 600)
    frame['y'] = np.where(rng.random(600) < expit(frame['x'] - 0.5), np.nan, rng.normal(push))
    synthesizer = fit(frame, TRIANGLE)
    filled = synthesizer.impute(pd.concat([frame] * 40, ignore_index=True))

    assert measure_drift(frame, filled, {'y': ['x', 't']}).max() < 0.25
