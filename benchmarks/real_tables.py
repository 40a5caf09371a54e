"""Default settings on five real tables with detected metadata, on 200 rows, and on many levels.

The tables ship inside statsmodels and causaldata. The model is never tuned on them.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from importlib import import_module

import numpy as np
import pandas as pd
from sdv.metadata import Metadata

from benchmarks.harness.scoring import Sample, score
from benchmarks.measuring import peak_memory, print_table
from benchmarks.tasks import TABLE_NAME, Task
from sdv_causal import CausalTGANSynthesizer, CGANBalancer, discover_graph
from sdv_causal.metrics.features import take_rows
from sdv_causal.reports import CausalQualityReport
from sdv_causal.scm.fit.settings import Training
from sdv_causal.tables import infer_table_metadata

PACKAGES = {
    'nhefs': 'causaldata',
    'social_insure': 'causaldata',
    'close_college': 'causaldata',
    'randhie': 'statsmodels.datasets',
    'fair': 'statsmodels.datasets',
}
SMALL_ROWS = 200
NUM_SHOPS, NUM_SALES = 20_000, 50_000


def load_task(name: str, seed: int, num_train: int | None = None) -> Task:
    """Shuffle a table, train on two thirds unless told, and detect those rows' metadata."""
    rows = import_module(f'{PACKAGES[name]}.{name}').load_pandas().data
    rows = rows.sample(frac=1, random_state=seed, ignore_index=True)
    num_train = num_train or 2 * len(rows) // 3
    train, test = rows[:num_train], rows[num_train:]
    metadata = Metadata.detect_from_dataframes({TABLE_NAME: train})
    return Task(name, seed, train, test, metadata.to_dict())


def share_found(rows: pd.DataFrame, real: pd.DataFrame) -> float:
    """Return the share of ``rows`` that equal one of the ``real`` rows in every column."""
    hashes, known = (pd.util.hash_pandas_object(each, index=False) for each in (rows, real))
    return hashes.isin(known).mean()


def run_task(task: Task, training: Training) -> dict[str, float]:
    synthesizer = CausalTGANSynthesizer(
        Metadata.load_from_dict(task.metadata), training=training, random_state=task.seed
    )
    start = time.process_time()
    synthesizer.fit({TABLE_NAME: task.train})
    seconds = time.process_time() - start
    rows = synthesizer.sample(len(task.train))[TABLE_NAME]

    tables, size = Sample(task, rows).against_train, min(len(task.train), len(task.test))
    return {
        **score(task, rows, ['detect', 'closer']),
        'equal to a training row': share_found(tables.synthetic, take_rows(tables.real, size)),
        'to a held-out row': share_found(tables.synthetic, take_rows(tables.holdout, size)),
        'fit, CPU s': seconds,
    }


def run_tables(
    num_seeds: int, num_train: int | None = None, training: Training = 'hybrid'
) -> pd.DataFrame:
    """Return each table's means over the seeds, and their mean."""
    figures = {
        (name, seed): run_task(load_task(name, seed, num_train), training)
        for name in PACKAGES
        for seed in range(num_seeds)
    }
    means = pd.DataFrame(figures).T.groupby(level=0, sort=False).mean()
    means.loc['mean'] = means.mean()
    return means


def simulate_sales() -> pd.DataFrame:
    """Every shop appears, and five have 6% of the rows each. Shop 1 adds 5, and a coupon 1."""
    rng = np.random.default_rng(0)
    common = rng.integers(0, 5, NUM_SALES * 3 // 10)
    rare = np.resize(np.arange(5, NUM_SHOPS), NUM_SALES - len(common))
    shop, coupon = rng.permutation([*common, *rare]), rng.random(NUM_SALES) < 0.5
    sales = 5.0 * (shop == 1) + coupon + rng.normal(size=NUM_SALES)
    return pd.DataFrame({'shop': shop.astype(str), 'coupon': coupon, 'sales': sales})


def use_many_levels() -> Iterator[tuple[str, str]]:
    """Put the sales through each part of the product, yielding its name and what it found."""
    sales = simulate_sales()
    metadata = Metadata.load_from_dict({'tables': {TABLE_NAME: infer_table_metadata(sales)}})
    metadata.set_causal_graph({'sales': ['shop', 'coupon']})
    yield 'imports and data', ''

    synthesizer = CausalTGANSynthesizer(metadata, random_state=0)
    synthesizer.fit({TABLE_NAME: sales})
    rows = synthesizer.sample(NUM_SALES)[TABLE_NAME]
    yield 'fit and sample', f'shop 1 has {(rows["shop"] == "1").mean():.1%} of the rows'

    first, other = (
        synthesizer.sample_interventions({'shop': shop}, NUM_SALES)[TABLE_NAME]['sales'].mean()
        for shop in '10'
    )
    yield 'interventions', f'shop 1 adds {first - other:.2f}'

    yield 'discovery', str(list(discover_graph(sales, metadata).edges))

    report = CausalQualityReport()
    report.generate(sales, rows, metadata, verbose=False)
    yield 'report', f'score {report.get_score():.3f}'

    balancer = CGANBalancer(metadata, 'coupon', 'sales', random_state=0)
    balancer.fit({TABLE_NAME: sales})
    yield 'balancer', f'a coupon adds {balancer.estimate_effect().estimate:.2f}'


def run_many_levels() -> pd.DataFrame:
    """Return the process's peak memory after each step, so this must run before anything else."""
    steps, start = {}, time.process_time()
    for step, finding in use_many_levels():
        peak = peak_memory()
        steps[step] = {'peak, GiB': peak, 'CPU s': time.process_time() - start, 'found': finding}
        start = time.process_time()
    return pd.DataFrame.from_dict(steps, 'index')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--seeds', type=int, default=3)
    parser.add_argument('--only', choices=['levels', 'whole', 'ablation', 'small'])
    arguments = parser.parse_args()
    warnings.filterwarnings('ignore', 'We strongly recommend saving the metadata')
    parts = {
        'levels': (f'{NUM_SHOPS:,} levels in {NUM_SALES:,} rows', run_many_levels),
        'whole': ('Trained on two thirds', lambda: run_tables(arguments.seeds)),
        'ablation': (
            'Without the tree corrections',
            lambda: run_tables(arguments.seeds, training='likelihood'),
        ),
        'small': (f'Trained on {SMALL_ROWS} rows', lambda: run_tables(arguments.seeds, SMALL_ROWS)),
    }
    for name, (title, run) in parts.items():
        if arguments.only in (None, name):
            print_table(run(), title)


if __name__ == '__main__':
    main()
