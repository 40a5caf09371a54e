"""The exported file: what it holds, that it comes back whole, and which files are refused."""

import datetime
import hashlib
import io
import json
import pickle
import zipfile
from decimal import Decimal
from importlib.metadata import version
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from rdt.transformers import AnonymizedFaker, FloatFormatter, IndexGenerator
from sdv.cag import FixedCombinations, Inequality
from sdv.utils import load_synthesizer

import sdv_causal
from sdv_causal import CausalTGANSynthesizer
from sdv_causal.errors import ArchiveError
from sdv_causal.storage.archive import pack, unpack
from tests.helpers import TABLE, describe, fit, sample
from tests.synthesizer.test_constraints import Total

SIZE = 120


@pytest.fixture(scope='module')
def frame():
    rng = np.random.default_rng(0)
    pick, hours = rng.integers(3, size=SIZE), pd.to_timedelta(rng.integers(9000, size=SIZE), 'h')
    moments = pd.Timestamp('2024-01-01', tz='Europe/Berlin') + hours
    columns = {
        'id': np.arange(SIZE),
        'code': [f'c{n}' for n in range(SIZE)],
        'name': [f'n{n}' for n in range(SIZE)],
        'city': [f't{n}' for n in range(SIZE)],
        'band': pd.cut(pick, [-1, 0, 1, 2]),
        'pair': pd.array(np.array(['x', 'y', None])[pick], 'string[pyarrow]'),
        'mixed': np.array([1, 'one', datetime.date(2020, 1, 1)])[pick],
        'single': rng.normal(70, 9, SIZE).round(1).astype('float32'),
        'count': pd.array(rng.poisson(9, SIZE), 'Int16'),
        'zoned': moments,
        'later': (moments + pd.Timedelta(days=9)).tz_convert(ZoneInfo('Asia/Tokyo')),
        'written': moments.tz_convert('Asia/Tokyo').strftime('%Y-%m-%dT%H:%M%z'),
        'day': moments.date,
        7: pd.array(rng.random(SIZE), 'double[pyarrow]'),
    }
    return pd.DataFrame(columns).assign(twice=lambda table: 2 * table['count'] + pick)


@pytest.fixture(scope='module')
def fitted(frame):
    metadata = describe(
        frame,
        primary_key='id',
        code={'sdtype': 'id', 'regex_format': '[A-F]{4}'},
        name={'sdtype': 'name'},
        city={'sdtype': 'city'},
        written={'sdtype': 'datetime', 'datetime_format': '%Y-%m-%dT%H:%M%z'},
        day={'sdtype': 'datetime'},
    )
    synthesizer = CausalTGANSynthesizer(
        metadata, causal_graph=[('count', 'twice')], epochs=2, random_state=0, subject_column=False
    )
    synthesizer.add_constraints([FixedCombinations(['band', 'pair']), Inequality('count', 'twice')])
    synthesizer.auto_assign_transformers({TABLE: frame})
    city = AnonymizedFaker('address', 'city', locales=['de_DE'], cardinality_rule='match')
    synthesizer.update_transformers({'id': IndexGenerator(starting_value=5), 'city': city})
    synthesizer.fit({TABLE: frame})
    return synthesizer


@pytest.fixture(scope='module')
def exported(fitted, tmp_path_factory):
    fitted.reset_sampling()
    fitted.export(path := tmp_path_factory.mktemp('archive') / 'model.zip')
    return path


def test_it_is_json_and_arrays_with_checksums(exported):
    with zipfile.ZipFile(exported) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop('manifest.json'))

    assert (manifest['version'], manifest['package_version']) == (2, version('sdv-causal'))
    assert manifest['sha256'] == {k: hashlib.sha256(v).hexdigest() for k, v in members.items()}
    assert json.loads(members.pop('synthesizer.json'))['class'] == 'CausalTGANSynthesizer'
    assert all(np.load(io.BytesIO(each), allow_pickle=False).ndim for each in members.values())


