"""The choice of covariates, against the back-door criterion by brute force."""

from itertools import combinations, product

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdv_causal.balancing.adjustment import assign_roles
from sdv_causal.errors import AdjustmentError
from sdv_causal.graph.serialization import graph_to_dict


def build(edges, unoriented=''):
    graph = nx.DiGraph()
    graph.add_edges_from(map(tuple, edges.split()), oriented=True)
    graph.add_edges_from(map(tuple, unoriented.split()), oriented=False)
    return graph


def choose(graph, covariates=None, outcome='y', outside=''):
    columns = dict.fromkeys(sorted({*graph, *outside, 't'}), {'sdtype': 'numerical'})
    table = {'columns': columns, 'causal_graph': graph_to_dict(graph)}
    return assign_roles(table, 't', outcome, covariates)


def is_valid(graph, covariates):
    back = nx.restricted_view(graph, [], list(graph.out_edges('t')))
    blocked = nx.is_d_separator(back, 't', 'y', set(covariates))
    return blocked and not nx.descendants(graph, 't') & set(covariates)


def test_the_default_keeps_causes_of_the_outcome_and_leaves_out_the_rest():
    # c confounds, i is an instrument, m mediates, p predicts, k is a collider, o is outside.
    roles = choose(build('ct cy it tm my py tk yk'), outside='o')
    assert roles.covariates == ['c', 'p']
    assert roles.pre_treatment == ['c', 'i', 'p']
    assert roles.outside == ['o']


def test_without_an_outcome_the_default_is_every_column_that_precedes_the_treatment():
    assert choose(build('ct it tm'), outcome=None).covariates == ['c', 'i']


@pytest.mark.parametrize(
    ('graph', 'covariates', 'message'),
    [
        (build('ct cy ty'), [], 'back-door path open: t <- c -> y'),
        (build('at ak bk by ty'), ['k'], 'back-door path open: t <- a -> k <- b -> y'),
        (build('tm my'), ['m'], r"'m' is a descendant of the treatment \(t -> m\)"),
        (build('ty yk'), ['k'], r"'k' is a descendant of the treatment \(t -> y -> k\)"),
        (build('cy ty', 'ct'), ['c'], 'unoriented edge t -- c'),
        (build('cy ty', 'ct'), None, 'unoriented edge c -- t'),
        (build('cy ty', 'tc'), None, 'unoriented edge t -- c'),
        (build('ya at'), None, r'the outcome causes the treatment \(y -> a -> t\)'),
        (build('ay'), None, "does not hold the treatment 't'"),
    ],
)
def test_an_invalid_set_is_refused_with_its_reason(graph, covariates, message):
    with pytest.raises(AdjustmentError, match=message):
        choose(graph, covariates)


def test_an_unoriented_edge_that_decides_nothing_is_no_obstacle():
    assert choose(build('at bt ay by ty', 'ab tw')).covariates == ['a', 'b']


@st.composite
def graphs(draw, oriented):
    order = draw(st.permutations('abcdty').filter(lambda o: o.index('t') < o.index('y')))
    graph = nx.DiGraph()
    graph.add_nodes_from(order)
    for edge in combinations(order, 2):
        if draw(st.booleans()):
            graph.add_edge(*edge, oriented=draw(oriented))
    graph.add_edge('t', 'y', oriented=True)
    return graph


def accepts(graph, covariates):
    try:
        return choose(graph, covariates)
    except AdjustmentError:
        return None


@settings(derandomize=True, deadline=None, max_examples=150)
@given(graphs(st.just(True)), st.sets(st.sampled_from('abcd')))
def test_a_set_is_accepted_exactly_when_it_is_valid(graph, covariates):
    assert bool(accepts(graph, sorted(covariates))) == is_valid(graph, covariates)
    assert is_valid(graph, choose(graph).covariates)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(graphs(st.sampled_from([True, True, False])), st.none() | st.sets(st.sampled_from('abcd')))
def test_an_accepted_set_is_valid_under_every_orientation(graph, covariates):
    roles = accepts(graph, None if covariates is None else sorted(covariates))
    ways = [[(a, b)] if known else [(a, b), (b, a)] for a, b, known in graph.edges(data='oriented')]
    for edges in product(*ways) if roles else ():
        other = nx.DiGraph(edges)
        other.add_nodes_from(graph)
        assert not nx.is_directed_acyclic_graph(other) or is_valid(other, roles.covariates)
