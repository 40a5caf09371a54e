"""What each named column holds, and which columns are adjusted for, once the rows are known."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sdv_causal.balancing.adjustment import Roles
from sdv_causal.balancing.inputs import clusters as grouping
from sdv_causal.balancing.inputs import coding
from sdv_causal.balancing.inputs.clusters import Clusters
from sdv_causal.balancing.inputs.request import Request
from sdv_causal.balancing.inputs.treatment import (
    MIN_ARM_ROWS,
    Arms,
)
from sdv_causal.graph.serialization import get_table_graph
from sdv_causal.tables import TableMetadata, modelled_columns, to_numbers


@dataclass
class Reader:
    """A column, and its level that counts as 1, or ``None`` if it is read as a number."""

    column: str
    level: Any

    def read(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the column as floats."""
        require_columns(frame, [self.column])
        return coding.read_outcome(frame[self.column], self.level)


def require_columns(frame: pd.DataFrame, names: list[str]) -> None:
    """Raise unless the frame has these columns."""
    if absent := [name for name in names if name not in frame]:
        raise ValueError(f'The data lacks the columns {absent}, which the balancer needs.')


def find_uptake(frame: pd.DataFrame, request: Request) -> Reader | None:
    """Return the treatment taken, if an instrument is what is balanced."""
    if request.instrument_column is None:
        return None
    column = frame[str(request.treatment_column)]
    subject = f'Treatment column {column.name!r}'
    levels = coding.get_levels(column, subject)
    if len(levels) > 2 and request.treated_value is None and coding.holds_numbers(column):
        return Reader(column.name, None)
    if len(levels) != 2:
        raise ValueError(
            f'With instrument_column the treatment must be a number or have two levels, and'
            f' {column.name!r} has {coding.show(levels)}.'
        )
    chosen = request.treated_value, subject, 'treated_value', 'is the treatment'
    return Reader(column.name, coding.choose_level(levels, *chosen))


def find_ending(frame: pd.DataFrame, request: Request) -> Reader | None:
    """Return the event column, if the outcome is a time."""
    if (name := request.get_name('event_column')) is None:
        return None
    durations = frame[str(request.outcome_column)]
    if not coding.holds_numbers(durations) or (to_numbers(durations, {}) < 0).any():
        raise ValueError(
            f'With event_column, the outcome {durations.name!r} must be a time of 0 or more, such'
            ' as days since entry.'
        )
    subject = f'Event column {name!r}'
    levels = coding.get_levels(frame[name].dropna(), subject)
    if len(levels) > 2:
        raise ValueError(
            f'{subject} has the levels {coding.show(levels)}, and competing events are not'
            ' supported. Give it two levels: the event, and censoring.'
        )
    chosen = 1 if request.outcome_value is None and levels == [1] else request.outcome_value
    return Reader(
        name, coding.choose_level(levels, chosen, subject, 'outcome_value', 'is the event')
    )


def validate_follow_up(
    outcome: pd.Series, treatment: Arms, arms: np.ndarray, request: Request
) -> None:
    """Raise unless each arm has outcomes enough."""
    if outcome.hasnans:
        request.require_weights(f'missing outcomes, as in {outcome.name!r}')
    for arm, count in enumerate(np.bincount(arms, outcome.notna())):
        if count < MIN_ARM_ROWS:
            raise ValueError(
                f'Outcome column {outcome.name!r} is known in only {count:.0f} rows with'
                f' {treatment.describe(arm)}. Each arm needs {MIN_ARM_ROWS}.'
            )


def choose_estimand(treatment: Arms, request: Request) -> str:
    """With more than two arms nobody is "the treated", unless ``treated_value`` says who."""
    if request.instrument_column is not None:
        return 'LATE'
    if (len(treatment.levels) > 2 or treatment.treated is None) and request.estimand == 'ATC':
        raise ValueError(
            f"estimand='ATC' needs two arms, and {treatment.column!r} has more. For the effects on"
            " one arm's rows, pass that arm as treated_value, with estimand='ATT'."
        )
    return 'ATE' if treatment.treated is None else request.estimand


def choose_covariates(
    frame: pd.DataFrame,
    table: TableMetadata,
    request: Request,
    roles: Roles,
    arms: np.ndarray,
    clusters: Clusters,
) -> list[str]:
    """Add the groups that SDV took for ids or PII, and drop one that is no basis for comparing."""
    if request.covariate_columns is not None:
        return roles.covariates
    modelled = modelled_columns(table)
    groups = [
        name
        for name in frame
        if name in table['columns'] and name not in modelled
        if grouping.can_adjust_for(frame[name], arms)
    ]
    has_graph = get_table_graph(table) is not None
    if outside := [n for n in (*roles.outside, *groups * has_graph) if n != clusters.column]:
        warnings.warn(
            f'The causal graph does not hold {outside}, so these are not adjusted for. If one may'
            ' confound the effect, add it to the graph or to covariate_columns.',
            stacklevel=2,
        )
    chosen = {*roles.covariates, *groups * (not has_graph)}
    if clusters.column in chosen and not grouping.can_adjust_for(frame[clusters.column], arms):
        chosen.remove(clusters.column)
    return [name for name in table['columns'] if name in chosen]
