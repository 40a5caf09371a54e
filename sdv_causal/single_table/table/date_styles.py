"""What a date format leaves open: padding, the spelling of an offset, and the zone behind it."""

import re
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from itertools import product
from zoneinfo import ZoneInfo, available_timezones

import pandas as pd

# For each directive, other ways to write it, as substitutions in what strftime gives.
Style = Mapping[str, Sequence[tuple[str, str]]]
_UNPADDED, _COLON = ('^0', ''), (r'(\d\d)$', r':\1')
_VARIANTS: dict[str, list[list[tuple[str, str]]]] = {
    **dict.fromkeys(['%d', '%m', '%H', '%I'], [[_UNPADDED]]),
    '%f': [[('000$', '')]],
    '%z': [[_COLON], [_COLON, (r'\+00:00', 'Z')], [('00$', '')]],
}


def write_dates(stamps: pd.DatetimeIndex, datetime_format: str, style: Style) -> pd.Index:
    """Return ``strftime``'s texts, with the style's directives respelt."""
    if not style or stamps.empty:
        return stamps.strftime(datetime_format)
    texts = pd.Index([''] * len(stamps))
    for piece in filter(None, re.split(f'({"|".join(style)})', datetime_format)):
        written = stamps.strftime(piece)
        for pattern, replacement in style.get(piece, ()):
            written = written.str.replace(pattern, replacement, regex=True)
        texts += written
    return texts


def find_style(stamps: pd.DatetimeIndex, datetime_format: str, texts: Sequence[str]) -> Style:
    """Return the style that writes the most of these dates as they stand in ``texts``."""
    directives = [directive for directive in _VARIANTS if directive in datetime_format]
    best, most = {}, 0
    for choices in product(*([[], *_VARIANTS[directive]] for directive in directives)):
        style = {each: steps for each, steps in zip(directives, choices, strict=True) if steps}
        matches = (write_dates(stamps, datetime_format, style) == texts).sum()
        if matches > most:
            best, most = style, matches
        if most == len(texts):
            break
    return best


def find_zone(stamps: Sequence[pd.Timestamp]) -> tzinfo | None:
    """Return a zone that explains these dates' offsets, as for summer time, or else the first's."""
    if len({stamp.utcoffset() for stamp in stamps}) > 1 and len({s.tzinfo for s in stamps}) > 1:
        moments = [stamp.to_pydatetime(warn=False) for stamp in stamps]
        for zone in map(ZoneInfo, sorted(available_timezones())):
            if all(each.astimezone(zone).utcoffset() == each.utcoffset() for each in moments):
                return zone
    return stamps[0].tzinfo
