"""What samples and saved files give away about the people in a table."""

import argparse
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import causaldata
import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sdv.metadata import Metadata
from sdv.single_table import GaussianCopulaSynthesizer
from sklearn.metrics import roc_auc_score
from statsmodels.datasets import fair

from benchmarks.measuring import print_table
from sdv_causal import CausalTGANSynthesizer
from sdv_causal.tables import infer_table_metadata

METHODS: dict[str, Callable] = {
    'default': lambda metadata, seed: CausalTGANSynthesizer(metadata, random_state=seed),
    'unprotected': lambda metadata, seed: CausalTGANSynthesizer(
        metadata, random_state=seed, min_subjects=1, subject_column=False
    ),
    'GaussianCopula': lambda metadata, seed: GaussianCopulaSynthesizer(metadata),
}
NHEFS = ['sex', 'age', 'race', 'education', 'ht', 'wt71', 'wt82', 'sbp', 'dbp', 'smokeyrs', 'qsmk']
SUBJECTS = 200


def fit(method: str, table: pd.DataFrame, seed: int):
    described = infer_table_metadata(table)
    if 'id' in table:
        described['columns']['id'] = {'sdtype': 'id'}
    synthesizer = METHODS[method](Metadata.load_from_dict({'tables': {'t': described}}), seed)
    synthesizer.fit({'t': table})
    return synthesizer


