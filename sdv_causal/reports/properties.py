"""The report's properties. Each is a score and a table of details, with no row of the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sdv_causal.graph.checking import check_graph
from sdv_causal.metrics.base import mean_of_known
from sdv_causal.metrics.boosting import detection_auc
from sdv_causal.metrics.comparison import HELD_OUT, REAL, SYNTHETIC, Comparison
from sdv_causal.metrics.effects.calendar import compare_calendars
from sdv_causal.metrics.effects.main_effects import compare_main_effects
from sdv_causal.metrics.features import take_rows
from sdv_causal.metrics.independence import MAX_ROWS, IndependenceSimilarity
from sdv_causal.metrics.mechanism import MechanismSimilarity
from sdv_causal.metrics.privacy.copying import find_copying
from sdv_causal.metrics.privacy.disclosure import count_disclosures, score_disclosures
from sdv_causal.metrics.shapes_and_trends import score_column_shapes, score_pair_trends
from sdv_causal.metrics.treatment_effect import TreatmentEffectSimilarity, to_values
from sdv_causal.reports.style import POOR_SCORE

SHAPES = 'Column Shapes'
TRENDS = 'Column Pair Trends'
MECHANISMS = 'Causal Mechanisms'
MAIN_EFFECTS = 'Main Effects'
INDEPENDENCES = 'Independences'
EFFECT = 'Treatment Effect'
CALENDAR = 'Calendar'
DETECTION = 'Detection'
MEMORISATION = 'Memorisation'
DISCLOSURE = 'Disclosure'
GRAPH_CHECK = 'Graph Check'

MIN_ROWS = 100  # With fewer, a correlation of a quarter could be lost and not show.


@dataclass(frozen=True)
class Property:
    """A score from 0 to 1, or NaN where there is nothing to score, and what it rests on."""

    score: float
    details: pd.DataFrame


def get_scores(found: Mapping[str, Property]) -> dict[str, float]:
    """Return the score of each property that judges the synthetic rows."""
    return {name: each.score for name, each in found.items() if name != GRAPH_CHECK}


def evaluate_shapes(tables: Comparison) -> Property:
    """Score each column by itself, as SDMetrics does."""
    details = score_column_shapes(tables)
    # SDMetrics has no score for a column that the synthetic rows leave empty, or fails on it.
    details['Score'] = details['Score'].astype(float).fillna(0)
    details = details.set_index('Column').reindex(tables.real.columns.rename('Column'))
    return Property(details['Score'].mean(), details.reset_index())


def evaluate_trends(tables: Comparison) -> Property:
    """Score every pair of columns, as SDMetrics does with both of its thresholds at 0."""
    details = score_pair_trends(tables)
    return Property(details['Score'].mean(), details)


def evaluate_mechanisms(tables: Comparison) -> Property:
    """Score each column given its parents."""
    breakdown = MechanismSimilarity.score(tables)
    rows = [
        (name, breakdown['parents'].get(name, []), breakdown['faults'].get(name, []), score)
        for name, score in breakdown['columns'].items()
    ]
    details = pd.DataFrame(rows, columns=['Column', 'Parents', 'Faults', 'Score'])
    return _doubt_if_small(tables, Property(breakdown['score'], details))


def evaluate_main_effects(tables: Comparison) -> Property:
    """Score the coefficients of each column's regression, and list the worst first.

    A regression scores the mean of its coefficients, and no more than one that is surely wrong.
    """
    effects = compare_main_effects(tables).astype({'score': float, 'beyond_chance': bool})
    means = effects.groupby('column')['score'].mean()
    faults = effects[effects['beyond_chance']].groupby('column')['score'].min()
    score = mean_of_known(pd.concat([means, faults], axis=1).min(axis=1))
    details = effects.drop(columns='unit')
    details = details.sort_values(['score', 'drift'], ascending=[True, False], ignore_index=True)
    if len(details) and np.isnan(score):
        details['error'] = 'The tables are too small to tell whether any coefficient is kept.'
    return _doubt_if_small(tables, Property(score, _with_headings(details)), by_subject=False)


def evaluate_independences(tables: Comparison) -> Property:
    """Score the graph's claims, and list the worst first."""
    breakdown = IndependenceSimilarity.score(tables)
    fields = ['claim', 'column', 'other', 'given', 'real', 'synthetic', 'score']
    claims = pd.DataFrame(breakdown['claims'], columns=fields)
    details = claims.sort_values(['score', 'real'], ascending=[True, False], ignore_index=True)
    return _doubt_if_small(tables, Property(breakdown['score'], _with_headings(details)))


