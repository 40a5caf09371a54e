"""What the report found, in sentences."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pandas as pd

from sdv_causal.graph.checking import MISSING_EDGE
from sdv_causal.metrics.effects import conclusions
from sdv_causal.metrics.privacy import copying
from sdv_causal.reports import properties
from sdv_causal.reports.properties import Property
from sdv_causal.reports.style import GOOD_SCORE, POOR_SCORE

MAX_EXAMPLES = 3

_EFFECT_HEADLINES = {
    conclusions.KEPT: 'The analysis finds the same effect.',
    conclusions.NO_EFFECT: 'The real rows show no clear effect, and the synthetic ones agree.',
    conclusions.LOST: 'The effect is lost.',
    conclusions.INVENTED: 'The synthetic rows invent an effect.',
    conclusions.REVERSED: 'The effect is reversed.',
    conclusions.WEAKER: 'The effect is weaker in the synthetic rows.',
    conclusions.STRONGER: 'The effect is stronger in the synthetic rows.',
}

Sentences = tuple[str, str, str]


class Finding(NamedTuple):
    """A property's headline and its evidence, both plain text. ``grade`` is from ``get_grade``."""

    name: str
    grade: str
    headline: str
    evidence: str


def get_grade(score: float) -> str:
    """Return 'good', 'fair', 'poor' or, for NaN, 'unknown'."""
    if pd.isna(score):
        return 'unknown'
    return 'good' if score >= GOOD_SCORE else 'fair' if score >= POOR_SCORE else 'poor'


def list_findings(found: Mapping[str, Property]) -> Iterator[Finding]:
    """Yield the findings that the properties in ``found`` support."""
    describers = {
        properties.EFFECT: _describe_effect,
        properties.MECHANISMS: _describe_mechanisms,
        properties.MAIN_EFFECTS: _describe_main_effects,
        properties.GRAPH_CHECK: _describe_graph,
        properties.CALENDAR: _describe_calendar,
        properties.DETECTION: _describe_detection,
        properties.MEMORISATION: _describe_memorisation,
        properties.DISCLOSURE: _describe_disclosure,
    }
    for name, describe in describers.items():
        if name not in found:
            continue
        if name == properties.GRAPH_CHECK or pd.notna(found[name].score):
            yield Finding(name, *describe(found[name]))
        elif len(errors := found[name].details.get('Error', ())):
            yield Finding(name, 'unknown', f'{name} was not scored.', errors[0])


def _describe_mechanisms(found: Property) -> Sentences:
    details = found.details.set_index('Column')
    scores = details['Score'].dropna().sort_values()
    weak = scores[scores < GOOD_SCORE]
    if weak.empty:
        evidence = f'The weakest is {scores.index[0]}, at {scores.iloc[0]:.2f}.'
        return 'good', 'Every column follows its parents as in the real rows.', evidence
    faults = details.get('Faults', {})
    named = ', '.join(
        f'{name} ({"; ".join([f"{score:.2f}", *faults.get(name, [])[:MAX_EXAMPLES]])})'
        for name, score in weak.head(MAX_EXAMPLES).items()
    )
    headline = f'{len(weak)} of {len(scores)} mechanisms differ from the real rows.'
    return get_grade(weak.iloc[0]), headline, f'Weakest: {named}.'


def _describe_main_effects(found: Property) -> Sentences:
    details = found.details
    mean, worst = details['Drift'].mean(), details['Drift'].max()
    evidence = f'Drift is {mean:.2f} standard errors on average, and {worst:.1f} at worst.'
    if unsure := int(details['Score'].isna().sum()):
        evidence += f' For {unsure} of {len(details)} coefficients, the rows are too few to tell.'
    changed = details[details['Score'] < conclusions.CLOSE_SCORE]
    if changed.empty:
        return 'good', 'Regressions lead to the same conclusions as in the real rows.', evidence
    counts = changed['Conclusion'].value_counts()
    kinds = [*conclusions.WRONG, conclusions.WEAKER, conclusions.STRONGER]
    tally = ', '.join(f'{counts[kind]} {kind}' for kind in kinds if kind in counts)
    examples = ' '.join(
        f'The effect of {row.Term} on {row.Outcome} is {row.Conclusion}: '
        f'{format_number(row.Real)} in the real rows and {format_number(row.Synthetic)} in the '
        'synthetic ones.'
        for row in drop_repeats(changed, 'Column', 'Predictor').head(MAX_EXAMPLES).itertuples()
    )
    grade = 'poor' if changed['Beyond Chance'].any() or found.score < POOR_SCORE else 'fair'
    return grade, f'Of {len(details)} coefficients: {tally}.', f'{examples} {evidence}'


def _describe_graph(found: Property) -> Sentences:
    missing = found.details[found.details['Finding'] == MISSING_EDGE]
    if missing.empty:
        evidence = (
            'The real rows show no dependence that it lacks, so look to the fit for a low score.'
        )
        return ('good', 'The graph passes its check.', evidence)
    first = missing.iloc[0]
    return (
        'poor',
        f'The graph lacks {len(missing)} {"edge" if len(missing) == 1 else "edges"}.',
        f'The real rows show dependence that it rules out, most of all between {first["Parent"]} '
        f'and {first["Child"]}. A synthesizer that follows the graph cannot keep that, however '
        'well it is fitted.',
    )