def test_a_loaded_synthesizer_goes_on_as_the_first_does(fitted, frame, tmp_path, monkeypatch):
    sample(fitted, 7), sample(fitted, 3)
    fitted.export(tmp_path / 'model.zip')
    for name in ('load', 'loads', 'Unpickler'):
        monkeypatch.delattr(pickle, name)
    loaded = sdv_causal.load(tmp_path / 'model.zip')
    gappy = frame.dropna()[:9].assign(single=np.nan)
    questions = [
        lambda s: sample(s, 20),
        lambda s: s.impute(gappy),
        lambda s: s.sample_interventions({'count': 9}, 9, assume_unconfounded=True)[TABLE],
        lambda s: s.get_loss_values(),
        lambda s: s.reset_sampling() or sample(s, 5),
    ]

    for ask in questions:
        assert_frame_equal(ask(loaded), ask(fitted), check_exact=True)
    assert loaded.get_parameters() == fitted.get_parameters()
    assert loaded.get_info() == fitted.get_info()
    assert loaded.get_metadata().to_dict() == fitted.get_metadata().to_dict()
    assert repr(loaded.get_transformers()) == repr(fitted.get_transformers())


def test_a_loaded_synthesizer_exports_the_same_bytes_and_can_be_refitted(exported, frame, tmp_path):
    loaded = sdv_causal.load(exported)
    loaded.export(tmp_path / 'again.zip')
    expected = sample(loaded, 9)
    loaded.fit({TABLE: frame})

    assert (tmp_path / 'again.zip').read_bytes() == exported.read_bytes()
    assert_frame_equal(sample(loaded, 9), expected)


CELLS = st.one_of(
    st.none(),
    st.integers(),
    st.floats(allow_nan=False),
    st.text(),
    st.binary(),
    st.dates(),
    st.times(),
    st.timedeltas(),
    st.sampled_from(
        [
            *('$', Decimal('1.10'), UUID(int=7), np.float32(0.1), np.uint8(3), np.str_('a')),
            *(pd.Timestamp('2024-10-27 02:30+01:00'), pd.Timedelta(1), pd.Period('2020Q1')),
            datetime.datetime(2020, 6, 1, tzinfo=ZoneInfo('Europe/Oslo')),
            *map(pd.api.types.pandas_dtype, ['M8[s]', 'period[M]', 'utf8[pyarrow]', 'boolean']),
        ]
    ),
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.recursive(CELLS, lambda x: st.lists(x) | st.tuples(x, x) | st.dictionaries(CELLS, x)))
def test_plain_values_come_back_as_they_were(value):
    archive, foreign = pack(value)
    loaded = unpack(io.BytesIO(archive))

    assert not foreign and loaded == value and type(loaded) is type(value)


def rewrite(path, name, change, vouch=False):
    """Return the archive with one member changed, and perhaps its checksum too."""
    with zipfile.ZipFile(path) as archive:
        members = {each: archive.read(each) for each in archive.namelist()}
    members[name] = change(members.get(name))
    if vouch:
        manifest = json.loads(members['manifest.json'])
        manifest['sha256'][name] = hashlib.sha256(members[name]).hexdigest()
        members['manifest.json'] = json.dumps(manifest)
    with zipfile.ZipFile(buffer := io.BytesIO(), 'w', zipfile.ZIP_DEFLATED) as archive:
        for each, member in members.items():
            archive.writestr(each, member)
    return buffer.getvalue()


def swap(name, old, new, vouch=True):
    return lambda path: rewrite(path, name, lambda text: text.replace(old, new, 1), vouch)


def save_objects(_):
    np.save(buffer := io.BytesIO(), np.array([{}]))
    return buffer.getvalue()


