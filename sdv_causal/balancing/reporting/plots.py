"""The love plot, the overlap plot and the game's history."""

import numpy as np
import pandas as pd
from plotly import graph_objects as go
from plotly.subplots import make_subplots

from sdv_causal.balancing.reporting.diagnostics import ARM_NAMES
from sdv_causal.balancing.weights.game import BALANCED_VALUE
from sdv_causal.plotting import as_text

_COLOURS = ('#d55e00', '#0072b2')  # They differ for colour-blind readers too.
_TEMPLATE = 'plotly_white'
_MAX_COVARIATES = 50


def plot_balance(balance: pd.DataFrame) -> go.Figure:
    """Draw each covariate's absolute SMD before and after weighting, the worst on top."""
    sizes = balance[['SMD Before', 'SMD After']].abs()
    shown = sizes.iloc[np.argsort(sizes.max(axis=1).to_numpy())[-_MAX_COVARIATES:]]
    labels = [as_text(label) for label in shown.index]
    figure = go.Figure(
        [
            go.Scatter(
                x=shown[f'SMD {when}'],
                y=labels,
                name=when,
                mode='markers',
                marker={'color': colour, 'symbol': symbol, 'size': 9},
            )
            for when, colour, symbol in zip(
                ('Before', 'After'), _COLOURS, ('circle-open', 'circle'), strict=True
            )
        ]
    )
    figure.add_vline(x=0.1, line_dash='dash', line_color='grey')
    cut = f' (the worst {len(shown)} of {len(sizes)})' if len(shown) < len(sizes) else ''
    return figure.update_layout(
        title=f'Covariate balance{cut}',
        xaxis={'title': 'Absolute standardised mean difference', 'rangemode': 'tozero'},
        yaxis={'type': 'category', 'dtick': 1, 'automargin': True},
        height=max(360, 180 + 22 * len(shown)),
        template=_TEMPLATE,
    )


def plot_overlap(histograms: np.ndarray) -> go.Figure:
    """Draw both arms' propensity scores, before and after weighting."""
    figure = make_subplots(cols=2, shared_yaxes=True, subplot_titles=('Before', 'After'))
    bins = histograms.shape[2]
    for panel, arms in enumerate(histograms):
        for name, colour, shares in zip(ARM_NAMES, _COLOURS, arms, strict=True):
            figure.add_bar(
                x=(np.arange(bins) + 0.5) / bins,
                y=shares,
                name=name,
                legendgroup=name,
                showlegend=not panel,
                marker={'color': colour, 'opacity': 0.6},
                row=1,
                col=1 + panel,
            )
    figure.update_xaxes(title='Propensity score', range=(0, 1))
    return figure.update_layout(
        title='Overlap',
        yaxis={'title': 'Share of the arm', 'tickformat': '.0%'},
        barmode='overlay',
        bargap=0.05,
        template=_TEMPLATE,
    )


def plot_history(history: pd.DataFrame) -> go.Figure:
    """Draw the game's value against -log 4, its value at balance."""
    figure = go.Figure(
        go.Scatter(
            x=history['Epoch'],
            y=history['Value'],
            customdata=history['JSD'],
            hovertemplate='Value %{y:.3f}<br>JSD %{customdata:.4f}<extra></extra>',
            line_color=_COLOURS[1],
        )
    )
    figure.add_hline(y=BALANCED_VALUE, line_dash='dash', annotation_text='-log 4: balance')
    return figure.update_layout(
        title='The balancing game', xaxis_title='Iteration', yaxis_title='Value', template=_TEMPLATE
    )
