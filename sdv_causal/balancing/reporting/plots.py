"""The love plot, the overlap plot and the game's history."""

from itertools import cycle

import numpy as np
import pandas as pd
from plotly import graph_objects as go
from plotly.subplots import make_subplots

from sdv_causal.balancing.weights.game import BALANCED_VALUE
from sdv_causal.plotting import as_text

# Okabe and Ito's, which differ for colour-blind readers too.
COLOURS = ('#d55e00', '#0072b2', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#000000')
TEMPLATE = 'plotly_white'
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
                ('Before', 'After'), COLOURS[:2], ('circle-open', 'circle'), strict=True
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
        template=TEMPLATE,
    )


def plot_overlap(histograms: np.ndarray, names: list[str]) -> go.Figure:
    """Draw every arm's propensity scores before and after weighting, with a row for each score."""
    scores, _, _, bins = histograms.shape
    figure = make_subplots(scores, 2, shared_yaxes=True, subplot_titles=('Before', 'After'))
    for row, panel in np.ndindex(scores, 2):
        for name, colour, shares in zip(names, cycle(COLOURS), histograms[row, panel]):
            figure.add_bar(
                x=(np.arange(bins) + 0.5) / bins,
                y=shares,
                name=as_text(name),
                legendgroup=as_text(name),
                showlegend=not (row or panel),
                marker={'color': colour, 'opacity': 0.6},
                row=1 + row,
                col=1 + panel,
            )
        title = 'Propensity score' if scores == 1 else f'Chance of {as_text(names[row])}'
        figure.update_xaxes(title=title, range=(0, 1), row=1 + row)
    figure.update_yaxes(title='Share of the arm', tickformat='.0%', col=1)
    return figure.update_layout(
        title='Overlap',
        barmode='overlay',
        bargap=0.05,
        height=max(450, 250 * scores),
        template=TEMPLATE,
    )


def plot_history(history: pd.DataFrame) -> go.Figure:
    """Draw the game's value against -log 4, its value at balance."""
    figure = go.Figure(
        go.Scatter(
            x=history['Epoch'],
            y=history['Value'],
            customdata=history['JSD'],
            hovertemplate='Value %{y:.3f}<br>JSD %{customdata:.4f}<extra></extra>',
            line_color=COLOURS[1],
        )
    )
    figure.add_hline(y=BALANCED_VALUE, line_dash='dash', annotation_text='-log 4: balance')
    return figure.update_layout(
        title='The balancing game', xaxis_title='Iteration', yaxis_title='Value', template=TEMPLATE
    )
