"""A frame as shuffled rows to train on: all of them, and one per subject for what is fixed."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from sdv_causal.encoding.column import ColumnSpec
from sdv_causal.encoding.people import Holders, People
from sdv_causal.encoding.table import TableEncoder
from sdv_causal.numerics import noise
from sdv_causal.scm.fit.monitor import Monitor
from sdv_causal.scm.rows import Rows
from sdv_causal.scm.storage import move

_SIZE_NAME = 'rows of the subject'
_HELD_OUT_SUBJECTS = 300  # or a tenth if that is more, or a fifth if that is less
_MAX_HELD_OUT = 4000


class Part(NamedTuple):
    """Rows, of which the last are held out, and the columns that learn from them."""

    rows: Rows
    children: Collection[int]
    num_held_out: int


class EncodedTable(NamedTuple):
    encoder: TableEncoder
    parts: list[Part]
    fixed: list[int]
    num_kept: list[int]  # of each category's levels


def encode_table(
    frame: pd.DataFrame,
    specs: Mapping[str, ColumnSpec],
    people: People,
    monitor: Monitor,
    generator: torch.Generator,
) -> EncodedTable:
    """Return the rows with their exact numbers, in which formulas hold, but protected classes."""
    device, codes = generator.device, people.codes
    order = noise.permutation(generator, len(frame)).cpu().numpy()
    rng = np.random.default_rng([generator.initial_seed(), 1])
    cells, fixed = {name: frame[name] for name in specs}, set()
    encoder, chosen = TableEncoder([], [], {}), order
    if codes is not None:
        codes = pd.factorize(codes)[0]
        chosen = order[np.unique(codes[order], return_index=True)[1]]  # a random row of each
        name = _SIZE_NAME.ljust(1 + max(map(len, specs)))  # longer than any other
        cells[name] = pd.Series(np.bincount(codes)[codes], name=name)
        encoder.size_column, fixed = len(specs), {*people.fixed, name}
        specs = {**specs, name: ColumnSpec('number')}

    values, num_kept = torch.empty(len(specs), len(frame), dtype=torch.float64), []
    for index, name in enumerate(monitor.track(list(specs), 'Encoding columns')):
        least = 1 if name in people.exempt else people.min_subjects
        own = cells[name].iloc[chosen] if name in fixed else cells[name]
        holders = Holders(least, None if name in fixed else codes, rng)
        num_kept.append(encoder.add_column(own, specs[name], holders))
        encoded = encoder.encode_column(name, own)
        values[index] = encoded[codes] if name in fixed else encoded
    encoder = move(encoder, device)

    positions = [index for index, name in enumerate(specs) if name in fixed]
    parts, num_held_out = [], _count_held_out(len(frame))
    if codes is not None:
        ranks = rng.permutation(len(chosen))
        rows = _make_rows(
            encoder,
            values[:, chosen[ranks.argsort()]].to(device),
            Holders(people.min_subjects, None, rng),
        )
        parts.append(Part(rows, positions, _count_held_out(len(chosen))))
        order, num_held_out = _hold_out_subjects(order, ranks[codes])
    for line in values:
        line.copy_(line[order])
    holders = Holders(people.min_subjects, codes, rng).take(order)
    if varying := set(range(len(specs))) - set(positions):
        parts.append(Part(_make_rows(encoder, values.to(device), holders), varying, num_held_out))
    return EncodedTable(encoder, parts, positions, num_kept)


def protect(rows: Rows) -> None:
    """Move the extreme and the withheld numbers to what their columns keep."""
    for index, column in enumerate(rows.columns):
        rows[index].copy_(column.protect(rows[index]))
        rows.set(index, rows[index], rows.classes(index))


def _make_rows(encoder: TableEncoder, values: torch.Tensor, holders: Holders) -> Rows:
    rows = Rows(encoder.columns, values)
    for index, column in enumerate(rows.columns):
        protected = column.protect(values[index])
        values[index].masked_fill_(protected.isnan(), torch.nan)
        rows.set(index, values[index], column.classify(protected))
    rows.holders = holders
    if holders.codes is not None:
        rows.rows_per_subject = float(np.bincount(holders.codes)[holders.codes].mean())
    return rows


def _count_held_out(size: int) -> int:
    return min(max(size // 10, min(size // 5, _HELD_OUT_SUBJECTS)), _MAX_HELD_OUT)


def _hold_out_subjects(order: np.ndarray, subjects: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the order with the rows of the last subjects moved to its end, and their number."""
    sizes = np.bincount(subjects)
    affordable = int(np.searchsorted(sizes[::-1].cumsum(), 2 * _MAX_HELD_OUT)) + 1
    is_held_out = subjects[order] >= len(sizes) - min(_count_held_out(len(sizes)), affordable)
    return order[np.argsort(is_held_out, kind='stable')], int(is_held_out.sum())
