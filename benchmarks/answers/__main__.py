"""Print the tables of docs/benchmarks/answers.md. They need no data folder."""

import argparse
import warnings

import pandas as pd

from benchmarks.answers import effects
from benchmarks.answers.drift import measure_tables
from benchmarks.answers.tables import HELD_BACK, TUNING
from benchmarks.measuring import print_table

SIMULATIONS = {
    'effects': ('do() from least squares, in standard errors', effects.weak_effects),
    'levels': ('Share of the bias left', effects.many_levels),
    'impute': ('Imputed slope over the whole one', effects.imputed_slopes),
}
PARTS = ('drift', 'nhefs', *SIMULATIONS)


def main() -> None:
    parser = argparse.ArgumentParser(prog='python -m benchmarks.answers', description=__doc__)
    parser.add_argument('--only', nargs='+', choices=PARTS, default=PARTS)
    parser.add_argument('--runs', type=int, default=3, help='seeds per table or simulation')
    parser.add_argument('--first-seed', type=int, default=10, help='lower ones served for tuning')
    arguments = parser.parse_args()
    warnings.filterwarnings('ignore', category=UserWarning)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
    if 'drift' in arguments.only:
        for title, has_graph in (('Drift, no graph', False), ('Drift, with a graph', True)):
            print_table(measure_tables([*HELD_BACK, *TUNING], has_graph, seeds), title)
    if 'nhefs' in arguments.only:
        print_table(effects.quitting_smoking(seeds), 'Quitting smoking')
    for name, (title, simulate) in SIMULATIONS.items():
        if name in arguments.only:
            figures = pd.DataFrame(figure for seed in seeds for figure in simulate(seed))
            print_table(figures.pivot_table(2, 0, 1, sort=False), title)


if __name__ == '__main__':
    main()
