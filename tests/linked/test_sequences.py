"""Sequences keep their order, their totals and their levels, and give nobody away."""

import numpy as np
import pandas as pd
import pytest
from sdv.cag import Inequality
from sdv.errors import InvalidDataError, SynthesizerInputError

import sdv_causal
from tests.helpers import find_stored
from tests.linked.helpers import fit_sequences


def make_ledger(size=150):
    rng = np.random.default_rng(0)
    owners = np.arange(size).repeat(rng.integers(1, 25, size))
    rows = pd.DataFrame({'id': [f'real-{owner}' for owner in owners]})
    rows['region'] = rng.choice(['north', 'south'], size)[owners]
    rows['habit'] = rng.uniform(10, 90, size).round(6)[owners]
    gaps = np.where(rows['region'] == 'north', 7, rng.integers(1, 4, len(rows)))
    days = rng.integers(0, 300, size)[owners] + pd.Series(gaps).groupby(owners).cumsum()
    rows['day'] = pd.Timestamp('2020-01-01') + pd.to_timedelta(days, unit='D')
    rows['amount'] = rng.normal(0, 50, len(rows)).round(2)
    rows['balance'] = rows.groupby('id')['amount'].cumsum().round(2)
    rows['shop'] = np.where(owners == 3, 'only-one-went', rng.choice(['a', 'b'], len(rows)))
    return rows.sample(frac=1, random_state=0)


@pytest.fixture(scope='module')
def ledger():
    return make_ledger()


@pytest.fixture(scope='module')
def bank(ledger):
    with pytest.warns(UserWarning, match='withheld'):
        return fit_sequences(ledger, 'day', ['region'])


@pytest.fixture(scope='module')
def drawn(bank):
    return bank.sample_sequences(600)['rows']


def test_sequences_have_the_real_columns_lengths_and_new_keys(ledger, drawn):
    assert drawn.dtypes.equals(ledger.dtypes) and not drawn.isna().any().any()
    assert drawn['id'].nunique() == 600 and not drawn['id'].isin(ledger['id']).any()
    assert len(drawn) / 600 == pytest.approx(len(ledger) / 150, rel=0.15)
    assert drawn.groupby('id')[['region', 'habit']].nunique().eq(1).all().all()


def test_time_runs_forwards_at_the_pace_of_its_context(ledger, drawn):
    gaps = drawn.groupby('id')['day'].diff().dt.days.dropna()
    is_north = drawn['region'][gaps.index] == 'north'

    assert gaps.min() >= 1 and drawn['day'].max() <= ledger['day'].max()
    assert (gaps[is_north] == 7).mean() > 0.97 and (gaps[~is_north] <= 3).mean() > 0.97


def test_a_balance_is_the_last_one_plus_the_amount(drawn):
    errors = drawn['balance'] - drawn.groupby('id')['balance'].shift(fill_value=0) - drawn['amount']

    assert (errors.abs() < 0.011).mean() > 0.995


def test_given_context_keys_and_length_are_kept(bank):
    given = pd.DataFrame({'id': ['x', 'y'], 'region': ['south', 'north']}, index=[7, 7])
    rows = bank.sample_sequential_columns(given, sequence_length=40)['rows']

    assert rows.groupby(['id', 'region']).size().to_dict() == {
        ('x', 'south'): 40,
        ('y', 'north'): 40,
    }
    with pytest.raises(ValueError, match="never held the level 'North'"):
        bank.sample_sequential_columns(pd.DataFrame({'region': ['North']}))


def test_a_forecast_goes_on_from_each_real_history(ledger, bank):
    rows = bank.continue_sequences(ledger, 3)['rows']
    last, first = ledger.sort_values('day').groupby('id').last(), rows.groupby('id').first()

    assert rows.groupby('id').size().eq(3).all() and first.index.equals(last.index)
    assert (first['day'] > last['day']).all()
    assert first[['region', 'habit']].equals(last[['region', 'habit']])
    assert ((first['balance'] - last['balance'] - first['amount']).abs() < 0.011).mean() > 0.98


def test_nothing_of_one_subject_is_sampled_or_saved(ledger, bank, drawn, tmp_path):
    bank.save(tmp_path / 'model.pkl')
    secrets = ['real-', 'only-one-went', *ledger['habit'].unique(), ledger['balance'].max()]

    assert find_stored(tmp_path / 'model.pkl', secrets) == []
    assert 'only-one-went' not in set(drawn['shop'])
    assert not drawn['habit'].isin(ledger['habit']).any()


def test_a_saved_synthesizer_goes_on_with_the_same_stream(bank, tmp_path):
    bank.reset_sampling()
    first = bank.sample_sequences(5)['rows']
    bank.export(tmp_path / 'model')
    second = bank.sample_sequences(5)['rows']

    assert sdv_causal.load(tmp_path / 'model').sample_sequences(5)['rows'].equals(second)
    bank.reset_sampling()
    assert bank.sample_sequences(5)['rows'].equals(first) and not first.equals(second)


def test_a_long_sequence_keeps_its_own_level_and_its_memory():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(300, 60))
    for step in range(1, 300):
        noise[step] += 0.6 * noise[step - 1]
    real = pd.DataFrame(
        {'id': np.tile(np.arange(60), 300), 'y': (noise + rng.normal(0, 3, 60)).ravel()}
    )
    wide = fit_sequences(real).sample_sequences(100)['rows']['y'].to_numpy().reshape(100, 300)
    early, late = wide[:, 20:70].mean(1), wide[:, -50:].mean(1)
    within = wide - wide.mean(1, keepdims=True)

    assert np.corrcoef(early, late)[0, 1] > 0.9 and late.std() == pytest.approx(
        early.std(), rel=0.2
    )
    assert np.corrcoef(within[:, 1:].ravel(), within[:, :-1].ravel())[0, 1] == pytest.approx(
        0.6, abs=0.1
    )


def test_month_ends_seasons_and_constraints_hold():
    rng, months = np.random.default_rng(0), pd.date_range('2019-01-31', periods=36, freq='ME')
    dates = months[(rng.integers(0, 24, (80, 1)) + np.arange(12)).ravel()]
    real = pd.DataFrame({'id': np.arange(80).repeat(12), 'month': dates})
    real['low'] = rng.normal(size=960) + 5 * dates.month.isin([6, 7, 8])
    real['high'] = real['low'] + rng.exponential(size=960)
    synthesizer = fit_sequences(real, 'month', constraints=[Inequality('low', 'high')])
    rows = synthesizer.sample_sequences(200)['rows']
    means = rows.groupby(rows['month'].dt.month.isin([6, 7, 8]))['low'].mean()

    assert rows['month'].dt.is_month_end.all() and (rows['low'] <= rows['high']).all()
    assert rows.groupby('id')['month'].diff().dt.days.dropna().between(28, 31).all()
    assert means[True] - means[False] == pytest.approx(5, abs=0.6)


def test_bad_input_names_the_column_and_the_cure(ledger):
    with pytest.raises(InvalidDataError, match="'rows'.*'shop' changes.*out of context_columns"):
        fit_sequences(ledger, 'day', ['shop'])
    with pytest.raises(InvalidDataError, match="'day' is missing in 1 rows"):
        fit_sequences(ledger.assign(day=ledger['day'].mask(ledger.index == 0)), 'day')
    with pytest.raises(SynthesizerInputError, match="'day' is the sequence key or index"):
        fit_sequences(ledger, 'day', ['day'])
