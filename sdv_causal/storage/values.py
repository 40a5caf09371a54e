"""Plain data as JSON, with the numbers of its arrays gathered in one long array per dtype."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any

import numpy as np

from sdv_causal.storage.tags import TAGS

_TAG, _PARTS = '$', 'of'
NUMBER_KINDS = 'biuf'


class Writer:
    """Spells values out.

    Attributes:
        foreign: The objects that have no tag. The JSON holds their places in this list.
    """

    def __init__(self) -> None:
        self.foreign: list[Any] = []
        self._pieces: dict[str, list[np.ndarray]] = defaultdict(list)

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {dtype: np.concatenate(pieces) for dtype, pieces in self._pieces.items()}

    def write(self, item: Any) -> Any:
        kind = type(item)
        if item is None or kind in (bool, int, str) or (kind is float and math.isfinite(item)):
            return item
        if kind is list:
            return [self.write(entry) for entry in item]
        if kind is dict and all(type(key) is str and key != _TAG for key in item):
            return {key: self.write(entry) for key, entry in item.items()}
        tag, parts = self._split(item)
        return {_TAG: tag, _PARTS: self.write(parts)}

    def _split(self, item: Any) -> tuple[str, list[Any]]:
        if isinstance(item, np.ndarray):
            if item.dtype.kind not in NUMBER_KINDS:
                return 'cells', [item.dtype, list(item.shape), list(item.ravel())]
            self._pieces[item.dtype.name].append(item.ravel())
            return 'array', [item.dtype.name, list(item.shape)]
        for name, tag in () if isinstance(item, Enum) else TAGS.items():
            if isinstance(item, tag.kind):
                return name, tag.split(item)
        self.foreign.append(item)
        return 'foreign', [len(self.foreign) - 1]


class Reader:
    """Undoes a ``Writer``. Arrays are taken in turn, so none can be claimed twice."""

    def __init__(self, arrays: Mapping[str, np.ndarray], foreign: Sequence[Any]) -> None:
        self._unread = dict(arrays)
        self._builders = {name: tag.build for name, tag in TAGS.items()}
        self._builders.update(array=self._take, cells=_build_cells, foreign=foreign.__getitem__)

    def read(self, item: Any) -> Any:
        if isinstance(item, list):
            return [self.read(entry) for entry in item]
        if not isinstance(item, dict):
            return item
        if _TAG in item:
            return self._builders[item[_TAG]](*self.read(item[_PARTS]))
        return {key: self.read(entry) for key, entry in item.items()}

    def _take(self, dtype: str, shape: list[int]) -> np.ndarray:
        taken, self._unread[dtype] = np.split(self._unread[dtype], [math.prod(shape)])
        return taken.reshape(shape).copy()


def _build_cells(dtype: np.dtype, shape: list[int], cells: list[Any]) -> np.ndarray:
    return np.fromiter(cells, dtype=object).astype(dtype).reshape(shape)
