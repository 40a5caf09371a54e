"""Balance statistics, and summaries of the weights and of the propensity score."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sdv_causal.balancing.inference.sample import Sample
from sdv_causal.balancing.inputs.treatment import Arms
from sdv_causal.balancing.weights.game import BALANCED_VALUE
from sdv_causal.balancing.weights.tilting import effective_size

STATISTICS = ('SMD', 'Variance Ratio', 'KS')
OVERLAP_BINS = 25
_LARGEST_WEIGHTS = 5


@dataclass
class Diagnostics:
    """Two tables, as pandas' tight dicts, and ``[scores, before or after, arm, bin]`` of shares."""

    balance: dict[str, Any]
    weight_summary: dict[str, Any]
    overlap: np.ndarray

    @classmethod
    def measure(
        cls,
        sample: Sample,
        weights: np.ndarray,
        kept: np.ndarray,
        chances: np.ndarray,
        labels: Sequence[str | None],
        treatment: Arms,
    ) -> 'Diagnostics':
        """Summarise ``[imputations, rows]`` of weights, and ``[rows, arms]`` of chances."""
        balance = _tabulate_balance(sample, labels, weights)
        balance = balance[balance.index.notna()]
        summary = _summarise_weights(sample, weights.mean(axis=0), kept, treatment.names)
        shares = _get_shares(sample, weights.mean(axis=0))
        scores = chances.T[1:] if sample.num_arms == 2 else chances.T
        bins = np.minimum(scores * OVERLAP_BINS, OVERLAP_BINS - 1).astype(int)
        overlap = np.stack([shares @ np.eye(OVERLAP_BINS)[each] for each in bins])
        return cls(balance.to_dict('tight'), summary.to_dict('tight'), overlap)

    def get_balance(self) -> pd.DataFrame:
        """Return each covariate's statistics."""
        return pd.DataFrame.from_dict(self.balance, 'tight')

    def get_weight_summary(self) -> pd.DataFrame:
        """Return each arm's summary."""
        return pd.DataFrame.from_dict(deepcopy(self.weight_summary), 'tight')


def _get_shares(sample: Sample, weights: np.ndarray) -> np.ndarray:
    """Return ``[before or after, arm, row]``: each row's share of its arm."""
    in_arm = sample.arms == np.arange(sample.num_arms)[:, None]
    shares = np.stack([sample.counts, weights])[:, None] * in_arm
    return shares / shares.sum(axis=2, keepdims=True)


def _tabulate_balance(
    sample: Sample, labels: Sequence[str | None], weights: np.ndarray
) -> pd.DataFrame:
    """Compare the arms on each covariate before and after weighting, averaged over imputations."""
    population = np.unique(sample.arms[sample.members])
    statistics = []
    for view, row_weights in zip(sample.covariates, weights, strict=True):
        shares = _get_shares(sample, row_weights)
        statistics.append([_compare(values, shares, population) for values in view.T])
    names = [f'{statistic} {when}' for statistic in STATISTICS for when in ('Before', 'After')]
    table = np.reshape(statistics, (len(weights), len(labels), len(names))).mean(axis=0)
    return pd.DataFrame(
        table, index=pd.Index(labels, name='Covariate', dtype=object), columns=names
    )


def _compare(values: np.ndarray, shares: np.ndarray, population: np.ndarray) -> np.ndarray:
    """Return ``[statistic, before or after]`` for a covariate, each for its worst pair of arms."""
    values = values - values[0]
    means = shares @ values
    variances = (shares * (values - means[..., None]) ** 2).sum(axis=2)
    variances /= np.maximum(1 - (shares**2).sum(axis=2), 1e-12)
    variances[variances <= 1e-20 * values.var()] = 0

    # A column that is constant in the population borrows the whole table's spread.
    spread = variances[0, population].mean() or values.var() or 1
    levels, level = np.unique(values, return_inverse=True)
    below = np.array([[np.bincount(level, arm).cumsum() for arm in when] for when in shares])
    control, treated = np.triu_indices(shares.shape[1], 1)
    smds = (means[:, treated] - means[:, control]) / np.sqrt(spread)
    ratios, has_ratio = np.full(smds.shape, np.nan), (variances[:, control] > 0) & (len(levels) > 2)
    np.divide(variances[:, treated], variances[:, control], out=ratios, where=has_ratio)
    return np.stack(
        [
            smds[[0, 1], abs(smds).argmax(axis=1)],
            ratios[[0, 1], abs(np.log(ratios + 1e-300)).argmax(axis=1)],
            np.ptp(below, axis=1).max(axis=1),
        ]
    )


def _summarise_weights(
    sample: Sample, weights: np.ndarray, kept: np.ndarray, names: list[str]
) -> pd.DataFrame:
    """Return each arm's size, effective size, total weight and largest weights."""
    rows = [
        {
            'Rows': int(arm.sum()),
            'Trimmed': int((arm & ~kept).sum()),
            'Missing Outcomes': int((arm & kept & ~sample.observed).sum()),
            'Effective Sample Size': effective_size(weights[arm]),
            'Sum of Weights': float(weights[arm].sum()),
            'Largest Weights': np.sort(weights[arm])[::-1][:_LARGEST_WEIGHTS].round(2).tolist(),
        }
        for arm in sample.arms == np.arange(sample.num_arms)[:, None]
    ]
    summary = pd.DataFrame(rows, index=pd.Index(names, name='Arm'))
    return summary.drop(columns=['Missing Outcomes'] * bool(sample.observed.all()))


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
