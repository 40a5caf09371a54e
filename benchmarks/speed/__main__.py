"""Print the tables of docs/benchmarks/speed.md."""

import argparse
import multiprocessing
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd
from sdv.metadata import Metadata
from sdv.single_table import CTGANSynthesizer

from benchmarks.measuring import print_table, seconds
from benchmarks.speed.calls import measure_fit, time_calls
from benchmarks.tasks import TABLE_NAME, load_task
from sdv_causal import CausalTGANSynthesizer

PARTS = ('calls', 'growth', 'sampling', 'import')
SHAPES = (
    '500x5',
    '50000x5',
    '1000000x5',
    '500x50',
    '50000x50',
    '1000000x50',
    '500x500',
    '50000x500',
)
GROWTH = ((100_000, 40), (1_000_000, 40), (10_000, 50), (10_000, 500))
SAMPLED_ROWS = 300_000


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as pool:
        return pool.submit(function, *arguments).result()


def compare_sampling(data_dir: Path) -> pd.DataFrame:
    """CTGAN samples at one speed however long it has trained, so it gets a single epoch."""
    task, times = load_task('adult', data_dir), {}
    for create in CausalTGANSynthesizer, partial(CTGANSynthesizer, epochs=1):
        model = create(Metadata.load_from_dict(task.metadata))
        model.fit({TABLE_NAME: task.train})
        runs = [seconds(partial(model.sample, SAMPLED_ROWS)) for _ in range(3)]
        times[type(model).__name__] = median(runs)
    table = pd.Series(times).to_frame(f'{SAMPLED_ROWS:,} rows of adult, s')
    return table.assign(**{'over ours': table / table.iloc[0]})


def time_import() -> pd.DataFrame:
    """Sum the time of the modules that ``import sdv`` loads only on behalf of this package."""
    command = [sys.executable, '-X', 'importtime', '-c', 'import sdv']
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    total = ours = 0.0
    depth_of_ours = None
    for line in reversed(lines[1:]):  # A module is listed after those that it imports.
        own, _, name = line.removeprefix('import time:').split('|')
        depth = len(name) - len(name.lstrip())
        if depth_of_ours is None or depth <= depth_of_ours:
            depth_of_ours = depth if 'sdv_causal' in name else None
        total += int(own) / 1e6
        ours += int(own) / 1e6 * (depth_of_ours is not None)
    return pd.DataFrame({'s': {'import sdv': total, 'of which sdv_causal': ours}})


def main() -> None:
    parser = argparse.ArgumentParser(prog='python -m benchmarks.speed', description=__doc__)
    parser.add_argument('--data', type=Path, required=True, help='the folder that holds tables/')
    parser.add_argument('--only', nargs='+', choices=PARTS, default=PARTS)
    parser.add_argument('--shapes', nargs='+', default=SHAPES, help='each as ROWSxCOLUMNS')
    parser.add_argument('--calls', nargs='+', default=(), help='time these rows of the table alone')
    arguments = parser.parse_args()
    if 'calls' in arguments.only:
        shapes = [tuple(map(int, shape.split('x'))) for shape in arguments.shapes]
        times = {f'{r:,} x {c}': time_calls(r, c, arguments.calls) for r, c in shapes}
        print_table(pd.DataFrame(times), 'seconds, on rows x columns')
    if 'growth' in arguments.only:
        fits = {f'{r:,} x {c}': in_new_process(measure_fit, r, c) for r, c in GROWTH}
        print_table(pd.DataFrame(fits).T, 'rows x columns')
    if 'sampling' in arguments.only:
        print_table(compare_sampling(arguments.data))
    if 'import' in arguments.only:
        print_table(time_import())


if __name__ == '__main__':
    main()
