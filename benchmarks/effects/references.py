"""Print the balancer's answers on textbook studies, and its error and time beside its peers'."""

import argparse
import json
import subprocess
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import causaldata
import numpy as np
import pandas as pd
from sdv.metadata import Metadata
from sklearn.ensemble import HistGradientBoostingRegressor

from benchmarks.effects.balancer import fit_analysis
from benchmarks.effects.cache import cached, locate
from benchmarks.effects.designs import study
from benchmarks.effects.simulation import FIRST_SEED
from benchmarks.effects.worlds import WORLDS, get_true_curve
from benchmarks.measuring import print_table, seconds
from sdv_causal import CGANBalancer
from sdv_causal.balancing.answers import Answers

NHEFS = [
    'sex',
    'race',
    'age',
    'education',
    'smokeintensity',
    'smokeyrs',
    'exercise',
    'active',
    'wt71',
]
K401 = ['age', 'inc', 'educ', 'fsize', 'marr', 'twoearn', 'db', 'pira', 'hown']
DARFUR = ['village', 'female', 'age', 'farmer_dar', 'herder_dar', 'pastvoted', 'hhsize_darfur']
CARD = [
    *['exper', 'expersq', 'black', 'smsa', 'south', 'smsa66'],
    *(f'reg66{n}' for n in range(2, 10)),
]
_PEER_STUDIES, _DOSE_STUDIES = 12, 6


def select(rows: pd.DataFrame, covariates: list[str], cause: str, outcome: str) -> pd.DataFrame:
    return rows[covariates].assign(treated=rows[cause], outcome=rows[outcome])


def answer(rows: pd.DataFrame, seed: int, **options: Any) -> Answers:
    return Answers(fit_analysis(rows, seed, estimand='ATE', **options))


def measure_textbooks(folder: Path, seed: int) -> Iterator[tuple[str, float, float]]:
    """Yield each figure's name, value and standard error."""
    nhefs = causaldata.nhefs.load_pandas().data
    nhefs['months'] = np.where(nhefs['death'], (nhefs['yrdth'] - 83) * 12 + nhefs['modth'], 120)
    k401, darfur, card = (pd.read_csv(folder / f'{n}.csv.gz') for n in ('k401', 'darfur', 'card'))
    both_arms = darfur.groupby('village')['directlyharmed'].transform('nunique') == 2
    darfur = select(darfur, DARFUR, 'directlyharmed', 'peacefactor')
    studies = {
        'NHEFS, weight gain': answer(select(nhefs, NHEFS, 'qsmk', 'wt82_71'), seed),
        'k401, eligibility': answer(select(k401, K401, 'e401', 'net_tfa'), seed),
        'k401, participation': answer(
            select(k401, [*K401, 'e401'], 'p401', 'net_tfa'), seed, instrument_column='e401'
        ),
        'card': answer(
            select(card, [*CARD, 'nearc4'], 'educ', 'lwage'), seed, instrument_column='nearc4'
        ),
        'darfur': answer(darfur, seed),
        'darfur, villages with both arms': answer(darfur[both_arms], seed),
    }
    for name, answers in studies.items():
        effect = answers.describe_effect()
        yield name, effect.estimate, effect.std_error
        if effect.estimand == 'ATE':
            yield f'{name}: robustness value', answers.assess_sensitivity().robustness_value, np.nan
    followed = answer(
        select(nhefs, [*NHEFS, 'death'], 'qsmk', 'months'), seed, event_column='death'
    )
    for row in followed.tabulate_survival().query('time == 120').itertuples():
        yield f'NHEFS, survival with qsmk = {row.arm:g}', row.estimate, row.std_error


