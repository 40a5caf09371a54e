import datetime
import importlib
import os
import platform
import re
import resource
import signal
import sys
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rdt.transformers import AnonymizedFaker, IndexGenerator
from sdv.cag import Inequality, ProgrammableConstraint
from sdv.errors import SamplingError

from sdv_causal import CausalTGANSynthesizer, CGANBalancer
from sdv_causal.distributed import sample_dask
from sdv_causal.distributed.memory import reusing_memory
from sdv_causal.errors import UnsupportedQueryError
from sdv_causal.single_table.partitioned import numbering
from tests.helpers import TABLE, describe, distance, fit, sample

KEYS = ['id', 'text', 'code', 'serial', 'email', 'ssn']


@pytest.fixture(scope='module')
def accounts():
    rng, size = np.random.default_rng(0), 1000
    dose = rng.integers(10, 60, size)
    return pd.DataFrame(
        {
            'id': np.arange(size, dtype='int16'),
            'dose': dose,
            'level': (dose + 3 * rng.exponential(size=size) + 0.1).round(1),
            'alive': rng.choice(np.array([True, False, None]), size),
            'day': [datetime.date(2020, 1, day) for day in rng.integers(1, 29, size)],
            'ward': pd.Categorical(rng.choice(['a', 'b'], size), ['a', 'b', 'unused']),
        }
    )


@pytest.fixture(scope='module')
def fitted(accounts):
    graph = [('dose', 'level'), ('day', 'alive'), ('day', 'ward')]
    metadata = describe(accounts, graph, 'id', day={'sdtype': 'datetime'})
    rule = Inequality('dose', 'level', strict_boundaries=True)
    return fit(accounts, metadata=metadata, constraints=[rule], epochs=5)


@pytest.fixture(scope='module')
def keyed():
    texts = [f'k{number}' for number in range(50)]
    frame = pd.DataFrame(dict.fromkeys([*KEYS, 'name'], texts))
    frame = frame.assign(id=range(50), serial=range(50), x=np.arange(50.0))
    metadata = describe(
        frame,
        primary_key='id',
        text={'sdtype': 'id'},
        code={'sdtype': 'id', 'regex_format': r'[A-C]{2}-\d{3}'},
        serial={'sdtype': 'id', 'regex_format': r'[1-9]\d{0,8}'},
        email={'sdtype': 'email'},
        ssn={'sdtype': 'ssn'},
        name={'sdtype': 'name'},
    )
    metadata.add_alternate_keys(KEYS[1:])
    return fit(frame, metadata=metadata, epochs=1)


def test_rows_reach_parquet_with_their_types_and_constraints(client, fitted, tmp_path):
    lazy = sample_dask(fitted, 40_001, 10_000)
    assert lazy.npartitions == 5
    lazy.to_parquet(tmp_path, write_index=False)
    rows = pd.read_parquet(tmp_path)
    assert list(rows.id) == list(range(40_001))  # more than int16 holds
    assert (rows.dose < rows.level).all()
    assert set(rows.alive.dropna()) == {True, False}
    assert rows.alive.isna().mean() == pytest.approx(1 / 3, abs=0.05)
    assert isinstance(rows.day[0], datetime.date)
    assert list(rows.ward.cat.categories) == ['a', 'b', 'unused']
    assert distance(rows.level, sample(fitted, 10_000).level) < 0.025


def test_partitions_are_independent(fitted):
    levels = sample_dask(fitted, 12_000, 3000).compute().level.to_numpy().reshape(4, -1)
    assert np.abs(np.corrcoef(levels) - np.eye(4)).max() < 0.07


def test_rows_depend_on_the_seed_and_not_on_the_workers(client, fitted, keyed):
    for synthesizer in (fitted, keyed):
        lazy = sample_dask(synthesizer, 600, 100)
        on_two = lazy.compute()
        one = next(iter(client.nthreads()))
        pd.testing.assert_frame_equal(client.compute(lazy, workers=[one]).result(), on_two)
        sample(synthesizer, 10)
        again = sample_dask(synthesizer, 600, 100).compute(scheduler='threads', num_workers=4)
        pd.testing.assert_frame_equal(again, on_two)
        assert not sample_dask(synthesizer, 600, 100, random_state=1).compute().equals(on_two)


