"""Errors that give their line, and the text around a graph that may be skipped."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from sdv_causal.errors import CausalGraphError

# In a title, two hyphens may be a dash. They are an edge only between single words.
_EDGE = re.compile(
    r'->|<-|[→←↔]|\so-o\s|^[ \t]*+(?:\d++\. )?(?:"[^"\n]*+"|[^\s-]++) *+---?[o@]? *+\S++ *+$',
    re.MULTILINE,
)


def error_at(line: int | None, problem: str) -> CausalGraphError:
    """Return the error for a problem on this line."""
    return CausalGraphError(f'Line {line} of the graph: {problem}')


@contextmanager
def on_line(line: int | None) -> Iterator[None]:
    """Put the line into any ``CausalGraphError`` from the block."""
    try:
        yield
    except CausalGraphError as error:
        raise error_at(line, str(error)) from None


def skip_prose(text: str, first_line: int = 1) -> None:
    """Raise if a title or a note holds an edge, which skipping it would lose."""
    if found := _EDGE.search(text):
        raise error_at(
            first_line + text.count('\n', 0, found.end() - 1),
            'This looks like an edge, but lies outside the list of edges. Move it or delete it.',
        )
