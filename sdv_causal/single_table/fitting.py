"""SDV's contract for validating, fitting and saving, on top of a causal model."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from numbers import Integral
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from sdv.cag._errors import ConstraintNotMetError
from sdv.cag._utils import _validate_constraints_single_table
from sdv.errors import InvalidDataError, InvalidDataTypeError, SynthesizerInputError
from sdv.single_table.base import BaseSingleTableSynthesizer

from sdv_causal.graph.serialization import get_table_graph
from sdv_causal.scm.fitting import fit_model
from sdv_causal.scm.model import CausalModel, choose_device
from sdv_causal.scm.settings import Settings
from sdv_causal.scm.storage import from_plain, to_plain
from sdv_causal.single_table.constraints import constraint_columns, is_built_in
from sdv_causal.single_table.pipeline import Pipeline
from sdv_causal.single_table.processor import TableProcessor
from sdv_causal.single_table.structure import processed_parents
from sdv_causal.single_table.validation import select_witnesses
from sdv_causal.tables import TableMetadata, add_keys, get_table_metadata

Tables = Mapping[str, pd.DataFrame]
Selection = slice | np.ndarray


class FittingSynthesizer(BaseSingleTableSynthesizer):
    """A subclass writes ``_fit``, which sets ``_model`` to the result of ``_fit_model``."""

    _model: CausalModel
    _fitted: bool

    def __init__(
        self,
        metadata: Any,
        enforce_min_max_values: bool = True,
        enforce_rounding: bool = True,
        locales: Sequence[str] = ('en_US',),
        *,
        random_state: int | None = None,
        verbose: bool = False,
        enable_gpu: bool = True,
    ) -> None:
        locales = locales if isinstance(locales, str) else list(locales)
        super().__init__(metadata, enforce_min_max_values, enforce_rounding, locales)
        if random_state is not None and not (
            isinstance(random_state, Integral) and random_state >= 0
        ):
            raise SynthesizerInputError(
                f'random_state is {random_state!r}; it must be an integer from 0 up, or None.'
            )
        self.random_state = random_state
        self.verbose = verbose
        self.enable_gpu = enable_gpu
        self._column_labels: dict[str, Any] = {}
        self._rewritten: set[str] = set()
        self._fitted_parts: dict[str, Any] = {}
        self._use_own_processor()

    def _use_own_processor(self) -> None:
        self._data_processor = TableProcessor(
            metadata=self.metadata._convert_to_single_table(),
            enforce_rounding=self.enforce_rounding,
            enforce_min_max_values=self.enforce_min_max_values,
            locales=self.locales,
        )

    @property
    def _table(self) -> TableMetadata:
        """The table's metadata as the user gave it, and as keys any ids that proved unique."""
        table = get_table_metadata(self._original_metadata)
        return add_keys(table, self._data_processor.identifiers)

    def _get_declared_graph(self) -> nx.DiGraph | None:
        return get_table_graph(self._table)

    def _adopt_identifiers(self, frame: pd.DataFrame) -> None:
        constrained = map(constraint_columns, self._reject_sampling_constraints)
        needed = set(self._get_declared_graph() or ()).union(*constrained)
        self._data_processor.adopt_identifiers(frame, needed)

    @property
    def _pipeline(self) -> Pipeline:
        self._validate_fit_before_sample()
        return Pipeline(self._model, **self._fitted_parts)

    def _own_copy(self, data: Tables) -> dict[str, pd.DataFrame]:
        """Return the data with text column names. SDV would rename the caller's own frame."""
        if not isinstance(data, Mapping) or len(data) != 1:
            raise InvalidDataTypeError(
                'The `data` parameter must be a dictionary containing exactly one table name mapped'
                f' to a pandas DataFrame, such as {{{self._table_name!r}: frame}}.'
            )
        ((name, frame),) = data.items()
        if not isinstance(frame, pd.DataFrame):
            raise InvalidDataTypeError(
                f'Table {name!r} is a {type(frame).__name__}, not a DataFrame.'
            )
        return {name: frame.rename(columns=str, copy=False)}

    def add_constraints(self, constraints: list[Any]) -> None:
        """Add constraints from ``sdv.cag``. They hold in every row sampled after the next fit."""
        for constraint in _validate_constraints_single_table(constraints, self._fitted):
            try:
                if is_built_in(constraint):
                    constraint.validate(metadata=self._original_metadata)
                    self._reject_sampling_constraints.append(constraint)
                    self._constraints_fitted = False
                    continue
            except ConstraintNotMetError:
                pass  # it may speak of columns that a programmable constraint makes
            was_fitted, self._fitted = self._fitted, False  # SDV would warn a second time
            try:
                super().add_constraints([constraint])
            finally:
                self._fitted = was_fitted
            self._use_own_processor()

    def validate(self, data: Tables) -> None:
        """Raise ``InvalidDataError`` unless the data fits the metadata and the constraints."""
        ((name, frame),) = self._own_copy(data).items()
        witnesses = {name: select_witnesses(frame, self._table)}
        global_state = np.random.get_state()  # SDV checks dates on a random sample
        try:
            self._original_metadata.validate_data(witnesses)
        finally:
            np.random.set_state(global_state)
        frame = frame.reset_index(drop=True)
        self._validate_transform_constraints(frame, enforce_constraint_fitting=True)
        if errors := self._validate(frame):
            raise InvalidDataError(errors)
        self._check_ranges(witnesses)

    def auto_assign_transformers(self, data: Tables) -> None:
        """Choose each column's transformer, so that ``update_transformers`` can replace some."""
        own = self._own_copy(data)
        self.validate(own)
        self._adopt_identifiers(*own.values())
        self._auto_assign_transformers(own)

    def preprocess(self, data: Tables) -> dict[str, pd.DataFrame]:
        """Return the table as the model sees it. Missing values stay missing."""
        return self._prepare(data, slice(None))

    def _prepare(self, data: Tables, typical: Selection) -> dict[str, pd.DataFrame]:
        """Preprocess a table, of which the ``typical`` rows are a sample without bias."""
        own = self._own_copy(data)
        # The fitted model keeps the transformers and constraints that it was fitted with.
        self._fitted_parts = deepcopy(self._fitted_parts)
        processed = super().preprocess(own)
        (frame,) = data.values()
        self._choose_graph(frame.rename(columns=str, copy=False).iloc[typical])
        self._column_labels = {str(label): label for label in frame if not isinstance(label, str)}
        return processed

    def _choose_graph(self, frame: pd.DataFrame) -> None:
        """Learn, from valid rows in the user's own columns, the graph for the next fit."""

    def _preprocess_helper(self, table_data: pd.DataFrame) -> pd.DataFrame:
        self._adopt_identifiers(table_data)
        if self._chained_constraints:
            table_data = table_data.reset_index(drop=True)
        rewritten = super()._preprocess_helper(table_data)
        self._rewritten = {
            name
            for name in (table_data if self._chained_constraints else ())
            if name not in rewritten or not rewritten[name].equals(table_data[name])
        }
        return rewritten

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Leave the earlier model in place if a fit fails or is interrupted."""
        earlier = {**self.__dict__, '_fitted_parts': deepcopy(self._fitted_parts)}
        try:
            yield
        except BaseException:
            self.__dict__ = earlier
            raise

    def fit(self, data: Tables) -> None:
        """Fit the synthesizer to ``{table_name: frame}``."""
        self._fit_rows(data, slice(None))

    def _fit_rows(self, data: Tables, typical: Selection) -> None:
        self._own_copy(data)
        with self._all_or_nothing():
            self._check_input_metadata_updated()
            self._fitted = False
            self.fit_processed_data(self._prepare(data, typical))

    def fit_processed_data(self, processed_data: Tables) -> None:
        """Fit the synthesizer to the result of ``preprocess``."""
        ((name, frame),) = self._own_copy(processed_data).items()
        if not self._data_processor.fitted:
            raise SynthesizerInputError('Call preprocess first, and pass what it returns.')
        with self._all_or_nothing():
            super().fit_processed_data({name: frame})
            if frame.empty:  # SDV skips a table of keys and PII alone
                self._fit(frame)
            self._fitted_parts = {
                'processor': self._data_processor,
                'names': list(self._table['columns']),
                'rewriting': list(self._chained_constraints),
                'checked': list(self._reject_sampling_constraints),
                'rewritten': self._rewritten,
            }
            self.reset_sampling()

    def _fit_model(
        self,
        processed: pd.DataFrame,
        graph: nx.DiGraph | None,
        settings: Settings,
    ) -> CausalModel:
        processor = self._data_processor
        parents = {} if graph is None else processed_parents(graph, processor, self._rewritten)
        linked = [
            [output for name in constraint_columns(c) for output in processor.outputs(name)]
            for c in self._reject_sampling_constraints
        ]
        specs = processor.describe(processed)
        return fit_model(processed, specs, parents, settings, self.random_state, linked)

    def reset_sampling(self) -> None:
        """Replay the sample stream, keys included, from where it stood after ``fit``."""
        if self._fitted:
            self._fitted_parts['processor'].reset_sampling()
            self._model.streams_used = 0

    def save(self, filepath: str | os.PathLike[str]) -> None:
        """Save for ``sdv.utils.load_synthesizer``. A failure leaves an earlier file as it was."""
        target = Path(filepath).resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix='.saving-') as folder:
            draft = Path(folder) / target.name
            super().save(draft)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, '_model': self._model and to_plain(self._model)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state
        if state['_model'] is not None:
            self._model = from_plain(state['_model'], choose_device(self.enable_gpu))
