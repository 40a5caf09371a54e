"""The graph, with each node coloured by its mechanism's score."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

import networkx as nx
import numpy as np
import plotly.graph_objects as go

from sdv_causal.plotting import as_text
from sdv_causal.reports.layout import Point, lay_out
from sdv_causal.reports.style import INK, SCORE_AXIS, WARNING_COLOUR, new_figure

NODE_PIXELS = 34
ROW_PIXELS = 72
MIN_LAYER_PIXELS = 90
LETTER_PIXELS = 7
LINE_LETTERS = 15
MAX_LETTERS = 32
EDGE_COLOUR = '#9aa5b1'
BLANK_COLOUR = '#e4e7eb'
MAX_PARENTS_LISTED = 8


def plot_graph(graph: nx.DiGraph, scores: Mapping[str, float], title: str) -> go.Figure:
    """Draw causes to the left of their effects.

    An edge of unknown direction is dashed, and one that a synthesizer added is orange.
    """
    lines = {node: _wrap(node) for node in graph}
    longest = max((len(line) for each in lines.values() for line in each), default=0)
    places, paths = lay_out(graph)
    points = np.array([(0, 0), *places.values(), *(p for path in paths.values() for p in path)])
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    figure = new_figure(title, height=ROW_PIXELS * (bottom - top + 1.2) + 70)
    figure.update_layout(
        xaxis={'visible': False, 'range': [left - 0.5, right + 0.5]},
        yaxis={'visible': False, 'range': [bottom + 0.75, top - 0.45]},
        coloraxis=SCORE_AXIS,
        meta={
            'min_width': max(MIN_LAYER_PIXELS, LETTER_PIXELS * (longest + 1)) * (right - left + 1)
        },
    )

    styles = defaultdict(list)
    for parent, child, marks in graph.edges(data=True):
        styles[marks.get('added', False), marks.get('oriented', True)].append(paths[parent, child])
    for (is_added, is_oriented), group in sorted(styles.items()):
        _add_edges(figure, group, is_added, is_oriented)

    across, down = ([places[node][axis] for node in graph] for axis in (0, 1))
    values = [scores[node] for node in graph]
    figure.add_scatter(
        name='columns',
        x=across,
        y=down,
        mode='markers+text',
        marker={
            'size': NODE_PIXELS,
            'color': [BLANK_COLOUR if np.isnan(value) else value for value in values],
            'coloraxis': 'coloraxis',
            'line': {'color': 'white', 'width': 1.5},
        },
        text=['–' if np.isnan(value) else f'{value:.2f}' for value in values],
        textfont={'size': 11, 'color': INK},
        hovertext=[_describe(graph, node) for node in graph],
        hoverinfo='text',
    )
    below = {'yanchor': 'top', 'yshift': -NODE_PIXELS / 2, 'showarrow': False, 'borderpad': 0}
    labels = [
        {
            'x': x,
            'y': y,
            'text': '<br>'.join(map(as_text, lines[node])),
            'bgcolor': 'rgba(255,255,255,0.85)',
            **below,
        }
        for node, (x, y) in places.items()
    ]
    return figure.update_layout(annotations=labels)


def _add_edges(
    figure: go.Figure, paths: list[list[Point]], is_added: bool, is_oriented: bool
) -> None:
    colour = WARNING_COLOUR if is_added else EDGE_COLOUR
    line = {
        'color': colour,
        'width': 1.8 if is_added else 1.1,
        'dash': 'solid' if is_oriented else 'dash',
        'shape': 'spline',
        'smoothing': 0.6,
    }
    name = 'added edges' if is_added else 'edges'
    figure.add_scatter(**_join(paths), name=name, mode='lines', line=line, hoverinfo='skip')
    if is_oriented:
        arrowheads = {
            'symbol': 'arrow',
            'angleref': 'previous',
            'standoff': NODE_PIXELS / 2,
            'size': [0, 10, 0] * len(paths),
            'color': colour,
            'opacity': 1,
            'line_width': 0,
        }
        ends = _join(path[-2:] for path in paths)
        figure.add_scatter(**ends, mode='markers', marker=arrowheads, hoverinfo='skip')


def _join(paths: Iterable[list[Point]]) -> dict[str, list[float | None]]:
    """Return the coordinates of one trace that has a gap after each path."""
    points = [point for path in paths for point in (*path, (None, None))]
    return {'x': [x for x, _ in points], 'y': [y for _, y in points]}


def _wrap(name: str) -> list[str]:
    """Return a name in one or two even lines, broken only between its words."""
    gaps = re.finditer(r'(?<=[\s_./-])(?=[^\s_./-])|(?<=[a-z])(?=[A-Z])', name)
    middle = min((gap.start() for gap in gaps), key=lambda at: abs(2 * at - len(name)), default=0)
    lines = [name[:middle], name[middle:]] if middle and len(name) > LINE_LETTERS else [name]
    return [line if len(line) <= MAX_LETTERS else f'{line[: MAX_LETTERS - 1]}…' for line in lines]


def _describe(graph: nx.DiGraph, node: str) -> str:
    parents = [as_text(parent) for parent in graph.predecessors(node)]
    more = ', …' if len(parents) > MAX_PARENTS_LISTED else ''
    given = f'given {", ".join(parents[:MAX_PARENTS_LISTED])}{more}' if parents else 'no parents'
    return f'<b>{as_text(node)}</b><br>{given}'
