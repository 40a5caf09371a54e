"""How often ``fit`` adds an edge to a true graph, and what an incomplete graph still costs.

Run ``python -m benchmarks.graph_completion DATA_DIR``. It needs the package ``causaldata``.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import causaldata
import networkx as nx
import numpy as np
import pandas as pd
from sdv.metadata import Metadata

from benchmarks.harness.knowledge import distort_edges
from benchmarks.measuring import print_table, seconds
from benchmarks.networks import Network
from benchmarks.tasks import NETWORK_ROWS, TABLE_NAME, load_adult_graph, load_task
from sdv_causal import CausalTGANSynthesizer
from sdv_causal.datasets.clinic import CLINIC
from sdv_causal.datasets.worlds import SimulatedWorld
from sdv_causal.graph.completion import complete_graph, list_added_edges
from sdv_causal.metrics.boosting import detection_auc
from sdv_causal.metrics.comparison import Comparison
from sdv_causal.tables import infer_table_metadata

SIZES = (300, 1000, 5000)
_K401 = 'e401 net_tfa age inc fsize educ db marr twoearn pira hown'
_SITE_LEVELS = np.random.default_rng(0).normal(size=100)

CURVED = SimulatedWorld(
    {
        'a': lambda noise: noise.normal(),
        'b': lambda noise: 4 * noise.uniform() - 2,
        'c': lambda noise, a, b: a * b + noise.normal() / 2,
        'd': lambda noise, a, b: np.sin(2 * a) + np.abs(b) + noise.normal() / 2,
        'e': lambda noise, c, d: np.tanh(c + d) + noise.normal() / 3,
        'f': lambda noise, c: c**2 + noise.normal(),
        'g': lambda noise, c, d: noise.chance(c * d),
    }
)
UNEQUAL_SPREADS = SimulatedWorld(
    {
        'a': lambda noise: noise.normal(),
        'b': lambda noise, a: a + np.exp(a / 2) * noise.normal(),
        'c': lambda noise, a: (0.2 + np.abs(a)) * noise.normal(),
        'd': lambda noise, a: np.exp(a + noise.normal()),
        'e': lambda noise, d: d * np.exp(noise.normal() / 2),
        'f': lambda noise, d: noise.rng.poisson(d),
        'g': lambda noise, b, c: b + c * noise.rng.standard_t(3, noise.num_rows),
    }
)
SITES = SimulatedWorld(
    {
        'site': lambda noise: noise.rng.integers(100, size=noise.num_rows).astype(str),
        'age': lambda noise, site: _SITE_LEVELS[site.astype(int)] + noise.normal(),
        'treated': lambda noise, site, age: noise.chance(age / 2 - _SITE_LEVELS[site.astype(int)]),
        'score': lambda noise, site, treated: (
            _SITE_LEVELS[site.astype(int)] ** 2 + treated + noise.normal()
        ),
        'code': lambda noise, treated: (
            noise.rng.zipf(1.5, noise.num_rows).clip(max=60) + treated
        ).astype(str),
        'left': lambda noise, score: noise.chance(score - 2),
    }
)
TELECOM = SimulatedWorld(
    {
        'contract': lambda noise: noise.choice({'month': 1, 'year': 0, 'two years': 0}),
        'internet': lambda noise: noise.choice({'none': 0, 'copper': 0.5, 'fibre': 0.7}),
        'support': lambda noise, internet, contract: np.where(
            internet == 'none', 'no line', noise.chance((contract != 'month') - 1.0).astype(str)
        ),
        'films': lambda noise, internet: np.where(
            internet == 'none', 'no line', noise.chance(internet == 'fibre').astype(str)
        ),
        'tenure': lambda noise, contract: np.ceil(
            72 * noise.uniform() ** (1 + (contract == 'month'))
        ),
        'monthly': lambda noise, internet, films: (
            20
            + 25 * (internet != 'none')
            + 25 * (internet == 'fibre')
            + 10 * (films == 'True')
            + noise.normal()
        ).round(2),
        'total': lambda noise, tenure, monthly: (tenure * monthly).round(2),
        'left': lambda noise, contract, tenure, monthly, support: noise.chance(
            (contract == 'month') - tenure / 20 + monthly / 50 - (support == 'True') - 2
        ),
    }
)

Draw = Callable[[int, int], pd.DataFrame]


def _with_gaps(draw: Draw, num_rows: int, seed: int) -> pd.DataFrame:
    rows = draw(num_rows, seed)
    return rows.mask(np.random.default_rng([seed, 1000]).random(rows.shape) < 0.15)


def list_worlds(data_dir: Path) -> Iterator[tuple[str, Draw, nx.DiGraph]]:
    """Yield the name, the rows and the true graph of each world."""
    worlds = {
        'curves': CURVED,
        'spreads': UNEQUAL_SPREADS,
        'sites': SITES,
        'telecom': TELECOM,
        'clinic': CLINIC,
    }
    for name, world in worlds.items():
        yield name, world.sample, world.graph
    yield 'clinic, 15% missing', partial(_with_gaps, CLINIC.sample), CLINIC.graph
    for name in NETWORK_ROWS:
        network = Network.load(name, data_dir)
        yield name, network.sample, network.graph


def count_false_alarms(draw: Draw, graph: nx.DiGraph, num_rows: int, seeds: range) -> int:
    """Return on how many of the tables the true graph gains an edge."""
    tables = (draw(num_rows, seed) for seed in seeds)
    completed = (complete_graph(graph, rows, infer_table_metadata(rows)) for rows in tables)
    return sum(bool(list_added_edges(each)) for each in completed)


def _study_graph(rows: pd.DataFrame, treatment: str, outcome: str) -> nx.DiGraph:
    """Return what an analyst writes: each column causes the treatment and the outcome."""
    others = rows.columns.drop([treatment, outcome])
    return nx.DiGraph(
        [(treatment, outcome), *((c, e) for c in others for e in (treatment, outcome))]
    )


def list_incomplete(data_dir: Path) -> Iterator[tuple[str, pd.DataFrame, nx.DiGraph]]:
    """Yield tables, each with a graph that misses edges."""
    nhefs = causaldata.nhefs_complete.load_pandas().data
    names = (
        'qsmk wt82_71 sex race age school education smokeintensity smokeyrs exercise active wt71'
    )
    effects = data_dir / 'effects'
    studies = {
        'NHEFS': (nhefs[[*names.split(), 'ht']].astype(float), 'qsmk', 'wt82_71'),
        'NSW': (causaldata.nsw_mixtape.load_pandas().data.drop(columns='data_id'), 'treat', 're78'),
        'darfur': (pd.read_csv(effects / 'darfur.csv.gz'), 'directlyharmed', 'peacefactor'),
        'card': (pd.read_csv(effects / 'card.csv.gz').drop(columns='id'), 'educ', 'lwage'),
        'k401': (pd.read_csv(effects / 'k401.csv.gz', usecols=_K401.split()), 'e401', 'net_tfa'),
    }
    for name, (rows, treatment, outcome) in studies.items():
        yield name, rows, _study_graph(rows, treatment, outcome)
    causes_of_leaving = nx.DiGraph((name, 'left') for name in TELECOM.equations if name != 'left')
    yield 'telecom, edges to one outcome', TELECOM.sample(4500, 0), causes_of_leaving
    for name in ('child', 'ecoli70'):
        network = Network.load(name, data_dir)
        half = network.graph.number_of_edges() // 2
        graph = distort_edges(network.graph, half, 0, np.random.default_rng(0))
        yield f'{name}, half of its edges', network.sample(4500, 0), graph
    adult = load_task('adult', data_dir)
    yield (
        "adult, the authors' graph",
        pd.concat([adult.train, adult.test]),
        load_adult_graph(data_dir),
    )


def measure_fidelity(rows: pd.DataFrame, graph: nx.DiGraph, seed: int) -> dict[str, float]:
    """Return detect and the CPU seconds of a fit: with no graph, and with it exact or completed."""
    rows = rows.sample(frac=1, random_state=seed).reset_index(drop=True)
    train, test = rows[: 2 * len(rows) // 3], rows[2 * len(rows) // 3 :]
    metadata = Metadata.load_from_dict({'tables': {TABLE_NAME: infer_table_metadata(rows)}})
    results = {}
    for label, known in {'no graph': None, 'exact': graph, 'completed': graph}.items():
        synthesizer = CausalTGANSynthesizer(
            metadata, causal_graph=known, complete_graph=label == 'completed', random_state=seed
        )
        results[f'{label}: fit s'] = seconds(partial(synthesizer.fit, {TABLE_NAME: train}), 'cpu')
        both = Comparison.read(test, synthesizer.sample(len(test))[TABLE_NAME], metadata)
        results[f'{label}: detect'] = detection_auc(both.real, both.synthetic)
    return results | {'edges added': len(list_added_edges(synthesizer.get_causal_graph()))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data_dir', type=Path)
    parser.add_argument('--tables', type=int, default=20, help='per world and size')
    parser.add_argument('--seeds', type=int, default=3, help='per incomplete graph')
    arguments = parser.parse_args()
    warnings.filterwarnings('ignore', 'The data need edges|We strongly recommend saving')

    seeds = range(100, 100 + arguments.tables)
    alarms = {
        name: {f'{size:,} rows': count_false_alarms(draw, graph, size, seeds) for size in SIZES}
        for name, draw, graph in list_worlds(arguments.data_dir)
    }
    print_table(pd.DataFrame(alarms).T, f'Fits in {len(seeds)} that add an edge to a true graph')
    fidelity = {
        name: pd.DataFrame(measure_fidelity(rows, graph, s) for s in range(arguments.seeds)).mean()
        for name, rows, graph in list_incomplete(arguments.data_dir)
    }
    print_table(pd.DataFrame(fidelity).T, 'Incomplete graph')


if __name__ == '__main__':
    main()
