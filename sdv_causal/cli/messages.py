"""What the command says. Notes, warnings and errors go to stderr, and results to stdout."""

import re
import sys
from typing import Any

PROGRAM = 'sdv-causal'
# The library's messages name Python's arguments as cures. These options stand for them.
_OPTIONS = {
    r"(?:call )?metadata\.update_column\('(.+?)', sdtype='(\w+)'\)": r'pass --sdtype \1=\2',
    r'call metadata\.remove_primary_key\(\), then ': '',
    r' If the column was dropped with remove_column.*?remove_causal_graph\.': '',
    r'\bsubject_column=False': '--independent-rows',
    r'\bsubject_column\b': '--subject',
    r'\bcomplete_graph=False': '--exact-graph',
    r'\bcovariate_columns\b': '--covariates',
    r'\b(treatment|outcome|cluster|weight|event|instrument)_column\b': r'--\1',
    r'\b(treated|outcome)_value\b=?': r'--\1-value ',
    r'\bmin_subjects\b': '--min-subjects',
    r'\bmax_parents\b': '--max-parents',
    r'\bassume_unconfounded=True': '--assume-unconfounded',
    r'\b(extrapolate|trim)=True': r'--\1',
    r"\b(estimand|scale)='(\w+)'": r'--\1 \2',
    r'\b(?:metadata\.|Metadata\.)?set_causal_graph\b': '--graph',
}


def to_plain(text: str) -> str:
    """Keep a name or a value from the user's file from steering the terminal."""
    return re.sub(r'[\x00-\x09\x0b-\x1f\x7f-\x9f]', lambda found: repr(found[0])[1:-1], text)


def note(text: str) -> None:
    """Tell the user what the command did or decided."""
    print(to_plain(text), file=sys.stderr)


def _to_line(message: object) -> str:
    text = ' '.join(str(message).split())
    for argument, option in _OPTIONS.items():
        text = re.sub(argument, option, text)
    return re.sub(r'-value +(?=[ .,])', '-value', text)


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    """Show a warning on one line, without its place in the code."""
    note(f'{PROGRAM}: warning: {_to_line(message)}')


def show_error(error: Exception) -> None:
    """Show an error on one line."""
    message = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.filename:
        message = f'{error.filename}: {error.strerror}.'
    note(f'{PROGRAM}: error: {_to_line(message)}')
