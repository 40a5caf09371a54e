"""Covariates as numeric matrices, with several imputations of what is missing."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch import Tensor

from sdv_causal.balancing.learners.regression import FOLDS
from sdv_causal.encoding.column import Column, ColumnSpec
from sdv_causal.encoding.levels import MIN_LEVEL_ROWS
from sdv_causal.encoding.table import TableEncoder
from sdv_causal.scm.evidence import Evidence
from sdv_causal.scm.fitting import fit_model
from sdv_causal.scm.intervention import STRUCTURAL
from sdv_causal.scm.model import CausalModel
from sdv_causal.scm.noise import make_generator
from sdv_causal.scm.posterior import sample_posterior
from sdv_causal.scm.settings import Settings

IMPUTATIONS = FOLDS  # so that each fold's models learn from an imputation of their own
_MAX_LEVELS, _LEAST_LEVELS, _MAX_FLAG_CELLS = 1000, 50, 20_000_000
_MIN_KNOWN_ROWS = 100
_VALUE, _MISSING, _OTHER = -1, -2, -3


@dataclass
class Covariates:
    """One feature for a number, a flag for each level, and a flag where a column can be missing.

    Each feature is a column's position and a part of it: a level's code, or a constant above.
    """

    encoder: TableEncoder
    imputer: CausalModel | None
    features: list[list[int]]
    fills: np.ndarray

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        specs: Mapping[str, ColumnSpec],
        later: Sequence[str],
        settings: Settings,
        seed: int,
    ) -> 'Covariates':
        """Learn the columns in ``specs``. The ``later`` columns only inform the imputations."""
        complete = [name for name in specs if frame[name].notna().all()]
        imputer = None
        if any(frame[name].notna().any() for name in specs if name not in complete):
            # Incomplete columns come last, given all else: only then do the complete cases teach
            # the right mechanism under any pattern that is missing at random.
            parents = {name: [*complete, *later[:at]] for at, name in enumerate(later)}
            parents |= {name: [] for name in complete}
            everything = {**specs, **dict.fromkeys(later, ColumnSpec('number'))}
            linked = [(*later, name) for name in specs if name not in complete]
            imputer = fit_model(frame, everything, parents, settings, seed, linked, complete)
        encoder = imputer.encoder if imputer else TableEncoder.fit(frame, specs)
        features = [
            [position, part]
            for position, name in enumerate(specs)
            for part in _choose_parts(name, encoder.columns[position])
        ]
        covariates = cls(encoder, imputer, features, np.full(len(features), np.nan))
        values = encoder.encode(frame)
        covariates.fills = np.nanmean(covariates._expand(values, values), axis=0)
        return covariates

    @property
    def sources(self) -> list[str]:
        """The column behind each feature."""
        return [self.encoder.names[position] for position, _ in self.features]

    @property
    def labels(self) -> list[str]:
        """A name for each feature."""
        suffixes = {_VALUE: '', _MISSING: ' (missing)', _OTHER: ' (rare levels)'}
        return [
            name + (suffixes[part] if part < 0 else f' = {self.encoder.labels[name][part]}')
            for name, (_, part) in zip(self.sources, self.features, strict=True)
        ]

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """Return ``[imputations, rows, features]``. The same frame gets the same imputations."""
        observed = self.encoder.encode(frame)
        completed = [observed]
        incomplete = observed[sorted({position for position, _ in self.features})].isnan().any(0)
        if self.imputer and incomplete.any():
            completed = _impute(self.imputer, observed, incomplete)
        return np.stack([self._expand(observed, values) for values in completed])

    def _expand(self, observed: Tensor, completed: Tensor) -> np.ndarray:
        matrix = np.empty((len(self.features), observed.shape[1]))
        for row, (position, part), fill in zip(matrix, self.features, self.fills, strict=True):
            is_imputed = _can_impute(self.encoder.columns[position])
            cells = (completed if is_imputed else observed)[position].numpy()
            if part == _MISSING:
                row[:] = observed[position].isnan().numpy()
                continue
            if part == _OTHER:
                row[:] = cells >= _count_common(self.encoder.columns[position])
            else:
                row[:] = cells if part == _VALUE else cells == part
            row[np.isnan(cells)] = fill
        return matrix.T


def _can_impute(column: Column) -> bool:
    """Filling most of a column from a few rows would invent ties to the treatment and outcome."""
    missing = float(column.class_counts[-1]) * column.has_missing
    return float(column.class_counts.sum()) - missing >= min(missing, _MIN_KNOWN_ROWS)


def _get_level_counts(column: Column) -> Tensor:
    return (column.level_share * column.class_counts[column.level_class]).round()


def _count_common(column: Column) -> int:
    """Return how many levels get a flag. Codes run from the commonest level to the rarest."""
    affordable = max(_MAX_FLAG_CELLS // int(column.class_counts.sum()), _LEAST_LEVELS)
    return min(int((_get_level_counts(column) >= MIN_LEVEL_ROWS).sum()), affordable, _MAX_LEVELS)


def _choose_parts(name: str, column: Column) -> list[int]:
    if column.is_constant:
        return []
    missing = [_MISSING] * column.has_missing
    if column.is_number:
        return [_VALUE, *missing]
    counts, common = _get_level_counts(column), _count_common(column)
    rare = float(counts[common:].sum())
    if rare > max(0.2 * float(counts.sum()), 20):
        warnings.warn(
            f'Covariate {name!r} has {len(counts):,} levels. The {common} commonest are balanced'
            f' singly and the rest, {rare / float(counts.sum()):.0%} of the rows, as one group. If'
            ' those levels confound the effect, merge them into fewer, meaningful ones.',
            stacklevel=2,
        )
    levels = [*range(common), *[_OTHER] * (rare >= MIN_LEVEL_ROWS)]
    # One flag says all that there is to say about two levels.
    return [*(levels[1:] if len(levels) <= 2 else levels), *missing]


def _impute(model: CausalModel, observed: Tensor, incomplete: Tensor) -> list[Tensor]:
    gaps = observed[:, incomplete].repeat(1, IMPUTATIONS)
    evidence = Evidence(gaps, ~gaps.isnan(), missing_above=STRUCTURAL)
    drawn = sample_posterior(model, evidence, make_generator(model.device, model.seed, 1))
    return [observed.masked_scatter(incomplete, part) for part in drawn.chunk(IMPUTATIONS, dim=1)]
