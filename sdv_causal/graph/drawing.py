"""Draw a causal graph with Graphviz."""

import os
from pathlib import Path

import graphviz
import networkx as nx

_ADDED_STYLE = {'color': '#D55E00', 'fontcolor': '#D55E00', 'fontsize': '10', 'label': 'added'}


def _as_label(name: str) -> str:
    """Keep Graphviz from reading HTML, entities or escapes in a column's name."""
    return graphviz.escape(name.replace('&', '&amp;'))


def draw_graph(
    graph: nx.DiGraph, output_filepath: str | os.PathLike[str] | None = None
) -> graphviz.Digraph:
    """Return a drawing of the graph. Unoriented edges are dashed, and added edges are orange.

    Args:
        graph: The causal graph.
        output_filepath: Where to save the picture, in the format of its extension.
    """
    drawing = graphviz.Digraph(
        'CausalGraph', node_attr={'shape': 'box', 'style': 'rounded,filled', 'fillcolor': '#E8F1FA'}
    )
    # Nodes go by number, since Graphviz reads a colon in a name as a port.
    numbers = {node: str(number) for number, node in enumerate(graph)}
    for node, number in numbers.items():
        drawing.node(number, label=_as_label(node))
    for parent, child, marks in graph.edges(data=True):
        style = {} if marks.get('oriented', True) else {'dir': 'none', 'style': 'dashed'}
        style |= _ADDED_STYLE if marks.get('added') else {}
        drawing.edge(numbers[parent], numbers[child], **style)
    if output_filepath is not None:
        path = Path(output_filepath)
        extension = path.suffix[1:].lower()
        if extension not in graphviz.FORMATS:
            raise ValueError(
                f'A graph cannot be saved as {path.name!r}. End the name with a format that'
                " Graphviz writes, such as '.png', '.svg' or '.pdf'."
            )
        picture = drawing.pipe(format=extension)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(picture)
    return drawing
