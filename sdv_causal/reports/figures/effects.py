"""The pictures of real coefficients beside synthetic ones."""

import pandas as pd
import plotly.graph_objects as go

from sdv_causal.metrics.effects.conclusions import CLOSE_SCORE, Z_95
from sdv_causal.plotting import as_text
from sdv_causal.reports.style import (
    LEGEND_ABOVE,
    REAL_COLOUR,
    SYNTHETIC_COLOUR,
    WARNING_COLOUR,
    new_figure,
)

MAX_COEFFICIENTS = 20


def plot_effect(details: pd.DataFrame) -> go.Figure:
    """Draw the two estimates of the treatment effect."""
    treatment, outcome = (as_text(details[part].iloc[0]) for part in ('Treatment', 'Outcome'))
    figure = new_figure(f'The effect of {treatment} on {outcome}, with 95% intervals', height=190)
    figure.add_scatter(
        x=details['Estimate'],
        y=details['Rows'],
        error_x={'array': details['CI High'] - details['Estimate'], 'color': REAL_COLOUR},
        mode='markers',
        marker={'size': 12, 'color': [REAL_COLOUR, SYNTHETIC_COLOUR]},
        hovertemplate='%{y}: %{x:.4g}<extra></extra>',
    )
    return figure.update_layout(
        xaxis={'rangemode': 'tozero', 'zerolinecolor': '#9aa5b1'},
        yaxis={'range': [1.6, -0.6], 'ticksuffix': ' '},
    )


def plot_main_effects(details: pd.DataFrame) -> go.Figure:
    """Draw the worst coefficients in real standard errors, so that they share one axis."""
    worst = details.head(MAX_COEFFICIENTS).reset_index(drop=True)
    title = 'Coefficients' if len(worst) == len(details) else f'The {len(worst)} worst coefficients'
    figure = new_figure(f'{title}, real and synthetic', height=140 + 22 * len(worst))
    is_changed = worst['Score'] < CLOSE_SCORE
    interval = {'type': 'constant', 'value': Z_95, 'color': REAL_COLOUR, 'thickness': 1, 'width': 0}
    traces = [
        ('real, with its 95% interval', worst, 'Real', REAL_COLOUR, 'circle'),
        ('synthetic', worst[~is_changed], 'Synthetic', SYNTHETIC_COLOUR, 'diamond'),
        ('synthetic, and changed', worst[is_changed], 'Synthetic', WARNING_COLOUR, 'x'),
    ]
    for name, rows, table, colour, symbol in traces:
        figure.add_scatter(
            x=rows[table] / rows['Std Error'],
            y=rows.index,
            name=name,
            mode='markers',
            marker={'color': colour, 'symbol': symbol, 'size': 9},
            error_x=interval if table == 'Real' else None,
            customdata=rows[[table, 'Conclusion']],
            hovertemplate='%{customdata[0]:.4g} (%{customdata[1]})<extra></extra>',
        )
    pairs = zip(worst['Term'], worst['Outcome'], strict=True)
    labels = [f'{as_text(term)} → {as_text(outcome)} ' for term, outcome in pairs]
    return figure.update_layout(
        showlegend=True,
        legend=LEGEND_ABOVE,
        xaxis={
            'title': 'coefficient, in real standard errors',
            'rangemode': 'tozero',
            'zerolinecolor': '#9aa5b1',
        },
        yaxis={
            'tickvals': worst.index,
            'ticktext': labels,
            'range': [len(worst) - 0.4, -0.6],
            'zeroline': False,
        },
        meta={'min_width': 720},
    )
