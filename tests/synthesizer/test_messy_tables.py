"""Tables as users really have them."""

import datetime

import numpy as np
import pandas as pd
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sdv.errors import InvalidDataError
from sdv.metadata import Metadata
from sdv.sampling import Condition

from sdv_causal.encoding.column import ColumnSpec
from sdv_causal.encoding.table import TableEncoder
from tests.helpers import TABLE, describe, distance, fit, sample, slope


@pytest.mark.parametrize('names', [('x', 'y'), (0, 1), ('größe', '体重')])
def test_thirty_rows_show_their_relation(names, rng):
    x, y = names
    cause = rng.normal(size=30)
    frame = pd.DataFrame({x: cause, y: 2 * cause})
    synthesizer = fit(frame, [(x, y)], training='hybrid')
    rows = sample(synthesizer, 300)

    assert list(rows) == list(frame) == [x, y] and np.allclose(rows[y], 2 * rows[x])
    assert np.allclose(synthesizer.sample_interventions({x: 0.5}, 5)[TABLE][y], 1)
    given = synthesizer.sample_from_conditions([Condition({y: 1.0}, 20)])[TABLE]
    assert np.allclose(given[x], 0.5, atol=0.01)


@pytest.mark.parametrize('cells', [[1.5], [1, 2], ['a', 'b', 'a'], list(range(50)), [True] * 9])
def test_a_single_column_of_few_rows_trains(cells):
    rows = sample(fit(pd.DataFrame({'only': cells}), training='hybrid', min_subjects=1), 200)[
        'only'
    ]

    assert rows.isin(cells).all() and distance(rows, cells) < 0.15


def test_a_table_of_keys_alone_trains():
    frame = pd.DataFrame({'key': range(20)})

    assert (
        sample(fit(frame, metadata=describe(frame, primary_key='key')), 50)['key'].nunique() == 50
    )


def test_many_unrelated_columns_stay_unrelated(rng):
    frame = pd.DataFrame(rng.normal(size=(1000, 200)))
    rows = sample(fit(frame), 10_000).to_numpy()
    correlations = np.abs(np.corrcoef(rows.T) - np.eye(200))

    assert np.isfinite(rows).all()
    assert (
        correlations.mean() < 0.011
        and correlations.max() < frame.corr().abs().mask(np.eye(200) > 0).max().max() + 0.04
    )


@pytest.mark.parametrize('min_subjects', [1, 5])
def test_a_parent_with_thousands_of_levels_keeps_its_common_ones(min_subjects, rng):
    shop = np.where(rng.random(8000) < 0.4, rng.integers(0, 4, 8000), rng.integers(4, 9000, 8000))
    frame = pd.DataFrame(
        {'shop': shop.astype(str), 'sales': 5.0 * (shop == 1) + rng.normal(size=8000)}
    )
    rows = sample(fit(frame, [('shop', 'sales')], min_subjects=min_subjects), 20_000)

    assert (rows['shop'] == '1').mean() == pytest.approx(0.1, abs=0.012)
    assert slope(rows['shop'] == '1', rows['sales']) == pytest.approx(5, abs=0.15)
    assert rows['sales'].mean() == pytest.approx(frame['sales'].mean(), abs=0.06)
    assert (rows['shop'].nunique() > 2500) == (min_subjects == 1)


@pytest.mark.parametrize('graph', [None, {'salary': ['employed'], 'rare': []}])
def test_missing_values_follow_their_rule(graph, rng):
    employed = rng.random(1500) < 0.7
    frame = pd.DataFrame(
        {
            'salary': np.where(employed, rng.lognormal(10, 0.5, 1500), np.nan),
            'employed': employed,
            'rare': np.where(rng.random(1500) < 0.9, np.nan, rng.normal(size=1500)),
        }
    )
    rows = sample(fit(frame, graph), 10_000)

    assert (rows['salary'].notna() == rows['employed']).mean() > 0.999
    assert rows['rare'].isna().mean() == pytest.approx(frame['rare'].isna().mean(), abs=0.015)


def test_constant_empty_and_identical_columns_come_back_so(rng):
    amount = np.where(rng.random(400) < 0.3, 0, rng.lognormal(size=400))
    amount[:40] = np.nan
    label = rng.zipf(1.6, 400).astype(str)
    frame = pd.DataFrame({'amount': amount, 'label': label}).assign(
        same_amount=amount,
        same_label=label,
        seven=7,
        word='w',
        empty=np.nan,
        blank=None,
        never=pd.NaT,
    )
    rows = sample(fit(frame, training='hybrid'), 3000)

    assert rows['amount'].equals(rows['same_amount']) and rows['label'].equals(rows['same_label'])
    assert (rows['seven'] == 7).all() and (rows['word'] == 'w').all()
    assert rows[['empty', 'blank', 'never']].isna().all().all() and rows.dtypes.equals(frame.dtypes)


