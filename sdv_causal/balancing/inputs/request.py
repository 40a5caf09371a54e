"""What the user asked for, checked as far as the metadata allows."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from sdv_causal.balancing.adjustment import AdjustmentError, Roles, assign_roles
from sdv_causal.balancing.weights.weighting import Method
from sdv_causal.graph.validation import validate_columns
from sdv_causal.tables import TableMetadata

Estimand = Literal['ATT', 'ATE', 'ATC']
_RESERVING_ARGUMENTS = ('weight_column',)
_GROUPING_ARGUMENTS = ('subject_column', 'cluster_column')


@dataclass(frozen=True)
class Request:
    """The arguments of ``CGANBalancer`` that say what is estimated."""

    treatment_column: Hashable
    outcome_column: Hashable | None = None
    covariate_columns: Sequence[Hashable] | None = None
    treated_value: Any = None
    outcome_value: Any = None
    estimand: Estimand = 'ATT'
    method: Method = 'weights'
    trim: bool = False
    subject_column: Any = None
    cluster_column: Any = None
    weight_column: Hashable | None = None

    def __post_init__(self) -> None:
        choices = {
            'estimand': get_args(Estimand),
            'method': get_args(Method),
            'trim': (False, True),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f'{name} is {getattr(self, name)!r}; choose from {allowed}.')
        if self.weight_column is not None:
            self.require_weights('weight_column')

    def require_weights(self, design: str) -> None:
        """Raise if the paper's method was asked for, since it cannot serve this design."""
        if self.method != 'weights':
            raise ValueError(
                f"method={self.method!r} does not support {design}. Use method='weights'."
            )

    def get_name(self, argument: str) -> str | None:
        """Return the column that an argument names, if any."""
        value = getattr(self, argument)
        return None if value is None or value is False else str(value)

    @property
    def reserved_columns(self) -> list[str]:
        """The columns, besides the treatment and the outcome, that cannot be covariates."""
        return [name for name in map(self.get_name, _RESERVING_ARGUMENTS) if name is not None]

    def assign_roles(self, table: TableMetadata) -> Roles:
        """Check the named columns, and choose the covariates."""
        for argument in (*_RESERVING_ARGUMENTS, *_GROUPING_ARGUMENTS):
            name = self.get_name(argument)
            # Ids and PII can name groups, though SDV makes them up.
            if name is not None and (
                argument in _RESERVING_ARGUMENTS or name not in table['columns']
            ):
                validate_columns([name], table, argument)
        main = {self.get_name('treatment_column'), self.get_name('outcome_column')}
        groups = set(map(self.get_name, _GROUPING_ARGUMENTS))
        others = {*main, *groups, *map(str, self.covariate_columns or ())}
        for name, count in Counter([*others, *self.reserved_columns, *(main & groups)]).items():
            if name is not None and count > 1:
                raise AdjustmentError(
                    f'Column {name!r} is named by two arguments. Give it one role.'
                )
        columns = self.treatment_column, self.outcome_column, self.covariate_columns
        return assign_roles(table, *columns, self.reserved_columns)
