"""Setting a column to a constant, by step, or by a rule, and refusing what the data cannot show."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import torch
from pandas.api.types import is_list_like
from torch import Tensor

from sdv_causal.errors import UnsupportedQueryError
from sdv_causal.linked.cells import STEP, Cells, lagged
from sdv_causal.linked.codec import TableCodec
from sdv_causal.linked.sampling import ELAPSED
from sdv_causal.linked.stage import Stage
from sdv_causal.linked.table import Table
from sdv_causal.single_table.base import require_columns
from sdv_causal.single_table.queries import support
from sdv_causal.single_table.queries.overlap import find_unseen

_MAX_UNSEEN = 0.1

Reader = Callable[[Cells], dict[str, pd.Series]]


def check_question(
    codec: TableCodec,
    graph: nx.DiGraph | None,
    interventions: Any,
    time: str | None,
    assume_unconfounded: bool,
) -> list[str]:
    """Raise unless the graph can answer. Return the columns that it leaves out."""
    if not isinstance(interventions, Mapping):
        raise ValueError(
            f"interventions must be a dict such as {{'dose': 20}}, not {interventions!r}."
        )
    pipeline, graph = codec._pipeline, support.require_graph(graph).copy()
    require_columns(interventions, pipeline.names)
    if time in interventions:
        raise UnsupportedQueryError(f'Column {time!r} orders the rows, so it cannot be set.')
    if pipeline.checked:
        raise UnsupportedQueryError(
            f'Table {codec._table_name!r} has constraints, and interventions on such a table are'
            ' not supported. Fit a synthesizer without them.'
        )
    graph.add_nodes_from([time] if time else [])
    support.require_nodes(pipeline, graph, interventions)
    outside = support.require_unconfounded(pipeline, graph, assume_unconfounded)
    fixed = {name for name, value in interventions.items() if not callable(value)}
    support.require_oriented(graph, fixed, set(interventions) - fixed, counterfactual=False)
    return outside


class Intervention:
    """What is done to one column. ``read_ancestors`` decodes the columns of other tables."""

    def __init__(
        self,
        codec: TableCodec,
        table: Table,
        name: str,
        value: Any,
        extrapolate: bool,
        read_ancestors: Reader = lambda _: {},
    ) -> None:
        self._codec, self._table, self._name, self._value = codec, table, name, value
        self._extrapolate, self._read_ancestors = extrapolate, read_ancestors
        self._num_set = self._num_unseen = 0
        if is_list_like(value):
            self._value = steps = dict(value if isinstance(value, Mapping) else enumerate(value))
            if not table.is_sequence or name in table.constant:
                raise ValueError(
                    f'Column {name!r} does not vary along a sequence, so it takes one value.'
                )
            if not all(isinstance(step, Integral) and int(step) >= 0 for step in steps):
                raise ValueError(f'The steps for column {name!r} must be integers from 0 up.')

    def __call__(self, stage: Stage, values: Tensor, read: Callable[[], Cells]) -> Tensor:
        encoder, name, size = stage.model.encoder, self._name, values.shape[1]
        index, chosen = encoder.names.index(name), self._choose(read()) if size else None
        if chosen is None:
            return torch.zeros(size, dtype=torch.bool)
        cells = self._codec._encode(pd.DataFrame({name: chosen}))[name]
        new = encoder.encode_column(name, pd.Series(cells, dtype=cells.dtype)).expand(size)
        is_new = ~new.isclose(values[index], rtol=0, atol=0, equal_nan=True)
        self._check(stage, index, new[is_new])
        values[index] = new
        self._num_set += size
        if index in stage.overlap:
            columns, record = stage.model.columns, stage.overlap[index]
            self._num_unseen += (find_unseen(columns, values, index, record) & is_new.numpy()).sum()
        return is_new

    def _choose(self, cells: Cells) -> pd.Series | None:
        value = self._value
        if isinstance(value, dict):
            step = int(cells[ELAPSED][0])
            return pd.Series([value[step]]) if step in value else None
        if not callable(value):
            return pd.Series([value])
        rows = self._show(cells)
        chosen = value(rows)
        if is_list_like(chosen) and np.shape(chosen) != (len(rows),):
            raise ValueError(
                f'The rule for column {self._name!r} must return a value for each row.'
            )
        return pd.Series(chosen).reset_index(drop=True)

    def _show(self, cells: Cells) -> pd.DataFrame:
        """Return what a rule may read, in the user's own dtypes."""
        table, steps = self._table, cells[STEP].astype(int)
        columns = {'step': pd.Series(steps), **self._read_ancestors(cells)}
        for lag in range(1, 1 + table.memory.depth * table.is_sequence):
            blank = np.full(len(steps), np.nan)
            earlier = {name: cells.get(lagged(name, lag), blank) for name in table.columns}
            columns |= {lagged(str(n), lag): c for n, c in self._codec._decode(earlier).items()}
        return pd.DataFrame(columns | dict(self._codec._decode(cells).items()))

    def _check(self, stage: Stage, index: int, new: Tensor) -> None:
        column, name = stage.model.columns[index], self._name
        if new.isnan().any() and not column.has_missing:
            raise UnsupportedQueryError(
                f'The intervention makes column {name!r} missing, which it never was in the'
                ' training data. Give it a value in every row.'
            )
        is_outside = (new < column.low) | (new > column.high)
        if not column.is_number and is_outside.any():
            raise UnsupportedQueryError(
                f'Column {name!r} never held that level, or fewer than min_subjects subjects did.'
                f' Its levels include {stage.model.encoder.labels[name][:8]}.'
            )
        if is_outside.any() and not (self._extrapolate or callable(self._value)):
            ends = self._codec._decode({name: np.array([column.low, column.high])})[name]
            raise UnsupportedQueryError(
                f'The value for column {name!r} is outside its observed range at that step,'
                f' {ends[0]} to {ends[1]}. Pass extrapolate=True to answer all the same.'
            )

    def require_overlap(self) -> None:
        """Raise if too many of the rows that were set are like none that came near their value."""
        share = self._num_unseen / max(self._num_set, 1)
        if share > _MAX_UNSEEN and not self._extrapolate:
            raise UnsupportedQueryError(
                f'The training data cannot answer this for {share:.0%} of the rows: rows with a'
                f' past like theirs never came near their new value of {self._name!r}. Pass'
                ' extrapolate=True to answer all the same, or set the column with a rule that'
                ' leaves those rows alone.'
            )
