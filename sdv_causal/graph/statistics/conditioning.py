"""Remove from features whatever some given columns explain."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from sdv_causal.graph.statistics.features import (
    TestedColumn,
    combine_codes,
    sum_by,
    sum_squares,
    take_rows,
)

_ROWS_PER_STRATUM = 3
_ROWS_PER_TERM = 12
_MAX_TERMS = 240
_MAX_TERMS_WITH_PRODUCTS = 120
_MAX_PRODUCT_ORDER = 7
_MIN_SLOPED_STRATA = 8
_NEGLIGIBLE = 1e-4  # of a variance; single precision cannot resolve less


def _stratify(
    given: Sequence[TestedColumn], rows: np.ndarray
) -> tuple[np.ndarray, list[TestedColumn]]:
    """Cross the categories while the strata stay well filled. Return the columns left over."""
    strata = np.zeros(len(rows), dtype=np.int64)
    left_over = []
    for column in sorted(given, key=lambda column: -len(column.features)):
        finer = None if column.codes is None else combine_codes(strata, column.codes[rows])
        # The first category may be as fine as it likes: no other term could stand in for it.
        rows_needed = _ROWS_PER_STRATUM if strata.any() else 1.25
        if finer is not None and finer.max() * rows_needed < len(rows):
            strata = finer
        else:
            left_over.append(column)
    return strata, left_over


def _main_terms(columns: Sequence[TestedColumn]) -> Iterator[np.ndarray]:
    for features in itertools.zip_longest(*(column.features for column in columns)):
        yield from (feature for feature in features if feature is not None)


def _products(
    given: Sequence[TestedColumn], left_over: Sequence[TestedColumn]
) -> Iterator[np.ndarray]:
    """Yield products of two columns' features, the simplest first."""
    unstratified = set(map(id, left_over))
    pairs = [pair for pair in itertools.combinations(given, 2) if unstratified & set(map(id, pair))]
    for order in range(_MAX_PRODUCT_ORDER):
        for first, second in pairs:
            for i in range(order + 1):
                if i < len(first.features) and order - i < len(second.features):
                    yield first.features[i] * second.features[order - i]


class Conditioner:
    """A least-squares fit on the given columns: strata of categories, slopes, curves and products.

    Attributes:
        num_free: The rows, less the parameters of the fit.
        is_exact: Whether the strata alone hold all the given columns.
        has_slopes: Whether each stratum has its own slope on each number.
    """

    def __init__(self, given: Sequence[TestedColumn], rows: np.ndarray) -> None:
        self._strata, left_over = _stratify(given, rows)
        sizes = np.bincount(self._strata)
        self._averager = sum_by(self._strata, 1 / sizes[self._strata])
        self._slopes: list[tuple[np.ndarray, sparse.csc_array]] = []
        self._basis = np.empty((0, len(rows)), dtype=np.float32)
        self.num_free = len(rows) - len(sizes)
        self.is_exact = not left_over
        lines = [column.line for column in left_over if column.line is not None]
        # The products below give a few strata their own slopes, but cannot afford many.
        most_strata = len(rows) / (_ROWS_PER_STRATUM * (1 + len(lines)))
        self.has_slopes = bool(lines) and _MIN_SLOPED_STRATA <= len(sizes) < most_strata
        for line in lines if self.has_slopes else ():
            self._add_slopes(take_rows(line, rows))
        budget = max(len(left_over), min(self.num_free // _ROWS_PER_TERM, _MAX_TERMS))
        terms = list(itertools.islice(_main_terms(left_over), budget))
        spare = max(0, min(budget, _MAX_TERMS_WITH_PRODUCTS) - len(terms))
        terms += itertools.islice(_products(given, left_over), spare)
        if terms:
            self.add_terms(take_rows(np.array(terms), rows))

    def _add_slopes(self, line: np.ndarray) -> None:
        """Give a number its own slope in each stratum where it varies."""
        [fresh] = self.residuals(line[None])
        squares = np.bincount(self._strata, np.square(fresh))
        varies = squares > _NEGLIGIBLE * np.bincount(self._strata, np.square(line))
        weights = np.divide(1, squares, where=varies, out=np.zeros_like(squares))
        pulls = fresh * weights[self._strata]
        self._slopes.append((fresh, sum_by(self._strata, pulls)))
        self.num_free -= int(varies.sum())

    def add_terms(self, terms: np.ndarray) -> None:
        """Add ``terms``, which must be functions of the given columns, to the fit."""
        fresh = self.residuals(terms / np.sqrt(sum_squares(terms) + 1e-12)[:, None])
        variances, directions = np.linalg.eigh((fresh @ fresh.T).astype(float))
        kept = variances > _NEGLIGIBLE
        rotation = (directions[:, kept] / np.sqrt(variances[kept])).astype(np.float32)
        self._basis = np.vstack([self._basis, rotation.T @ fresh])
        self.num_free -= int(kept.sum())

    def residuals(self, features: np.ndarray) -> np.ndarray:
        """Return what the fit leaves of ``features``, which has one row per feature."""
        if self._averager.shape[0] == 1:
            left = features - features.mean(axis=1, keepdims=True)
        else:
            left = features - (self._averager @ features.T).T.take(self._strata, axis=1)
        for line, fitter in self._slopes:
            left -= line * (fitter @ left.T).T.take(self._strata, axis=1)
        if self._basis.size:
            left -= (left @ self._basis.T) @ self._basis
        return left
