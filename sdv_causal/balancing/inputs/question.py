"""Which columns and levels a study is about, and how to read them from a table."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sdv_causal.balancing.adjustment import Roles
from sdv_causal.balancing.inference.sample import Sample
from sdv_causal.balancing.inputs import clusters as grouping
from sdv_causal.balancing.inputs import coding
from sdv_causal.balancing.inputs.clusters import Clusters
from sdv_causal.balancing.inputs.request import Request
from sdv_causal.balancing.inputs.treatment import MIN_ARM_ROWS, Arms, find_treatment
from sdv_causal.graph.serialization import get_table_graph
from sdv_causal.tables import TableMetadata, modelled_columns, to_numbers


@dataclass
class Question:
    """The columns of a study. ``event`` is the outcome's level that counts as 1, if it has one."""

    treatment: Arms
    estimand: str
    outcome: str | None
    event: Any
    covariates: list[str]
    numbers: dict[str, dict[str, Any]]  # the metadata of the covariates that are read as numbers
    unused: list[str]
    weight: str | None = None
    weight_unit: float = 1.0

    @classmethod
    def read(
        cls, frame: pd.DataFrame, table: TableMetadata, request: Request
    ) -> tuple['Question', Clusters]:
        """Check the columns, find their levels, and tell which rows are independent."""
        roles, columns = request.assign_roles(table), table['columns']
        require_columns(frame, roles.covariates)
        sdtype = columns[roles.treatment]['sdtype']
        treatment = find_treatment(frame[roles.treatment], sdtype, request.treated_value)
        outcome, event, arms = roles.outcome, None, treatment.read(frame[roles.treatment])
        if outcome is not None:
            sdtype = columns[outcome]['sdtype']
            event = coding.find_event(frame[outcome], sdtype, request.outcome_value)
            _validate_follow_up(frame[outcome], treatment, arms, request)
        if len(treatment.levels) > 2:
            request.require_weights('more than two arms')

        weight = request.get_name('weight_column')
        named = [roles.treatment, outcome, weight]
        clusters = grouping.find_clusters(frame, table, request, roles.covariates)
        if request.cluster_column is None:
            others = frame.drop(columns=named, errors='ignore')
            grouping.refuse_hidden_clusters(others, arms, clusters)
        names = [treatment.describe(arm) for arm in range(len(treatment.levels))]
        grouping.validate_clusters(clusters, arms, names)

        covariates = _choose_covariates(frame, table, request, roles, arms, clusters)
        kinds = modelled_columns(table)
        # SDV detects small counts, such as years of school, as ordinal.
        numbers = {
            name: {key: columns[name].get(key) for key in ('sdtype', 'datetime_format')}
            for name in covariates
            if kinds.get(name) == 'number'
            or (columns[name]['sdtype'] == 'ordinal' and coding.holds_numbers(frame[name]))
            if name != clusters.column
        }
        unused = [name for name in columns if name not in (*named, *covariates)]
        estimand = _choose_estimand(treatment, request)
        question = cls(treatment, estimand, outcome, event, covariates, numbers, unused, weight)
        question.weight_unit = float(question._read_counts(frame).mean())
        return question, clusters

    @property
    def population_arms(self) -> list[int]:
        """The arms that make up the estimand's population."""
        everyone = list(range(len(self.treatment.levels)))
        return {'ATT': [self.treatment.treated or 0], 'ATC': [0]}.get(self.estimand, everyone)

    @property
    def population_noun(self) -> str:
        """The population's rows, in words."""
        if self.estimand == 'ATT' and len(self.treatment.levels) > 2:
            return f'rows with {self.treatment.describe(self.population_arms[0])}'
        return {'ATT': 'treated rows', 'ATC': 'control rows'}.get(self.estimand, 'rows')

    @property
    def outcome_noun(self) -> str:
        """The outcome, in words."""
        if self.event is None:
            return str(self.outcome)
        return f'the chance that {self.outcome} = {self.event}'

    def get_arms(self, frame: pd.DataFrame) -> np.ndarray:
        """Return each row's arm."""
        require_columns(frame, [self.treatment.column])
        return self.treatment.read(frame[self.treatment.column])

    def select(self, frame: pd.DataFrame, *, with_later: bool) -> pd.DataFrame:
        """Return the covariates and, if asked, the arm and any outcome as floats."""
        require_columns(frame, self.covariates)
        columns = {name: frame[name].array for name in self.covariates}
        columns |= {name: to_numbers(frame[name], entry) for name, entry in self.numbers.items()}
        if with_later:
            columns[self.treatment.column] = self.get_arms(frame) * 1.0
            if self.outcome is not None and self.outcome in frame:
                columns[self.outcome] = coding.read_outcome(frame[self.outcome], self.event)
        return pd.DataFrame(columns, index=pd.RangeIndex(len(frame)))

    def to_sample(
        self, frame: pd.DataFrame, covariates: np.ndarray, clusters: np.ndarray
    ) -> Sample:
        """Return the rows as numbers, given their encoded covariates."""
        arms, outcome = self.get_arms(frame), None
        if self.outcome is not None and self.outcome in frame:
            outcome = coding.read_outcome(frame[self.outcome], self.event)
        members, counts = np.isin(arms, self.population_arms), self._read_counts(frame)
        num_arms = len(self.treatment.levels)
        return Sample(covariates, arms, num_arms, members, counts, clusters, outcome)

    def _read_counts(self, frame: pd.DataFrame) -> np.ndarray:
        if self.weight is None:
            return np.ones(len(frame))
        require_columns(frame, [self.weight])
        subject = f'Weight column {self.weight!r}'
        coding.require_complete(frame[self.weight], subject)
        weights = to_numbers(frame[self.weight], {})
        if weights.min(initial=0) < 0 or (len(weights) and not weights.any()):
            raise ValueError(f'{subject} must hold weights of 0 or more, and some above 0.')
        return weights / self.weight_unit


def require_columns(frame: pd.DataFrame, names: list[str]) -> None:
    """Raise unless the frame has these columns."""
    if absent := [name for name in names if name not in frame]:
        raise ValueError(f'The data lacks the columns {absent}, which the balancer needs.')


def _validate_follow_up(
    outcome: pd.Series, treatment: Arms, arms: np.ndarray, request: Request
) -> None:
    if outcome.hasnans:
        request.require_weights(f'missing outcomes, as in {outcome.name!r}')
    for arm, count in enumerate(np.bincount(arms, outcome.notna())):
        if count < MIN_ARM_ROWS:
            raise ValueError(
                f'Outcome column {outcome.name!r} is known in only {count:.0f} rows with'
                f' {treatment.describe(arm)}. Each arm needs {MIN_ARM_ROWS}.'
            )


def _choose_estimand(treatment: Arms, request: Request) -> str:
    """With more than two arms nobody is "the treated", unless ``treated_value`` says who."""
    if len(treatment.levels) > 2 and request.estimand == 'ATC':
        raise ValueError(
            f"estimand='ATC' needs two arms, and {treatment.column!r} has more. For the effects on"
            " one arm's rows, pass that arm as treated_value, with estimand='ATT'."
        )
    return 'ATE' if treatment.treated is None else request.estimand


def _choose_covariates(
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
