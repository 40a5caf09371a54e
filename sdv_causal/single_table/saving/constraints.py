"""Constraints without what SDV leaves in them of the rows."""

import warnings
from copy import copy
from typing import Any

import pandas as pd
from sdv.cag import FixedCombinations
from sdv.metadata import Metadata

from sdv_causal.privacy.protection import Protection
from sdv_causal.privacy.scrubbing import scrub_dtypes, scrub_table
from sdv_causal.single_table.processor import TableProcessor
from sdv_causal.single_table.table.constraints import BUILT_IN, is_built_in

_CLASSES = {each.__name__: each for each in BUILT_IN}


def scrub_constraint(constraint: Any, plan: Protection | None, min_subjects: int) -> Any:
    """Return a programmable constraint without the ranges and levels in SDV's wrapper."""
    if constraint.metadata is None:
        return constraint
    constraint = copy(constraint)
    ((name, table),) = constraint.metadata.to_dict()['tables'].items()
    constraint._dtypes = {name: scrub_dtypes(constraint._dtypes[name], table, plan, min_subjects)}
    constraint.metadata = Metadata.load_from_dict(scrub_table(table, plan, min_subjects), name)
    return constraint


def describe_checked(constraint: Any, plan: Protection | None, min_subjects: int) -> Any:
    """Return a built-in constraint's arguments, or any other constraint as an object."""
    if is_built_in(constraint):
        return constraint.get_constraint_dict()
    return scrub_constraint(constraint, plan, min_subjects)


def build_constraint(entry: Any, metadata: Metadata, processor: TableProcessor) -> Any:
    """Undo ``describe_checked``, fitting a built-in constraint to the plan's combinations."""
    if not isinstance(entry, dict):
        return entry
    constraint = _CLASSES[entry['class_name']](**entry['parameters'])
    rows, plan = pd.DataFrame(), processor.protection
    if isinstance(constraint, FixedCombinations):
        names = tuple(constraint.column_names)
        if plan is None or names not in plan.combinations:
            return constraint
        rows = pd.DataFrame(plan.combinations[names], columns=names, dtype=object)
        rows = pd.DataFrame({name: processor.cast(name, rows[name]) for name in names})
    with warnings.catch_warnings():
        warnings.simplefilter('ignore')  # it gave them when it was fitted to the table
        constraint.fit(rows.reindex(columns=metadata.get_column_names()), metadata)
    return constraint
