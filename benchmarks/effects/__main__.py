"""Print the tables of docs/benchmarks/balancer.md. Finished fits are cached.

After a change to the balancer, delete its folders in .benchmark-cache/effects.
"""

import argparse
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.effects import balancer, peers, simulation, studies
from benchmarks.effects.cache import cached, locate
from benchmarks.effects.studies import Answer, Case
from benchmarks.measuring import print_table

METHODS = ('weights', 'representation')
STUDIES = {
    'ihdp': (studies.ihdp, ['PEHE', 'error of the average']),
    'acic': (studies.acic, ['PEHE', 'error of the average']),
    'jobs': (studies.jobs, ['policy risk', 'error of the average']),
    'lalonde': (studies.lalonde, ['estimate', 'low', 'high', 'coverage']),
}
PARTS = (*STUDIES, 'coverage', 'balance', 'speed')


def collect(cases: list[Case], methods: Iterable[str], python: str | None) -> Iterator[dict]:
    """Yield one record of scores for each case and method."""
    for method in methods:
        files = [locate(method, f'{case.group} {case.number}') for case in cases]
        if method in peers.ECONML:
            results = peers.run_econml(method, cases, files, python)
            found = [{method: result['answer']} for result in results]
        elif method in METHODS:
            runs = (partial(balancer.answer, case, method) for case in cases)
            found = map(cached, files, runs)
        else:
            found = ({method: asdict(peers.answer_by_entropy(case))} for case in cases)
        for case, answers in zip(cases, found, strict=True):
            for name, answer in answers.items():
                yield {'study': case.group, 'method': name, **case.score(Answer(**answer))}


def show(records: Iterable[dict], measures: list[str]) -> None:
    """Print the mean of each measure as a Markdown table."""
    groups = pd.DataFrame(records).groupby(['method', 'study'], sort=False)
    means = groups[measures].mean().assign(runs=groups.size()).reset_index()
    means = means.sort_values('study', kind='stable')[['study', 'method', 'runs', *measures]]
    print_table(means.set_index('study'), 'study')


def compare_speed(folder: Path, python: str) -> None:
    """Time the whole of ``CGANBalancer.fit`` against ``CausalForestDML`` on one ACIC instance."""
    from sdv.metadata import Metadata

    from sdv_causal import CGANBalancer

    case = list(studies.acic(folder))[-1]
    data = {'acic': case.train}
    metadata = Metadata.detect_from_dataframes(data, infer_keys=None)
    model = CGANBalancer(metadata, 'treated', 'outcome', random_state=0)
    wall, cpu = time.perf_counter(), time.process_time()
    model.fit(data)
    ours = {'wall': time.perf_counter() - wall, 'cpu': time.process_time() - cpu}
    answer = Answer(model.estimate_effect().estimate, model.predict_effects(case.test).tolist())
    print(f'ACIC {case.number}: PEHE {case.score(answer)["PEHE"]:.3f}')
    file = locate('speed', 'CausalForestDML')
    file.unlink(missing_ok=True)
    theirs = peers.run_econml('CausalForestDML', [case], [file], python)[0]['seconds']
    for clock, seconds in ours.items():
        print(
            f'{clock}: CGANBalancer {seconds:.1f} s, CausalForestDML {theirs[clock]:.1f} s,'
            f' ratio {seconds / theirs[clock]:.2f}'
        )


def run(part: str, folder: Path, python: str | None) -> None:
    if part in STUDIES:
        read, measures = STUDIES[part]
        learners = peers.ECONML if python and part != 'lalonde' else ()
        show(
            collect(list(read(folder)), [*METHODS, *learners, 'entropy balancing'], python),
            measures,
        )
    elif part == 'coverage':
        records = []
        for position, variant in enumerate(simulation.VARIANTS):
            methods = ['weights'] if position else [*METHODS, 'entropy balancing']
            records += collect(list(simulation.simulate(variant)), methods, python)
        show(records, ['coverage', 'bias', 'error of the average'])
    elif part == 'balance':
        records = [
            {'study': 'Simulation', 'method': method, **scores}
            for seed in range(3)
            for method, scores in cached(
                locate('balance', str(seed)), partial(simulation.compare_balance, seed)
            ).items()
        ]
        show(records, ['worst SMD', 'worst KS', 'AUC', 'effective controls'])
    elif python:
        compare_speed(folder, python)
    else:
        print('The speed ratio needs --peer-python.')


def main() -> None:
    parser = argparse.ArgumentParser(prog='python -m benchmarks.effects', description=__doc__)
    parser.add_argument('--data', type=Path, required=True, help='the folder that holds effects/')
    parser.add_argument(
        '--peer-python', help='an interpreter with requirements-peers.txt installed'
    )
    parser.add_argument('--only', nargs='+', choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    for part in arguments.only:
        run(part, arguments.data / 'effects', arguments.peer_python)


if __name__ == '__main__':
    main()