def run_doubleml(python: str, design: str, tables: dict[Any, pd.DataFrame]) -> list[dict]:
    files = [locate('DoubleML', f'{design} {name}') for name in tables]
    inputs = []
    for file, rows in zip(files, tables.values(), strict=True):
        if not file.exists():
            inputs.append(file.with_suffix('.csv'))
            rows.to_csv(inputs[-1], index=False)
    script = Path(__file__).with_name('doubleml_peer.py')
    subprocess.run([python, '-P', script, design, *inputs], check=True)
    return [json.loads(file.read_text()) for file in files]


def compare_errors(python: str, design: str) -> dict[str, float]:
    """Return both root mean squared errors, on the same studies."""
    world, seeds = WORLDS[design], range(FIRST_SEED, FIRST_SEED + _PEER_STUDIES)
    errors = []
    peers = run_doubleml(python, design, {seed: world.sample(seed) for seed in seeds})
    for seed, peer in zip(seeds, peers, strict=True):
        ours = cached(locate('designs', f'{design} {seed}'), partial(study, world, seed))
        for theirs, (estimate, *_, truth) in zip(peer['estimates'], ours.values(), strict=False):
            errors.append([estimate - truth, theirs - truth])
    return dict(zip(('ours', 'peer'), np.sqrt(np.mean(np.square(errors), axis=0)), strict=True))


def compare_curves() -> dict[str, float]:
    """Return the mean squared error over the doses, beside boosted trees' standardised means."""
    world, errors = WORLDS['doses'], []
    for seed in range(FIRST_SEED, FIRST_SEED + _DOSE_STUDIES):
        rows = world.sample(seed)
        curve, causes = answer(rows, seed).tabulate_doses(), rows.drop(columns='outcome')
        trees = HistGradientBoostingRegressor(random_state=0).fit(causes, rows['outcome'])
        theirs = [trees.predict(causes.assign(treated=dose)).mean() for dose in curve['dose']]
        truth = get_true_curve(curve['dose'], world.everyone)
        errors.append([np.mean((each - truth) ** 2) for each in (curve['estimate'], theirs)])
    return dict(zip(('ours', 'peer'), np.mean(errors, axis=0), strict=True))


def compare_speed(python: str, folder: Path) -> dict[str, float]:
    """Time the whole of ``CGANBalancer.fit``, with the models behind ``sample``."""
    data = {'k401': select(pd.read_csv(folder / 'k401.csv.gz'), K401, 'e401', 'net_tfa')}
    metadata = Metadata.detect_from_dataframes(data, infer_keys=None)
    balancer = CGANBalancer(metadata, 'treated', 'outcome', estimand='ATE', random_state=0)
    locate('DoubleML', 'two arms k401').unlink(missing_ok=True)
    peer = run_doubleml(python, 'two arms', data)[0]['seconds']
    return {'ours': seconds(partial(balancer.fit, data), 'cpu'), 'peer': peer}


def main() -> None:
    parser = argparse.ArgumentParser('python -m benchmarks.effects.references', description=__doc__)
    parser.add_argument('--data', type=Path, required=True, help='the folder that holds effects/')
    parser.add_argument('--peer-python', help='an interpreter with DoubleML installed')
    parser.add_argument('--seeds', type=int, default=3)
    arguments = parser.parse_args()
    folder, python = arguments.data / 'effects', arguments.peer_python
    warnings.filterwarnings('ignore', "We strongly recommend|Covariate 'village'")
    if arguments.seeds:
        found = [row for seed in range(arguments.seeds) for row in measure_textbooks(folder, seed)]
        table = pd.DataFrame(found, columns=['study', 'estimate', 'standard error'])
        print_table(table.groupby('study', sort=False).mean(), 'study')
    if python:
        designs = ('missing outcomes', 'three arms', 'instrument')
        results = {f'RMSE, {design}': compare_errors(python, design) for design in designs}
        results['squared error, doses'] = compare_curves()
        results['CPU seconds, k401'] = compare_speed(python, folder)
        print_table(pd.DataFrame(results).T.eval('ratio = ours / peer'), 'measure')


if __name__ == '__main__':
    main()
