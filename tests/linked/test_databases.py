"""A database keeps its keys, its counts and the agreement between its tables."""

import numpy as np
import pandas as pd
import pytest
from sdv.errors import InvalidDataError, SynthesizerInputError
from sdv.utils import load_synthesizer

import sdv_causal
from sdv_causal import CausalMultiTableSynthesizer
from tests.helpers import find_stored
from tests.linked.helpers import describe_database

LINKS = [
    ('patients', 'town', 'towns'),
    ('visits', 'patient', 'patients'),
    ('visits', 'doctor', 'doctors'),
    ('labs', 'visit', 'visits'),
    ('cards', 'id', 'patients'),
    ('friends', 'a', 'patients'),
    ('friends', 'b', 'patients'),
]


def make_hospital(size=300):
    rng = np.random.default_rng(0)
    towns = pd.DataFrame({'id': ['x', 'y', 'z'], 'height': [0.0, 10.0, 30.0]})
    doctors = pd.DataFrame({'id': 7000 + np.arange(40), 'fee': rng.uniform(50, 150, 40).round(6)})
    homes = rng.integers(0, 3, size)
    patients = pd.DataFrame(
        {
            'id': [f'real-{number}' for number in range(size)],
            'town': towns['id'].to_numpy()[homes],
            'age': (towns['height'].to_numpy()[homes] + rng.normal(35, 9, size)).round(6),
            'joined': pd.Timestamp('2020-01-01') + pd.to_timedelta(rng.integers(0, 900, size), 'D'),
        }
    )
    owners = np.arange(size).repeat(rng.poisson(patients['age'] ** 2 / 700))
    seen, count = rng.integers(0, 40, len(owners)), len(owners)
    waits = pd.to_timedelta(rng.integers(0, 200, count), 'D')
    visits = pd.DataFrame(
        {
            'id': np.arange(count),
            'patient': patients['id'].to_numpy()[owners],
            'doctor': pd.Series(7000 + seen, dtype='Int64').mask(rng.random(count) < 0.2),
            'day': patients['joined'].to_numpy()[owners] + waits,
            'bill': doctors['fee'].to_numpy()[seen] + rng.normal(0, 5, count),
            'mood': rng.normal(0, 2, size)[owners] + rng.normal(size=count),
            'note': np.where(owners == np.bincount(owners).argmax(), 'only-one-had', 'usual'),
        }
    )
    tested = np.arange(count).repeat(rng.integers(0, 3, count))
    labs = pd.DataFrame({'visit': pd.array(tested, dtype='Int64')})
    labs['level'] = patients['age'].to_numpy()[owners][tested] + rng.normal(0, 5, len(labs))
    labs.loc[rng.random(len(labs)) < 0.1, 'visit'] = pd.NA
    cards = patients.loc[patients['age'] + rng.normal(0, 8, size) > 45, ['id']].assign(kind='gold')
    pairs = pd.DataFrame(rng.choice(patients['id'], (300, 2)), columns=['a', 'b'])
    friends = pairs.query('a != b').drop_duplicates()
    names = 'towns', 'doctors', 'patients', 'visits', 'labs', 'cards', 'friends'
    return dict(zip(names, (towns, doctors, patients, visits, labs, cards, friends), strict=True))


def make_synthesizer(tables, **options):
    options = {'lookup_tables': ['towns'], 'random_state': 0, **options}
    return CausalMultiTableSynthesizer(describe_database(tables, LINKS), **options)


def join(tables, child, key, parent):
    return tables[child].merge(tables[parent], left_on=key, right_on='id', suffixes=('_', ''))


@pytest.fixture(scope='module')
def real():
    return make_hospital()


@pytest.fixture(scope='module')
def hospital(real):
    synthesizer = make_synthesizer(real)
    with pytest.warns(UserWarning) as caught:
        synthesizer.fit(real)
    assert any("subject table is 'visits'" in str(each.message) for each in caught)
    return synthesizer


@pytest.fixture(scope='module')
def drawn(hospital):
    return hospital.sample(900, 'patients')


