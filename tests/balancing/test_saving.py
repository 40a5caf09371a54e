"""A saved balancer answers as before, and is plain data with no training rows."""

import json
import pickletools
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sdv.utils import load_synthesizer

from sdv_causal import load
from tests.helpers import find_stored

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


def test_what_few_subjects_hold_is_adjusted_for_but_neither_saved_nor_sampled(fit, rng, tmp_path):
    ward = np.append(np.repeat(np.arange(60), 4), rng.integers(60, 63, 240))
    level = rng.normal(size=63)[ward]
    rows = pd.DataFrame({'ward': [f'ward-{number}-x' for number in ward]})
    rows['treated'] = np.tile([0, 1, 0, 1], 120) | np.tile([1, 0, 0, 0], 120) & (level > 0)
    rows['income'] = rng.lognormal(10, 1, 480).round(2)
    rows['payout'] = np.append([123456.78, 98765.43], np.zeros(478))
    rows['scan'] = np.where(rng.random(480) < 0.2, np.nan, rng.normal(50, 9, 480).round(4))
    rows['outcome'] = (3 * level + rng.normal(size=480)).round(5)
    with pytest.warns(UserWarning, match='ward'):
        balancer = fit(rows, sdtypes={'ward': 'categorical', 'payout': 'numerical'})
    effect = balancer.estimate_effect()
    assert effect.ci_low < 0 < effect.ci_high < 0.45

    balancer.export(tmp_path / 'balancer.zip')
    rare = [*rows['ward'][:240:4], *rows['payout'][:2], *rows['scan'].dropna()]
    rare += [*rows['income'], *rows['outcome']]
    assert find_stored(tmp_path / 'balancer.zip', rare) == []
    loaded = load(tmp_path / 'balancer.zip')
    assert not loaded.sample(2000)['study'].isin(rare[:62]).any(axis=None)
    assert loaded.get_weights(rows).equals(balancer.get_weights(rows))
    groups = loaded.estimate_subgroup_effects(rows.assign(odd=ward % 2), 'odd')
    assert (groups['ci_low'] < 0).all() and (groups['ci_high'] < 0.7).all()
