"""The plain design: mean outcomes in two or more arms and, for two, each row's effect."""

from dataclasses import dataclass

import numpy as np

from sdv_causal.balancing.designs.base import Design, Setting, measure_error
from sdv_causal.balancing.designs.sensitivity import Exposure
from sdv_causal.balancing.inference.means import Scale
from sdv_causal.balancing.inference.robust import Range
from sdv_causal.balancing.learners.heterogeneity import Heterogeneity
from sdv_causal.balancing.learners.regression import Regression
from sdv_causal.balancing.support.gaps import Prognosis


@dataclass
class Averages(Design):
    """Mean outcomes in more than two arms."""

    noun = 'more than two arms'

    @classmethod
    def fit(cls, setting: Setting, rng: np.random.Generator) -> tuple[Design, Prognosis]:
        rows, outcome = setting.rows, setting.rows.sample.get_outcome()
        model, held_out = rows.cross_fit(outcome, rng)
        means = rows.average(Range.find(outcome), rows.get_terms(outcome, held_out))
        prognosis = Prognosis(
            outcome, model, held_out, measure_error(means, range(1, len(means.values)))
        )
        if rows.sample.num_arms > 2:
            return Averages(means), prognosis

        sample, heterogeneity = rows.sample, None
        if setting.representation:  # The paper's prediction step reads Phi alone.
            phi = setting.representation.represent(rows.scores)
            model = Regression.fit(phi, sample.arms, outcome, rows.folds, rng)
        else:
            known = rows.scores[0], sample.arms, outcome, held_out[0], setting.chances[:, 1]
            scores, arms, values, predictions, chance = (each[sample.observed] for each in known)
            heterogeneity = Heterogeneity.fit(scores, arms, values, predictions, chance, rng)
        exposure = Exposure.measure(rows, held_out, setting.columns)
        return TwoArms(means, model, heterogeneity, exposure), prognosis


@dataclass
class TwoArms(Design):
    """Two mean outcomes. Format 1 kept only their difference's variance, and no exposure."""

    noun = 'a plain outcome in two arms'
    cure = 'It needs two arms, with neither event_column nor instrument_column.'
    outcome_model: Regression
    heterogeneity: Heterogeneity | None
    exposure: Exposure | None

    def compare(
        self, control: int, treated: int, scale: Scale, level: float, time: float | None
    ) -> dict[str, float]:
        if scale != 'difference':
            self.get_exposure()
        return super().compare(control, treated, scale, level, time)

    def get_exposure(self) -> Exposure:
        """Return what a hidden confounder would have to work with."""
        if self.exposure is None:
            raise ValueError(
                'This balancer was saved in format 1, which kept too little for ratios and for'
                ' sensitivity. Fit it again.'
            )
        return self.exposure

    def predict_effects(self, inputs: np.ndarray) -> np.ndarray:
        """Return each row's expected effect, from the outcome model's views of one imputation."""
        effects = np.diff(self.outcome_model.predict(inputs))[:, 0]
        return self.heterogeneity.predict(inputs[0], effects) if self.heterogeneity else effects
