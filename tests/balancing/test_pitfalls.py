"""Tables on which a plain analysis is confidently wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from sdv_causal.balancing.inputs.clusters import find_clusters
from sdv_causal.balancing.inputs.leakage import refuse_leaks
from sdv_causal.balancing.inputs.request import Request
from sdv_causal.errors import OverlapError


def test_no_event_in_a_small_arm_is_no_evidence(analyse, rng):
    order = np.arange(1000)
    rows = pd.DataFrame({'x': rng.normal(size=1000), 'treated': order < 80, 'outcome': order > 985})
    balancer = analyse(rows, estimand='ATE')
    effect, ratio = balancer.estimate_effect(), balancer.estimate_effect(scale='ratio', level=0.9)
    assert effect.ci_low < 0 < effect.ci_high and effect.p_value > 0.2
    assert 0 <= effect.treated_mean < 0.002 and ratio.ci_low == 0 and 1 < ratio.ci_high < 10
    assert '(ratio)' in str(ratio) and '90% interval' in str(ratio)
    assert ratio.to_frame().loc[0, ['scale', 'ci_high']].tolist() == ['ratio', ratio.ci_high]


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'scale': 'ratio'}, 'needs an outcome that is never negative'),
        ({'scale': 'odds_ratio'}, 'needs an outcome with two levels'),
        ({'scale': 'log'}, "scale is 'log'; choose from"),
        ({'level': 95}, 'level is 95; it must lie between 0 and 1'),
        ({'time': 3}, 'Create the balancer with event_column'),
    ],
)
def test_a_question_that_does_not_suit_the_outcome_is_refused(weighted, options, message):
    with pytest.raises(ValueError, match=message):
        weighted.estimate_effect(**options)


def with_lonely_group(kind, jump=8):
    rng = np.random.default_rng(1)
    x, z, luck, noise = rng.normal(size=(4, 1000))
    group = {'level': luck > 1.75, 'tail': z > 1.75, 'band': abs(z) < 0.05}[kind]
    treated = (rng.random(1000) < expit(x)) | group
    rows = pd.DataFrame({'x': x, 'z': group if kind == 'level' else z, 'treated': treated})
    return rows.assign(outcome=x + treated + jump * group + noise)


@pytest.mark.parametrize('kind', ['level', 'band'])
def test_a_small_group_with_no_controls_is_refused_if_it_fares_unusually(analyse, kind):
    with pytest.raises(OverlapError, match=r"move the estimate by 0\.\d.*'z'.*trim=True"):
        analyse(with_lonely_group(kind))


def test_such_a_group_can_be_trimmed(analyse):
    rows = with_lonely_group('tail')
    balancer = analyse(rows, trim=True)
    effect = balancer.estimate_effect()
    assert effect.ci_low < 1 < effect.ci_high and 30 < effect.num_trimmed < 100
    assert not balancer.get_weights(rows)[rows['z'] > 1.8].any()


def test_an_smd_that_no_weights_can_close_is_refused_without_an_outcome(analyse):
    with pytest.raises(OverlapError, match=r"an SMD of 0\.\d+ stays after weighting.*\['z'"):
        analyse(with_lonely_group('level').drop(columns='outcome'), 'treated')


LEAKS = {
    'difference': lambda before, after, _: after - before,
    'percentage': lambda before, after, _: 100 * (after / before - 1),
    'logarithm': lambda _, __, cost: np.log(cost),
    'any gain': lambda before, after, _: 1.0 * (after > before),
    'any cost': lambda _, __, cost: 1.0 * (cost > 3),
}


@pytest.mark.parametrize('name', LEAKS)
def test_covariates_that_determine_the_outcome_are_named(name, rng):
    arms, before, age = rng.integers(2, size=600), *rng.normal(70, 10, (2, 600))
    columns = before, before + 2 * arms + rng.normal(size=600) - 1, rng.lognormal(arms, 2)
    named = r"\['cost'\]" if name in ('logarithm', 'any cost') else r"\['before', 'after'\]"
    covariates, names = np.column_stack([*columns, age]), ['before', 'after', 'cost', 'age']
    with pytest.raises(ValueError, match=f"{named} determine the outcome 'y'"):
        refuse_leaks(covariates, names, arms, LEAKS[name](*columns), 'y')


@pytest.mark.parametrize(('effect', 'noise'), [(0, 0.1), (0.02, 0.01), (1, 0)])
def test_covariates_that_only_predict_the_outcome_well_are_accepted(effect, noise, rng):
    arms, covariates = rng.integers(2, size=600), rng.normal(size=(600, 3))
    outcome = covariates[:, 0] + effect * arms + rng.normal(0, noise, 600)
    assert refuse_leaks(covariates, list('abc'), arms, outcome, 'y') is None


def test_the_outcome_among_the_covariates_stops_the_fit(analyse, rng):
    rows = pd.DataFrame({'before': rng.normal(70, 10, 300), 'treated': rng.random(300) < 0.4})
    rows['outcome'] = 2 * rows['treated'] + rng.normal(size=300)
    with pytest.raises(ValueError, match=r"\['before', 'after'\] determine"):
        analyse(rows.assign(after=rows['before'] + rows['outcome']))


def test_a_few_level_column_that_was_taken_for_pii_is_adjusted_for(fit, rng):
    state, level = rng.integers(8, size=600), np.linspace(-1, 1, 8)
    rows = pd.DataFrame({'state': [f'S{number}' for number in state]})
    rows['treated'] = rng.random(600) < expit(1.3 * level[state])
    rows['outcome'] = 2 * level[state] + rng.normal(size=600)
    rows['email'] = [f'p{row}@example.org' for row in range(600)]
    balancer = fit(rows, sdtypes={'state': 'administrative_unit', 'email': 'email'})
    effect = balancer.estimate_effect()
    assert (effect.adjusted_for, effect.not_adjusted_for) == (['state'], ['email'])
    assert effect.ci_low < 0 < effect.ci_high < 0.3
    assert not balancer.sample(50)['study']['state'].isin(rows['state']).any()


def discrete(size, seed, columns=4):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.integers(3, size=(size, columns))).add_prefix('x')
    rows['treated'] = rng.random(size) < expit(rows['x0'] - 1)
    return rows.assign(outcome=rng.random(size) < expit(2 * rows['x1'] + rows['treated'] - 3))


def count_units(rows):
    request, covariates = Request('treated', 'outcome'), list(rows.columns[:-2])
    return find_clusters(rows, request, None, covariates).codes.max() + 1


@pytest.mark.parametrize('size', [100, 1000, 10_000])
@pytest.mark.parametrize('columns', [2, 4, 7])
def test_strangers_who_share_a_few_discrete_values_are_not_copies(size, columns):
    assert [count_units(discrete(size, seed, columns)) for seed in range(3)] == [size] * 3


def test_copies_are_counted_once(rng):
    coarse, wide = discrete(400, 0), discrete(400, 0, columns=10)
    fine = coarse.assign(outcome=rng.normal(size=400))
    assert count_units(pd.concat([coarse] * 3)) == 400
    for rows in wide, fine:
        assert 380 < count_units(rows.sample(2000, replace=True, random_state=0)) <= 400


def test_copies_do_not_shrink_the_interval(analyse):
    rows = discrete(300, 0)
    with pytest.warns(UserWarning, match='1,500 rows are copies of 300.*subject_column=False'):
        copied = analyse(pd.concat([rows] * 5, ignore_index=True)).estimate_effect()
    assert copied.std_error == pytest.approx(analyse(rows).estimate_effect().std_error, rel=0.2)
    assert 'the 300 sets of identical rows are independent' in copied.assumptions
