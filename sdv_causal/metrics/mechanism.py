"""Each column given its parents, in the real rows against the synthetic ones."""

import numpy as np
import pandas as pd
from scipy.special import betaln
from sklearn.tree import DecisionTreeClassifier

from sdv_causal.metrics.base import Breakdown, TableMetric, by_column, mean_of_known
from sdv_causal.metrics.comparison import REAL, SYNTHETIC, Comparison, is_category
from sdv_causal.metrics.effects.conclusions import WRONG
from sdv_causal.metrics.effects.main_effects import get_main_effects
from sdv_causal.metrics.features import (
    MAX_LEVELS,
    SEED,
    common_values,
    take_rows,
    to_classes,
    to_matrices,
)
from sdv_causal.metrics.structure import get_structure

MAX_ROWS = 50_000  # Of each table.
MAX_FIT_ROWS = 3_000
MAX_STRATA = 48
MIN_STRATUM_ROWS = 10  # Among the rows that choose the strata.
ROWS_PER_CLASS = 4
PARENT_LEVELS = 24
NUM_BINS = 8
MIN_GAP = 0.1  # As a correlation. A smaller change in one slope does not decide a mechanism.
DISTANCE_PER_GAP = 0.3  # A slope's gap moves normal noise by at least this total variation.
RESOLUTION = 0.01  # Of a number's interquartile range. Finer differences are mere rounding.