def test_zeros_tails_and_rare_arms_are_kept(rng):
    size = 20_000
    frame = pd.DataFrame(
        {
            'arm': rng.choice(list('abc'), size, p=[0.9, 0.09, 0.01]),
            'cost': (rng.random(size) > 0.89) * rng.lognormal(6, 1.5, size).round(2),
        }
    )
    synthesizer = fit(frame, [('arm', 'cost')])
    rows = sample(synthesizer, 200_000)
    arms = [synthesizer.sample_interventions({'arm': a}, 50_000)[TABLE]['cost'] for a in 'ab']

    assert distance(rows['arm'], frame['arm']) < 0.002
    assert (rows['cost'] == 0).mean() == pytest.approx((frame['cost'] == 0).mean(), abs=0.003)
    tails = [0.95, 0.99, 0.999]
    assert np.allclose(rows['cost'].quantile(tails), frame['cost'].quantile(tails), rtol=0.2)
    assert distance(*arms) < 0.02


def test_a_small_distant_cluster_is_kept(rng):
    values = np.where(rng.random(10_000) < 0.003, 50, 0) + rng.normal(size=10_000)
    rows = sample(fit(pd.DataFrame({'value': values})), 100_000)['value']

    assert rows.between(46, 54).mean() == pytest.approx((values > 40).mean(), rel=0.25)
    assert rows.between(10, 40).mean() < 0.0005


def test_every_dtype_comes_back(rng):
    size = 300
    gaps = rng.random(size) < 0.2

    def column(values, dtype):
        return pd.Series(values).astype(dtype).mask(gaps)

    grades = pd.CategoricalDtype(['low', 'middle', 'high', 'unused'], ordered=True)
    days = pd.Timestamp('2020-01-01') + pd.to_timedelta(rng.integers(0, 999, size), 'D')
    frame = pd.DataFrame(
        {
            'grade': column(rng.choice(grades.categories[:3], size), grades),
            'count': column(rng.integers(0, 900, size), 'Int64'),
            'share': column(rng.random(size), 'Float64'),
            'flag': column(rng.random(size) < 0.5, 'boolean'),
            'word': column(rng.choice(['p', 'q'], size), 'string'),
            'arrow_count': column(rng.integers(0, 900, size), 'int32[pyarrow]'),
            'arrow_share': column(rng.random(size), 'float64[pyarrow]'),
            'arrow_flag': column(rng.random(size) < 0.5, 'bool[pyarrow]'),
            'arrow_word': column(rng.choice(['p', 'q'], size), pd.ArrowDtype(pyarrow.string())),
            'arrow_time': column(days, 'timestamp[us][pyarrow]'),
            'arrow_day': column(days.date, 'date32[pyarrow]'),
            'single': column(rng.random(size), 'float32'),
            'coarse_time': column(days, 'datetime64[s]'),
        }
    ).assign(byte=rng.integers(0, 256, size).astype('uint8'))
    synthesizer = fit(frame)
    rows, filled = sample(synthesizer, 1000), synthesizer.impute(frame)
    given = synthesizer.sample_remaining_columns(frame[:20])[TABLE]

    assert rows.dtypes.equals(frame.dtypes) and filled.dtypes.equals(frame.dtypes)
    assert rows.drop(columns='byte').isna().mean().sub(gaps.mean()).abs().max() < 0.05
    assert 'unused' not in set(rows['grade']) and filled.notna().all().all()
    assert_frame_equal(filled[~gaps], frame[~gaps])
    assert_frame_equal(given, frame[:20])


def test_a_zoned_column_may_be_empty_in_training_or_in_a_question():
    seen = pd.Series(pd.date_range('2024-01-01', periods=60, tz='Asia/Tokyo'))
    frame = pd.DataFrame({'seen': seen, 'never': seen[:0].reindex(seen.index), 'x': seen.index})
    synthesizer = fit(frame)
    filled = synthesizer.impute(frame.assign(seen=frame['never']))

    assert sample(synthesizer, 10).dtypes.equals(frame.dtypes)
    assert filled['seen'].isin(seen).all() and filled['never'].isna().all()


def test_dates_keep_zone_format_and_resolution(rng):
    size = 500
    days = pd.Timestamp('2024-02-01') + pd.to_timedelta(rng.integers(0, 300, size), 'D')
    seconds = pd.Timestamp('1995-01-01') + pd.to_timedelta(rng.integers(0, 9.5e8, size), 's')
    frame = pd.DataFrame(
        {
            'midnight': days.tz_localize('Europe/Berlin').where(rng.random(size) > 0.1),
            'hourly': rng.choice(
                pd.date_range('2024-10-25', periods=100, freq='h', tz='Europe/Berlin'), size
            ),
            'second': seconds,
            'written': days.strftime('%d %b %Y'),
            'offset': seconds.strftime('%Y-%m-%d %H:%M:%S+0530'),
            'number': days.strftime('%Y%m%d').astype(int),
            'day': days.date,
        }
    )
    formats = {'written': '%d %b %Y', 'offset': '%Y-%m-%d %H:%M:%S%z', 'number': '%Y%m%d'}
    columns = {name: {'sdtype': 'datetime', 'datetime_format': f} for name, f in formats.items()}
    with pytest.warns(UserWarning, match="No 'datetime_format'"):
        synthesizer = fit(frame, metadata=describe(frame, day={'sdtype': 'datetime'}, **columns))
    rows = sample(synthesizer, 2000)

    assert rows.dtypes.equals(frame.dtypes)
    assert rows['midnight'].dropna().dt.hour.eq(0).all() and rows['midnight'].hasnans
    assert rows['hourly'].dt.minute.eq(0).all() and rows['hourly'].nunique() > 90
    assert (
        rows['second'].equals(rows['second'].dt.floor('s'))
        and rows['second'].dt.second.nunique() == 60
    )
    assert rows['offset'].str[:19].equals(rows['second'].astype(str))
    assert rows['offset'].str.endswith('+0530').all()
    assert rows['written'].equals(
        pd.to_datetime(rows['number'].astype(str)).dt.strftime('%d %b %Y')
    )
    assert type(rows['day'][0]) is datetime.date
    for spelling in ('05 Mar 2024', '2024-03-05', pd.Timestamp('2024-03-05')):
        given = synthesizer.sample_from_conditions([Condition({'written': spelling})])[TABLE]
        assert given['written'][0] == '05 Mar 2024'


