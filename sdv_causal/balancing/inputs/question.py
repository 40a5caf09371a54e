"""Which columns and levels a study is about, and how to read them from a table."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sdv_causal.balancing.adjustment import Roles
from sdv_causal.balancing.inputs import coding
from sdv_causal.tables import TableMetadata, modelled_columns, to_numbers


@dataclass
class Question:
    """The columns of a study. ``arms`` and ``event`` are as ``coding`` finds them."""

    treatment: str
    arms: list[Any]
    outcome: str | None
    event: Any
    covariates: list[str]
    numbers: dict[str, dict[str, Any]]  # the metadata of the covariates that are read as numbers
    unused: list[str]

    @classmethod
    def read(
        cls,
        frame: pd.DataFrame,
        table: TableMetadata,
        roles: Roles,
        treated_value: Any = None,
        outcome_value: Any = None,
    ) -> 'Question':
        """Check the treatment and the outcome, and find their levels."""
        treatment, outcome, covariates = roles.treatment, roles.outcome, roles.covariates
        if roles.outside:
            warnings.warn(
                f'The causal graph does not hold {roles.outside}, so these are not adjusted for. If'
                ' one may confound the effect, add it to the graph or to covariate_columns.',
                stacklevel=2,
            )
        _require(frame, covariates)
        columns, kinds = table['columns'], modelled_columns(table)
        arms, event = coding.find_arms(frame[treatment], treated_value), None
        if outcome is not None:
            event = coding.find_event(frame[outcome], columns[outcome]['sdtype'], outcome_value)
        # SDV detects small counts, such as years of school, as ordinal.
        numbers = {
            name: {key: columns[name].get(key) for key in ('sdtype', 'datetime_format')}
            for name in covariates
            if kinds[name] == 'number'
            or (columns[name]['sdtype'] == 'ordinal' and coding.holds_numbers(frame[name]))
        }
        unused = [name for name in columns if name not in (treatment, outcome, *covariates)]
        return cls(treatment, arms, outcome, event, covariates, numbers, unused)

    def get_treated(self, frame: pd.DataFrame) -> np.ndarray:
        """Return whether each row is treated."""
        _require(frame, [self.treatment])
        return coding.read_treatment(frame[self.treatment], self.arms)

    def select(self, frame: pd.DataFrame, *, with_later: bool) -> pd.DataFrame:
        """Return the covariates and, if asked, the treatment and any outcome as floats."""
        _require(frame, self.covariates)
        columns = {name: frame[name].array for name in self.covariates}
        columns |= {name: to_numbers(frame[name], entry) for name, entry in self.numbers.items()}
        if with_later:
            columns[self.treatment] = self.get_treated(frame) * 1.0
            if self.outcome is not None and self.outcome in frame:
                columns[self.outcome] = coding.read_outcome(frame[self.outcome], self.event)
        return pd.DataFrame(columns, index=pd.RangeIndex(len(frame)))


def _require(frame: pd.DataFrame, names: list[str]) -> None:
    if absent := [name for name in names if name not in frame]:
        raise ValueError(f'The data lacks the columns {absent}, which the balancer needs.')
