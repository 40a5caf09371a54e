"""A frame as one float64 matrix with a row per column, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sdv_causal.encoding.column import WITHHELD, Column, ColumnSpec
from sdv_causal.encoding.learning import learn_category, learn_number
from sdv_causal.encoding.people import Holders
from sdv_causal.tables import to_numbers


@dataclass
class TableEncoder:
    """The columns of a table, with the labels behind each category's codes."""

    names: list[str]
    columns: list[Column]
    labels: dict[str, list[Any]]
    size_column: int | None = None  # a subject's number of rows, which no table shows

    @classmethod
    def fit(cls, frame: pd.DataFrame, specs: Mapping[str, ColumnSpec]) -> 'TableEncoder':
        """Learn the columns named in ``specs``. Dates must already be numbers."""
        encoder = cls([], [], {})
        for name, spec in specs.items():
            encoder.add_column(frame[name], spec)
        return encoder

    def add_column(self, cells: pd.Series, spec: ColumnSpec, holders: Holders | None = None) -> int:
        """Learn one more column, and return how many of a category's levels may be kept."""
        holders = holders or Holders()
        self.names.append(cells.name)
        if spec.kind == 'number':
            self.columns.append(learn_number(to_numbers(cells, {}), spec, holders))
            return 0
        codes, distinct = pd.factorize(cells)
        labels, is_present = distinct.tolist(), codes >= 0
        counts = np.bincount(codes[is_present], minlength=len(labels))
        subjects = holders.take(is_present).count(codes[is_present], len(labels))
        # Not in order of appearance, which would spell out the first row.
        order = sorted(range(len(labels)), key=lambda at: (-subjects[at], str(labels[at])))
        self.labels[cells.name] = labels = [labels[at] for at in order]
        scores, missing = _score_levels(labels, spec.order or ()), int((~is_present).sum())
        column = learn_category(
            counts[order], subjects[order], missing, spec, scores, holders.least
        )
        is_rare = subjects < holders.least
        if is_rare.all() and len(labels):
            raise ValueError(
                f'No level of column {cells.name!r} is held by {holders.least} subjects. Mark the'
                ' column as PII, leave it out, or lower `min_subjects`.'
            )
        column.withheld = float(counts[is_rare].sum() / max(len(cells), 1))
        self.columns.append(column)
        return int((~is_rare).sum())

    def withhold_levels(self, kept: Sequence[int]) -> None:
        """Forget all but the first levels of each category, once their rows have served the fit."""
        for position, count in enumerate(kept):
            if count < len(labels := self.labels.get(self.names[position], [])):
                del labels[count:]
                self.columns[position] = self.columns[position].keep_levels(count)

    def encode_column(self, name: str, cells: pd.Series, strict: bool = True) -> Tensor:
        """Return a column's values. A level never seen raises or, if not ``strict``, is NaN.

        Where rare levels were withheld, any unknown level counts as one of them.
        """
        if name not in self.labels:
            return torch.tensor(to_numbers(cells.rename(name), {}))
        codes, distinct = pd.factorize(cells)
        labels = self.labels[name]
        known = {label: float(code) for code, label in enumerate(labels)}
        unseen = [label for label in distinct.tolist() if label not in known]
        if unseen and (column := self.columns[self.names.index(name)]).rare_class is not None:
            # One that differs from a kept level by its case or its spaces is a slip.
            spelt = {str(label).strip().lower() for label in labels}
            rare = [label for label in unseen if str(label).strip().lower() not in spelt]
            known |= _place_withheld(rare, labels, column)
            unseen = [label for label in unseen if label not in known]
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
        for position, (name, row) in enumerate(zip(self.names, values.cpu(), strict=True)):
            if position != self.size_column:
                cells = self.decode_column(name, row)
                columns[name] = pd.Series(cells, dtype=cells.dtype)
        return pd.DataFrame(columns, index=pd.RangeIndex(values.shape[1]), copy=False)


def _spell_numbers(labels: Sequence[Any]) -> np.ndarray:
    return pd.to_numeric(pd.Series(labels, dtype=object).map(str), errors='coerce').to_numpy(float)


def _place_withheld(rare: list[Any], labels: list[Any], column: Column) -> dict[Any, float]:
    """Return the code of each rare level. In an ordered column, a number takes the nearest's."""
    codes = np.full(len(rare), WITHHELD)
    if column.is_ordered:
        distances = np.abs(_spell_numbers(rare)[:, None] - _spell_numbers(labels))
        codes = np.where(np.isnan(distances).any(1), codes, distances.argmin(1))
    return dict(zip(rare, codes.tolist(), strict=True))


def _score_levels(labels: list[Any], order: Sequence[Any]) -> np.ndarray | None:
    """Return the numbers that levels spell or, failing that, their places in ``order``."""
    if len(labels) < 3:
        return None
    numbers = _spell_numbers(labels)
    if np.isfinite(numbers).all() and len(set(numbers)) == len(labels):
        return numbers
    places = {level: float(place) for place, level in enumerate(order)}
    return np.array([places[label] for label in labels]) if places.keys() >= set(labels) else None
