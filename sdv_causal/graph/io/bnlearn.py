"""bnlearn's model string, such as ``[age][dose|age][relapse|age:dose]``."""

import re

from sdv_causal.graph.io.building import GraphBuilder
from sdv_causal.graph.io.lines import error_at

_NAME = r'[^\[\]|:\n]++'
_FAMILY = re.compile(rf'\[({_NAME})(?:\|({_NAME}(?::{_NAME})*+))?\]|\S')
START = re.compile(rf'\s*+\[{_NAME}(?:\|[^\[\]\n]*+)?\]\s*+(?:\[|\Z)')


def parse(text: str, builder: GraphBuilder) -> None:
    """Add the graph in ``text`` to ``builder``."""
    for family in _FAMILY.finditer(text):
        if not family[1]:
            raise error_at(
                text.count('\n', 0, family.start()) + 1,
                f'{text[family.start() :][:40]!r} does not begin as [child|parent:parent] does.',
            )
        child = builder.add_node(family[1].strip())
        for parent in family[2].split(':') if family[2] else []:
            builder.add_edge(parent.strip(), child)
