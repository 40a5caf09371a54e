"""Values that one person holds are planted in every kind of column, and then looked for."""

import numpy as np
import pandas as pd
import pytest
from rdt.transformers import ClusterBasedNormalizer, UniformEncoder, UnixTimestampEncoder
from sdv.cag import FixedCombinations, FixedIncrements, Inequality, OneHotEncoding, Range
from sdv.evaluation import run_diagnostic
from sdv.metadata import Metadata
from sdv.sampling import Condition

import sdv_causal
from sdv_causal import CausalTGANSynthesizer, OneOf
from tests.helpers import TABLE, describe, find_stored, fit, sample

SIZE = 400
PLANTED = {
    'illness': ['kuru', 'yaws', 'yaws', 'yaws', 'yaws'],
    'ward': ['leprosarium'],
    'grade': ['beyond measure'],
    'store': ['S-77123'],
    'city': ['Ulthar'],
    'postcode': [918273],
    'payout': [123456.78, 234567.89, 345678.91, 456789.12, 567891.23, 678912.34],
    'income': [9876543.21, 8765432.19, -765432.18],
    'salary': [987_654_000],
    'seen': [pd.Timestamp('1931-07-19 03:14:15'), pd.Timestamp('2071-02-03 04:05:06')],
    'born': ['17/03/1899'],
    'low': [-54321.09],
    'high': [76543.21],
}
NAMING = ['key', 'account', 'email', 'note', 'passport']
TYPES = dict.fromkeys(['key', 'email', 'note', 'ward', 'city'], 'category')
GRADES = ['poor', 'fair', 'good', 'beyond measure']


@pytest.fixture(scope='module')
def table():
    rng = np.random.default_rng(0)
    numbers, city = rng.choice(10**8, (5, SIZE), replace=False), rng.integers(6, size=SIZE)
    low, plan = rng.normal(50, 10, SIZE).round(2), rng.integers(2, size=SIZE)
    days = pd.Timestamp('1980') + pd.to_timedelta(rng.integers(9000, size=SIZE), 'D')
    frame = pd.DataFrame(
        {
            'key': [f'K{n}' for n in numbers[0]],
            'account': [f'A-{n}' for n in numbers[1]],
            'email': [f'p{n}@example.org' for n in numbers[2]],
            'note': [f'seen on ward {n}' for n in numbers[3]],
            'passport': 10**9 + numbers[4],
            'illness': rng.choice(['flu', 'gout'], SIZE).astype(object),
            'ward': rng.choice(['east', 'west'], SIZE).astype(object),
            'grade': rng.choice(GRADES[:3], SIZE).astype(object),
            'store': rng.choice(['S-1', 'S-2', 'S-3'], SIZE).astype(object),
            'country': [f'country {code % 2}' for code in city],
            'city': [f'city {code}' for code in city],
            'postcode': rng.choice([1001, 1002], SIZE),
            'payout': 0.0,
            'income': rng.lognormal(10, 1, SIZE).round(2),
            'salary': 1000 * rng.integers(20, 200, SIZE),
            'seen': pd.Timestamp('2020') + pd.to_timedelta(rng.integers(10**8, size=SIZE), 's'),
            'born': days.strftime('%d/%m/%Y'),
            'low': low,
            'middle': (low + rng.uniform(1, 5, SIZE)).round(2),
            'high': (low + rng.uniform(6, 20, SIZE)).round(2),
            'plan_a': plan,
            'plan_b': 1 - plan,
        }
    )
    for name, values in PLANTED.items():
        frame.loc[rng.choice(SIZE - 2, len(values), replace=False), name] = values
    frame.loc[frame['city'] == 'city 0', 'country'] = 'country 0'
    frame.loc[frame.index[frame['city'] == 'city 0'][0], 'country'] = 'country 1'
    frame.loc[SIZE - 1, 'account'] = frame.loc[SIZE - 2, 'account']
    frame.loc[7, ['account', 'email']] = None
    return frame


@pytest.fixture(scope='module')
def fitted(table):
    metadata = Metadata.detect_from_dataframes({TABLE: table}, infer_keys=None)
    described = {
        **dict.fromkeys(['key', 'account', 'store'], {'sdtype': 'id'}),
        **dict.fromkeys(
            ['note', 'country', 'city', 'postcode', 'passport'], {'sdtype': 'categorical'}
        ),
        'grade': {'sdtype': 'ordinal', 'range_values': GRADES},
        'note': {'sdtype': 'categorical', 'range_values': list(table['note'])},
        'payout': {'sdtype': 'numerical', 'range_max': table['payout'].max()},
    }
    entries = metadata.to_dict()
    entries['tables'][TABLE]['columns'].update(described)
    entries['tables'][TABLE]['primary_key'] = 'key'
    constraints = [
        Range('low', 'middle', 'high'),
        Inequality('low', 'high'),
        FixedIncrements('salary', 1000),
        FixedCombinations(['country', 'city']),
        OneHotEncoding(['plan_a', 'plan_b']),
    ]
    metadata = Metadata.load_from_dict(entries)
    with pytest.warns(UserWarning, match='min_subjects=5') as caught:
        synthesizer = fit(table.astype(TYPES), metadata=metadata, constraints=constraints, epochs=3)
    return synthesizer, [str(each.message) for each in caught if 'withheld' in str(each.message)]


