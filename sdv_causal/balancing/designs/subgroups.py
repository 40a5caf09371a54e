"""The average effect within each of several groups, and a test that these differ."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from sdv_causal.balancing.inference.means import Means
from sdv_causal.balancing.inference.robust import Range
from sdv_causal.balancing.inference.sample import Balanced, Sample
from sdv_causal.balancing.inputs import coding
from sdv_causal.balancing.inputs.treatment import name_bands
from sdv_causal.balancing.learners.scaling import Scaler
from sdv_causal.balancing.weights.weighting import rebalance

_MAX_GROUPS, _MAX_NUMBERS = 30, 6


def find_groups(column: pd.Series) -> tuple[np.ndarray, list]:
    """Return each row's group and the groups' labels: levels, or the quarters of a number."""
    if column.dtype.kind in 'iufM' and column.nunique() > _MAX_NUMBERS:
        edges = column.quantile([0.25, 0.5, 0.75], interpolation='lower').drop_duplicates()
        bands = np.where(column.isna(), -1, edges.searchsorted(column.fillna(edges.iloc[0])))
        names = name_bands(
            [str(edge) if column.dtype.kind == 'M' else f'{edge:g}' for edge in edges]
        )
        column = pd.Series(pd.Categorical.from_codes(bands, names, ordered=True), name=column.name)
    levels = coding.get_levels(column.dropna(), '')
    if not 2 <= len(levels) + column.hasnans <= _MAX_GROUPS:
        raise ValueError(
            f'by={column.name!r} must give 2 to {_MAX_GROUPS} groups, and gives {len(levels)}. Make'
            ' a column of the groups that you want.'
        )
    codes, found = pd.factorize(column)
    places = np.array([*(levels.index(level) for level in found), len(levels)])
    labels = [*levels, *[np.nan] * column.hasnans]
    return places[codes], labels


def estimate_groups(
    sample: Sample,
    weights: np.ndarray,
    groups: np.ndarray,
    more: np.ndarray,
    rng: np.random.Generator,
) -> Means:
    """Return both arms' means in each group.

    ``weights`` balance the groups taken together, and ``more`` holds further covariates.
    """
    flags = np.hstack([np.eye(groups.max() + 1)[groups, 1:], more])
    flags = np.broadcast_to(flags, (len(sample.covariates), *flags.shape))
    sample = replace(sample, covariates=np.dstack([sample.covariates, flags]))
    scaler = Scaler.fit(np.vstack(list(sample.covariates)))
    weights = weights[: len(sample.covariates)]
    rows, outcome = (
        Balanced(sample, scaler, weights, sample.assign_folds(rng)),
        sample.get_outcome(),
    )
    _, held_out = rows.cross_fit(outcome, rng)
    parts = []
    for inside in groups == np.arange(groups.max() + 1)[:, None]:
        own = weights * inside
        own[:, inside] = rebalance(sample.select(inside), rows.scores[:, inside], own[:, inside])
        group = replace(rows, sample=replace(sample, members=sample.members & inside), weights=own)
        parts.append(group.get_terms(outcome, held_out))
    return rows.average(Range.find(outcome), *parts)


def compare_groups(means: Means, scale: str) -> float:
    """Return the p-value of Wald's test that the groups' effects are equal on this scale."""
    values, slopes = means.values, np.ones(len(means.values))
    if scale != 'difference':
        rest = 1 - values if scale == 'odds_ratio' else 1
        if not (values * rest).all():
            return np.nan
        values, slopes = np.log(values / rest), 1 / (values * rest)
    gaps = np.diff(np.kron(np.eye(len(values) // 2), [-1, 1]), axis=0)
    covariance = (gaps * slopes) @ means.covariance @ (gaps * slopes).T
    wald = gaps @ values @ np.linalg.pinv(covariance) @ gaps @ values
    # Hotelling's correction, for a covariance that is itself estimated.
    freedom = stats.hmean(means.freedom.diagonal(1)[::2])
    left = max(freedom - len(gaps) + 1, 1)
    return float(stats.f.sf(wald * left / freedom / len(gaps), len(gaps), left))