def test_the_synthesizer_keeps_its_own_stream(keyed):
    keyed.reset_sampling()
    expected = sample(keyed, 20)
    keyed.reset_sampling()
    sample_dask(keyed, 20).compute()
    pd.testing.assert_frame_equal(sample(keyed, 20), expected)


def test_keys_are_unique_across_partitions_and_extensions(client, keyed):
    first, more = sample_dask(keyed, 800, 200), sample_dask(keyed, 1200, 400, first_row=800)
    rows = dd.concat([first, more]).compute()
    assert (rows[KEYS].nunique() == 2000).all()
    assert rows.id.dtype == rows.serial.dtype == 'int64'
    formats = {
        'text': 'sdv-id-[a-zA-Z]{6}',
        'code': r'[A-C]{2}-\d{3}',
        'email': r'\w+@example\.\w+',
        'ssn': r'\d{3}-\d\d-\d{4}',
    }
    for name, regex in formats.items():
        assert rows[name].str.fullmatch(regex).all()
    assert rows.name.nunique() > 1900


def test_a_late_partition_needs_no_earlier_keys(fitted):
    lazy = sample_dask(fitted, 10, first_row=10**15)
    assert list(lazy.compute().id) == list(range(10**15, 10**15 + 10))


def test_a_regex_without_room_is_refused_at_once(keyed):
    with pytest.raises(ValueError, match="column 'code' has room for 9,000 keys"):
        sample_dask(keyed, 9001)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(
        st.sampled_from([r'\d', '[a-c]{1,3}', '[aab]+', '-', r'(x\w){2}', '[é0-2]?', '.', r'\d*']),
        max_size=4,
    )
)
def test_spelt_keys_are_distinct_and_match_their_regex(pieces):
    regex = '^' + ''.join(pieces) + '[a-c]{1,6}$'
    keys = numbering.spell(np.arange(700), numbering.find_alphabets('key', regex, 700))
    assert len(set(keys)) == 700
    assert all(re.fullmatch(regex, key) for key in keys)


def test_generators_chosen_by_the_user():
    frame = pd.DataFrame({'id': list('abcdef'), 'city': list('xyzxyz'), 'x': np.arange(6.0)})
    metadata = describe(frame, primary_key='id', city={'sdtype': 'city'})

    def fit_with(rule):
        synthesizer = CausalTGANSynthesizer(metadata, epochs=1, random_state=0, min_subjects=1)
        synthesizer.auto_assign_transformers({TABLE: frame})
        city = AnonymizedFaker('address', 'city', cardinality_rule=rule)
        synthesizer.update_transformers({'id': IndexGenerator('p', 7), 'city': city})
        synthesizer.fit({TABLE: frame})
        return synthesizer

    rows = sample_dask(fit_with('match'), 30, 10).compute()
    assert list(rows.id) == [f'p{number}' for number in range(7, 37)]
    assert rows.city.nunique() == 3
    with pytest.raises(ValueError, match="'city' has cardinality_rule='scale'"):
        sample_dask(fit_with('scale'), 30)


def test_interventions(client, fitted):
    rows = sample_dask(fitted, 4000, 1000, {'dose': 20}).compute()
    assert (rows.dose == 20).all() and (rows.level > 20).all() and rows.id.is_unique
    assert rows.level.mean() == pytest.approx(23.1, abs=0.6)
    natural = sample_dask(fitted, 4000, 1000).compute()
    halved = sample_dask(fitted, 4000, 1000, {'dose': lambda dose: dose / 2 + 10}).compute()
    assert list(halved.dose) == list(natural.dose / 2 + 10)


def test_bad_questions_fail_before_any_worker_starts(accounts, fitted):
    with pytest.raises(UnsupportedQueryError, match='outside its observed range'):
        sample_dask(fitted, 10, interventions={'dose': 500})
    with pytest.raises(ValueError, match="function for 'dose' is random or reads other rows"):
        sample_dask(fitted, 100, interventions={'dose': lambda dose: dose.clip(dose.mean())})
    with pytest.raises(ValueError, match='partition_rows is 0; it must be an integer from 1 up'):
        sample_dask(fitted, 10, 0)
    with pytest.raises(ValueError, match='num_rows is 1.5'):
        sample_dask(fitted, 1.5)
    with pytest.raises(SamplingError, match='not been fitted'):
        sample_dask(CausalTGANSynthesizer(describe(accounts)), 10)


