"""Taking real values out of the descriptions of a table: its metadata and its dtypes."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from pandas.api.types import is_number

from sdv_causal.privacy.protection import MADE_UP_TEXT, Protection
from sdv_causal.tables import TableMetadata, modelled_columns


def scrub_table(table: TableMetadata, plan: Protection | None, min_subjects: int) -> TableMetadata:
    """Return metadata without what detection copies from the rows.

    That is each number's extremes, and each category's levels in their order of appearance. Nothing
    says whether they were declared instead. A category keeps them only where they give its order.
    ``plan`` is None if no rows were seen.
    """
    columns = {}
    for name, column in table['columns'].items():
        column = dict(column)
        levels = column.pop('range_values', [])
        is_whole = plan is None or name not in (*plan.levels, *plan.texts, *plan.keys)
        is_order = column['sdtype'] == 'ordinal' and not all(map(is_number, levels))
        if levels and is_whole and (is_order or min_subjects == 1):
            column['range_values'] = levels if is_order else _sort(levels)
        if min_subjects > 1 or not is_whole:
            column.pop('range_min', None)
            column.pop('range_max', None)
        columns[name] = column
    return {**table, 'columns': columns}


def _sort(levels: list[Any]) -> list[Any]:
    is_numeric = all(map(is_number, levels))
    return sorted(levels) if is_numeric else sorted(levels, key=str)


def mark_as_pii(table: TableMetadata, plan: Protection) -> TableMetadata:
    """Return metadata that calls PII whatever SDV would have learnt and we make up."""
    learnt = modelled_columns(table).keys() - {table.get('sequence_key')}
    marks = {name: dict(MADE_UP_TEXT) for name in (*plan.keys, *plan.texts) if name in learnt}
    return {**table, 'columns': {**table['columns'], **marks}}


def scrub_dtypes(
    dtypes: Mapping[str, Any], table: TableMetadata, plan: Protection | None, min_subjects: int
) -> dict[str, Any]:
    """Return dtypes that list no rare value, as pandas' ``category`` would."""
    plan = plan or Protection()
    kinds, scrubbed = modelled_columns(plan.mark(table)), dict(dtypes)
    for name, dtype in scrubbed.items():
        if not isinstance(dtype, pd.CategoricalDtype):
            continue
        if name not in kinds or (kinds[name] == 'number' and min_subjects > 1):
            scrubbed[name] = dtype.categories.dtype
        elif name in plan.levels:
            kept = dtype.categories[dtype.categories.isin(plan.levels[name])]
            scrubbed[name] = pd.CategoricalDtype(kept, dtype.ordered)
    return scrubbed
