"""SDV's data processing, a column at a time.

RDT copies the whole table for every column's transformer, which is quadratic in the columns.
Saved synthesizers name these classes and their attributes, so both must stay as they are.
"""

from collections.abc import Collection, Iterable, Sequence
from copy import deepcopy
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype
from rdt import HyperTransformer
from sdv.data_processing.data_processor import DataProcessor

from sdv_causal.encoding.column import ColumnSpec
from sdv_causal.single_table.cells import cast_exactly
from sdv_causal.single_table.transformers import NumberEncoder, TimestampEncoder
from sdv_causal.tables import find_identifiers, modelled_columns

_PASS_MISSING = {'missing_value_replacement': None, 'missing_value_generation': None}


class ColumnwiseTransformer(HyperTransformer):
    """Hands each transformer its own columns alone, and remembers what each column became."""

    def fit(self, data: pd.DataFrame) -> None:
        self.outputs: dict[str, list[str]] = {}
        self._depth = 0
        super().fit(data)

    def _fit_field_transformer(self, data: pd.DataFrame, field: Any, transformer: Any) -> Any:
        names = list(field) if isinstance(field, tuple) else [field]
        known = len(self._output_columns)
        self._depth += 1
        super()._fit_field_transformer(data[names], field, transformer)
        self._depth -= 1
        if not self._depth:
            self.outputs.update(dict.fromkeys(names, self._output_columns[known:]))
        return data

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
            columns.update(step(own).items())
    kept = {name: columns[name] for name in order if name in columns}
    return pd.DataFrame(kept, index=pd.RangeIndex(len(data)), copy=False).set_axis(data.index)


class TableProcessor(DataProcessor):
    """Keeps modelled columns apart from made-up ones, so that redrawing a row uses up no keys."""

    metadata: Any
    identifiers: Sequence[str] = ()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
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

    def adopt_identifiers(self, frame: pd.DataFrame, needed: Collection[str]) -> None:
        """Make keys of the columns that name each row, unless transformers are already chosen."""
        if self._hyper_transformer.field_transformers:
            return
        self.identifiers = find_identifiers(frame, self.metadata.to_dict(), needed)
        self.metadata = deepcopy(self.metadata)
        self.metadata.alternate_keys += self.identifiers
        self._keys += self.identifiers

    def transform(self, data: pd.DataFrame, is_condition: bool = False) -> pd.DataFrame:
        # With alternate keys alone, SDV would index the rows by a primary key that is not there.
        return super().transform(data, is_condition or not self._primary_key)

    def _fit_formatters(self, data: pd.DataFrame) -> None:
        assigned = self._hyper_transformer.field_transformers
        super()._fit_formatters(data[[c for c in data if c in assigned and not self._is_ours(c)]])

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
                    specs[output] = ColumnSpec('number', rounded, self._enforce_min_max_values)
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

    def make_up(self, num_rows: int) -> pd.DataFrame:
        """Return fresh keys and PII."""
        names = [name for name in self.metadata.columns if not self.outputs(name)]
        if not (names and num_rows):
            return pd.DataFrame(index=pd.RangeIndex(num_rows), columns=names)
        made = self._hyper_transformer.create_anonymized_columns(int(num_rows), names)
        return pd.DataFrame({name: self.cast(name, made[name]) for name in names})

    def restyle(self, name: str, cells: pd.Series) -> pd.Series:
        """Return a user's values in the column's own dtype and date format."""
        transformer = self._transformer(name)
        if isinstance(transformer, TimestampEncoder):
            cells = transformer.restyle(cells)
        return self.cast(name, cells)

    def cast(self, name: str, cells: pd.Series) -> pd.Series:
        return cast_exactly(cells, self._dtypes.get(name, cells.dtype))
