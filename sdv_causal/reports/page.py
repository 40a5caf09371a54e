"""The report as one self-contained HTML page."""

from collections.abc import Mapping
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import networkx as nx
import pandas as pd
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from sdv_causal.metrics.effects.conclusions import CLOSE_SCORE
from sdv_causal.reports import properties
from sdv_causal.reports.figures import plot_property
from sdv_causal.reports.findings import drop_repeats, format_number, get_grade, list_findings
from sdv_causal.reports.properties import Property

MAX_TABLE_ROWS = 8
MAX_NAMES = 12

_EXPLANATIONS = {
    properties.EFFECT: 'The same regression on both tables, with 95% intervals.',
    properties.MECHANISMS: (
        'Each node compares a column among real and synthetic rows that have similar parents. 1 '
        'means no difference beyond chance. A fault shows at the column that has it, not at its '
        'descendants. An edge of unknown direction is dashed.'
    ),
    properties.MAIN_EFFECTS: (
        'Each column is regressed on its parents or, outside a graph, on the other columns. Drift '
        'is the gap between a real and a synthetic coefficient, in real standard errors. Sampling '
        'alone gives about 0.8 on average for tables of one size, and 0.25 for ten times the rows.'
    ),
    properties.GRAPH_CHECK: (
        'The graph, tested on the real rows alone. A missing edge is a dependence that the graph '
        'rules out. An unsupported edge is one that the rows give no evidence for, which does the '
        'synthetic rows little harm. This check is not part of the score.'
    ),
    properties.INDEPENDENCES: (
        'Each point is a pair of columns, given the parents of one of them. Below the diagonal, '
        'the synthetic rows lost a dependence. Above it, they invented one.'
    ),
    properties.DISCLOSURE: (
        'The real values that fewer than {} subjects hold, and how many are in the synthetic rows. '
        'A made-up number, date or name can match one by chance, and a level cannot.'
    ),
    properties.CALENDAR: (
        'How each date falls on the calendar, and how other columns change with that, in the '
        'synthetic rows against the real ones. 1 means no difference beyond chance.'
    ),
    properties.SHAPES: "SDMetrics' comparison of each column's own distribution.",
    properties.TRENDS: "SDMetrics' comparison of every pair of columns.",
    properties.DETECTION: 'The ROC AUC of boosted trees that learn to tell the tables apart.',
    properties.MEMORISATION: 'How often the training rows or subjects are the nearer ones.',
}
_HALF_WIDTH = (properties.SHAPES, properties.TRENDS, properties.DETECTION, properties.MEMORISATION)


def render_page(
    score: float, found: Mapping[str, Property], structure: nx.DiGraph, info: Mapping[str, Any]
) -> str:
    """Return the page. Every name and value from the user's table is escaped."""
    cards = (
        f'<a class="card {get_grade(each)}" href="#{_anchor(name)}">'
        f'<b>{_percent(each)}</b>{name}</a>'
        for name, each in properties.get_scores(found).items()
    )
    findings = (
        f'<li class="{each.grade}"><b>{escape(each.headline)}</b> {escape(each.evidence)}</li>'
        for each in list_findings(found)
    )
    names = [name for name in _EXPLANATIONS if name in found]
    sections = (_render_section(name, found[name], structure, info) for name in names)
    counts = {
        'real': info['num_rows_real_data'],
        'synthetic': info['num_rows_synthetic_data'],
        'held-out': info['num_rows_holdout_data'],
    }
    facts = [f'{count:,} {role} rows' for role, count in counts.items() if count]
    if info.get('subjects'):
        facts.insert(1, f'{info["num_subjects_real_data"]:,} real subjects')
    folder = files(__package__)
    return Template((folder / 'page.html').read_text(encoding='utf-8')).substitute(
        title=escape(info['table_name'] or 'Synthetic table'),
        facts=' · '.join([*facts, escape(info['generated_date'])]),
        score=_percent(score),
        grade=get_grade(score),
        cards=''.join(cards),
        findings=''.join(findings),
        sections=''.join(sections),
        style=(folder / 'page.css').read_text(encoding='utf-8'),
        plotly=get_plotlyjs(),
    )


