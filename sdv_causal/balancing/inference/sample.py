"""A study's rows as numbers, before and after balancing. Neither is ever saved."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sdv_causal.balancing.inference.means import Means, pool
from sdv_causal.balancing.inference.robust import Range, Terms, estimate_means
from sdv_causal.balancing.learners.regression import Regression, assign_folds
from sdv_causal.balancing.learners.scaling import Scaler

_MOSTLY = 0.8
_FEW_ASSIGNMENTS = 60


@dataclass
class Sample:
    """The rows of a study.

    Attributes:
        covariates: ``[imputations, rows, columns]``, with one imputation if none is missing.
        arms: Each row's arm, numbered from 0.
        num_arms: How many arms the study has.
        members: Whether each row belongs to the estimand's population.
        counts: How many people each row stands for, about 1 on average.
        clusters: Each row's independent unit.
        outcome: Each row's outcome, NaN where it is missing.
        extra: The one further column that some designs read: a dose, an event or an uptake.
    """

    covariates: np.ndarray
    arms: np.ndarray
    num_arms: int
    members: np.ndarray
    counts: np.ndarray
    clusters: np.ndarray
    outcome: np.ndarray | None = None
    extra: np.ndarray | None = None

    def select(self, mask: np.ndarray) -> 'Sample':
        """Return some of the rows."""
        if mask.all():
            return self
        names = ('arms', 'members', 'counts', 'clusters', 'outcome', 'extra')
        fields = {n: getattr(self, n)[mask] for n in names if getattr(self, n) is not None}
        fields['clusters'] = np.unique(fields['clusters'], return_inverse=True)[1]
        return replace(self, covariates=self.covariates[:, mask], **fields)

    def get_outcome(self) -> np.ndarray:
        """Return the outcome, which a design needs."""
        assert self.outcome is not None
        return self.outcome

    def get_extra(self) -> np.ndarray:
        """Return the further column, which some designs need."""
        assert self.extra is not None
        return self.extra

    @property
    def observed(self) -> np.ndarray:
        """Whether each row has its outcome."""
        return np.ones(len(self.arms), bool) if self.outcome is None else ~np.isnan(self.outcome)

    @cached_property
    def sources(self) -> np.ndarray:
        """``[arms, rows]``: the rows that speak for each arm."""
        return (self.arms == np.arange(self.num_arms)[:, None]) & self.observed

    @property
    def weighted_arms(self) -> list[int]:
        """The arms whose rows are not already the population."""
        return [arm for arm, rows in enumerate(self.sources) if (rows != self.members).any()]

    @property
    def population(self) -> np.ndarray:
        """Each row's share of the estimand's population."""
        return self.members * self.counts / (self.members @ self.counts)

    @cached_property
    def assignments(self) -> np.ndarray:
        """Flag one row for each assignment: a cluster's first, if whole clusters were assigned."""
        _, firsts = np.unique(self.clusters * self.num_arms + self.arms, return_index=True)
        is_nested = len(np.unique(self.clusters)) > _MOSTLY * len(firsts)
        return np.isin(np.arange(len(self.arms)), firsts) | (not is_nested)

    @property
    def has_few_assignments(self) -> bool:
        """Whether the treatment went to whole clusters, and to too few to learn a shape from."""
        return bool(self.assignments.sum() < min(_FEW_ASSIGNMENTS, len(self.arms)))

    @cached_property
    def cluster_traits(self) -> np.ndarray:
        """Flag the columns by which a flexible model would learn those few clusters by heart."""
        if not self.has_few_assignments:
            return np.zeros(max(self.covariates.shape[2], 1), dtype=bool)
        _, firsts = np.unique(self.clusters, return_index=True)
        values = self.covariates[0]
        return np.resize((values == values[firsts[self.clusters]]).all(axis=0), len(values.T) or 1)

    def assign_folds(self, rng: np.random.Generator) -> np.ndarray:
        """Deal whole clusters into folds."""
        _, firsts = np.unique(self.clusters, return_index=True)
        return assign_folds(self.arms[firsts], rng)[self.clusters]


@dataclass
class Balanced:
    """Rows with the scales of their covariates, ``[imputations, rows]`` of weights, and folds."""

    sample: Sample
    scaler: Scaler
    weights: np.ndarray
    folds: np.ndarray

    @cached_property
    def scores(self) -> np.ndarray:
        """The standardised covariates. Means rest on these, which no lossy Phi can confound."""
        return self.scaler.standardise(self.sample.covariates)

    def cross_fit(
        self, target: np.ndarray, rng: np.random.Generator
    ) -> tuple[Regression, np.ndarray]:
        """Return a model of ``target``, and its held-out ``[imputations, rows, arms]``."""
        scores = self.scores * ~self.sample.cluster_traits
        model = Regression.fit(scores, self.sample.arms, target, self.folds, rng)
        return model, np.stack([model.predict_held_out(x[None], self.folds) for x in self.scores])

    def get_terms(self, target: np.ndarray, predictions: np.ndarray) -> Iterator[Terms]:
        """Yield, for each imputation, the terms of the population's mean ``target`` in each arm."""
        sample = self.sample
        targets = np.broadcast_to(target, self.weights.shape)
        for values, predicted, weights in zip(targets, predictions, self.weights, strict=True):
            own = predicted[np.arange(len(values)), sample.arms]
            residuals = np.where(sample.observed, values - own, 0)
            shares = sample.sources.T * weights[:, None] / (sample.sources @ weights)
            yield Terms(
                *np.broadcast_arrays(
                    predicted, sample.population[:, None], residuals[:, None], shares
                )
            )

    def average(self, outcome: Range, *parts: Iterator[Terms]) -> Means:
        """Estimate the means of all the ``parts`` together, and pool the imputations."""
        joined = (Terms.join(list(terms)) for terms in zip(*parts, strict=True))
        return pool([estimate_means(terms, self.sample.clusters, outcome) for terms in joined])