def _describe_effect(found: Property) -> Sentences:
    real, synthetic = (row for _, row in found.details.iterrows())
    evidence = (
        f'The effect of {real["Treatment"]} on {real["Outcome"]} is {_with_interval(real)} in '
        f'the real rows and {_with_interval(synthetic)} in the synthetic ones.'
    )
    is_close = found.score >= conclusions.CLOSE_SCORE
    if not is_close and synthetic['Std Error'] > real['Std Error'] / 2:
        evidence += ' Sample ten times as many rows as the real table has, to rule out bad luck.'
    # Version 1 of a saved report has a score and no conclusion.
    plain = f'The analysis finds {"the same" if is_close else "a different"} effect.'
    return get_grade(found.score), _EFFECT_HEADLINES.get(real.get('Conclusion'), plain), evidence


def _with_interval(effect: pd.Series) -> str:
    estimate, low, high = map(format_number, effect[['Estimate', 'CI Low', 'CI High']])
    return estimate if pd.isna(effect['Estimate']) else f'{estimate} (95% interval {low} to {high})'


def _describe_calendar(found: Property) -> Sentences:
    weak = found.details[found.details['Score'] < GOOD_SCORE]
    if weak.empty:
        evidence = (
            'That goes for the weekday, the time of day, the place in the month and the season.'
        )
        return 'good', 'Dates follow the calendar as in the real rows.', evidence
    named = ', '.join(
        f'{name_pattern(row)} ({row["Score"]:.2f})' for _, row in weak.head(MAX_EXAMPLES).iterrows()
    )
    return (
        get_grade(weak['Score'].min()),
        'Dates do not keep their calendar patterns.',
        f'Weakest: {named}.',
    )


def name_pattern(row: pd.Series) -> str:
    """Return a few words for one row of the calendar's details."""
    pattern = f'{row["Pattern"]} of {row["Column"]}'
    return f'{row["Effect On"]} by {pattern}' if row['Effect On'] else pattern


def _describe_detection(found: Property) -> Sentences:
    grade = get_grade(found.score)
    ability = {'good': 'can hardly', 'fair': 'can sometimes', 'poor': 'can'}[grade]
    first = found.details.iloc[0]
    return (
        grade,
        f'A classifier {ability} tell synthetic rows from {first["Against"]} ones.',
        f'Its ROC AUC is {first["ROC AUC"]:.2f}, where 0.5 is a coin toss.',
    )


def _describe_memorisation(found: Property) -> Sentences:
    grade = get_grade(found.score)
    first = found.details.iloc[0]
    compared = first.get('Compared', copying.ROWS)
    if first.get('Against') == copying.OTHERS:
        event = f'Synthetic {compared} are nearer to the real ones than those are to each other'
    elif compared == copying.SUBJECTS:
        event = 'Training subjects are nearer to a synthetic one than held-out subjects are'
    else:
        event = 'Synthetic rows are nearer to a training row than to a held-out one'
    verb = 'copy' if grade == 'poor' else 'lean towards'
    headline = f'Synthetic {compared} {verb} the training {compared}.'
    return (
        grade,
        'There is no sign of wholesale copying.' if grade == 'good' else headline,
        f'{event}, {first["Closer"]:.1%} of the time. New {compared} give 50%, and a copy up to '
        f'{first["Closer If Copied"]:.0%}. This is no guarantee of privacy.',
    )


def _describe_disclosure(found: Property) -> Sentences:
    leaks = found.details[found.details['Beyond Chance'] > 0]
    if leaks.empty:
        total = found.details['Rare Values'].sum()
        evidence = f'The real rows hold {total:,}. Combinations of columns were not searched.'
        return 'good', 'No rare real value is in the synthetic rows beyond chance.', evidence
    named = ', '.join(
        f'{row["Column"]} ({row["Beyond Chance"]:,} of {row["Rare Values"]:,})'
        for _, row in leaks.head(MAX_EXAMPLES).iterrows()
    )
    more = f', and {len(leaks) - MAX_EXAMPLES} more columns' if len(leaks) > MAX_EXAMPLES else ''
    return (
        'poor',
        'The synthetic rows give away rare real values.',
        f'Beyond chance: {named}{more}.',
    )


def drop_repeats(details: pd.DataFrame, first: str, second: str) -> pd.DataFrame:
    """Keep the first row of each pair of columns, whichever way round it is written."""
    pairs = pd.Series(map(frozenset, details[[first, second]].to_numpy()), details.index, object)
    return details[~pairs.duplicated()]


def format_number(value: float) -> str:
    """Write a number to about three digits."""
    if pd.isna(value):
        return 'not estimable'
    if 0.1 <= abs(value) < 10 or value == 0:
        return f'{value:.2f}'
    return f'{value:,.0f}' if 100 <= abs(value) < 1e9 else f'{value:.3g}'