def _render_section(
    name: str, found: Property, structure: nx.DiGraph, info: Mapping[str, Any]
) -> str:
    text = _EXPLANATIONS[name]
    details = found.details
    table = ''
    if name == properties.MECHANISMS:
        text += _describe_coverage(info, structure)
    elif name == properties.GRAPH_CHECK:
        kinds = details.drop(columns='P Value').groupby('Finding')
        tables = [_render_table(rows) for _, rows in kinds]
        table = ''.join(tables) or '<p class="note">The check found nothing to report.</p>'
    elif name == properties.INDEPENDENCES:
        table = _render_table(drop_repeats(details[details['Score'] < 1], 'Column', 'Other'))
    elif name == properties.MAIN_EFFECTS:
        changed = drop_repeats(details[details['Score'] < CLOSE_SCORE], 'Column', 'Predictor')
        table = _render_table(changed.drop(columns=['Column', 'Predictor', 'Beyond Chance']))
    elif name == properties.DISCLOSURE:
        text = text.format(info['min_subjects'])
        table = _render_table(details[details['Beyond Chance'] > 0])
    elif name == properties.SHAPES and (made_up := info.get('made_up_columns')):
        text += f' Keys, names and other PII are not compared: {_list_names(made_up)}.'
    elif name == properties.EFFECT:
        treatment, outcome, given = details.loc[0, ['Treatment', 'Outcome', 'Given']]
        adjustment = f'adjusted for {_list_names(given)}' if given else 'with no adjustment'
        text += f' It gives the effect of {treatment} on {outcome}, {adjustment}.'

    if len(errors := details.get('Error', ())) and pd.isna(found.score):
        text += f' {errors[0]}'

    has_picture = name not in (properties.GRAPH_CHECK, properties.DISCLOSURE) and len(details)
    picture = _render_figure(plot_property(name, details, structure), name) if has_picture else ''
    badge = '' if pd.isna(found.score) else f'<span>{_percent(found.score)}</span>'
    return (
        f'<section id="{_anchor(name)}" class="{"half" if name in _HALF_WIDTH else "full"}">'
        f'<h2 class="{get_grade(found.score)}">{name}{badge}</h2>'
        f'<p>{escape(text)}</p>{picture}{table}</section>'
    )


def _render_figure(figure: go.Figure, name: str) -> str:
    # The section has its own heading, so the figure keeps room for a key alone.
    top = 40 if figure.layout.coloraxis.colorscale or figure.layout.showlegend else 10
    height = figure.layout.height - figure.layout.margin.t + top
    plot = figure.update_layout(title=None, margin_t=top, height=height).to_html(
        full_html=False,
        include_plotlyjs=False,
        div_id=f'{_anchor(name)}-plot',
        default_height=f'{height}px',
        config={'displayModeBar': False, 'responsive': True},
    )
    width = (figure.layout.meta or {}).get('min_width', 0)
    return f'<div class="scroll"><div style="min-width:{width:.0f}px">{plot}</div></div>'


def _describe_coverage(info: Mapping[str, Any], structure: nx.DiGraph) -> str:
    outside, text = info['columns_outside_graph'], ''
    if len(outside) == len(structure):
        text = ' There is no causal graph: this tree links each column to its closest relative.'
    elif outside:
        text = f' Outside the graph, and linked to their closest relative: {_list_names(outside)}.'
    if any(is_added for *_, is_added in structure.edges(data='added')):
        text += ' Orange edges were not declared: the synthesizer added them.'
    if info['skipped_columns']:
        text += f' Constant or empty, and not scored: {_list_names(info["skipped_columns"])}.'
    return text


def _render_table(details: pd.DataFrame) -> str:
    if details.empty:
        return ''
    details = details.drop(columns='Error', errors='ignore')

    def cell(value: object) -> str:
        if isinstance(value, float):
            return f'<td class="number">{format_number(value)}</td>'
        if isinstance(value, int):
            return f'<td class="number">{value:,}</td>'
        if isinstance(value, list):
            return f'<td class="names">{escape(_list_names(value))}</td>'
        return f'<td>{escape(str(value))}</td>'

    head = ''.join(
        f'<th class="{"number" if column.dtype.kind in "if" else "text"}">{name}</th>'
        for name, column in details.items()
    )
    shown = details.head(MAX_TABLE_ROWS).itertuples(index=False)
    body = ''.join(f'<tr>{"".join(map(cell, row))}</tr>' for row in shown)
    more = len(details) - MAX_TABLE_ROWS
    note = f'<p class="note">And {more:,} more.</p>' if more > 0 else ''
    return f'<div class="scroll"><table><tr>{head}</tr>{body}</table></div>{note}'


def _list_names(names: list[str]) -> str:
    more = f' and {len(names) - MAX_NAMES} more' if len(names) > MAX_NAMES else ''
    return ', '.join(names[:MAX_NAMES]) + more


def _percent(score: float) -> str:
    return 'N/A' if pd.isna(score) else f'{score:.1%}'


def _anchor(name: str) -> str:
    return name.lower().replace(' ', '-')
