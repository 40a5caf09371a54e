"""The pictures of the properties that are plain scores."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from sdv_causal.graph.checking import MISSING_EDGE
from sdv_causal.plotting import as_text
from sdv_causal.reports.findings import name_pattern
from sdv_causal.reports.style import (
    LEGEND_ABOVE,
    SCORE_AXIS,
    SYNTHETIC_COLOUR,
    WARNING_COLOUR,
    new_figure,
)

MAX_BARS = 25
MAX_CLAIMS = 2_000


def _plot_bars(title: str, labels: list[str], values: pd.Series, marker: dict) -> go.Figure:
    figure = new_figure(title, height=110 + 22 * len(labels))
    figure.add_bar(
        x=values,
        y=labels,
        orientation='h',
        marker=marker,
        text=[f'{value:.2f}' for value in values],
        constraintext='none',
        hovertemplate='%{y}: %{x:.3f}<extra></extra>',
    )
    return figure.update_layout(
        yaxis={'type': 'category', 'autorange': 'reversed', 'dtick': 1, 'ticksuffix': ' '}
    )


def _plot_scores(title: str, labels: Iterable[str], scores: pd.Series) -> go.Figure:
    marker = {'color': scores, 'coloraxis': 'coloraxis'}
    figure = _plot_bars(title, list(map(as_text, labels)), scores, marker)
    return figure.update_layout(coloraxis=SCORE_AXIS, xaxis_range=[0, 1])


def plot_shapes(details: pd.DataFrame) -> go.Figure:
    """Draw the weakest columns as bars."""
    scored = details.dropna(subset='Score')
    worst = scored.nsmallest(MAX_BARS, 'Score')
    title = 'Each column alone' if len(worst) == len(scored) else f'The {MAX_BARS} weakest columns'
    return _plot_scores(title, worst['Column'], worst['Score'])


def plot_calendar(details: pd.DataFrame) -> go.Figure:
    """Draw the weakest patterns as bars."""
    worst = details.dropna(subset='Score').head(MAX_BARS)
    labels = [name_pattern(row) for _, row in worst.iterrows()]
    return _plot_scores('Calendar patterns', labels, worst['Score'])


def plot_disclosure(details: pd.DataFrame) -> go.Figure:
    """Draw the columns that keep fewest of their rare values back."""
    worst = details.dropna(subset='Score').head(MAX_BARS)
    return _plot_scores('The share of rare values kept back', worst['Column'], worst['Score'])


def plot_trends(details: pd.DataFrame) -> go.Figure:
    """Draw every pair as a cell."""
    places, names = pd.factorize(details[['Column 1', 'Column 2']].to_numpy().ravel())
    first, second = places[::2], places[1::2]
    scores = np.full((len(names), len(names)), np.nan, dtype=np.float32)
    scores[first, second] = scores[second, first] = details['Score']
    labels = list(map(as_text, names))
    longest = max(map(len, names), default=0)
    figure = new_figure(
        'Each pair of columns', height=min(140 + 18 * len(names) + 7 * longest, 900)
    )
    figure.add_heatmap(
        z=scores,
        x=labels,
        y=labels,
        coloraxis='coloraxis',
        hoverongaps=False,
        hovertemplate='%{y} and %{x}: %{z:.3f}<extra></extra>',
    )
    axis = {'type': 'category', 'showgrid': False}
    return figure.update_layout(
        coloraxis=SCORE_AXIS, xaxis=axis, yaxis={**axis, 'autorange': 'reversed'}
    )


def plot_independences(details: pd.DataFrame) -> go.Figure:
    """Draw each claim's real strength against its synthetic one."""
    figure = new_figure("The strength behind each of the graph's claims", height=420)
    limit = 1.08 * max([0.1, *details['Real'], *details['Synthetic']])
    figure.add_shape(
        type='line', x0=0, y0=0, x1=limit, y1=limit, line={'color': '#cbd2d9'}, layer='below'
    )
    styles = {
        'dependence': ('an edge', SYNTHETIC_COLOUR, 'circle'),
        'independence': ('no direct link', WARNING_COLOUR, 'diamond'),
    }
    for claim, rows in details.head(MAX_CLAIMS).groupby('Claim'):
        name, colour, symbol = styles[claim]
        pairs = zip(rows['Column'], rows['Other'], strict=True)
        figure.add_scatter(
            x=rows['Real'],
            y=rows['Synthetic'],
            name=name,
            mode='markers',
            marker={'color': colour, 'symbol': symbol, 'size': 8, 'opacity': 0.75},
            hovertext=[f'{as_text(column)} and {as_text(other)}' for column, other in pairs],
            hoverinfo='text+x+y',
        )
    span = [-0.03 * limit, limit]
    return figure.update_layout(
        showlegend=True,
        legend={**LEGEND_ABOVE, 'title': 'The graph claims'},
        xaxis={'title': 'in the real rows', 'range': span, 'hoverformat': '.2f'},
        yaxis={'title': 'in the synthetic rows', 'range': span, 'hoverformat': '.2f'},
    )


def _plot_gauge(title: str, value: float, ends: dict[float, str]) -> go.Figure:
    """Mark a value on the line from its ideal to its worst."""
    figure = new_figure(title, height=165)
    line = {'color': '#e4e7eb', 'width': 10}
    figure.add_scatter(x=list(ends), y=[0, 0], mode='lines', line=line, hoverinfo='skip')
    figure.add_scatter(
        x=[value],
        y=[0],
        mode='markers+text',
        marker={'size': 16, 'color': SYNTHETIC_COLOUR},
        texttemplate='%{x:.3f}',
        textposition='top center',
        hoverinfo='skip',
        cliponaxis=False,
    )
    ticks = [f'{place:.2f}<br>{meaning}' for place, meaning in ends.items()]
    return figure.update_layout(
        xaxis={'tickvals': list(ends), 'ticktext': ticks, 'showgrid': False},
        yaxis={'visible': False, 'range': [-0.5, 1]},
        margin={'l': 50, 'r': 50, 'b': 40},
    )


def plot_detection(details: pd.DataFrame) -> go.Figure:
    """Mark the ROC AUC."""
    ends = {0.5: 'a coin toss', 1.0: 'always right'}
    return _plot_gauge("A classifier's ROC AUC", details['ROC AUC'].iloc[0], ends)


def plot_memorisation(details: pd.DataFrame) -> go.Figure:
    """Mark the share of rows that are nearer to a training row."""
    ends = {0.5: 'new', details['Closer If Copied'].iloc[0]: 'a copy'}
    return _plot_gauge('How often the training side is nearer', details['Closer'].iloc[0], ends)


def plot_graph_check(details: pd.DataFrame) -> go.Figure:
    """Draw the missing edges as bars."""
    missing = details[details['Finding'] == MISSING_EDGE].head(MAX_BARS)
    pairs = zip(missing['Parent'], missing['Child'], strict=True)
    labels = [f'{as_text(parent)} → {as_text(child)}' for parent, child in pairs]
    title = 'Edges that the graph lacks, by strength' if labels else 'The graph lacks no edge'
    return _plot_bars(title, labels, missing['Effect Size'], {'color': '#f9a857'})
