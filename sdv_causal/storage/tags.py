"""The values that JSON has no word for, each as a tag and the parts from which it is built.

These tags are the saved format. A file can make the reader build these types and no others.
"""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import networkx as nx
import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionDtype
from pandas.api.types import pandas_dtype


class Tag(NamedTuple):
    kind: Any
    split: Callable[[Any], list[Any]]
    build: Callable[..., Any]


def _split_zone(zone: Any) -> list[Any]:
    """Return the name that pytz or dateutil has for a zone, or else its fixed offset."""
    path = getattr(zone, '_filename', '')
    name = getattr(zone, 'zone', None) or path.rpartition('zoneinfo/')[2]
    return [name or datetime(2000, 1, 1, tzinfo=zone).utcoffset()]


def _build_zone(name: str | timedelta) -> Any:
    if isinstance(name, timedelta):
        return timezone(name)
    return pd.DatetimeTZDtype(tz=ZoneInfo(name).key).tz  # ZoneInfo takes no path for a name


def _split_stamp(stamp: pd.Timestamp) -> list[Any]:
    return [stamp.to_datetime64(), stamp.tz]


def _build_stamp(moment: np.datetime64, zone: tzinfo | None) -> pd.Timestamp:
    stamp = pd.Timestamp(moment)
    return stamp if zone is None else stamp.tz_localize('UTC').tz_convert(zone)


def _split_scalar(scalar: np.generic) -> list[Any]:
    return [scalar.dtype, (scalar.astype('int64') if scalar.dtype.kind in 'mM' else scalar).item()]


def _split_categories(dtype: pd.CategoricalDtype) -> list[Any]:
    return [dtype.categories.tolist(), dtype.categories.dtype, dtype.ordered]


def _build_categories(levels: list[Any], dtype: Any, ordered: bool) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(levels, dtype=dtype, tupleize_cols=False), ordered)


def _split_arrow(dtype: pd.ArrowDtype) -> list[Any]:
    """Dictionaries and decimals have names that pandas cannot read, so they come back plain."""
    name = str(dtype.pyarrow_dtype)
    if name.startswith(('dictionary', 'decimal')):
        return ['object']
    return ['utf8[pyarrow]' if name == 'string' else dtype.name]  # 'string' is another dtype's


def _build_graph(nodes: list[Any], edges: list[Any]) -> nx.DiGraph:
    graph = nx.DiGraph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(edges)
    return graph


# The first tag whose kind fits is used.
TAGS: dict[str, Tag] = {
    'scalar': Tag(np.generic, _split_scalar, lambda dtype, value: np.array(value, dtype)[()]),
    'float': Tag(float, lambda number: [repr(number)], float),
    'dict': Tag(dict, lambda entries: [*map(list, entries.items())], lambda *pairs: dict(pairs)),
    'tuple': Tag(tuple, list, lambda *items: items),
    'set': Tag(set, lambda items: sorted(items, key=repr), lambda *items: set(items)),
    'bytes': Tag(bytes, lambda content: [content.hex()], bytes.fromhex),
    'decimal': Tag(Decimal, lambda number: [str(number)], Decimal),
    'uuid': Tag(UUID, lambda key: [str(key)], UUID),
    'na': Tag(type(pd.NA), lambda _: [], lambda: pd.NA),
    'nat': Tag(type(pd.NaT), lambda _: [], lambda: pd.NaT),
    'timestamp': Tag(pd.Timestamp, _split_stamp, _build_stamp),
    'datetime': Tag(datetime, lambda moment: [pd.Timestamp(moment)], pd.Timestamp.to_pydatetime),
    'date': Tag(date, lambda day: [day.isoformat()], date.fromisoformat),
    'time': Tag(time, lambda clock: [clock.isoformat()], time.fromisoformat),
    'duration': Tag(pd.Timedelta, lambda span: [span.to_timedelta64()], pd.Timedelta),
    'timedelta': Tag(timedelta, lambda t: [t.days, t.seconds, t.microseconds], timedelta),
    'period': Tag(pd.Period, lambda period: [str(period), period.freqstr], pd.Period),
    'interval': Tag(pd.Interval, lambda span: [span.left, span.right, span.closed], pd.Interval),
    'graph': Tag(nx.DiGraph, lambda g: [list(g), list(g.edges(data=True))], _build_graph),
    'zone_info': Tag(ZoneInfo, lambda zone: [zone.key], ZoneInfo),
    'zone': Tag(tzinfo, _split_zone, _build_zone),
    'category_dtype': Tag(pd.CategoricalDtype, _split_categories, _build_categories),
    'zoned_dtype': Tag(pd.DatetimeTZDtype, lambda d: [d.unit, d.tz], pd.DatetimeTZDtype),
    'string_dtype': Tag(pd.StringDtype, lambda dtype: [dtype.storage], pd.StringDtype),
    'arrow_dtype': Tag(pd.ArrowDtype, _split_arrow, pandas_dtype),
    'dtype': Tag(np.dtype | ExtensionDtype, lambda dtype: [str(dtype)], pandas_dtype),
}
