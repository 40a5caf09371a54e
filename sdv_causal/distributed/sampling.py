"""Sampling a table that is larger than memory."""

import pickle
from collections.abc import Callable, Mapping
from typing import Any

import cloudpickle
import dask
import dask.dataframe as dd
import pandas as pd
from pandas.api.types import is_list_like

from sdv_causal.distributed.arguments import require_integer
from sdv_causal.distributed.memory import reusing_memory
from sdv_causal.distributed.schema import choose_dtypes, conform
from sdv_causal.scm.rows import chunks
from sdv_causal.single_table.base import BaseCausalSynthesizer
from sdv_causal.single_table.partitioned.partitions import PartitionSampler
from sdv_causal.single_table.processor import GLOBAL_RANDOMNESS

_PARTITION_ROWS = 500_000
_PARTITION_CELLS = 5_000_000
_TRIAL_ROWS = 1000


def sample_dask(
    synthesizer: BaseCausalSynthesizer,
    num_rows: int,
    partition_rows: int | None = None,
    interventions: Mapping[Any, Any] | None = None,
    *,
    first_row: int = 0,
    random_state: int = 0,
    max_tries_per_batch: int = 100,
    assume_unconfounded: bool = False,
    extrapolate: bool = False,
) -> dd.DataFrame:
    """Return a lazy frame of new rows, indexed by their numbers.

    The rows depend on the fitted model and on these arguments alone. So the same call gives the
    same table on any number of workers, and the synthesizer's own stream does not move.

    Args:
        synthesizer: A fitted ``CausalTGANSynthesizer`` or ``CGANBalancer``.
        num_rows: How many rows.
        partition_rows: Rows per partition. By default 500,000, and fewer beyond ten columns.
        interventions: As for ``sample_interventions``, but a function must treat each row alone.
        first_row: The first row's number. Pass an earlier table's length to extend it with new
            rows and new keys.
        random_state: Another number gives other rows under the same keys.
        max_tries_per_batch: How often rows that break a constraint are drawn again.
        assume_unconfounded: As for ``sample_interventions``.
        extrapolate: As for ``sample_interventions``.
    """
    if not isinstance(synthesizer, BaseCausalSynthesizer):
        raise TypeError(
            'sample_dask needs a CausalTGANSynthesizer or a CGANBalancer, not'
            f' {type(synthesizer).__name__}.'
        )
    first_row = require_integer('first_row', first_row, 0)
    numbers = range(first_row, first_row + require_integer('num_rows', num_rows, 0))
    if partition_rows is not None:
        partition_rows = require_integer('partition_rows', partition_rows, 1)
    seed = require_integer('random_state', random_state, 0)
    max_tries = require_integer('max_tries_per_batch', max_tries_per_batch, 1)
    if isinstance(interventions, Mapping):
        interventions = {
            name: _row_by_row(name, value) if callable(value) else value
            for name, value in interventions.items()
        }
    options = {'assume_unconfounded': assume_unconfounded, 'extrapolate': extrapolate}
    end = max(numbers.stop, 1)
    sampler = PartitionSampler(synthesizer, end, seed, max_tries, interventions, **options)
    # Unlike scattered data, bytes in the graph outlive any worker, and a later refit.
    frozen = cloudpickle.dumps(sampler)

    # A trial here finds the dtypes, and raises most errors before any worker starts.
    trial = pickle.loads(frozen).draw(range(min(end, _TRIAL_ROWS)))
    dtypes = choose_dtypes(trial, sampler.get_levels())
    empty = conform(trial, dtypes).iloc[:0]
    size = partition_rows or min(_PARTITION_ROWS, _PARTITION_CELLS // len(dtypes))
    stretches = [numbers[part] for part in chunks(len(numbers), size)]
    with dask.config.set({'dataframe.convert-string': False}):  # it would turn any object to text
        if not stretches:
            return dd.from_pandas(empty, npartitions=1)
        return dd.from_map(
            _draw_partition,
            stretches,
            args=[frozen, empty],
            meta=empty,
            divisions=(*(stretch.start for stretch in stretches), numbers[-1]),
            label='sample',
            enforce_metadata=False,
        )


def _draw_partition(numbers: range, frozen: bytes, empty: pd.DataFrame) -> pd.DataFrame:
    with GLOBAL_RANDOMNESS:  # loading fits RDT's transformers to a stand-in
        sampler = pickle.loads(frozen)
    with reusing_memory():
        # The trial judged the question's support. A short partition could fail it by chance.
        return conform(sampler.draw(numbers, extrapolate=True), dict(empty.dtypes))


def _row_by_row(name: Any, function: Callable[[pd.Series], Any]) -> Callable[[pd.Series], Any]:
    """Refuse a function whose answer would depend on where the partitions begin and end."""

    def apply(cells: pd.Series) -> list[Any]:
        result = function(cells.copy())
        return list(result) if is_list_like(result) else [result] * len(cells)

    def checked(cells: pd.Series) -> Any:
        head = cells[:_TRIAL_ROWS]
        pieces = [piece for piece in (head[:1], head[1:2], head[2:3], head[3:]) if len(piece)]
        apart = pd.Series([cell for piece in pieces for cell in apply(piece)])
        try:
            pd.testing.assert_series_equal(pd.Series(apply(head)), apart, check_dtype=False)
        except AssertionError:
            raise ValueError(
                f'The function for {name!r} is random or reads other rows, and here it would see'
                ' one partition at a time. Work out any mean or quantile first, and use the number.'
            ) from None
        return function(cells)

    return checked
