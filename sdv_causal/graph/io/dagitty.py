"""dagitty's model code, such as ``dag { age -> { dose relapse } }``. The wrapper is optional."""

import re

from sdv_causal.graph.io.building import GraphBuilder, refuse_latent
from sdv_causal.graph.validation import CausalGraphError, validate_depth

_QUOTED = r'"(?:[^"\\\n]|\\.)*+"'
HEADER = re.compile(
    rf'^[ \t]*+(?:strict[ \t]++)?(?:dag|pdag|mag|pag)\b[ \t]*+(?:\w++|{_QUOTED})?\s*+\{{',
    re.IGNORECASE | re.MULTILINE,
)
_TOKEN = re.compile(
    rf"""(?P<gap>[\s;,]++|(?:\#|//)[^\n]*+|[\w.]++\s*+=\s*+(?:{_QUOTED}|[\w.]++))
    |(?P<arrow><->|<-@|@->|@-@|@--|--@|--?>|<--?|---?)
    |(?P<name>{_QUOTED}|[\w.]++(?:-[\w.]++)*+)
    |(?P<attributes>\[(?:{_QUOTED}|[^\]"])*+\])
    |(?P<open>\{{)|(?P<close>\}})|(?P<other>.)""",
    re.VERBOSE,
)
_SPACED_NAME = re.compile(
    r'^[ \t]*+(\w++(?: \w++)++) *+[-<]|[->] *+(\w++(?: \w++)++) *+$', re.MULTILINE
)
_LATENT = re.compile(r'[\[,;\s](?:latent|unobserved|u|l)\s*+[\],;\s]', re.IGNORECASE)


class _Group:
    """The state of the chain being read inside one pair of braces."""

    def __init__(self) -> None:
        self.members: dict[str, None] = {}
        self.previous: list[str] = []
        self.arrow = ''

    def extend_chain(self, nodes: list[str], builder: GraphBuilder) -> None:
        if self.arrow:
            for left in self.previous:
                for right in nodes:
                    builder.add_arrow(left, self.arrow, right)
        self.members.update(dict.fromkeys(nodes))
        self.previous, self.arrow = nodes, ''


def _syntax_error(text: str, position: int, problem: str) -> CausalGraphError:
    line = text.count('\n', 0, position) + 1
    return CausalGraphError(f'Line {line} of the dagitty graph cannot be read: {problem}.')


def parse(text: str, builder: GraphBuilder) -> None:
    """Add the graph in ``text`` to ``builder``."""
    header = HEADER.search(text)
    # To dagitty these are several nodes, which nobody who types bare arrows means.
    if not header and (spaced := _SPACED_NAME.search(text)):
        problem = f'the name {spaced[1] or spaced[2]!r} needs double quotes'
        raise _syntax_error(text, spaced.start(), problem)
    groups = [_Group()]
    for token in _TOKEN.finditer(text, header.end() - 1 if header else 0):
        kind, word, group = token.lastgroup, token.group(), groups[-1]
        if kind == 'name':
            name = re.sub(r'\\(["\\])', r'\1', word[1:-1]) if word[0] == '"' else word
            group.extend_chain([builder.add_node(name)], builder)
        elif kind == 'arrow' and group.previous and not group.arrow:
            group.arrow = word
        elif kind == 'attributes' and group.previous and not group.arrow:
            if _LATENT.search(re.sub(_QUOTED, '', word)):
                refuse_latent(group.previous[0])
        elif kind == 'open':
            validate_depth(len(groups))
            groups.append(_Group())
        elif kind == 'close' and len(groups) > 1 and not group.arrow:
            groups.pop()
            groups[-1].extend_chain(list(group.members), builder)
        elif kind != 'gap':
            problem = f'{word[:40]!r} is unexpected. Put unusual names in double quotes'
            raise _syntax_error(text, token.start(), problem)
    if len(groups) > 1 or groups[0].arrow:
        problem = 'the text ends before the last edge or brace is closed'
        raise _syntax_error(text, len(text.rstrip()), problem)