def simulate_visits(num_patients: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    patients = pd.DataFrame(
        {
            'id': [f'R{number}' for number in rng.choice(10**6, num_patients, replace=False)],
            'born': pd.Timestamp('1940')
            + pd.to_timedelta(rng.integers(23_000, size=num_patients), 'D'),
            'district': rng.choice(list('ABCDEFGHIJKL'), num_patients),
            'diagnosis': rng.choice(list('vwxyz'), num_patients),
        }
    )
    visits = patients.loc[patients.index.repeat(1 + rng.poisson(7, num_patients))]
    return visits.assign(pressure=rng.normal(130, 15, len(visits)).round()).reset_index(drop=True)


def load_repeated(folder: Path) -> Iterator[tuple[str, pd.DataFrame, list[str]]]:
    """Yield tables with several rows for each ``id``, and the columns that are fixed for one."""
    yield 'simulated visits', simulate_visits(600), ['born', 'district', 'diagnosis']
    players, seasons = (
        pd.read_csv(folder / f'linked/baseball/{name}_train.csv.gz').rename(
            columns={'playerID': 'id'}
        )
        for name in ('players', 'fielding')
    )
    fixed = ['birthCountry', 'weight', 'height', 'bats', 'throws']
    players = players[['id', *fixed]].dropna()
    seasons = seasons[['id', 'yearID', 'POS', 'G', 'E']].dropna()
    yield 'baseball', players.merge(seasons), fixed


def load_plain(folder: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    nhefs = causaldata.nhefs.load_pandas().data[NHEFS].dropna()
    yield 'NHEFS', nhefs.astype(float).round(2)
    yield 'affairs', fair.load_pandas().data
    yield 'adult', pd.read_csv(folder / 'tables/adult.csv.gz').dropna()
    yield 'k401', pd.read_csv(folder / 'effects/k401.csv.gz')


def split(table: pd.DataFrame, size: int, seed: int) -> list[pd.DataFrame]:
    """Return the rows of two sets of this many subjects."""
    subjects = table['id'] if 'id' in table else table.index.to_series()
    chosen = np.random.default_rng(seed).choice(subjects.unique(), (2, size), replace=False)
    return [table[subjects.isin(half)] for half in chosen]


def match_people(folder: Path, seeds: range) -> pd.DataFrame:
    """Return the percentage of synthetic rows that have all of some person's fixed columns."""
    records = []
    for name, table, fixed in load_repeated(folder):
        for seed, dropped, method in pd.MultiIndex.from_product(
            [seeds, ['', 'id'], ['default', 'unprotected']]
        ):
            trained, held_out = split(table, 300, seed)
            synthesizer = fit(method, trained.drop(columns=dropped or []), seed)
            rows = synthesizer.sample(20_000)['t']
            for people, side in (trained, 'training'), (held_out, 'held out'):
                share = len(rows.merge(people[fixed].drop_duplicates())) / len(rows)
                label = name + (', no id' if dropped else '')
                records.append((label, f'{method}: {side}', 100 * share))
    return average(records)


def attack(trained: pd.DataFrame, held_out: pd.DataFrame, rows: pd.DataFrame) -> float:
    """Return the AUC of telling training subjects by their nearest synthetic rows."""
    real = pd.concat([trained, held_out], ignore_index=True)
    both = pd.concat([real, rows], ignore_index=True).drop(columns='id', errors='ignore')
    for name in both.select_dtypes(['number', 'datetime']):
        both[name] = (both[name] - both[name][: len(real)].mean()) / both[name][: len(real)].std()
    points = pd.get_dummies(both).fillna(0).to_numpy(float)
    distances, _ = KDTree(points[len(real) :]).query(points[: len(real)])
    scores = pd.DataFrame({'distance': distances, 'is_in': real.index < len(trained)})
    scores = scores.groupby(real.get('id', real.index)).mean()
    return roc_auc_score(scores['is_in'], -scores['distance'])


def attack_tables(folder: Path, seeds: range) -> pd.DataFrame:
    records = []
    for name, table, *_ in (*load_plain(folder), *load_repeated(folder)):
        for seed, method in pd.MultiIndex.from_product([seeds, METHODS]):
            trained, held_out = split(table, SUBJECTS, seed)
            rows = fit(method, trained, seed).sample(len(trained))['t']
            records.append((name, method, attack(trained, held_out, rows)))
    return average(records)


def find_rare_values(trained: pd.DataFrame, held_out: pd.DataFrame) -> list[dict[str, list]]:
    """Return each side's values that under five of its subjects hold, and nobody on the other."""
    sides = []
    for own, other in (trained, held_out), (held_out, trained):
        subjects = own['id'] if 'id' in own else own.index.to_series()
        counts = {name: subjects.groupby(own[name]).nunique() for name in own}
        sides.append({n: list(c.index[c < 5].difference(other[n])) for n, c in counts.items()})
    return sides


def count_stored(content: bytes, values: list) -> int:
    """Numbers of under four digits are left out: counts and codes equal them all the time."""

    def spell(value) -> list[bytes]:
        if isinstance(value, str):
            return [f'"{value}"'.encode()]
        number = float(value.value if isinstance(value, pd.Timestamp) else value)
        if float(f'{number:.3g}') == number:
            return []
        return [np.float64(number).tobytes(), f' {number!r},'.encode()]

    return sum(any(each in content for each in spell(value)) for value in values)


def search_tables(folder: Path, seeds: range) -> pd.DataFrame:
    """Count rare values in files and samples. Those of held-out people show what chance gives."""
    records = []
    for name, table, *_ in (*load_plain(folder), *load_repeated(folder)):
        for seed, method in pd.MultiIndex.from_product([seeds, ['default', 'unprotected']]):
            trained, held_out = split(table, 300, seed)
            synthesizer = fit(method, trained, seed)
            with tempfile.TemporaryDirectory() as scratch:
                synthesizer.export(path := Path(scratch) / 'model.zip')
                content = path.read_bytes()
            rows = synthesizer.sample(20_000)['t']
            for side, rare in zip(
                ('training', 'held out'), find_rare_values(trained, held_out), strict=True
            ):
                stored = sum(count_stored(content, values) for values in rare.values())
                sampled = np.mean([rows[column].isin(rare[column]).mean() for column in rare])
                records.append((f'{name}, {method}', f'in the file: {side}', float(stored)))
                records.append((f'{name}, {method}', f'% of cells: {side}', 100 * sampled))
    return average(records).sort_index(axis=1, ascending=False)


def average(records: list[tuple[str, str, float]]) -> pd.DataFrame:
    table = pd.DataFrame(records, columns=['row', 'column', 'value'])
    return table.pivot_table('value', 'row', 'column', sort=False)


def main() -> None:
    parts = {'people': match_people, 'values': search_tables, 'membership': attack_tables}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, required=True)
    parser.add_argument('--parts', nargs='+', choices=parts, default=list(parts))
    parser.add_argument('--seeds', type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter('ignore')
    for name in arguments.parts:
        print_table(parts[name](arguments.data, range(arguments.seeds)), name)


if __name__ == '__main__':
    main()