class Even(ProgrammableConstraint):
    _is_single_table = True
    table_name = TABLE

    def get_updated_metadata(self, metadata):
        return metadata

    def transform(self, data):
        return data

    def reverse_transform(self, data):
        return data

    def is_valid(self, data):
        return {TABLE: (data[TABLE].x + data[TABLE].y) % 2 == 0}


def test_a_table_is_never_short_of_rows(rng):
    x = rng.integers(10_000, size=300)
    frame = pd.DataFrame({'x': x, 'y': 2 * rng.integers(10_000, size=300) + x % 2})
    synthesizer = fit(frame, {'x': [], 'y': []}, constraints=[Even()], epochs=1)
    rows = sample_dask(synthesizer, 500, 200).compute()
    assert len(rows) == 500 and not ((rows.x + rows.y) % 2).any()
    with pytest.raises(ValueError, match='rows could be made to keep.*Raise max_tries_per_batch'):
        sample_dask(synthesizer, 500, max_tries_per_batch=1)


@pytest.mark.skipif(platform.libc_ver()[0] != 'glibc', reason='the thresholds belong to glibc')
def test_a_worker_reuses_memory_only_while_it_draws(client):
    def count_page_faults():
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        for _ in range(20):
            [np.ones(250_000) for _ in range(10)]
        return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

    def count_inside_and_after():
        with reusing_memory():
            inside = count_page_faults()
        return inside, count_page_faults()

    inside, after = client.submit(count_inside_and_after).result()
    assert 3 * inside < after


def test_no_rows(fitted, accounts):
    rows = sample_dask(fitted, 0).compute()
    assert rows.empty and list(rows) == list(accounts)


def test_a_balancer_samples_its_trial(rng):
    x = rng.normal(size=300)
    treated = (rng.random(300) < 0.3 + 0.1 * np.tanh(x)).astype(int)
    frame = pd.DataFrame({'x': x, 'treated': treated, 'y': x + treated + rng.normal(size=300)})
    balancer = CGANBalancer(describe(frame), 'treated', random_state=0, iterations=5)
    balancer.fit({TABLE: frame})
    assert sample_dask(balancer, 4000, 2000).treated.mean().compute() == pytest.approx(
        0.5, abs=0.04
    )
    with pytest.raises(TypeError, match='Interventions need a CausalTGANSynthesizer'):
        sample_dask(balancer, 10, interventions={'treated': 1})


def test_without_dask_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, 'dask', None)
    monkeypatch.delitem(sys.modules, 'sdv_causal.distributed')
    with pytest.raises(ModuleNotFoundError, match=re.escape("pip install 'sdv-causal[dask]'")):
        importlib.import_module('sdv_causal.distributed')


def test_a_killed_worker_loses_and_repeats_no_row(client, fitted, tmp_path):
    marker = str(tmp_path / 'killed')

    def die_once(rows):
        if rows.index[0] == 6000 and not os.path.exists(marker):
            Path(marker).write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return rows

    workers = set(client.run(os.getpid).values())
    lazy = sample_dask(fitted, 12_000, 1000)
    lazy.map_partitions(die_once, meta=lazy).to_parquet(tmp_path / 'rows', write_index=False)
    assert int(Path(marker).read_text()) in workers
    written = pd.read_parquet(tmp_path / 'rows').sort_values('id', ignore_index=True)
    pd.testing.assert_frame_equal(written, lazy.compute(scheduler='sync'))


def test_overlap_is_judged_once_before_any_partition(rng):
    x = rng.normal(size=2000)
    frame = pd.DataFrame({'x': x, 'y': rng.normal(size=2000)})
    frame['common'] = (x > -1.6) & (rng.random(2000) < 0.5)
    frame['narrow'] = (x > 0) & (rng.random(2000) < 0.5)
    synthesizer = fit(frame, {'common': 'x', 'narrow': 'x', 'y': ['common', 'narrow']}, epochs=1)

    with pytest.raises(ValueError, match="near their new value of 'narrow'"):
        sample_dask(synthesizer, 5, interventions={'narrow': True})
    rows = sample_dask(synthesizer, 5, interventions={'narrow': True}, extrapolate=True).compute()
    assert rows['narrow'].all()
    # 5% of the rows lack support, which is a third or more of some partition of three rows.
    rows = sample_dask(synthesizer, 90, 3, {'common': lambda common: common | True}).compute()
    assert rows['common'].all()
