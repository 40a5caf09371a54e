"""How many times faster ours is than each peer."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import gmean

from benchmarks.harness.results import Results
from benchmarks.harness.tables import NOT_RUN, to_markdown
from benchmarks.harness.variants import THE_FOUR, VARIANTS


def speed_ratio(
    results: Results, tasks: Sequence[str], peer: str, ours: str, steps: Sequence[str] = ('fit',)
) -> float:
    """Return how many times faster ours is than the peer, as the geometric mean over the tasks."""

    def seconds(label: str) -> np.ndarray:
        return np.array([sum(results.get(task, label, step) for step in steps) for task in tasks])

    return float(gmean(seconds(peer) / seconds(ours)))


def speed_table(results: Results) -> str:
    """Return the ratio of every peer's time to ours, over the four tasks that all of them run."""
    columns = {
        'default fit': ('hybrid', ['fit']),
        'likelihood fit': ('likelihood', ['fit']),
        'likelihood fit and sample': ('likelihood', ['fit', 'sample']),
    }
    rows = []
    for peer in ('ctgan', 'tvae', 'gaussian_copula', 'tabular_argn', 'synthpop'):
        mark = ' (scaled)' if any(results.is_scaled(task, peer, 'fit') for task in THE_FOUR) else ''
        ratios = [speed_ratio(results, THE_FOUR, peer, *column) for column in columns.values()]
        cells = [NOT_RUN if np.isnan(ratio) else f'{ratio:.1f}{mark}' for ratio in ratios]
        rows.append([VARIANTS[peer].title, *cells])
    return to_markdown(['times faster than', *columns], rows)
