"""The benchmark harness, on a two-node stand-in for a reference network."""

import json

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.harness.__main__ import main
from benchmarks.harness.generation import find_run
from benchmarks.harness.knowledge import distort_edges, keep_nodes
from benchmarks.harness.ratios import speed_ratio
from benchmarks.harness.results import Results
from benchmarks.harness.tables import format_cell

NODES = {
    'a': {
        'type': 'discrete',
        'parents': [],
        'states': ['x', 'y'],
        'table': [{'given': {}, 'p': [0.5, 0.5]}],
    },
    'b': {
        'type': 'discrete',
        'parents': ['a'],
        'states': ['x', 'y'],
        'table': [{'given': {'a': 'y'}, 'p': [0, 1]}, {'given': {'a': 'x'}, 'p': [0.5, 0.5]}],
    },
}


def store_times(cache, task, label, fit):
    run = find_run(cache, task, label, 0)
    run.folder.mkdir(parents=True)
    (run.folder / 'seconds.json').write_text(json.dumps({'fit': {'wall': fit}}))


def test_the_command_scores_resumes_and_refreshes(tmp_path, capsys):
    (tmp_path / 'networks').mkdir()
    (tmp_path / 'networks' / 'asia.json').write_text(json.dumps({'nodes': NODES}))
    folders = [f'--{option}={tmp_path}' for option in ('data', 'cache', 'docs')]
    command = [*folders, *['--tasks', 'asia', '--seeds', '0', '--methods', 'identity', 'synthpop']]

    assert main(command) == 0

    scores = find_run(tmp_path, 'asia', 'identity', 0).scores
    assert [scores['l_syn'], scores['l_test']] == pytest.approx([1.5 * np.log(0.5)] * 2, abs=0.01)
    page = (tmp_path / 'benchmarks.md').read_text(encoding='utf-8')
    assert f'rows) | {scores["l_syn"]:.3f} / {scores["l_test"]:.3f} | not run |' in page
    assert '| synthpop |' not in page
    capsys.readouterr()
    main(command)
    assert 'asia/identity' not in capsys.readouterr().out
    main([*command, '--refresh'])
    assert 'asia/identity/0: fitting' in capsys.readouterr().out


def test_ctgan_times_are_scaled_and_marked_and_ratios_are_geometric(tmp_path):
    store_times(tmp_path, 'alarm', 'ctgan_1_epochs', 12)
    store_times(tmp_path, 'alarm', 'ctgan_6_epochs', 22)
    store_times(tmp_path, 'adult', 'ctgan', 1000)
    store_times(tmp_path, 'alarm', 'hybrid', 61)
    store_times(tmp_path, 'adult', 'hybrid', 1)
    results = Results(tmp_path, 'wall')
    assert format_cell(results, 'alarm', 'ctgan', ['fit', 'detect']) == '610.00 (scaled) / not run'
    assert format_cell(results, 'adult', 'ctgan', ['fit']) == '1,000.00'
    assert speed_ratio(results, ['adult', 'alarm'], 'ctgan', 'hybrid') == pytest.approx(100)
    assert np.isnan(speed_ratio(results, ['adult', 'asia'], 'ctgan', 'hybrid'))


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(num_deleted=st.integers(0, 7), num_reversed=st.integers(0, 8), seed=st.integers(0, 99))
def test_distortion_changes_exactly_what_is_asked_and_makes_no_cycle(
    num_deleted, num_reversed, seed
):
    graph = nx.transitive_closure(nx.path_graph(6, nx.DiGraph))
    distorted = distort_edges(graph, num_deleted, num_reversed, np.random.default_rng(seed))
    assert nx.is_directed_acyclic_graph(distorted)
    assert distorted.number_of_edges() == 15 - num_deleted
    assert sum(child < parent for parent, child in distorted.edges) == num_reversed


def test_partial_knowledge_keeps_a_share_of_the_nodes():
    graph, rng = nx.path_graph(10, nx.DiGraph), np.random.default_rng(0)
    kept = keep_nodes(graph, 0.7, rng)
    assert len(kept) == 7
    assert set(kept.edges) == set(graph.subgraph(kept).edges)
    assert keep_nodes(graph, 0, rng) is None
