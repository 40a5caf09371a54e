"""A saved balancer answers as before, and is plain data with no training rows."""

import json
import pickletools
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sdv.utils import load_synthesizer

FIXTURES = Path(__file__).parent / 'fixtures'
ROW_METHODS = ('predict_effects', 'get_weights', 'transform')


@pytest.mark.parametrize('method', ['weighted', 'represented'])
def test_a_saved_balancer_answers_alike_and_holds_no_rows(method, request, study, tmp_path):
    balancer, rows = request.getfixturevalue(method), study.data
    balancer.save(tmp_path / 'balancer.pkl')
    loaded = load_synthesizer(tmp_path / 'balancer.pkl')
    assert loaded.estimate_effect() == balancer.estimate_effect()
    for name in ROW_METHODS:
        assert getattr(loaded, name)(rows).equals(getattr(balancer, name)(rows))
    assert loaded.get_balance_plot() == balancer.get_balance_plot()
    assert loaded.get_overlap_plot() == balancer.get_overlap_plot()
    assert loaded.sample(50)['study'].equals(balancer.sample(50)['study'])

    saved = (tmp_path / 'balancer.pkl').read_bytes()
    texts = [text for _, text, _ in pickletools.genops(saved) if isinstance(text, str)]
    modules = ('sklearn', 'torch', 'sdv_causal.balancing', 'sdv_causal.scm')
    assert not [text for text in texts if text.startswith(modules)]
    for name in ('income', 'outcome'):
        values = rows[name].to_numpy()
        assert np.mean([value.tobytes() in saved for value in values[:300]]) < 0.05


@pytest.mark.parametrize('stem', ['weights_v1', 'representation_v1'])
def test_a_stored_balancer_gives_its_stored_answers(stem):
    loaded = load_synthesizer(FIXTURES / f'{stem}.pkl')
    answers = json.loads((FIXTURES / f'{stem}.json').read_text())
    trial = pd.DataFrame(answers['trial'])

    effect = asdict(loaded.estimate_effect())
    assert {name: effect[name] for name in answers['effect']} == {
        name: pytest.approx(value) for name, value in answers['effect'].items()
    }
    assert loaded.get_balance()['SMD After'].abs().max() < 0.1 and loaded.get_overlap_plot().data
    with pytest.raises(ValueError, match='saved in format 1.*Fit it again'):
        loaded.get_sensitivity()
    pd.testing.assert_frame_equal(loaded.sample(len(trial))['study'], trial, atol=0.01, rtol=0.01)
    for name in ROW_METHODS:
        np.testing.assert_allclose(getattr(loaded, name)(trial.dropna()), answers[name], atol=0.01)
