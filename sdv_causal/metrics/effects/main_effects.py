"""Each column regressed on others, in the real rows and in the synthetic ones."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from sdv_causal.metrics.comparison import MIN_SUBJECTS, REAL, SYNTHETIC, Comparison, is_category
from sdv_causal.metrics.effects.conclusions import Coefficient
from sdv_causal.metrics.effects.regression import Fit, fit_linear, fit_logistic
from sdv_causal.metrics.effects.terms import MAX_LEVELS, Terms, to_outcomes, to_terms
from sdv_causal.metrics.features import take_rows

REAL_ROWS = 50_000
SYNTHETIC_ROWS = 20_000, 200_000  # The wider the table, the fewer.
SYNTHETIC_CELLS = 5_000_000  # Rows times pairs of columns.
DAY = 86_400e9  # Dates are in nanoseconds, and their coefficients by the day.
MAX_TERMS = 80
ROWS_PER_TERM = 5
NUM_RELATIVES = 8
RELATIVE_ROWS = 5_000
PENALTY = 0.01  # As a prior with a standard deviation of 10 on log odds.
ROUNDING = 1e-6  # Of the unit. A smaller standard error means that the relation is exact.

FIELDS = [
    'column',
    'predictor',
    'outcome',
    'term',
    'model',
    'real',
    'synthetic',
    'std_error',
    'drift',
]
FIELDS += ['unit', 'conclusion', 'beyond_chance', 'score']

Estimate = tuple[dict[str, str], Coefficient]


class MainEffects:
    """Compares regressions on two tables. Each regression is fitted once, whoever asks for it."""

    def __init__(self, tables: Comparison) -> None:
        real, synthetic = (
            tables.frames[role][tables.columns].set_axis(tables.subject_codes[role])
            for role in (REAL, SYNTHETIC)
        )
        for rows in real, synthetic:
            rows[tables.dates] /= DAY
        num_rows = np.clip(SYNTHETIC_CELLS // max(real.shape[1], 1) ** 2, *SYNTHETIC_ROWS)
        self._rows = take_rows(real, REAL_ROWS), take_rows(synthetic, num_rows)
        self._has_subjects = tables.subjects is not None
        self._fixed = tables.subjects.fixed_columns if tables.subjects else ()
        self._min_subjects = max(tables.min_subjects, MIN_SUBJECTS)
        self._terms = {name: to_terms(*self._get(name)) for name in real}
        self._found: dict[tuple[str, ...], list[Estimate]] = {}

    def compare(self, predictors: Mapping[str, Sequence[str]]) -> pd.DataFrame:
        """Return a row for each coefficient of each column on its ``predictors``."""
        estimates = []
        for name, others in predictors.items():
            if (key := (name, *sorted(others))) not in self._found:
                self._found[key] = list(self._regress(name, others))
            estimates += self._found[key]
        rows: list[dict[str, Any]] = []
        for labels, each in estimates:
            conclusion, score = each.judge(len(estimates))
            figures = {
                'drift': each.gap / each.std_error,
                'conclusion': conclusion,
                'beyond_chance': each.is_beyond_chance(len(estimates)),
                'score': score,
            }
            rows.append(labels | vars(each) | figures)
        return pd.DataFrame(rows, columns=FIELDS)

    def choose_others(self) -> dict[str, list[str]]:
        """Return all other columns for each column or, in a wide table, its closest relatives."""
        names = [name for name, terms in self._terms.items() if terms.labels]
        sizes = np.array([len(self._terms[name].labels) for name in names], dtype=int)
        if sizes.sum() <= min(MAX_TERMS, len(self._rows[0]) / ROWS_PER_TERM) or len(names) < 2:
            return {name: [other for other in names if other != name] for name in names}
        # Both tables choose equally. Chosen by one, a chance relation there would look changed.
        num_rows = min(*map(len, self._rows), RELATIVE_ROWS)
        values = np.vstack(
            [np.hstack([each[:, :num_rows] for each in self._terms[n].tables]) for n in names]
        )
        values -= values.mean(axis=1, keepdims=True)
        values /= np.linalg.norm(values, axis=1, keepdims=True).clip(min=ROUNDING)
        strengths = np.abs(values @ values.T)
        for axis in 0, 1:
            strengths = np.maximum.reduceat(strengths, sizes.cumsum() - sizes, axis=axis)
        np.fill_diagonal(strengths, -1)
        closest = np.argsort(-strengths, axis=1)[:, : min(NUM_RELATIVES, len(names) - 1)]
        return {n: [names[i] for i in sorted(row)] for n, row in zip(names, closest, strict=True)}

    def _get(self, name: str) -> tuple[pd.Series, pd.Series, int]:
        return self._rows[0][name], self._rows[1][name], self._min_subjects

    def _regress(self, name: str, others: Sequence[str]) -> Iterator[Estimate]:
        if not others or not (read := to_outcomes(*self._get(name))):
            return
        label, is_flag, outcomes = read
        widest = find_widest(self._rows[0], others)
        terms = {other: self._terms[other] for other in others if other != widest}
        known = [np.flatnonzero(~np.isnan(each)) for each in outcomes]
        if not len(known[1]):
            return
        inputs = [
            (
                _stack(terms.values(), side, rows),
                outcomes[side][rows],
                to_groups(frame, widest)[rows],
                frame.index.to_numpy()[rows] if self._has_subjects else None,
            )
            for side, (frame, rows) in enumerate(zip(self._rows, known, strict=True))
        ]
        ratio, spread = len(known[0]) / len(known[1]), float(inputs[0][1].std())
        labels = {'column': name, 'outcome': label, 'model': 'linear'}
        if widest or not is_flag:
            real, synthetic = (fit_linear(*each) for each in inputs)
        if widest:
            counts = [len(np.unique(groups)) for _, _, groups, _ in inputs]
            (value, error), (made, _) = map(_measure_spread, (real, synthetic), counts)
            # Rows that keep each level's real mean also keep its noise, and are as faithful.
            value = float(np.clip(made, value, real.group_effects.std()))
            if error > ROUNDING * spread:
                term = f'{widest} (spread of its levels)'
                yield (
                    labels | {'predictor': widest, 'term': term},
                    Coefficient(value, made, error, ratio, spread),
                )
        if is_flag:
            # The same penalty per row shrinks both tables alike.
            real, synthetic = (
                fit_logistic(*inputs[0], PENALTY),
                fit_logistic(*inputs[1], PENALTY / ratio),
            )
            labels, spread = labels | {'model': 'logistic'}, 1 / spread
        described = [
            (other, term, each.scale, span)
            for other, each in terms.items()
            for term, span in zip(each.labels, each.spans, strict=True)
        ]
        is_fixed = np.array([predictor in self._fixed for predictor, *_ in described], dtype=bool)
        errors, noises = (_choose_errors(fit, is_fixed) for fit in (real, synthetic))
        for index, (predictor, named, scale, span) in enumerate(described):
            if named and errors[index] * span > ROUNDING * spread:
                # Log odds grow uncertain as a level nears all or none, whatever the rows' number.
                looseness = np.fmax(ratio, is_flag * (noises[index] / errors[index]) ** 2)
                first, second = real.slopes[index] / scale, synthetic.slopes[index] / scale
                error, unit = errors[index] / scale, spread / span / scale
                coefficient = Coefficient(first, second, error, looseness, unit)
                yield labels | {'predictor': predictor, 'term': named}, coefficient


_KNOWN: WeakKeyDictionary[Comparison, MainEffects] = WeakKeyDictionary()


def get_main_effects(tables: Comparison) -> MainEffects:
    """Return the one ``MainEffects`` of these tables."""
    if tables not in _KNOWN:
        _KNOWN[tables] = MainEffects(tables)
    return _KNOWN[tables]


def compare_main_effects(tables: Comparison) -> pd.DataFrame:
    """Compare each column's regression on its parents or, outside a graph, on the others."""
    effects, graph = get_main_effects(tables), tables.graph
    known = {} if graph is None else graph.subgraph(tables.columns).pred
    others = {} if len(known) == len(tables.columns) else effects.choose_others()
    return effects.compare(others | {name: sorted(parents) for name, parents in known.items()})


