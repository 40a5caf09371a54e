"""A batch of encoded rows."""

from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor

from sdv_causal.encoding.column import Column
from sdv_causal.encoding.people import Holders


class Rows:
    """Values with a row per table column. Classes and features are worked out on first use.

    Training rows also know their ``holders``, and about how many rows a subject has.
    """

    holders = Holders()
    rows_per_subject = 1.0

    def __init__(self, columns: Sequence[Column], values: Tensor) -> None:
        self.columns = columns
        self.size = values.shape[1]
        self.device = values.device
        self._values = list(values)
        self._classes: dict[int, Tensor] = {}
        self._features: dict[int, Tensor] = {}
        self._terms: dict[int, Tensor] = {}

    def __getitem__(self, column: int) -> Tensor:
        return self._values[column]

    def set(
        self,
        column: int,
        values: Tensor,
        classes: Tensor | None = None,
        features: Tensor | None = None,
    ) -> None:
        """Replace a column, leaving the matrix that the batch was made from unchanged."""
        self._values[column] = values
        self.forget([column])
        for cache, entry in ((self._classes, classes), (self._features, features)):
            if entry is not None:
                cache[column] = entry

    def forget(self, columns: Iterable[int]) -> None:
        """Drop the classes and features of these columns."""
        for column in columns:
            self._classes.pop(column, None)
            self._features.pop(column, None)
            self._terms.pop(column, None)

    def classes(self, column: int) -> Tensor:
        if column not in self._classes:
            self._classes[column] = self.columns[column].classify(self[column].detach())
        return self._classes[column]

    def features(self, column: int) -> Tensor:
        if column not in self._features:
            encoding = self.columns[column]
            self._features[column] = encoding.features(self[column], self.classes(column))
        return self._features[column]

    def inputs(self, columns: Iterable[int]) -> Tensor:
        """Return a constant 1 followed by the features of these columns."""
        constant = torch.ones(1, self.size, device=self.device)
        return torch.cat([constant, *map(self.features, columns)])

    def terms(self, columns: Sequence[int]) -> Tensor:
        """Return a constant 1 followed by the main effects of these columns."""
        for column in columns:
            if column not in self._terms:
                parts = self[column], self.classes(column), self.features(column)
                self._terms[column] = self.columns[column].terms(*parts)
        return torch.cat([self.inputs([]), *(self._terms[column] for column in columns)])

    def numbers(self, column: int) -> Tensor:
        """Return a number's cells, or the numbers that a category's cells stand for."""
        encoding = self.columns[column]
        return self[column] if encoding.is_number else encoding.class_numbers[self.classes(column)]

    def has_gap(self, columns: Iterable[int]) -> Tensor:
        """Flag the rows in which any of these columns is missing."""
        flags = torch.zeros(self.size, dtype=torch.bool, device=self.device)
        for column in columns:
            if self.columns[column].has_missing:
                flags |= self[column].isnan()
        return flags

    def take(self, index: Tensor, columns: Iterable[int] | None = None) -> 'Rows':
        """Return these rows. Columns that are not listed come back as NaN."""
        blank = torch.full((1, len(index)), torch.nan, dtype=torch.float64, device=self.device)
        taken = Rows(self.columns, blank)
        taken.rows_per_subject = self.rows_per_subject
        taken._values *= len(self.columns)
        for column in range(len(self.columns)) if columns is None else columns:
            classes, features = (
                cache[column].index_select(-1, index) if column in cache else None
                for cache in (self._classes, self._features)
            )
            taken.set(column, self[column][index], classes, features)
        return taken

    def stack(self) -> Tensor:
        return torch.stack(self._values)


def chunks(total: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, total)) for start in range(0, total, size))
