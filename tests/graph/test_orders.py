"""Discovery on dense graphs, where greedy search alone stops with many false edges."""

import numpy as np
import pytest

from benchmarks.discovery import f1_score, simulate_dense, skeleton
from sdv_causal import discover_graph


@pytest.fixture(scope='module')
def network():
    return simulate_dense('15 x 55', seed=1)


def test_a_dense_graph_is_recovered(network):
    rows, true = network
    assert f1_score(skeleton(discover_graph(rows).edges), skeleton(true.edges)) > 0.95


def test_knowledge_holds_even_against_the_data(network):
    rows, true = network
    edges = list(true.edges)
    required, forbidden = [edges[0][::-1]], edges[10::9]
    tiers = [[edges[-1][1]], [edges[-1][0]]]
    rows = rows.assign(same=1, copy=rows['x00'], level=np.sign(rows['x01']).astype(str))
    graph = discover_graph(
        rows, required_edges=required, forbidden_edges=forbidden, tiers=tiers, max_parents=6
    )
    assert graph.has_edge(*required[0]) and not set(graph.edges) & {*forbidden, edges[-1]}
    assert max(degree for _, degree in graph.in_degree) <= 6
