"""Clusters, survey weights, missing outcomes and more than two arms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sdv.errors import SynthesizerInputError


@pytest.fixture(scope='module')
def schools():
    rng, school = np.random.default_rng(0), np.repeat(np.arange(16), 30)
    rows = pd.DataFrame({'school': [f's{number}' for number in school], 'treated': school % 2})
    return rows.assign(age=rng.normal(size=480), outcome=rng.normal(rng.normal(size=16)[school]))


def test_a_cluster_trial_has_the_interval_of_its_cluster_means(analyse, schools):
    effect = analyse(schools, cluster_column='school', estimand='ATE').estimate_effect()
    means = schools.groupby(['treated', 'school'])['outcome'].mean()
    low, high = stats.ttest_ind(means[1], means[0]).confidence_interval()
    assert effect.estimate == pytest.approx((low + high) / 2, abs=0.1)
    assert effect.ci_high - effect.ci_low == pytest.approx(high - low, rel=0.25)
    assert effect.adjusted_for == ['age'] and '16 clusters of school' in effect.assumptions[1]


@pytest.mark.parametrize('sdtype', ['categorical', 'city'])
def test_a_treatment_given_to_whole_groups_asks_for_the_cluster_column(analyse, schools, sdtype):
    with pytest.raises(ValueError, match="16 levels of 'school'.*cluster_column='school'"):
        analyse(schools, sdtypes={'school': sdtype})


def test_too_few_clusters_are_refused(analyse, schools):
    with pytest.raises(ValueError, match='treated = 0 lie in only 2 clusters of school'):
        analyse(schools[:120], cluster_column='school')


def test_subjects_are_clusters_without_being_asked(fit, rng):
    patient = np.repeat(np.arange(100), 6)
    rows = pd.DataFrame({'patient': [f'P{number}' for number in patient], 'treated': patient % 2})
    rows['outcome'] = rng.normal(rng.normal(size=100)[patient], 0.5)
    with pytest.warns(UserWarning, match="100 subjects: column 'patient' repeats"):
        balancer = fit(rows, sdtypes={'patient': 'id'})
    effect, trial = balancer.estimate_effect(), balancer.sample(600)['study']
    assert trial.groupby('patient')['treated'].nunique().tolist() == [1] * 100
    assert not trial['patient'].isin(rows['patient']).any()
    means = rows.groupby(['treated', 'patient'])['outcome'].mean()
    plain = np.sqrt(means.groupby('treated').var().sum() / 50)
    assert effect.std_error == pytest.approx(plain, rel=0.1)


def test_survey_weights_reach_the_estimate_the_diagnostics_and_the_trial(fit, rng):
    urban, x = rng.random(1000) < 0.7, rng.normal(size=1000)
    rows = pd.DataFrame({'urban': urban, 'x': x, 'treated': rng.random(1000) < expit(x)})
    rows['weight'] = np.where(urban, 10, 70) * rng.uniform(0.8, 1.2, 1000)
    rows['outcome'] = x + rows['treated'] * (1 + 4 * urban) + rng.normal(size=1000)
    balancer = fit(rows, weight_column='weight', estimand='ATE')
    effect, share = balancer.estimate_effect(), np.average(urban, weights=rows['weight'])
    assert effect.ci_low < 1 + 4 * share < effect.ci_high < 2.6
    assert effect.adjusted_for == ['urban', 'x'] and 'weighted by weight' in effect.population
    weights = balancer.get_weights(rows)
    for _, arm in rows.groupby('treated'):
        assert np.average(arm['urban'], weights=weights[arm.index]) == pytest.approx(share, 1e-3)
    assert balancer.get_balance()['SMD After'].abs().max() < 1e-3
    trial = balancer.sample(20_000)['study']
    assert trial['urban'].mean() == pytest.approx(share, abs=0.03)
    gain = trial.groupby('treated')['outcome'].mean().diff().iloc[-1]
    assert gain == pytest.approx(effect.estimate, abs=0.1) and trial['weight'].nunique() == 1


def test_rows_with_no_outcome_are_stood_in_for_by_rows_like_them(fit, rng, reopen):
    x, treated = rng.normal(size=1500), rng.random(1500) < 0.5
    lost = rng.random(1500) < expit(treated * 2 * np.tanh(x) - 1)
    outcome = np.where(lost, np.nan, x + treated * (1 + x) + rng.normal(size=1500))
    rows = pd.DataFrame({'x': x, 'treated': treated, 'outcome': outcome})
    balancer = reopen(fit(rows))
    effect, weights = balancer.estimate_effect(), balancer.get_weights(rows)
    lines = [np.polyfit(x[arm & ~lost], outcome[arm & ~lost], 1) for arm in (~treated, treated)]
    plain = np.polyval(lines[1] - lines[0], x[treated].mean())
    assert effect.estimate == pytest.approx(plain, abs=0.7 * effect.std_error)
    assert np.polyval(lines[1] - lines[0], x[treated & ~lost].mean()) < effect.ci_low
    assert effect.num_missing_outcomes == lost.sum() == (weights == 0).sum()
    assert balancer.get_weight_summary()['Missing Outcomes'].sum() == lost.sum()
    trial = balancer.sample(20_000)['study']
    gain = trial.groupby('treated')['outcome'].mean().diff().iloc[-1]
    assert gain == pytest.approx(effect.estimate, abs=0.1) and not trial['outcome'].hasnans


def test_a_group_that_was_never_followed_up_is_refused(analyse, rng):
    rows = pd.DataFrame({'moved': rng.random(600) < 0.2, 'treated': rng.random(600) < 0.5})
    rows['outcome'] = np.where(rows['moved'], np.nan, rng.normal(size=600))
    with pytest.raises(ValueError, match=r"and a known outcome.*\['moved'\]"):
        analyse(rows)


def test_three_arms_give_every_contrast_and_a_trial_of_three(fit, rng, reopen, read_page):
    x = rng.normal(size=1200)
    arm = (np.outer([0, 0.6, -0.6], x) + rng.gumbel(size=(3, 1200))).argmax(axis=0)
    outcome = 2 * x + np.array([0, 1, 3])[arm] + rng.normal(size=1200)
    labels = np.array(['placebo', 'low', 'pill'])
    rows = pd.DataFrame({'x': x, 'treated': labels[arm], 'outcome': outcome})
    balancer = reopen(fit(rows))
    contrasts = balancer.estimate_contrasts()
    pairs = [['low', 'placebo'], ['pill', 'placebo'], ['pill', 'low']]
    assert contrasts[['treated', 'control']].values.tolist() == pairs
    base, low, pill, _ = np.linalg.lstsq(np.column_stack([np.eye(3)[arm], x]), outcome)[0]
    plain = np.array([low - base, pill - base, pill - low])
    assert (abs(contrasts['estimate'] - plain) < 0.7 * contrasts['std_error']).all()
    assert contrasts['std_error'].max() < 0.11 and contrasts.attrs['estimand'] == 'ATE'
    balance = balancer.get_balance().loc['x'].abs()
    assert balance['SMD After'] < 1e-3 and balance['SMD Before'] > 0.9
    assert list(balancer.get_weight_summary().index) == list(labels)
    assert len(balancer.get_overlap_plot().data) == 3 * 2 * 3
    assert '<td>pill</td>' in read_page(balancer)
    arms = balancer.sample(30_000)['study'].groupby('treated')
    assert arms.size().min() > 9600 and np.ptp(arms['x'].mean()) < 0.05
    means = arms['outcome'].mean()
    assert means['pill'] - means['low'] == pytest.approx(contrasts['estimate'][2], abs=0.1)
    with pytest.raises(ValueError, match='Call estimate_contrasts'):
        balancer.estimate_effect()
    with pytest.raises(ValueError, match='predict_effects does not support more than two arms'):
        balancer.predict_effects(rows)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'weight_column': 'age'}, "Weight column 'age' must hold weights of 0 or more"),
        ({'weight_column': 'wieght'}, 'weight_column does not fit the table'),
        ({'cluster_column': 'skool'}, "The nearest column name is 'school'"),
        ({'cluster_column': 'treated'}, "'treated' is named by two arguments"),
        ({'weight_column': 'age', 'covariate_columns': 'age'}, "'age' is named by two arguments"),
        ({'weight_column': 'age', 'method': 'representation'}, 'does not support weight_column'),
    ],
)
def test_a_design_that_does_not_fit_is_refused(analyse, schools, options, message):
    with pytest.raises((ValueError, SynthesizerInputError), match=message):
        analyse(schools, **{'cluster_column': 'school', **options})
