"""The results as Markdown tables."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from benchmarks.harness.results import Results
from benchmarks.harness.variants import TRAININGS, VARIANTS
from benchmarks.measuring import write_markdown
from benchmarks.tasks import TASKS

NOT_RUN = 'not run'
MAIN_LABELS = (
    'identity',
    *TRAININGS,
    'ctgan',
    'tvae',
    'gaussian_copula',
    'tabular_argn',
    'synthpop',
)
_DECIMALS = {'shape': 2, 'trend': 2, 'log_cluster': 2, 'fit': 2, 'sample': 2, 'pcd': 4}


def to_markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table without the rows that have no figure."""
    filled = (row for row in rows if set(row[1:]) - {NOT_RUN, ''})
    return write_markdown(header, filled)


def format_cell(results: Results, task: str, label: str, measures: Sequence[str]) -> str:
    """Return one run's measures, with a mark on whatever was not measured in full."""
    values = [results.get(task, label, measure) for measure in measures]
    if np.isnan(values).all():
        return NOT_RUN
    return ' / '.join(
        NOT_RUN
        if np.isnan(value)
        else f'{value:,.{_DECIMALS.get(measure, 3)}f}' + results.get_mark(task, label, measure)
        for measure, value in zip(measures, values, strict=True)
    )


def by_task(
    results: Results,
    tasks: Sequence[str],
    measures: Sequence[str],
    labels: Sequence[str] = MAIN_LABELS,
    published: Mapping[str, Mapping[str, str]] | None = None,
) -> str:
    """Return a table with a column for each task and a row for each method."""
    rows = [
        [VARIANTS[label].title, *(format_cell(results, task, label, measures) for task in tasks)]
        for label in labels
    ]
    rows += [
        [f'*{title} (published)*', *(f'*{figures[task]}*' for task in tasks)]
        for title, figures in (published or {}).items()
    ]
    return to_markdown(['', *tasks], rows)


def by_measure(
    results: Results, task: str, measures: Mapping[str, str], labels: Sequence[str]
) -> str:
    """Return one task's table, with a column for each measure, given as ``{name: heading}``."""

    def cell(label: str, measure: str) -> str:
        if label == 'identity' and measure in ('fit', 'sample'):
            return ''
        return format_cell(results, task, label, [measure])

    rows = [[VARIANTS[label].title, *(cell(label, each) for each in measures)] for label in labels]
    return to_markdown(['', *measures.values()], rows)


def ablation(results: Results) -> str:
    """Return the first seed's run with the tree corrections and without them."""
    labels, measures = ('likelihood', 'hybrid'), ('detect', 'closer')

    def cell(task: str, label: str) -> str:
        scores = (f'{results.get_first(task, label, each):.3f}' for each in measures)
        seconds = f'{results.get_first(task, label, "fit"):.1f}'
        return ' / '.join([*scores, seconds + results.get_mark(task, label, 'fit')])

    rows = [
        [task, *(cell(task, label) for label in labels)]
        for task in TASKS
        if all(results.count_seeds(task, label, each) for label in labels for each in measures)
    ]
    return to_markdown(['detect / closer / fit, s', 'without', 'with'], rows)


def overview(results: Results) -> str:
    """Return our default on every task, beside the peer that is hardest to detect."""
    peers = [label for label in MAIN_LABELS if VARIANTS[label].is_peer]
    rows = []
    for task in TASKS:
        scored = [label for label in peers if results.count_seeds(task, label, 'detect')]
        best = NOT_RUN
        if scored:
            label = min(scored, key=lambda label: results.get(task, label, 'detect'))
            figures = format_cell(results, task, label, ['detect', 'closer'])
            best = f'{figures} ({VARIANTS[label].title})'
        ours = [['detect', 'closer'], ['diagnostic'], ['fit']]
        cells = [format_cell(results, task, 'hybrid', measures) for measures in ours]
        rows.append([task, *cells, str(results.count_seeds(task, 'hybrid', 'detect')), best])
    header = [
        'task',
        'detect / closer',
        'diagnostic',
        'fit, s',
        'seeds',
        "best peer's detect / closer",
    ]
    return to_markdown(header, rows)
