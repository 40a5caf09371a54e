"""Questions about what never happened to rows like these are refused, and no others."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sdv.utils import load_synthesizer

from sdv_causal.errors import UnsupportedQueryError
from tests.helpers import TABLE, fit

TRIANGLE = [('x', 't'), ('x', 'y'), ('t', 'y')]


def fit_study(x, t, graph=TRIANGLE):
    noise = np.random.default_rng(1).normal(size=len(t))
    frame = pd.DataFrame({'x': x, 't': t, 'y': noise})
    return fit(frame, graph, epochs=1), frame


def is_answered(query, *arguments, **options):
    try:
        query(*arguments, **options)
    except UnsupportedQueryError as error:
        assert 'extrapolate=True' in str(error)
        return False
    return True


@pytest.fixture(scope='module', params=[[False, True], [0, 1], [0.0, 2.5], ['pill', 'surgery']])
def study(request):
    """Rows with x under -0.3 never get the second treatment."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    is_treated = (x > -0.3) & (rng.random(1000) < 0.6)
    return *fit_study(x, np.array(request.param)[is_treated.astype(int)]), *request.param


def test_a_treatment_that_a_group_never_got_is_refused_by_name(study):
    synthesizer, _, usual, new = study
    message = r"for [34]\d% of the rows.*'t'.*parents \['x'\].*x is -\d.* to -0\.[23].*a function"

    for num_rows in 1, 3000:
        with pytest.raises(UnsupportedQueryError, match=message):
            synthesizer.sample_interventions({'t': new}, num_rows)
    assert not is_answered(synthesizer.sample_interventions, {'t': lambda t: new}, 300)
    assert is_answered(synthesizer.sample_interventions, {'t': new}, 10, extrapolate=True)
    assert is_answered(synthesizer.sample_interventions, {'t': usual}, 10)


def test_counterfactuals_are_judged_on_their_own_rows(study):
    synthesizer, frame, _, new = study
    ask, eligible = synthesizer.sample_counterfactuals, frame['x'] > -0.3

    assert not is_answered(ask, frame, {'t': new})
    assert not is_answered(ask, frame.nsmallest(1, 'x'), {'t': new})
    assert is_answered(ask, frame, {'t': new}, extrapolate=True)
    assert is_answered(ask, frame[eligible], {'t': new})
    assert is_answered(ask, frame, {'t': lambda t: t.mask(eligible, new)})
    assert is_answered(ask, frame.assign(t=new), {'t': new})  # nothing changes


def test_parents_are_judged_as_the_intervention_leaves_them(study):
    synthesizer, _, _, new = study

    assert is_answered(synthesizer.sample_interventions, {'x': 1, 't': new}, 10)
    assert not is_answered(synthesizer.sample_interventions, {'x': -1, 't': new}, 10)


def test_a_saved_model_refuses_without_holding_rows(study, tmp_path):
    synthesizer, frame, _, new = study
    synthesizer.save(tmp_path / 'model.pkl')
    content = (tmp_path / 'model.pkl').read_bytes()
    loaded = load_synthesizer(tmp_path / 'model.pkl')

    assert not is_answered(loaded.sample_interventions, {'t': new}, 10)
    assert np.mean([np.float64(x).tobytes() in content for x in frame['x']]) < 0.02
    assert b'single_table.queries' not in content  # plain data, which names no class


def test_a_dose_is_judged_by_its_distance_within_the_group(rng):
    ward = rng.choice(['low', 'high'], 1000)
    synthesizer, _ = fit_study(ward, 4.5 * (ward == 'high') + rng.normal(size=1000))
    ask = synthesizer.sample_interventions

    assert is_answered(ask, {'t': 2.25}, 10)
    assert is_answered(ask, {'t': lambda t: t.clip(1, 3.5)}, 500)
    assert not is_answered(ask, {'t': lambda t: 4.5 - t}, 500)
    with pytest.raises(UnsupportedQueryError, match='x is low'):
        ask({'t': 5.5}, 10)


def test_a_rule_on_a_sum_of_parents_is_found(rng):
    frame = pd.DataFrame(rng.normal(size=(1000, 6)), columns=list('abcdey'))
    frame['t'] = (frame[list('abcde')].sum(axis=1) > 0) & (rng.random(1000) < 0.6)
    synthesizer = fit(frame, {'t': list('abcde'), 'y': list('abcdet')}, epochs=1)

    assert not is_answered(synthesizer.sample_interventions, {'t': True}, 10)


@pytest.mark.parametrize('seed', range(3))
@pytest.mark.parametrize('world', ['small sites', 'rare', 'unusual', 'small group'])
def test_what_is_merely_unusual_is_answered(world, seed):
    rng = np.random.default_rng(seed)
    x, site = rng.normal(size=1500), rng.integers(250, size=1500)
    chance = {
        'small sites': expit(x[site] - 1.5),
        'rare': expit(x / 2 - 4),
        'unusual': np.where(x > -0.5, 0.5, 0.03),
        'small group': 0.5 * (x > -1.7),
    }[world]
    cause = site.astype(str) if world == 'small sites' else x
    synthesizer, _ = fit_study(cause, rng.random(1500) < chance)

    assert is_answered(synthesizer.sample_interventions, {'t': True}, 10)


def test_the_clinics_unusual_doses_are_answered(clinic):
    for dose in 15, 30:
        assert is_answered(clinic.sample_interventions, {'dose': dose}, 10)
    assert not is_answered(clinic.sample_interventions, {'dose': 55}, 10)


@pytest.fixture(scope='module')
def copies():
    """``a`` and ``b`` nearly copy ``z``, and ``c`` nearly copies ``w``."""
    rng = np.random.default_rng(0)
    z, w, *noise = rng.normal(size=(8, 1500))
    frame = pd.DataFrame({'z': z, 'w': w, 'a': z + noise[0] / 9, 'b': z + noise[1] / 9})
    frame = frame.assign(c=w + noise[2] / 9, ab=noise[3], ac=noise[4], wc=noise[5])
    parents = {'a': 'z', 'b': 'z', 'c': 'w', 'ab': ['a', 'b'], 'ac': ['a', 'c'], 'wc': ['w', 'c']}
    return fit(frame, parents, epochs=1)


@pytest.mark.parametrize(
    ('edges', 'is_supported'),
    [
        ([('a', 'ab')], False),
        ([('c', 'wc')], False),
        ([('w', 'wc')], False),
        ([('w', 'c')], False),
        ([('a', 'ac')], True),
        ([('a', 'ab'), ('b', 'ab')], True),
        ([('w', 'c'), ('w', 'wc')], False),
        ([('z', 'a')], False),
    ],
)
def test_removing_an_edge_needs_the_parents_to_have_met(copies, edges, is_supported):
    assert is_answered(copies.sample_without_edges, edges, 10) == is_supported
    assert len(copies.sample_without_edges(edges, 10, extrapolate=True)[TABLE]) == 10
