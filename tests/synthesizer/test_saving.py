import pickletools
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sdv.utils import load_synthesizer

import sdv_causal
from sdv_causal.storage import archive
from tests.helpers import TABLE, find_stored, sample

FIXTURES = Path(__file__).parent / 'fixtures'


def test_a_fresh_process_resumes_the_stream(hotel, tmp_path):
    sample(hotel, 5)
    hotel.save(tmp_path / 'model.pkl')
    script = (
        'from sdv.utils import load_synthesizer;'
        f"load_synthesizer('model.pkl').sample(20)[{TABLE!r}].to_pickle('rows.pkl')"
    )
    subprocess.run(
        [sys.executable, '-W', 'error::UserWarning', '-c', script], cwd=tmp_path, check=True
    )

    assert_frame_equal(pd.read_pickle(tmp_path / 'rows.pkl'), sample(hotel, 20))


def test_the_pickle_is_the_archive_and_the_name_of_a_class(hotel, guests, tmp_path):
    hotel.save(tmp_path / 'model.pkl')
    hotel.export(tmp_path / 'model.zip')
    pickled, exported = ((tmp_path / name).read_bytes() for name in ('model.pkl', 'model.zip'))
    texts = {text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)}

    assert exported in pickled and len(pickled) < len(exported) + 200
    assert texts == {
        type(hotel).__module__,
        type(hotel).__name__,
        'archive',
        'foreign',
        'attributes',
    }
    assert find_stored(tmp_path / 'model.pkl', [*guests['email'], *guests['booking']]) == []
    assert len(find_stored(tmp_path / 'model.pkl', guests['rate'])) < 20
    assert_frame_equal(sample(sdv_causal.load(tmp_path / 'model.zip'), 20), sample(hotel, 20))


def test_a_failed_save_leaves_the_earlier_file(hotel, tmp_path, monkeypatch):
    path = tmp_path / 'model.pkl'
    hotel.save(path)
    earlier = path.read_bytes()
    monkeypatch.setattr(hotel, 'cannot_be_pickled', threading.Lock(), raising=False)

    with pytest.raises(TypeError, match='pickle'):
        hotel.save(path)
    assert path.read_bytes() == earlier and list(tmp_path.iterdir()) == [path]


def test_a_newer_format_is_refused(hotel, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, 'FORMAT_VERSION', archive.FORMAT_VERSION + 1)
        hotel.save(tmp_path / 'model.pkl')

    with pytest.raises(ValueError, match='Upgrade sdv_causal'):
        load_synthesizer(tmp_path / 'model.pkl')


def test_an_unfitted_synthesizer_can_be_saved_and_fitted_later(
    make, guests, describe_guests, tmp_path
):
    with pytest.warns(UserWarning, match='not yet been fitted'):
        make(describe_guests()).save(tmp_path / 'model.pkl')
    loaded = load_synthesizer(tmp_path / 'model.pkl')
    loaded.fit({TABLE: guests})

    assert len(sample(loaded, 3)) == 3


def test_the_stored_fixture_opens_whole():
    loaded = load_synthesizer(FIXTURES / 'causal_tgan_v1.pkl')
    expected = pd.read_csv(FIXTURES / 'causal_tgan_v1.csv', parse_dates=['admitted'])

    assert_frame_equal(sample(loaded, len(expected)), expected, rtol=1e-3)
    assert loaded.get_causal_graph().has_edge('dose', 'pressure')
    assert loaded.sample_interventions({'dose': 20}, 5)['patients']['dose'].eq(20).all()


def test_the_stored_fixture_answers_every_query_and_can_be_fitted_again():
    loaded = load_synthesizer(FIXTURES / 'causal_tgan_v1.pkl')
    rows = sample(loaded, 300)

    assert len(loaded.sample_counterfactuals(rows, {'dose': 20})['patients']) == 300
    assert len(loaded.sample_without_edges([('dose', 'pressure')], 5)['patients']) == 5
    with pytest.warns(UserWarning, match='fit added 1: age -> dose'):
        loaded.fit({'patients': rows.assign(dose=rows['dose'] + rows['age'] / 2)})


def test_the_stored_fixture_with_corrections_opens_whole():
    loaded = load_synthesizer(FIXTURES / 'corrected_v1.pkl')

    assert_frame_equal(sample(loaded, 10), pd.read_csv(FIXTURES / 'corrected_v1.csv'), rtol=1e-3)


@pytest.mark.parametrize('stem', ['constrained_v1', 'custom_v1'])
def test_a_stored_synthesizer_goes_on_from_the_middle_of_its_stream(stem, tmp_path):
    loaded, expected = (
        load_synthesizer(FIXTURES / f'{stem}.pkl'),
        pd.read_csv(FIXTURES / f'{stem}.csv'),
    )
    loaded.save(tmp_path / 'again.pkl')
    again = load_synthesizer(tmp_path / 'again.pkl')

    assert loaded.get_parameters()['min_subjects'] == again.min_subjects == 1
    assert_frame_equal(sample(loaded, 10), expected, rtol=1e-3)
    # Format 1 does not say how many emails were made up, but it does for keys.
    assert_frame_equal(sample(again, 10).drop(columns='email'), expected.drop(columns='email'))
    assert 'Ulthar' in set(sample(again, 1000)['city']) and len(again.get_constraints()) == 2


@pytest.mark.parametrize('stem', ['causal_tgan_v1', 'corrected_v1', 'constrained_v1'])
def test_a_stored_synthesizer_is_exported_with_a_warning(stem, tmp_path):
    stored = load_synthesizer(FIXTURES / f'{stem}.pkl')
    with pytest.warns(UserWarning, match='min_subjects=1.*refit'):
        stored.export(tmp_path / 'model.zip')
    loaded = sdv_causal.load(tmp_path / 'model.zip')
    for each in (stored, loaded):
        each.reset_sampling()

    assert_frame_equal(sample(loaded, 30), sample(stored, 30))
    assert set(loaded.get_causal_graph().edges) == set(stored.get_causal_graph().edges)
    assert find_stored(tmp_path / 'model.zip', ['real7@example.org']) == []
