"""A study on the user's table: its columns in, and labelled results out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sdv_causal.balancing.effects import (
    POPULATION_NAMES,
    EffectEstimate,
    Estimate,
    get_population,
    summarise,
)
from sdv_causal.balancing.inputs.covariates import Covariates
from sdv_causal.balancing.inputs.question import Question
from sdv_causal.balancing.overlap import LEAST_CHANCE
from sdv_causal.balancing.reporting import diagnostics
from sdv_causal.balancing.study import Study, StudySettings
from sdv_causal.encoding.column import ColumnSpec
from sdv_causal.scm.settings import Settings


@dataclass
class Analysis:
    """A fitted study, with the summaries that only the training rows can give."""

    question: Question
    covariates: Covariates
    study: Study
    seed: int
    balance: dict[str, Any]
    weight_summary: dict[str, Any]
    overlap: np.ndarray
    population_size: int
    num_trimmed: int

    @classmethod
    def fit(
        cls, frame: pd.DataFrame, question: Question, settings: StudySettings, seed: int
    ) -> tuple['Analysis', np.ndarray]:
        """Return the analysis, and the mask of the rows whose population it describes."""
        table = question.select(frame, with_later=True)
        specs = {
            name: ColumnSpec('number' if name in question.numbers else 'category')
            for name in question.covariates
        }
        later = [name for name in table if name not in specs]
        training = Settings('likelihood', verbose=settings.game.verbose, enable_gpu=False)
        covariates = Covariates.fit(table, specs, later, training, seed)
        matrices, treated = covariates.encode(table), question.get_treated(frame)
        outcome = None if question.outcome is None else table[question.outcome].to_numpy()
        rng = np.random.default_rng(seed)
        study = Study.fit(matrices, treated, outcome, covariates.sources, settings, rng)

        weights, estimand = study.get_weights(matrices, treated), settings.estimand
        balance = diagnostics.tabulate_balance(
            matrices, covariates.labels, treated, weights, estimand
        )
        chance = (study.trimmer or study.propensity).predict(matrices).mean(axis=0)
        everyone, kept = get_population(treated, estimand), study.find_kept(matrices)
        analysis = cls(
            question,
            covariates,
            study,
            seed,
            balance.to_dict('tight'),
            diagnostics.summarise_weights(weights.mean(axis=0), treated).to_dict('tight'),
            diagnostics.count_overlap(chance, treated, weights.mean(axis=0)),
            population_size=int(everyone.sum()),
            num_trimmed=int((everyone & ~kept).sum()),
        )
        return analysis, everyone & kept

    def get_estimate(self) -> Estimate:
        """Return the estimate, which only a study with an outcome has."""
        if self.study.estimate is None:
            raise ValueError('Effects need an outcome. Create the balancer with outcome_column.')
        return self.study.estimate

    def describe_effect(self) -> EffectEstimate:
        """Return the average effect, with what it is an effect of."""
        question, estimand = self.question, self.study.estimand
        control, treated = question.arms
        outcome = question.outcome
        if question.event is not None:
            outcome = f'the chance that {outcome} = {question.event}'
        everyone = f'{self.population_size:,} {POPULATION_NAMES[estimand]}'
        population = f'all {everyone}'
        if self.num_trimmed:
            population = (
                f'the {self.population_size - self.num_trimmed:,} of {everyone} that overlap: rows'
                f' like those with under a {LEAST_CHANCE:.0%} chance of the other arm were trimmed'
            )
        return EffectEstimate(
            estimand=estimand,
            **summarise(self.get_estimate()),
            contrast=f'{question.treatment} = {treated} against {control}, on {outcome}',
            population=population,
            num_trimmed=self.num_trimmed,
            adjusted_for=list(question.covariates),
            not_adjusted_for=list(question.unused),
        )

    def predict_effects(self, frame: pd.DataFrame) -> pd.Series:
        """Return each row's expected effect, from its covariates alone."""
        self.get_estimate()
        effects = self.study.predict_effects(self._encode(frame, with_later=False))
        return pd.Series(effects, index=frame.index, name='effect')

    def get_weights(self, frame: pd.DataFrame) -> pd.Series:
        """Return each row's weight, averaged over the imputations."""
        matrices = self._encode(frame, with_later=True)
        weights = self.study.get_weights(matrices, self.question.get_treated(frame))
        return pd.Series(weights.mean(axis=0), index=frame.index, name='weight')

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the rows in the space where the game was played."""
        representation = self.study.representation
        matrices = self._encode(frame, with_later=self.question.treatment in frame)
        scores = self.study.propensity.scaler.standardise(matrices[0])
        if representation is None:
            labels = self.covariates.labels
            return pd.DataFrame(scores[:, : len(labels)], frame.index, labels, dtype=float)
        treated, rng = self.question.get_treated(frame), np.random.default_rng(self.seed)
        balanced = representation.balance(scores, treated, rng)
        return pd.DataFrame(balanced, frame.index, dtype=float).add_prefix('phi_')

    def _encode(self, frame: pd.DataFrame, *, with_later: bool) -> np.ndarray:
        return self.covariates.encode(self.question.select(frame, with_later=with_later))
