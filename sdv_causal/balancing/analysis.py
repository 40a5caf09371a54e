"""A study on the user's table: its columns in, and labelled results out."""

import warnings
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from sdv_causal.balancing.designs.averages import Averages, TwoArms
from sdv_causal.balancing.designs.base import Design
from sdv_causal.balancing.designs.doses import Curve
from sdv_causal.balancing.designs.instrument import Compliers
from sdv_causal.balancing.designs.survival import Survival
from sdv_causal.balancing.inference.sample import Sample
from sdv_causal.balancing.inputs.covariates import Covariates
from sdv_causal.balancing.inputs.leakage import refuse_leaks
from sdv_causal.balancing.inputs.question import Question
from sdv_causal.balancing.inputs.request import Request
from sdv_causal.balancing.inputs.treatment import Doses
from sdv_causal.balancing.reporting.diagnostics import Diagnostics
from sdv_causal.balancing.reporting.wording import Population
from sdv_causal.balancing.study import Plan, Study, fit_study
from sdv_causal.balancing.support.gaps import Gap
from sdv_causal.balancing.weights.game import GameSettings
from sdv_causal.encoding.column import ColumnSpec
from sdv_causal.encoding.people import People
from sdv_causal.scm.fit.settings import Settings
from sdv_causal.tables import TableMetadata

Kind = TypeVar('Kind', bound=Design)


@dataclass
class Analysis:
    """A fitted study, with the summaries that only the training rows can give."""

    question: Question
    covariates: Covariates
    study: Study
    seed: int
    diagnostics: Diagnostics
    population: Population

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        table: TableMetadata,
        request: Request,
        game: GameSettings,
        people: People,
        seed: int,
    ) -> tuple['Analysis', np.ndarray]:
        """Return the analysis, and how like its population each row is: infinitely, if a member."""
        question, clusters = Question.read(frame, table, request, people.codes)
        selected = question.select(frame, with_later=True)
        specs = {
            name: ColumnSpec('number' if name in question.numbers else 'category')
            for name in question.covariates
        }
        later = [name for name in selected if name not in specs]
        training = Settings('likelihood', verbose=game.verbose, enable_gpu=False)
        covariates = Covariates.fit(selected, specs, later, people, training, seed)
        everyone = question.to_sample(frame, covariates.encode(selected), clusters.codes)
        sample, columns = everyone.select(everyone.counts > 0), covariates.sources
        design = None
        if question.outcome is not None:
            outcome, design = sample.get_outcome(), _choose_design(question)
            refuse_leaks(sample.covariates[0], columns, sample.arms, outcome, question.outcome)

        plan = Plan(design, question.treatment, columns, request.method, request.trim, game)
        study, overlap = fit_study(sample, plan, np.random.default_rng(seed))
        if isinstance(study, Gap):
            arm, noun = question.treatment.describe(study.arm), question.population_noun
            raise study.explain(question.estimand, noun, arm, trimmed=request.trim)
        if clusters.notice:
            warnings.warn(clusters.notice, stacklevel=2)

        kept, chances = study.find_kept(sample.covariates), overlap.predict(sample.covariates)
        diagnostics = Diagnostics.measure(
            sample, study.get_weights(sample), kept, chances, covariates.labels, question.treatment
        )
        population = Population.count(sample, kept, clusters.noun)
        is_member = everyone.members & study.find_kept(everyone.covariates)
        likeness = np.where(is_member, np.inf, study.get_weights(everyone).mean(axis=0))
        stored = covariates.withhold_levels()
        return cls(question, stored, study, seed, diagnostics, population), likeness

    def get_design(self, kind: type[Kind], method: str) -> Kind:
        """Return the design, if it is of the kind that a method needs."""
        design = self.study.design
        if design is None:
            raise ValueError('Effects need an outcome. Create the balancer with outcome_column.')
        if not isinstance(design, kind):
            raise ValueError(f'{method} does not support {design.noun}. {kind.cure}')
        return design

    def predict_effects(self, frame: pd.DataFrame) -> pd.Series:
        """Return each row's expected effect, from its covariates alone."""
        design, weighting = self.get_design(TwoArms, 'predict_effects'), self.study.weighting
        views = weighting.scaler.standardise(self._encode(frame, with_later=False))[:, None]
        inputs = (
            map(weighting.representation.represent, views) if weighting.representation else views
        )
        effects = np.mean([design.predict_effects(each) for each in inputs], axis=0)
        limit = 1 if design.outcome_model.binary else np.inf
        return pd.Series(effects.clip(-limit, limit), index=frame.index, name='effect')

    def get_weights(self, frame: pd.DataFrame) -> pd.Series:
        """Return each row's weight, averaged over the imputations."""
        weights = self.study.get_weights(self.read(frame, np.arange(len(frame))))
        return pd.Series(weights.mean(axis=0), index=frame.index, name='weight')

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the rows in the space where the game was played."""
        weighting = self.study.weighting
        matrices = self._encode(frame, with_later=self.question.treatment.column in frame)
        scores = weighting.scaler.standardise(matrices[0])
        if weighting.representation is None:
            labels = pd.Index(self.covariates.labels, dtype=object)
            table = pd.DataFrame(scores[:, : len(labels)], frame.index, labels, dtype=float)
            return table.loc[:, labels.notna()]
        treated, rng = self.question.get_arms(frame) == 1, np.random.default_rng(self.seed)
        balanced = weighting.representation.balance(scores, treated, rng)
        return pd.DataFrame(balanced, frame.index, dtype=float).add_prefix('phi_')

    def read(self, frame: pd.DataFrame, clusters: np.ndarray) -> Sample:
        """Return a caller's rows as numbers."""
        return self.question.to_sample(frame, self._encode(frame, with_later=True), clusters)

    def _encode(self, frame: pd.DataFrame, *, with_later: bool) -> np.ndarray:
        return self.covariates.encode(self.question.select(frame, with_later=with_later))


def _choose_design(question: Question) -> type[Design]:
    if question.uptake:
        return Compliers
    if question.ending:
        return Survival
    return Curve if isinstance(question.treatment, Doses) else Averages
