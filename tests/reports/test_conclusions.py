"""Lost, invented and reversed conclusions: their scores, and what the report says of them."""

import causaldata
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from sdv_causal.metrics import MechanismSimilarity, TreatmentEffectSimilarity
from tests.metrics.worlds import describe, draw_patients
from tests.reports.helpers import generate, get_scores

pytestmark = pytest.mark.filterwarnings('error::RuntimeWarning')
ANALYSIS = {'treatment_column': 'treated', 'outcome_column': 'pressure'}
TRIANGLE = [['site', 'treated'], ['site', 'pressure'], ['treated', 'pressure']]


def get_finding(report, name):
    return report.get_findings().set_index('Property').loc[name]


def draw_sites(num_rows, seed, *, num_sites=50, effect=0.0):
    levels = np.random.default_rng(0).normal(size=num_sites)
    rng = np.random.default_rng(seed + 1)
    site = rng.integers(num_sites, size=num_rows)
    treated = rng.random(num_rows) < 1 / (1 + np.exp(-levels[site]))
    pressure = levels[site] + effect * treated + rng.normal(size=num_rows)
    return pd.DataFrame({'site': site.astype(str), 'treated': treated, 'pressure': pressure})


def test_a_real_trial_whose_effect_is_erased():
    real = causaldata.nsw_mixtape.load_pandas().data.drop(columns='data_id').astype(float)
    erased = real.sample(5000, replace=True, random_state=0)
    erased['treat'] = np.random.default_rng(0).choice(real['treat'], 5000)
    analysis = {'treatment_column': 'treat', 'outcome_column': 're78'}
    report = generate(real, erased, describe(real, [['treat', 're78']]), analysis=analysis)
    assert get_scores(report)['Treatment Effect'] < 0.3
    assert get_finding(report, 'Treatment Effect')['Finding'] == 'The effect is lost.'
    assert 'is 1,794 (95% interval' in get_finding(report, 'Treatment Effect')['Evidence']


@pytest.mark.parametrize(
    ('real', 'synthetic', 'conclusion'),
    [
        (0.5, 0.5, 'kept'),
        (0, 0, 'no clear effect'),
        (0.5, 0, 'lost'),
        (0, 0.5, 'invented'),
        (0.5, -0.5, 'reversed'),
        (2, 1, 'weaker'),
        (1, 2, 'stronger'),
    ],
)
def test_each_conclusion_is_named(real, synthetic, conclusion):
    tables = draw_patients(500, 0, effect=real), draw_patients(5000, 1, effect=synthetic)
    found = TreatmentEffectSimilarity.compute_breakdown(*tables, describe(tables[0]), **ANALYSIS)
    assert found['conclusion'] == conclusion
    assert (found['score'] > 0.8) == (real == synthetic)


@pytest.mark.parametrize('times', [1, 10])
def test_fresh_rows_pass_a_weak_effect_and_rows_without_it_fail(times):
    fresh, lost = [], []
    for seed in range(40):
        real = draw_patients(300, seed, effect=0.4)
        for scores, effect in (fresh, 0.4), (lost, 0):
            rows = draw_patients(300 * times, seed + 100, effect=effect)
            found = TreatmentEffectSimilarity.compute_breakdown(
                real, rows, describe(real), **ANALYSIS
            )
            if effect or found['real']['estimate'] > 2.5 * found['real']['std_error']:
                scores.append(found['score'])
    assert np.mean(np.array(fresh) >= 0.8) >= 0.85
    assert np.mean(np.array(lost) <= 0.5) >= 0.85


def test_a_small_table_gets_a_reason_in_place_of_a_high_score():
    real, fresh = draw_patients(40, 0, effect=0, noise=3), draw_patients(400, 1, effect=0, noise=3)
    report = generate(real, fresh, analysis=ANALYSIS)
    for name in 'Treatment Effect', 'Causal Mechanisms', 'Main Effects':
        assert np.isnan(get_scores(report)[name])
        assert 'real table is too small to tell' in get_finding(report, name)['Evidence']


def test_an_effect_that_confounding_by_many_sites_leaves_behind():
    real = draw_sites(500, 0)
    metadata = describe(real, TRIANGLE)
    assert MechanismSimilarity.compute(real, draw_sites(5000, 1), metadata) > 0.95
    report = generate(real, draw_sites(5000, 1, effect=0.7), metadata)
    assert get_scores(report)['Causal Mechanisms'] < 0.75
    evidence = get_finding(report, 'Causal Mechanisms')['Evidence']
    assert 'the effect of treated = True is invented' in evidence


def test_the_effect_is_taken_within_hundreds_of_sites():
    real = draw_sites(2400, 0, num_sites=400)
    found = TreatmentEffectSimilarity.compute_breakdown(real, real, None, **ANALYSIS)
    within = real[['treated', 'pressure']].astype(float)
    within -= within.groupby(real['site']).transform('mean')
    assert found['real']['estimate'] == pytest.approx(np.polyfit(*within.to_numpy().T, 1)[0])


def test_drift_without_a_graph_is_that_of_statsmodels():
    tables = draw_patients(800, 0), draw_patients(4000, 1, effect=1)
    tables = [rows.astype({'treated': int}) for rows in tables]
    report = generate(*tables, describe(tables[0], edges=None))
    details = report.get_details('Main Effects').set_index(['Column', 'Term'])
    names = {'site[T.south]': 'site = south (against north)', 'age': 'age', 'cost': 'cost'}
    for column, model, other in (
        ('pressure', smf.ols, 'treated'),
        ('treated', smf.logit, 'pressure'),
    ):
        formula = f'{column} ~ age + site + cost + {other}'
        real, synthetic = (model(formula, rows).fit(disp=False) for rows in tables)
        for theirs, ours in (names | {other: other}).items():
            found, error = details.loc[column, ours], real.bse[theirs]
            expected = real.params[theirs], synthetic.params[theirs]
            assert list(found[['Real', 'Synthetic']]) == pytest.approx(expected, abs=0.06 * error)
            assert found['Drift'] == pytest.approx(np.ptp(expected) / error, rel=0.1, abs=0.05)
    assert get_scores(report)['Main Effects'] < 0.85
    assert 'weaker' in get_finding(report, 'Main Effects')['Finding']
    real_marks = report.get_visualization('Main Effects').data[0]
    assert real_marks.x[0] == pytest.approx((details['Real'] / details['Std Error']).iloc[0])


def test_a_wide_table_is_regressed_on_its_closest_columns():
    def draw(seed, slope):
        rows = pd.DataFrame(np.random.default_rng(seed).normal(size=(150, 35))).add_prefix('x')
        return rows.assign(x1=rows['x1'] + slope * rows['x30'])

    real = draw(0, 1)
    worst = generate(real, draw(1, -1), describe(real, None)).get_details('Main Effects').iloc[0]
    assert ({worst['Column'], worst['Term']}, worst['Conclusion']) == ({'x1', 'x30'}, 'reversed')
