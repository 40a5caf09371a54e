"""The pieces of the estimator, on matrices whose truth is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdv_causal.balancing.learners.forest import grow_forest
from sdv_causal.balancing.learners.heterogeneity import Heterogeneity
from sdv_causal.balancing.learners.regression import Regression, assign_folds
from sdv_causal.balancing.learners.splines import Splines
from sdv_causal.balancing.weights.tilting import EntropyWeights, effective_size


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


def test_splines_find_a_step_a_hinge_and_an_interaction_with_the_treatment():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(2000, 10)), rng.random(2000) < 0.4]).astype(np.float32)
    truth = 2 * (x[:, 0] > 0) + np.maximum(x[:, 1], 0) + x[:, -1] * (1 + x[:, 2])
    splines = Splines.fit(x, truth + rng.normal(size=2000), rng, binary=False)
    assert rmse(splines.predict(x) - truth) < 0.25
    assert set(splines.factors.columns) >= {0, 1, 2, 10}
    assert len(splines.terms) < 12


def test_the_regression_follows_a_multiplicative_outcome():
    rng = np.random.default_rng(0)
    x, treated = rng.normal(size=(1, 800, 8)).astype(np.float32), rng.random(800) < 0.5
    truth = np.exp(1 + 0.4 * x[0, :, :4].sum(axis=1))[:, None] * [1, 1.5]
    outcome = truth[np.arange(800), treated * 1] + rng.normal(size=800)
    model = Regression.fit(x, treated, outcome, assign_folds(treated, rng), rng)
    assert rmse(model.predict(x) - truth) < 0.1 * truth.std()


def test_held_out_predictions_know_nothing_of_their_own_noise():
    rng = np.random.default_rng(0)
    x, treated = rng.normal(size=(1, 300, 60)).astype(np.float32), rng.random(300) < 0.5
    noise, folds = rng.normal(size=300), assign_folds(treated, rng)
    model = Regression.fit(x, treated, noise, folds, rng)
    model.network_share = 1.0
    own = np.arange(300), treated * 1
    assert np.corrcoef(model.predict(x)[own], noise)[0, 1] > 0.4
    assert np.corrcoef(model.predict_held_out(x, folds)[own], noise)[0, 1] < 0.15


def test_the_forest_finds_a_step_and_keeps_each_row_from_its_own_prediction():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2000, 4)).astype(np.float32), rng.normal(size=2000)
    truth = 2.0 * (x[:, 0] > 0)
    trees, held_out = grow_forest(x, truth + noise, np.ones(2000), rng)
    fitted = np.mean([tree.predict(x) for tree in trees], axis=0)
    assert rmse(fitted - truth) < 0.45 and rmse(fitted - held_out) < 0.1
    assert np.corrcoef(held_out - truth, noise)[0, 1] < 0.05
    assert np.corrcoef(fitted - held_out, noise)[0, 1] > 0.1


@pytest.mark.parametrize('unit', [1, 1e-12])
@pytest.mark.parametrize(
    ('varies', 'modelled_column', 'winner', 'limit'),
    [(1, 0, 'model', 0.1), (1, 1, 'forest', 0.5), (0, 1, 'constant', 0.15)],
)
def test_row_effects_come_from_the_answer_that_the_data_bears_out(
    varies, modelled_column, winner, limit, unit
):
    rng = np.random.default_rng(0)
    x, chance = rng.normal(size=(2000, 3)).astype(np.float32), rng.uniform(0.2, 0.8, 2000)
    treated, truth = rng.random(2000) < chance, unit * (1 + varies * x[:, 0])
    modelled = unit * (1 + x[:, modelled_column])
    outcome = treated * truth + unit * rng.normal(size=2000)
    predictions = np.column_stack([0 * modelled, modelled]) + (chance * (truth - modelled))[:, None]
    choice = Heterogeneity.fit(x, treated, outcome, predictions, chance, rng)
    assert ['model', 'forest', 'constant'][choice.shares.argmax()] == winner
    assert rmse(choice.predict(x, modelled) - truth) < limit * unit


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 1000), st.integers(1, 6))
def test_the_tilt_matches_means_whatever_weights_it_starts_from(seed, columns):
    rng = np.random.default_rng(seed)
    source, target = rng.normal(size=(400, columns)), rng.normal(0.3, 0.8, (90, columns))
    start = rng.normal(0, 0.5, 400)
    weights = EntropyWeights.fit(source, start, target).weigh(source, start)
    assert weights.sum() == pytest.approx(90)
    np.testing.assert_allclose(weights @ source / 90, target.mean(axis=0), atol=1e-4)


def test_the_tilt_gives_up_exactness_rather_than_rest_on_a_few_rows():
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(100, 200)), rng.normal(0.3, 1, (100, 200))
    weights = EntropyWeights.fit(source, np.zeros(100), target).weigh(source, np.zeros(100))
    assert effective_size(weights) >= 10


def test_the_tilt_spends_its_tolerance_only_where_rows_are_scarce():
    def fit(rows, tolerance):
        rng = np.random.default_rng(0)
        source, target = rng.normal(size=(rows, 25)), rng.normal(0.15, 1, (700, 25))
        start = np.zeros(rows)
        weights = EntropyWeights.fit(source, start, target, tolerance).weigh(source, start)
        gaps = (weights @ source / 700 - target.mean(axis=0)) / target.std(axis=0)
        return effective_size(weights), np.abs(gaps).max()

    (exact_size, exact_gap), (size, gap) = fit(120, 0), fit(120, 0.09)
    assert exact_gap < 0.01 < gap <= 0.09 and size > 1.2 * exact_size
    assert fit(1000, 0.09)[1] < 1e-4
