"""One dtype per column for all partitions, as Dask and Parquet require."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from sdv_causal.single_table.table.cells import cast_exactly

_DTYPE_OF_OBJECTS = {
    'boolean': pd.BooleanDtype(),
    'date': pd.ArrowDtype(pa.date32()),
    'empty': pd.StringDtype('pyarrow'),
    'floating': pd.Float64Dtype(),
    'integer': pd.Int64Dtype(),
    'string': pd.StringDtype('pyarrow'),
}


def choose_dtypes(rows: pd.DataFrame, levels: Mapping[Any, list[Any]]) -> dict[Any, Any]:
    """Return the dtypes of some rows. Parquet cannot store ``object``, so that gets a real type."""
    dtypes = dict(rows.dtypes)
    for name, cells in rows.select_dtypes(object).items():
        kind = infer_dtype([*cells.dropna(), *levels.get(name, [])])
        dtypes[name] = _DTYPE_OF_OBJECTS.get(kind, cells.dtype)
    return dtypes


def conform(rows: pd.DataFrame, dtypes: Mapping[Any, Any]) -> pd.DataFrame:
    """Return the rows in these dtypes, with no value changed."""
    columns = {name: cast_exactly(rows[name], dtype) for name, dtype in dtypes.items()}
    for name, cells in columns.items():
        if cells.dtype != dtypes[name]:
            raise ValueError(
                f'Column {name!r} has the dtype {dtypes[name]}, which cannot hold some of the'
                ' sampled values. Convert it to a wider dtype, such as float64, and fit again.'
            )
    return pd.DataFrame(columns, copy=False)
