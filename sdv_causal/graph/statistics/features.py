"""A table as the numeric features that the independence tests and the search's score share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from sdv_causal.tables import TableMetadata, modelled_columns, to_numbers

_MAX_TESTED_FEATURES = 12
_MAX_LEVEL_FEATURES = 60
_MAX_FEATURES = 6_000  # in a whole table, which bounds the search's matrix of cross-products
_MIN_WIDTH = 6
_MIN_LEVEL_ROWS = 3
_TESTED_CURVES = 4
_MAX_WAVES = 7
_MAX_KURTOSIS = 20
_MAX_JARQUE_BERA = 15
_POINT_MASS_SHARE = 0.1
_EXPLAINED_MISSINGNESS = 0.9


@dataclass
class TestedColumn:
    """One column's features, the most telling first.

    Attributes:
        features: One centred row per feature. All of them describe the column as a condition.
        num_tested: How many of them describe it as one of the two columns under test.
        num_plain: How many of those are linear in it; the rest are curves.
        codes: A category's levels, numbered from the commonest. ``None`` for a number.
        missing: Which rows have no value.
        is_normal: Whether it is a number with the skew and tails of a normal distribution.
        line: A number on its own scale, even where its first feature is a rank.
    """

    features: np.ndarray
    num_tested: int
    num_plain: int
    codes: np.ndarray | None
    missing: np.ndarray
    is_normal: bool = False
    line: np.ndarray | None = None


def _centre(features: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    stacked = np.array(features, dtype=np.float32)
    stacked -= stacked.mean(axis=1, keepdims=True)
    return stacked


def _describe_category(values: pd.Series | np.ndarray) -> TestedColumn:
    # Levels go by count, then by first row, so that their spelling cannot matter.
    labels = pd.factorize(values)[0]
    first_seen = pd.factorize(labels)[0]
    counts = np.bincount(first_seen)
    codes = np.argsort(np.argsort(-counts, kind='stable'))[first_seen]
    width = min(len(counts) - 1, int((counts >= _MIN_LEVEL_ROWS).sum()), _MAX_LEVEL_FEATURES)
    num_tested = min(width, _MAX_TESTED_FEATURES)
    features = _centre(codes == np.arange(width)[:, None])
    return TestedColumn(features, num_tested, num_tested, codes, labels < 0)


def _share_below(counts: np.ndarray) -> np.ndarray:
    return (np.cumsum(counts) - counts / 2) / counts.sum()


def rank_shares(values: np.ndarray) -> np.ndarray:
    """Return each value's rank as a share between 0 and 1. Ties get their middle rank."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return _share_below(counts)[inverse]


def cosines(shares: np.ndarray, count: int) -> np.ndarray:
    """Return the first waves of a cosine series, which approaches any curve in the ranks."""
    frequencies = np.pi * np.arange(1, count + 1, dtype=np.float32)
    return np.cos(frequencies[:, None] * shares.astype(np.float32))


