"""One balanced study, on numeric matrices: overlap, the game, the outcome model and the effect.

Covariates come as ``[imputations, rows, columns]``, with one imputation if none is missing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from sdv_causal.balancing.effects import (
    POPULATION_ARMS,
    WEIGHTED_ARMS,
    Estimand,
    Estimate,
    estimate_doubly_robust,
    get_population,
    pool,
)
from sdv_causal.balancing.learners.heterogeneity import Heterogeneity
from sdv_causal.balancing.learners.regression import Regression, assign_folds
from sdv_causal.balancing.overlap import LEAST_CHANCE, Propensity
from sdv_causal.balancing.weights.game import GameSettings
from sdv_causal.balancing.weights.representation import Representation
from sdv_causal.balancing.weights.tilting import Tilt
from sdv_causal.balancing.weights.weighting import WeightGenerator

Method = Literal['weights', 'representation']
MIN_ARM_ROWS = 5
_TOLERATED_SMD = 0.09


@dataclass(frozen=True)
class StudySettings:
    """What is estimated, and how."""

    estimand: Estimand = 'ATT'
    method: Method = 'weights'
    trim: bool = False
    game: GameSettings = GameSettings()

    def __post_init__(self) -> None:
        choices = {
            'estimand': get_args(Estimand),
            'method': get_args(Method),
            'trim': (False, True),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f'{name} is {getattr(self, name)!r}; choose from {allowed}.')


@dataclass
class Study:
    """The fitted functions and figures of a study. It holds no rows."""

    estimand: str
    trimmer: Propensity | None
    propensity: Propensity
    generator: WeightGenerator | None
    representation: Representation | None
    history: np.ndarray
    tilts: list[list[Tilt]]
    outcome_model: Regression | None = None
    estimate: Estimate | None = None
    heterogeneity: Heterogeneity | None = None

    @classmethod
    def fit(
        cls,
        covariates: np.ndarray,
        treated: np.ndarray,
        outcome: np.ndarray | None,
        columns: Sequence[str],
        settings: StudySettings,
        rng: np.random.Generator,
    ) -> 'Study':
        """Balance the arms and, given an outcome, estimate the effect.

        Args:
            covariates: ``[imputations, rows, columns]``.
            treated: Each row's arm, as booleans.
            outcome: Each row's outcome, or ``None``.
            columns: The table's column behind each covariate, for messages.
            settings: What is estimated, and how.
            rng: The source of randomness.
        """
        estimand = settings.estimand
        propensity, trimmer = Propensity.fit(covariates, treated, rng), None
        kept = propensity.find_supported(covariates, estimand) if settings.trim else None
        if kept is not None and not kept.all():
            if np.bincount(treated[kept], minlength=2).min() < MIN_ARM_ROWS:
                propensity.validate_overlap(covariates, treated, estimand, columns, trimmed=True)
            else:
                covariates, treated = covariates[:, kept], treated[kept]
                outcome = None if outcome is None else outcome[kept]
                propensity, trimmer = Propensity.fit(covariates, treated, rng), propensity
        propensity.validate_overlap(covariates, treated, estimand, columns, trimmed=settings.trim)

        scores, folds = propensity.scaler.standardise(covariates), assign_folds(treated, rng)
        generator = representation = None
        if settings.method == 'weights':
            features = np.vstack(list(propensity.scaler.add_ranks(scores)))
            arms = np.tile(treated, len(scores))
            sources = np.stack([arms == arm for arm in WEIGHTED_ARMS[estimand]])
            target = get_population(arms, estimand)
            generator, history = WeightGenerator.fit(features, sources, target, settings.game, rng)
        else:
            representation, history = Representation.fit(
                scores, treated, outcome, folds, settings.game, rng
            )

        study = cls(estimand, trimmer, propensity, generator, representation, history, tilts=[])
        study._fit_tilts(covariates, treated)
        if outcome is not None:
            study._fit_effect(covariates, treated, outcome, folds, rng)
        return study

    def find_kept(self, covariates: np.ndarray) -> np.ndarray:
        """Return the mask of the rows that trimming leaves."""
        if self.trimmer is None:
            return np.ones(covariates.shape[1], dtype=bool)
        return self.trimmer.find_supported(covariates, self.estimand)

    def get_weights(self, covariates: np.ndarray, treated: np.ndarray) -> np.ndarray:
        """Return ``[imputations, rows]``. Trimmed rows get 0, and an unweighted arm's rows 1."""
        return self._weigh(covariates, treated) * self.find_kept(covariates)

    def predict_effects(self, covariates: np.ndarray) -> np.ndarray:
        """Return each row's expected effect, averaged over the imputations."""
        if self.outcome_model is None:
            raise ValueError('The study was fitted without an outcome.')
        effects = np.empty(covariates.shape[:2])
        for view, row in zip(covariates, effects, strict=True):
            inputs = self._get_inputs(view[None])
            row[:] = np.diff(self.outcome_model.predict(inputs))[:, 0]
            if self.heterogeneity:
                row[:] = self.heterogeneity.predict(inputs[0], row)
        limit = 1 if self.outcome_model.binary else np.inf
        return effects.mean(axis=0).clip(-limit, limit)

    def _get_inputs(self, covariates: np.ndarray) -> np.ndarray:
        scores = self.propensity.scaler.standardise(covariates)
        return self.representation.represent(scores) if self.representation else scores

    def _get_log_weights(self, covariates: np.ndarray) -> np.ndarray:
        """Return ``[weighted arms, rows]`` of one imputation, before the tilt."""
        scaler = self.propensity.scaler
        if self.generator:
            return self.generator.get_log_weights(scaler.add_ranks(scaler.standardise(covariates)))
        # A lossy Phi could hide a confounder, so these come from the original covariates.
        chance = np.clip(self.propensity.predict(covariates[None])[0], 1e-6, 1 - 1e-6)
        chances = np.stack([1 - chance, chance])
        in_population = chances[np.array(POPULATION_ARMS[self.estimand]) * 1].sum(axis=0)
        in_arm = chances[np.array(WEIGHTED_ARMS[self.estimand]) * 1]
        return np.log(np.minimum(in_population / in_arm, 1 / LEAST_CHANCE))

    def _fit_tilts(self, covariates: np.ndarray, treated: np.ndarray) -> None:
        population = get_population(treated, self.estimand)
        for view in covariates:
            scores = self.propensity.scaler.standardise(view)
            games = zip(WEIGHTED_ARMS[self.estimand], self._get_log_weights(view), strict=True)
            self.tilts.append([])
            for arm, logs in games:
                rows = treated == arm
                # The arms share the tolerance as they share the gap before weighting.
                tolerance = _TOLERATED_SMD * (1 - rows[population].mean())
                self.tilts[-1].append(
                    Tilt.fit(scores[rows], logs[rows], scores[population], tolerance)
                )

    def _weigh(self, covariates: np.ndarray, treated: np.ndarray) -> np.ndarray:
        covariates = np.broadcast_to(covariates, (len(self.tilts), *covariates.shape[1:]))
        weights = np.ones(covariates.shape[:2])
        for view, tilts, row in zip(covariates, self.tilts, weights, strict=True):
            scores, log_weights = (
                self.propensity.scaler.standardise(view),
                self._get_log_weights(view),
            )
            for arm, tilt, logs in zip(
                WEIGHTED_ARMS[self.estimand], tilts, log_weights, strict=True
            ):
                row[treated == arm] = tilt.weigh(scores[treated == arm], logs[treated == arm])
        return weights

    def _fit_effect(
        self,
        covariates: np.ndarray,
        treated: np.ndarray,
        outcome: np.ndarray,
        folds: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        # The average rests on the original covariates, where no lossy Phi can confound it.
        standardise = self.propensity.scaler.standardise
        model = Regression.fit(standardise(covariates), treated, outcome, folds, rng)
        population = get_population(treated, self.estimand)
        held_out = [model.predict_held_out(standardise(x[None]), folds) for x in covariates]
        estimates = [
            estimate_doubly_robust(outcome, treated, population, predictions, weights)
            for predictions, weights in zip(held_out, self._weigh(covariates, treated), strict=True)
        ]
        self.estimate = pool(estimates)
        if self.representation:  # The paper's prediction step reads Phi alone.
            phi = self._get_inputs(covariates)
            self.outcome_model = Regression.fit(phi, treated, outcome, folds, rng)
            return
        scores, chance = standardise(covariates[0]), self.propensity.predict(covariates[:1])[0]
        self.outcome_model = model
        self.heterogeneity = Heterogeneity.fit(scores, treated, outcome, held_out[0], chance, rng)
