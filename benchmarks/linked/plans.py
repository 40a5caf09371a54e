"""Treatment over time, where the truth is known, and the cost of many rows."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sdv.metadata import Metadata

from benchmarks.measuring import peak_memory
from sdv_causal.sequential.synthesizer import CausalSequenceSynthesizer

FEEDBACK = {
    'illness': ['illness[t-1]', 'dose[t-1]', 'age'],
    'dose': ['illness', 'dose[t-1]'],
    'pain': ['illness', 'dose', 'pain[t-1]'],
}
GFORMULA = {
    'L1': ['L1[t-1]', 'L2[t-1]', 'A[t-1]', 'L3'],
    'L2': ['L1', 'L2[t-1]', 'A[t-1]', 'L3'],
    'A': ['L1', 'L2', 'A[t-1]', 'L3'],
    'Y': ['L1', 'L2', 'A', 'L3'],
}
PLANS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    'never': lambda illness, _: 0 * illness,
    'always': lambda illness, _: 0 * illness + 1,
    'alternate': lambda illness, step: 0 * illness + step % 2,
    'if ill': lambda illness, _: 1.0 * (illness > 0),
}


def simulate(size: int, seed: int, plan: Callable | None = None, steps: int = 6) -> pd.DataFrame:
    """The ill get the dose, and the dose eases the illness that decides the next one."""
    rng = np.random.default_rng(seed)
    age, (illness, dose, pain), parts = rng.normal(size=size), np.zeros((3, size)), []
    for step in range(steps):
        illness = 0.6 * illness - 0.8 * dose + 0.4 * age + 0.3 + rng.normal(size=size)
        dose = 1.0 * (rng.logistic(size=size) < 1.2 * illness + 0.5 * dose - 0.3)
        dose = dose if plan is None else plan(illness, step)
        pain = 0.3 * pain + illness + 0.3 * np.abs(illness) - 0.7 * dose + rng.normal(size=size)
        columns = {'age': age, 'illness': illness, 'dose': dose.astype(int), 'pain': pain}
        parts.append(pd.DataFrame({'id': np.arange(size), 'visit': step, **columns}))
    return pd.concat(parts, ignore_index=True)


def fit(
    rows: pd.DataFrame, index: str, context: str, graph: dict | None, seed: int
) -> CausalSequenceSynthesizer:
    columns = {
        name: {'sdtype': 'numerical' if rows[name].nunique() > 2 else 'categorical'}
        for name in rows
    }
    table = {'columns': columns | {'id': {'sdtype': 'id'}}, 'sequence_key': 'id'}
    metadata = Metadata.load_from_dict({'tables': {'rows': table | {'sequence_index': index}}})
    if graph:
        metadata.set_causal_graph(graph)
    synthesizer = CausalSequenceSynthesizer(metadata, context_columns=[context], random_state=seed)
    synthesizer.fit({'rows': rows})
    return synthesizer


def measure_feedback(_: Path, seed: int) -> dict[str, float]:
    """Return each plan's worst step: the error of mean pain over its standard deviation."""
    real = simulate(3000, seed)
    synthesizer, errors = fit(real, 'visit', 'age', FEEDBACK, seed), {}
    asked = [0, 1, [0, 1] * 3, lambda rows: (rows['illness'] > 0).astype(int)]
    for (name, plan), value in zip(PLANS.items(), asked, strict=True):
        drawn = synthesizer.sample_interventions({'dose': value}, 20_000)['rows']
        ours, truth = (
            x.groupby('visit')['pain'].mean() for x in (drawn, simulate(200_000, 0, plan))
        )
        errors[name] = (ours - truth).abs().max() / real['pain'].std()
    return errors


def measure_gformula(folder: Path, seed: int) -> dict[str, float]:
    """Return the risk of the event within seven steps."""
    rows = pd.read_csv(folder / 'effects' / 'gformula.csv.gz')
    synthesizer = fit(rows, 't0', 'L3', GFORMULA, seed)
    return {
        name: synthesizer.sample_interventions({'A': value}, 20_000)['rows']['Y'].sum() / 20_000
        for name, value in (('never treated', 0), ('always treated', 1))
    }


def measure_scale(_: Path, seed: int) -> dict[str, float]:
    """Run this alone, since the peak is the whole process's."""
    seconds = {}
    for size in 10_000, 100_000:
        rows, start = simulate(size, seed, steps=10), time.process_time()
        fit(rows, 'visit', 'age', None, seed).sample_sequences(size)
        seconds[f'{len(rows):,} rows (CPU s)'] = time.process_time() - start
    return seconds | {'peak memory': peak_memory()}


STUDIES = {'feedback': measure_feedback, 'gformula': measure_gformula, 'scale': measure_scale}
