"""Print how often each design's 95% intervals hold the truth. Finished fits are cached.

After a change to the balancer, delete .benchmark-cache/effects/designs.
"""

import argparse
from collections.abc import Iterator
from functools import partial

import pandas as pd

from benchmarks.effects.balancer import fit_analysis
from benchmarks.effects.cache import cached, locate
from benchmarks.effects.simulation import FIRST_SEED
from benchmarks.effects.worlds import WORLDS, World
from benchmarks.measuring import print_table
from sdv_causal.balancing.answers import Answers


def study(world: World, seed: int) -> dict[str, list[float]]:
    """Return each interval of one study, or none if it is refused."""
    rows = world.sample(seed)
    try:
        analysis = fit_analysis(rows, seed, **world.options)
    except ValueError as error:
        print(f'Seed {seed} was refused: {error}')
        return {}
    return world.ask(Answers(analysis), rows, world.everyone)


def collect(name: str, seeds: range) -> Iterator[dict]:
    for seed in seeds:
        found = cached(locate('designs', f'{name} {seed}'), partial(study, WORLDS[name], seed))
        for interval, (estimate, low, high, truth) in found.items():
            error, covers = estimate - truth, low <= truth <= high
            yield {'world': name, 'interval': interval, 'error': error, 'covers': covers}


def main() -> None:
    parser = argparse.ArgumentParser('python -m benchmarks.effects.designs', description=__doc__)
    parser.add_argument('--only', nargs='+', choices=WORLDS, default=WORLDS)
    parser.add_argument('--studies', type=int, default=200)
    parser.add_argument('--first-seed', type=int, default=FIRST_SEED)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.studies)
    records = pd.DataFrame(row for name in arguments.only for row in collect(name, seeds))
    table = records.groupby(['world', 'interval'], sort=False).agg(
        studies=('covers', 'size'),
        coverage=('covers', 'mean'),
        bias=('error', 'mean'),
        RMSE=('error', lambda errors: (errors**2).mean() ** 0.5),
    )
    print_table(table.reset_index('interval'), 'study')


if __name__ == '__main__':
    main()
