"""Keys as functions of the row's number, so that no worker needs to know another's keys."""

import math
import re
import string
from re import _parser  # type: ignore[attr-defined]
from typing import Any

import numpy as np
from rdt.transformers.utils import strings_from_regex

_MAX_EXTRA_REPEATS = 64
_STAMP_DIGITS = 9
_STAMP_FACTOR = 387_420_489  # shares no factor with 10, so it permutes the stamps
_CATEGORIES = {
    _parser.CATEGORY_DIGIT: r'\d',
    _parser.CATEGORY_NOT_DIGIT: r'\D',
    _parser.CATEGORY_SPACE: r'\s',
    _parser.CATEGORY_NOT_SPACE: r'\S',
    _parser.CATEGORY_WORD: r'\w',
    _parser.CATEGORY_NOT_WORD: r'\W',
}


def find_alphabets(name: str, regex: str, num_keys: int) -> list[str]:
    """Return the characters allowed at each place of a short form of ``regex`` with room enough.

    All keys then have one length, which keeps them distinct even if the regex is ambiguous.
    """
    for extra_repeats in range(_MAX_EXTRA_REPEATS):
        alphabets = _expand(_parser.parse(regex), extra_repeats)
        room = math.prod(map(len, alphabets))
        if alphabets and room >= num_keys:
            return alphabets
    raise ValueError(
        f'The regex {regex!r} of column {name!r} has room for {room:,} keys of one length, and'
        f' {num_keys:,} are needed. Give the column a longer regex_format, and fit again.'
    )


def _expand(pattern: Any, extra_repeats: int) -> list[str]:
    alphabets = []
    for kind, content in pattern:
        if kind is _parser.MAX_REPEAT:
            least, most, repeated = content
            alphabets += _expand(repeated, extra_repeats) * min(least + extra_repeats, most)
        elif kind is _parser.SUBPATTERN:
            alphabets += _expand(content[-1], extra_repeats)
        elif kind is not _parser.AT:
            alphabets.append(''.join(dict.fromkeys(_characters(kind, content))))
    return alphabets


def _characters(kind: Any, content: Any) -> str:
    """RDT has already refused every other kind, when the synthesizer was fitted."""
    if kind is _parser.IN:
        return ''.join(_characters(*option) for option in content)
    if kind is _parser.RANGE:
        return ''.join(map(chr, range(content[0], content[1] + 1)))
    if kind is _parser.CATEGORY:
        return ''.join(strings_from_regex(_CATEGORIES[content])[0])
    return string.ascii_letters + string.digits if kind is _parser.ANY else chr(content)


def spell(numbers: np.ndarray, alphabets: list[str]) -> np.ndarray:
    """Write each number with a character per alphabet, the last changing fastest."""
    characters = np.empty((len(numbers), len(alphabets)), dtype='U1')
    for place, alphabet in reversed(list(enumerate(alphabets))):
        numbers, digits = np.divmod(numbers, len(alphabet))
        characters[:, place] = np.array(list(alphabet))[digits]
    return characters.view(f'U{len(alphabets)}')[:, 0].astype(object)


def template_to_regex(text: str, letters: str = string.ascii_letters) -> str:
    """Return the regex for a template of Faker's ``bothify``."""
    wildcards = {'?': f'[{re.escape(letters)}]', '#': r'\d'}
    return ''.join(wildcards.get(character, re.escape(character)) for character in text)


def stamp(text: str, number: int) -> str:
    """Make fake PII unique: its last digits, ahead of any '@', come to stand for the number."""
    billions, rest = divmod(number, 10**_STAMP_DIGITS)
    digits = f'{(rest + 1) * _STAMP_FACTOR % 10**_STAMP_DIGITS:0{_STAMP_DIGITS}}'
    head, at, domain = text.partition('@')
    characters = list(head)
    places = [place for place, character in enumerate(head) if character.isdigit()]
    if len(places) < _STAMP_DIGITS:
        characters += digits
    else:
        for place, digit in zip(places[-_STAMP_DIGITS:], digits, strict=True):
            characters[place] = digit
    return ''.join(characters) + (f'{billions}x' if billions else '') + at + domain
