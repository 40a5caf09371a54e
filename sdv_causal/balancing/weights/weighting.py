"""The weights that make each arm resemble the population: a game's, finished by a tilt."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sdv_causal.balancing.inference.sample import Sample
from sdv_causal.balancing.learners.scaling import Scaler
from sdv_causal.balancing.support.propensity import LEAST_CHANCE, Propensity
from sdv_causal.balancing.weights.game import GameSettings
from sdv_causal.balancing.weights.generator import WeightGenerator
from sdv_causal.balancing.weights.representation import Representation
from sdv_causal.balancing.weights.tilting import EntropyWeights, Layout

Method = Literal['weights', 'representation']
_TOLERATED_SMD = 0.09


@dataclass
class Weighting:
    """The fitted game, and ``[imputations][weighted arms]`` of tilts.

    A lossy Phi could hide a confounder, so a representation's weights come from ``propensity``.
    """

    scaler: Scaler
    arms: list[int]
    history: np.ndarray
    tilts: list[list[EntropyWeights]]
    generator: WeightGenerator | None = None
    representation: Representation | None = None
    propensity: Propensity | None = None

    @classmethod
    def fit(
        cls,
        sample: Sample,
        propensity: Propensity | None,
        folds: np.ndarray,
        settings: GameSettings,
        rng: np.random.Generator,
    ) -> 'Weighting':
        """Play the game over weights or, given a ``propensity``, over a representation."""
        scaler, arms = Scaler.fit(np.vstack(list(sample.covariates))), sample.weighted_arms
        scores = scaler.standardise(sample.covariates)
        if propensity:
            representation, history = Representation.fit(
                scores, sample.arms == 1, sample.outcome, folds, settings, rng
            )
            weighting = cls(scaler, arms, history, [], None, representation, propensity)
        else:
            generator, history = WeightGenerator.fit(
                np.vstack(list(scaler.add_ranks(scores))),
                np.tile(sample.sources[arms] * sample.counts, len(scores)),
                np.tile(sample.members * sample.counts, len(scores)),
                len(scores) * (sample.sources[arms] & sample.assignments).sum(axis=1).clip(1),
                settings,
                rng,
            )
            weighting = cls(scaler, arms, history, [], generator)
        for view, standardised in zip(sample.covariates, scores, strict=True):
            games = zip(arms, weighting._get_log_weights(view), strict=True)
            weighting.tilts.append([_fit_tilt(sample, standardised, *game) for game in games])
        return weighting

    def weigh(self, sample: Sample) -> np.ndarray:
        """Return ``[imputations, rows]``. A row with no outcome gets 0."""
        shape = (len(self.tilts), *sample.covariates.shape[1:])
        weights = np.ones(shape[:2])
        views = np.broadcast_to(sample.covariates, shape)
        for view, tilts, row in zip(views, self.tilts, weights, strict=True):
            scores = self.scaler.standardise(view)
            for arm, tilt, logs in zip(self.arms, tilts, self._get_log_weights(view), strict=True):
                rows = sample.arms == arm
                row[rows] = tilt.weigh(scores[rows], logs[rows])
        return weights * sample.counts * sample.observed

    def _get_log_weights(self, covariates: np.ndarray) -> np.ndarray:
        """Return ``[weighted arms, rows]`` of one imputation, before the tilt."""
        if self.propensity:
            chance = np.clip(self.propensity.predict(covariates[None]), 1e-6, 1 - 1e-6)
            own = np.stack([1 - chance, chance])[self.arms]
            in_population = 1 if len(self.arms) == 2 else 1 - own
            return np.log(np.minimum(in_population / own, 1 / LEAST_CHANCE))
        assert self.generator
        scores = self.scaler.standardise(covariates)
        return self.generator.get_log_weights(self.scaler.add_ranks(scores))


def rebalance(sample: Sample, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Tilt weights in place, until the arms match a part or a reweighting of their population."""
    for view, row in zip(scores, weights, strict=True):
        logs = np.log(row / sample.counts + 1e-300)
        for arm in sample.weighted_arms:
            own, tilt = sample.sources[arm], _fit_tilt(sample, view, arm, logs)
            row[own] = tilt.weigh(view[own], logs[own]) * sample.counts[own]
    return weights


def _fit_tilt(
    sample: Sample, scores: np.ndarray, arm: int, log_weights: np.ndarray
) -> EntropyWeights:
    """Return the tilt that gives one arm the population's means."""
    rows, members = sample.sources[arm], sample.members
    # The arms share the tolerance as they share the gap before weighting.
    tolerance = _TOLERATED_SMD * (1 - rows[members].mean())
    units = sample.clusters[rows] if sample.has_few_assignments else np.arange(rows.sum())
    layout = Layout(sample.counts[rows], sample.counts[members], units, sample.cluster_traits)
    return EntropyWeights.fit(scores[rows], log_weights[rows], scores[members], tolerance, layout)
