"""Visits joined to patients: samples hold made-up patients, each with visits of their own."""

import warnings

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sdv.cag import Inequality
from sdv.errors import SynthesizerInputError

import sdv_causal
from sdv_causal import CausalTGANSynthesizer
from sdv_causal.distributed import fit_dask, sample_dask
from tests.helpers import TABLE, describe, distance, find_stored, fit, sample

FIXED = ['email', 'born', 'district', 'treated', 'score', 'ceiling']
GRAPH = {
    'born': [],
    'district': [],
    'score': ['treated'],
    'ceiling': ['score'],
    'pressure': ['score'],
}
COLUMNS = {'record': {'sdtype': 'id'}, 'email': {'sdtype': 'email'}}


def simulate(num_patients):
    """The first patient alone lives on the island, and comes 30 times."""
    rng = np.random.default_rng(0)
    numbers, treated = (
        rng.choice(10**8, num_patients, replace=False),
        rng.random(num_patients) < 0.5,
    )
    score = (10 * treated + rng.normal(50, 5, num_patients)).round(2)
    patients = pd.DataFrame(
        {
            'record': [f'R{number}' for number in numbers],
            'email': [f'p{number}@example.org' for number in numbers],
            'born': pd.Timestamp('1940')
            + pd.to_timedelta(rng.integers(23_000, size=num_patients), 'D'),
            'district': ['island', *rng.choice(list('ABCDEF'), num_patients - 1)],
            'treated': treated,
            'score': score,
            'ceiling': (score + rng.uniform(1, 9, num_patients)).round(2),
        }
    )
    visits = patients.loc[patients.index.repeat([30, *1 + rng.poisson(4, num_patients - 1)])]
    visits = visits.assign(pressure=(2 * visits['score'] + rng.normal(0, 5, len(visits))).round())
    return visits.sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.fixture(scope='module')
def visits():
    return simulate(300)


@pytest.fixture(scope='module')
def _synthesizer(visits):
    metadata, rule = describe(visits, GRAPH, **COLUMNS), Inequality('score', 'ceiling')
    with pytest.warns(UserWarning, match='about 300 subjects.*subject_column=False'):
        return fit(visits, metadata=metadata, constraints=[rule], complete_graph=False)


@pytest.fixture
def synthesizer(_synthesizer):
    _synthesizer.reset_sampling()
    return _synthesizer


def assert_has_new_subjects(rows, visits):
    patients = rows.groupby('record')
    assert (patients[FIXED].nunique() == 1).all(axis=None)
    assert distance(patients.size(), visits.groupby('record').size()) < 0.1
    assert patients['pressure'].std().mean() == pytest.approx(4.7, abs=1)
    assert (rows['score'] <= rows['ceiling']).all() and 'island' not in set(rows['district'])
    assert not rows['record'].isin(visits['record']).any()
    assert not rows['email'].isin(visits['email']).any()
    assert len(rows.merge(visits[['born', 'score']].drop_duplicates())) < 0.005 * len(rows)


@pytest.mark.parametrize('batch_size', [None, 97])
def test_a_sample_has_made_up_subjects(synthesizer, visits, batch_size):
    rows = synthesizer.sample(2000, batch_size=batch_size)[TABLE]

    assert len(rows) == 2000
    assert_has_new_subjects(rows, visits)


def test_small_batches_do_not_cut_subjects_short(synthesizer):
    rows = synthesizer.sample(100, batch_size=2)[TABLE]

    assert len(rows) == 100 and rows['record'].nunique() < 35
    assert [len(sample(synthesizer, size)) for size in (0, 1, 3)] == [0, 1, 3]


def test_what_is_fixed_responds_once_to_an_intervention(synthesizer, visits):
    rows = synthesizer.sample_interventions({'treated': True}, 3000)[TABLE]
    lots = {'treated': lambda column: np.random.default_rng(0).random(len(column)) < 0.5}

    assert_has_new_subjects(rows, visits)
    assert rows['pressure'].mean() == pytest.approx(120, abs=2.5)
    assert_has_new_subjects(synthesizer.sample_interventions(lots, 3000)[TABLE], visits)


def test_partitions_have_subjects_of_their_own(synthesizer, visits):
    assert_has_new_subjects(sample_dask(synthesizer, 3000, 1000).compute(scheduler='sync'), visits)


