"""Finding the rows that are about one subject, on tables whose subjects are known."""

import causaldata
import numpy as np
import pandas as pd
import pytest

from sdv_causal.privacy.subjects import find_subjects
from sdv_causal.tables import infer_table_metadata
from tests.metrics.worlds import draw_visits

pytestmark = pytest.mark.filterwarnings('error')
DETAILS = ('record', 'born', 'district', 'diagnosis')


def find(table, subject_column=None, **sdtypes):
    metadata = infer_table_metadata(table)
    metadata['columns'] |= {name: {'sdtype': sdtype} for name, sdtype in sdtypes.items()}
    return find_subjects(table, metadata, subject_column)


@pytest.mark.parametrize('sdtype', ['id', 'ssn', 'unknown'])
def test_an_id_or_pii_column_that_repeats(sdtype):
    visits = draw_visits()
    found = find(visits, record=sdtype)
    assert (found.codes == pd.factorize(visits['record'])[0]).all()
    assert (found.columns, found.fixed_columns, found.count) == (('record',), DETAILS, 300)
    assert visits.iloc[found.first_rows].equals(visits.drop_duplicates('record'))
    assert "about 300 subjects: column 'record' repeats" in found.reason


@pytest.mark.parametrize(('num_people', 'visits'), [(25, 4), (30, 60), (300, 2), (30_000, 4)])
def test_a_block_of_details_with_no_id(num_people, visits):
    for seed in range(3):
        rows = draw_visits(num_people, visits, seed).drop(columns='record')
        found = find(rows)
        assert found.fixed_columns == DETAILS[1:]
        assert found.count == pytest.approx(len(rows[list(DETAILS[1:])].drop_duplicates()), abs=1)


def test_a_block_of_text_dates_or_of_a_measure():
    visits = draw_visits().drop(columns='record')
    assert find(visits.assign(born=visits['born'].astype(str)), born='datetime').count == 300
    measured = visits.assign(born=visits['born'].astype(int) / 1e17)
    assert find(measured).count == 300


def test_a_typo_leaves_a_column_fixed_and_a_rare_flag_is_not():
    visits = draw_visits().assign(fell=lambda rows: np.arange(len(rows)) % 100 == 0)
    visits.iloc[:3, 2] = 'typo'
    assert find(visits, record='id').fixed_columns == DETAILS


def test_the_patient_is_chosen_over_the_doctor_and_over_the_stay():
    visits = draw_visits()
    rng = np.random.default_rng(0)
    stay = visits['record'] + rng.choice(list('abc'), len(visits))
    visits = visits.assign(doctor=rng.integers(400, size=len(visits)), stay=stay, ward=stay.str[-1])
    assert find(visits, record='id', doctor='id', stay='id').columns == ('record',)
    assert find(visits.drop(columns=['record', 'stay']), doctor='id').count == 300


def test_heavily_duplicated_rows_are_subjects_and_stray_ones_are_not():
    people = draw_visits(400, visits=1)
    assert find(pd.concat([people] * 3)).count == 400
    assert find(pd.concat([people, people[:4]]), record='id') is None


@pytest.mark.parametrize('num_rows', [300, 3000])
@pytest.mark.parametrize('seed', range(5))
def test_ordinary_repeats_raise_no_alarm(num_rows, seed):
    rng = np.random.default_rng(seed)
    day = pd.Series(rng.choice(pd.bdate_range('2020', periods=num_rows // 4), num_rows))
    price, city = rng.integers(100, 400, num_rows) / 10, rng.integers(80, size=num_rows)
    count = rng.integers(1, 9, num_rows)
    table = pd.DataFrame(
        {
            'store_id': rng.integers(num_rows // 100 + 10, size=num_rows),
            'state': rng.integers(50, size=num_rows),
            'first_name': rng.integers(200, size=num_rows),
            'city': city.astype(str),
            'country': (city // 8).astype(str),
            'day': day,
            'weekday': day.dt.day_name(),
            'day_of_month': day.dt.day,
            'month': day.dt.month,
            'price': price,
            'tax': price * 0.2,
            'bracket': (price // 10).astype(str),
            'count': count,
            'total': price * count,
            'refund': np.where(rng.random(num_rows) < 0.9, 0, price),
        }
    )
    assert find(table, store_id='id', state='state', first_name='first_name') is None


@pytest.mark.parametrize('num_rows', [400, 1000, 1629])
def test_the_prices_of_a_state_do_not_make_it_a_subject(num_rows):
    assert find(causaldata.nhefs.load_pandas().data.sample(num_rows, random_state=0)) is None


def test_a_named_column_is_taken_as_it_is_and_a_blank_id_stands_alone():
    table = pd.DataFrame({'who': ['a', None, 'b', 'a', ' ', None, ' '], 'x': range(7)})
    found = find(table, 'who')
    assert (list(found.codes), found.is_detected) == ([0, 1, 2, 0, 3, 4, 5], False)
    metadata = infer_table_metadata(table) | {'sequence_key': 'who'}
    assert find_subjects(table, metadata).count == 6
    assert find_subjects(table, metadata, 'x').count == 7
    assert find_subjects(table, metadata, False) is None
    assert find(table[:0]) is None


@pytest.mark.parametrize(
    ('named', 'error', 'message'),
    [
        ('whom', ValueError, r"`subject_column` is 'whom', .* Choose from \['who', 'x'\]"),
        ('who', ValueError, "Column 'who' is the `subject_column`, but it is blank in every row"),
        (['who', 'x'], TypeError, 'must be the name of one column'),
        (True, TypeError, 'must be the name of one column'),
    ],
)
def test_a_faulty_name_is_refused(named, error, message):
    with pytest.raises(error, match=message):
        find(pd.DataFrame({'who': [None, ''], 'x': [1, 2]}), named)
