"""How often a causal question is refused for lack of overlap: rightly, and wrongly.

Run ``python -m benchmarks.queries.support``.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.measuring import print_table
from benchmarks.queries.methods import describe
from benchmarks.tasks import TABLE_NAME
from sdv_causal import CausalTGANSynthesizer
from sdv_causal.errors import UnsupportedQueryError

SIZES = (300, 1000, 5000)

# A world gives the treatment's parents and the treatment.
World = Callable[[np.random.Generator, int], tuple[dict[str, np.ndarray], np.ndarray]]


def _by_score(chance: Callable[[np.ndarray], Any], num_parents: int = 1) -> World:
    def draw(rng: np.random.Generator, size: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
        parents = rng.normal(size=(num_parents, size))
        treated = rng.random(size) < chance(parents.sum(axis=0) / np.sqrt(num_parents))
        return {f'x{index}': cells for index, cells in enumerate(parents)}, treated

    return draw


def _by_site(rows_per_site: int, chance: Callable[[np.ndarray], Any]) -> World:
    def draw(rng: np.random.Generator, size: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
        levels = rng.permutation(np.linspace(-1.7, 1.7, size // rows_per_site))
        site = rng.integers(len(levels), size=size)
        return {'site': site.astype(str)}, rng.random(size) < chance(levels[site])

    return draw


def _doses(dose: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> World:
    def draw(rng: np.random.Generator, size: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
        grade = rng.integers(3, size=size)
        return {'grade': grade.astype(str)}, dose(grade, rng.normal(size=size))

    return draw


_CLINIC_DOSES = _doses(lambda grade, noise: (16 + 6 * grade) * np.exp(noise / 4))
TO_REFUSE: dict[str, tuple[World, Any]] = {
    '31% never treated': (_by_score(lambda x: 0.5 * (x > -0.5)), True),
    '20% always treated': (_by_score(lambda x: 0.4 + (x > 0.85)), False),
    'treated by a sum of 6 parents': (_by_score(lambda x: 0.6 * (x > 0), 6), True),
    'a third of sites of 50 rows never treat': (_by_site(50, lambda x: 0.5 * (x > -0.55)), True),
    'a dose 6 standard deviations out': (_doses(lambda grade, noise: 3 * grade + noise), 6),
    'a dose where one grade gets none': (_doses(lambda g, noise: (g > 0) * (5 + noise)), 5),
}
TO_ANSWER: dict[str, tuple[World, Any]] = {
    'log odds of sd 1': (_by_score(expit, 6), True),
    'log odds of sd 2': (_by_score(lambda x: expit(2 * x)), True),
    'a chance of 3% in 31% of rows': (_by_score(lambda x: np.where(x > -0.5, 0.5, 0.03)), True),
    'a rare treatment, 3%': (_by_score(lambda x: expit(x - 4), 6), True),
    '4% never treated': (_by_score(lambda x: 0.5 * (x > -1.75)), True),
    'sites of 6 rows': (_by_site(6, expit), True),
    'sites of 10 rows, 15% treated': (_by_site(10, lambda x: expit(x - 2)), True),
    'sites of 30 rows, 7% treated': (_by_site(30, lambda x: expit(x - 3)), True),
    "the clinic's dose of 15": (_CLINIC_DOSES, 15),
    "the clinic's dose of 30": (_CLINIC_DOSES, 30),
}


def is_refused(world: World, value: Any, num_rows: int, seed: int) -> bool:
    rng = np.random.default_rng(seed)
    parents, treatment = world(rng, num_rows)
    rows = pd.DataFrame({**parents, 't': treatment, 'y': treatment + rng.normal(size=num_rows)})
    graph = {'t': list(parents), 'y': [*parents, 't']}
    synthesizer = CausalTGANSynthesizer(
        describe(rows), causal_graph=graph, training='likelihood', epochs=1, random_state=seed
    )
    synthesizer.fit({TABLE_NAME: rows})
    try:
        synthesizer.sample_interventions({'t': value}, 10)
    except UnsupportedQueryError:
        return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--tables', type=int, default=20, help='per world and size')
    seeds = range(100, 100 + parser.parse_args().tables)
    warnings.filterwarnings('ignore', 'The data need edges|We strongly recommend saving')
    for title, questions in {'Should be refused': TO_REFUSE, 'Should not': TO_ANSWER}.items():
        refusals = {
            name: {f'{n:,} rows': sum(is_refused(*question, n, s) for s in seeds) for n in SIZES}
            for name, question in questions.items()
        }
        print_table(pd.DataFrame(refusals).T, f'{title}: refusals in {len(seeds)} fits')


if __name__ == '__main__':
    main()
