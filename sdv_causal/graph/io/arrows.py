"""Graphs written with arrows: Graphviz's DOT, dagitty's model code, or arrows with no wrapper."""

import html
import itertools
import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import networkx as nx

from sdv_causal.errors import CausalGraphError
from sdv_causal.graph.io import grammar
from sdv_causal.graph.io.building import GraphBuilder
from sdv_causal.graph.io.grammar import COMMENT, QUOTED, spell
from sdv_causal.graph.io.lines import error_at, on_line, skip_prose
from sdv_causal.graph.validation import validate_depth, validate_size

Attributes = dict[str, str]
Dialect = Literal['dot', 'dagitty', 'bare']

_HEADER_OR_COMMENT = re.compile(
    r'(?:^|(?<=\*/))[ \t]*+(?:strict\s++)?(?P<kind>digraph|graph|dag|pdag|mag|pag)\b'
    rf'\s*+(?:[^\s"{{}}<>;-]++|{QUOTED})?\s*+(?=\{{)|{COMMENT}|/\*[\s\S]*+',
    re.IGNORECASE | re.MULTILINE,
)
_DAGITTY_FLAGS = {'l': 'latent', 'u': 'latent', 's': 'selected'} | {
    flag: flag
    for flag in ('latent', 'unobserved', 'selected', 'exposure', 'outcome', 'adjusted')
    + ('source', 'target', 'e', 'o', 'a')
}
_ENDS_OF_DIRECTION = {
    'forward': ('none', 'normal'),
    'back': ('normal', 'none'),
    'both': ('normal', 'normal'),
    'none': ('none', 'none'),
}


class _Node(NamedTuple):
    line: int
    attributes: Attributes


class _Edge(NamedTuple):
    line: int
    left: str
    arrow: str
    right: str
    attributes: Attributes


@dataclass
class _Scope:
    """One pair of braces: DOT's default attributes there, and the nodes named inside."""

    depth: int = 1
    defaults: dict[str, Attributes] = field(default_factory=dict)
    members: dict[str, None] = field(default_factory=dict)


def find_header(text: str) -> re.Match[str] | None:
    """Return the first ``digraph``, ``dag`` or the like that opens a brace, outside comments."""
    return next((found for found in _HEADER_OR_COMMENT.finditer(text) if found['kind']), None)


def _is_invisible(attributes: Attributes) -> bool:
    return 'invis' in attributes.get('style', '')


def _draw_arrow(written: str, attributes: Attributes) -> str:
    """Return the arrow that DOT's attributes make of the written one."""
    if attributes.keys().isdisjoint(('dir', 'arrowhead', 'arrowtail')):
        return written
    # Tetrad writes both ends, and no direction.
    usual = 'none' if written == '--' else 'both' if 'arrowtail' in attributes else 'forward'
    direction = attributes.get('dir', usual)
    if written not in ('->', '--') or direction not in _ENDS_OF_DIRECTION:
        raise CausalGraphError(
            f"{written!r} with dir={direction!r} is not an arrow of DOT. Write '->', with dir as"
            ' forward, back or none.'
        )
    tail, head = (
        'none' if drawn == 'none' else attributes.get(key, drawn)
        for key, drawn in zip(
            ('arrowtail', 'arrowhead'), _ENDS_OF_DIRECTION[direction], strict=True
        )
    )
    left = '-' if tail == 'none' else 'o' if 'odot' in tail else '<'
    right = '-' if head == 'none' else 'o' if 'odot' in head else '>'
    return f'{left}-{right}'


class _Walk:
    """Flattens the statements into nodes and edges."""

    def __init__(self, dialect: Dialect) -> None:
        self.nodes: dict[str, _Node] = {}
        self.edges: list[_Edge] = []
        self._dialect = dialect
        self._subgraphs: dict[str, dict[str, None]] = {}

    def visit_body(self, body: Any, scope: _Scope) -> None:
        previous = None
        for statement in body.children:
            kind = getattr(statement, 'data', 'semicolon')
            if kind == 'setting':
                key = statement.children[0]
                if self._dialect != 'dot' and key != 'bb':
                    raise error_at(key.line, f"'{key[:40]} = ...' is not an edge such as a -> b.")
            elif kind == 'chain':
                if self._dialect == 'bare' and scope.depth == 1 and previous:
                    _refuse_spaced_name(previous, statement)
                self._visit_chain(statement, scope)
            previous = statement if kind == 'chain' else None

    def _visit_chain(self, chain: Any, scope: _Scope) -> None:
        *parts, listed = chain.children
        attributes = dict(map(self._read_attribute, listed.children))
        first = parts[0].children[0].children[0]
        is_keyword = getattr(first, 'type', '') == 'NAME' and len(parts) == 1
        if self._dialect == 'dot' and is_keyword and first.lower() in ('node', 'edge', 'graph'):
            scope.defaults[first.lower()] = scope.defaults.get(first.lower(), {}) | attributes
            return
        groups = [[self._visit_end(end, scope) for end in group.children] for group in parts[::2]]
        arrows = parts[1::2]
        if not arrows and attributes:
            for name in itertools.chain(*groups[0]):
                self.nodes[name].attributes.update(attributes)
        outgoing, incoming = list(groups), list(groups)
        for index in range(1, len(arrows)):
            if self._dialect != 'dot' and len(groups[index]) > 1:
                _require_separate_edges(groups, index, parts[2 * index])
                incoming[index], outgoing[index] = groups[index][:1], groups[index][1:]
        attributes = scope.defaults.get('edge', {}) | attributes
        for arrow, lefts, rights in zip(arrows, outgoing, incoming[1:], strict=False):
            validate_size(0, len(self.edges) + sum(map(len, lefts)) * sum(map(len, rights)))
            if any(lefts) and any(rights):
                pairs = itertools.product(itertools.chain(*lefts), itertools.chain(*rights))
                self.edges += [_Edge(arrow.line, a, str(arrow), b, attributes) for a, b in pairs]
            else:
                raise error_at(arrow.line, 'An arrow has empty braces at one end.')

    def _read_attribute(self, attribute: Any) -> tuple[str, str]:
        key, *value = attribute.children
        if value:
            return spell(key).casefold(), spell(value[0])
        if key.casefold() not in _DAGITTY_FLAGS:
            raise error_at(key.line, f'The mark [{key[:40]}] is not known. Correct or remove it.')
        return _DAGITTY_FLAGS[key.casefold()], 'true'

    def _visit_end(self, end: Any, scope: _Scope) -> dict[str, None]:
        """Return the nodes that one end of an arrow stands for."""
        if end.data == 'node':
            word, *port = end.children
            if port and self._dialect != 'dot':
                raise error_at(word.line, 'A name with a colon needs double quotes.')
            name = spell(word)
            self.nodes.setdefault(name, _Node(word.line, dict(scope.defaults.get('node', {}))))
            validate_size(len(self.nodes), 0)
            scope.members[name] = None
            return {name: None}
        *title, braces = end.children
        inner = _Scope(scope.depth + 1, dict(scope.defaults))
        validate_depth(inner.depth)
        self.visit_body(braces.children[1], inner)
        scope.members |= inner.members
        # A subgraph that is named again keeps its earlier nodes.
        members = self._subgraphs.setdefault(spell(title[0]), {}) if title else {}
        members |= inner.members
        return members


