"""A picture for each of the report's properties, drawn from its details alone."""

import networkx as nx
import pandas as pd
import plotly.graph_objects as go

from sdv_causal.reports import properties
from sdv_causal.reports.figures import effects, scores
from sdv_causal.reports.figures.graph import plot_graph


def plot_property(name: str, details: pd.DataFrame, structure: nx.DiGraph) -> go.Figure:
    """Return the picture of the named property."""
    if name == properties.MECHANISMS:
        by_column = details.set_index('Column')['Score'].to_dict()
        return plot_graph(structure, by_column, 'Each column given its parents')
    plot = {
        properties.SHAPES: scores.plot_shapes,
        properties.TRENDS: scores.plot_trends,
        properties.MAIN_EFFECTS: effects.plot_main_effects,
        properties.INDEPENDENCES: scores.plot_independences,
        properties.EFFECT: effects.plot_effect,
        properties.CALENDAR: scores.plot_calendar,
        properties.DISCLOSURE: scores.plot_disclosure,
        properties.DETECTION: scores.plot_detection,
        properties.MEMORISATION: scores.plot_memorisation,
        properties.GRAPH_CHECK: scores.plot_graph_check,
    }[name]
    return plot(details)
