"""SDV's data processing, a column at a time.

RDT copies the whole table for every column's transformer, which is quadratic in the columns.
Files of format 1 name these classes and their attributes, so both must stay as they are.
"""

import threading
import zlib
from collections.abc import Iterable
from itertools import chain
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype
from rdt import HyperTransformer
from sdv.data_processing.data_processor import DataProcessor

from sdv_causal.encoding.column import ColumnSpec
from sdv_causal.encoding.people import Holders
from sdv_causal.privacy.protection import Protection
from sdv_causal.privacy.scrubbing import scrub_dtypes
from sdv_causal.single_table.people.masking import cap_extremes, replace_rare
from sdv_causal.single_table.table.cells import cast_exactly
from sdv_causal.single_table.transformers import NumberEncoder, TimestampEncoder, is_custom
from sdv_causal.tables import modelled_columns

# SDV and RDT draw from NumPy's global generator, and swap its state in and out as they go.
GLOBAL_RANDOMNESS = threading.RLock()
_PASS_MISSING = {'missing_value_replacement': None, 'missing_value_generation': None}


class ColumnwiseTransformer(HyperTransformer):
    """Hands each transformer its own columns alone, and remembers what each column became."""

    def fit(self, data: pd.DataFrame) -> None:
        self.outputs: dict[str, list[str]] = {}
        self._depth = 0
        super().fit(data)

    def resume(self, steps: list[Any], outputs: dict[str, list[str]], is_stale: bool) -> None:
        """Take up what a fit left: the fitted transformers in order, and each column's outputs."""
        self._transformers_sequence, self.outputs = steps, outputs
        self._input_columns = list(outputs)
        self._output_columns = list(dict.fromkeys(chain.from_iterable(outputs.values())))
        self._fitted, self._modified_config = True, is_stale

    def _fit_field_transformer(self, data: pd.DataFrame, field: Any, transformer: Any) -> Any:
        names = list(field) if isinstance(field, tuple) else [field]
        known = len(self._output_columns)
        self._depth += 1
        super()._fit_field_transformer(data[names], field, transformer)
        self._depth -= 1
        if not self._depth:
            self.outputs.update(dict.fromkeys(names, self._output_columns[known:]))
        return data

    def create_anonymized_columns(self, num_rows: int, column_names: list[str]) -> pd.DataFrame:
        with GLOBAL_RANDOMNESS:
            return super().create_anonymized_columns(num_rows, column_names)

    def _transform(self, data: pd.DataFrame, prevent_subset: bool) -> pd.DataFrame:
        steps = [(t.columns, t.transform) for t in self._transformers_sequence]
        return _run_steps(data, steps, self._output_columns)

    def _reverse_transform(self, data: pd.DataFrame, prevent_subset: bool) -> pd.DataFrame:
        steps = [(t.output_columns, t.reverse_transform) for t in self._transformers_sequence]
        return _run_steps(data, reversed(steps), self._input_columns)


def _run_steps(data: pd.DataFrame, steps: Iterable[Any], order: list[str]) -> pd.DataFrame:
    columns = dict(data.reset_index(drop=True).items())
    for names, step in steps:
        if names and all(name in columns for name in names):
            own = pd.DataFrame({name: columns.pop(name) for name in names})
            with GLOBAL_RANDOMNESS:
                columns.update(step(own).items())
    kept = {name: columns[name] for name in order if name in columns}
    return pd.DataFrame(kept, index=pd.RangeIndex(len(data)), copy=False).set_axis(data.index)


