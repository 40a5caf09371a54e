"""SDV's contract for sampling, with and without conditions, on top of a causal model."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import partial
from itertools import groupby
from numbers import Integral
from typing import Any

import pandas as pd
from pandas.api.types import is_list_like
from sdv.sampling import Condition, DataFrameCondition
from sdv.single_table.utils import validate_folder_path_with_table_names
from tqdm.auto import tqdm

from sdv_causal.scm.rows import chunks
from sdv_causal.single_table.people.repeating import Order, sample_subjects
from sdv_causal.single_table.pipeline import Pipeline
from sdv_causal.single_table.queries.completion import sample_given
from sdv_causal.single_table.queries.conditions import ValueSet
from sdv_causal.single_table.saving.storing import StoringSynthesizer
from sdv_causal.single_table.table.constraints import describe_constraint
from sdv_causal.tables import Data, get_frame

_CELLS_PER_BATCH = 2_000_000

Request = tuple[pd.DataFrame, dict[str, ValueSet]]


class BaseCausalSynthesizer(StoringSynthesizer):
    """The whole of SDV's single-table contract. A subclass writes ``_fit``."""

    def sample(
        self,
        num_rows: int,
        main_table_name: str | None = None,
        max_tries_per_batch: int = 100,
        batch_size: int | None = None,
        output_folder_path: str | None = None,
    ) -> dict[str, pd.DataFrame]:
        """Sample rows. If the table repeats subjects, so do they, and the last may be cut short.

        Args:
            num_rows: How many.
            main_table_name: The table's name, which may be left out.
            max_tries_per_batch: How often rows that break a constraint are drawn again.
            batch_size: How many rows to draw, and append to the file, at a time.
            output_folder_path: A folder in which to write ``<table>.csv``.
        """
        self._validate_table_name(self._table_name if main_table_name is None else main_table_name)
        pipeline = self._pipeline
        self._check_input_metadata_updated()
        require_row_count(num_rows)
        batches = self._draw(
            partial(_sample_batch, pipeline, max_tries_per_batch), num_rows, batch_size
        )
        rows = self._collect(batches, num_rows, batch_size, output_folder_path)
        return {self._table_name: rows}

    def sample_from_conditions(
        self,
        conditions: Sequence[Condition | DataFrameCondition],
        max_tries_per_batch: int = 100,
        batch_size: int | None = None,
        output_folder_path: str | None = None,
    ) -> dict[str, pd.DataFrame]:
        """Sample the rows that each condition asks for, in the order of the conditions.

        A condition's value may also be ``Between(low, high)`` or ``OneOf(values)``. The other
        arguments are those of ``sample``.
        """
        self._validate_fit_before_sample()
        requests = [self._read_condition(condition) for condition in conditions]
        # Neighbours of one shape are answered together, so thousands of conditions stay quick.
        merged = [
            (pd.concat([known for known, _ in group], ignore_index=True), sets)
            for (_, sets), group in groupby(requests, lambda r: (list(r[0].dtypes.items()), r[1]))
        ]
        rows = self._answer(merged, max_tries_per_batch, batch_size, output_folder_path)
        return {self._table_name: rows}

    def sample_remaining_columns(
        self,
        known_columns: pd.DataFrame,
        max_tries_per_batch: int = 100,
        batch_size: int | None = None,
        output_folder_path: str | None = None,
    ) -> dict[str, pd.DataFrame]:
        """Complete each row of ``known_columns``, keeping its values, its order and its index.

        The other arguments are those of ``sample``.
        """
        self._validate_fit_before_sample()
        known = self._read_frame(known_columns)
        rows = self._answer(
            [(known, {})],
            max_tries_per_batch,
            batch_size,
            output_folder_path,
            _is_observed(self._pipeline, known),
        )
        return {self._table_name: rows.set_axis(get_frame(known_columns).index)}

    def _read_frame(self, data: Data) -> pd.DataFrame:
        """Return a caller's rows with text column names and a plain index."""
        frame = get_frame(data, self._table_name).rename(columns=str).reset_index(drop=True)
        require_columns(frame, self._pipeline.names)
        return frame

    def _read_condition(self, condition: Any) -> Request:
        if not isinstance(condition, Condition | DataFrameCondition):
            raise ValueError('`conditions` must be list of Condition or DataFrameCondition')
        if condition.table_name is not None:
            self._validate_table_name(condition.table_name)
        if isinstance(condition, DataFrameCondition):
            return self._read_frame(condition.get_dataframe()), {}
        require_row_count(condition.get_num_rows())
        values = {str(name): value for name, value in condition.get_column_values().items()}
        require_columns(values, self._pipeline.names)
        sets = {name: value for name, value in values.items() if isinstance(value, ValueSet)}
        for name, value in values.items():
            if name in sets and not self._pipeline.is_modelled(name):
                raise ValueError(f'Column {name!r} is made up afresh, so it takes no range or set.')
            if is_list_like(value):
                raise ValueError(
                    f'The condition on {name!r} is {value!r}. For several values write'
                    ' sdv_causal.OneOf([...]), and for a range sdv_causal.Between(low, high).'
                )
        exact = {name: value for name, value in values.items() if name not in sets}
        return pd.DataFrame(exact, index=pd.RangeIndex(condition.get_num_rows())), sets

    def _answer(
        self,
        requests: list[Request],
        max_tries: int,
        batch_size: int | None,
        folder: str | None,
        is_observed: bool = False,
    ) -> pd.DataFrame:
        pipeline = self._pipeline
        for known, _ in requests:
            self._validate_conditions_unseen_columns(known)
        batches = (
            sample_given(
                pipeline, known.iloc[part].reset_index(drop=True), sets, max_tries, is_observed
            )
            for known, sets in requests
            for part in self._batches(len(known), batch_size)
        )
        return self._collect(batches, sum(len(known) for known, _ in requests), batch_size, folder)

    def _batches(self, num_rows: int, batch_size: int | None = None) -> Iterator[slice]:
        if batch_size is not None and not (isinstance(batch_size, Integral) and batch_size > 0):
            raise ValueError(f'batch_size is {batch_size!r}; it must be a positive integer.')
        default = max(_CELLS_PER_BATCH // len(self._pipeline.names), 16_384)
        return chunks(int(num_rows), batch_size or default)

    def _draw(
        self, draw: Callable[[Order], pd.DataFrame], num_rows: int, batch_size: int | None
    ) -> Iterator[pd.DataFrame]:
        """Yield batches of new rows. A subject's rows may run on into the next batch."""
        spare = pd.DataFrame()
        for part in self._batches(num_rows, batch_size):
            size, left = part.stop - part.start, num_rows - part.start
            if len(spare) < size:
                rows = draw(Order(size - len(spare), left - len(spare), self._pipeline.make_up))
                spare = pd.concat([spare, rows]) if len(spare) else rows
            yield spare.iloc[:size]
            spare = spare.iloc[size:]

    def _collect(
        self,
        batches: Iterable[pd.DataFrame],
        total: int,
        batch_size: int | None = None,
        folder: str | None = None,
    ) -> pd.DataFrame:
        """Join the batches, appending each to the file as soon as it is drawn."""
        (path,) = validate_folder_path_with_table_names(folder, [self._table_name]) or [None]
        shows_progress = self.verbose or (batch_size or total) < total
        pieces: list[pd.DataFrame] = []
        with tqdm(total=total, desc='Sampling rows', disable=not shows_progress) as progress:
            for rows in map(self._relabel, batches):
                if path:
                    # With this ending, a bare carriage return in a cell is quoted.
                    rows.to_csv(
                        path, mode='a', header=not pieces, index=False, lineterminator='\r\n'
                    )
                pieces.append(rows)
                progress.update(len(rows))
        rows = pd.concat(pieces, ignore_index=True) if pieces else pd.DataFrame()
        for name in self._pipeline.protection.categorical:
            if (label := self._column_labels.get(name, name)) in rows:
                rows[label] = rows[label].astype('category')
        self._log('Sample', rows)
        return rows

    def _relabel(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Give columns the labels that they had in the training data, such as integers."""
        return rows.rename(columns=self._column_labels, copy=False)


def require_row_count(num_rows: Any) -> None:
    if not (isinstance(num_rows, Integral) and int(num_rows) >= 0):
        raise ValueError(
            f'You must specify the number of rows to sample (e.g. num_rows=100), not {num_rows!r}.'
        )


def require_columns(names: Iterable[str], columns: Sequence[str]) -> None:
    for name in names:
        if name not in columns:
            (nearest,) = get_close_matches(name, columns, n=1, cutoff=0)
            raise ValueError(
                f'Unexpected column name {name!r}. Use a column name that was present in the'
                f' original data. The nearest is {nearest!r}.'
            )


def _is_observed(pipeline: Pipeline, known: pd.DataFrame) -> bool:
    """Real rows may hold a withheld level. A column with no other is likelier misspelt."""
    names = [name for name in known if name in pipeline.protection.levels]
    return not any(
        known[name].count() and not known[name].isin(pipeline.protection.levels[name]).any()
        for name in names
    )


def _sample_batch(pipeline: Pipeline, max_tries: int, order: Order) -> pd.DataFrame:
    outcome, _ = sample_subjects(pipeline, order, max_tries, pipeline.model.next_generator())
    if len(outcome.rows) < (num_rows := len(outcome.faults)):
        constraint = pipeline.constraints[outcome.faults.max()]
        warnings.warn(
            f'Only {len(outcome.rows):,} of {num_rows:,} rows could be made to keep'
            f' {describe_constraint(constraint)}. Raise max_tries_per_batch to try for longer.',
            stacklevel=2,
        )
    return outcome.rows