def evaluate_effect(tables: Comparison, analysis: Mapping[str, Any]) -> Property:
    """Score one adjusted analysis, given as the options of ``TreatmentEffectSimilarity``."""
    breakdown = TreatmentEffectSimilarity.score(tables, **analysis)

    def describe(column: object, level: str | None) -> str:
        if level is None:
            return str(column)
        holders = tables.subject_codes[REAL][to_values(tables.real[str(column)], level) > 0]
        is_rare = len(set(holders)) < tables.min_subjects
        return f'{column} = {"a rare value" if is_rare else level}'

    details = pd.DataFrame(
        {
            'rows': rows,
            'treatment': describe(analysis['treatment_column'], breakdown['treated_value']),
            'outcome': describe(analysis['outcome_column'], breakdown['outcome_value']),
            'given': breakdown['covariate_columns'],
            **breakdown[rows],
            'conclusion': breakdown['conclusion'],
            'score': breakdown['score'],
        }
        for rows in ('real', 'synthetic')
    )
    if breakdown['error']:
        details['error'] = breakdown['error']
    return Property(breakdown['score'], _with_headings(details))


def evaluate_calendar(tables: Comparison) -> Property:
    """Score each date by its worst pattern: of the date itself, or of another column over it."""
    details = compare_calendars(tables).sort_values('score', ignore_index=True)
    score = details.groupby('column')['score'].min().mean()
    return _doubt_if_small(tables, Property(score, _with_headings(details)), by_subject=False)


def evaluate_detection(tables: Comparison) -> Property:
    """Score how hard synthetic rows are to tell from held-out rows, or else from the real ones."""
    against = REAL if tables.holdout is None else HELD_OUT
    subjects = [tables.subject_codes[role] for role in (against, SYNTHETIC)]
    auc = detection_auc(
        tables.frames[against], tables.synthetic, subjects if tables.subjects else None
    )
    score = float(np.clip(2 - 2 * auc, 0, 1))
    details = pd.DataFrame([{'Against': against, 'ROC AUC': auc, 'Score': score}])
    return _doubt_if_small(tables, Property(score, details), by_subject=False)


def evaluate_memorisation(tables: Comparison) -> Property:
    """Score 1 for rows and subjects no nearer to the real ones than chance, and 0 for a copy."""
    details = _with_headings(find_copying(tables).sort_values('score', ignore_index=True))
    if details['Score'].isna().all():
        details['Error'] = (
            'There are too few held-out or synthetic rows to tell a copy from new rows.'
        )
    return Property(float(details['Score'].min()), details)


def evaluate_disclosure(tables: Comparison) -> Property:
    """Count each column's rare real values in the synthetic rows, and list the worst first."""
    details = count_disclosures(tables).sort_values(
        ['score', 'beyond_chance'], ascending=[True, False], ignore_index=True
    )
    return Property(score_disclosures(details), _with_headings(details))


def evaluate_graph(tables: Comparison) -> Property:
    """Check the graph against the real rows. That judges no synthetic row, so it has no score."""
    rows = take_rows(tables.get_independent_rows(REAL), MAX_ROWS)
    findings = check_graph(rows, tables.graph, tables.plain_metadata)
    return Property(np.nan, _with_headings(findings))


def _doubt_if_small(tables: Comparison, found: Property, by_subject: bool = True) -> Property:
    """Withhold the high scores of tables so small that poor rows would earn them too."""
    by_subject &= tables.subjects is not None
    sizes = {
        role: tables.count_subjects(role) if by_subject else len(tables.frames[role])
        for role in (REAL, SYNTHETIC)
    }
    small = [role for role, size in sizes.items() if size < MIN_ROWS]
    if not small or found.score < POOR_SCORE:
        return found
    error = (
        f'The {small[0]} table is too small to tell: under {MIN_ROWS} '
        f'{"subjects" if by_subject else "rows"}, only a gross fault shows.'
    )
    scores = found.details['Score']
    return Property(
        np.nan, found.details.assign(Score=scores.where(scores < POOR_SCORE), Error=error)
    )


def _with_headings(details: pd.DataFrame) -> pd.DataFrame:
    """Name the columns in SDMetrics' style, and hold sets of columns as lists, which JSON keeps."""
    if 'given' in details:
        details = details.assign(given=details['given'].map(list))
    return details.rename(columns=lambda name: name.replace('_', ' ').title().replace('Ci ', 'CI '))
