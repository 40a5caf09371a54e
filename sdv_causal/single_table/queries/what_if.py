"""Answering a causal question in the user's own columns, dtypes and constraints."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import torch
from pandas.api.types import is_list_like
from torch import Tensor

from sdv_causal.numerics.noise import make_generator
from sdv_causal.scm.causal.intervention import STRUCTURAL, Change, World, apply_change, uncover
from sdv_causal.single_table.people.repeating import Order, sample_subjects
from sdv_causal.single_table.pipeline import Pipeline
from sdv_causal.single_table.queries import support
from sdv_causal.single_table.queries.overlap import Overlap
from sdv_causal.single_table.queries.redrawing import Outcome, settle
from sdv_causal.single_table.queries.unsupported import OverlapCheck
from sdv_causal.single_table.table.cells import merge_cells
from sdv_causal.single_table.table.constraints import constraint_columns, describe_constraint
from sdv_causal.single_table.table.structure import unreachable_nodes
from sdv_causal.tables import get_keys

_MAX_TRIES = 40
_BUDGET = 10_000
_PROBE_ROWS = 2000


class WhatIf:
    """One question: new values for some columns, or edges to remove. Making it checks it."""

    def __init__(
        self,
        pipeline: Pipeline,
        graph: nx.DiGraph | None,
        overlap: Mapping[int, Overlap],
        interventions: Mapping[str, Any],
        cut_edges: Sequence[tuple[str, str]] = (),
        *,
        counterfactual: bool = False,
        assume_unconfounded: bool = False,
        extrapolate: bool = False,
    ) -> None:
        graph = support.require_graph(graph)
        support.require_nodes(pipeline, graph, [*interventions, *(n for e in cut_edges for n in e)])
        for parent, child in cut_edges:
            if not graph.has_edge(parent, child):
                raise support.UnsupportedQueryError(
                    f'The causal graph has no edge {parent} -> {child}. The parents of {child!r}'
                    f' are {list(graph.predecessors(child))}.'
                )
        outside = support.require_unconfounded(pipeline, graph, assume_unconfounded)
        fixed = {name for name, value in interventions.items() if not callable(value)}
        children = {child for _, child in cut_edges}
        changed = {*interventions, *children}
        support.require_oriented(graph, fixed, changed - fixed, counterfactual)

        self._pipeline, self._interventions = pipeline, interventions
        self._extrapolate = extrapolate
        self._cut = {
            position: pipeline.positions(parent for parent, other in cut_edges if other == child)
            for child in children
            for position in pipeline.positions([child])
        }
        severed = graph.copy()
        severed.remove_edges_from(list(graph.in_edges(fixed)))
        self._responding = children.union(*(nx.descendants(severed, name) for name in changed))
        keys = get_keys(pipeline.processor.metadata.to_dict())
        self.names = [n for n in pipeline.names if not outside or n in graph or n in keys]
        self._constraints = [
            c for c in pipeline.constraints if set(constraint_columns(c)).isdisjoint(outside)
        ]
        self._positions = set(pipeline.positions(self._responding))
        if unreachable := unreachable_nodes(graph, pipeline.rewritten) & self._responding:
            # The model draws these last, given all the rest and each other.
            reachable = set(graph) - unreachable_nodes(graph, pipeline.rewritten)
            self._positions |= set(pipeline.model.order) - set(pipeline.positions(reachable))
            self._responding |= unreachable
        self.has_functions = len(fixed) < len(interventions)
        self._new_cells: dict[str, pd.Series] = {}
        self._given: pd.DataFrame | None = None
        self._warnings: dict[str, str | None] = {}
        self._pending_check = None if extrapolate else OverlapCheck(pipeline, overlap)
        for name in fixed:
            self._set_column(name, pd.RangeIndex(1), pipeline.model.blank(1))

    def sample(self, order: Order, generator: torch.Generator) -> pd.DataFrame:
        """Return new rows under the change."""
        natural, leaders = sample_subjects(self._pipeline, order, _MAX_TRIES, generator)
        if (natural.faults >= 0).any():
            constraint = self._pipeline.constraints[natural.faults.max()]
            raise support.UnsupportedQueryError(
                f'Even with no change, some rows cannot be made to keep'
                f' {describe_constraint(constraint)}. Fit a synthesizer without it.'
            )
        if len(leaders) < _PROBE_ROWS and not self.has_functions:
            self._probe()
        fresh = self._positions
        answer = self._answer(natural.rows, natural.values, fresh, fresh, generator)
        altered = self._change(natural.rows.index).altered
        if shared := altered.intersection(self._pipeline.model.fixed):
            # What is fixed for a subject responds once, in its first row. The others follow that.
            pinned = {column: answer.values[[column]][:, leaders] for column in shared}
            answer = self._answer(natural.rows, natural.values, fresh, fresh, generator, pinned)
        return self._select(answer.rows)

    def revisit(self, frame: pd.DataFrame, generator: torch.Generator) -> pd.DataFrame:
        """Return observed rows as they would have been. A function sees the frame's index."""
        pipeline = self._pipeline
        read = self._change(frame.index).read(pipeline.model)
        needed = [n for n in pipeline.names if read.intersection(pipeline.positions([n]))]
        if absent := [name for name in [*needed, *self._responding] if name not in frame]:
            raise ValueError(
                f'The data lacks the columns {sorted(set(absent))}, which this counterfactual'
                ' reads. Add them, with NaN where a value is not known.'
            )
        plain = frame.reset_index(drop=True)
        pipeline.encode(plain[needed])  # names a level that was never seen
        values, present = pipeline.encode(plain, strict=False)
        unknown = set((~present).nonzero().flatten().tolist())
        self._given = plain
        return self._select(self._answer(frame, values, set(), unknown, generator).rows)

    def _select(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[[name for name in rows if name in self.names]]

    def _probe(self) -> None:
        """Judge the question on rows of its own, so that a small sample cannot pass by luck."""
        model, check = self._pipeline.model, self._pending_check
        if check and (
            self._cut or check.depends_on_rows(self._pipeline.positions(self._interventions))
        ):
            generator = make_generator(model.device, model.seed)
            values = model.sample(_PROBE_ROWS, generator, STRUCTURAL)
            change = self._change(pd.RangeIndex(_PROBE_ROWS))
            natural = World(values, torch.zeros_like(values, dtype=torch.bool))
            world = apply_change(model, natural, change, self._positions, generator)
            check.require(change, values, world.values)
        self._pending_check = None

    def _change(self, index: pd.Index) -> Change:
        policies = {
            tuple(self._pipeline.positions([name])): partial(self._set_column, name, index)
            for name in self._interventions
        }
        return Change(policies, self._positions, self._cut)

    def _answer(
        self,
        factual_rows: pd.DataFrame,
        values: Tensor,
        fresh: set[int],
        unknown: Collection[int],
        generator: torch.Generator,
        pinned: Mapping[int, Tensor] | None = None,
    ) -> Outcome:
        pipeline, model = self._pipeline, self._pipeline.model
        self._new_cells = {}
        change = self._change(factual_rows.index)
        if pinned:
            policies = {group: f for group, f in change.policies.items() if group[0] not in pinned}
            for column, cells in pinned.items():
                policies[(column,)] = partial(_hold, cells)
            change = replace(change, policies=policies)
        factual = uncover(model, values, change, unknown, generator)
        world = apply_change(model, factual, change, fresh, generator)
        if self._pending_check:
            self._pending_check.require(change, factual.values, world.values)
            self._pending_check = None
        for warning in filter(None, () if pinned else self._warnings.values()):
            warnings.warn(warning, stacklevel=2)
        constraints = [
            c for c in self._constraints if set(constraint_columns(c)) <= set(factual_rows)
        ]
        before = factual.visible
        made_up = factual_rows.reindex(
            columns=[n for n in pipeline.names if not pipeline.is_modelled(n)]
        )

        def finish(visible: Tensor, requests: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
            rows = factual_rows.iloc[requests].reset_index(drop=True)
            drawn = pipeline.decode(visible, made_up.iloc[requests])
            moved = ~visible.isclose(before[:, requests], rtol=0, atol=0, equal_nan=True)
            for name in {*self._responding, *self._interventions}:
                cells = drawn[name]
                if name in self._new_cells:
                    cells = self._new_cells[name].iloc[requests].reset_index(drop=True)
                positions = pipeline.positions([name]) or list(self._positions)
                replaced = moved[positions].any(0).cpu().numpy()
                rows[name] = cells if fresh else merge_cells(rows[name], cells, replaced)
            faults = pipeline.find_broken(
                rows,
                constraints,
                None if fresh or self._given is None else self._given.iloc[requests],
            )
            return rows, np.where(moved.any(0).cpu().numpy(), faults, -1)

        def redraw(visible: Tensor, requests: np.ndarray, fault: int, attempt: int) -> Tensor:
            index = torch.as_tensor(requests)
            positions = pipeline.constraint_positions(constraints[fault]) or model.order
            free = self._positions.intersection(positions)
            if not free:
                self._refuse(constraints[fault], len(np.unique(requests)), len(factual_rows))
            # A function is not asked again: it may depend on the whole column.
            same = {
                group: lambda _, group=group: world.values[list(group)][:, index]
                for group in change.policies
            }
            again: World = apply_change(
                model, factual.take(index), replace(change, policies=same), fresh | free, generator
            )
            return again.visible

        outcome = settle(world.visible, finish, redraw, _MAX_TRIES, _BUDGET)
        if (outcome.faults >= 0).any():
            broken = int((outcome.faults >= 0).sum())
            self._refuse(constraints[outcome.faults.max()], broken, len(factual_rows))
        return outcome

    def _set_column(self, name: str, index: pd.Index, natural: Tensor) -> Tensor:
        """Return a column's new values in the model's terms, and note them in the user's."""
        pipeline, value = self._pipeline, self._interventions[name]
        is_constant = not callable(value)
        if is_constant and is_list_like(value):
            raise ValueError(
                f'The intervention on {name!r} must be one value, or a function of the column such'
                ' as lambda column: column * 1.1.'
            )
        positions = pipeline.positions([name])

        def encode(cells: pd.Series) -> Tensor:
            return pipeline.encode(cells.to_frame(name))[0][positions]

        if is_constant:
            cells = _to_cells(name, value, index)
            values = encode(cells)
        else:
            before = pipeline.decode_column(name, natural)
            if self._given is not None:  # a withheld level is in the user's rows alone
                own, kept = self._given[name], pipeline.protection.levels.get(name)
                unknown = pipeline.find_unknown(name, natural).cpu().numpy()
                if kept is not None and name not in self._responding:
                    unknown = (own.notna() & ~own.isin(kept)).to_numpy()
                before = merge_cells(before, own, unknown)
            cells = _to_cells(name, _call(value, before.set_axis(index)), index)
            # A dtype such as float32 rounds a drawn value, which is no change of the function's.
            values = encode(cells)
            values = natural[positions].where(values == encode(before), values)
        is_new = (values != natural[positions]).any(0) | is_constant
        unknown = ((values[0] < 0) & is_new).cpu().numpy()
        if unknown.any() and not pipeline.model.columns[positions[0]].is_number:
            raise ValueError(pipeline.describe_unknown(name, cells[unknown]))
        if name not in self._warnings:
            self._warnings[name] = support.check_new_values(
                pipeline, name, values, is_new, is_constant, self._extrapolate
            )
        self._new_cells.setdefault(name, pipeline.processor.restyle(name, cells))
        return values

    def _refuse(self, constraint: Any, num_broken: int, num_rows: int) -> None:
        raise support.UnsupportedQueryError(
            f'The intervention would break {describe_constraint(constraint)} in {num_broken:,} of'
            f' {num_rows:,} rows. Choose values that keep it, or set its other columns too.'
        )


def _hold(cells: Tensor, natural: Tensor) -> Tensor:
    return cells


def _call(function: Callable[[pd.Series], Any], cells: pd.Series) -> Any:
    if cells.dtype.kind in 'iu':  # small integers would wrap around in the user's arithmetic
        cells = cells.astype('int64' if isinstance(cells.dtype, np.dtype) else 'Int64')
    try:
        return function(cells)
    except Exception as error:
        error.add_note(
            f'The function for {cells.name!r} is given the whole column as a Series. To treat one'
            ' value at a time, write lambda column: column.map(function).'
        )
        raise


def _to_cells(name: str, value: Any, index: pd.Index) -> pd.Series:
    """Return a cell per row. A Series with the rows' labels is aligned, as pandas would."""
    if not is_list_like(value):
        return pd.Series([value], name=name).repeat(len(index)).reset_index(drop=True)
    if isinstance(value, pd.Series) and value.index.is_unique and index.is_unique:
        value = value.reindex(index) if index.isin(value.index).all() else value
    if len(value) != len(index):
        raise ValueError(
            f'The function for {name!r} gave {len(value)} values for {len(index)} rows.'
        )
    return pd.Series(value, name=name).reset_index(drop=True)
