"""Clocks, memory and Markdown, for every benchmark."""

import resource
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pandas as pd

CLOCKS = {'wall': time.perf_counter, 'cpu': time.process_time}


def seconds(work: Callable[[], Any], clock: str = 'wall') -> float:
    start = CLOCKS[clock]()
    work()
    return CLOCKS[clock]() - start


def peak_memory() -> float:
    """Return the most memory that this process has held, in GiB."""
    unit = 1 if sys.platform == 'darwin' else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30


def write_markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ['---'] * len(header), *rows]
    return '\n'.join(f'| {" | ".join(line)} |' for line in lines)


def print_table(table: pd.DataFrame, corner: str = '') -> None:
    """Print a frame and its index as a Markdown table."""
    rows = ([str(label), *map(_write_cell, cells)] for label, *cells in table.itertuples())
    print('\n' + write_markdown([corner, *table], rows), flush=True)


def _write_cell(cell: Any) -> str:
    if not isinstance(cell, float):
        return str(cell)
    digits = sum(abs(cell) < bound for bound in (100, 10, 1, 0.03))
    return '' if pd.isna(cell) else f'{cell:,.{digits}f}'
