"""Some columns of a row, drawn given all that is known by then."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Protocol

import pandas as pd
import torch
from torch import Tensor

from sdv_causal.encoding.column import ColumnSpec
from sdv_causal.encoding.people import People
from sdv_causal.linked.cells import STEP, Cells, count_subjects, lagged, select
from sdv_causal.linked.persistence import list_own_past, match_persistence
from sdv_causal.scm.fit.fitting import fit_model
from sdv_causal.scm.fit.settings import Settings
from sdv_causal.scm.model import CausalModel
from sdv_causal.scm.rows import Rows
from sdv_causal.single_table.people.protecting import choose_one_row_each
from sdv_causal.single_table.queries.overlap import Overlap, learn_overlap


class Policy(Protocol):
    """Sets a column in a stage's matrix of values. ``read`` gives the cells that it may see."""

    def __call__(self, stage: 'Stage', values: Tensor, read: Callable[[], Cells]) -> Tensor:
        """Return a flag on each row that it set."""


@dataclass
class Stage:
    """A model that has mechanisms for its outputs alone. Its other columns are always given."""

    model: CausalModel
    overlap: dict[int, Overlap] = field(default_factory=dict)

    @property
    def outputs(self) -> list[str]:
        return [self.model.encoder.names[child] for child in self.model.order]

    def draw(
        self,
        cells: Cells,
        generator: torch.Generator,
        policies: Mapping[str, Policy] | None = None,
    ) -> Cells:
        model, names = self.model, self.model.encoder.names
        values = self._encode(cells)
        self._redraw(values, set(model.order), generator)
        for child in model.order if policies else ():
            if policies and names[child] in policies:
                effects = model.downstream([child]) - {child}
                others = [other for other in model.order if other not in effects]

                def read(others: list[int] = others) -> Cells:
                    return cells | self._decode(values, others)

                is_set = policies[names[child]](self, values, read)
                values[:, is_set] = self._redraw(values[:, is_set], effects, generator)
        return self._decode(values, model.order)

    def _encode(self, cells: Cells) -> Tensor:
        model, encoder = self.model, self.model.encoder
        values = model.blank(len(cells[STEP]))
        for index in model.upstream(model.order) - set(model.order):
            name = encoder.names[index]
            column = pd.Series(cells[name], dtype=cells[name].dtype)
            values[index] = encoder.encode_column(name, column, strict=False)
            if name == STEP:  # a sequence that runs on is like the longest real ones
                values[index] = model.columns[index].clamp(values[index])
        return values

    def _decode(self, values: Tensor, columns: Sequence[int]) -> Cells:
        encoder = self.model.encoder
        names = encoder.names
        return {names[at]: encoder.decode_column(names[at], values[at]).copy() for at in columns}

    def _redraw(
        self, values: Tensor, columns: Collection[int], generator: torch.Generator
    ) -> Tensor:
        """Draw these columns. A running total that cannot stay in its range leaves it."""
        model, names = self.model, self.model.encoder.names
        model.redraw(values, columns, generator)
        for mechanism in model.mechanisms:
            child, column = mechanism.child, model.columns[mechanism.child]
            operands = {names[p] for formula in mechanism.formulas for p in formula.parents}
            if child in columns and lagged(names[child]) in operands:
                is_held = (values[child] == column.low) | (values[child] == column.high)
                if is_held.any():
                    conditional = mechanism.given(Rows(model.columns, values[:, is_held]))
                    if conditional.spikes is not None:
                        is_off = conditional.leaves_range(conditional.spikes)
                        free = conditional.draw(generator, bounded=False)
                        values[child, is_held] = free.where(is_off, values[child, is_held])
        return values


def fit_stage(
    inputs: Cells,
    outputs: Cells,
    specs: Mapping[str, ColumnSpec],
    parents: Mapping[str, Sequence[str]],
    linked: Sequence[Sequence[str]],
    people: People,
    settings: Settings,
    seed: int,
) -> Stage:
    """Fit the outputs' mechanisms. An output that ``parents`` leaves out may read anything."""
    assert people.codes is not None
    subjects, least = people.codes, people.min_subjects
    if outputs.keys() <= parents.keys():
        inputs = select(inputs, dict.fromkeys(chain(*parents.values())))
    columns = {}
    for name, column in (inputs | outputs).items():
        is_rare = column.dtype == object and count_subjects(column, subjects).max() < least
        if name in outputs or (len(pd.unique(column)) > 1 and not is_rare):
            columns[name] = pd.Series(column, dtype=column.dtype)
    frame = pd.DataFrame(columns, copy=False)
    own = {
        name: specs.get(name) or ColumnSpec('category' if frame[name].dtype == object else 'number')
        for name in frame
    }
    given = [name for name in frame if name not in outputs]
    nodes = {name: [p for p in parents[name] if p in own] for name in outputs if name in parents}
    graph: dict[str, list[str]] = {name: [] for name in given} | nodes
    groups = [[name for name in group if name in own] for group in linked]
    free = [name for name in outputs if name not in nodes]
    groups += [[past, name] for name in free for past in list_own_past(name, own)]
    # Independent rows need no hidden size, and their main effects can be tuned on drawn rows.
    if not given and len(pd.unique(subjects)) == len(subjects):
        people = People(least, exempt=people.exempt)
    model = fit_model(frame, own, graph, settings, seed, groups, given, people)
    model.mechanisms = [m for m in model.mechanisms if model.encoder.names[m.child] in outputs]
    match_persistence(model, frame, free)
    if not nodes:
        return Stage(model)
    # Any node may be a cause of the next row, so each gets a record.
    sample = frame.iloc[choose_one_row_each(subjects)]
    records = learn_overlap(model.encoder, sample, graph | {STEP + STEP: list(nodes)})
    return Stage(model, {at: each for at, each in records.items() if at in model.order})
