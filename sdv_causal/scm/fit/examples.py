"""The training rows as the networks see them."""

from collections.abc import Mapping
from itertools import accumulate, pairwise

import torch

from sdv_causal.scm.fit.start.starting import Targets
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.rows import Rows, chunks

_MAX_FEATURES = 150_000_000  # 600 MB, and more rows than the default training reads twice
_HELD_OUT_CHUNK = 1024


def keep_readable(
    rows: Rows, targets: Mapping[int, Targets], num_held_out: int
) -> tuple[Rows, dict[int, Targets]]:
    """Return copies of as many rows as training can hold features for, so that the rest can go."""
    width = 2 + sum(column.num_features for column in rows.columns)
    size = max(_MAX_FEATURES // width, 10_000, 2 * num_held_out)
    if size >= rows.size:
        return rows, dict(targets)
    index = torch.arange(size, device=rows.device)
    index[size - num_held_out :] += rows.size - size
    kept, own = rows.take(index), {}
    for child, (choices, points) in targets.items():
        is_classes = choices is rows.classes(child)
        own[child] = Targets(
            kept.classes(child) if is_classes else choices[index],
            None if points is None else points[index],
        )
    return kept, own


class Examples:
    """Features of shuffled rows. The first ``num_training`` are trained on, the rest held out."""

    def __init__(self, rows: Rows, targets: Mapping[int, Targets], num_held_out: int) -> None:
        self.rows = rows
        self._targets = targets
        # Feature 0 is the constant 1, and feature 1 is the 0 that pads inputs.
        self._starts = list(accumulate((c.num_features for c in rows.columns), initial=2))
        self.size = rows.size
        self.num_training = self.size - num_held_out
        # With under five rows there are none to spare.
        self.held_out = slice(self.num_training if num_held_out else 0, self.size)
        self.features = torch.zeros(self._starts[-1], self.size, device=rows.device)
        self.features[0] = 1
        for index, column in enumerate(rows.columns):
            block = column.features(rows[index], rows.classes(index))
            self.features[self._starts[index] : self._starts[index + 1]] = block

    def feature_indices(self, columns: list[int]) -> list[int]:
        """Return where ``Rows.inputs(columns)`` lies in the features."""
        spans = (range(self._starts[column], self._starts[column + 1]) for column in columns)
        return [0, *(index for span in spans for index in span)]

    def view(self, part: slice) -> Rows:
        """Return a run of the rows, which shares their classes and features."""
        view = Rows(self.rows.columns, self.features[:1, part].expand(len(self.rows.columns), -1))
        view.rows_per_subject = self.rows.rows_per_subject
        for column, (start, end) in enumerate(pairwise(self._starts)):
            values, classes = self.rows[column][part], self.rows.classes(column)[part]
            view.set(column, values, classes, self.features[start:end, part])
        return view

    def targets(self, mechanism: Mechanism) -> Targets:
        return self._targets[mechanism.child]

    def held_out_chunks(self) -> list[slice]:
        first = self.held_out.start
        parts = chunks(self.size - first, _HELD_OUT_CHUNK)
        return [slice(first + part.start, first + part.stop) for part in parts]

    def batch(self, step: int, size: int) -> slice:
        """Return a run of training rows. Runs start at new places on every pass."""
        size = min(size, self.num_training)
        per_pass = -(-self.num_training // size)
        epoch, index = divmod(step, per_pass)
        offset = int(size * (epoch * 0.618 % 1))
        start = min(max(index * size - offset, 0), self.num_training - size)
        if index == per_pass - 1:
            start = self.num_training - size
        return slice(start, start + size)