def find_widest(real: pd.DataFrame, names: Sequence[str]) -> str | None:
    """Return the category with the most levels, if it has too many to give each one a term."""
    counts = {name: real[name].nunique() for name in names if is_category(real[name])}
    # Levels of one row each would leave nothing to compare within them.
    wide = [name for name, count in counts.items() if MAX_LEVELS < count <= len(real) / 2]
    return max(wide, key=counts.__getitem__, default=None)


def to_groups(rows: pd.DataFrame, name: str | None) -> np.ndarray:
    """Return each row's level of the named category, or one group for all."""
    return np.zeros(len(rows), dtype=int) if name is None else rows[name].array.codes


def _stack(terms: Iterable[Terms], side: int, rows: np.ndarray) -> np.ndarray:
    blocks = [each.tables[side] for each in terms]
    return np.concatenate(blocks).T[rows].astype(float) if blocks else np.empty((len(rows), 0))


def _choose_errors(fit: Fit, is_fixed: np.ndarray) -> np.ndarray:
    """A robust error is too small for a rare level, and a plain one for uneven noise."""
    plain = fit.plain_errors * np.where(is_fixed, np.sqrt(fit.design_effect), 1)
    return np.maximum(plain, fit.robust_errors)


def _measure_spread(fit: Fit, num_groups: int) -> tuple[float, float]:
    """Return the standard deviation of the groups' effects beyond noise, and its standard error."""
    noise = fit.noise * fit.design_effect
    variance = np.maximum(fit.group_effects.var() - (num_groups - 1) * noise, 0)
    doubt = np.sqrt(2 * (num_groups - 1) * noise**2 + 4 * variance * noise)
    return float(np.sqrt(variance)), float(np.sqrt(variance + doubt) - np.sqrt(variance))
