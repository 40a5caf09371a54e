"""Interventions, counterfactuals and removed edges, against simulated truth."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sdv.cag import FixedIncrements, Inequality

from sdv_causal.datasets.clinic import CLINIC
from tests.helpers import TABLE, describe, distance, fit, sample, slope

pytestmark = pytest.mark.filterwarnings('ignore:.*outside its observed range')


def do(synthesizer, interventions, num_rows=20_000, **options):
    return synthesizer.sample_interventions(interventions, num_rows, **options)[TABLE]


@pytest.mark.parametrize(
    'interventions',
    [
        {'dose': 25},
        {'severity': 'severe'},
        {'dose': lambda dose: dose * 1.1},
        {'smoker': True, 'relapse': False},
        {'severity': 'mild', 'dose': lambda dose: dose + 3},
    ],
)
def test_interventions_match_the_truth(clinic, patients, interventions):
    rows, truth = do(clinic, interventions), CLINIC.sample(40_000, seed=8, do=interventions)

    assert list(rows) == list(patients) and rows['patient_id'].is_unique
    for name in truth.columns.drop('admitted'):
        assert distance(rows[name], truth[name]) < 0.04, name
    gaps = [frame['recovery_days'].isna().mean() for frame in (rows, truth)]
    assert gaps[0] == pytest.approx(gaps[1], abs=0.02)


def test_non_descendants_are_the_rows_that_sample_would_give(clinic):
    untouched = ['patient_id', 'age', 'admitted', 'smoker', 'severity']
    natural = sample(clinic, 500)
    clinic.reset_sampling()
    rows = do(clinic, {'dose': lambda dose: dose * 1.01}, 500)

    assert_frame_equal(rows[untouched], natural[untouched])
    assert rows['dose'].equals(natural['dose'] * 1.01)


def test_a_dose_between_two_levels_has_an_effect_between_theirs(rng):
    dose = rng.choice([10, 20, 30], 3000)
    frame = pd.DataFrame({'dose': dose, 'effect': (dose - 20.0) ** 2 / 10 + rng.normal(size=3000)})
    rows = do(fit(frame, [('dose', 'effect')]), {'dose': 12.5}, 2000)

    assert (rows['dose'] == 12.5).all() and 5 < rows['effect'].mean() < 9.5


def test_counterfactuals_recover_each_rows_truth(clinic):
    factual, truth = (CLINIC.sample(2000, seed=6, do=change) for change in (None, {'dose': 25}))
    factual.index = np.arange(2000)[::-1] // 2
    rows = clinic.sample_counterfactuals(factual, {'dose': 25})[TABLE]

    assert rows.index.equals(factual.index) and rows.dtypes.equals(factual.dtypes)
    errors = rows['pressure'].to_numpy() - truth['pressure']
    assert np.sqrt((errors**2).mean()) / truth['pressure'].std() < 0.07
    assert (rows['relapse'].to_numpy() == truth['relapse']).mean() > 0.9
    assert (rows['cost'].to_numpy() == 0).mean() == pytest.approx(
        (truth['cost'] == 0).mean(), abs=0.03
    )


@settings(max_examples=15, derandomize=True, deadline=None)
@given(column=st.sampled_from(list(CLINIC.equations)), seed=st.integers(0, 100))
def test_counterfactual_invariants(_fitted_clinic, patients, column, seed):
    factual = patients.sample(60, random_state=seed)
    value = patients[column].dropna().iloc[seed]

    same = _fitted_clinic.sample_counterfactuals(factual, {column: lambda cells: cells})[TABLE]
    other = _fitted_clinic.sample_counterfactuals({TABLE: factual}, {column: value})[TABLE]

    assert_frame_equal(same, factual, check_exact=True)
    unmoved = factual.columns.drop([column, *nx.descendants(CLINIC.graph, column)])
    assert_frame_equal(other[unmoved], factual[unmoved], check_exact=True)
    assert_frame_equal(other[factual[column] == value], factual[factual[column] == value])
    assert (other[column] == value).all() and other['severity'].isin(patients['severity']).all()


def test_an_observed_row_far_out_of_range_keeps_its_distance(clinic, patients):
    outlier = patients[:1].assign(pressure=400.0, dose=20.0)
    moved = clinic.sample_counterfactuals(outlier, {'dose': 21})[TABLE]['pressure'][0]

    assert moved == pytest.approx(400, abs=5)


def test_counterfactuals_name_what_they_lack(clinic, patients):
    with pytest.raises(ValueError, match=r"lacks the columns \['age'\]"):
        clinic.sample_counterfactuals(patients.drop(columns='age'), {'dose': 20})
    with pytest.raises(ValueError, match="never held the level 'grave'"):
        clinic.sample_counterfactuals(patients.assign(severity='grave'), {'dose': 20})


def test_removing_an_edge_removes_only_the_direct_influence(rng):
    male = rng.random(8000) < 0.5
    hours = 35 + 4 * male + rng.normal(0, 4, 8000)
    frame = pd.DataFrame(
        {'male': male, 'hours': hours, 'pay': hours + 6 * male + rng.normal(size=8000)}
    )
    synthesizer = fit(frame, {'hours': ['male'], 'pay': ['male', 'hours']})
    rows = synthesizer.sample_without_edges([('male', 'pay')], 20_000)[TABLE]

    assert slope(rows['male'], rows['pay'] - rows['hours']) == pytest.approx(0, abs=0.2)
    assert slope(rows['male'], rows['pay']) == pytest.approx(4, abs=0.4)
    # Only the covariance that ran through the edge is lost.
    assert rows['pay'].mean() == pytest.approx(frame['pay'].mean(), abs=0.2)
    assert rows['pay'].var() == pytest.approx(20 + 9 + 1, rel=0.06)
    with pytest.raises(ValueError, match='has no edge pay -> male'):
        synthesizer.sample_without_edges([('pay', 'male')], 10)


@pytest.mark.parametrize('depends_on_treatment', [False, True])
def test_a_confounder_with_gaps_does_not_bias_the_effect(depends_on_treatment, rng):
    risk = rng.normal(size=10_000)
    treated = risk + rng.logistic(size=10_000) / 2 > 0
    chance = np.where(treated, 0.3, 0.1) if depends_on_treatment else 0.2
    frame = pd.DataFrame({'treated': treated, 'outcome': 2 * risk + rng.normal(size=10_000)})
    frame['risk'] = np.where(rng.random(10_000) < chance, np.nan, risk)
    synthesizer = fit(frame, {'treated': ['risk'], 'outcome': ['risk', 'treated']})
    arms = [do(synthesizer, {'treated': value}, 30_000) for value in (False, True)]
    others = synthesizer.sample_counterfactuals(frame[~treated], {'treated': True})[TABLE]

    assert slope(treated, frame['outcome']) > 2
    assert arms[1]['outcome'].mean() - arms[0]['outcome'].mean() == pytest.approx(0, abs=0.12)
    assert arms[1]['outcome'].mean() == pytest.approx(0, abs=0.12)
    assert arms[1]['risk'].isna().mean() == pytest.approx(0.2, abs=0.02)
    assert (others['outcome'] - frame['outcome']).mean() == pytest.approx(0, abs=0.12)


def test_a_value_that_cannot_exist_stays_missing(rng):
    employed = rng.random(4000) < 0.7
    salary = np.where(employed, rng.normal(50, 5, 4000), np.nan)
    spending = np.nan_to_num(salary, nan=10) + rng.normal(size=4000)
    frame = pd.DataFrame({'employed': employed, 'salary': salary, 'spending': spending})
    synthesizer = fit(frame, [('employed', 'salary'), ('salary', 'spending')])
    jobless = do(synthesizer, {'employed': False}, 2000)
    hired = synthesizer.sample_counterfactuals(frame[~employed], {'employed': True})[TABLE]
    raised = do(synthesizer, {'salary': lambda salary: salary + 1}, 2000)

    assert jobless['salary'].isna().all() and jobless['spending'].mean() == pytest.approx(
        10, abs=0.3
    )
    assert (hired['spending'] - hired['salary']).abs().mean() < 1.2 and hired[
        'salary'
    ].notna().all()
    assert raised['salary'].notna().equals(raised['employed'])


@pytest.fixture(scope='module')
def line():
    rng = np.random.default_rng(6)
    x = rng.uniform(0, 10, 1000).round(2)
    frame = pd.DataFrame({'key': range(1000), 'x': x, 'y': (2 * x + rng.random(1000)).round(2)})
    return frame.assign(z=frame['y'] + rng.normal(size=1000), other=rng.normal(size=1000))


def ask_all(synthesizer, frame, **options):
    return [
        lambda: synthesizer.sample_interventions({'x': 5}, 10, **options),
        lambda: synthesizer.sample_counterfactuals(frame[:10], {'x': 5}, **options),
        lambda: synthesizer.sample_without_edges([('x', 'y')], 10, **options),
    ]


def test_no_graph_gives_no_causal_answer(line):
    for ask in ask_all(fit(line, epochs=1), line, assume_unconfounded=True):
        with pytest.raises(ValueError, match='needs a causal graph.*set_causal_graph'):
            ask()


def test_a_partial_graph_needs_an_assumption(line):
    synthesizer = fit(line, metadata=describe(line, [('x', 'y')], primary_key='key'), epochs=1)

    for ask in ask_all(synthesizer, line):
        with pytest.raises(ValueError, match=r"\['z', 'other'\].*assume_unconfounded=True"):
            ask()
    for ask in ask_all(synthesizer, line, assume_unconfounded=True):
        assert list(ask()[TABLE]) == ['key', 'x', 'y']
    with pytest.raises(ValueError, match="'z' is not in the causal graph.*set_causal_graph"):
        do(synthesizer, {'z': 1}, assume_unconfounded=True)


def test_an_unoriented_edge_is_refused_only_where_it_matters(line):
    graph = nx.DiGraph([('x', 'y', {'oriented': False}), ('y', 'z'), ('other', 'z')])
    frame = line.drop(columns='key')
    synthesizer = fit(frame, graph, epochs=1)

    for ask in ask_all(synthesizer, frame):
        with pytest.raises(ValueError, match='direction of the edge x -- y'):
            ask()
    assert len(do(synthesizer, {'other': 0}, 10)) == 10


def test_extrapolation_is_refused_or_announced(line):
    synthesizer = fit(line[['x', 'y']], [('x', 'y')])

    with pytest.raises(ValueError, match="'x' is outside its observed range.*extrapolate=True"):
        do(synthesizer, {'x': 15})
    assert do(synthesizer, {'x': 15}, extrapolate=True)['y'].mean() == pytest.approx(30.5, abs=0.3)
    with pytest.warns(UserWarning, match=r"(1[4-8])\.\d% of the new values of column 'x'"):
        rows = do(synthesizer, {'x': lambda x: x * 1.2})
    assert rows['x'].max() > 11.9
    with pytest.raises(ValueError, match="near their new value of 'x'.*extrapolate=True"):
        do(synthesizer, {'x': lambda x: x * 2})
    assert do(synthesizer, {'x': lambda x: x * 2}, extrapolate=True)['x'].max() > 19


def test_constraints_hold_under_an_intervention_or_refuse_it(line):
    frame = line[['x', 'y']].assign(step=5 * (line['key'] % 40))
    constraints = [Inequality('x', 'y', strict_boundaries=True), FixedIncrements('step', 5)]
    synthesizer = fit(frame, {'y': ['x'], 'step': []}, constraints=constraints)
    lowest = frame['x'].nsmallest(6).max()

    assert (do(synthesizer, {'x': lowest})['y'] > lowest).all()
    assert (synthesizer.sample_counterfactuals(frame, {'x': lowest})[TABLE]['y'] > lowest).all()
    with pytest.raises(ValueError, match=r"would break the Inequality constraint on \['x', 'y'\]"):
        do(synthesizer, {'y': 3})
    with pytest.raises(ValueError, match='would break the FixedIncrements constraint'):
        do(synthesizer, {'step': 12})


@pytest.mark.parametrize(
    ('interventions', 'message'),
    [
        ({'dosage': 1}, "Unexpected column name 'dosage'.*nearest is 'dose'"),
        ({'severity': 'grave'}, "never held the level 'grave'"),
        ({'dose': None}, "makes column 'dose' missing"),
        ({'dose': [1, 2]}, 'must be one value, or a function'),
        ({'dose': lambda dose: dose[:2]}, 'gave 2 values for 10 rows'),
        ({'patient_id': 1}, 'not in the causal graph'),
        (['dose'], 'must be a dict'),
    ],
)
def test_a_bad_intervention_is_named(clinic, interventions, message):
    with pytest.raises(ValueError, match=message):
        do(clinic, interventions, 10)


def test_rounding_a_hidden_value_to_its_dtype_is_no_intervention(rng):
    cause = rng.normal(size=300)
    frame = pd.DataFrame({'x': cause.astype('float32'), 'y': cause + rng.normal(size=300)})
    frame['x'] = frame['x'].mask(rng.random(300) < 0.3)
    same = fit(frame, [('x', 'y')]).sample_counterfactuals(frame, {'x': lambda x: x})[TABLE]

    assert_frame_equal(same, frame, check_exact=True)


@pytest.mark.parametrize('form', ['numbers', 'range_values', 'dtype'])
def test_a_small_push_moves_an_ordered_grade_by_one_step(form, rng):
    names = np.array(['poor', 'fair', 'good', 'fine', 'best'])
    x = rng.normal(size=2000)
    ranks = np.digitize(x + rng.normal(size=2000), [-1.5, -0.5, 0.5, 1.5])
    grades, column = {
        'numbers': (ranks, {'sdtype': 'ordinal'}),
        'range_values': (names[ranks], {'sdtype': 'ordinal', 'range_values': names.tolist()}),
        'dtype': (pd.Categorical(names[ranks], names, ordered=True), {'sdtype': 'categorical'}),
    }[form]
    frame = pd.DataFrame({'x': x, 'grade': grades})
    synthesizer = fit(frame, metadata=describe(frame, [('x', 'grade')], grade=column))
    moved = synthesizer.sample_counterfactuals(frame, {'x': lambda x: x + 0.5})[TABLE]['grade']
    steps = (moved if form == 'numbers' else pd.Index(names).get_indexer(moved)) - ranks

    assert np.isin(steps, [0, 1]).mean() > 0.98 and steps.mean() > 0.3