def _list_words(tree: Any) -> list[Any]:
    return list(tree.scan_values(lambda _: True))


def _refuse_spaced_name(before: Any, after: Any) -> None:
    """To dagitty ``daily dose`` is two nodes, which nobody who types bare arrows means."""
    last, first = _list_words(before)[-1], _list_words(after)[0]
    if last.end_line == first.line:
        raise error_at(
            first.line,
            f"If '{last[:40]} {first[:40]}' is one name, it needs double quotes. If not, put a"
            ' semicolon between the two.',
        )


def _require_separate_edges(groups: list[list[dict[str, None]]], index: int, group: Any) -> None:
    """Raise unless the comma in ``a -> b, c -> d`` can only end one edge and begin the next.

    That is so if it ends its line, or if a node recurs, which a chain could not do without a cycle.
    """
    words = _list_words(group)
    nearby = [name for ends in groups[max(index - 2, 0) : index + 3] for e in ends for name in e]
    is_clear = words[0].line != words[-1].line or len(set(nearby)) < len(nearby)
    if len(groups[index]) > 2 or not is_clear:
        raise error_at(
            words[0].line,
            'A comma between two arrows can be read in two ways. Part edges with semicolons, as in'
            ' a -> b; c -> d, or group nodes with braces, as in a -> { b c } -> d.',
        )


def _name_nodes(nodes: dict[str, _Node]) -> dict[str, str]:
    """Return each node's name. Programs number the nodes, and put the names in an attribute."""
    for key in 'name', 'label':
        if all(
            n.isdigit() and node.attributes.get(key, r'\N') != r'\N' for n, node in nodes.items()
        ):
            numbers: dict[str, str] = {}
            for number, node in nodes.items():
                name = html.unescape(node.attributes[key])
                if numbers.setdefault(name, number) != number:
                    raise error_at(
                        node.line,
                        f'The nodes {numbers[name]} and {number} share the {key} {name!r}. Give'
                        ' each column one node.',
                    )
            return {number: name for name, number in numbers.items()}
    return {name: name for name in nodes}


def parse(text: str, builder: GraphBuilder) -> None:
    """Add the graph in ``text`` to ``builder``."""
    header = find_header(text)
    if header:
        title = text[: header.start()]
        skip_prose(_HEADER_OR_COMMENT.sub(lambda found: '\n' * found[0].count('\n'), title))
        code = '\n' * text.count('\n', 0, header.end()) + text[header.end() :]
        walk = _Walk('dot' if header['kind'].lower().endswith('graph') else 'dagitty')
        walk.visit_body(grammar.parse(code, 'braces').children[1], _Scope())
    else:
        walk = _Walk('bare')
        walk.visit_body(grammar.parse(text, 'body'), _Scope())

    # What is invisible is there for the layout.
    edges = [edge for edge in walk.edges if not _is_invisible(edge.attributes)]
    joined = {end for edge in edges for end in (edge.left, edge.right)}
    nodes = {
        name: node
        for name, node in walk.nodes.items()
        if name in joined or not _is_invisible(node.attributes)
    }
    names = _name_nodes(nodes)
    for name, node in nodes.items():
        with on_line(node.line):
            builder.add_node(names[name], node.attributes)
    for line, left, arrow, right, attributes in edges:
        with on_line(line):
            if attributes.keys() & {'latent', 'unobserved', 'selected'}:
                raise CausalGraphError("A node's mark is on an edge. Give it a line of its own.")
            builder.add_edge(names[left], names[right], _draw_arrow(arrow, attributes), attributes)


def write_dot(graph: nx.DiGraph) -> str:
    """Return DOT for people to edit: an edge to a line, under the columns' own names."""

    def quote(name: str) -> str:
        return '"' + re.sub(r'["\\]', r'\\\g<0>', name) + '"'

    lines = [quote(node) for node in graph if not graph.degree(node)]
    for parent, child, oriented in graph.edges(data='oriented', default=True):
        lines.append(f'{quote(parent)} -> {quote(child)}' + ('' if oriented else ' [dir=none]'))
    return '\n    '.join(['digraph {', *lines]) + '\n}\n'
