"""Print the figures of docs/benchmarks/linked.md: python -m benchmarks.linked FOLDER [NAME ...]."""

import argparse
import time
import warnings
from pathlib import Path

import pandas as pd

from benchmarks.linked import databases, plans, scores
from benchmarks.measuring import print_table
from sdv_causal.multi_table.synthesizer import CausalMultiTableSynthesizer


def measure_database(folder: Path, name: str, seed: int) -> dict[str, float]:
    database, (train, test) = databases.DATABASES[name], databases.read(folder / 'linked', name)
    metadata = databases.describe(database, train)
    synthesizer = CausalMultiTableSynthesizer(
        metadata, database.subject, database.lookups, random_state=seed
    )
    start = time.process_time()
    synthesizer.fit(train)
    fitted = time.process_time()
    synthetic = synthesizer.sample_scale(1)
    seconds = {'fit (CPU s)': fitted - start, 'sample (CPU s)': time.process_time() - fitted}
    if test is None:
        return seconds | scores.score_reports(metadata, train, synthetic)
    return seconds | scores.score_subjects(database, train, test, synthetic)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('folder', type=Path, help='holds linked/ and effects/')
    parser.add_argument('names', nargs='*', default=[*databases.DATABASES, *plans.STUDIES])
    parser.add_argument('--seeds', type=int, nargs='+', default=[1, 2, 3])
    arguments = parser.parse_args()
    warnings.simplefilter('ignore')
    for name in arguments.names:
        runs = {
            seed: plans.STUDIES[name](arguments.folder, seed)
            if name in plans.STUDIES
            else measure_database(arguments.folder, name, seed)
            for seed in arguments.seeds
        }
        table = pd.DataFrame(runs).add_prefix('seed ')
        print_table(table.assign(mean=table.mean(axis=1)), name)


if __name__ == '__main__':
    main()
