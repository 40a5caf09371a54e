"""What the user asked for, checked as far as the metadata allows."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from sdv_causal.balancing.adjustment import Roles, assign_roles, validate_instrument
from sdv_causal.balancing.weights.weighting import Method
from sdv_causal.errors import AdjustmentError
from sdv_causal.graph.validation import validate_columns
from sdv_causal.tables import TableMetadata

Estimand = Literal['ATT', 'ATE', 'ATC']
_RESERVING_ARGUMENTS = ('weight_column', 'event_column', 'instrument_column')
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
    event_column: Hashable | None = None
    instrument_column: Hashable | None = None

    def __post_init__(self) -> None:
        choices = {
            'estimand': get_args(Estimand),
            'method': get_args(Method),
            'trim': (False, True),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f'{name} is {getattr(self, name)!r}; choose from {allowed}.')
        for argument in filter(self.get_name, _RESERVING_ARGUMENTS):
            self.require_weights(argument)
            if argument != 'weight_column' and self.outcome_column is None:
                raise ValueError(f'{argument} needs an outcome_column.')
        if self.instrument_column is not None and self.event_column is not None:
            raise ValueError('instrument_column does not support event_column.')
        if self.instrument_column is not None and self.estimand == 'ATC':
            raise ValueError("instrument_column gives the compliers' effect, not estimand='ATC'.")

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

    @property
    def measured_columns(self) -> list[str]:
        """The treatment, the outcome and the reserved columns."""
        main = map(self.get_name, ('treatment_column', 'outcome_column'))
        return [*(name for name in main if name is not None), *self.reserved_columns]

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
        assigned, reserved = str(self.treatment_column), self.reserved_columns
        if (instrument := self.get_name('instrument_column')) is not None:
            # The instrument is what is balanced, and the treatment is one of its results.
            validate_instrument(table, instrument, assigned, str(self.outcome_column))
            assigned, reserved = instrument, [*reserved, assigned]
            if reserved[-1] in map(str, self.covariate_columns or ()):
                raise AdjustmentError(f'The treatment {reserved[-1]!r} cannot be a covariate.')
        return assign_roles(table, assigned, self.outcome_column, self.covariate_columns, reserved)