@pytest.fixture
def synthesizer(fitted):
    fitted[0].reset_sampling()
    return fitted[0]


def list_secrets(table):
    return {**PLANTED, **{name: table[name].dropna().tolist() for name in NAMING}}


@pytest.mark.parametrize('method', ['export', 'save'])
def test_no_file_holds_them(synthesizer, table, tmp_path, method):
    getattr(synthesizer, method)(path := tmp_path / 'model')
    secrets = list_secrets(table)
    secrets['extremes'] = [*table['income'].nlargest(4), *table['seen'].nsmallest(4)]
    secrets['born as a number'] = [pd.Timestamp('1899-03-17')]

    assert {
        name: found for name, each in secrets.items() if (found := find_stored(path, each))
    } == {}
    assert find_stored(path, ['gout', 'city 3', 1001]) == ['gout', 'city 3', 1001]


def test_without_the_rule_the_same_search_finds_them(table, tmp_path):
    frame = table[['illness', 'postcode', 'payout', 'income', 'seen']]
    metadata = describe(frame, postcode={'sdtype': 'categorical'})
    fit(frame, metadata=metadata, min_subjects=1, epochs=1).export(tmp_path / 'model')

    assert all(find_stored(tmp_path / 'model', PLANTED[name]) for name in frame)


def test_no_sample_holds_them(synthesizer, table):
    rows = sample(synthesizer, 2000)
    found = {name for name, each in list_secrets(table).items() if rows[name].isin(each).any()}

    assert len(rows) == 2000 and found == set()
    assert set(rows['store']) == {'S-1', 'S-2', 'S-3'}
    assert list(rows['ward'].cat.categories) == ['east', 'west']
    assert rows.query('city == "city 0"')['country'].eq('country 0').all()
    for name in ('income', 'seen', 'high'):
        assert rows[name].isin([rows[name].min(), rows[name].max()]).mean() < 0.005


def test_one_notice_gives_the_columns_and_shares_but_no_value(fitted):
    (notice,) = fitted[1]

    assert "'illness' (1.25% of rows)" in notice and "'note' (100% of rows)" in notice
    assert "('country', 'city') (0.5% of rows)" in notice and 'kuru' not in notice


@pytest.mark.filterwarnings('ignore')
def test_the_own_metadata_marks_what_is_made_up_and_passes_the_diagnostic(synthesizer, table):
    metadata, rows = synthesizer.get_metadata(), sample(synthesizer, 500)
    columns = metadata.to_dict()['tables'][TABLE]['columns']
    real = table.astype(TYPES)
    report = run_diagnostic({TABLE: real}, {TABLE: rows}, metadata, constraints=[], verbose=False)

    assert {name for name in columns if columns[name].get('pii')} == set(NAMING) - {'key'}
    assert report.get_score() == 1 and 'kuru' not in str(columns)


def test_the_users_own_rows_keep_them(synthesizer, table, tmp_path):
    synthesizer.export(tmp_path / 'model')
    table = table[table.isin(PLANTED).any(axis=1)]
    loaded, gappy = sdv_causal.load(tmp_path / 'model'), table.assign(plan_a=np.nan)
    filled = loaded.impute(gappy)
    known = table[['illness', 'country', 'city', 'income', 'payout']]

    pd.testing.assert_frame_equal(filled, table, check_dtype=False)
    completed = loaded.sample_remaining_columns(known)[TABLE]
    assert completed[known.columns].astype(object).equals(known.astype(object))
    lost = loaded.impute(table.query('city == "Ulthar"').assign(country=None))
    assert list(lost['city']) == ['Ulthar'] and lost['country'].notna().all()


def test_a_row_beyond_the_bounds_is_completed_beyond_them(table):
    frame = table[['middle', 'high']].query('high < 1000')
    last = frame.nlargest(2, 'middle').assign(middle=frame['high'].max(), high=np.nan)
    filled = fit(frame, constraints=[Inequality('middle', 'high')]).impute(last)

    assert filled['middle'].equals(last['middle']) and filled.eval('middle <= high').all()


