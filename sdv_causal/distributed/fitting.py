"""Fitting a table that is larger than memory."""

from collections.abc import Mapping
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.dispatch import concat

from sdv_causal.distributed.arguments import require_integer
from sdv_causal.distributed.selection import Selection
from sdv_causal.distributed.subjects import SubjectFinder
from sdv_causal.scm.rows import chunks
from sdv_causal.single_table.causal_tgan import CausalTGANSynthesizer
from sdv_causal.single_table.cgan_balancer import CGANBalancer
from sdv_causal.single_table.partitioned.reweighting import fit_weighted
from sdv_causal.single_table.partitioned.summary import Summariser

_TRAINING_ROWS = 200_000
_TRAINING_CELLS = 20_000_000
_MIN_TRAINING_ROWS = 1000
_MERGED_AT_ONCE = 8


def fit_dask(
    synthesizer: CausalTGANSynthesizer,
    frame: dd.DataFrame | Mapping[str, dd.DataFrame],
    *,
    training_rows: int | None = None,
) -> None:
    """Fit a synthesizer to a Dask frame, which the workers read twice.

    The first pass validates every row and counts levels, ranges and missing cells, and looks for
    subjects. The second draws a weighted sample, or whole subjects, on which the model is trained
    in this process.

    Args:
        synthesizer: The synthesizer to fit. A failure leaves its earlier model in place.
        frame: The table, bare or as ``{table_name: frame}``.
        training_rows: About how many rows to train on. By default 200,000, and fewer for a table
            of over 100 columns. A table that is no larger is fitted whole, exactly as by ``fit``.
    """
    _require_causal_tgan(synthesizer)
    summariser = Summariser(synthesizer)
    table = _restore_flags(_get_table(frame, summariser.table_name), synthesizer._table['columns'])
    if training_rows is None:
        training_rows = min(_TRAINING_ROWS, _TRAINING_CELLS // max(len(table.columns), 1))
    training_rows = require_integer('training_rows', training_rows, _MIN_TRAINING_ROWS)

    partitions, finder = table.to_delayed(), SubjectFinder(synthesizer)
    counting, probing = dask.delayed(summariser), dask.delayed(finder)
    summary, probes = dask.compute(
        _reduce(counting.merge, [counting.summarise(partition) for partition in partitions]),
        _reduce(probing.merge, [probing.probe(partition) for partition in partitions]),
    )
    if summary.num_rows <= training_rows:
        synthesizer.fit({summariser.table_name: table.compute()})
        return

    seed = int(np.random.SeedSequence(synthesizer.random_state).generate_state(1)[0])
    cohort = finder.plan(probes, training_rows / summary.num_rows, seed)
    plan = cohort or Selection.plan(summary, training_rows, synthesizer.min_subjects, seed)
    selection = dask.delayed(plan, traverse=False)
    drawn = dask.compute(*(selection.draw(part, index) for index, part in enumerate(partitions)))
    pieces, weights = zip(*drawn, strict=True)
    # Unlike that of pandas, Dask's concat joins the categories of different partitions.
    rows = concat([piece.reset_index(drop=True) for piece in pieces]).reset_index(drop=True)
    # Counts of rows would let through a level that one subject holds many times.
    fit_weighted(synthesizer, rows, np.concatenate(weights), None if cohort else summary)


def _restore_flags(table: dd.DataFrame, columns: Mapping[str, Any]) -> dd.DataFrame:
    """Undo ``dd.from_pandas``, which turns a column of True, False and None into text."""
    for label, dtype in table.dtypes.items():
        column = columns.get(str(label), {})
        levels = {type(level) for level in column.get('range_values', ())}
        if dtype == 'string' and (column.get('sdtype') == 'boolean' or levels == {bool}):
            table = table.copy()
            table[label] = table[label].map_partitions(_read_flags, meta=(label, 'boolean'))
    return table


def _read_flags(cells: pd.Series) -> pd.Series:
    if not cells.dropna().isin(['True', 'False']).all():
        raise ValueError(
            f'Column {cells.name!r} is boolean, but holds other text than True and False. Convert'
            " it, or make its sdtype 'categorical'."
        )
    return cells.eq('True').astype('boolean')


def _reduce(merge: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        parts = [merge(parts[group]) for group in chunks(len(parts), _MERGED_AT_ONCE)]
    return parts[0]


def _require_causal_tgan(synthesizer: object) -> None:
    if isinstance(synthesizer, CGANBalancer):
        raise TypeError(
            'fit_dask cannot fit a CGANBalancer: its estimate, interval and weights are for the'
            ' very rows that it is given. Call fit on the table, or on a random sample of it.'
        )
    if not isinstance(synthesizer, CausalTGANSynthesizer):
        raise TypeError(
            f'fit_dask needs a CausalTGANSynthesizer, not {type(synthesizer).__name__}.'
        )


def _get_table(frame: object, table_name: str) -> dd.DataFrame:
    if isinstance(frame, Mapping):
        if list(frame) != [table_name]:
            raise ValueError(
                f'The data holds the tables {list(frame)}; it must hold {table_name!r} alone.'
            )
        frame = frame[table_name]
    if not isinstance(frame, dd.DataFrame):
        raise TypeError(
            f'fit_dask needs a Dask DataFrame, not {type(frame).__module__.partition(".")[0]}.'
            f'{type(frame).__name__}. For a table in memory, call synthesizer.fit.'
        )
    return frame
