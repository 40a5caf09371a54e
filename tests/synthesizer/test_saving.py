import pickletools
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sdv.utils import load_synthesizer

from sdv_causal.scm import storage
from tests.helpers import TABLE, sample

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


def test_the_file_holds_plain_data_and_no_training_rows(hotel, guests, tmp_path):
    hotel.save(tmp_path / 'model.pkl')
    content = (tmp_path / 'model.pkl').read_bytes()
    texts = {text for _, text, _ in pickletools.genops(content) if isinstance(text, str)}

    assert not any(text.startswith(('torch', 'sklearn', 'sdv_causal.scm')) for text in texts)
    assert texts.isdisjoint(guests['email']) and texts.isdisjoint(guests['booking'])
    found = [np.float64(rate).tobytes() in content for rate in guests['rate']]
    assert np.mean(found) < 0.05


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
        patch.setattr(storage, 'FORMAT_VERSION', storage.FORMAT_VERSION + 1)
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
