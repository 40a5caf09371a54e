"""Doses, times to an event and instruments, each beside a plain estimator."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit


def test_a_dose_curve_follows_a_correct_regression_and_the_trial_follows_it(
    fit, rng, reopen, read_page
):
    x = rng.normal(size=800)
    dose = 5 + 0.7 * x + rng.normal(size=800)
    outcome = 2 * x + dose - 0.4 * (dose - 5) ** 2 + rng.normal(size=800)
    balancer = reopen(fit(pd.DataFrame({'x': x, 'treated': dose, 'outcome': outcome})))
    curve = balancer.get_dose_response([3.5, 5, 6.5])
    slopes = np.linalg.lstsq(np.column_stack([np.vander(dose, 3), x - x.mean()]), outcome)[0]
    plain = np.polyval(slopes[:3], curve['dose'])
    assert ((curve['ci_low'] < plain) & (plain < curve['ci_high'])).all()
    assert curve['std_error'].between(0.06, 0.3).all()
    contrast = balancer.estimate_contrasts().iloc[0]
    ends = balancer.get_dose_response(contrast[['control', 'treated']])['estimate']
    assert contrast['estimate'] == pytest.approx(ends[1] - ends[0])

    trial = balancer.sample(40_000)['study']
    assert abs(trial['x'].corr(trial['treated'])) < 0.02
    near = [trial['outcome'][abs(trial['treated'] - at) < 0.15].mean() for at in curve['dose']]
    assert near == pytest.approx(curve['estimate'], abs=0.2)
    assert len(balancer.get_dose_response_plot().data[1].x) == 41
    assert 'Dose and response' in read_page(balancer)
    with pytest.raises(ValueError, match='The dose 12 lies outside'):
        balancer.get_dose_response([5, 12])
    with pytest.raises(ValueError, match='Call get_dose_response or estimate_contrasts'):
        balancer.estimate_effect()


def kaplan_meier(rows):
    times = stats.CensoredData.right_censored(rows['months'], ~rows['died'])
    return stats.ecdf(times).sf


def follow(size, rng, risk=0.0):
    """Rows at risk are treated more often, and also leave sooner."""
    x = rng.normal(size=size)
    treated = rng.random(size) < expit(risk * x)
    months = np.ceil(rng.exponential(20 * np.exp(0.6 * treated - risk * x)))
    leaves = np.minimum(np.ceil(rng.exponential(40 * np.exp(-risk * x))), 24)
    columns = {'treated': treated, 'months': np.minimum(months, leaves), 'died': months <= leaves}
    return pd.DataFrame({'x': x, **columns})


def test_with_no_covariates_survival_is_kaplan_and_meiers(fit, rng, reopen, read_page):
    rows = follow(400, rng).drop(columns='x')
    balancer = reopen(fit(rows, 'treated', 'months', event_column='died', estimand='ATE'))
    curves, areas = balancer.get_survival_curves().set_index(['arm', 'time']), []
    for arm, own in rows.groupby('treated'):
        plain, found = kaplan_meier(own), curves.loc[arm].loc[12]
        assert curves.loc[arm]['estimate'].tolist() == pytest.approx(
            plain.evaluate(np.arange(25)), abs=0.01
        )
        greenwood = [float(end.evaluate(12)) for end in plain.confidence_interval()]
        assert found[['ci_low', 'ci_high']].tolist() == pytest.approx(greenwood, abs=0.015)
        areas.append(plain.evaluate(np.arange(24)).sum())
    effect = balancer.estimate_effect()
    assert [effect.control_mean, effect.treated_mean] == pytest.approx(areas, rel=0.01)
    assert effect == balancer.estimate_restricted_mean(24)
    assert 'Adjusted survival' in read_page(balancer)
    with pytest.raises(ValueError, match='time is 30; it must be above 0 and at most 24'):
        balancer.estimate_effect(time=30)
    with pytest.raises(ValueError, match='get_sensitivity does not support a time to an event'):
        balancer.get_sensitivity()


def test_survival_is_adjusted_for_confounding_and_for_informative_censoring(analyse, rng):
    rows = follow(1200, rng, risk=0.8)
    effect = analyse(rows, 'treated', 'months', event_column='died').estimate_effect(time=12)
    x = rows['x'][rows['treated']]
    truth = [np.exp(-12 / (20 * np.exp(0.6 * arm - 0.8 * x))).mean() for arm in (0, 1)]
    assert [effect.control_mean, effect.treated_mean] == pytest.approx(truth, abs=0.05)
    control, treated = (kaplan_meier(own).evaluate(12) for _, own in rows.groupby('treated'))
    assert treated - control < effect.ci_low < truth[1] - truth[0] < effect.ci_high


def encourage(size, rng, push):
    x, hidden = rng.normal(size=(2, size))
    offer = rng.random(size) < expit(0.7 * x)
    treated = hidden + push * offer > 0.8
    outcome = x + 2 * treated + 1.5 * hidden + rng.normal(size=size)
    return pd.DataFrame({'x': x, 'offer': offer, 'treated': treated * 1, 'outcome': outcome})


@pytest.mark.parametrize('is_number', [False, True])
def test_an_instrument_agrees_with_two_stage_least_squares(fit, rng, reopen, read_page, is_number):
    rows = encourage(1000, rng, push=1.6)
    more = is_number * rng.integers(8, size=1000) / 10
    rows = rows.assign(treated=rows['treated'] + more, outcome=rows['outcome'] + 2 * more)
    balancer = reopen(fit(rows, instrument_column='offer'))
    effect = balancer.estimate_effect()
    first, second = (rows.assign(one=1)[[name, 'x', 'one']] * 1.0 for name in ('offer', 'treated'))
    bread = np.linalg.solve(first.T @ second, first.T)
    slopes = bread @ rows['outcome']
    error = np.linalg.norm(bread[0] * (rows['outcome'] - second @ slopes))
    assert effect.estimate == pytest.approx(slopes[0], abs=error / 2)
    assert effect.std_error == pytest.approx(error, rel=0.2)
    assert effect.ci_low < 2 < effect.ci_high < np.linalg.lstsq(second, rows['outcome'])[0][0]
    assert (effect.estimand, effect.adjusted_for) == ('LATE', ['x'])
    assert 'those whose treated is moved by offer' in read_page(balancer)
    shifts = balancer.sample(40_000)['study'].groupby('offer').mean().diff().iloc[-1]
    assert shifts['outcome'] / shifts['treated'] == pytest.approx(effect.estimate, abs=0.15)


def test_a_weak_instrument_is_refused(analyse, rng):
    with pytest.raises(ValueError, match="instrument 'offer' is too weak.*F statistic"):
        analyse(encourage(300, rng, push=0.05), instrument_column='offer')


@pytest.mark.parametrize(
    ('columns', 'options', 'message'),
    [
        ([], {'instrument_column': 'x'}, "Instrument column 'x' must have two levels"),
        (
            [],
            {'instrument_column': 'offer', 'graph': [('offer', 'outcome')]},
            'by offer -> outcome',
        ),
        ([], {'instrument_column': 'offer', 'event_column': 'x'}, 'not support event_column'),
        ([], {'event_column': 'offer'}, "the outcome 'outcome' must be a time of 0 or more"),
        (['treated', 'days'], {'event_column': 'x'}, 'competing events are not supported'),
        (['x', 'days'], {'event_column': 'offer'}, 'event_column does not support a dose'),
        (['x', 'days'], {'method': 'representation'}, 'does not support more than two arms, or a'),
        (['treated'], {'event_column': 'offer'}, 'event_column needs an outcome_column'),
    ],
)
def test_a_combination_that_is_not_supported_is_refused(analyse, rng, columns, options, message):
    rows = encourage(200, rng, push=1).assign(days=rng.exponential(9, 200))
    with pytest.raises(Exception, match=message):
        analyse(rows, *columns, **options)
