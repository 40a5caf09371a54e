"""The modes of a number, as RDT's ``ClusterBasedNormalizer`` finds them."""

from functools import cache

import numpy as np
import pandas as pd
from rdt.transformers import ClusterBasedNormalizer
from scipy.special import ndtr, ndtri

from sdv_causal.encoding.warp import thin

NUM_MODES = 6
_NUM_POINTS = 400  # even quantiles describe a shape as well as thousands of random rows
_VALUES_PER_MODE = 4  # with fewer, modes would sit on single rows
_BELL_DISTANCE = 0.02


def fit_modes(ordered: np.ndarray) -> np.ndarray:
    """Return the log-weight, mean and log-sd of each mode of sorted, standardised values."""
    points = thin(ordered, _NUM_POINTS)
    if len(np.unique(points)) <= _VALUES_PER_MODE * NUM_MODES:
        return _bell_modes()
    if np.abs(ndtr(points) - _even_ranks(len(points))).max() < _BELL_DISTANCE:
        return _bell_modes()
    return _run_normalizer(points)


def _even_ranks(size: int) -> np.ndarray:
    return (np.arange(size) + 0.5) / size


@cache
def _bell_modes() -> np.ndarray:
    """Every bell-shaped column has the same modes, so they are found once."""
    return _run_normalizer(ndtri(_even_ranks(_NUM_POINTS)))


def _run_normalizer(points: np.ndarray) -> np.ndarray:
    # Its own transform drops light modes and clips, which cuts tails; only its mixture is used.
    normalizer = ClusterBasedNormalizer(
        max_clusters=NUM_MODES, weight_threshold=0, missing_value_generation=None
    )
    normalizer.fit(pd.DataFrame({'value': points}), 'value')
    mixture = normalizer._bgm_transformer
    log_sds = 0.5 * np.log(mixture.covariances_.ravel())
    return np.stack([np.log(mixture.weights_.clip(1e-3)), mixture.means_.ravel(), log_sds])
