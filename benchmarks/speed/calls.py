"""Every public call, timed on one table. A call that returns rows returns as many as it has."""

import tempfile
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from sdv.sampling import Condition
from sdv.utils import load_synthesizer

from benchmarks.measuring import peak_memory, seconds
from benchmarks.speed.tables import OUTCOME, TREATMENT, simulate
from benchmarks.tasks import TABLE_NAME
from sdv_causal import CausalTGANSynthesizer, CGANBalancer, check_graph, discover_graph, metrics
from sdv_causal.reports import CausalQualityReport

Call = tuple[str, Callable[[], Any]]
_METRIC_OPTIONS = {
    'MLEfficacy': {'target': TREATMENT},
    'TreatmentEffectSimilarity': {'treatment_column': TREATMENT, 'outcome_column': OUTCOME},
}


def measure_fit(num_rows: int, num_columns: int) -> dict[str, float]:
    """Return the default fit's time, and the process's peak memory with the table and imports."""
    rows, metadata = simulate(num_rows, num_columns)
    model = CausalTGANSynthesizer(metadata, random_state=0)
    return {'fit, s': seconds(partial(model.fit, {TABLE_NAME: rows})), 'peak, GiB': peak_memory()}


def time_calls(num_rows: int, num_columns: int, only: Collection[str] = ()) -> dict[str, float]:
    """Time every call, or ``only`` these and the default fit that most of them need."""
    with tempfile.TemporaryDirectory() as folder:
        for _, work in _list_calls(200, 5, Path(folder)):  # First calls load code.
            work()
        calls = _list_calls(num_rows, num_columns, Path(folder))
        return {name: seconds(work) for name, work in calls if not only or name in ('fit', *only)}


def _list_calls(num_rows: int, num_columns: int, folder: Path) -> Iterator[Call]:
    rows, metadata = simulate(num_rows, num_columns)
    data, fresh = {TABLE_NAME: rows}, simulate(num_rows, num_columns, seed=1)[0]
    create = partial(CausalTGANSynthesizer, metadata, random_state=0)
    model = create()
    yield 'fit', partial(model.fit, data)
    yield 'fit, likelihood', partial(create(training='likelihood').fit, data)
    yield 'fit, adversarial, one epoch', partial(create(training='adversarial', epochs=1).fit, data)
    yield 'sample', partial(model.sample, num_rows)

    condition = Condition({'c3': 'a'}, num_rows)
    holed = rows.assign(c1=rows['c1'].mask(rows.index % 5 == 0))
    yield 'sample_from_conditions', partial(model.sample_from_conditions, [condition])
    yield 'sample_remaining_columns', partial(model.sample_remaining_columns, rows[[OUTCOME]])
    yield 'impute', partial(model.impute, holed)
    yield 'sample_interventions', partial(model.sample_interventions, {'c0': 0.5}, num_rows)
    yield 'sample_counterfactuals', partial(model.sample_counterfactuals, rows, {'c0': 0.5})
    yield 'sample_without_edges', partial(model.sample_without_edges, [('c0', 'c1')], num_rows)
    yield 'save', partial(model.save, folder / 'model.pkl')
    yield 'load', partial(load_synthesizer, folder / 'model.pkl')

    yield 'discover_graph', partial(discover_graph, rows, metadata)
    yield 'check_graph', partial(check_graph, rows, metadata.get_causal_graph(), metadata)
    for name in metrics.__all__:
        options = _METRIC_OPTIONS.get(name, {})
        yield name, partial(getattr(metrics, name).compute, rows, fresh, metadata, **options)
    report = CausalQualityReport()
    yield 'CausalQualityReport', partial(report.generate, rows, fresh, metadata, verbose=False)

    balancer = CGANBalancer(metadata, TREATMENT, OUTCOME, random_state=0)
    yield 'CGANBalancer: fit', partial(balancer.fit, data)
    yield 'CGANBalancer: predict_effects', partial(balancer.predict_effects, rows)
    yield 'CGANBalancer: sample', partial(balancer.sample, num_rows)
