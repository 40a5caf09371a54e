"""The look that the report's figures and its page share."""

import plotly.graph_objects as go

INK = '#1f2933'
REAL_COLOUR = '#52606d'
SYNTHETIC_COLOUR = '#2186c4'
WARNING_COLOUR = '#de6b1f'
GOOD_SCORE = 0.95
POOR_SCORE = 0.8

# Orange to blue reads with any colour vision. Most scores are near 1, so the scale starts at 0.6.
SCORE_AXIS = {
    'cmin': 0.6,
    'cmax': 1,
    'colorscale': [
        [0, '#ee6a4d'],
        [0.5, '#f9a857'],
        [0.78, '#fde9b0'],
        [0.88, '#e6f0f5'],
        [1, '#8fc7e8'],
    ],
    'colorbar': {
        'orientation': 'h',
        'thickness': 8,
        'len': 220,
        'lenmode': 'pixels',
        'x': 1,
        'xanchor': 'right',
        'y': 1,
        'yanchor': 'bottom',
        'tickvals': [0.6, 0.8, 1],
        'ticktext': ['≤ 0.6', '0.8', '1'],
        'outlinewidth': 0,
    },
}

# In the margin, where it can cover nothing.
LEGEND_ABOVE = {'orientation': 'h', 'x': 1, 'xanchor': 'right', 'y': 1, 'yanchor': 'bottom'}


def new_figure(title: str, height: float) -> go.Figure:
    """Return an empty figure in the report's style."""
    layout = {
        'title': {'text': title, 'x': 0, 'xref': 'paper', 'font': {'size': 15}},
        'template': 'plotly_white',
        'font': {'family': 'system-ui, sans-serif', 'color': INK},
        'height': round(height),
        'margin': {'l': 10, 'r': 10, 't': 60, 'b': 10},
        'showlegend': False,
    }
    return go.Figure(layout=layout)
