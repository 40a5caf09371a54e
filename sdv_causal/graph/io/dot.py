"""Graphviz's DOT language, parsed by pydot."""

import contextlib
import html
import io
import itertools
import re
from collections.abc import Mapping
from typing import Any

from sdv_causal.graph.io.building import GraphBuilder, is_latent, refuse_latent
from sdv_causal.graph.validation import CausalGraphError, validate_depth, validate_size

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
HEADER = re.compile(
    rf'(?:^|(?<=\*/))[ \t]*+(?:strict\s++)?(?P<di>di)?graph\b\s*+(?:[\w.]++|{_QUOTED})?\s*+\{{',
    re.IGNORECASE | re.MULTILINE,
)
_MAX_WORK = 1_000_000
_NOT_CODE = re.compile(rf'{_QUOTED}|/\*.*?(?:\*/|\Z)|(?://|#)[^\n]*+', re.DOTALL)
_ARROW_OF_ENDS = {
    (False, True): '->',
    (True, False): '<-',
    (False, False): '--',
    (True, True): '<->',
}

Attributes = dict[str, str]


def _unquote(word: Any) -> str:
    text = str(word)
    quoted = re.match(_QUOTED, text, re.DOTALL)
    if quoted:
        return re.sub(r'\\(["\\])', r'\1', quoted.group()[1:-1].replace('\\\n', ''))
    return text.partition(':')[0]  # what follows a colon is a port


def _check_code(text: str, is_directed: bool) -> None:
    """Refuse what pydot would misread, or take too long over."""
    code = _NOT_CODE.sub(' ', text)
    validate_size(0, code.count('->') + code.count('--'))
    depths = itertools.accumulate(1 if brace == '{' else -1 for brace in re.findall('[{}]', code))
    depth = max(depths, default=1)
    validate_depth(depth)
    # pydot reads what is inside braces twice.
    if len(code) * 2 ** (depth - 1) > _MAX_WORK:
        raise CausalGraphError(
            'The DOT graph is too long to read, and each level of subgraphs doubles the work.'
            ' Flatten it, or save it as a CSV of edges.'
        )
    if ('--' if is_directed else '->') in code:
        raise CausalGraphError(
            "DOT does not mix '->' and '--'. Use 'digraph' with '->', and write an undirected edge"
            " as 'a -> b [dir=none]'."
        )
    hyphenated = re.search(r'\b[^\W\d]\w*+-\w[\w-]*', code)
    if hyphenated:
        raise CausalGraphError(f'In DOT, the name {hyphenated.group()!r} needs double quotes.')


def _get_arrow(attributes: Attributes) -> str:
    """Return the arrow that Graphviz would draw."""
    direction = attributes['dir']
    tail = attributes.get('arrowtail', 'normal') if direction in ('back', 'both') else 'none'
    head = attributes.get('arrowhead', 'normal') if direction in ('forward', 'both') else 'none'
    if direction == 'both' and 'odot' in (tail, head):
        return 'o-o' if tail == head else 'o->' if tail == 'odot' else '<-o'
    return _ARROW_OF_ENDS[tail != 'none', head != 'none']


class _Walk:
    """Flattens pydot's nested statements into nodes and arrows."""

    def __init__(self) -> None:
        self.nodes: dict[str, Attributes] = {}
        self.arrows: dict[tuple[str, str, str], None] = {}

    def visit(self, graph: Mapping[str, Any], edge_defaults: Attributes) -> list[str]:
        """Read a graph or subgraph, and return its nodes."""
        groups = (group for key in ('nodes', 'edges', 'subgraphs') for group in graph[key].values())
        members: list[str] = []
        for item in sorted(itertools.chain.from_iterable(groups), key=lambda s: s['sequence']):
            attributes = {key: _unquote(value) for key, value in item['attributes'].items()}
            if item['type'] == 'edge':
                ends = [self._visit_end(end, edge_defaults) for end in item['points']]
                arrow = _get_arrow(edge_defaults | attributes)
                validate_size(len(self.nodes), len(self.arrows) + len(ends[0]) * len(ends[1]))
                self.arrows |= {(a, arrow, b): None for a, b in itertools.product(*ends)}
                members += ends[0] + ends[1]
            elif item['type'] != 'node':
                members += self.visit(item, edge_defaults)
            elif item['name'].lower() == 'edge':
                edge_defaults = edge_defaults | attributes
            elif item['name'].lower() not in ('node', 'graph'):
                members += self._visit_end(item['name'], edge_defaults)
                self.nodes[members[-1]] |= attributes
        return list(dict.fromkeys(members))

    def _visit_end(self, end: Any, edge_defaults: Attributes) -> list[str]:
        if isinstance(end, Mapping):
            return self.visit(end, edge_defaults)
        self.nodes.setdefault(_unquote(end), {})
        return [_unquote(end)]


def parse(text: str, builder: GraphBuilder) -> None:
    """Add the graph in ``text`` to ``builder``."""
    import pydot  # Slow to import, and `import sdv` loads this module.

    header = HEADER.search(text)
    is_directed = header is None or header['di'] is not None
    start = header.start() if header else 0
    text = '\n' * text.count('\n', 0, start) + text[start:]  # drops a title, keeps line numbers
    _check_code(text, is_directed)
    # pydot prints a syntax error, where it might have raised it.
    with contextlib.redirect_stdout(io.StringIO()) as complaint:
        graphs = pydot.graph_from_dot_data(text)
    if not graphs:
        raise CausalGraphError(f'The DOT graph cannot be read:\n{complaint.getvalue()[-500:]}')
    if len(graphs) > 1:
        raise CausalGraphError(f'The DOT text holds {len(graphs)} graphs. Keep one.')

    walk = _Walk()
    walk.visit(graphs[0].obj_dict, {'dir': 'forward' if is_directed else 'none'})
    # Programs, causal-learn among them, number the nodes and put the names in labels.
    is_numbered = all(node.isdigit() and 'label' in found for node, found in walk.nodes.items())
    names = {
        node: html.unescape(found['label']) if is_numbered else node
        for node, found in walk.nodes.items()
    }
    for node, attributes in walk.nodes.items():
        if is_latent(attributes):
            refuse_latent(names[node])
        builder.add_node(names[node])
    for left, arrow, right in walk.arrows:
        builder.add_arrow(names[left], arrow, names[right])
