"""Tetrad's text format, which causal-learn also prints."""

import re

from sdv_causal.errors import CausalGraphError
from sdv_causal.graph.io.building import GraphBuilder
from sdv_causal.graph.io.lines import on_line, skip_prose

HEADER = re.compile(r'^[ \t]*+Graph (Nodes|Edges):', re.IGNORECASE | re.MULTILINE)
# Sections that follow the edges, such as "Graph Attributes:" or "Ambiguous triples (...):".
_OTHER_SECTION = re.compile(r'[ \t]*+[^\d\s].*:[ \t]*+$|Graph [\w ]++:')
_ARROW = re.compile(r'\s([<o-]-[>o-])\s')
# Whether an edge is direct and free of latents, and then its shares in a bootstrap.
_PROPERTIES = re.compile(r'(?: (?:dd|pd|nl|pl)\b){0,4}$')
_SHARES = re.compile(r'\[[^\[\]]*+\]:[\d.]++;?')


def _add_nodes(line: str, builder: GraphBuilder) -> set[str]:
    names = {name.strip(): None for name in line.split(';' if ';' in line else ',') if name.strip()}
    for name in names:
        is_latent = name.startswith('(') and name.endswith(')') and not builder.is_column(name)
        builder.add_node(name[1:-1] if is_latent else name, {'latent': is_latent})
    return set(names)


def _add_edges(line: str, nodes: set[str], builder: GraphBuilder) -> None:
    chain = _SHARES.sub('', re.sub(r'^\s*+\d++\.\s', '', line))
    pieces = [piece.strip() for piece in _ARROW.split(chain)]
    if pieces[-1] not in nodes:
        pieces[-1] = _PROPERTIES.sub('', pieces[-1])
    if len(pieces) == 1:
        raise CausalGraphError(f"{line.strip()[:80]!r} is not an edge such as '1. age --> dose'.")
    for name in pieces[::2]:
        if name not in nodes:
            raise CausalGraphError(f'{name[:80]!r} is not listed under "Graph Nodes:".')
    for left, arrow, right in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
        builder.add_edge(left, right, arrow)


def parse(text: str, builder: GraphBuilder) -> None:
    """Add the graph in ``text`` to ``builder``."""
    if [name.lower() for name in HEADER.findall(text)] != ['nodes', 'edges']:
        raise CausalGraphError(
            'A Tetrad graph needs one "Graph Nodes:" section and one "Graph Edges:" section.'
        )
    section = 'prose'
    nodes: set[str] = set()
    for number, line in enumerate(text.split('\n'), start=1):
        if header := HEADER.match(line):
            section, line = header[1].lower(), line[header.end() :]
        elif section == 'edges' and _OTHER_SECTION.match(line):
            section = 'prose'
        if section == 'prose':
            skip_prose(line, number)
        elif line.strip():
            with on_line(number):
                if section == 'nodes':
                    nodes |= _add_nodes(line, builder)
                else:
                    _add_edges(line, nodes, builder)
