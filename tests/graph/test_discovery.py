"""discover_graph, on tables with a known graph."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from sdv_causal import check_graph, discover_graph
from sdv_causal.graph.discovery import discover_around
from sdv_causal.graph.search.counting import Counts
from sdv_causal.graph.search.regression import Regressions
from sdv_causal.graph.statistics.features import FeatureTable
from sdv_causal.tables import infer_table_metadata

CHAIN = [('a', 'b'), ('b', 'c'), ('c', 'd')]


def skeleton(graph):
    return set(map(frozenset, graph.edges))


def oriented(graph):
    return {(parent, child) for parent, child, known in graph.edges(data='oriented') if known}


def describe(table):
    return FeatureTable(table, infer_table_metadata(table), table, len(table))


def test_only_colliders_and_what_follows_are_oriented(draw_linear):
    edges = [('z', 'a'), ('a', 'c'), ('b', 'c'), ('c', 'd')]
    graph = discover_graph(draw_linear(edges))
    assert skeleton(graph) == skeleton(nx.DiGraph(edges))
    assert oriented(graph) == set(edges[1:])


@pytest.mark.parametrize('missing', [0, 0.2])
@pytest.mark.parametrize('seed', range(3))
def test_mixed_non_linear_table(draw_clinic, seed, missing):
    table, truth = draw_clinic(seed=seed, missing=missing)
    graph = discover_graph(table)
    assert skeleton(graph) == skeleton(truth)
    assert oriented(graph) == set(truth.edges) - {('age', 'strain')}


def test_a_shared_interaction_is_not_an_edge():
    a, b, first, second = np.random.default_rng(0).normal(size=(4, 4000))
    shared = a + b + a * b
    table = pd.DataFrame({'a': a, 'b': b, 'x': shared + 2 * first, 'y': shared + 2 * second})
    assert set(discover_graph(table).edges) == set(itertools.product('ab', 'xy'))


@pytest.mark.parametrize('seed', range(4))
def test_a_number_does_not_stand_in_for_the_category_behind_it(seed):
    rng = np.random.default_rng(seed)
    band = rng.choice(3, 15_000, p=[0.4, 0.4, 0.2])
    premium = np.array([50, 150, 350])[band] * (1 + rng.normal(size=15_000) / 9)
    limits = np.array([[0.9, 0.97], [0.75, 0.95], [0.4, 0.95]])[band]
    illness = (rng.random((15_000, 1)) > limits).sum(axis=1)
    table = pd.DataFrame({'band': band.astype(str), 'premium': premium, 'illness': illness})
    assert set(nx.all_neighbors(discover_graph(table), 'illness')) == {'band'}
    forbidden = [('band', 'illness'), ('illness', 'band')]
    graph = discover_graph(table, forbidden_edges=forbidden)
    assert set(nx.all_neighbors(graph, 'illness')) == {'premium'}


def test_a_value_that_does_not_exist_hides_no_edge():
    rng = np.random.default_rng(0)
    employed = rng.random(3000) < 0.7
    salary = np.where(employed, rng.normal(size=3000), np.nan)
    spending = np.nan_to_num(salary) + 2 * employed + rng.normal(size=3000)
    table = pd.DataFrame({'employed': employed, 'salary': salary, 'spending': spending})
    graph = discover_graph(table, tiers=[['employed'], ['salary'], ['spending']])
    assert {('employed', 'salary'), ('salary', 'spending')} <= set(graph.edges)


def test_column_order_level_names_and_index_do_not_matter(draw_clinic):
    table, _ = draw_clinic(500, missing=0.1)
    original = table.copy()
    expected = set(discover_graph(table).edges(data='oriented'))
    recoded = table[table.columns[::-1]].set_axis(['same'] * 500)
    recoded['ward'] = recoded['ward'].map({'north': 9, 'south': 1, 'east': 5})
    recoded['relapse'] = (~recoded['relapse']).astype('string').astype('category')
    assert set(discover_graph(recoded).edges(data='oriented')) == expected
    pd.testing.assert_frame_equal(table, original)


def test_keys_and_pii_are_left_out_and_dates_are_numbers(draw_linear):
    table = draw_linear([(0, 1)]).assign(id=range(2000), email='a@example.com')
    table[1] = (pd.Timestamp('2020') + pd.to_timedelta(table[1] * 99, 'D')).dt.strftime('%d/%m/%Y')
    columns = {
        '0': {'sdtype': 'numerical'},
        '1': {'sdtype': 'datetime', 'datetime_format': '%d/%m/%Y'},
        'id': {'sdtype': 'id'},
        'email': {'sdtype': 'email'},
    }
    graph = discover_graph(
        {'t': table}, {'tables': {'t': {'columns': columns, 'primary_key': 'id'}}}
    )
    assert list(graph) == ['0', '1'] and graph.number_of_edges() == 1


def test_constant_duplicate_and_unique_columns(draw_linear):
    table = draw_linear(CHAIN)
    table = table.assign(twin=table['b'], one=1, none=np.nan, text='id' + table['a'].astype(str))
    graph = discover_graph(table)
    assert set(nx.isolates(graph)) == {'one', 'none', 'text'}
    assert graph.number_of_edges() == 4 and frozenset(('b', 'twin')) in skeleton(graph)


@pytest.mark.parametrize('num_rows', [1, 2, 3, 30])
def test_tiny_tables(num_rows):
    x = np.random.default_rng(0).normal(size=num_rows)
    graph = discover_graph(pd.DataFrame({'x': x, 'y': 2 * x}))
    assert len(graph) == 2 and (num_rows < 30 or graph.number_of_edges() == 1)
    assert list(discover_graph(pd.DataFrame({'x': x}))) == ['x']


def test_independent_columns_get_next_to_no_edges():
    table = pd.DataFrame(np.random.default_rng(0).lognormal(size=(1000, 60)))
    assert discover_graph(table).number_of_edges() <= 3


def test_knowledge_orients_edges(draw_linear):
    table = draw_linear(CHAIN)
    assert not oriented(discover_graph(table))
    for knowledge in (
        {'required_edges': [('a', 'b')]},
        {'forbidden_edges': [('b', 'a')]},
        {'tiers': ['a', ['b', 'c', 'd']]},
    ):
        graph = discover_graph(table, **knowledge)
        assert set(graph.edges) == oriented(graph) == set(CHAIN)


@pytest.mark.parametrize('seed', range(25))
def test_any_knowledge_is_honoured(draw_linear, seed):
    rng = np.random.default_rng(seed)
    table = draw_linear(nx.gnm_random_graph(7, 12, seed=seed).edges, 500, seed)
    order = rng.permutation(table.columns).astype(str).tolist()
    required = [(order[0], order[3]), (order[1], order[4])]
    pairs = [pair for pair in itertools.permutations(order, 2) if pair not in required]
    forbidden = [pair for pair in pairs if rng.random() < 0.15]
    max_parents = 1 + seed % 3
    graph = discover_graph(
        table,
        required_edges=required,
        forbidden_edges=forbidden,
        tiers=[order[:2], order[4:]],
        max_parents=max_parents,
    )
    assert nx.is_directed_acyclic_graph(graph) and set(required) <= oriented(graph)
    assert not set(graph.edges) & {*forbidden, *itertools.product(order[4:], order[:2])}
    assert max(count for _, count in graph.in_degree) <= max_parents


@pytest.mark.parametrize(
    ('knowledge', 'message'),
    [
        ({'required_edges': CHAIN, 'forbidden_edges': CHAIN[1:]}, 'b -> c is also forbidden'),
        ({'required_edges': [('a', 'b'), ('b', 'a')]}, 'required_edges has a cycle: a -> b -> a'),
        ({'required_edges': CHAIN, 'tiers': ['b', 'a']}, 'a -> b points from a later tier'),
        ({'required_edges': CHAIN, 'max_parents': 0}, 'more than max_parents=0 edges into'),
        ({'required_edges': CHAIN, 'columns': ['a', 'b']}, 'b -> c names a column that is not in'),
        ({'tiers': [['a', 'b'], ['b']]}, "'b' is in two tiers"),
        ({'forbidden_edges': [('a', 'B')]}, "(?s)forbidden_edges does not fit.*name is 'b'"),
        ({'columns': []}, 'Discovery takes 1 to 1,000 modelled columns'),
        ({'max_parents': -1}, 'max_parents must be None or an integer from 0'),
    ],
)
def test_contradictory_knowledge_raises(draw_linear, knowledge, message):
    with pytest.raises(ValueError, match=message):
        discover_graph(draw_linear(CHAIN, 50), **knowledge)


def test_completion_adds_what_the_search_cannot_see(capsys):
    x, noise, other = np.random.default_rng(0).normal(size=(3, 3000))
    table = pd.DataFrame({'x': x, 'y': noise * np.exp(np.sin(3 * x) / 2), 'alone': other})
    assert not discover_graph(table).edges
    graph = discover_around(None, table, infer_table_metadata(table), verbose=True)
    assert skeleton(graph) == {frozenset('xy')} and not oriented(graph) and 'alone' in graph
    assert 'missing edge' not in set(check_graph(table, graph)['finding'])
    assert 'Adding missing edges' in capsys.readouterr().err


def test_counts_equal_a_g_test():
    table = pd.DataFrame(np.random.default_rng(0).integers(3, size=(900, 3)), columns=list('xyz'))
    tests = [
        chi2_contingency(pd.crosstab(rows['x'], rows['y']), lambda_='log-likelihood')
        for _, rows in table.groupby('z')
    ]
    deviance, freedom = Counts(describe(table)).weigh(1, [2], None)
    assert deviance[0] == pytest.approx(sum(test.statistic for test in tests))
    assert freedom[0] == sum(test.dof for test in tests)


def test_regressions_equal_least_squares_on_the_known_rows(draw_linear):
    table = describe(draw_linear([('z', 'x'), ('z', 'y'), ('x', 'y')]))
    z, x, y = table.columns
    known = z.features[0] > -0.5

    def residual_sum(*features):
        design = np.vstack([np.ones(table.num_rows), *features]).T[known]
        return np.linalg.lstsq(design, y.features[0, known].astype(float))[1][0]

    ratio = residual_sum(z.features) / residual_sum(z.features, x.features[0])
    straight, _ = Regressions(table).weigh(2, [0], known)
    assert straight.deviance[1] == pytest.approx(known.sum() * np.log(ratio), rel=0.02)
