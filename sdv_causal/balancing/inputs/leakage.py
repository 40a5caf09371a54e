"""Covariates that are the outcome in another form, as ``after - before`` is."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

_MAX_ROWS, _MAX_SUSPECTS = 3000, 4
_MAX_UNEXPLAINED = 0.002
_MIN_FREEDOM, _MIN_EVENTS = 15, 20
_NOTICEABLE_F = 10


def refuse_leaks(
    covariates: np.ndarray,
    columns: Sequence[str],
    arms: np.ndarray,
    outcome: np.ndarray,
    name: str,
) -> None:
    """Raise if the covariates give the outcome by themselves, and leave the treatment no part."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(outcome)))[:_MAX_ROWS]
    covariates, arms, outcome = covariates[rows], arms[rows], outcome[rows]
    if not (covariates.size and np.ptp(outcome)):
        return
    if len(found := _find_formula(covariates, np.eye(arms.max() + 1)[arms, 1:], outcome)):
        names = list(dict.fromkeys(columns[at] for at in sorted(found)))
        raise ValueError(
            f'The covariates {names} determine the outcome {name!r}, so adjusting for them would'
            ' erase any effect. Pass covariate_columns without those that were measured after the'
            ' treatment.'
        )


def _find_formula(covariates: np.ndarray, flags: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Return the columns of a weighted sum, a short smooth formula or a threshold on either."""
    scores = StandardScaler().fit_transform(covariates)
    needs = _measure_needs(scores, outcome)
    if _is_exact(scores, flags, outcome):
        return np.flatnonzero(needs >= min(_MAX_UNEXPLAINED, needs.max() / 10))
    suspects = np.argsort(-needs)[:_MAX_SUSPECTS]
    ranks = outcome.argsort()
    for size in (1, 2, 3):
        for chosen in map(list, combinations(suspects, size)):
            if size == 1 and _is_monotone(covariates[ranks, chosen[0]], outcome[ranks]):
                return np.array(chosen)
            curved = PolynomialFeatures(3, include_bias=False).fit_transform(scores[:, chosen])
            if _is_exact(curved, flags, outcome) or _separates(scores[:, chosen], outcome):
                return np.array(chosen)
    return np.zeros(0, dtype=int)


def _measure_needs(scores: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Return the share of the outcome's variance that a linear fit loses without each column."""
    inverse = np.linalg.inv(scores.T @ scores / len(scores) + 1e-8 * np.eye(scores.shape[1]))
    slopes = inverse @ (scores.T @ (outcome - outcome.mean())) / len(scores)
    # Columns that repeat each other are not needed singly, so their slopes count too.
    return slopes**2 / np.minimum(inverse.diagonal(), 1e4) / outcome.var()


def _is_exact(features: np.ndarray, flags: np.ndarray, outcome: np.ndarray) -> bool:
    freedom = len(outcome) - features.shape[1] - flags.shape[1] - 1
    if freedom < _MIN_FREEDOM:
        return False
    design, targets = features - features.mean(axis=0), np.column_stack([outcome, flags])
    targets = targets - targets.mean(axis=0)
    gram = design.T @ design
    gram += 1e-10 * np.diag(gram.diagonal() + 1)
    left = targets - design @ np.linalg.solve(gram, design.T @ targets)
    # One outlier can hold most of the variance, and a flexible fit passes through it.
    spread = np.clip(outcome, *np.quantile(outcome, [0.002, 0.998])).var()
    unexplained = left[:, 0] @ left[:, 0] / freedom
    if unexplained >= _MAX_UNEXPLAINED * spread:
        return False
    by_arm = left[:, 1:] @ np.linalg.lstsq(left[:, 1:], left[:, 0], rcond=1e-6)[0]
    return by_arm @ by_arm < _NOTICEABLE_F * flags.shape[1] * (unexplained + 1e-12 * spread)


def _is_monotone(values: np.ndarray, outcome: np.ndarray) -> bool:
    """Tell whether a sorted outcome rises or falls with the values, without exception."""
    starts = np.flatnonzero(np.diff(outcome, prepend=-np.inf))
    if len(outcome) - np.diff([*starts, len(outcome)]).max() < _MIN_EVENTS:
        return False
    low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    return bool((high[:-1] < low[1:]).all() or (low[:-1] > high[1:]).all())


def _separates(scores: np.ndarray, outcome: np.ndarray) -> bool:
    """Tell whether a plane parts the ones from the zeros."""
    events = min(outcome.sum(), (1 - outcome).sum())
    if events < _MIN_EVENTS * scores.shape[1] or not np.isin(outcome, (0, 1)).all():
        return False
    model = LogisticRegression(C=1e6, solver='newton-cholesky', max_iter=50).fit(scores, outcome)
    return abs(outcome - expit(model.decision_function(scores))).sum() < 0.02 * events
