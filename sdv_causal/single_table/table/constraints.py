"""Which constraints we meet by redrawing, and which columns they concern.

SDV meets a constraint by rewriting its columns, say as a low value and a gap. The graph would then
describe columns that the model never sees. So built-in constraints leave the table as it is: their
columns see each other in the model, and a cell that breaks one is drawn again.
"""

from typing import Any

from sdv.cag import FixedCombinations, FixedIncrements, Inequality, OneHotEncoding, Range

BUILT_IN = (FixedCombinations, FixedIncrements, Inequality, OneHotEncoding, Range)


def is_built_in(constraint: Any) -> bool:
    return type(constraint) in BUILT_IN


def constraint_columns(constraint: Any) -> list[str]:
    """Return the columns of a built-in constraint. Those of any other are not known."""
    if not is_built_in(constraint):
        return []
    parameters = constraint.get_constraint_dict()['parameters']
    named = [value for key, value in parameters.items() if key.endswith('column_name')]
    return [*named, *parameters.get('column_names', [])]


def describe_constraint(constraint: Any) -> str:
    name = type(getattr(constraint, 'programmable_constraint', constraint)).__name__
    columns = constraint_columns(constraint)
    return f'the {name} constraint' + (f' on {columns}' if columns else '')
