"""Which columns and levels a study is about, and how to read them from a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sdv_causal.balancing.inference.sample import Sample
from sdv_causal.balancing.inputs import clusters as grouping
from sdv_causal.balancing.inputs import coding
from sdv_causal.balancing.inputs.clusters import Clusters
from sdv_causal.balancing.inputs.request import Request
from sdv_causal.balancing.inputs.roles import (
    Reader,
    choose_covariates,
    choose_estimand,
    find_ending,
    find_uptake,
    require_columns,
    validate_follow_up,
)
from sdv_causal.balancing.inputs.treatment import (
    Arms,
    Doses,
    find_instrument,
    find_treatment,
)
from sdv_causal.tables import TableMetadata, modelled_columns, to_numbers


@dataclass
class Question:
    """The columns of a study. ``event`` is the outcome's level that counts as 1, if it has one.

    With an instrument, the ``treatment`` that is balanced is the instrument, and ``uptake`` is the
    treatment taken. With a time to an event, ``ending`` says whether the event happened.
    """

    treatment: Arms
    estimand: str
    outcome: str | None
    event: Any
    covariates: list[str]
    numbers: dict[str, dict[str, Any]]  # the metadata of the covariates that are read as numbers
    unused: list[str]
    weight: str | None = None
    weight_unit: float = 1.0
    uptake: Reader | None = None
    ending: Reader | None = None

    @classmethod
    def read(
        cls,
        frame: pd.DataFrame,
        table: TableMetadata,
        request: Request,
        subjects: np.ndarray | None,
    ) -> tuple['Question', Clusters]:
        """Check the columns, find their levels, and tell which rows are independent."""
        roles, columns = request.assign_roles(table), table['columns']
        require_columns(frame, roles.covariates)
        sdtype = columns[roles.treatment]['sdtype']
        uptake, ending = find_uptake(frame, request), find_ending(frame, request)
        if uptake:
            treatment = find_instrument(frame[roles.treatment])
        else:
            treatment = find_treatment(frame[roles.treatment], sdtype, request.treated_value)
        outcome, event, arms = roles.outcome, None, treatment.read(frame[roles.treatment])
        if outcome is not None:
            sdtype = columns[outcome]['sdtype']
            event = coding.find_event(
                frame[outcome], sdtype, None if ending else request.outcome_value
            )
            validate_follow_up(frame[outcome], treatment, arms, request)
        if isinstance(treatment, Doses) or len(treatment.levels) > 2:
            request.require_weights('more than two arms, or a dose')
        if isinstance(treatment, Doses) and ending:
            raise ValueError(
                f'event_column does not support a dose. Cut {roles.treatment!r} into levels.'
            )

        weight = request.get_name('weight_column')
        named = request.measured_columns
        clusters = grouping.find_clusters(frame, request, subjects, roles.covariates)
        if request.cluster_column is None:
            others = frame.drop(columns=named)
            grouping.refuse_hidden_clusters(others, arms, clusters)
        names = [treatment.describe(arm) for arm in range(len(treatment.levels))]
        grouping.validate_clusters(clusters, arms, names)

        covariates = choose_covariates(frame, table, request, roles, arms, clusters)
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
        estimand = choose_estimand(treatment, request)
        question = cls(treatment, estimand, outcome, event, covariates, numbers, unused, weight)
        question.uptake, question.ending = uptake, ending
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
            for reader in filter(None, (self.uptake, self.ending)):
                if reader.column in frame:
                    columns[reader.column] = reader.read(frame)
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
        extra = None
        if isinstance(self.treatment, Doses):
            extra = to_numbers(frame[self.treatment.column], {})
        elif (reader := self.uptake or self.ending) and outcome is not None:
            extra = reader.read(frame)
            outcome = np.where(np.isnan(extra), np.nan, outcome)
        return Sample(covariates, arms, num_arms, members, counts, clusters, outcome, extra)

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
