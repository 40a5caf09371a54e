"""Exact relations among numbers, which no one declared, come back in the rows."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers import TABLE, distance, fit, sample, slope

SIZE = 2000
FORMULAS = [
    *('a + b', 'a - 2 * b + 5', 'abs(a - b)', 'a * b', 'a / b', '100 * a / (a + b)'),
    *('a ** 2 / 100', 'sqrt(a)', 'log(b)', 'exp(b)'),
]


@pytest.mark.parametrize('formula', FORMULAS)
def test_a_formula_holds_in_every_row(rng, formula):
    frame = pd.DataFrame({'a': rng.lognormal(2, 0.4, SIZE), 'b': rng.uniform(3, 12, SIZE)})
    frame['c'] = frame.eval(formula)
    rows = sample(fit(frame, {'c': ['a', 'b']}, enforce_min_max_values=False), 4000)

    assert np.isclose(rows['c'], rows.eval(formula)).mean() > 0.995


def test_a_formula_that_holds_in_some_rows_keeps_its_share(rng):
    bill, is_insured = rng.lognormal(5, 0.5, SIZE).round(2), rng.random(SIZE) < 0.4
    paid = np.where(is_insured, (bill * rng.uniform(0.1, 0.6, SIZE)).round(2), bill)
    frame = pd.DataFrame({'bill': bill, 'insured': is_insured, 'paid': paid})
    rows = sample(fit(frame, {'paid': ['bill', 'insured']}), 4000)

    assert ((rows['paid'] == rows['bill']) != rows['insured']).mean() > 0.98
    assert (rows['paid'] <= rows['bill']).all()
    assert distance(rows.eval('paid / bill'), frame.eval('paid / bill')) < 0.05


def test_shares_sum_to_one_without_a_graph(rng):
    frame = pd.DataFrame(rng.dirichlet([0.7, 1, 2, 4], SIZE), columns=list('abcd'))
    rows = sample(fit(frame), 4000)

    assert np.isclose(rows.sum(axis=1), 1).mean() > 0.99
    assert max(distance(rows[name], frame[name]) for name in frame) < 0.05


@pytest.mark.parametrize(('total', 'decimals'), [(1, 15), (100, 1), (5000, 2)])
def test_shares_keep_their_zeros_and_their_total_also_when_rounded(rng, total, decimals):
    amounts = rng.gamma(1, size=(2 * SIZE, 5)) * (rng.random((2 * SIZE, 5)) < 0.6)
    amounts = amounts[amounts.any(axis=1)]
    shares = total * amounts / amounts.sum(axis=1)[:, None]
    frame = pd.DataFrame(shares.round(decimals), columns=list('abcde'))
    rows = sample(fit(frame, training='hybrid'), 8000)

    assert np.isclose(rows.sum(axis=1), total, atol=2.5 * 10.0**-decimals).mean() > 0.995
    assert np.allclose((rows == 0).mean(), (frame == 0).mean(), atol=0.05)


def test_the_largest_total_seen_does_not_cap_a_term_under_an_intervention(rng):
    frame = pd.DataFrame({'pay': rng.normal(50, 10, SIZE)})
    frame['bonus'] = 0.1 * frame['pay'] + rng.normal(20, 10, SIZE)
    frame['total'] = frame.eval('pay + bonus')
    synthesizer = fit(frame, {'bonus': ['pay'], 'total': ['pay', 'bonus']})
    highest = frame['pay'].nlargest(6).min()
    rows = synthesizer.sample_interventions({'pay': highest}, 8000)[TABLE]

    assert rows['bonus'].std() == pytest.approx(10, abs=0.5)
    assert rows['bonus'].skew() == pytest.approx(0, abs=0.2)


def test_a_minimum_a_mean_and_a_maximum_stay_in_order(rng):
    readings = rng.normal(size=(SIZE, 1)) + rng.normal(size=(SIZE, 3))
    frame = pd.DataFrame(np.sort(readings).round(2), columns=['low', 'middle', 'high'])
    rows = sample(fit(frame), 4000)

    assert rows.eval('low <= middle <= high').all()
    assert distance(rows.eval('high - low'), frame.eval('high - low')) < 0.06


def test_no_formula_is_invented_for_a_close_relation(rng):
    frame = pd.DataFrame({'a': rng.normal(50, 10, SIZE).round()})
    frame['b'] = (frame['a'] + rng.normal(0, 2, SIZE)).round()
    rows = sample(fit(frame), 8000)

    assert distance(rows.eval('b - a'), frame.eval('b - a')) < 0.04


def test_each_group_keeps_its_own_slope(rng):
    frame = pd.DataFrame({'group': rng.choice(list('pq'), SIZE), 'x': rng.normal(size=SIZE)})
    frame['y'] = np.where(frame['group'] == 'p', 3, -1) * frame['x'] + rng.normal(0, 0.01, SIZE)
    rows = sample(fit(frame, {'y': ['group', 'x']}), 4000)

    for (_, group), truth in zip(rows.groupby('group'), (3, -1), strict=True):
        assert slope(group['x'], group['y']) == pytest.approx(truth, abs=0.04)
        assert (group['y'] - truth * group['x']).abs().median() < 0.02


def test_a_formula_follows_an_intervention_and_a_counterfactual(rng):
    frame = pd.DataFrame({'price': rng.uniform(5, 9, SIZE), 'count': rng.uniform(1, 30, SIZE)})
    frame['total'] = frame.eval('price * count')
    synthesizer = fit(frame, {'total': ['price', 'count']})
    new = synthesizer.sample_interventions({'price': 7.0}, 500)[TABLE]
    others = synthesizer.sample_counterfactuals(frame, {'price': 7.0})[TABLE]

    assert np.allclose(new['total'], 7 * new['count'])
    assert np.allclose(others['total'], 7 * frame['count'])


def test_outliers_follow_their_cause_whatever_shape_the_other_rows_have(rng):
    size = 20_000
    is_extreme, is_day = rng.random(size) < 0.002, rng.random(size) < 0.5
    x = np.where(is_extreme, 1e6 * rng.normal(size=size), rng.lognormal(0, 0.1, size))
    frame = pd.DataFrame({'x': x, 'y': x + np.where(is_day, 5, 0.05) * rng.normal(size=size)})
    rows = sample(fit(frame, [('x', 'y')], enforce_min_max_values=False), size)
    extreme = rows[rows['x'].abs() > 1e4]

    assert len(extreme) > 20 and np.allclose(extreme['y'], extreme['x'], rtol=0.02)


@pytest.mark.parametrize('dtype, drop_first', [(int, False), (bool, False), (bool, True)])
def test_one_hot_flags_stay_valid(rng, dtype, drop_first):
    shares = 1 / np.arange(1, 25) ** (2 if dtype is bool else 1)
    kinds = rng.choice(24, 1500, p=shares / shares.sum())
    flags = pd.get_dummies(kinds, prefix='k', dtype=dtype, drop_first=drop_first)
    rows = sample(fit(flags.assign(y=rng.normal(kinds == 1), other=rng.random(1500) < 0.3)), 5000)
    counts = rows[flags.columns].sum(axis=1)

    assert counts.max() == 1 and (drop_first or counts.min() == 1)
    assert (rows[flags.columns].mean() - flags.mean()).abs().max() < 0.025
    assert slope(rows['k_1'], rows['y']) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize('graph', [None, [('age', 'pregnant')]])
def test_a_level_keeps_to_its_range_of_a_number(rng, graph):
    age = rng.integers(18, 80, 2000)
    frame = pd.DataFrame({'age': age, 'pregnant': (age <= 45) & (rng.random(2000) < 0.25)})
    rows = sample(fit(frame, graph), 20_000)

    assert rows['age'][rows['pregnant']].max() == 45
    assert distance(*(table['age'][table['pregnant']] for table in (rows, frame))) < 0.07
    assert rows['pregnant'].mean() == pytest.approx(frame['pregnant'].mean(), abs=0.01)


def test_a_shifted_bell_has_no_edge(rng):
    frame = pd.DataFrame({'group': rng.random(1000) < 0.2})
    frame['y'] = rng.normal(-2.0 * frame['group'])
    rows = sample(fit(frame), 50_000)

    assert rows['y'][rows['group']].max() > frame['y'][frame['group']].max()


def test_levels_with_ranges_of_their_own_and_a_threshold_fit_together(rng):
    town = rng.integers(3, size=300)
    age = np.array([0, 10, 30])[town] + rng.uniform(20, 50, 300)
    rows = sample(fit(pd.DataFrame({'town': town.astype(str), 'age': age, 'old': age > 45})), 5000)

    assert (rows['old'] == (rows['age'] > 45)).mean() > 0.97
    assert rows['age'][rows['town'] == '0'].max() < 52
