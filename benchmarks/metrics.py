"""How well the report separates good rows from bad, and how fast it and the likelihood are.

The comparison with SDMetrics' ``BNLogLikelihood`` needs ``pip install 'sdmetrics[pomegranate]'``.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sdmetrics.reports import QualityReport
from sdmetrics.single_table import BNLogLikelihood

from benchmarks import measuring
from benchmarks.harness.scoring import add_graph, to_pgmpy
from benchmarks.tasks import TABLE_NAME, Task, load_adult_graph, load_task
from sdv_causal.metrics import BNSyntheticLikelihood, TreatmentEffectSimilarity
from sdv_causal.reports import CausalQualityReport

Timer = Callable[[Callable[[], object]], float]

STUDY_ROWS = 300, 1000, 5000
STUDIES = 40  # For each seed, size and true effect.


def run_report(task: Task, metadata: dict, seconds: Timer) -> dict[str, float]:
    """Report on fresh real rows, and on the same rows with each column shuffled."""
    rng = np.random.default_rng(task.seed)
    shuffled = task.test.apply(lambda column: rng.permutation(column.to_numpy()))
    half = len(task.test) // 2
    cases = {
        'fresh rows': (task.test, None),
        'shuffled columns': (shuffled.astype(task.test.dtypes), None),
        'fresh rows, half held out': (task.test[:half], task.test[half:]),
    }
    figures = {}
    for case, (rows, holdout) in cases.items():
        ours, theirs = CausalQualityReport(), QualityReport()
        theirs.real_correlation_threshold = theirs.real_association_threshold = 0
        arguments = {TABLE_NAME: task.train}, {TABLE_NAME: rows}, metadata, None, False
        our_time = seconds(partial(ours.generate, *arguments, holdout_data=holdout))
        their_time = seconds(partial(theirs.generate, *arguments))
        figures[f'report, {case}: score'] = ours.get_score()
        figures[f"report, {case}: QualityReport's score"] = theirs.get_score()
        figures[f'report, {case}: seconds'] = our_time
        figures[f"report, {case}: time over QualityReport's"] = our_time / their_time
    return figures


def run_likelihood(task: Task, seconds: Timer) -> dict[str, float]:
    """Time the likelihood with a fitted tree, which is SDMetrics' job, and with the oracle."""
    arguments = task.train, task.test, task.metadata, TABLE_NAME
    theirs = seconds(partial(BNLogLikelihood.compute, *arguments))
    figures = {'BNLogLikelihood: seconds': theirs}
    for case, oracle in ('fitted tree', None), ('oracle', to_pgmpy(task.network)):
        ours = seconds(partial(BNSyntheticLikelihood.compute, *arguments, oracle=oracle))
        figures[f'BNSyntheticLikelihood, {case}: seconds'] = ours
        figures[f'BNSyntheticLikelihood, {case}: times faster'] = theirs / ours
    return figures


def draw_study(rng: np.random.Generator, num_rows: int, effect: float) -> pd.DataFrame:
    """Return a confounded study with skewed noise."""
    age = rng.normal(size=num_rows)
    treated = rng.random(num_rows) < 1 / (1 + np.exp(0.5 - age))
    outcome = age + effect * treated + rng.gamma(4, 0.5, num_rows)
    return pd.DataFrame({'age': age, 'treated': treated, 'outcome': outcome})


def run_effect(seed: int) -> dict[str, float]:
    """Score weak effects against rows that kept them and rows that lost them."""
    rng = np.random.default_rng(seed)
    compare = partial(
        TreatmentEffectSimilarity.compute_breakdown,
        treatment_column='treated',
        outcome_column='outcome',
    )
    scores = defaultdict(list)
    for num_rows, strength, _ in product(STUDY_ROWS, range(5), range(STUDIES)):
        effect = strength * 2.25 / np.sqrt(num_rows)  # That many standard errors.
        real = draw_study(rng, num_rows, effect)
        found = compare(real, real)['real']
        cases = {'fresh': effect, "the real table's effect": found['estimate']}
        if found['estimate'] >= 2.5 * found['std_error']:
            cases['lost'] = 0
        for (case, size), times in product(cases.items(), (10, 1)):
            score = compare(real, draw_study(rng, times * num_rows, size))['score']
            scores[f'{case}, {times} x rows'].append(score)
            if (case, times) == ('fresh', 10):
                scores[f'fresh, 10 x rows, effect of {strength} SE'].append(score)
    figures = {}
    for case, found in sorted(scores.items()):
        is_lost, found = case.startswith('lost'), np.array(found)
        goal, is_met = ('<= 0.5', found <= 0.5) if is_lost else ('>= 0.8', found >= 0.8)
        figures[f'effect, {case}: mean'] = np.nanmean(found)
        figures[f'effect, {case}: share {goal}'] = is_met.mean()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, required=True)
    parser.add_argument('--only', choices=['report', 'effect', 'likelihood'])
    parser.add_argument('--seeds', nargs='+', type=int, default=[0, 1, 2])
    parser.add_argument('--clock', choices=measuring.CLOCKS, default='wall')
    arguments = parser.parse_args()
    seconds = partial(measuring.seconds, clock=arguments.clock)

    runs = []
    for seed in arguments.seeds:
        figures = {}
        if arguments.only in (None, 'report'):
            adult = load_task('adult', arguments.data, seed)
            metadata = add_graph(adult.metadata, load_adult_graph(arguments.data))
            figures |= run_report(adult, metadata, seconds)
        if arguments.only in (None, 'effect'):
            figures |= run_effect(seed)
        if arguments.only in (None, 'likelihood'):
            figures |= run_likelihood(load_task('alarm', arguments.data, seed), seconds)
        runs.append(figures)
    for name in runs[0]:
        print(f'{name:<64}{np.mean([run[name] for run in runs]):8.3f}')


if __name__ == '__main__':
    main()
