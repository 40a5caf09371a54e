"""One adjusted analysis, run on the real rows and on the synthetic ones."""

from collections.abc import Sequence

import networkx as nx
import numpy as np
import pandas as pd

from sdv_causal.metrics.base import Breakdown, TableMetric
from sdv_causal.metrics.comparison import REAL, SYNTHETIC, Comparison, is_category, level_text
from sdv_causal.metrics.effects.conclusions import LOST, UNKNOWN, Z_95, Coefficient, get_span
from sdv_causal.metrics.effects.main_effects import find_widest, to_groups
from sdv_causal.metrics.effects.regression import fit_linear
from sdv_causal.metrics.features import to_matrices

ROUNDING = 1e-6  # Of the outcome's spread. Single precision leaves smaller errors than this.


class TreatmentEffectSimilarity(TableMetric):
    """Whether the same adjusted analysis finds the same effect in real and synthetic rows.

    The analysis regresses the outcome on the treatment and the covariates, with robust standard
    errors. The score is 1 while the two effects lie within 1.5 standard errors of their gap. Beyond
    that it falls to the share of the effect that is kept, so a halved effect scores about 0.5. A
    conclusion that is lost, invented or reversed scores at most 0.4. Where the tables are so small
    that they would agree with a large effect missing, the score is NaN.

    Options:
        treatment_column: A category, or a number, whose effect is then per unit.
        outcome_column: A number, or a category, whose effect is then on a level's probability.
        covariate_columns: By default the treatment's parents in the metadata's graph or, if the
            treatment is not in a graph, all other columns.
        treated_value: The level that is compared with all others. With two levels the default is
            the one that sorts last, such as 1, True or 'yes'.
        outcome_value: The level whose probability is the outcome, with the same default.
    """

    name = 'Treatment Effect Similarity'

    @classmethod
    def score(
        cls,
        tables: Comparison,
        *,
        treatment_column: str | None = None,
        outcome_column: str | None = None,
        covariate_columns: Sequence[str] | None = None,
        treated_value: object = None,
        outcome_value: object = None,
    ) -> Breakdown:
        """Return the score, the ``conclusion``, the ``real`` and ``synthetic`` effects, and more.

        Where the rows allow no answer, the score is NaN and ``error`` says why.
        """
        treatment = tables.check_column(treatment_column, 'treatment_column')
        outcome = tables.check_column(outcome_column, 'outcome_column')
        if treatment == outcome:
            raise ValueError(f'Column {outcome!r} cannot be both the treatment and the outcome.')
        covariates = _choose_covariates(tables, treatment, outcome, covariate_columns)
        treated_level = _choose_level(tables.real[treatment], treated_value, 'treated_value')
        outcome_level = _choose_level(tables.real[outcome], outcome_value, 'outcome_value')

        widest = find_widest(tables.real, covariates)

        def analyse(role: str) -> tuple[dict[str, float], np.ndarray, np.ndarray]:
            rows = tables.frames[role].dropna(subset=[treatment, outcome])
            doses = to_values(rows[treatment], treated_level)
            results = to_values(rows[outcome], outcome_level)
            subjects = tables.subject_codes[role][rows.index] if tables.subjects else None
            return _regress(doses, results, rows[covariates], widest, subjects), doses, results

        (real, *terms), (synthetic, doses, _) = analyse(REAL), analyse(SYNTHETIC)
        conclusion, score, error = _conclude(real, synthetic, terms[0], terms[1], len(doses))
        return {
            'score': score,
            'conclusion': conclusion,
            'error': error,
            'real': real,
            'synthetic': synthetic,
            'covariate_columns': covariates,
            'treated_value': treated_level,
            'outcome_value': outcome_level,
        }


