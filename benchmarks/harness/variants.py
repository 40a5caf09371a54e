"""What the harness runs: each method, the graph that it is given, and what is measured."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import networkx as nx

from benchmarks.tasks import (
    DISCRETE_NETWORKS,
    NETWORK_ROWS,
    TABLE_NAME,
    TABLE_TARGETS,
    TASKS,
    Task,
    load_adult_graph,
)
from sdv_causal.tables import modelled_columns

GAUSSIAN_NETWORKS = ('ecoli70', 'arth150')
MIXED_NETWORKS = ('healthcare', 'mehra')
TABLES = tuple(TABLE_TARGETS)
THE_FOUR = ('adult', 'alarm', 'ecoli70', 'healthcare')
TRAININGS = ('hybrid', 'likelihood', 'adversarial')

GraphSource = Callable[[Task, Path], nx.DiGraph | None]


def _no_graph(task: Task, data_dir: Path) -> None:
    return None


def _true_graph(task: Task, data_dir: Path) -> nx.DiGraph | None:
    return task.graph


def _authors_graph(task: Task, data_dir: Path) -> nx.DiGraph:
    return load_adult_graph(data_dir)


def _half_of_authors_graph(task: Task, data_dir: Path) -> nx.DiGraph:
    """The earlier half of the columns in causal order, so that none loses a parent."""
    graph = load_adult_graph(data_dir)
    order = list(nx.lexicographical_topological_sort(graph))
    graph.remove_nodes_from(order[(len(order) + 1) // 2 :])
    return graph


def _graph_of_majority_kind(task: Task, data_dir: Path) -> nx.DiGraph:
    """The paper's partial graph: GES on the numbers or on the categories, whichever are more."""
    from sdv_causal import discover_graph

    kinds = modelled_columns(task.metadata['tables'][TABLE_NAME])
    majority = max(('category', 'number'), key=list(kinds.values()).count)
    columns = [name for name, kind in kinds.items() if kind == majority]
    return discover_graph(task.train, task.metadata, columns=columns)


@dataclass(frozen=True)
class Variant:
    """One row of the tables."""

    title: str
    method: str  # a key of methods.METHODS, or 'identity'
    default_tasks: tuple[str, ...]
    possible_tasks: tuple[str, ...] = TASKS
    graph: GraphSource = _no_graph
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def is_peer(self) -> bool:
        return self.method not in ('identity', *TRAININGS)


VARIANTS = {
    'identity': Variant('Identity (the training rows)', 'identity', TASKS),
    'hybrid': Variant('Ours, hybrid (default)', 'hybrid', TASKS, graph=_true_graph),
    'likelihood': Variant(
        'Ours, likelihood', 'likelihood', (*THE_FOUR, 'mehra', *TABLES[1:]), graph=_true_graph
    ),
    'adversarial': Variant('Ours, adversarial', 'adversarial', ('asia',), graph=_true_graph),
    'authors_graph': Variant(
        "Ours, the authors' graph", 'hybrid', ('adult',), ('adult',), _authors_graph
    ),
    'half_graph': Variant(
        "Ours, half of the authors' graph", 'hybrid', ('adult',), ('adult',), _half_of_authors_graph
    ),
    'partial_graph': Variant(
        'Ours, partial graph by GES', 'hybrid', TABLES, TABLES, _graph_of_majority_kind
    ),
    'discover': Variant(
        "Ours, `causal_graph='discover'`",
        'hybrid',
        ('adult', 'census'),
        options={'causal_graph': 'discover'},
    ),
    'ctgan': Variant('CTGAN', 'ctgan', ('adult',)),
    'tvae': Variant('TVAE', 'tvae', ('adult',)),
    'gaussian_copula': Variant('GaussianCopula', 'gaussian_copula', THE_FOUR),
    'tabular_argn': Variant('TabularARGN', 'tabular_argn', (*THE_FOUR, 'news')),
    'synthpop': Variant('synthpop', 'synthpop', THE_FOUR),
}

# CTGAN's cost per epoch is steady, so a short run gives its fit time, though not its quality.
CTGAN_EPOCHS = 300
CTGAN_TIMED_EPOCHS = (1, 6)
for _epochs in CTGAN_TIMED_EPOCHS:
    VARIANTS[f'ctgan_{_epochs}_epochs'] = Variant(
        'CTGAN', 'ctgan', ('adult',), options={'epochs': _epochs}
    )


def get_measures(task: str, label: str, seed: int) -> list[str]:
    """Return the measures that the tables show for one run."""
    variant = VARIANTS[label]
    if 'epochs' in variant.options:
        return []
    measures = ['detect', 'closer']
    if task in DISCRETE_NETWORKS:
        measures += ['l_syn', 'l_test']
    elif task in NETWORK_ROWS:
        measures += ['pcd' if task in GAUSSIAN_NETWORKS else 'kl', 'log_cluster']
        if label in ('identity', 'hybrid') and seed == 0:
            measures.append('log_cluster_of_ten')
    else:
        measures.append('ml_efficacy')
    if task == 'adult':
        measures += ['shape', 'trend', 'auc']
    if variant.method in TRAININGS:
        measures.append('diagnostic')
    return measures
