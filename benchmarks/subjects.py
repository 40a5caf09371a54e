"""Which real tables are found to repeat their subjects, and how long the search takes.

The joined tables also show how the report scores a release that copies subjects.
"""

import argparse
import pkgutil
import time
import warnings
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import causaldata
import numpy as np
import pandas as pd
import statsmodels.datasets
from sdv.metadata import Metadata

from benchmarks.measuring import print_table
from sdv_causal.metrics.comparison import Comparison
from sdv_causal.privacy.subjects import Subjects, find_subjects
from sdv_causal.reports.properties import evaluate_memorisation
from sdv_causal.tables import get_table_metadata, infer_table_metadata

JOINS = [
    ('baseball', 'players_train', 'fielding_train', 'playerID', 'playerID'),
    ('cdnow', 'users', 'purchases', 'id', 'users_id'),
    ('wagepan', 'persons', 'years', 'nr', 'nr'),
    ('berka', 'account', 'trans', 'account_id', 'account_id'),
    ('nycflights13', 'planes', 'flights', 'tailnum', 'tailnum'),
]


def load_tables(folder: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the tables that ship with two packages, those in the folder, and some joins of them."""
    for package in causaldata, statsmodels.datasets:
        for module in pkgutil.iter_modules(package.__path__):
            source = import_module(f'{package.__name__}.{module.name}')
            if module.ispkg and hasattr(source, 'load_pandas'):
                yield module.name, source.load_pandas().data.reset_index(drop=True)
    for path in sorted([*folder.glob('tables/*.csv.gz'), *folder.glob('effects/*.csv.gz')]):
        yield path.name.removesuffix('.csv.gz'), pd.read_csv(path, nrows=100_000)
    for name, *files, key, foreign_key in JOINS:
        parents, children = (
            pd.read_csv(folder / 'linked' / name / f'{each}.csv.gz') for each in files
        )
        joined = children.merge(parents.rename(columns={key: foreign_key}), on=foreign_key)
        yield f'{name}, parents', parents
        yield f'{name}, joined', joined
        yield f'{name}, joined, no id', joined.drop(columns=foreign_key)


def score_copying(table: pd.DataFrame, metadata: dict, subjects: Subjects) -> dict[str, float]:
    """Score new subjects, and the training subjects with all else shuffled. Neither has the id."""
    name, rng = subjects.columns[0], np.random.default_rng(0)
    parts = rng.permutation(subjects.count)[subjects.codes] % 5
    train, holdout, fresh = table[parts < 2], table[parts == 2], table[parts > 2]
    varying = [each for each in table if each not in subjects.fixed_columns]
    copied = train.assign(**{each: rng.permutation(train[each]) for each in varying})
    is_kept = rng.random(len(train)) < 2 / 3
    splits = {'by subject': (train, holdout), 'by row': (train[is_kept], train[~is_kept])}
    return {
        f'{case}, split {split}': evaluate_memorisation(
            Comparison.read(
                real, rows.drop(columns=name), metadata, holdout_data=held, subject_column=name
            )
        ).score
        for split, (real, held) in splits.items()
        for case, rows in (('copied', copied), ('new', fresh))
    }


def time_search(num_rows: int, num_columns: int, rows_each: int) -> float:
    """Time a table of rounded numbers, which all repeat and so must all be tried."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(num_columns, num_rows)).round(3)
    values[: num_columns // 3] = values[: num_columns // 3, ::rows_each].repeat(rows_each, axis=1)
    table = pd.DataFrame(values.T).add_prefix('x')
    start = time.process_time()
    found = find_subjects(table, infer_table_metadata(table))
    assert (found is None) == (rows_each == 1)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, required=True)
    warnings.simplefilter('ignore')
    rows, copying = {}, {}
    for name, table in load_tables(parser.parse_args().data):
        table = table.astype(dict.fromkeys(table.select_dtypes('category'), object)).infer_objects()
        metadata = get_table_metadata(Metadata.detect_from_dataframes({'table': table}))
        found = find_subjects(table, metadata)
        rows[name] = (
            len(table),
            *((found.count, ', '.join(found.columns[:6])) if found else ('', '')),
        )
        if name in ('berka, joined', 'baseball, joined'):
            copying[name] = score_copying(table, metadata, found)
    print_table(pd.DataFrame(copying).T, 'Memorisation')
    print_table(pd.DataFrame(rows.values(), rows, ['rows', 'subjects', 'by']), 'table')
    shapes = (50_000, 500), (1_000_000, 15)
    times = {f'{n:,} x {k}': [time_search(n, k, each) for each in (1, 10)] for n, k in shapes}
    print_table(pd.DataFrame(times, ['independent rows', 'ten rows a subject']), 'CPU seconds')


if __name__ == '__main__':
    main()
