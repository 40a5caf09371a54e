"""The doubly robust core and its intervals, against plain versions and known truths."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import brentq

from sdv_causal.balancing.inference.means import Means, pool
from sdv_causal.balancing.inference.robust import Range, Terms, estimate_means


def estimate(outcome, treated, predictions=0.0, weights=1.0, population=1.0, clusters=None):
    ones = np.ones(len(outcome))
    predictions, population = ones[:, None] * [1, 1] * predictions, ones * population
    shares = np.column_stack([~treated, treated]) * (ones * weights)[:, None]
    residuals = outcome - predictions[np.arange(len(ones)), treated * 1]
    terms = predictions, population[:, None] / population.sum(), residuals[:, None]
    terms = Terms(*np.broadcast_arrays(*terms, shares / shares.sum(axis=0)))
    clusters = np.arange(len(ones)) if clusters is None else clusters
    return estimate_means(terms, clusters, Range.find(outcome))


def count(control_events, controls, treated_events, treated):
    outcome = np.append(np.arange(controls) < control_events, np.arange(treated) < treated_events)
    return estimate(outcome * 1.0, np.arange(controls + treated) >= controls)


def fixed(values, covariance, freedom=1e9):
    bounds = np.array([-np.inf, np.inf])
    covariance = np.array(covariance, dtype=float)
    return Means(np.array(values), covariance, np.full((2, 2), freedom), np.zeros((3, 2)), bounds)


@pytest.mark.parametrize('level', [0.8, 0.95])
def test_with_no_covariates_and_no_skew_it_is_welchs_interval(level):
    noise = np.random.default_rng(0).normal(size=450)
    treated = np.repeat(np.arange(450) < 150, 2)
    outcome = 0.2 * treated + np.outer(noise, [1, -1]).ravel() * (1 + treated)
    welch = stats.ttest_ind(outcome[treated], outcome[~treated], equal_var=False)
    result = estimate(outcome, treated, [0, 0.2]).compare(0, 1, level=level)
    assert result[2:4] == pytest.approx(tuple(welch.confidence_interval(level)), abs=5e-4)
    assert result.p_value == pytest.approx(welch.pvalue, rel=0.01)


def test_equal_clusters_give_the_t_test_on_their_means():
    levels = np.array([-1.0, -0.4, 0, 0.4, 1, 0.3, 1.1, 1.5, 1.9, 2.7])
    clusters = np.repeat(np.arange(10), 20)
    outcome = levels[clusters] + np.tile([1, -1], 100)
    plain = stats.ttest_ind(levels[5:], levels[:5])
    result = estimate(outcome, clusters >= 5, [0, 1.5], clusters=clusters).compare(0, 1)
    assert result[2:4] == pytest.approx(tuple(plain.confidence_interval()), abs=1e-4)
    assert result.p_value == pytest.approx(plain.pvalue, rel=1e-3)


def test_an_arm_with_no_events_has_wilsons_interval():
    found = count(26, 1920, 0, 800).describe(1, 0.95)
    wilson = stats.binomtest(0, 800).proportion_ci(method='wilson')
    assert [found['ci_low'], found['ci_high']] == pytest.approx(wilson, rel=0.01)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 40), st.integers(40, 2000), st.integers(0, 5), st.integers(5, 100))
def test_few_events_are_not_taken_for_more_evidence_than_they_are(events, rows, few, small):
    means = count(events, rows, few, small)
    difference, ratio = means.compare(0, 1), means.compare(0, 1, 'ratio')
    fisher = stats.fisher_exact([[events, rows - events], [few, small - few]]).pvalue
    assert difference.p_value > 0.05 or fisher < 0.2
    assert -1 <= difference.ci_low < difference.ci_high <= 1
    assert (difference.ci_low <= 0 <= difference.ci_high) == (difference.p_value > 0.05)
    assert (ratio.ci_low <= 1 <= ratio.ci_high) == (difference.p_value > 0.05)


def test_with_many_events_ratios_have_the_textbook_intervals():
    means, (a, b, c, d) = count(600, 2000, 500, 1000), (500, 500, 600, 1400)
    plain = {
        'ratio': (5 / 3, np.sqrt(1 / a - 1 / (a + b) + 1 / c - 1 / (c + d))),
        'odds_ratio': (a * d / b / c, np.sqrt(1 / a + 1 / b + 1 / c + 1 / d)),
    }
    for scale, (value, error) in plain.items():
        wanted = [value, value * error, *value * np.exp([-1.96 * error, 1.96 * error])]
        assert means.compare(0, 1, scale)[:4] == pytest.approx(wanted, rel=0.01)


def test_with_fixed_variances_a_ratio_has_fiellers_interval():
    covariance = np.array([[0.09, 0.05], [0.05, 0.2]])

    def excess(ratio):
        return (2 - ratio) ** 2 - 1.959964**2 * (np.array([-ratio, 1]) @ covariance @ [-ratio, 1])

    wanted = brentq(excess, -50, 2), brentq(excess, 2, 50)
    assert fixed([1, 2], covariance).compare(0, 1, 'ratio')[2:4] == pytest.approx(wanted, rel=1e-4)
    assert fixed([0.3, 2], covariance).compare(0, 1, 'ratio')[2:4] == (-np.inf, np.inf)


@pytest.mark.parametrize('right', ['model', 'weights'])
def test_intervals_cover_when_either_the_model_or_the_weights_are_right(right):
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        x = rng.uniform(-1, 1, 500)
        chance = 0.5 + 0.35 * x
        treated = rng.random(500) < chance
        means = np.column_stack([2 * x, 3 * x + 1])
        outcome = means[np.arange(500), treated * 1] + rng.normal(size=500)
        weights = np.where(treated | (right == 'model'), 1, chance / (1 - chance))
        result = estimate(outcome, treated, means * (right == 'model'), weights, treated)
        _, _, low, high, _ = result.compare(0, 1)
        covered.append(low < 1 + 0.7 / 3 < high)
    assert 0.92 <= np.mean(covered) <= 0.98


def test_intervals_cover_amounts_that_are_nearly_always_zero():
    rng, treated = np.random.default_rng(0), np.arange(1000) < 80
    amounts = (rng.random((150, 1000)) < 0.02) * rng.lognormal(5, 1, (150, 1000))
    results = [estimate(outcome, treated).compare(0, 1) for outcome in amounts]
    assert np.mean([each.ci_low < 0 < each.ci_high for each in results]) > 0.93


def test_pooling_adds_the_spread_between_imputations():
    pooled = pool([fixed([0, effect], np.diag([1, 3])) for effect in (1, 2, 3)])
    assert pooled.compare(0, 1)[:2] == pytest.approx((2, np.sqrt(4 + 4 / 3 + 1 / 3)))
    assert pooled.freedom[0, 1] == pytest.approx(2 * (1 + 12 / 5) ** 2)
