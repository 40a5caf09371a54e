"""Plans flow forwards in time and down to child tables, or are refused."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.linked.plans import FEEDBACK, PLANS, simulate
from sdv_causal import CausalMultiTableSynthesizer
from sdv_causal.errors import CausalGraphError, UnsupportedQueryError
from tests.linked.helpers import describe_database, fit_sequences


@pytest.fixture(scope='module')
def ward():
    return fit_sequences(simulate(2000, 0, steps=4), 'visit', ['age'], FEEDBACK)


@pytest.mark.parametrize(
    'plan, value',
    [
        ('always', 1),
        ('alternate', [0, 1, 0, 1]),
        ('if ill', lambda rows: 1 * (rows['illness'] > 0)),
    ],
)
def test_a_plan_is_right_under_treatment_confounder_feedback(ward, plan, value):
    drawn = ward.sample_interventions({'dose': value}, 8000)['rows']
    truth = simulate(50_000, 1, PLANS[plan], steps=4)
    ours, expected = (rows.groupby('visit')['pain'].mean() for rows in (drawn, truth))

    assert (ours - expected).abs().max() < 0.1 * truth['pain'].std()


def test_a_rule_reads_the_past_but_not_its_own_effects(ward):
    def rule(rows):
        assert 'pain' not in rows and {'age', 'illness', 'pain[t-1]', 'step'} <= set(rows)
        return 1 * (rows['pain[t-1]'] > 0)

    rows = ward.sample_interventions({'dose': rule}, 200)['rows']

    assert rows['dose'].eq(rows.groupby('id')['pain'].shift() > 0).all()


def test_a_forecast_follows_a_plan(ward):
    past = simulate(2000, 2, steps=2)
    on, off = (ward.continue_sequences(past, 1, {'dose': dose})['rows'] for dose in (1, 0))

    assert on['pain'].mean() - off['pain'].mean() == pytest.approx(-0.7, abs=0.15)


def test_questions_beyond_the_data_or_the_graph_are_refused(ward):
    with pytest.raises(UnsupportedQueryError, match='outside its observed range'):
        ward.sample_interventions({'dose': 5}, 10)
    with pytest.raises(UnsupportedQueryError, match='orders the rows'):
        ward.sample_interventions({'visit': 1}, 10)
    for graph, words in ([('dose', 'pain[t-1]')], 'backwards'), ([('dos[t-1]', 'pain')], 'nearest'):
        with pytest.raises(CausalGraphError, match=words):
            fit_sequences(simulate(30, 0), 'visit', graph=graph)


def test_an_added_edge_and_a_lack_of_overlap_block_their_questions():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({'id': np.arange(2000) // 2, 'x': rng.normal(size=2000)})
    rows['dose'] = 1 * (rows['x'] > 0)
    rows['y'] = rows['dose'] + rng.normal(size=2000)
    rows['z'] = rows['y'] + rng.normal(size=2000)
    with pytest.warns(UserWarning, match='added 1: . -- .'):
        synthesizer = fit_sequences(rows, graph=[('x', 'dose'), ('dose', 'y'), ('dose', 'z')])

    with pytest.raises(UnsupportedQueryError, match='direction of the edge'):
        synthesizer.sample_interventions({'y': 1}, 500)
    with pytest.raises(UnsupportedQueryError, match='never came near'):
        synthesizer.sample_interventions({'dose': 1}, 500)


@pytest.fixture(scope='module')
def trial():
    """The frail get the drug, which halves the chance of dying at each of five visits."""
    rng, size = np.random.default_rng(0), 2500
    patients = pd.DataFrame({'id': np.arange(size), 'frail': rng.integers(0, 2, size)})
    visits = pd.DataFrame({'patient': np.arange(size).repeat(5), 'week': np.tile(range(5), size)})
    frail = patients['frail'].to_numpy().repeat(5)
    visits['drug'] = 1 * (rng.random(len(visits)) < 0.25 + 0.5 * frail)
    visits['died'] = 1 * (rng.random(len(visits)) < (0.04 + 0.2 * frail) / (1 + visits['drug']))
    visits = visits[visits.groupby('patient')['died'].cumsum() == visits['died']]
    tables = {'patients': patients, 'visits': visits}
    metadata = describe_database(tables, [('visits', 'patient', 'patients')])
    metadata.set_sequence_key('patient', 'visits')
    metadata.set_sequence_index('week', 'visits')
    metadata.set_causal_graph({'frail': []}, 'patients')
    graph = {'drug': ['patients.frail'], 'died': ['patients.frail', 'drug']}
    metadata.set_causal_graph(graph, 'visits')
    synthesizer = CausalMultiTableSynthesizer(metadata, 'patients', random_state=0)
    synthesizer.fit(tables)
    return synthesizer


@pytest.mark.parametrize(
    'plan, hazards',
    [
        ({'visits': {'drug': 0}}, [0.04, 0.24]),
        ({'visits': {'drug': lambda rows: rows['patients.frail']}}, [0.04, 0.12]),
        ({'patients': {'frail': 1}, 'visits': {'drug': 1}}, [0.12]),
    ],
)
def test_survival_responds_down_the_tables(trial, plan, hazards):
    tables = trial.sample_interventions(plan, scale=3)
    visits, size = tables['visits'], len(tables['patients'])
    alive = np.mean((1 - np.array(hazards)[:, None]) ** np.arange(6), axis=0)

    assert visits['died'].sum() / size == pytest.approx(1 - alive[5], abs=0.04)
    assert len(visits) / size == pytest.approx(alive[:5].sum(), abs=0.15)
    assert not visits.groupby('patient')['died'].shift().any()
