"""A fitted structural causal model."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from sdv_causal.encoding.column import Column
from sdv_causal.encoding.table import TableEncoder
from sdv_causal.numerics import noise
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.rows import Rows, chunks

_HISTORY_COLUMNS = ['Epoch', 'Generator Loss', 'Discriminator Loss', 'Held-out Loss', 'Stage']
_CHUNK_FEATURES = 4_000_000
_TRIES_IN_RANGE = 3
_CHUNK_RANGE = (4096, 32_768)


def choose_device(enable_gpu: bool) -> torch.device:
    return torch.device('cuda' if enable_gpu and torch.cuda.is_available() else 'cpu')


@dataclass
class CausalModel:
    """Mechanisms in the order of drawing. Rows travel as the encoder's matrix of values."""

    encoder: TableEncoder
    mechanisms: list[Mechanism]
    seed: int
    streams_used: int = 0
    history: list[list[Any]] = field(default_factory=list)
    fixed: list[int] = field(default_factory=list)  # the columns that a subject's rows share

    @property
    def columns(self) -> list[Column]:
        return self.encoder.columns

    @property
    def order(self) -> list[int]:
        return [mechanism.child for mechanism in self.mechanisms]

    @property
    def device(self) -> torch.device:
        return self.mechanisms[0].prior.device if self.mechanisms else torch.device('cpu')

    @property
    def chunk_size(self) -> int:
        """How many rows to process at once, so that their features stay near the cache."""
        width = 1 + sum(max(column.num_features, column.num_classes) for column in self.columns)
        return min(max(_CHUNK_FEATURES // width, _CHUNK_RANGE[0]), _CHUNK_RANGE[1])

    @property
    def loss_values(self) -> pd.DataFrame:
        return pd.DataFrame(self.history, columns=_HISTORY_COLUMNS)

    def next_generator(self) -> torch.Generator:
        """Return the next stream. A seed and a count, unlike a state, suit any device."""
        self.streams_used += 1
        return noise.make_generator(self.device, self.seed, self.streams_used)

    def downstream(self, columns: Iterable[int]) -> set[int]:
        """Return these columns and all that they feed."""
        found = set(columns)
        for mechanism in self.mechanisms:
            if not found.isdisjoint(mechanism.parents):
                found.add(mechanism.child)
        return found

    def upstream(self, columns: Iterable[int]) -> set[int]:
        """Return these columns and all that feed them."""
        found = set(columns)
        for mechanism in reversed(self.mechanisms):
            if mechanism.child in found:
                found.update(mechanism.parents)
        return found

    def count_rows(self, values: Tensor) -> Tensor:
        """Return how many rows each of these would have as a subject."""
        if self.encoder.size_column is None:
            return torch.ones(values.shape[1], dtype=torch.long, device=values.device)
        return values[self.encoder.size_column].nan_to_num(1).long()

    def blank(self, num_rows: int) -> Tensor:
        shape = (len(self.columns), num_rows)
        return torch.full(shape, torch.nan, dtype=torch.float64, device=self.device)

    def sample(
        self, num_rows: int, generator: torch.Generator, missing_above: float | None = None
    ) -> Tensor:
        return self.redraw(self.blank(num_rows), set(self.order), generator, missing_above)

    @torch.no_grad()
    def redraw(
        self,
        values: Tensor,
        columns: Collection[int],
        generator: torch.Generator,
        missing_above: float | None = None,
    ) -> Tensor:
        """Draw these columns afresh, in place, each from its parents and its own noise.

        With ``missing_above``, a cell is missing only where that is more probable than this.
        """
        for part in chunks(values.shape[1] if columns else 0, self.chunk_size):
            index = torch.arange(part.start, part.stop, device=self.device)
            values[:, part], is_off = self._draw(values[:, part], columns, generator, missing_above)
            # A formula cannot bend to its column's range, so its operands are drawn again.
            for _ in range(_TRIES_IN_RANGE):
                if len(index := index[is_off]):
                    values[:, index], is_off = self._draw(
                        values[:, index], columns, generator, missing_above
                    )
                else:
                    break
        return values

    def _draw(
        self,
        values: Tensor,
        columns: Collection[int],
        generator: torch.Generator,
        missing_above: float | None,
    ) -> tuple[Tensor, Tensor]:
        """Return new values, and a flag on the rows in which a formula leaves its range."""
        rows = Rows(self.columns, values)
        is_off = torch.zeros(rows.size, dtype=torch.bool, device=rows.device)
        for mechanism in self.mechanisms:
            if mechanism.child in columns:
                conditional = mechanism.given(rows).without_missing(missing_above)
                rows.set(mechanism.child, conditional.draw(generator))
                if conditional.spikes is not None:
                    is_off |= conditional.leaves_range(conditional.spikes)
        return rows.stack(), is_off
