"""Real and synthetic rows, read into one form that every metric can rely on."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from sdv_causal.graph.serialization import get_table_graph
from sdv_causal.graph.validation import validate_graph
from sdv_causal.tables import (
    Data,
    TableMetadata,
    add_keys,
    find_identifiers,
    get_frame,
    get_table_metadata,
    infer_table_metadata,
    modelled_columns,
    to_numbers,
)


@dataclass(frozen=True, eq=False)
class Comparison:
    """The modelled columns of the tables to compare, without keys or PII.

    Numbers and dates are floats. Any other column is a ``Categorical`` with the same levels in
    every table, written as text, the commonest first. A missing value is NaN.
    """

    real: pd.DataFrame
    synthetic: pd.DataFrame
    holdout: pd.DataFrame | None
    metadata: TableMetadata

    @classmethod
    def read(
        cls,
        real_data: Data,
        synthetic_data: Data,
        metadata: Any = None,
        table_name: str | None = None,
        *,
        holdout_data: Data | None = None,
        categories: Collection[str] = (),
    ) -> 'Comparison':
        """Read the caller's tables. Columns in ``categories`` are such whatever their sdtype."""
        given = {'real': real_data, 'synthetic': synthetic_data, 'held-out': holdout_data}
        frames = {
            role: get_frame(data, table_name).rename(columns=str, copy=False)
            for role, data in given.items()
            if data is not None
        }
        if metadata is None:
            table = infer_table_metadata(frames['real'])
        else:
            table = get_table_metadata(metadata, table_name)
        needed = [*(get_table_graph(table) or ()), *categories]
        table = add_keys(table, find_identifiers(frames['real'], table, needed))
        kinds = modelled_columns(table) | dict.fromkeys(categories, 'category')
        if not kinds:
            raise ValueError('There is nothing to compare: every column is a key or PII.')
        for role, frame in frames.items():
            _check_frame(frame, kinds, role)

        columns: dict[str, list[Any]] = {}
        for name, kind in kinds.items():
            versions = [frame[name] for frame in frames.values()]
            if kind == 'number':
                columns[name] = [to_numbers(each, table['columns'][name]) for each in versions]
            else:
                columns[name] = _share_levels(versions)
        real, synthetic, *holdout = (
            pd.DataFrame({name: versions[index] for name, versions in columns.items()})
            for index in range(len(frames))
        )
        return cls(real, synthetic, holdout[0] if holdout else None, table)

    @cached_property
    def skipped_columns(self) -> list[str]:
        """The columns that are constant or empty in the real rows."""
        return [name for name in self.real if self.real[name].nunique(dropna=False) < 2]

    @property
    def columns(self) -> list[str]:
        """The columns that can be scored."""
        return [name for name in self.real if name not in self.skipped_columns]

    @property
    def plain_metadata(self) -> TableMetadata:
        """Metadata that describes these frames, for code that reads a table with its metadata."""
        return infer_table_metadata(self.real)

    @cached_property
    def graph(self) -> nx.DiGraph | None:
        """The metadata's causal graph."""
        graph = get_table_graph(self.metadata)
        if graph is not None:
            validate_graph(graph, self.metadata)
        return graph

    def check_column(self, name: object, argument: str) -> str:
        """Return the name of the modelled column that an argument points to."""
        if str(name) not in self.real:
            raise ValueError(
                f'`{argument}` must name a column that is neither a key nor PII, not {name!r}. '
                f'Choose from {list(self.real)}.'
            )
        return str(name)


def is_category(column: pd.Series) -> bool:
    """Tell a ``Comparison``'s categories from its numbers."""
    return isinstance(column.dtype, pd.CategoricalDtype)


def level_text(level: object) -> str:
    """Write a level so that 1, 1.0 and '1' agree: a missing value or a CSV file changes dtypes."""
    if isinstance(level, float | np.floating) and level.is_integer():
        return str(int(level))
    return str(level)


def _check_frame(frame: pd.DataFrame, names: Collection[str], role: str) -> None:
    if absent := [name for name in names if name not in frame]:
        more = f' and {len(absent) - 10} more' if len(absent) > 10 else ''
        raise ValueError(f'The {role} data lacks the columns {absent[:10]}{more}. Add them to it.')
    if repeated := list(frame.columns[frame.columns.duplicated()]):
        raise ValueError(f'The {role} data has several columns named {repeated}. Rename them.')
    if len(frame) == 0:
        raise ValueError(f'The {role} data has no rows. Pass at least one.')


def _share_levels(versions: list[pd.Series]) -> list[pd.Categorical]:
    codes, values = pd.factorize(np.concatenate([each.to_numpy(object) for each in versions]))
    texts, text_of_value = np.unique([level_text(value) for value in values], return_inverse=True)
    # Code -1, a missing value, picks the -1 appended to each lookup table.
    codes = np.append(text_of_value, -1)[codes]
    # All the tables count. An order set by the real rows alone would give those rows away.
    order = np.argsort(-np.bincount(codes + 1, minlength=len(texts) + 1)[1:], kind='stable')
    ranks = np.append(np.argsort(order), -1)[codes]
    parts = np.split(ranks, np.cumsum([len(each) for each in versions[:-1]]))
    dtype = pd.CategoricalDtype(pd.Index(texts[order], dtype=object))
    return [pd.Categorical.from_codes(part, dtype=dtype) for part in parts]
