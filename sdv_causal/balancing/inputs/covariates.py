"""Covariates as numeric matrices, with several imputations of what is missing."""

import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from torch import Tensor

from sdv_causal.balancing.learners.regression import FOLDS
from sdv_causal.encoding.column import WITHHELD, ColumnSpec
from sdv_causal.encoding.levels import MIN_LEVEL_ROWS
from sdv_causal.encoding.people import Holders, People
from sdv_causal.encoding.table import TableEncoder
from sdv_causal.numerics.noise import make_generator
from sdv_causal.scm.causal.intervention import STRUCTURAL
from sdv_causal.scm.fit.fitting import fit_model
from sdv_causal.scm.fit.settings import Settings
from sdv_causal.scm.infer.evidence import Evidence
from sdv_causal.scm.infer.posterior import sample_posterior
from sdv_causal.scm.model import CausalModel

IMPUTATIONS = FOLDS  # so that each fold's models learn from an imputation of their own
_MAX_LEVELS, _LEAST_LEVELS, _MAX_FLAG_CELLS = 1000, 50, 20_000_000
_MIN_KNOWN_ROWS = 100
_VALUE, _MISSING, _OTHER = -1, -2, -3
_Cells = dict[str, np.ndarray]


@dataclass
class Covariate:
    """A column's features: one for a number, a flag per level, and a flag where it can be missing.

    Attributes:
        name: The column.
        parts: For each feature, a level's code or a constant above.
        fills: Each feature's value in a gap that is not imputed.
        is_imputed: Whether its gaps are.
        num_flagged: How many levels are told apart. Codes run from the commonest to the rarest.
        num_kept: How many of them enough subjects hold for their labels to be stored.
    """

    name: str
    parts: list[int]
    fills: np.ndarray
    is_imputed: bool
    num_flagged: int = 0
    num_kept: int | None = None

    def expand(self, observed: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Return ``[features, rows]``, given the cells before and after imputation."""
        matrix = np.empty((len(self.parts), len(observed)))
        for row, part, fill in zip(matrix, self.parts, self.fills, strict=True):
            if part == _MISSING:
                row[:] = np.isnan(observed)
                continue
            if part == _OTHER:
                row[:] = (cells >= self.num_flagged) | (cells == WITHHELD)
            else:
                row[:] = cells if part == _VALUE else cells == part
            row[np.isnan(cells)] = fill
        return matrix


@dataclass
class Covariates:
    """The covariates, the encoder of those that are categories, and the model of their gaps."""

    columns: list[Covariate]
    encoder: TableEncoder
    imputer: CausalModel | None = None

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        specs: Mapping[str, ColumnSpec],
        later: Sequence[str],
        people: People,
        settings: Settings,
        seed: int,
    ) -> 'Covariates':
        """Learn the columns in ``specs``. The ``later`` columns only inform the imputations."""
        encoder, columns = TableEncoder([], [], {}), []
        for name, spec in specs.items():
            holders, cells = Holders(people.min_subjects, people.codes), frame[name]
            kept = None
            if spec.kind == 'category':
                codes = pd.factorize(cells)[0]
                kept = int((holders.count(codes + 1)[1:] >= holders.least).sum())
                encoder.add_column(cells, spec, holders if kept else replace(holders, least=1))
            columns.append(_learn(name, encoder.encode_column(name, cells).numpy(), kept, holders))

        usable = [each.name for each in columns if each.parts and each.num_kept != 0]
        complete = [name for name in usable if frame[name].notna().all()]
        if not any(frame[name].notna().any() for name in usable if name not in complete):
            return cls(columns, encoder)
        # Incomplete columns come last, given all else: only then do the complete cases teach the
        # right mechanism under any pattern that is missing at random.
        parents = {name: [*complete, *later[:at]] for at, name in enumerate(later)}
        parents |= {name: [] for name in complete}
        everything = {n: specs[n] for n in usable} | dict.fromkeys(later, ColumnSpec('number'))
        linked = [(*later, name) for name in usable if name not in complete]
        people = replace(people, fixed=())
        imputer = fit_model(frame, everything, parents, settings, seed, linked, complete, people)
        return cls(columns, encoder, imputer)

    def withhold_levels(self) -> 'Covariates':
        """Return the covariates as they may be stored. A rare level no longer sets its own flag."""
        encoder = deepcopy(self.encoder)
        kept = {each.name: each.num_kept for each in self.columns}
        for name in [name for name in encoder.names if not kept[name]]:
            del encoder.columns[encoder.names.index(name)], encoder.labels[name]
            encoder.names.remove(name)
        encoder.withhold_levels([kept[name] or 0 for name in encoder.names])
        return replace(self, encoder=encoder)

    @property
    def sources(self) -> list[str]:
        """The column behind each feature."""
        return [each.name for each in self.columns for _ in each.parts]

    @property
    def labels(self) -> list[str | None]:
        """A name for each feature, or ``None`` for the flag of a level that is withheld."""

        def label(column: Covariate, part: int) -> str | None:
            if part < 0:
                return column.name + {_MISSING: ' (missing)', _OTHER: ' (rare levels)'}.get(
                    part, ''
                )
            is_kept = part < (column.num_kept or 0)
            return f'{column.name} = {self.encoder.labels[column.name][part]}' if is_kept else None

        return [label(each, part) for each in self.columns for part in each.parts]

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """Return ``[imputations, rows, features]``. The same frame gets the same imputations."""
        observed = {each.name: self._read(each, frame) for each in self.columns if each.parts}
        columns = [each for each in self.columns if each.parts]
        matrices = []
        for cells in self._complete(frame, observed):
            blocks = [each.expand(observed[each.name], cells[each.name]) for each in columns]
            matrices.append(np.vstack([np.empty((0, len(frame))), *blocks]).T)
        return np.stack(matrices)

    def _complete(self, frame: pd.DataFrame, observed: _Cells) -> list[_Cells]:
        names = self.imputer.encoder.names if self.imputer else []
        wanted = [each.name for each in self.columns if each.is_imputed and each.name in names]
        gaps = {name: np.isnan(observed[name]) for name in wanted if name in observed}
        incomplete = np.any([np.zeros(len(frame)), *gaps.values()], axis=0)
        if not (self.imputer and incomplete.any()):
            return [observed]
        completions = []
        for drawn in _impute(self.imputer, frame[incomplete]):
            completions.append(cells := dict(observed))
            for name, missing in gaps.items():
                cells[name] = cells[name].copy()
                cells[name][missing] = drawn[names.index(name)].numpy()[missing[incomplete]]
        return completions

    def flag_withheld(self, frame: pd.DataFrame) -> np.ndarray:
        """Return ``[rows, flags]`` for the withheld levels that the estimate told apart."""
        flags = [np.empty((len(frame), 0))]
        for column in self.columns:
            if column.num_kept is not None and column.num_kept < column.num_flagged:
                rare = frame[column.name][self._read(column, frame) == WITHHELD]
                counts = rare.value_counts()[: column.num_flagged]
                levels = counts.index[counts >= MIN_LEVEL_ROWS]
                flags += [frame[column.name].isin([level]).to_numpy()[:, None] for level in levels]
        return np.hstack(flags)

    def _read(self, column: Covariate, frame: pd.DataFrame) -> np.ndarray:
        cells = frame[column.name]
        if column.num_kept == 0 and column.name not in self.encoder.labels:
            return np.where(cells.isna(), np.nan, WITHHELD)
        return self.encoder.encode_column(column.name, cells).numpy()


def can_impute(known: float, missing: float) -> bool:
    """Filling most of a column from a few rows would invent ties to the treatment and outcome."""
    return known >= min(missing, _MIN_KNOWN_ROWS)


def count_flagged(counts: np.ndarray, num_rows: int) -> int:
    """Return how many levels get a flag, given each one's rows."""
    affordable = max(_MAX_FLAG_CELLS // num_rows, _LEAST_LEVELS)
    last = np.flatnonzero(counts >= MIN_LEVEL_ROWS).max(initial=-1)
    return min(int(last) + 1, affordable, _MAX_LEVELS)


def _learn(name: str, cells: np.ndarray, num_kept: int | None, holders: Holders) -> Covariate:
    known = ~np.isnan(cells)
    _, level, counts = np.unique(cells[known], return_inverse=True, return_counts=True)
    parts, flagged = [], 0
    if num_kept is not None:
        flagged = count_flagged(counts, len(cells))
        parts = _choose_levels(name, counts, flagged)
    elif len(counts) > 1:
        # The mean and the spread of a number that few subjects vary would be their own values.
        is_unusual = level != counts.argmax()
        parts = [_VALUE] * bool(holders.take(known).count(is_unusual * 1)[1] >= holders.least)
    parts += [_MISSING] * bool(known.any() and not known.all())
    is_imputed = can_impute(known.sum(), (~known).sum())
    column = Covariate(name, parts, np.full(len(parts), np.nan), is_imputed, flagged, num_kept)
    column.fills = np.nanmean(column.expand(cells, cells), axis=1)
    return column


def _choose_levels(name: str, counts: np.ndarray, flagged: int) -> list[int]:
    rare = counts[flagged:].sum()
    if rare > max(0.2 * counts.sum(), 20):
        warnings.warn(
            f'Covariate {name!r} has {len(counts):,} levels. The {flagged} commonest are balanced'
            f' singly and the rest, {rare / counts.sum():.0%} of the rows, as one group. If those'
            ' levels confound the effect, merge them into fewer, meaningful ones.',
            stacklevel=2,
        )
    levels = [*range(flagged), *[_OTHER] * bool(rare >= MIN_LEVEL_ROWS)]
    # One flag says all that there is to say about two levels.
    return levels[1:] if len(levels) <= 2 else levels


def _impute(model: CausalModel, frame: pd.DataFrame) -> Sequence[Tensor]:
    gaps = model.encoder.encode(frame).repeat(1, IMPUTATIONS)
    evidence = Evidence(gaps, ~gaps.isnan(), missing_above=STRUCTURAL)
    drawn = sample_posterior(model, evidence, make_generator(model.device, model.seed, 1))
    return drawn.chunk(IMPUTATIONS, dim=1)
