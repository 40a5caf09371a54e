"""Measure graph discovery and the graph check.

Usage: python -m benchmarks.discovery PART --data DIR, where PART is one of

    accuracy   skeleton F1 against the true graph
    check      false alarms on the true graph, and how often a deleted edge is ranked first
    speed      time and agreement against causal-learn's GES (needs --peer-python)
    dense      F1 and time on dense linear networks, and with --peer-python its BOSS's
"""

import argparse
import itertools
import json
import subprocess
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from benchmarks.measuring import print_table
from benchmarks.tasks import DISCRETE_NETWORKS, NETWORK_ROWS, TABLE_NAME, Task, load_task
from sdv_causal import check_graph, discover_graph
from sdv_causal.graph.checking import MISSING_EDGE
from sdv_causal.graph.search.scoring import Score
from sdv_causal.graph.statistics.features import FeatureTable

# Twice the log-likelihood per row. For normal columns it is a partial correlation of 0.31.
STRONG_GAIN_PER_ROW = 0.1
# Nodes and edges of random linear networks.
DENSE_NETWORKS = {'15 x 55': (15, 55), '20 x 60': (20, 60), '30 x 120': (30, 120)}


def f1_score(found: set, expected: set) -> float:
    return 2 * len(found & expected) / (len(found) + len(expected))


def skeleton(edges: Iterable[tuple[str, str]]) -> set[frozenset[str]]:
    return set(map(frozenset, edges))


def simulate_dense(name: str, seed: int, num_rows: int = 10_000) -> tuple[pd.DataFrame, nx.DiGraph]:
    """Draw a network with slopes of 0.3 to 1 in size and unit noise, and rows from it."""
    num_nodes, num_edges = DENSE_NETWORKS[name]
    rng = np.random.default_rng(seed)
    names = [f'x{number:02}' for number in rng.permutation(num_nodes)]
    pairs = list(itertools.combinations(names, 2))
    edges = [pairs[index] for index in sorted(rng.choice(len(pairs), num_edges, replace=False))]
    rows = pd.DataFrame(rng.normal(size=(num_rows, num_nodes)), columns=names)
    for parent, child in edges:
        rows[child] += rng.choice([-1, 1]) * rng.uniform(0.3, 1) * rows[parent]
    return rows[sorted(names)], nx.DiGraph(edges)


def measure_accuracy(task: Task, _: argparse.Namespace) -> dict[str, float]:
    start = time.process_time()
    graph = discover_graph(task.train, task.metadata)
    seconds = time.process_time() - start
    found, true = skeleton(graph.edges), skeleton(task.graph.edges)
    oriented = [(parent, child) for parent, child, known in graph.edges(data='oriented') if known]
    return {
        'F1': f1_score(found, true),
        'extra': len(found - true),
        'missed': len(true - found),
        'oriented': len(oriented),
        'reversed': sum(task.graph.has_edge(child, parent) for parent, child in oriented),
        'CPU s': seconds,
    }


def find_strong_edges(task: Task) -> list[tuple[str, str]]:
    """Judge strength by the search's likelihood, which the check's statistic has no part in."""
    names = list(task.graph)
    score = Score(FeatureTable(task.train, task.metadata['tables'][TABLE_NAME], names, 5_000))
    graph = nx.convert_node_labels_to_integers(task.graph)
    return [
        (names[parent], names[child])
        for parent, child in graph.edges
        if score.get_gain(parent, child, frozenset(graph.pred[child]) - {parent})
        >= STRONG_GAIN_PER_ROW * score.num_rows
    ]


def find_missing(task: Task, graph: nx.DiGraph) -> np.ndarray:
    findings = check_graph(task.train, graph, task.metadata)
    return findings.loc[findings['finding'] == MISSING_EDGE, ['parent', 'child']].to_numpy()


