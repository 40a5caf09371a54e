"""The synthesizer for sequences: a row reads its subject's context and earlier rows."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import graphviz
import networkx as nx
import numpy as np
import pandas as pd
from sdv.errors import InvalidDataError, SamplingError, SynthesizerInputError

from sdv_causal.errors import UnsupportedQueryError
from sdv_causal.graph.drawing import draw_graph
from sdv_causal.graph.reach import refuse_edge, split_lag, validate_reach
from sdv_causal.graph.serialization import get_table_graph, graph_from_dict
from sdv_causal.linked.cells import Cells, select, take
from sdv_causal.linked.codec import TableCodec, make_settings
from sdv_causal.linked.fitting import Trainer
from sdv_causal.linked.interventions import Intervention, check_question
from sdv_causal.linked.sampling import Request, Sampler
from sdv_causal.linked.table import LINKED_PARTS, Drawn, Table
from sdv_causal.sequential.splitting import KEY, find_faults, split_source
from sdv_causal.single_table.base import require_columns
from sdv_causal.single_table.queries.support import require_graph
from sdv_causal.tables import Data, get_frame

Tables = dict[str, pd.DataFrame]


class CausalSequenceSynthesizer(TableCodec):
    """A synthesizer for many sequences in one table, with the calls of SDV's ``PARSynthesizer``.

    Args:
        metadata: A ``Metadata`` with one table, which has a ``sequence_key``. Rows are ordered by
            its ``sequence_index`` or, without one, as they stand. Its graph may name earlier rows.
        enforce_min_max_values: Whether numbers and dates stay within their observed range.
        enforce_rounding: Whether numbers keep their observed resolution.
        locales: For made-up PII.
        context_columns: The columns that have one value in each sequence.
        segment_size: Taken for ``PARSynthesizer``'s sake. It has no effect.
        epochs: Passes over the data. By default, as many as held-out subjects gain from.
        sample_size: As ``segment_size``.
        cuda: As ``segment_size``.
        verbose: Whether to show the progress of training.
        complete_graph: Whether ``fit`` tests the graph and adds the edges that the data clearly
            need. Otherwise it follows the graph exactly.
        min_subjects: How many sequences must hold a value for it to be sampled or saved.
        max_training_time: Seconds after which training stops, keeping its best state.
        random_state: Fixes the model and its sample stream.
    """

    _stored = ('_model', '_tables')
    _stored_parts = LINKED_PARTS

    def __init__(
        self,
        metadata: Any,
        enforce_min_max_values: bool = True,
        enforce_rounding: bool = True,
        locales: Sequence[str] = ('en_US',),
        context_columns: Sequence[str] | None = None,
        segment_size: int | None = None,
        epochs: int | None = None,
        sample_size: int = 1,
        cuda: bool = True,
        verbose: bool = False,
        *,
        complete_graph: bool = True,
        min_subjects: int = 5,
        max_training_time: float | None = None,
        random_state: int | None = None,
    ) -> None:
        keys = [table.sequence_key for table in metadata.tables.values()]
        if len(keys) != 1 or not keys[0]:
            raise SynthesizerInputError(
                'CausalSequenceSynthesizer needs one table, with a sequence key: call'
                ' metadata.set_sequence_key. For several tables, use CausalMultiTableSynthesizer.'
            )
        options = enforce_min_max_values, enforce_rounding, locales
        super().__init__(metadata, *options, keys[0], min_subjects, random_state)
        if isinstance(context_columns, str):
            raise SynthesizerInputError(f'context_columns must be a list: [{context_columns!r}].')
        self.context_columns = list(map(str, () if context_columns is None else context_columns))
        self.segment_size, self.sample_size, self.cuda = segment_size, sample_size, cuda
        self.epochs, self.max_training_time, self.verbose = epochs, max_training_time, verbose
        self.complete_graph = complete_graph
        self._tables: list[Table] = []
        make_settings(epochs, max_training_time, verbose)
        require_columns(self.context_columns, list(self._declared_table['columns']))
        for name in {self.subject_column, self._time}.intersection(self.context_columns):
            raise SynthesizerInputError(
                f'Column {name!r} is the sequence key or index. Take it out of context_columns.'
            )
        if (graph := self._get_declared_graph()) is not None:
            self._validate_graph(graph)

    @property
    def _time(self) -> str | None:
        return self._declared_table.get('sequence_index')

    def _validate_graph(self, graph: nx.DiGraph) -> None:
        validate_reach(graph, self._original_metadata.to_dict(), self._table_name)
        context = self.context_columns
        for parent, child in graph.edges:
            if child in context and parent not in context:
                raise refuse_edge(parent, child)
        for node in graph:
            name, lag = split_lag(node, self._declared_table['columns'])
            if lag and name in context:
                raise SynthesizerInputError(f'{name!r} never changes. Write it for {node!r}.')

    def _validate(self, frame: pd.DataFrame) -> list[str]:
        faults = find_faults(frame, self.subject_column, self.context_columns, self._time)
        return [f'Table {self._table_name!r}: {fault}' for fault in faults]

    def _fit(self, processed: pd.DataFrame) -> None:
        super()._fit(processed)
        assert self._people.codes is not None
        flat = self._make_source(processed, self._people.codes)
        sources = split_source(flat, self.context_columns, self._time, self._get_declared_graph())
        settings = make_settings(self.epochs, self.max_training_time, self.verbose)
        trainer = Trainer({}, settings, self.min_subjects, self.complete_graph, self._model.seed)
        self._tables = trainer.fit(sources)

    def get_causal_graph(self) -> nx.DiGraph | None:
        """Return the graph, if there is one. An edge that ``fit`` added has ``added=True``."""
        fitted = [graph_from_dict(table.graph) for table in self._tables[::-1] if table.graph]
        return nx.compose_all(fitted) if fitted else get_table_graph(self._declared_table)

    def visualize_causal_graph(
        self, output_filepath: str | os.PathLike[str] | None = None
    ) -> graphviz.Digraph:
        """Draw the graph, and save it in the format of the path's extension."""
        return draw_graph(require_graph(self.get_causal_graph()), output_filepath)

    def get_loss_values(self) -> pd.DataFrame:
        """Return the losses per epoch of the mechanisms for the rows' values."""
        self._validate_fit_before_sample()
        return self._tables[1].loss_values

    def sample(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Sequences are not sampled by the row."""
        raise NotImplementedError('Call sample_sequences or sample_sequential_columns instead.')

    sample_from_conditions = sample_remaining_columns = sample

    def sample_sequences(self, num_sequences: int, sequence_length: int | None = None) -> Tables:
        """Sample whole sequences. By default, each ends as a real one would."""
        return self._sample_new(num_sequences, sequence_length, {}, extrapolate=False)

    def sample_interventions(
        self,
        interventions: Mapping[str, Any],
        num_sequences: int,
        sequence_length: int | None = None,
        *,
        assume_unconfounded: bool = False,
        extrapolate: bool = False,
    ) -> Tables:
        """Sample sequences under a plan. Later rows, and the end of each sequence, respond.

        Args:
            interventions: For each column a value; a list or a dict of values by step, from 0; or a
                function from a frame of the rows so far known to their new values.
            num_sequences: How many sequences to sample.
            sequence_length: How many rows each has. Leave it out to let events end them.
            assume_unconfounded: Under a partial graph, assume that the columns outside it confound
                nothing. The result leaves them out.
            extrapolate: Whether to answer where the training data cannot.
        """
        outside = self._check(interventions, assume_unconfounded)
        rows = self._sample_new(num_sequences, sequence_length, interventions, extrapolate)
        return {name: frame.drop(columns=outside) for name, frame in rows.items()}

    def sample_sequential_columns(
        self, context_columns: Data, sequence_length: int | None = None
    ) -> Tables:
        """Sample a sequence for each row of a frame of all context columns, and maybe keys."""
        if not self.context_columns:
            raise SamplingError('There are no context columns. Call sample_sequences instead.')
        given = self._read(context_columns, self._tables_fitted[0].columns)
        require_columns(given, [self.subject_column, *self.context_columns])
        if self.subject_column in given and not given[self.subject_column].is_unique:
            raise ValueError(f'Column {self.subject_column!r} repeats. Give one row per sequence.')
        subjects = self._take_subjects(given)
        rows = self._draw(1, subjects, Request(length=sequence_length), {}, extrapolate=False)
        return self._write(subjects, rows, given)

    def continue_sequences(
        self,
        data: Data,
        num_steps: int,
        interventions: Mapping[str, Any] | None = None,
        *,
        assume_unconfounded: bool = False,
        extrapolate: bool = False,
    ) -> Tables:
        """Return the next ``num_steps`` rows of each real sequence, under its own key and context.

        A sequence gets fewer only where an event that always ends one occurs. The other arguments
        are those of ``sample_interventions``, with steps counted from the first new row.
        """
        _require_count('num_steps', num_steps)
        shared, varying = self._tables_fitted
        outside = self._check(interventions, assume_unconfounded) if interventions else []
        for name in set(interventions or ()).intersection([*shared.columns, *varying.constant]):
            raise UnsupportedQueryError(f'Column {name!r} was settled when each sequence began.')
        frame = self._read(data, [self.subject_column, *shared.columns, *varying.columns])
        context = [name for name in self.context_columns if name in frame]
        if faults := find_faults(frame, self.subject_column, context, self._time):
            raise InvalidDataError(faults)
        if not (varying.later and len(frame)):
            raise SamplingError('There is nothing to continue: no rows, or no real second rows.')
        codes = pd.factorize(frame[self.subject_column])[0]
        fixed = [name for name in self._pipeline.protection.fixed if name not in varying.columns]
        given = frame.iloc[np.unique(codes, return_index=True)[1]]
        given = given[[name for name in given if name in (*fixed, *context)]]
        past = Drawn(len(frame), select(self._encode(frame), varying.columns), rows={KEY: codes})
        subjects = self._take_subjects(given)
        request = Request(length=num_steps, past=past)
        rows = self._draw(1, subjects, request, interventions or {}, extrapolate)
        return {n: f.drop(columns=outside) for n, f in self._write(subjects, rows, given).items()}

    @property
    def _tables_fitted(self) -> list[Table]:
        self._validate_fit_before_sample()
        return self._tables

    def _check(self, interventions: Any, assume_unconfounded: bool) -> list[str]:
        graph = self.get_causal_graph()
        return check_question(self, graph, interventions, self._time, assume_unconfounded)

    def _read(self, data: Data, needed: Sequence[str]) -> pd.DataFrame:
        frame = get_frame(data, self._table_name).rename(columns=str).reset_index(drop=True)
        require_columns(frame, self._pipeline.names)
        if absent := [name for name in needed if name not in frame]:
            raise ValueError(f'The data lacks the columns {absent}. Add them.')
        return frame

    def _take_subjects(self, given: pd.DataFrame) -> Drawn:
        shared = self._tables[0]
        cells: Cells = select(self._encode(given), shared.columns) if shared.columns else {}
        stage = shared.first[1]
        for name in cells if stage else ():  # names a level that was never seen
            stage.model.encoder.encode_column(name, pd.Series(cells[name]))  # type: ignore[union-attr]
        return Drawn(len(given), cells | {shared.counts[0]: np.ones(len(given))})

    def _sample_new(
        self, count: int, length: int | None, interventions: Mapping[str, Any], extrapolate: bool
    ) -> Tables:
        _require_count('num_sequences', count)
        subjects = self._draw(0, None, Request(num_parentless=count), interventions, extrapolate)
        rows = self._draw(1, subjects, Request(length=length), interventions, extrapolate)
        return self._write(subjects, rows, pd.DataFrame(index=range(count)))

    def _draw(
        self,
        index: int,
        subjects: Drawn | None,
        request: Request,
        interventions: Mapping[str, Any],
        extrapolate: bool,
    ) -> Drawn:
        table = self._tables_fitted[index]
        if request.length is not None:
            _require_count('sequence_length', request.length)
            if request.length > 1 and not table.later:
                raise SamplingError('Too few real sequences have a second row to learn one from.')
        request.find_broken = self._make_check(table.columns)
        request.policies = policies = {
            name: Intervention(self, table, name, value, extrapolate)
            for name, value in interventions.items()
            if name in table.columns
        }
        above = {self._tables[0].name: subjects} if subjects else {}
        drawn = Sampler(table, above, request, self._model.next_generator()).draw()
        for policy in policies.values():
            policy.require_overlap()
        return drawn

    def _write(self, subjects: Drawn, rows: Drawn, given: pd.DataFrame) -> Tables:
        owners = rows.rows[KEY]
        sizes = np.bincount(owners)
        made_up = self._pipeline.make_up(sizes[sizes > 0])
        made_up = made_up.assign(**given.iloc[owners].set_axis(made_up.index))
        frame = self._assemble(take(subjects.cells, owners) | rows.cells, made_up)
        return {self._table_name: frame.rename(columns=self._column_labels)}


def _require_count(name: str, count: Any) -> None:
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
        raise ValueError(f'{name} is {count!r}; it must be a positive integer.')