@pytest.mark.parametrize('value', ['kuru', OneOf(['flu', 'kuru'])])
def test_a_condition_on_one_is_refused(synthesizer, value):
    with pytest.raises(ValueError, match="level 'kuru'.*min_subjects"):
        synthesizer.sample_from_conditions([Condition({'illness': value})])


def test_causal_questions_keep_a_given_rare_level_and_refuse_a_new_one(table):
    frame = table[['illness', 'ward', 'income', 'low']]
    graph = {'income': ['illness', 'low'], 'ward': ['low']}
    synthesizer = fit(frame, graph, epochs=2, complete_graph=False)
    same = {'low': lambda low: low, 'illness': lambda illness: illness}
    cured = {'illness': lambda illness: illness.replace('kuru', 'flu')}
    rows = synthesizer.sample_counterfactuals(frame, cured)[TABLE]

    assert synthesizer.sample_counterfactuals(frame, same)[TABLE].equals(frame)
    assert rows['illness'].equals(frame['illness'].replace('kuru', 'flu'))
    with pytest.raises(ValueError, match="level 'kuru'.*min_subjects"):
        synthesizer.sample_interventions({'illness': 'kuru'}, 5)


@pytest.mark.filterwarnings('ignore:Replacing the default')
def test_a_custom_transformer_is_shown_no_rare_level_or_extreme(table, tmp_path):
    frame, secrets = table[['illness', 'income', 'born']], ['kuru', *PLANTED['income']]
    born = {'sdtype': 'datetime', 'datetime_format': '%d/%m/%Y'}
    synthesizer = CausalTGANSynthesizer(describe(frame, born=born), epochs=1, random_state=0)
    synthesizer.auto_assign_transformers({TABLE: frame})
    synthesizer.update_transformers(
        {
            'illness': UniformEncoder(),
            'income': ClusterBasedNormalizer(True, True, max_clusters=2),
            'born': UnixTimestampEncoder(datetime_format='%d/%m/%Y', enforce_min_max_values=True),
        }
    )
    synthesizer.fit({TABLE: frame})
    synthesizer.save(tmp_path / 'model')
    rows = sample(synthesizer, 2000)

    assert set(rows['illness']) == {'flu', 'gout'} and rows['born'].str[-4:].min() == '1980'
    assert rows['income'].between(0, frame['income'].nlargest(5).min()).all()
    assert find_stored(tmp_path / 'model', [*secrets, 'gout']) == ['gout']


@pytest.mark.filterwarnings('ignore:You are saving')
def test_a_synthesizer_that_is_not_fitted_saves_no_detected_values(table, tmp_path):
    frame = table[['illness', 'income']]
    synthesizer = CausalTGANSynthesizer(Metadata.detect_from_dataframes({TABLE: frame}))
    synthesizer.save(tmp_path / 'new')
    synthesizer.preprocess({TABLE: frame.astype({'illness': 'category'})})
    synthesizer.save(tmp_path / 'prepared')

    for name in ('new', 'prepared'):
        assert find_stored(tmp_path / name, ['kuru', *PLANTED['income']]) == []


def test_made_up_values_do_not_depend_on_the_real_ones(table):
    frame = table[['email', 'income']]
    other = frame.assign(email=frame['email'].str.upper())
    metadata = describe(frame, email={'sdtype': 'email'})
    first, second = (sample(fit(f, metadata=metadata, epochs=1), 9) for f in (frame, other))

    assert first['email'].equals(second['email'])


def test_a_sparse_category_of_rare_values_stays_empty(table):
    frame = table[['income']].assign(remark=pd.Series(['odd', 'strange'], [3, 4]))
    synthesizer = fit(frame, [('remark', 'income')], epochs=1)

    assert sample(synthesizer, 1000)['remark'].isna().all()
    assert (
        synthesizer.sample_counterfactuals(frame, {'income': 30_000})[TABLE]['remark'][3] == 'odd'
    )


def test_what_would_leave_too_little_is_refused(table):
    with pytest.raises(ValueError, match='about 12 subjects.*lower min_subjects'):
        fit(table[['illness', 'income']][:12])
    with pytest.raises(ValueError, match="No level of column 'note'.*min_subjects"):
        fit(table[['note', 'income']], [('note', 'income')])
    letters = np.random.default_rng(0).choice(list('abcdefghijklmnopqrst'), (500, 3))
    with pytest.raises(ValueError, match='In 100% of the rows, fewer than min_subjects=5'):
        fit(
            pd.DataFrame(letters, columns=list('uvw')), constraints=[FixedCombinations(list('uvw'))]
        )
    assert len(sample(fit(table[['illness', 'income']][:12], min_subjects=1, epochs=1), 5)) == 5
