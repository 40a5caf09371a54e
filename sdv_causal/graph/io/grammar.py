"""The one grammar of DOT, dagitty and bare arrows, which differ in meaning but not in shape."""

import functools
import html
import re

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from sdv_causal.graph.io.lines import error_at

QUOTED = r'"(?:[^"\\]|\\[\s\S])*+"'
COMMENT = r'\/\*[\s\S]*?\*\/|\/\/[^\n]*+|(?<![^\s;{}\]])\#[^\n]*+'
# As in DOT, what is not ASCII counts as a letter, which keeps an accent with its base. Spaces,
# dashes, curly quotes and arrows are left out: they are slips of a word processor.
_LETTERS = r'(?:[\w.]|[^\x00-\x7f\s\u2010-\u201f\u2190-\u21ff\u27f0-\u27ff])++'
_GRAMMAR = rf"""
    body: (chain | setting | SEMICOLON)*
    !braces: "{{" body "}}"
    setting: _word "=" _word
    chain: group (ARROW group)* attributes
    group: _end ("," _end)*
    _end: node | subgraph
    node: _word (":" _word)*
    subgraph: (_SUBGRAPH _word?)? braces
    attributes: ("[" (attribute ("," | ";")?)* "]")*
    attribute: _word ("=" _word)?
    _word: NAME | STRING | HTML

    ARROW.2: /<--?>|<-@|@->|@-@|@--|--@|(?<= )(?:o-[->o]|[<-]-o)(?= )|--?>|<--?|---?|[→←↔]/
    NAME: /(?:-(?=[\d.]))?{_LETTERS}(?:-{_LETTERS})*+/
    STRING: /{QUOTED}(?:\s*+\+\s*+{QUOTED})*+/
    HTML: /<(?:[^<>]|<[^<>]*+>)*+>/
    SEMICOLON: ";"
    _SUBGRAPH: "subgraph"i
    %ignore /\s++|{COMMENT}/
"""


@functools.cache
def _get_parser() -> Lark:
    return Lark(_GRAMMAR, parser='lalr', start=['body', 'braces'])


def parse(text: str, start: str) -> Tree:
    """Return the tree of the whole text, read as a ``'body'`` or as one pair of ``'braces'``."""
    try:
        return _get_parser().parse(text, start=start)
    except UnexpectedCharacters as error:
        line, found = error.line, error.char
    except UnexpectedToken as error:
        line, found = error.token.line or 1, error.token.value
    if not found:
        raise error_at(line, 'The text ends before the last edge, bracket or brace is closed.')
    raise error_at(
        line,
        f'{found[:40]!r} is unexpected. Put unusual names in double quotes, and keep one graph to'
        ' a text.',
    )


def spell(word: Token) -> str:
    """Return the text that a name, a quoted string or an HTML label stands for."""
    if word.type == 'HTML':
        text = re.sub(r'<[^<>]*+>', '', re.sub(r'(?i)<br\b[^<>]*+>', ' ', word[1:-1]))
        return html.unescape(' '.join(text.split()))
    if word.type == 'STRING':
        text = ''.join(piece[1:-1] for piece in re.findall(QUOTED, word))
        return re.sub(r'\\(?:\n|(["\\]))', r'\1', text)
    return str(word)
