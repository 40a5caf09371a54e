"""Conditions and imputation, against exact inference."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sdv.sampling import Condition

from sdv_causal import Between, OneOf
from sdv_causal.datasets.clinic import CLINIC
from tests.helpers import TABLE, distance, fit, slope


def given(synthesizer, num_rows, **values):
    return synthesizer.sample_from_conditions([Condition(values, num_rows)])[TABLE]


@pytest.fixture(scope='module')
def screening():
    """A rare gene causes a rare disease, which a test nearly always shows."""
    rng, size = np.random.default_rng(4), 60_000
    gene = rng.random(size) < 0.001
    disease = rng.random(size) < np.where(gene, 0.8, 0.0002)
    test = rng.random(size) < np.where(disease, 0.9, 0.0002)
    sex = rng.choice(['female', 'male'], size)
    pregnant = (sex == 'female') & (rng.random(size) < 0.1)
    frame = pd.DataFrame({'gene': gene, 'disease': disease, 'test': test, 'sex': sex})
    frame = frame.assign(pregnant=pregnant, scan=pregnant, weight=rng.normal(size=size))
    edges = [('gene', 'disease'), ('disease', 'test'), ('sex', 'pregnant'), ('pregnant', 'scan')]
    return frame, fit(frame, [*edges, ('gene', 'weight')])


@pytest.fixture(scope='module')
def gaussian():
    """A chain a -> b -> c, with c a close copy of b."""
    rng = np.random.default_rng(5)
    a = rng.normal(size=20_000)
    b = a + rng.normal(size=20_000)
    frame = pd.DataFrame({'a': a, 'b': b, 'c': b + rng.normal(0, 0.02, 20_000)})
    return frame, fit(frame, [('a', 'b'), ('b', 'c')])


def test_a_rare_leaf_shifts_its_rare_ancestors(screening):
    frame, synthesizer = screening
    rows = given(synthesizer, 600, test=True)

    # Exact inference in the chain whose tables are the training frequencies.
    joint = pd.crosstab(frame['gene'], frame['disease']) * frame.groupby('disease')['test'].mean()
    joint /= joint.to_numpy().sum()
    assert rows['test'].all() and rows['weight'].nunique() == 600
    assert rows['disease'].mean() == pytest.approx(joint[True].sum(), abs=0.07)
    assert rows['gene'].mean() == pytest.approx(joint.loc[True].sum(), abs=0.07)


@pytest.mark.parametrize('consequence', ['pregnant', 'scan'])
def test_an_impossible_combination_is_named(screening, consequence):
    _, synthesizer = screening

    with pytest.raises(ValueError, match=f"'sex': 'male', '{consequence}': True.*impossible"):
        given(synthesizer, 5, sex='male', **{consequence: True})
    assert given(synthesizer, 200, **{consequence: True})['sex'].eq('female').all()


def test_an_exact_float_gives_the_gaussian_posterior(gaussian):
    rows = given(gaussian[1], 3000, c=2.123456789)

    assert (rows['c'] == 2.123456789).all() and rows['a'].nunique() > 2990
    assert rows['b'].mean() == pytest.approx(2.123, abs=0.005)
    assert rows['b'].std() == pytest.approx(0.02, rel=0.15)
    assert rows['a'].mean() == pytest.approx(2.123 / 2, abs=0.06)
    assert rows['a'].std() == pytest.approx(0.5**0.5, rel=0.06)


def test_a_condition_is_never_refused_for_its_range(gaussian):
    synthesizer = gaussian[1]

    for values in ({'a': 1e6}, {'c': -1e6}, {'b': Between(500, 600)}):
        assert np.isfinite(given(synthesizer, 5, **values)).all().all()
    assert given(synthesizer, 5, b=Between(500, 600))['b'].between(500, 600).all()


@pytest.mark.parametrize(
    ('values', 'query'),
    [
        ({'relapse': True}, 'relapse'),
        ({'cost': 0}, 'cost == 0'),
        ({'recovery_days': None}, 'recovery_days != recovery_days'),
        ({'recovery_days': 28, 'smoker': False}, 'recovery_days == 28 and not smoker'),
        ({'pressure': Between(150, None)}, 'pressure >= 150'),
        ({'cost': Between(0, 300)}, 'cost <= 300'),
        ({'age': Between(30.5, 35), 'relapse': True}, '31 <= age <= 35 and relapse'),
        ({'age': OneOf([30, 60])}, 'age in [30, 60]'),
        ({'severity': OneOf(['mild', 'severe'])}, 'severity != "moderate"'),
    ],
)
@pytest.mark.parametrize('batch_size', [500, None], ids=['by particles', 'by rejection'])
def test_conditions_match_the_true_rows_that_meet_them(clinic, values, query, batch_size):
    truth = CLINIC.sample(300_000, seed=7).query(query)
    rows = clinic.sample_from_conditions([Condition(values, 2500)], batch_size=batch_size)[TABLE]

    assert len(rows.query(query)) == 2500
    for name in ('age', 'severity', 'dose', 'pressure', 'relapse'):
        assert distance(rows[name], truth[name]) < 0.08, name


def test_dates_can_be_given_exactly_or_as_a_range(clinic):
    assert given(clinic, 5, admitted='2024-03-05')['admitted'].eq('2024-03-05').all()
    days = given(clinic, 300, admitted=Between('2024-03-01', pd.Timestamp('2024-03-03')))[
        'admitted'
    ]
    assert set(days) == set(pd.date_range('2024-03-01', '2024-03-03'))


@pytest.mark.parametrize(
    ('values', 'message'),
    [
        ({'age': Between(40, 30)}, "'age' takes no value in"),
        ({'severity': Between('mild', 'severe')}, "'severity' have no order"),
        ({'severity': OneOf(['mild', 'grave'])}, "never held the level 'grave'"),
        ({'patient_id': Between(1, 5)}, "'patient_id' is made up afresh"),
    ],
)
def test_a_bad_set_is_named(clinic, values, message):
    with pytest.raises(ValueError, match=message):
        given(clinic, 5, **values)


def test_imputation_draws_from_the_posterior(gaussian, rng):
    frame, synthesizer = gaussian
    truth = frame[:4000].set_axis(rng.integers(0, 50, 4000))
    holed = truth.mask(rng.random(truth.shape) < 0.3)
    untouched = holed.copy()
    filled = synthesizer.impute({TABLE: holed})

    assert_frame_equal(holed, untouched)
    assert_frame_equal(filled.where(holed.notna().to_numpy()), holed)
    assert filled.notna().all().all()
    assert (filled['c'] - filled['b']).std() == pytest.approx(0.02, rel=0.15)
    assert slope(filled['a'], filled['b']) == pytest.approx(1, abs=0.05)
    assert (filled['b'] - filled['a']).std() == pytest.approx(1, abs=0.05)


def test_imputation_leaves_keys_and_strange_cells_alone(clinic, patients):
    rows = patients[:30].drop(columns='smoker').copy()
    rows.loc[:9, ['severity', 'admitted']] = [None, pd.NaT]
    rows.loc[10, ['severity', 'age', 'cost']] = ['unheard of', 500, np.nan]
    filled = clinic.impute(rows)

    assert filled.notna().all().all() and filled.dtypes.equals(rows.dtypes)
    assert_frame_equal(filled.where(rows.notna()), rows.where(rows.notna()))
    assert_frame_equal(clinic.impute(filled), filled)
