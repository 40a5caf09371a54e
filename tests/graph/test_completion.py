"""What fit does with a graph that misses edges."""

import json
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sdv.errors import SynthesizerInputError
from sdv.metadata import Metadata
from sdv.utils import load_synthesizer

from sdv_causal import check_graph
from sdv_causal.graph.completion import complete_graph
from sdv_causal.graph.reading import read_graph
from sdv_causal.tables import infer_table_metadata
from tests.helpers import TABLE, describe, fit, sample, slope

pytestmark = pytest.mark.filterwarnings('ignore:The data need edges')

DECLARED = [('plan', 'left'), ('support', 'left'), ('offer', 'left')]


def added(graph):
    return {frozenset(edge) for *edge, is_added in graph.edges(data='added') if is_added}


def complete(graph, table):
    return complete_graph(read_graph(graph), table, infer_table_metadata(table))


@pytest.fixture(scope='module')
def customers():
    rng = np.random.default_rng(0)
    plan, wanted, offer = rng.random((3, 2000)) < 0.6
    left = rng.logistic(size=2000) < plan - 2.0 * (plan & wanted) - offer
    return pd.DataFrame({'plan': plan, 'support': plan & wanted, 'offer': offer, 'left': left})


def share_impossible(synthesizer):
    rows = sample(synthesizer, 3000)
    return (rows['support'] & ~rows['plan']).mean()


def test_a_forgotten_edge_is_added_announced_and_saved(customers, tmp_path):
    with pytest.warns(UserWarning, match='added 1: (plan -- support|support -- plan)') as caught:
        synthesizer = fit(customers, DECLARED)
    synthesizer.save(tmp_path / 'model.pkl')

    assert sum('complete_graph=False' in str(each.message) for each in caught) == 1
    for each in synthesizer, load_synthesizer(tmp_path / 'model.pkl'):
        graph = each.get_causal_graph()
        assert added(graph) == {frozenset({'plan', 'support'})}
        assert all(graph.edges[edge] == {'oriented': True} for edge in DECLARED)
        assert set(each.get_metadata().get_causal_graph().edges) == set(DECLARED)
        assert each.visualize_causal_graph().source.count('label=added') == 1
        assert share_impossible(each) < 0.002


def test_only_a_query_that_depends_on_an_added_edge_is_refused(customers):
    synthesizer = fit(customers, DECLARED)

    with pytest.raises(ValueError, match='edge (plan -- support|support -- plan), which fit added'):
        synthesizer.sample_interventions({'plan': True}, 10)
    assert synthesizer.sample_interventions({'offer': True}, 10)[TABLE]['offer'].all()


@pytest.mark.parametrize('missing', [('a', 'b'), ('b', 'a')])
def test_an_added_edge_between_two_effects_decides_no_intervention(draw_linear, missing):
    declared = [('t', 'a'), ('t', 'b'), ('x', 'a')]
    table = draw_linear([*declared, missing])
    synthesizer = fit(table, declared)
    rows = synthesizer.sample_interventions({'t': 1}, 10_000)[TABLE]

    for name in 'ab':  # t is a root, so its effect is its slope
        assert rows[name].mean() == pytest.approx(slope(table['t'], table[name]), abs=0.1)
    with pytest.raises(ValueError, match='edge (a -- b|b -- a)'):
        synthesizer.sample_counterfactuals(table, {'t': 1})


def test_the_graph_can_be_followed_exactly(customers):
    synthesizer = fit(customers, DECLARED, complete_graph=False)

    assert set(synthesizer.get_causal_graph().edges) == set(DECLARED)
    assert share_impossible(synthesizer) > 0.1
    with pytest.raises(SynthesizerInputError, match='True or False'):
        fit(customers, DECLARED, complete_graph='no')


def test_a_refit_starts_from_the_declared_graph(customers, rng):
    synthesizer = fit(customers, DECLARED)
    unrelated = {TABLE: customers.assign(support=rng.permutation(customers['support']))}

    synthesizer.preprocess(unrelated)
    assert added(synthesizer.get_causal_graph())  # the fitted model still has the edge
    synthesizer.fit(unrelated)
    assert set(synthesizer.get_causal_graph().edges) == set(DECLARED)


def test_marks_survive_json_and_a_graph_handed_back_is_declared(customers):
    completed = fit(customers, DECLARED).get_causal_graph()
    stored = json.loads(json.dumps(describe(customers, completed).to_dict()))
    metadata = Metadata.load_from_dict(stored)

    assert stored['tables'][TABLE]['causal_graph']['version'] == 2
    assert nx.utils.graphs_equal(metadata.get_causal_graph(), completed)
    with warnings.catch_warnings():
        warnings.filterwarnings('error', 'The data need edges')
        again = fit(customers, metadata=metadata).get_causal_graph()
    assert set(again.edges) == set(completed.edges) and not added(again)


@pytest.mark.parametrize(('declared', 'is_forced'), [('a -> b -> c', True), ('a -- b -> c', False)])
def test_an_edge_is_oriented_only_by_declared_directions(draw_linear, declared, is_forced):
    graph = complete(declared, draw_linear([('a', 'b'), ('b', 'c'), ('a', 'c')]))

    assert graph.edges['a', 'c'] == {'oriented': is_forced, 'added': True}


@pytest.mark.parametrize('seed', range(12))
def test_deleted_edges_come_back_and_declared_ones_stay(draw_linear, seed):
    rng = np.random.default_rng(seed)
    names = rng.permutation(list('abcdefgh')).tolist()
    edges = [(names[rng.integers(i)], names[i]) for i in range(1, 8) for _ in range(2)]
    truth, table = nx.DiGraph(edges), draw_linear(edges, seed=seed)
    declared = truth.copy()
    declared.remove_edges_from(edges[i] for i in rng.choice(len(edges), 2))
    graph = complete(declared, table)

    assert nx.is_directed_acyclic_graph(graph)
    assert all(graph.edges[edge] == {'oriented': True} for edge in declared.edges)
    assert added(graph) == set(map(frozenset, truth.edges - declared.edges))
    assert 'missing edge' not in set(check_graph(table, graph)['finding'])


def test_a_missing_edge_is_found_in_a_wide_table(draw_linear):
    edges = [(f'x{index // 2}', f'x{index}') for index in range(1, 120)]
    graph = complete(edges, draw_linear([*edges, ('x70', 'x110')], 400))

    assert added(graph) == {frozenset({'x70', 'x110'})}


@pytest.mark.parametrize('missing', [0, 0.15])
def test_a_true_graph_gains_no_edge(draw_clinic, missing):
    for seed in range(10):
        table, graph = draw_clinic(1000, seed, missing)
        assert not added(complete(graph, table))


@pytest.mark.parametrize('completes', [False, True])
def test_discovery_keeps_the_edges_of_the_metadata(draw_linear, completes):
    table = draw_linear([('a', 'c'), ('b', 'c'), ('c', 'd'), ('e', 'f')])
    metadata = describe(table, 'a -> e; f -- b; f -> e')
    graph = fit(
        table, metadata=metadata, causal_graph='discover', complete_graph=completes, epochs=1
    ).get_causal_graph()

    for *edge, marks in metadata.get_causal_graph().edges(data=True):
        assert graph.edges[edge] == marks
    assert added(graph) == set(map(frozenset, ['ac', 'bc', 'cd']))
