"""How far the slopes of regressions on synthetic rows lie from those on a real table."""

from collections.abc import Iterable

import pandas as pd
from sdv.metadata import Metadata

from benchmarks.answers.regressions import measure_drift
from benchmarks.answers.tables import cap, load_table
from benchmarks.tasks import TABLE_NAME
from sdv_causal import CausalTGANSynthesizer

SAMPLED_ROWS = 200_000


def measure_table(name: str, has_graph: bool, seed: int) -> dict[str, float]:
    """Regress each column on the others or, in a graph of all earlier columns, on its parents."""
    table = load_table(name)
    metadata = Metadata.detect_from_dataframes({TABLE_NAME: table}, infer_keys=None)
    families = {column: list(table.columns.drop(column)) for column in table}
    if has_graph:
        families = {column: list(table)[:at] for at, column in enumerate(table) if at}
        metadata.set_causal_graph(families)
    synthesizer = CausalTGANSynthesizer(metadata, random_state=seed)
    synthesizer.fit({TABLE_NAME: table})
    rows = synthesizer.sample(SAMPLED_ROWS)[TABLE_NAME]
    capped, whole = (measure_drift(real, rows, families) for real in (cap(table), table))
    flags = [('linear', column) for column in families if table[column].nunique() == 2]
    usual = capped.drop(flags)
    return {
        'mean': usual.mean(),
        'worst': usual.max(),
        'worst, uncapped': whole.drop(flags).max(),
        'worst, least squares on two levels': capped.loc[
            capped.index.difference(usual.index)
        ].max(),
    }


def measure_tables(names: Iterable[str], has_graph: bool, seeds: range) -> pd.DataFrame:
    figures = {
        (name, seed): measure_table(name, has_graph, seed) for name in names for seed in seeds
    }
    return pd.DataFrame(figures).T.groupby(level=0, sort=False).mean()
