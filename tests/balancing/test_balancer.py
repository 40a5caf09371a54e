"""Effects and balance, on a study whose truth is known."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import ks_2samp
from sdv import single_table
from sdv.errors import NotFittedError
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from sdv_causal import CGANBalancer
from sdv_causal.datasets.observational import simulate_study

both_methods = pytest.mark.parametrize('method', ['weighted', 'represented'])


def separation(features, treated, weights):
    """The AUC of a fresh classifier, trained on half of the rows."""
    features, (train, test) = pd.get_dummies(features), np.array_split(np.arange(len(treated)), 2)
    trees = HistGradientBoostingClassifier(max_iter=30, max_depth=3, learning_rate=0.2)
    trees.fit(features.iloc[train], treated[train], sample_weight=weights[train])
    scores = trees.decision_function(features.iloc[test])
    return roc_auc_score(treated[test], scores, sample_weight=weights[test])


def test_it_imports_from_sdv():
    assert single_table.CGANBalancer is CGANBalancer


@both_methods
def test_the_interval_holds_the_truth_and_not_the_raw_difference(method, request, study):
    effect = request.getfixturevalue(method).estimate_effect()
    control, treated = study.data.groupby('treated')['outcome'].mean()
    assert effect.ci_low < study.effects[effect.estimand] < effect.ci_high < treated - control - 0.5
    assert effect.std_error < 0.1


def test_the_atc_is_the_controls_effect(analyse, study):
    effect = analyse(study.data, estimand='ATC').estimate_effect()
    assert effect.ci_low < study.effects['ATC'] < effect.ci_high < study.effects['ATT']


def test_a_labelled_outcome_gives_a_risk_difference_that_the_trial_carries(fit):
    study = simulate_study(1500, binary_outcome=True, random_state=3)
    rows = study.data.assign(outcome=study.data['outcome'].map({0: 'ill', 1: 'well'}))
    balancer = fit(rows, outcome_value='well')
    effect = balancer.estimate_effect()
    assert effect.ci_low < study.effects['ATT'] < effect.ci_high
    assert 'on the chance that outcome = well' in str(effect)
    trial = balancer.sample(40_000)['study']
    control, treated = trial['outcome'].eq('well').groupby(trial['treated']).mean()
    assert treated - control == pytest.approx(effect.estimate, abs=0.015)


@both_methods
def test_effects_of_new_rows_need_only_covariates_and_keep_the_index(method, request, fresh):
    rows = fresh.data.drop(columns=['treated', 'outcome']).rename(index=lambda row: f'p{row // 2}')
    effects = request.getfixturevalue(method).predict_effects(rows)
    assert effects.index.equals(rows.index)
    errors = effects.to_numpy() - fresh.row_effects
    assert np.sqrt(np.mean(errors**2)) < 0.6 * fresh.row_effects.std()


def test_the_result_prints_what_it_is(weighted, study):
    effect = weighted.estimate_effect()
    assert str(effect).splitlines() == [
        f'ATT = {effect.estimate:.4f}  (95% interval {effect.ci_low:.4f} to {effect.ci_high:.4f},'
        f' standard error {effect.std_error:.4f})',
        '  Effect of:        treated = 1 against 0, on outcome',
        f'  Population:       all {study.data["treated"].sum()} treated rows',
        '  Adjusted for:     age, severity, bmi, income, smoker, region',
        '  Not adjusted for: none',
        '  Assumes:          the covariates hold every confounder; the rows are independent',
    ]


@both_methods
def test_the_balance_table_equals_a_plain_calculation(method, request, study):
    balancer, rows = request.getfixturevalue(method), study.data
    weights, balance = balancer.get_weights(rows), balancer.get_balance()
    (_, control), (_, treated) = rows.assign(weight=weights).groupby('treated')
    for name in ('age', 'bmi'):
        x1, x0, w1, w0 = treated[name], control[name], treated['weight'], control['weight']
        spread = x1.std() if balancer.estimand == 'ATT' else np.sqrt((x1.var() + x0.var()) / 2)
        below = [
            [w[x <= at].sum() / w.sum() for at in rows[name].unique()]
            for x, w in ((x1, w1), (x0, w0))
        ]
        assert balance.loc[name].to_dict() == pytest.approx(
            {
                'SMD Before': (x1.mean() - x0.mean()) / spread,
                'SMD After': (np.average(x1, weights=w1) - np.average(x0, weights=w0)) / spread,
                'Variance Ratio Before': x1.var() / x0.var(),
                'Variance Ratio After': np.cov(x1, aweights=w1) / np.cov(x0, aweights=w0),
                'KS Before': ks_2samp(x1, x0).statistic,
                'KS After': np.abs(np.subtract(*below)).max(),
            },
            abs=1e-6,
        )
    assert balance['SMD After'].abs().max() < 1e-3
    assert balance['KS After'].max() < 0.05

    summary = balancer.get_weight_summary()
    population = len(treated) if balancer.estimand == 'ATT' else len(rows)
    assert summary['Sum of Weights'].tolist() == pytest.approx([population] * 2)
    assert summary.loc['Control', 'Effective Sample Size'] == pytest.approx(
        w0.sum() ** 2 / (w0**2).sum()
    )
    assert summary.loc['Control', 'Largest Weights'] == w0.nlargest(5).round(2).tolist()


def test_the_game_balances_an_interaction_that_the_tilt_alone_leaves(weighted, analyse, study):
    rows = study.data
    product = np.tanh((rows['age'] - 55) / 12 * np.log(rows['income'] / 40_000) * 2)

    def gap(balancer):
        signed = balancer.get_weights(rows) * (2 * rows['treated'] - 1)
        return abs(signed @ product) / rows['treated'].sum() / product.std()

    assert gap(weighted) < 0.12 < 0.25 < gap(analyse(rows, iterations=1))


def test_a_fresh_classifier_barely_tells_balanced_fresh_rows_apart(weighted, represented, fresh):
    rows, treated = fresh.data, fresh.data['treated'].to_numpy()
    covariates, ones = rows.drop(columns=['treated', 'outcome']), np.ones(len(rows))
    assert separation(covariates, treated, ones) > 0.68
    assert separation(covariates, treated, weighted.get_weights(rows).to_numpy()) < 0.58
    space = represented.transform(rows)
    assert separation(space, treated, ones) < 0.6
    assert space.std().min() > 0.5  # Phi has not shrunk to fool its discriminator.


def test_the_history_ends_near_balance(weighted):
    history = weighted.get_loss_values()
    assert history['JSD'][:15].max() > 2 * history['JSD'][-20:].mean()
    assert weighted.get_loss_values_plot().layout.shapes[0].y0 == pytest.approx(-np.log(4))


def test_the_plots_show_the_diagnostics(weighted):
    love = weighted.get_balance_plot()
    assert love.layout.shapes[0].x0 == 0.1
    before = weighted.get_balance()['SMD Before'].abs()
    assert dict(zip(love.data[0].y, love.data[0].x, strict=True)) == before.to_dict()
    control, treated, control_after, treated_after = (
        bar.y for bar in weighted.get_overlap_plot().data
    )
    assert np.abs(control_after - treated_after).sum() < np.abs(control - treated).sum() / 2


def test_a_seed_fixes_everything_and_no_global_one_moves(fit, study):
    rows = study.data[:200][['age', 'smoker', 'treated', 'outcome']]
    before = np.random.get_state()[1].copy(), torch.get_rng_state()
    first, second = fit(rows), fit(rows)
    assert first.estimate_effect() == second.estimate_effect()
    assert first.sample(20)['study'].equals(second.sample(20)['study'])
    assert (np.random.get_state()[1] == before[0]).all() and torch.get_rng_state().equal(before[1])


def test_results_need_a_fit(create, study):
    with pytest.raises(NotFittedError, match='Call fit first'):
        create(study.data).estimate_effect()