class MechanismSimilarity(TableMetric):
    """Whether each column depends on its parents in the synthetic rows as in the real ones.

    Rows are put into strata of similar parents. Within each, the column's two distributions are
    compared by total variation distance, less the distance that chance alone would give. A column
    scores 1 when its mechanism is kept, even if its parents are distributed wrongly, and 0 when
    the two distributions never overlap. Strata are blunt on a small table, so the column is also
    regressed on its parents. A slope that is surely wrong costs at least the distance that it
    implies, and nearly all if the effect is lost, invented or reversed. The score is the mean over
    the columns.

    Parents come from the metadata's graph. A column outside it is given its closest relative.
    """

    name = 'Mechanism Similarity'

    @classmethod
    def score(cls, tables: Comparison) -> Breakdown:
        """Return the score, each column's under ``columns``, its ``parents`` and its ``faults``."""
        parents = {name: list(each) for name, each in get_structure(tables).pred.items()}
        real, synthetic = (
            take_rows(tables.get_independent_rows(role), MAX_ROWS) for role in (REAL, SYNTHETIC)
        )
        rows = pd.concat([real, synthetic], ignore_index=True)
        is_real = np.arange(len(rows)) < len(real)
        # Some rows choose the strata and the others are compared, so the choice biases nothing.
        num_fit = min(len(real) // 3, len(synthetic) // 3, MAX_FIT_ROWS)
        is_fit = np.concatenate([np.arange(len(real)), np.arange(len(synthetic))]) < num_fit
        scores = {
            name: _score_column(rows[name], rows[each], is_real, is_fit)
            for name, each in parents.items()
        }
        faults = _find_faults(tables, parents)
        for name, score in zip(faults['column'], faults['score'], strict=True):
            scores[name] = float(np.fmin(scores[name], score))
        described = 'the effect of ' + faults['term'] + ' is ' + faults['conclusion']
        return {
            'score': mean_of_known(scores.values()),
            'columns': by_column(tables, scores),
            'parents': parents,
            'faults': described.groupby(faults['column']).agg(list).to_dict(),
        }


def _find_faults(tables: Comparison, parents: dict[str, list[str]]) -> pd.DataFrame:
    effects = get_main_effects(tables).compare(parents)
    gaps = (effects['real'] - effects['synthetic']).abs() / effects['unit']
    distances = (DISTANCE_PER_GAP * gaps).clip(upper=1)
    scores = effects['score'].where(effects['conclusion'].isin(WRONG), 1 - distances)
    return effects.assign(score=scores)[effects['beyond_chance'] & (gaps > MIN_GAP)]


def _score_column(
    column: pd.Series, parents: pd.DataFrame, is_real: np.ndarray, is_fit: np.ndarray
) -> float:
    is_compared = np.ones(len(column), dtype=bool)
    strata = np.zeros(len(column), dtype=int)
    values = column
    if parents.shape[1] and is_fit.any():
        (inputs,) = to_matrices([parents], PARENT_LEVELS, np.float32)
        if not is_category(column):
            values = _remove_trend(column, inputs, is_fit & is_real)
        classes = to_classes(column, column[is_fit], NUM_BINS, PARENT_LEVELS)
        strata = _find_strata(inputs, classes, is_real, is_fit)
        is_compared = ~is_fit
    if is_category(column):
        classes = to_classes(column, column, NUM_BINS, MAX_LEVELS)
    else:
        classes = _bin_within_strata(column, values, strata, is_real)
    return 1 - distance_beyond_chance(
        strata[is_compared], classes[is_compared], is_real[is_compared]
    )


def _remove_trend(column: pd.Series, inputs: np.ndarray, is_fit: np.ndarray) -> pd.Series:
    """Subtract the real rows' linear trend, so that noise far finer than a stratum still shows."""
    known = is_fit & column.notna().to_numpy()
    if known.sum() < 3 * (inputs.shape[1] + 1):
        return column
    design = np.column_stack([np.ones(len(inputs)), inputs])
    fit = design[known]
    # The design is in single precision: anything smaller than this cut-off is rounding.
    slopes = np.linalg.lstsq(fit.T @ fit, fit.T @ column[known], rcond=1e-10)[0]
    return column - design @ slopes


def _find_strata(
    inputs: np.ndarray, classes: np.ndarray, is_real: np.ndarray, is_fit: np.ndarray
) -> np.ndarray:
    """Split the parents wherever the column changes in either table, or the tables differ."""
    # The more classes there are, the more rows a stratum needs to show a difference above chance.
    min_rows = max(MIN_STRATUM_ROWS, ROWS_PER_CLASS * len(np.unique(classes[is_fit])))
    if is_fit.sum() < 2 * min_rows:
        return np.zeros(len(inputs), dtype=int)
    tree = DecisionTreeClassifier(
        max_leaf_nodes=MAX_STRATA, min_samples_leaf=min_rows, random_state=SEED
    )
    return tree.fit(inputs[is_fit], (2 * classes + is_real)[is_fit]).apply(inputs)


def _bin_within_strata(
    column: pd.Series, values: pd.Series, strata: np.ndarray, is_real: np.ndarray
) -> np.ndarray:
    """Return a class for "missing", one for each very common value, and bins of the others."""
    real = column[is_real]
    masses = pd.Index(common_values(real.to_numpy(), 1 / NUM_BINS)).get_indexer(column)
    spread = np.diff(real.drop_duplicates().quantile([0.25, 0.75]))[0]
    steps = (values / (RESOLUTION * spread)).round() if spread > 0 else values
    ranks = steps.where(masses < 0).groupby(strata).rank(pct=True)
    bins = np.ceil(ranks.fillna(0).to_numpy() * NUM_BINS).astype(int)
    return np.where(masses < 0, bins, NUM_BINS + 1 + masses)


def distance_beyond_chance(strata: np.ndarray, classes: np.ndarray, is_real: np.ndarray) -> float:
    """Return the strata's mean total variation distance, from 0 at chance to 1 with no overlap."""
    shape = (strata.max() + 1, classes.max() + 1)
    cells = np.ravel_multi_index((strata, classes), shape)
    both, real = (
        np.bincount(each, minlength=shape[0] * shape[1]).reshape(shape)
        for each in (cells, cells[is_real])
    )
    is_shared = (real.sum(axis=1) > 0) & (real.sum(axis=1) < both.sum(axis=1))
    if not is_shared.any():
        return 1.0
    both, real = both[is_shared], real[is_shared]
    size, num_real = both.sum(axis=1, keepdims=True), real.sum(axis=1, keepdims=True)
    # Weighting a stratum by n_real n_synthetic / n turns its distance into a sum of these gaps.
    observed = np.abs(real - both * num_real / size).sum()
    largest = 2 * (num_real * (size - num_real) / size).sum()
    chance = _mean_absolute_deviation(size, both, num_real).sum()
    if np.isclose(largest, chance):
        return np.nan
    return float(np.clip((observed - chance) / (largest - chance), 0, 1))


def _mean_absolute_deviation(size: np.ndarray, marked: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """Return the hypergeometric distribution's mean absolute deviation, in closed form."""

    def log_choose(n: np.ndarray, k: np.ndarray) -> np.ndarray:
        return -np.log1p(n) - betaln(np.maximum(n - k, 0) + 1, np.maximum(k, 0) + 1)

    above = marked * drawn // size + 1
    log_mass = (
        log_choose(marked, above)
        + log_choose(size - marked, drawn - above)
        - log_choose(size, drawn)
    )
    varies = (marked > 0) & (marked < size)
    mass = np.exp(np.where(varies, log_mass, -np.inf))
    return 2 * above * (size - marked - drawn + above) / size * mass
