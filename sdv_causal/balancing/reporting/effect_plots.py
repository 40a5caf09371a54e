"""Plots of estimates: a forest, curves with bands, and the contours of sensitivity."""

from itertools import cycle

import numpy as np
import pandas as pd
from plotly import graph_objects as go

from sdv_causal.balancing.designs.sensitivity import Sensitivity, bound_bias
from sdv_causal.balancing.reporting.plots import COLOURS, TEMPLATE
from sdv_causal.plotting import as_text

_MAX_BENCHMARKS = 4


def plot_forest(effects: pd.DataFrame, labels: list[str], title: str) -> go.Figure:
    """Draw each effect with its interval, against the line of no effect."""
    scale, estimates = effects.attrs['scale'], effects['estimate']
    errors = {'array': effects['ci_high'] - estimates, 'arrayminus': estimates - effects['ci_low']}
    figure = go.Figure(
        go.Scatter(
            x=estimates,
            y=[as_text(label) for label in labels],
            error_x=errors,
            mode='markers',
            marker={'color': COLOURS[1], 'symbol': 'square', 'size': 9},
        )
    )
    figure.add_vline(x=int(scale != 'difference'), line_dash='dash', line_color='grey')
    measure = f'{scale.replace("_", " ").capitalize()} in {effects.attrs["outcome"]}'
    return figure.update_layout(
        title=as_text(title),
        xaxis_title=as_text(f'{measure}, with {100 * effects.attrs["level"]:g}% intervals'),
        yaxis={'type': 'category', 'autorange': 'reversed', 'automargin': True},
        height=max(300, 180 + 32 * len(labels)),
        template=TEMPLATE,
    )


def plot_subgroups(effects: pd.DataFrame) -> go.Figure:
    """Draw each group's effect."""
    labels = [f'{row.group} ({row.rows:,} rows)' for row in effects.itertuples()]
    test = f'test of equal effects: p = {effects["p_heterogeneity"].iloc[0]:.2g}'
    return plot_forest(effects, labels, f'Effects by {effects.attrs["by"]} ({test})')


def plot_doses(curve: pd.DataFrame) -> go.Figure:
    """Draw the mean outcome at each dose."""
    return go.Figure(_draw_band(curve['dose'], curve, 'Mean', COLOURS[1])).update_layout(
        title='Dose and response',
        xaxis_title=as_text(curve.attrs['treatment']),
        yaxis_title=as_text(curve.attrs['outcome']),
        showlegend=False,
        template=TEMPLATE,
    )


def plot_survival(curves: pd.DataFrame) -> go.Figure:
    """Draw each arm's chance of no event so far."""
    figure = go.Figure()
    for (arm, curve), colour in zip(curves.groupby('arm', sort=False), cycle(COLOURS)):
        name = as_text(f'{curves.attrs["treatment"]} = {arm}')
        figure.add_traces(_draw_band(curve['time'], curve, name, colour))
    return figure.update_layout(
        title='Adjusted survival',
        xaxis_title=as_text(curves.attrs['outcome']),
        yaxis={'title': 'Chance of no event so far', 'tickformat': '.0%'},
        template=TEMPLATE,
    )


def _draw_band(x: pd.Series, curve: pd.DataFrame, name: str, colour: str) -> list[go.Scatter]:
    band = go.Scatter(
        x=[*x, *x[::-1]],
        y=[*curve['ci_low'], *curve['ci_high'][::-1]],
        mode='none',
        fill='toself',
        fillcolor=colour,
        opacity=0.2,
        legendgroup=name,
        showlegend=False,
        hoverinfo='skip',
    )
    style = {'mode': 'lines', 'line_color': colour, 'legendgroup': name}
    return [band, go.Scatter(x=x, y=curve['estimate'], name=name, **style)]


def plot_sensitivity(sensitivity: Sensitivity, reach: float) -> go.Figure:
    """Draw how near to 0 a confounder of each strength could bring the estimate."""
    marks, estimate = sensitivity.benchmarks[:_MAX_BENCHMARKS], sensitivity.effect.estimate
    axes = [
        np.linspace(0, min(1.15 * max(2 * sensitivity.robustness_value, 0.02, *marks[name]), 0.99))
        for name in ('treatment_share', 'outcome_share')
    ]
    bounds = estimate - np.copysign(bound_bias(reach, axes[0], axes[1][:, None]), estimate)
    lines = {'coloring': 'none', 'showlabels': True}
    grid = {'x': axes[0], 'y': axes[1], 'z': bounds, 'showscale': False, 'showlegend': False}
    figure = go.Figure(go.Contour(**grid, contours=lines, line_color='grey', name='Bound'))
    zero = {'coloring': 'none', 'start': 0, 'end': 0, 'size': 1}
    figure.add_contour(**grid, contours=zero, line={'color': COLOURS[0], 'width': 3}, name='Bound')
    figure.add_scatter(
        x=marks['treatment_share'],
        y=marks['outcome_share'],
        text=[as_text(name) for name in marks.index[:1]],
        hovertext=[as_text(name) for name in marks.index],
        mode='markers+text',
        textposition='top right',
        marker={'color': COLOURS[1], 'symbol': 'diamond', 'size': 9},
        name='As strong as',
        showlegend=False,
    )
    return figure.update_layout(
        title='The effect that a hidden confounder would leave, at worst',
        xaxis={'title': 'Its share of the variation left in the treatment', 'tickformat': '.1~%'},
        yaxis={'title': 'Its share of that left in the outcome', 'tickformat': '.1~%'},
        template=TEMPLATE,
    )