def test_sorted_rows_and_an_odd_index_change_nothing(rng):
    cause = np.sort(rng.normal(size=3000))
    frame = pd.DataFrame({'x': cause, 'y': cause**2 + rng.normal(0, 0.3, 3000)})
    frame.index = rng.choice(['p', 'q', 'r'], 3000)
    untouched = frame.copy()
    rows = sample(fit(frame, [('x', 'y')]), 5000)

    assert_frame_equal(frame, untouched)
    assert (rows['y'] - rows['x'] ** 2).std() < 0.36


def test_detected_metadata_works(patients):
    frame = patients[:600].assign(treated=lambda rows: (rows['dose'] > 20).astype(int))
    metadata = Metadata.detect_from_dataframes({TABLE: frame})
    rows = sample(fit(frame, metadata=metadata), 500)

    metadata.validate_data({TABLE: rows})
    assert rows.dtypes.equals(frame.dtypes)


def test_a_small_table_is_not_memorised(patients):
    columns = ['age', 'dose', 'pressure', 'smoker', 'relapse']
    train, test = (patients[columns][start : start + 200].astype(float) for start in (0, 200))
    rows = sample(fit(patients[columns][:200], training='hybrid'), 3000).astype(float)

    def nearest(others):
        scaled = [((frame - train.mean()) / train.std()).to_numpy() for frame in (rows, others)]
        return np.linalg.norm(scaled[0][:, None] - scaled[1], axis=2).min(axis=1)

    assert (nearest(train) < nearest(test)).mean() < 0.58
    assert (nearest(train) == 0).sum() <= (nearest(test) == 0).sum() + 3


@pytest.mark.parametrize('graph', [None, {'income': ['disease']}, {'disease': ['income']}])
def test_a_rare_level_does_not_give_away_its_rows(graph, rng):
    frame = pd.DataFrame({'disease': rng.choice(['a', 'b'], 200), 'income': rng.normal(size=200)})
    frame.loc[:1] = [['rare', 9.0], ['rare', 9.1]]
    rows = sample(fit(frame, graph, min_subjects=1), 30_000)
    rare = rows[rows['disease'] == 'rare']

    assert len(rare) == pytest.approx(300, abs=80) and (rare['income'] > 6).mean() < 0.08


def test_too_many_columns_are_refused():
    frame = pd.DataFrame(np.zeros((2, 2001)))

    with pytest.raises(InvalidDataError, match='2,001 columns; the limit is 2,000'):
        fit(frame)


numbers = st.floats(-1e15, 1e15) | st.integers(-5, 5).map(float) | st.just(np.nan)
labels = st.text(max_size=3) | st.integers(2, 5) | st.booleans() | st.none()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(numbers, labels), min_size=1, max_size=60))
def test_decoding_undoes_encoding(cells):
    frame = pd.DataFrame(cells, columns=['number', 'label'], dtype=object).astype({'number': float})
    encoder = TableEncoder.fit(
        frame, {'number': ColumnSpec('number'), 'label': ColumnSpec('category')}
    )
    values = encoder.encode(frame)

    assert_frame_equal(encoder.decode(values), frame.mask(frame.isna(), np.nan))
    for column, row in zip(encoder.columns, values, strict=True):
        features = column.features(row, column.classify(row))
        assert features.shape == (column.num_features, len(frame)) and features.isfinite().all()
        assert column.classify(row).bincount().tolist() == column.class_counts.tolist()


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(numbers, labels, numbers), min_size=1, max_size=40))
def test_any_small_table_gives_rows_within_its_ranges(cells):
    frame = pd.DataFrame(cells, columns=list('abc'), dtype=object).astype({'a': float, 'c': float})
    rows = sample(fit(frame, training='hybrid', epochs=2, min_subjects=1), 50)

    assert rows['b'].dropna().isin(frame['b']).all()
    for name in 'ac':
        assert rows[name].dropna().between(frame[name].min(), frame[name].max()).all()
        assert frame[name].hasnans or not rows[name].hasnans