def measure_check(task: Task, _: argparse.Namespace) -> dict[str, float]:
    start = time.process_time()
    false_alarms = find_missing(task, task.graph)
    seconds = time.process_time() - start
    strong = find_strong_edges(task)
    deleted = strong[np.random.default_rng(task.seed).integers(len(strong))]
    suggestions = find_missing(task, nx.restricted_view(task.graph, [], [deleted]))
    return {
        'true graph flagged': len(false_alarms) > 0,
        'deleted edge first': skeleton(suggestions[:1]) == skeleton([deleted]),
        'CPU s': seconds,
    }


def run_peer(rows: pd.DataFrame, method: str, arguments: argparse.Namespace) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / 'rows.npy'
        np.save(path, rows.to_numpy())
        script = Path(__file__).with_name('discovery_peer.py')
        output = subprocess.check_output([arguments.peer_python, script, path, method], text=True)
    return json.loads(output.splitlines()[-1])


def measure_dense(
    task: tuple[pd.DataFrame, nx.DiGraph], arguments: argparse.Namespace
) -> dict[str, float]:
    rows, true = task[0], skeleton(task[1].edges)
    start = time.process_time()
    found = skeleton(discover_graph(rows).edges)
    measures = {'F1': f1_score(found, true), 'CPU s': time.process_time() - start}
    if arguments.peer_python:
        peer = run_peer(rows, 'boss', arguments)
        theirs = skeleton(rows.columns[pair] for pair in peer['tails'])
        measures |= {'peer F1': f1_score(theirs, true), 'peer CPU s': peer['cpu']}
    return measures


def measure_speed(task: Task, arguments: argparse.Namespace) -> dict[str, float]:
    is_discrete = task.name in DISCRETE_NETWORKS
    rows = task.train.apply(lambda column: pd.factorize(column)[0]) if is_discrete else task.train
    peer = run_peer(rows, 'local_score_BDeu' if is_discrete else 'local_score_BIC', arguments)
    theirs = {(rows.columns[tail], rows.columns[head]) for tail, head in peer['tails']}

    wall, cpu = time.perf_counter(), time.process_time()
    graph = discover_graph(task.train, task.metadata)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    reverses = [
        (child, parent) for parent, child, known in graph.edges(data='oriented') if not known
    ]
    true = skeleton(task.graph.edges)
    return {
        'times faster': peer['wall'] / wall,
        'by CPU time': peer['cpu'] / cpu,
        'wall s': wall,
        'peer wall s': peer['wall'],
        'F1': f1_score(skeleton(graph.edges), true),
        'peer F1': f1_score(skeleton(theirs), true),
        'agreement with directions': f1_score({*graph.edges, *reverses}, theirs),
    }


# Each part's measure, its default tasks, and its default number of seeds.
PARTS = {
    'accuracy': (measure_accuracy, tuple(NETWORK_ROWS), 3),
    'check': (measure_check, tuple(NETWORK_ROWS), 10),
    'dense': (measure_dense, tuple(DENSE_NETWORKS), 3),
    'speed': (measure_speed, ('alarm', 'ecoli70'), 1),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument('part', choices=PARTS)
    parser.add_argument('--data', type=Path, required=True)
    parser.add_argument('--tasks', nargs='+')
    parser.add_argument('--runs', type=int, help='seeds per task')
    parser.add_argument('--first-seed', type=int, default=100, help='lower ones served for tuning')
    parser.add_argument('--peer-python', help='an interpreter with discovery-requirements.txt')
    arguments = parser.parse_args()
    if arguments.part == 'speed' and not arguments.peer_python:
        parser.error('speed needs --peer-python')
    measure, tasks, runs = PARTS[arguments.part]
    seeds = range(arguments.first_seed, arguments.first_seed + (arguments.runs or runs))

    def load(name: str, seed: int) -> Any:
        is_dense = name in DENSE_NETWORKS
        return simulate_dense(name, seed) if is_dense else load_task(name, arguments.data, seed)

    means = {
        name: pd.DataFrame([measure(load(name, seed), arguments) for seed in seeds]).mean()
        for name in arguments.tasks or tasks
    }
    print_table(pd.DataFrame(means).T, 'network')


if __name__ == '__main__':
    main()
