"""SDV's contract for validating and fitting, on top of a causal model."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime
from importlib.metadata import version
from numbers import Integral
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from sdv.cag._errors import ConstraintNotMetError
from sdv.cag._utils import _validate_constraints_single_table
from sdv.errors import InvalidDataError, InvalidDataTypeError, SynthesizerInputError
from sdv.single_table.base import SYNTHESIZER_LOGGER

from sdv_causal.encoding.people import Holders, People
from sdv_causal.scm.fit.fitting import fit_model
from sdv_causal.scm.fit.settings import Settings
from sdv_causal.scm.model import CausalModel
from sdv_causal.single_table.people.protecting import (
    SUBJECT,
    ProtectingSynthesizer,
    choose_one_row_each,
)
from sdv_causal.single_table.pipeline import Pipeline
from sdv_causal.single_table.saving.constraints import (
    build_constraint,
    describe_checked,
    scrub_constraint,
)
from sdv_causal.single_table.table.constraints import constraint_columns, is_built_in
from sdv_causal.single_table.table.structure import processed_parents
from sdv_causal.single_table.table.validation import select_witnesses

Tables = Mapping[str, pd.DataFrame]


@dataclass(frozen=True)
class Origin:
    """Where the rows at hand come from, if they are a sample of a larger table.

    Attributes:
        typical: The rows that are a sample without bias.
        counts: The larger table's rows per level of each category.
    """

    typical: slice | np.ndarray = field(default_factory=lambda: slice(None))
    counts: Mapping[str, Mapping[Any, int]] | None = None


class FittingSynthesizer(ProtectingSynthesizer):
    """A subclass writes ``_fit``, which sets ``_model`` to the result of ``_fit_model``.

    While it runs, ``_people`` says whom the rows are about.
    """

    _model: CausalModel
    _fitted: bool

    def __init__(
        self,
        metadata: Any,
        enforce_min_max_values: bool = True,
        enforce_rounding: bool = True,
        locales: Sequence[str] = ('en_US',),
        *,
        subject_column: Any = False,
        min_subjects: int = 1,
        random_state: int | None = None,
        verbose: bool = False,
        enable_gpu: bool = True,
    ) -> None:
        super().__init__(
            metadata,
            enforce_min_max_values,
            enforce_rounding,
            locales,
            subject_column,
            min_subjects,
        )
        _check_seed(random_state)
        self.random_state = random_state
        self.verbose = verbose
        self.enable_gpu = enable_gpu
        self._column_labels: dict[str, Any] = {}
        self._rewritten: set[str] = set()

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
        witnesses = {name: select_witnesses(frame, self._declared_table)}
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
        self._protect(own[self._table_name])
        self._auto_assign_transformers(own)

    def preprocess(self, data: Tables) -> dict[str, pd.DataFrame]:
        """Return the table as the model sees it. Missing values stay missing."""
        return self._prepare(data, Origin())

    def _prepare(self, data: Tables, origin: Origin) -> dict[str, pd.DataFrame]:
        own = self._own_copy(data)
        # The fitted model keeps the transformers and constraints that it was fitted with.
        self._fitted_parts = deepcopy(self._fitted_parts)
        self.validate(own)
        frame = own[self._table_name]
        subjects = self._protect(frame, origin.counts)
        self._announce(subjects)
        holders = Holders(self.min_subjects, None if subjects is None else subjects.codes)
        processed = self._data_processor.fit_transform(self._preprocess_helper(frame), holders)
        independent = origin.typical
        if subjects is not None:
            independent = choose_one_row_each(subjects.codes)
            processed[SUBJECT] = subjects.codes
        self._choose_graph(frame.iloc[independent])
        labels = data[self._table_name].columns
        self._column_labels = {str(label): label for label in labels if not isinstance(label, str)}
        return {self._table_name: processed}

    def _choose_graph(self, frame: pd.DataFrame) -> None:
        """Learn, from valid rows in the user's own columns, the graph for the next fit."""

    def _preprocess_helper(self, table_data: pd.DataFrame) -> pd.DataFrame:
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
        self._fit_rows(data, Origin())

    def _fit_rows(self, data: Tables, origin: Origin) -> None:
        self._log('Fit', *self._own_copy(data).values())
        with self._all_or_nothing():
            self._check_input_metadata_updated()
            self._fitted = False
            self.fit_processed_data(self._prepare(data, origin))

    def _log(self, event: str, rows: pd.DataFrame) -> None:
        """Write the entry that SDV's own synthesizers write to its log."""
        sizes = {'TABLES': 1, 'ROWS': len(rows), 'COLUMNS': rows.shape[1]}
        entry = {
            'EVENT': event,
            'TIMESTAMP': datetime.now(),
            'SYNTHESIZER CLASS NAME': type(self).__name__,
            'SYNTHESIZER ID': self._synthesizer_id,
        }
        SYNTHESIZER_LOGGER.info(entry | {f'TOTAL NUMBER OF {k}': v for k, v in sizes.items()})

    def get_info(self) -> dict[str, Any]:
        """Return SDV's facts about the synthesizer, and the installed version of this package."""
        return {**super().get_info(), 'sdv_causal_version': version('sdv-causal')}

    def fit_processed_data(self, processed_data: Tables) -> None:
        """Fit the synthesizer to the result of ``preprocess``."""
        ((name, frame),) = self._own_copy(processed_data).items()
        if not self._data_processor.fitted:
            raise SynthesizerInputError('Call preprocess first, and pass what it returns.')
        with self._all_or_nothing():
            self._people = self._find_people(frame)
            frame = frame.drop(columns=SUBJECT) if SUBJECT in frame else frame
            super().fit_processed_data({name: frame})
            if frame.empty:  # SDV skips a table of keys and PII alone
                self._fit(frame)
            self._people = People()
            self._seal()
            self.reset_sampling()

    def _seal(self) -> None:
        """Gather what sampling needs, without the rare values that SDV's objects hold."""
        processor, least = self._data_processor, self.min_subjects
        plan = processor.protection
        processor._dtypes = pd.Series(processor.get_scrubbed_dtypes(least), dtype=object)
        checked = [describe_checked(c, plan, least) for c in self._reject_sampling_constraints]
        self._fitted_parts = {
            'processor': processor,
            'names': list(self._declared_table['columns']),
            'rewriting': [scrub_constraint(c, plan, least) for c in self._chained_constraints],
            'checked': [build_constraint(c, self._original_metadata, processor) for c in checked],
            'rewritten': self._rewritten,
        }
        self._seed_made_up_columns()

    def _seed_made_up_columns(self) -> None:
        # Two tables that are fitted with one seed should not get the same keys.
        shape = [(column.low, column.class_counts.tolist()) for column in self._model.columns]
        self._fitted_parts['processor'].reseed(self._model.seed + zlib.crc32(repr(shape).encode()))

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
        seed = self.random_state
        return fit_model(processed, specs, parents, settings, seed, linked, people=self._people)

    def reset_sampling(self, random_state: int | None = None) -> None:
        """Replay the sample stream, keys included, from its start.

        Args:
            random_state: Chooses another stream, from now on.
        """
        _check_seed(random_state)
        if self._fitted:
            if random_state is not None:
                sequence = np.random.SeedSequence(random_state)
                self._model.seed = int(sequence.generate_state(1, np.uint64)[0])
                self._seed_made_up_columns()
            self._fitted_parts['processor'].reset_sampling()
            self._model.streams_used = 0


def _check_seed(random_state: Any) -> None:
    if not (
        random_state is None or (isinstance(random_state, Integral) and int(random_state) >= 0)
    ):
        raise SynthesizerInputError(
            f'random_state is {random_state!r}; it must be an integer from 0 up, or None.'
        )