def _choose_covariates(
    tables: Comparison, treatment: str, outcome: str, given: Sequence[str] | None
) -> list[str]:
    graph = tables.graph
    if given is not None:
        given = [given] if isinstance(given, str) else given
        names = [tables.check_column(name, 'covariate_columns') for name in given]
        if treatment in names or outcome in names:
            raise ValueError('`covariate_columns` must leave out the treatment and the outcome.')
    elif graph is not None and treatment in graph:
        if outcome in nx.ancestors(graph, treatment):
            raise ValueError(
                f'The graph has the outcome {outcome!r} as a cause of the treatment '
                f'{treatment!r}. Swap the two, correct the graph, or pass `covariate_columns`.'
            )
        names = list(graph.predecessors(treatment))
    else:
        names = [name for name in tables.real if name not in (treatment, outcome)]
    return [name for name in dict.fromkeys(names) if name not in tables.skipped_columns]


def _choose_level(real: pd.Series, value: object, argument: str) -> str | None:
    """Return the level that counts as 1, or None for a number that is used as it is."""
    if not is_category(real):
        return None if value is None else _choose_level(_as_levels(real), value, argument)
    levels = sorted(real.dropna().unique())
    if value is None and len(levels) <= 2:
        return levels[-1] if levels else ''
    if level_text(value) not in levels:
        raise ValueError(
            f'Set `{argument}` to one of the values of column {real.name!r}, such as {levels[:10]}.'
        )
    return level_text(value)


def _as_levels(column: pd.Series) -> pd.Series:
    return column.astype('category').cat.rename_categories(level_text)


def to_values(column: pd.Series, level: str | None) -> np.ndarray:
    """Return a number as it is, or 1 for the rows at ``level`` and 0 for the others."""
    return (column if level is None else _as_levels(column) == level).to_numpy(float)


def _regress(
    treatment: np.ndarray,
    outcome: np.ndarray,
    covariates: pd.DataFrame,
    widest: str | None,
    subjects: np.ndarray | None,
) -> dict[str, float]:
    """Return the treatment's coefficient, with its HC1 standard error and 95% interval."""
    estimate = std_error = np.nan
    if len(treatment) > 2 and (scale := treatment.std()):
        others = to_matrices([covariates.drop(columns=[widest] if widest else [])])
        design = np.column_stack([(treatment - treatment.mean()) / scale, *others])
        fit = fit_linear(design, outcome - outcome.mean(), to_groups(covariates, widest), subjects)
        estimate, std_error = fit.slopes[0] / scale, fit.robust_errors[0] / scale
    return {
        'estimate': float(estimate),
        'std_error': float(std_error),
        'ci_low': float(estimate - Z_95 * std_error),
        'ci_high': float(estimate + Z_95 * std_error),
    }


def _find_error(effect: dict[str, float], treatment: np.ndarray, outcome: np.ndarray) -> str | None:
    """Return why the real rows show no effect to compare, if they do not."""
    if np.isnan(effect['estimate']):
        cause = 'There are too few real rows, or the covariates fix their treatment.'
    elif (
        np.ptp(outcome) == 0
        or np.hypot(effect['estimate'], effect['std_error']) * treatment.std()
        < ROUNDING * outcome.std()
    ):
        cause = 'The real outcome is constant, or the covariates give it exactly.'
    else:
        return None
    return f'{cause} Pass `covariate_columns` that precede the treatment.'


def _conclude(
    real: dict[str, float],
    synthetic: dict[str, float],
    treatment: np.ndarray,
    outcome: np.ndarray,
    num_synthetic: int,
) -> tuple[str, float, str | None]:
    """Return the conclusion, its score, and the reason if there is no score."""
    if error := _find_error(real, treatment, outcome):
        return UNKNOWN, np.nan, error
    if np.isnan(synthetic['estimate']):
        return LOST, 0.0, None  # The synthetic rows cannot answer what the real ones can.
    ratio, unit = len(outcome) / num_synthetic, outcome.std() / get_span(treatment)
    effect = Coefficient(real['estimate'], synthetic['estimate'], real['std_error'], ratio, unit)
    conclusion, score = effect.judge()
    if conclusion == UNKNOWN:
        small = 'synthetic' if ratio > 1 else 'real'
        error = f'The {small} table is too small to tell: even a large effect could be missing.'
    return conclusion, score, error