class TableProcessor(DataProcessor):
    """Keeps modelled columns apart from made-up ones, so that redrawing a row uses up no keys.

    Attributes:
        protection: The plan for the last table seen.
        history: For each made-up column, how many values each call took. A saved file holds this
            in place of the generators' own state.
        is_behind: Whether the generators have yet to repeat that history.
    """

    metadata: Any
    _dtypes: Any
    protection: Protection | None = None
    is_behind = False
    _inherited: dict[Any, Any] = {}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.history: dict[str, list[int]] = {}
        self._hyper_transformer = ColumnwiseTransformer()
        self._transformers_by_sdtype.update(
            dict.fromkeys(['categorical', 'boolean', 'ordinal']),
            numerical=NumberEncoder(
                learn_rounding_scheme=self._enforce_rounding,
                enforce_min_max_values=self._enforce_min_max_values,
                **_PASS_MISSING,
            ),
            datetime=TimestampEncoder(**_PASS_MISSING),
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({'history': {}, **state})  # format 1 has none

    def inherit(self, earlier: 'TableProcessor') -> None:
        """Keep the transformers chosen so far, for the columns that are described as they were."""

        def describe(processor: TableProcessor, field: Any) -> list[Any]:
            names = field if isinstance(field, tuple) else [field]
            return [(processor.metadata.columns[n]['sdtype'], n in processor._keys) for n in names]

        self._inherited = {
            field: transformer
            for field, transformer in earlier._hyper_transformer.field_transformers.items()
            if describe(self, field) == describe(earlier, field)
        }

    def _create_config(self, data: pd.DataFrame) -> dict[str, Any]:
        config, inherited, self._inherited = super()._create_config(data), self._inherited, {}
        grouped = {name for field in inherited if isinstance(field, tuple) for name in field}
        defaults = {k: each for k, each in config['transformers'].items() if k not in grouped}
        return {**config, 'transformers': defaults | inherited}

    def assign(self, sdtypes: dict[str, str], transformers: dict[Any, Any]) -> None:
        """Take up transformers that were chosen, and checked, before."""
        whole = self._hyper_transformer
        whole.field_sdtypes, whole.field_transformers = sdtypes, transformers
        whole._multi_column_fields = whole._create_multi_column_fields()
        self._prepared_for_fitting = bool(transformers)

    def fit_transform(self, data: pd.DataFrame, holders: Holders) -> pd.DataFrame:
        """Fit the transformers, and return the table as the model is to see it."""
        self.prepare_for_fitting(data)
        plan, kinds = self.protection or Protection(), modelled_columns(self.metadata.to_dict())
        custom = [name for name in kinds if is_custom(self._transformer(name))]
        common = {
            name: replace_rare(data[name], kept, holders.rng)
            for name, kept in plan.levels.items()
            if name in custom or (name in data and not kept)
        }
        capped = {
            name: cap_extremes(data[name], self.metadata.columns[name], holders)
            for name in custom
            if kinds[name] == 'number' and holders.least > 1
        }
        data = data.assign(**common) if common else data
        self.fit(data.assign(**capped) if capped else data)
        return self.transform(data)

    def get_scrubbed_dtypes(self, min_subjects: int) -> dict[str, Any] | None:
        if self._dtypes is None:
            return None
        table = self.metadata.to_dict()
        return scrub_dtypes(self._dtypes.to_dict(), table, self.protection, min_subjects)

    def reseed(self, seed: int) -> None:
        """Seed the generators. RDT's own seed is a hash of the column's first five values."""
        for transformer in self._hyper_transformer._transformers_sequence:
            own = zlib.crc32(f'{seed} {transformer.columns}'.encode()) // 2
            transformer.random_seed = transformer._faker_random_seed = own

    def reset_sampling(self) -> None:
        super().reset_sampling()
        self.history, self.is_behind = {}, False

    def transform(self, data: pd.DataFrame, is_condition: bool = False) -> pd.DataFrame:
        # With alternate keys alone, SDV would index the rows by a primary key that is not there.
        return super().transform(data, is_condition or not self._primary_key)

    def _fit_formatters(self, data: pd.DataFrame) -> None:
        assigned = self._hyper_transformer.field_transformers
        super()._fit_formatters(data[[name for name in data if is_custom(assigned.get(name))]])

    def _transformer(self, name: str) -> Any:
        return self._hyper_transformer.field_transformers.get(name)

    def _is_ours(self, name: str) -> bool:
        return isinstance(self._transformer(name), NumberEncoder | TimestampEncoder)

    def outputs(self, name: str) -> list[str]:
        """Return the processed columns that stand for a column. Keys and PII have none."""
        return self._hyper_transformer.outputs.get(name, [])

    def is_direct(self, name: str) -> bool:
        """Whether the model sees this column's own numbers, dates or levels."""
        return self.outputs(name) == [name] and (self._is_ours(name) or not self._transformer(name))

    def describe(self, processed: pd.DataFrame) -> dict[str, ColumnSpec]:
        """Return how the model is to treat each processed column."""
        kinds = modelled_columns(self.metadata.to_dict())
        specs = {}
        for name, column in self.metadata.columns.items():
            transformer = self._transformer(name)
            sdtypes = transformer.get_output_sdtypes() if transformer else {}
            rounded = self._enforce_rounding or 'decimal_places' in column
            rounded |= column['sdtype'] == 'datetime' or self._dtypes[name].kind in 'iu'
            for output in self.outputs(name):
                is_number = sdtypes.get(output, 'float') not in ('categorical', 'boolean')
                is_number &= bool(transformer) or kinds.get(name) == 'number'
                if is_number and is_numeric_dtype(processed[output]):
                    is_date = isinstance(transformer, TimestampEncoder)
                    specs[output] = ColumnSpec(
                        'number', rounded, self._enforce_min_max_values, is_date=is_date
                    )
                else:
                    specs[output] = ColumnSpec('category', order=self._find_order(name))
        return specs

    def _find_order(self, name: str) -> tuple[Any, ...] | None:
        """Return an ordered column's levels from low to high, as far as they are declared."""
        column, dtype = self.metadata.columns[name], self._dtypes[name]
        if not self.is_direct(name):
            return None
        if getattr(dtype, 'ordered', False):
            return tuple(dtype.categories)
        return tuple(column.get('range_values', ())) if column['sdtype'] == 'ordinal' else None

    def encode(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the processed form of whichever modelled columns the frame has."""
        modelled = [name for name in frame if self.outputs(name)]
        return self._hyper_transformer.transform_subset(frame[modelled])

    def decode(self, processed: pd.DataFrame) -> dict[str, pd.Series]:
        """Return the columns that these processed columns stand for, in their own dtypes."""
        labels = {name for name in processed if not self.is_direct(name)}
        processed = processed.assign(**{name: processed[name].infer_objects() for name in labels})
        columns = dict(self._hyper_transformer.reverse_transform_subset(processed).items())
        for name, formatter in self.formatters.items():
            if name in columns:
                columns[name] = formatter.format_data(columns[name])
        return {name: self.cast(name, cells) for name, cells in columns.items()}

    @property
    def made_up_names(self) -> list[str]:
        return [name for name in self.metadata.columns if not self.outputs(name)]

    def make_up(self, num_rows: int, names: list[str] | None = None) -> pd.DataFrame:
        """Return fresh keys and PII, by default for all such columns."""
        names = self.made_up_names if names is None else names
        if not (names and num_rows):
            return pd.DataFrame(index=pd.RangeIndex(num_rows), columns=names)
        if self.is_behind:
            for name, sizes in self.history.items():
                for size in sizes:
                    self._hyper_transformer.create_anonymized_columns(size, [name])
            self.is_behind = False
        made = self._hyper_transformer.create_anonymized_columns(int(num_rows), names)
        for name in names:
            self.history.setdefault(name, []).append(int(num_rows))
        return pd.DataFrame({name: self.cast(name, made[name]) for name in names})

    def restyle(self, name: str, cells: pd.Series) -> pd.Series:
        """Return a user's values in the column's own dtype and date format."""
        transformer = self._transformer(name)
        if isinstance(transformer, TimestampEncoder):
            cells = transformer.restyle(cells)
        return self.cast(name, cells)

    def cast(self, name: str, cells: pd.Series) -> pd.Series:
        return cast_exactly(cells, self._dtypes.get(name, cells.dtype))
