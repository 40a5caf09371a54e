"""Balance statistics, and summaries of the weights and of the propensity score."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sdv_causal.balancing.effects import POPULATION_ARMS
from sdv_causal.balancing.weights.game import BALANCED_VALUE
from sdv_causal.balancing.weights.tilting import effective_size

ARM_NAMES = ('Control', 'Treated')
STATISTICS = ('SMD', 'Variance Ratio', 'KS')
OVERLAP_BINS = 25
_LARGEST_WEIGHTS = 5


def tabulate_balance(
    covariates: np.ndarray,
    labels: Sequence[str],
    treated: np.ndarray,
    weights: np.ndarray,
    estimand: str,
) -> pd.DataFrame:
    """Compare the arms on each covariate before and after weighting, averaged over imputations.

    Args:
        covariates: ``[imputations, rows, columns]``.
        labels: A name for each column.
        treated: Each row's arm.
        weights: ``[imputations, rows]``.
        estimand: It names the arms whose unweighted spread divides the difference in means.
    """
    statistics = [
        [_compare(values, treated, row_weights, estimand) for values in view.T]
        for view, row_weights in zip(covariates, weights, strict=True)
    ]
    names = [f'{statistic} {when}' for statistic in STATISTICS for when in ('Before', 'After')]
    table = np.reshape(statistics, (len(covariates), len(labels), len(names))).mean(axis=0)
    return pd.DataFrame(
        table, index=pd.Index(labels, name='Covariate', dtype=object), columns=names
    )


def _compare(
    values: np.ndarray, treated: np.ndarray, weights: np.ndarray, estimand: str
) -> np.ndarray:
    """Return ``[statistic, before or after]`` for one covariate."""
    # [before or after, arm, row]: each row's share of its arm.
    shares = np.stack([np.ones_like(weights), weights])[:, None] * [~treated, treated]
    shares /= shares.sum(axis=2, keepdims=True)
    values = values - values[0]
    means = shares @ values
    variances = (shares * (values - means[..., None]) ** 2).sum(axis=2)
    variances /= np.maximum(1 - (shares**2).sum(axis=2), 1e-12)
    variances[variances <= 1e-20 * values.var()] = 0

    # A column that is constant in the population borrows the whole table's spread.
    spread = variances[0, np.array(POPULATION_ARMS[estimand]) * 1].mean() or values.var() or 1
    levels, level = np.unique(values, return_inverse=True)
    gaps = [np.bincount(level, row).cumsum() for row in shares[:, 1] - shares[:, 0]]
    has_ratio = (variances[:, 0] > 0) & (len(levels) > 2)
    return np.stack(
        [
            (means[:, 1] - means[:, 0]) / np.sqrt(spread),
            np.divide(variances[:, 1], variances[:, 0], out=np.full(2, np.nan), where=has_ratio),
            np.abs(gaps).max(axis=1),
        ]
    )


def summarise_weights(weights: np.ndarray, treated: np.ndarray) -> pd.DataFrame:
    """Return each arm's size, effective size, total weight and largest weights."""
    rows = [
        {
            'Rows': len(arm),
            'Trimmed': int((arm == 0).sum()),
            'Effective Sample Size': effective_size(arm),
            'Sum of Weights': float(arm.sum()),
            'Largest Weights': np.sort(arm)[::-1][:_LARGEST_WEIGHTS].round(2).tolist(),
        }
        for arm in (weights[~treated], weights[treated])
    ]
    return pd.DataFrame(rows, index=pd.Index(ARM_NAMES, name='Arm'))


def count_overlap(chance: np.ndarray, treated: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return ``[before or after, arm, bin]``: each arm's histogram of the propensity score."""
    counts = np.array(
        [
            [
                np.histogram(chance, OVERLAP_BINS, (0, 1), weights=each * arm)[0]
                for arm in (~treated, treated)
            ]
            for each in (np.ones_like(weights), weights)
        ]
    )
    return counts / counts.sum(axis=2, keepdims=True)


def tabulate_history(history: np.ndarray) -> pd.DataFrame:
    """Return each iteration's losses and value, and the divergence that the value implies."""
    value, generator_loss = history.T
    return pd.DataFrame(
        {
            'Epoch': np.arange(len(history)),
            'Generator Loss': generator_loss,
            'Discriminator Loss': -value,
            'Value': value,
            'JSD': np.maximum((value - BALANCED_VALUE) / 2, 0),
        }
    )