FAULTS = {
    'empty': (lambda path: b'', 'damaged or truncated'),
    'truncated': (lambda path: path.read_bytes()[:-40], 'damaged or truncated'),
    'flipped': (lambda path: path.read_bytes().replace(b'twice', b'twine', 1), 'damaged'),
    'edited': (swap('synthesizer.json', b'twice', b'twine', False), 'checksum of synthesizer'),
    'extra': (lambda path: rewrite(path, 'run.py', lambda _: b''), 'not those that its manifest'),
    'newer': (swap('manifest.json', b'"version": 2', b'"version": 3', False), 'Upgrade sdv_causal'),
    'inflated': (lambda path: rewrite(path, 'int8.npy', lambda _: bytes(2**25), True), 'too large'),
    'objects': (lambda path: rewrite(path, 'int8.npy', save_objects, True), 'not numbers'),
    'class': (swap('synthesizer.json', b'CausalTGANSynthesizer', b'load'), 'holds a load'),
    'tag': (swap('synthesizer.json', b'"$": "array"', b'"$": "eval"'), 'damaged'),
    'faker': (swap('synthesizer.json', b'_name": "name"', b'_name": "__init__"'), 'private'),
    'path': (
        swap('synthesizer.json', b'"causal_graph": [', b'"causal_graph": "g", "x": ['),
        'another',
    ),
    'pickle': (lambda path: pickle.dumps(1), 'load_synthesizer'),
}


@pytest.mark.parametrize('fault', FAULTS)
def test_a_bad_file_is_refused(exported, tmp_path, fault):
    spoil, message = FAULTS[fault]
    (tmp_path / 'bad.zip').write_bytes(spoil(exported))

    with pytest.raises(ArchiveError, match=message):
        sdv_causal.load(tmp_path / 'bad.zip')


def test_a_failed_export_leaves_the_earlier_file(fitted, tmp_path, monkeypatch):
    def fill_the_disk(path, content):
        path.write_text('half')
        raise OSError('No space left on device')

    (path := tmp_path / 'model.zip').write_text('earlier')
    monkeypatch.setattr(Path, 'write_bytes', fill_the_disk)

    with pytest.raises(OSError, match='No space'):
        fitted.export(path)
    assert path.read_text() == 'earlier' and list(tmp_path.iterdir()) == [path]


@pytest.mark.filterwarnings('ignore:Unable to turn')
@pytest.mark.parametrize('part', ["custom transformer of column 'tax'", 'Total constraint'])
def test_code_goes_in_the_pickle_alone(rng, tmp_path, part):
    table = pd.DataFrame(rng.integers(100, size=(SIZE, 2)), columns=['price', 'tax'])
    table['total'] = table.sum(axis=1)
    synthesizer = CausalTGANSynthesizer(describe(table), epochs=1, random_state=0)
    if 'Total' in part:
        synthesizer.add_constraints([Total()])
    else:
        synthesizer.auto_assign_transformers({TABLE: table})
        synthesizer.update_transformers({'tax': FloatFormatter()})
    synthesizer.fit({TABLE: table})
    synthesizer.remark = 'mine'
    synthesizer.save(tmp_path / 'model.pkl')
    loaded = load_synthesizer(tmp_path / 'model.pkl')

    assert_frame_equal(sample(loaded, 20), sample(synthesizer, 20))
    assert loaded.remark == 'mine' and loaded.fit({TABLE: table}) is None
    with pytest.raises(ArchiveError, match=f'{part}.*call save'):
        synthesizer.export(tmp_path / 'model.zip')
    assert not (tmp_path / 'model.zip').exists()


def test_changes_for_the_next_fit_are_saved_beside_the_model(frame, tmp_path):
    table = frame[['count', 'twice']]
    synthesizer = fit(table, epochs=1)
    with pytest.warns(UserWarning, match='refit'):
        synthesizer.add_constraints([Inequality('count', 'twice')])
        synthesizer.preprocess({TABLE: table.astype(float)})
    synthesizer.export(tmp_path / 'model.zip')
    loaded = sdv_causal.load(tmp_path / 'model.zip')

    assert_frame_equal(sample(loaded, 20), sample(synthesizer, 20))
    assert [type(each) for each in loaded.get_constraints()] == [Inequality]
