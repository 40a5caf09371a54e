"""Tetrad's text format, which causal-learn also prints."""

import re

from sdv_causal.graph.io.building import GraphBuilder, refuse_latent
from sdv_causal.graph.validation import CausalGraphError

HEADER = re.compile(r'^[ \t]*+Graph (Nodes|Edges):', re.IGNORECASE | re.MULTILINE)
_ARROW = re.compile(r'\s([<o-]-[>o-])\s')
# Sections that follow the edges, such as "Graph Attributes:" or "Ambiguous triples (...):".
_OTHER_SECTION = re.compile(r'^[ \t]*+[^\d\s][^\n]*:[ \t]*+$|^Graph [\w ]++:', re.MULTILINE)


def _read_nodes(section: str) -> list[str]:
    separator = r'[;\n]' if ';' in section else r'[,\n]'
    names = [name.strip() for name in re.split(separator, section) if name.strip()]
    for name in names:
        if name.startswith('(') and name.endswith(')'):
            refuse_latent(name[1:-1])
    return names


def _drop_annotations(rest: str, nodes: set[str]) -> str:
    """Return the node that begins ``rest``. Tetrad may follow it with marks such as ``dd nl``."""
    longest = max(map(len, nodes), default=0)
    ends = [word.end() for word in re.finditer(r'\S+', rest[: longest + 1])]
    return next((rest[:end] for end in reversed(ends) if rest[:end] in nodes), rest)


def parse(text: str, builder: GraphBuilder) -> None:
    """Add the graph in ``text`` to ``builder``."""
    _, *parts = HEADER.split(text)
    sections = dict(zip(map(str.lower, parts[::2]), parts[1::2], strict=True))
    if len(parts) != 4 or len(sections) != 2:
        raise CausalGraphError(
            'A Tetrad graph needs one "Graph Nodes:" section and one "Graph Edges:" section.'
        )
    nodes = {builder.add_node(name) for name in _read_nodes(sections['nodes'])}
    for line in _OTHER_SECTION.split(sections['edges'])[0].split('\n'):
        if not line.strip():
            continue
        pieces = _ARROW.split(re.sub(r'^\s*+\d++\.\s', '', line), maxsplit=1)
        if len(pieces) != 3:
            raise CausalGraphError(
                f'The line {line.strip()[:80]!r} of the Tetrad graph is not an edge such as'
                " '1. age --> dose'."
            )
        left, arrow, right = (piece.strip() for piece in pieces)
        builder.add_arrow(left, arrow, right if right in nodes else _drop_annotations(right, nodes))
