import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sdv.cag import Inequality
from sdv.cag._errors import ConstraintNotMetError
from sdv.errors import InvalidDataError
from sdv.sampling import Condition
from sdv.utils import load_synthesizer

from sdv_causal import CausalTGANSynthesizer, CGANBalancer, OneOf
from sdv_causal.distributed import fit_dask
from sdv_causal.errors import UnsupportedQueryError
from tests.helpers import TABLE, describe, distance, fit, sample, slope

SIZE = 200_000
GRAPH = [('plan', 'spend'), ('age', 'spend'), ('plan', 'tier'), ('age', 'flag')]
OPTIONS = {'random_state': 0, 'training': 'likelihood', 'epochs': 6}


def unfitted(frame, graph=None, **columns):
    return CausalTGANSynthesizer(describe(frame, graph, **columns), **OPTIONS)


@pytest.fixture(scope='module')
def customers():
    """Sorted, with levels that an even sample of 5,000 rows would hold once or never."""
    rng = np.random.default_rng(0)
    plan = rng.choice(['basic', 'plus'], SIZE, p=[0.7, 0.3]).astype(object)
    plan[:40], plan[40] = 'royal', 'only'
    age = rng.normal(50, 10, SIZE).round(1)
    spend = 2 * age + 20 * (plan == 'plus') + 100 * (plan == 'royal') + rng.normal(0, 5, SIZE)
    frame = pd.DataFrame({'plan': plan, 'age': age, 'spend': spend.round(2)})
    frame['tier'] = np.where(plan == 'royal', 'gold', 'tin')
    frame['flag'] = (np.arange(SIZE) % 4000 == 77).astype(int)
    frame.loc[rng.random(SIZE) < 0.2, 'spend'] = np.nan
    frame.loc[1000:1029, 'age'] = np.nan
    return frame.sort_values(['plan', 'age'], ignore_index=True)


@pytest.fixture(scope='module')
def fitted(customers, _cluster_client, tmp_path_factory):
    folder = tmp_path_factory.mktemp('customers')
    for index, start in enumerate(range(0, SIZE, 20_000)):
        customers[start : start + 20_000].to_parquet(folder / f'{index}.parquet')
    synthesizer = unfitted(customers, GRAPH)
    with dask.config.set(scheduler=_cluster_client):
        fit_dask(synthesizer, {TABLE: dd.read_parquet(folder)}, training_rows=5000)
    return synthesizer


@pytest.fixture(scope='module')
def synthetic(fitted):
    return sample(fitted, 5 * SIZE)


def test_rare_levels_and_missing_cells_keep_their_shares(customers, synthetic):
    def count(frame):
        rare = [frame.plan == 'royal', frame.tier == 'gold', frame.flag == 1, frame.age.isna()]
        common = [frame.plan == 'plus', frame.spend.isna()]
        return np.array([flags.sum() for flags in rare + common])

    expected = 5 * count(customers)
    assert (np.abs(count(synthetic) - expected) < 4 * np.sqrt(expected)).all()
    assert set(synthetic.plan) == set(customers.plan) - {'only'}


def test_a_rare_level_keeps_its_effects(synthetic):
    royal = synthetic[synthetic.plan == 'royal']
    assert (royal.spend - 2 * royal.age).mean() == pytest.approx(100, abs=10)
    assert (royal.tier == 'gold').mean() > 0.95


def test_sorted_files_give_the_quality_of_a_fit_in_memory(customers, synthetic):
    in_memory = sample(fit(customers.sample(5000, random_state=0), GRAPH, epochs=6), 50_000)
    for name in customers:
        ours, theirs = (distance(customers[name], x[name][:50_000]) for x in (synthetic, in_memory))
        assert ours < theirs + 0.015
    basic = synthetic[synthetic.plan == 'basic'].dropna()
    assert slope(basic.age, basic.spend) == pytest.approx(2, abs=0.05)


def test_the_range_is_that_of_the_whole_table(customers, fitted):
    """It ends at the fifth most extreme rows, or just inside them."""
    lowest, highest = customers.age.nsmallest(6).array, customers.age.nlargest(6).array
    for age in (lowest[5], highest[5]):
        fitted.sample_interventions({'age': age}, 5)
    for age in (lowest[4] - 0.1, highest[4] + 0.1):
        with pytest.raises(UnsupportedQueryError, match='outside its observed range'):
            fitted.sample_interventions({'age': age}, 5)


def test_levels_beyond_the_sample_keep_their_shares_and_survive_saving(rng, tmp_path):
    codes = rng.zipf(1.3, 40_000) % 5000
    frame = pd.DataFrame({0: [f'c{code}' for code in codes], 1: rng.normal(size=len(codes))})
    synthesizer = unfitted(frame)
    fit_dask(synthesizer, dd.from_pandas(frame, npartitions=3), training_rows=2000)
    synthesizer.save(tmp_path / 'model.pkl')
    synthesizer = load_synthesizer(tmp_path / 'model.pkl')
    rows = sample(synthesizer, 400_000)
    frame = frame[frame.groupby(0)[1].transform('size') >= 5]
    assert set(rows[0]) == set(frame[0])
    assert distance(rows[0], frame[0]) < 0.02
    rarest = list(frame[0].value_counts().index[-3:])
    asked = synthesizer.sample_from_conditions([Condition({0: OneOf(rarest)}, 50)])[TABLE]
    assert set(asked[0]) == set(rarest)