def _standardise(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean()
    centred /= np.abs(centred).max()  # squares of huge values would overflow
    return centred / centred.std()


def _describe_number(values: np.ndarray) -> TestedColumn:
    missing = np.isnan(values)
    seen = values[~missing]
    distinct, inverse, counts = np.unique(seen, return_inverse=True, return_counts=True)
    if len(distinct) <= np.clip(len(seen) // 100, 2, _MAX_TESTED_FEATURES):
        return _describe_category(values)

    shares = _share_below(counts)[inverse]
    value = _standardise(seen)
    skew, kurtosis = np.mean(value * value * value), np.mean(np.square(value * value))
    is_normal = len(seen) / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4) < _MAX_JARQUE_BERA
    line = np.zeros(len(values), dtype=np.float32)
    line[~missing] = value
    scales = [value] if is_normal else [value, _standardise(ndtri(shares))]
    value, *other_scales = scales[::-1] if kurtosis > _MAX_KURTOSIS else scales
    waves = cosines(shares, int(np.clip(len(seen) ** 0.25, 2, _MAX_WAVES)))
    # Bounded curves are tested, since a few far rows cannot sway them. The rest follow the tails.
    curves = [np.minimum(value * value / 2, 2), *waves[:3], value * value / 2, *waves[3:]]
    for scale in other_scales:
        curves += [scale, np.minimum(scale * scale, _MAX_KURTOSIS) / 2]
    if counts.max() >= _POINT_MASS_SHARE * len(seen) > _MIN_LEVEL_ROWS:
        curves.insert(1, seen == distinct[counts.argmax()])
    features = _centre([value, *curves])
    num_plain = 1
    if missing.any():
        filled = np.zeros((len(features), len(values)), dtype=np.float32)
        filled[:, ~missing] = features
        features = np.insert(filled, 1, missing - missing.mean(), axis=0)
        num_plain = 2
    num_tested = min(len(features), num_plain + _TESTED_CURVES)
    return TestedColumn(features, num_tested, num_plain, None, missing, is_normal, line)


def _find_unknowns(columns: Sequence[TestedColumn]) -> np.ndarray:
    """Return which columns lack values that exist, unlike the salary of someone without a job.

    A value does not exist if some levels of another column account for nearly all its gaps.
    """
    has_gaps = np.array([c.missing.any() and not c.missing.all() for c in columns], dtype=bool)
    gappy = np.flatnonzero(has_gaps)
    if not len(gappy):
        return has_gaps
    missing = np.column_stack([columns[i].missing for i in gappy.tolist()]).astype(np.float32)
    num_missing = missing.sum(axis=0)
    for other in columns:
        if other.codes is None or other.codes.max() > _MAX_LEVEL_FEATURES:
            continue
        levels = sum_by(other.codes, (~other.missing).astype(np.float32))
        gaps, sizes = levels @ missing, levels.sum(axis=1)[:, None]
        is_certain = gaps > _EXPLAINED_MISSINGNESS * sizes
        is_explained = (gaps * is_certain).sum(axis=0) > _EXPLAINED_MISSINGNESS * num_missing
        has_gaps[gappy[is_explained & (~is_certain & (sizes > 0)).any(axis=0)]] = False
    return has_gaps


class FeatureTable:
    """Some columns of a table, as features.

    Args:
        frame: The rows.
        table: The table's metadata, as a dict.
        names: The modelled columns to describe.
        max_rows: A longer table is sampled, the same way each time.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        table: TableMetadata,
        names: Iterable[str],
        max_rows: int,
    ) -> None:
        self.names = list(names)
        self.num_rows = min(len(frame), max_rows)
        if not self.num_rows:
            raise ValueError('The table has no rows. Pass the rows that the graph describes.')
        rows = np.sort(np.random.default_rng(0).choice(len(frame), self.num_rows, replace=False))
        kinds = modelled_columns(table)
        self.columns = [
            _describe_number(to_numbers(values, table['columns'][name])[rows])
            if kinds[name] == 'number'
            else _describe_category(values.iloc[rows])
            for name, values in zip(self.names, _select(frame, self.names), strict=True)
        ]
        width = max(_MIN_WIDTH, _MAX_FEATURES // max(len(self.columns), 1))
        for column in self.columns:
            column.features = column.features[:width]
            column.num_tested = min(column.num_tested, width)
            column.num_plain = min(column.num_plain, width)
        self._has_unknowns = _find_unknowns(self.columns)

    def rows_given(self, given: Iterable[int]) -> np.ndarray | None:
        """Return a mask of the rows where the given columns are known, or ``None`` for all rows.

        Where a confounder is unknown, its children stay dependent, so those rows would mislead.
        A column is let off if too few rows would be left.
        """
        masks = [~self.columns[index].missing for index in given if self._has_unknowns[index]]
        kept = None
        for known in sorted(masks, key=np.count_nonzero, reverse=True):
            fewer = known if kept is None else kept & known
            if np.count_nonzero(fewer) >= max(20, self.num_rows // 20):
                kept = fewer
        return kept


def _select(frame: pd.DataFrame, names: Sequence[str]) -> list[pd.Series]:
    labels = frame.columns.map(str)
    for name in names:
        count = np.count_nonzero(labels == name)
        if count != 1:
            raise ValueError(
                f'The data has {count or "no"} columns named {name!r}. It must have exactly one.'
            )
    return [frame.iloc[:, np.flatnonzero(labels == name)[0]] for name in names]


def combine_codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the combinations of two categories that occur."""
    return pd.factorize(first * (second.max() + 1) + second)[0]


def sum_by(groups: np.ndarray, weights: np.ndarray, num_groups: int = 0) -> sparse.csc_array:
    """Return the matrix whose product with rows of values is each group's weighted sum."""
    shape = max(num_groups, groups.max() + 1), len(groups)
    return sparse.csc_array((weights, groups, np.arange(len(groups) + 1)), shape, np.float32)


def take_rows(features: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the features of some of the table's rows, with no copy if that is all of them."""
    return features if len(rows) == features.shape[-1] else features.take(rows, axis=-1)


def sum_squares(features: np.ndarray) -> np.ndarray:
    """Return each feature's sum of squares."""
    return np.einsum('...i,...i->...', features, features)


def whitener(scatter: np.ndarray, ridge: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """Return what makes features orthonormal, each after those before it, and their weights.

    The ridge mutes a direction with next to no variance, whose weight falls from 1 to 0. So
    the weights add up to the degrees of freedom. Leading axes are a batch.
    """
    ridged = scatter + np.eye(scatter.shape[-1]) * np.asarray(ridge)[..., None]
    inverse = np.linalg.inv(np.linalg.cholesky(ridged))
    return inverse, ((inverse @ scatter) * inverse).sum(axis=-1)