def test_keys_are_new_and_unique_and_none_is_an_orphan(real, drawn):
    for child, key, parent in LINKS:
        assert drawn[child][key].dropna().isin(drawn[parent]['id']).all()
    for name, frame in drawn.items():
        assert list(frame) == list(real[name]) and ('id' not in frame or frame['id'].is_unique)
    assert len(drawn['patients']) == 900 and drawn['towns'].equals(real['towns'])
    assert not drawn['patients']['id'].isin(real['patients']['id']).any()
    assert not drawn['friends'].duplicated().any() and drawn['friends'].eval('a != b').all()


def test_sizes_and_null_keys_follow_the_real_ones(real, drawn):
    for name in 'visits', 'labs', 'cards', 'friends':
        assert len(drawn[name]) == pytest.approx(3 * len(real[name]), rel=0.15)
    assert drawn['visits']['doctor'].isna().mean() == pytest.approx(0.2, abs=0.05)
    assert drawn['labs']['visit'].isna().mean() == pytest.approx(0.1, abs=0.03)


def measure_agreement(tables):
    patients, visits = tables['patients'], join(tables, 'visits', 'patient', 'patients')
    counts = patients['id'].map(visits['patient'].value_counts()).fillna(0)
    labs = tables['labs'].merge(visits, left_on='visit', right_on='id_')
    billed, housed = (
        join(tables, 'visits', 'doctor', 'doctors'),
        join(tables, 'patients', 'town', 'towns'),
    )
    return {
        'count': counts.corr(patients['age']),
        'childless': (counts == 0).mean(),
        'siblings': visits['mood'].corr(visits.groupby('patient')['mood'].shift()),
        'grandparent': labs['level'].corr(labs['age']),
        'second parent': billed['bill'].corr(billed['fee']),
        'lookup': housed['age'].corr(housed['height']),
        'one to one': (join(tables, 'cards', 'id', 'patients')['age'] > 45).mean(),
    }


def test_rows_agree_with_parents_grandparents_and_siblings(real, drawn):
    assert measure_agreement(drawn) == pytest.approx(measure_agreement(real), abs=0.12)


def test_visits_are_in_order_and_follow_the_patients_date(drawn):
    visits = join(drawn, 'visits', 'patient', 'patients')

    assert (visits['day'] >= visits['joined']).all()
    assert visits.groupby('patient')['day'].is_monotonic_increasing.all()


def test_children_do_not_make_a_parents_value_common(real, hospital, drawn, tmp_path):
    hospital.export(tmp_path / 'model.zip')
    secrets = ['real-', 'only-one-had', *real['patients']['age'], *real['doctors']['fee']]

    assert find_stored(tmp_path / 'model.zip', secrets) == []
    assert sdv_causal.load(tmp_path / 'model.zip').get_subject_table() == 'visits'
    assert set(drawn['visits']['note']) == {'usual'}


def test_a_saved_synthesizer_gives_the_same_database(hospital, tmp_path):
    hospital.reset_sampling()
    hospital.save(tmp_path / 'model')
    ours, theirs = (
        each.sample_scale(0.01) for each in (hospital, load_synthesizer(tmp_path / 'model'))
    )

    assert all(ours[name].equals(theirs[name]) for name in ours)


def test_bad_input_names_the_table_the_column_and_the_cure(real):
    orphans = real | {'labs': real['labs'].assign(visit=-1)}
    with pytest.raises(InvalidDataError, match="'labs'.*'visit'.*drop_unknown_references"):
        make_synthesizer(real).fit(orphans)
    with pytest.raises(InvalidDataError, match="'doctors'.*'id' is repeated.*key of its own"):
        make_synthesizer(real).fit(real | {'doctors': real['doctors'].assign(id=1)})
    with pytest.raises(ValueError, match=r"'towns' has 3 rows.*lookup_tables=\['towns'\]"):
        make_synthesizer(real, lookup_tables=[]).fit(real)
    with pytest.raises(SynthesizerInputError, match="'visits' would publish real keys"):
        make_synthesizer(real, lookup_tables=['visits'])
