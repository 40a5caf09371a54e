"""A dose-response curve: the population's mean outcome, had everybody taken each dose.

After Kennedy, Ma, McHugh and Small (2017). The outcome model's curve is corrected by its weighted
residuals, and both are smoothed by one cubic spline.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from sdv_causal.balancing.designs.base import Design, Setting
from sdv_causal.balancing.inference.means import Means, pool
from sdv_causal.balancing.inference.robust import Range, Terms, estimate_means
from sdv_causal.balancing.inputs.treatment import Doses
from sdv_causal.balancing.learners.regression import Regression
from sdv_causal.balancing.support.propensity import LEAST_CHANCE

_POINTS = 25


@dataclass
class Curve(Design):
    """``means`` are at the spline's knots, which are all that is needed to draw it."""

    noun = 'a dose'
    cure = 'It needs a treatment that is a number with many values.'
    assumptions = (*Design.assumptions, 'the curve is smooth')
    knots: np.ndarray
    unsupported: np.ndarray  # by band, the share of the population with next to no chance of it

    @classmethod
    def fit(cls, setting: Setting, rng: np.random.Generator) -> tuple[Design, None]:
        rows, sample, treatment = setting.rows, setting.rows.sample, setting.treatment
        assert isinstance(treatment, Doses)
        outcome, doses, knots = sample.get_outcome(), sample.get_extra(), treatment.knots
        scores = rows.scores * ~sample.cluster_traits

        def add_dose(views: np.ndarray, dose: np.ndarray) -> np.ndarray:
            score = ((dose - doses.mean()) / doses.std()).astype(np.float32)
            return np.dstack([views, np.broadcast_to(score, views.shape[:2])])

        model = Regression.fit(add_dose(scores, doses), 0 * sample.arms, outcome, rows.folds, rng)

        def predict(view: np.ndarray, dose: np.ndarray) -> np.ndarray:
            return model.predict_held_out(add_dose(view[None], dose), rows.folds)[:, 0]

        points = np.quantile(doses, (np.arange(_POINTS) + 0.5) / _POINTS)
        points = np.append(points, np.linspace(knots[0], knots[-1], _POINTS))
        smoother, basis = np.linalg.pinv(_expand(knots, points)).T, _expand(knots, doses)
        band_shares = np.bincount(sample.arms, sample.population)[sample.arms]
        imputations = []
        for view, weights in zip(scores, rows.weights * band_shares, strict=True):
            weighted = basis * weights[:, None]
            terms = np.broadcast_arrays(
                np.column_stack([predict(view, point) for point in points]) @ smoother,
                sample.population[:, None],
                np.nan_to_num(outcome - predict(view, doses))[:, None],
                weighted @ np.linalg.pinv(basis.T @ weighted),
            )
            imputations.append(estimate_means(Terms(*terms), sample.clusters, Range.find(outcome)))
        unsupported = sample.population @ (setting.chances < LEAST_CHANCE)
        return cls(pool(imputations), knots, unsupported), None

    def get_means_at(self, doses: np.ndarray) -> Means:
        """Return the mean at each dose."""
        basis = _expand(self.knots, doses)
        nearest = np.maximum(basis, 0) ** 2
        nearest /= nearest.sum(axis=1, keepdims=True)
        means = self.means
        return Means(
            np.clip(basis @ means.values, *means.bounds),
            basis @ means.covariance @ basis.T,
            nearest @ means.freedom @ nearest.T,
            means.growth @ nearest.T,
            means.bounds,
        )


def _expand(knots: np.ndarray, doses: np.ndarray) -> np.ndarray:
    """Return ``[doses, knots]``: the share of each knot's value. Past the ends it is a line."""
    spline = CubicSpline(knots, np.eye(len(knots)))
    inside = np.clip(doses, knots[0], knots[-1])
    return spline(inside) + spline(inside, 1) * (doses - inside)[:, None]
