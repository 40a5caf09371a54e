"""A frame as one float64 matrix with a row per column, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sdv_causal.encoding.column import Column, ColumnSpec
from sdv_causal.tables import to_numbers


@dataclass
class TableEncoder:
    """The columns of a table, with the labels behind each category's codes."""

    names: list[str]
    columns: list[Column]
    labels: dict[str, list[Any]]

    @classmethod
    def fit(cls, frame: pd.DataFrame, specs: Mapping[str, ColumnSpec]) -> 'TableEncoder':
        """Learn the columns named in ``specs``. Dates must already be numbers."""
        encoder = cls([], [], {})
        for name, spec in specs.items():
            encoder.add_column(frame[name], spec)
        return encoder

    def add_column(self, cells: pd.Series, spec: ColumnSpec) -> Tensor:
        """Learn one more column, and return it encoded."""
        scores = None
        if spec.kind == 'category':
            # Not in order of appearance, which would spell out the first row.
            counts = cells.value_counts(sort=False)
            ranked = sorted(counts[counts > 0].items(), key=lambda item: (-item[1], str(item[0])))
            self.labels[cells.name] = [label for label, _ in ranked]
            scores = _score_levels(self.labels[cells.name], spec.order or ())
        values = self.encode_column(cells.name, cells)
        self.names.append(cells.name)
        self.columns.append(Column.fit(values.numpy(), spec, scores))
        return values

    def encode_column(self, name: str, cells: pd.Series, strict: bool = True) -> Tensor:
        """Return a column's values. A level never seen raises or, if not ``strict``, is NaN."""
        if name not in self.labels:
            return torch.tensor(to_numbers(cells.rename(name), {}))
        codes, distinct = pd.factorize(cells)
        labels = self.labels[name]
        known = {label: float(code) for code, label in enumerate(labels)}
        unseen = [label for label in distinct.tolist() if label not in known]
        if unseen and strict:
            texts = {str(label).lower(): label for label in labels[:1000]}
            close = [texts[text] for text in get_close_matches(str(unseen[0]).lower(), texts, 1)]
            hint = f'Did you mean {close[0]!r}?' if close else f'Its levels include {labels[:8]}.'
            raise ValueError(
                f'Column {name!r} never held the level {unseen[0]!r} in the training data. {hint}'
            )
        lookup = [*(known.get(label, np.nan) for label in distinct.tolist()), np.nan]
        return torch.from_numpy(np.array(lookup)[codes])

    def encode(self, frame: pd.DataFrame, strict: bool = True) -> Tensor:
        """Return the matrix of values. A column that the frame lacks is NaN."""
        values = torch.full((len(self.names), len(frame)), torch.nan, dtype=torch.float64)
        for position, name in enumerate(self.names):
            if name in frame:
                values[position] = self.encode_column(name, frame[name], strict)
        return values

    def decode_column(self, name: str, values: Tensor) -> np.ndarray:
        cells = values.cpu().numpy()
        if name not in self.labels:
            return cells
        labels = np.fromiter([*self.labels[name], np.nan], dtype=object)
        return labels[np.nan_to_num(cells, nan=-1).astype(int)]

    def decode(self, values: Tensor) -> pd.DataFrame:
        """Return a frame of float and object columns."""
        columns = {}
        for name, row in zip(self.names, values.cpu(), strict=True):
            cells = self.decode_column(name, row)
            columns[name] = pd.Series(cells, dtype=cells.dtype)
        return pd.DataFrame(columns, index=pd.RangeIndex(values.shape[1]), copy=False)


def _score_levels(labels: list[Any], order: Sequence[Any]) -> np.ndarray | None:
    """Return the numbers that levels spell or, failing that, their places in ``order``."""
    if len(labels) < 3:
        return None
    numbers = pd.to_numeric(pd.Series(labels, dtype=object).map(str), errors='coerce').to_numpy()
    if np.isfinite(numbers).all() and len(set(numbers)) == len(labels):
        return numbers.astype(float)
    places = {level: float(place) for place, level in enumerate(order)}
    return np.array([places[label] for label in labels]) if places.keys() >= set(labels) else None
