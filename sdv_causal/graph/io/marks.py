"""What arrows and attributes mean, in whichever format they come."""

from collections.abc import Mapping
from typing import Any

from sdv_causal.errors import CausalGraphError

# The spellings of dagitty and Tetrad. A circle (@ or o) is an end that may be an arrowhead.
FORWARD = ('->', '-->', '→')
BACKWARD = ('<-', '<--', '←')
UNDIRECTED = ('--', '---')
BIDIRECTED = ('<->', '<-->', '↔')
_CIRCLED = ('@->', '<-@', '@-@', '@--', '--@', 'o->', '<-o', 'o-o', 'o--', '--o')
ARROWS = (*FORWARD, *BACKWARD, *UNDIRECTED, *BIDIRECTED, *_CIRCLED)

ARROW_OF_TYPE = {'undirected': '--', 'bidirected': '<->'} | {arrow: arrow for arrow in ARROWS}
ANSWERS = dict.fromkeys(('true', 'yes', 't', 'y', '1', '1.0'), True) | dict.fromkeys(
    ('false', 'no', 'f', 'n', '0', '0.0'), False
)
ANSWERED_KEYS = ('oriented', 'directed', 'added')


def _get_answer(marks: Mapping[str, Any], key: str, default: bool) -> bool:
    word = str(marks.get(key, '')).casefold()
    if word and word not in ANSWERS:
        raise CausalGraphError(f'{key!r} is {marks[key]!r}. Write true or false.')
    return ANSWERS.get(word, default)


def read_edge_marks(arrow: str, marks: Mapping[str, Any]) -> tuple[str, bool, bool]:
    """Return an edge's arrow, whether it is oriented, and whether a fit added it."""
    arrow = ARROW_OF_TYPE.get(str(marks.get('type')).casefold(), arrow)
    if not _get_answer(marks, 'directed', True) and arrow in FORWARD + BACKWARD:
        arrow = '--'
    return arrow, _get_answer(marks, 'oriented', True), _get_answer(marks, 'added', False)


def check_node_marks(name: str, marks: Mapping[str, Any]) -> None:
    """Raise if a node is marked as unobserved, or as a column on which rows were selected."""
    is_latent = _get_answer(marks, 'latent', False) or _get_answer(marks, 'unobserved', False)
    if is_latent or not _get_answer(marks, 'observed', True):
        raise CausalGraphError(
            f'The node {name!r} is latent, and latent variables are not modelled yet. Add it to the'
            ' table as a column, or remove it from the graph if it confounds nothing you ask about.'
        )
    if _get_answer(marks, 'selected', False):
        raise CausalGraphError(
            f'The rows were selected on {name!r}, which makes its causes dependent, and selection'
            ' is not modelled yet. Remove the mark only if the table holds the other rows too.'
        )