def test_dates_categories_pii_and_empty_partitions(rng):
    size = 6000
    days = pd.Timestamp('2020-01-01') + pd.to_timedelta(np.sort(rng.integers(0, 900, size)), 'D')
    frame = pd.DataFrame(
        {
            'day': days.strftime('%d/%m/%Y'),
            'ward': np.repeat(['a', 'b', 'c'], size // 3),
            'count': pd.array([None] * (size - 30) + list(range(30)), dtype='Int64'),
            'nothing': np.nan,
            'email': np.where(np.arange(size) % 4, 'a@example.org', None),
        }
    )
    pieces = [frame[:0], frame[:2000], frame[2000:4000], frame[4000:]]
    lazy = dd.from_map(lambda piece: piece, pieces).astype({'ward': 'category'})
    day = {'sdtype': 'datetime', 'datetime_format': '%d/%m/%Y'}
    synthesizer = unfitted(frame, day=day, email={'sdtype': 'email'})
    fit_dask(synthesizer, lazy, training_rows=1000)
    rows = sample(synthesizer, 4000)
    assert list(rows.ward.cat.categories) == ['a', 'b', 'c']
    assert pd.to_datetime(rows.day, format='%d/%m/%Y').between(days[0], days[-1]).all()
    assert 5 <= rows['count'].count() <= 40
    assert rows.nothing.isna().all()
    assert rows.email.isna().mean() == 0.25


def test_the_model_does_not_depend_on_the_scheduler(customers, fitted):
    again = unfitted(customers, GRAPH)
    fit_dask(again, dd.from_pandas(customers, chunksize=20_000), training_rows=5000)
    fitted.reset_sampling()
    pd.testing.assert_frame_equal(sample(again, 500), sample(fitted, 500))


def test_a_small_table_is_fitted_whole(customers):
    frame = customers[['age', 'spend']][::400]
    synthesizer = unfitted(frame)
    fit_dask(synthesizer, dd.from_pandas(frame, npartitions=3))
    pd.testing.assert_frame_equal(sample(synthesizer, 50), sample(fit(frame, **OPTIONS), 50))


def test_one_bad_row_anywhere_is_found(client):
    frame = pd.DataFrame({'low': np.arange(50_000.0), 'high': np.arange(50_000.0) + 1})
    synthesizer = unfitted(frame)
    synthesizer.add_constraints([Inequality('low', 'high')])
    frame.loc[31_234, 'high'] = np.inf
    with pytest.raises(InvalidDataError, match="Column 'high' holds infinite values"):
        fit_dask(synthesizer, dd.from_pandas(frame, npartitions=4), training_rows=1000)
    frame.loc[31_234, 'high'] = 0
    with pytest.raises(ConstraintNotMetError, match='Inequality'):
        fit_dask(synthesizer, dd.from_pandas(frame, npartitions=4), training_rows=1000)


def test_bad_arguments(customers):
    frame = customers[:10]
    lazy, synthesizer = dd.from_pandas(frame, npartitions=2), unfitted(frame)
    with pytest.raises(TypeError, match='needs a Dask DataFrame, not pandas.DataFrame'):
        fit_dask(synthesizer, frame)
    with pytest.raises(ValueError, match="it must hold 'table' alone"):
        fit_dask(synthesizer, {'other': lazy})
    with pytest.raises(ValueError, match='training_rows is 5; it must be an integer from 1,000'):
        fit_dask(synthesizer, lazy, training_rows=5)
    with pytest.raises(InvalidDataError, match='The table has no rows'):
        fit_dask(synthesizer, lazy[lazy.age < 0])
    with pytest.raises(InvalidDataError, match='tier'):
        fit_dask(synthesizer, lazy.drop(columns='tier'))
    with pytest.raises(TypeError, match='cannot fit a CGANBalancer'):
        fit_dask(CGANBalancer(describe(frame), 'flag', 'spend'), lazy)


def test_the_graph_is_completed_without_the_bias_of_the_sample(rng):
    """The sample favours rows with either rare flag, which makes the two look exclusive."""
    frame = pd.DataFrame({name: rng.random(100_000) < 0.002 for name in 'abcdef'})
    frame['plan'] = rng.random(100_000) < 0.5
    frame['support'] = frame['plan'] & (rng.random(100_000) < 0.5)
    frame['kind'] = rng.choice(['x', 'y', 'z'], 100_000, p=[0.996, 0.002, 0.002])
    synthesizer = unfitted(frame, dict.fromkeys(frame))
    with pytest.warns(UserWarning, match='added 1: (plan -- support|support -- plan)'):
        fit_dask(synthesizer, dd.from_pandas(frame, npartitions=2), training_rows=10_000)


@pytest.mark.parametrize('training_rows', [1000, None])
def test_flags_with_gaps_stay_flags(rng, training_rows):
    frame = pd.DataFrame(
        {'x': rng.normal(size=1500), 'flag': rng.choice([True, False, None], 1500)}
    )
    synthesizer = CausalTGANSynthesizer(describe(frame, flag={'sdtype': 'boolean'}))
    fit_dask(synthesizer, dd.from_pandas(frame, 3), training_rows=training_rows)
    flags = sample(synthesizer, 3000)['flag']

    assert set(flags.dropna()) == {True, False}
    assert flags.isna().mean() == pytest.approx(1 / 3, abs=0.06)
