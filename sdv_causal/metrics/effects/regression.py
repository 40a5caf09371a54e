"""Linear and logistic regression, with a level of its own for each group of rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

MAX_STEPS = 25
TOLERANCE = 1e-2  # On Newton's last step. The error that it leaves is about its square.
COLLINEAR = 1e-10


class Fit(NamedTuple):
    """A regression's slopes and their standard errors. A slope that no row decides is NaN.

    ``noise`` is the variance of a mean of the residuals, were they independent. Rows that share
    subjects make it ``design_effect`` times that.
    """

    slopes: np.ndarray
    plain_errors: np.ndarray
    robust_errors: np.ndarray
    group_effects: np.ndarray
    noise: float
    design_effect: float


def sum_by(groups: np.ndarray) -> sparse.csr_array:
    """Return the matrix that adds up the rows of each group."""
    places = np.unique(groups, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(places)), (places, np.arange(len(places)))))


def fit_linear(
    design: np.ndarray, outcome: np.ndarray, groups: np.ndarray, subjects: np.ndarray | None
) -> Fit:
    """Fit least squares within ``groups``. The robust errors are HC1, clustered by ``subjects``."""
    totals = sum_by(groups)
    sizes = totals.sum(axis=1)
    means, levels = totals @ design / sizes[:, None], totals @ outcome / sizes
    free, target = design - totals.T @ means, outcome - totals.T @ levels
    gram = free.T @ free
    values, vectors = np.linalg.eigh(gram)
    is_kept = values > COLLINEAR * len(outcome)
    inverse = vectors[:, is_kept] / values[is_kept] @ vectors[:, is_kept].T
    slopes = inverse @ (free.T @ target)
    residuals = target - free @ slopes
    freedom = len(outcome) - len(sizes) - is_kept.sum()
    inflation = len(outcome) / freedom if freedom > 0 else np.nan
    variance = float(np.mean(residuals**2) * inflation)
    is_decided = (np.square(vectors[:, ~is_kept]).sum(axis=1) < 1e-6) & (freedom > 0)
    blank = np.where(is_decided, 1, np.nan)
    return Fit(
        blank * slopes,
        blank * np.sqrt(inverse.diagonal() * variance),
        blank * _sandwich(free, residuals, inverse, subjects) * np.sqrt(inflation),
        totals.T @ (levels - means @ slopes),
        variance / len(outcome),
        _measure_design_effect(residuals, len(sizes), subjects),
    )


def fit_logistic(
    design: np.ndarray,
    outcome: np.ndarray,
    groups: np.ndarray,
    subjects: np.ndarray | None,
    penalty: float,
) -> Fit:
    """Fit log odds. A light ridge ``penalty`` keeps them finite where a term separates the rows."""
    totals = sum_by(groups)
    ridge = penalty * np.eye(design.shape[1])
    base = np.log((outcome.sum() + 0.5) / ((1 - outcome).sum() + 0.5))
    slopes, levels = np.zeros(design.shape[1]), np.zeros(totals.shape[0])
    weighted = np.empty_like(design)
    for _ in range(MAX_STEPS):
        chances = expit(base + design @ slopes + totals.T @ levels)
        residuals, weights = outcome - chances, chances * (1 - chances)
        # The groups' block of the Hessian is diagonal, so it is eliminated before solving.
        roots = np.sqrt(weights)
        np.multiply(design, roots[:, None], out=weighted)
        sizes = totals @ weights + penalty
        means = totals.multiply(roots).tocsr() @ weighted / sizes[:, None]
        inverse = np.linalg.inv(weighted.T @ weighted - means.T * sizes @ means + ridge)
        pulls = totals @ residuals - penalty * levels
        step = inverse @ (residuals @ design - penalty * slopes - pulls @ means)
        level_step = pulls / sizes - means @ step
        longest = max(np.abs(step).max(initial=0), np.abs(level_step).max())
        damping = min(1, 3 / max(longest, TOLERANCE))
        slopes, levels = slopes + damping * step, levels + damping * level_step
        if longest < TOLERANCE:
            break
    blank = np.where(np.ptp(design, axis=0) > 0, 1, np.nan)
    return Fit(
        blank * slopes,
        blank * np.sqrt(inverse.diagonal()),
        blank * _sandwich(design - totals.T @ means, residuals, inverse, subjects),
        totals.T @ levels,
        float(weights.mean()) / len(outcome),
        _measure_design_effect(residuals, len(sizes), subjects),
    )


def _measure_design_effect(
    residuals: np.ndarray, num_groups: int, subjects: np.ndarray | None
) -> float:
    if subjects is None or not residuals.any():
        return 1.0
    sums = sum_by(subjects) @ residuals
    inflation = len(sums) / max(len(sums) - num_groups, 1)
    return max(float(sums @ sums / (residuals @ residuals) * inflation), 1.0)


def _sandwich(
    free: np.ndarray, residuals: np.ndarray, inverse: np.ndarray, subjects: np.ndarray | None
) -> np.ndarray:
    scores = free * residuals[:, None]
    if subjects is not None:
        scores = sum_by(subjects) @ scores
    return np.sqrt((inverse @ (scores.T @ scores) * inverse).sum(axis=1).clip(min=0))