def test_a_file_holds_no_patient_and_resumes_the_stream(synthesizer, visits, tmp_path):
    sample(synthesizer, 30)
    synthesizer.export(path := tmp_path / 'model.zip')
    patients = visits.drop_duplicates('record')

    assert find_stored(path, ['island', *patients['record'], *patients['email']]) == []
    assert len(find_stored(path, patients['born'])) <= 2  # a bound may fall on one by chance
    assert_frame_equal(sample(sdv_causal.load(path), 40), sample(synthesizer, 40))


def test_subjects_are_found_without_their_id(visits):
    frame = visits[['born', 'district', 'treated', 'pressure']]
    with pytest.warns(UserWarning, match='repeat together'):
        rows = sample(fit(frame), 4000)

    assert len(rows.merge(frame.drop(columns='pressure').drop_duplicates())) < 0.015 * len(rows)
    assert rows.groupby('born').size().mean() == pytest.approx(5, abs=1)


@pytest.mark.parametrize('named_by', ['subject_column', 'sequence_key'])
def test_a_named_subject_needs_no_notice(visits, named_by):
    frame = visits[['score', 'pressure']].assign(
        number=7_000_000 + pd.factorize(visits['record'])[0]
    )
    metadata, options = describe(frame), {'subject_column': 'number'}
    if named_by == 'sequence_key':
        metadata, options = describe(frame, number={'sdtype': 'id'}), {}
        metadata.set_sequence_key('number')
    with warnings.catch_warnings():
        warnings.filterwarnings('error', '.*subjects')
        rows = sample(fit(frame, metadata=metadata, epochs=1, **options), 300)

    assert not rows['number'].isin(frame['number']).any() and rows['number'].dtype == 'int64'
    assert rows.groupby('number')['score'].nunique().eq(1).all() and rows['number'].nunique() < 90


def test_independent_rows_still_give_away_no_id(visits):
    frame = visits[['record', 'pressure']]
    metadata = describe(frame, record={'sdtype': 'id'})
    rows = sample(fit(frame, metadata=metadata, subject_column=False, epochs=1), 300)

    assert rows['record'].is_unique and not rows['record'].isin(frame['record']).any()


def test_an_id_that_the_graph_names_is_a_category(rng):
    sites = [f'site {n}' for n in range(120)]
    frame = pd.DataFrame({'site': ['lone', *sites * 6], 'y': rng.normal(size=721)})
    metadata = describe(frame, [('site', 'y')], site={'sdtype': 'id'})

    assert set(sample(fit(frame, metadata=metadata, epochs=1), 5000)['site']) == set(sites)


def test_subjects_follow_processed_rows_that_are_reordered(visits):
    frame = visits[['record', 'score', 'pressure']]
    metadata = describe(frame, record={'sdtype': 'id'})
    synthesizer = CausalTGANSynthesizer(metadata, subject_column='record', epochs=1, random_state=0)
    processed = synthesizer.preprocess({TABLE: frame})[TABLE]
    synthesizer.fit_processed_data({TABLE: processed.sort_values('pressure')})

    assert distance(sample(synthesizer, 3000)['score'], frame['score']) < 0.1
    with pytest.raises(SynthesizerInputError, match='Keep that column'):
        synthesizer.fit_processed_data({TABLE: processed[['score', 'pressure']]})


@pytest.mark.parametrize('kept', [['record', 'email'], []])
def test_dask_finds_subjects_that_are_spread_over_partitions(kept, tmp_path):
    table = simulate(8000)[[*kept, 'born', 'district', 'treated', 'score', 'pressure']]
    metadata = describe(table, **{name: COLUMNS[name] for name in kept})
    synthesizer = CausalTGANSynthesizer(metadata, training='likelihood', epochs=2, random_state=0)
    with dask.config.set(scheduler='sync'), pytest.warns(UserWarning, match='subjects'):
        fit_dask(synthesizer, dd.from_pandas(table, npartitions=10), training_rows=2000)
    synthesizer.export(tmp_path / 'model.zip')
    rows = sample(synthesizer, 3000)

    assert find_stored(tmp_path / 'model.zip', ['island']) == []
    assert 'island' not in set(rows['district'])
    assert rows.groupby([*kept, 'born', 'score']).ngroups < 2000


@pytest.mark.parametrize(
    'options', [{'subject_column': 'nobody'}, {'subject_column': True}, {'min_subjects': 0}]
)
def test_a_bad_argument_is_named(visits, options):
    with pytest.raises(SynthesizerInputError, match=f'{next(iter(options))} is'):
        CausalTGANSynthesizer(describe(visits), **options)
