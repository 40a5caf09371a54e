"""The way between one of a user's tables and the engine's cells."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sdv.errors import SynthesizerInputError

from sdv_causal.encoding.table import TableEncoder
from sdv_causal.linked.cells import Cells, select
from sdv_causal.linked.source import Source
from sdv_causal.scm.fit.settings import Settings
from sdv_causal.scm.model import CausalModel
from sdv_causal.single_table.saving.storing import StoringSynthesizer
from sdv_causal.single_table.table.constraints import constraint_columns, is_built_in
from sdv_causal.tables import modelled_columns


class TableCodec(StoringSynthesizer):
    """Validates, protects, transforms and stores a table as the single-table synthesizers do.

    Its ``_model`` has no columns, and only keeps the sample stream.
    """

    def __init__(
        self,
        metadata: Any,
        enforce_min_max_values: bool,
        enforce_rounding: bool,
        locales: Sequence[str],
        subject_column: str,
        min_subjects: int,
        random_state: int | None,
    ) -> None:
        super().__init__(
            metadata,
            enforce_min_max_values,
            enforce_rounding,
            locales,
            subject_column=subject_column,
            min_subjects=min_subjects,
            random_state=random_state,
            enable_gpu=False,
        )

    def add_constraints(self, constraints: list[Any]) -> None:
        """Add built-in constraints from ``sdv.cag``. They hold after the next fit."""
        for constraint in constraints if isinstance(constraints, list) else ():
            require_built_in(constraint)
        super().add_constraints(constraints)

    def _fit(self, processed: pd.DataFrame) -> None:
        processor = self._data_processor
        for name in processor.metadata.columns:
            if processor.outputs(name) and not processor.is_direct(name):
                raise SynthesizerInputError(
                    f'Column {name!r} has a custom transformer. In linked tables and sequences,'
                    ' only keys and PII can have one. Transform the column before you fit.'
                )
        (seed,) = np.random.SeedSequence(self.random_state).generate_state(1, np.uint64)
        self._model = CausalModel(TableEncoder([], [], {}), [], int(seed))

    def _make_source(self, processed: pd.DataFrame, subjects: np.ndarray) -> Source:
        """Return the table as one without parents."""
        specs, columns = self._data_processor.describe(processed), self._declared_table['columns']
        return Source(
            self._table_name,
            {
                name: to_cells(processed[name], spec.kind == 'number')
                for name, spec in specs.items()
            },
            specs,
            subjects,
            dates=[name for name in specs if columns[name]['sdtype'] == 'datetime'],
            linked=[constraint_columns(each) for each in self._reject_sampling_constraints],
        )

    def _encode(self, frame: pd.DataFrame) -> Cells:
        """Return the cells of whichever modelled columns the frame has."""
        processor = self._pipeline.processor
        kinds = modelled_columns(processor.metadata.to_dict())
        return {
            str(name): to_cells(column, kinds[name] == 'number')
            for name, column in processor.encode(frame).items()
        }

    def _decode(self, cells: Cells) -> pd.DataFrame:
        pipeline = self._pipeline
        own = select(cells, filter(pipeline.is_modelled, pipeline.names))
        columns = {name: pd.Series(column, dtype=column.dtype) for name, column in own.items()}
        return pd.DataFrame(pipeline.processor.decode(pd.DataFrame(columns)) if columns else {})

    def _make_check(self, names: Collection[str]) -> Callable[[Cells], np.ndarray] | None:
        """Return what flags the rows that break a constraint on these columns, if there is any."""
        pipeline = self._pipeline
        own = [c for c in pipeline.checked if not set(constraint_columns(c)).isdisjoint(names)]

        def find_broken(cells: Cells) -> np.ndarray:
            rows = self._decode(cells)
            known = [c for c in own if set(constraint_columns(c)) <= set(rows)]
            return pipeline.find_broken(rows, known) >= 0

        return find_broken if own else None

    def _assemble(self, cells: Cells, made_up: pd.DataFrame) -> pd.DataFrame:
        """Return whole rows, with ``made_up`` for their keys and PII."""
        pipeline = self._pipeline
        columns = dict(self._decode(cells).items()) | dict(made_up.reset_index(drop=True).items())
        rows = pd.DataFrame({name: columns[name] for name in pipeline.names if name in columns})
        return rows.astype({n: 'category' for n in pipeline.protection.categorical if n in rows})


def to_cells(column: pd.Series, is_number: bool) -> np.ndarray:
    if is_number:
        return column.to_numpy(dtype=float, na_value=np.nan)
    return np.where(column.isna(), np.nan, column.astype(object))


def require_built_in(constraint: Any) -> None:
    if not is_built_in(constraint):
        raise SynthesizerInputError(
            f'{type(constraint).__name__} is not supported in linked tables and sequences. They'
            ' take FixedCombinations, FixedIncrements, Inequality, OneHotEncoding and Range.'
        )


def make_settings(epochs: int | None, max_training_time: float | None, verbose: bool) -> Settings:
    """Rows are drawn in many small batches, which suit the CPU."""
    try:
        return Settings(
            epochs=epochs, max_training_time=max_training_time, verbose=verbose, enable_gpu=False
        )
    except ValueError as error:
        raise SynthesizerInputError(str(error)) from None
