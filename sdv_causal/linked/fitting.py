"""From real tables, parents first, to the stages that draw their rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np
import pandas as pd

from sdv_causal.encoding.people import People
from sdv_causal.errors import CausalGraphError
from sdv_causal.graph.reach import refuse_edge, split_lag
from sdv_causal.graph.serialization import graph_to_dict
from sdv_causal.linked.cells import (
    HAS_PARENT,
    IS_LAST,
    Cells,
    count_subjects,
    is_hidden,
    join,
    lagged,
    select,
    take,
)
from sdv_causal.linked.completion import complete_row, merge_graphs
from sdv_causal.linked.history import History
from sdv_causal.linked.source import Siblings, Source, describe_table, find_fences
from sdv_causal.linked.stage import Stage, fit_stage
from sdv_causal.linked.table import NEW, Drawn, Table
from sdv_causal.scm.fit.settings import Settings

_MAX_ROWS = 150_000  # for each stage; histories are still read whole
_MAX_PROFILE = 8


@dataclass
class _Real:
    source: Source
    table: Table
    siblings: Siblings
    cells: Cells


class Trainer:
    """Fits the tables of one database. ``lookups`` are its public tables."""

    def __init__(
        self,
        lookups: Mapping[str, Drawn],
        settings: Settings,
        min_subjects: int,
        completes: bool,
        seed: int,
    ) -> None:
        self._settings, self._least, self._completes = settings, min_subjects, completes
        self._rng = np.random.default_rng(seed)
        self._exact, self._blurred = dict(lookups), dict(lookups)
        self._dates: dict[str, set[str]] = {}
        self._work = 0

    def fit(self, sources: Sequence[Source]) -> list[Table]:
        reals = {each.name: _Real(each, *describe_table(each, self._least)) for each in sources}
        for real in reals.values():
            self._count_children(real, reals)
        for real in reals.values():
            width = len(real.cells) + real.table.is_open
            self._work += min(len(real.source.subjects), _MAX_ROWS) * width
        for real in reals.values():
            self._fit_table(real)
        return [real.table for real in reals.values()]

    def _count_children(self, real: _Real, reals: Mapping[str, _Real]) -> None:
        table = real.table
        for link in (link for link in table.links if link.role != 'lookup'):
            parent, rows = reals[link.parent], real.source.rows[link.key]
            is_counted = rows >= 0 if link.role == 'main' else real.cells[link.choice] == NEW
            counts = np.bincount(rows[is_counted], minlength=len(parent.source.subjects))
            if link.role == 'main' and table.is_open:
                counts = counts.clip(max=1)
            parent.cells[table.count_name(link)] = counts.astype(float)
            parent.table.counts.append(table.count_name(link))

    def _fit_table(self, real: _Real) -> None:
        source, table, siblings = real.source, real.table, real.siblings
        context = self._inherit(real)
        real.cells[IS_LAST] = siblings.is_last.astype(float)
        history, size = History(table.memory, len(siblings.sizes)), len(source.subjects)
        is_used = self._rng.random(size) < _MAX_ROWS / size
        is_used[siblings.steps == 0] = self._rng.random(len(siblings.sizes)) < _MAX_ROWS / len(
            siblings.sizes
        )
        used, pasts = [], []
        for rows in siblings.split()[: None if table.longest > 1 else 1]:
            used.append(kept := rows[is_used[rows]])
            groups, steps = siblings.groups[kept], siblings.steps[kept]
            pasts.append(table.read_past(history, context, siblings.sizes, groups, steps))
            history.push(siblings.groups[rows], take(real.cells, rows))
        parts = [(used[0], pasts[0])]
        if used[1:]:
            parts.append((np.concatenate(used[1:]), join(pasts[1:])))
        del pasts
        graphs = []
        for (rows, past), stages in zip(parts, (table.first, table.later), strict=False):
            graphs.append(self._fit_stages(real, rows, past, stages))
        if source.graph is not None:
            table.graph = graph_to_dict(merge_graphs(source.graph, graphs, table.name))

    def _inherit(self, real: _Real) -> Cells:
        """Return what each group reads of its main parent, and make the table ready to be one."""
        source, table, size = real.source, real.table, len(real.source.subjects)
        exact: Cells = {}
        safe: Cells = {}
        shared: Cells = {}
        dates = set()
        for link in sorted(table.links, key=lambda link: link.role == 'main'):
            rows, is_own = source.rows[link.key], link.role == 'main' and source.shares_subjects
            parent, blurred = self._exact[link.parent], self._blurred[link.parent]
            known = replace(blurred, cells=parent.cells) if is_own else blurred
            exact |= parent.hand_down(link, rows)
            safe |= blurred.hand_down(link, rows)
            for name in self._dates.get(link.parent, ()):
                dates.add(link.prefix + name if name in parent.cells else name)
            if link.role == 'main':
                shared = known.hand_down(link, real.siblings.parents)
                shared[HAS_PARENT] = (real.siblings.parents >= 0).astype(float)
            elif link.role == 'matched':
                names = [name for name in parent.cells if not is_hidden(name)]
                names = [name for name in names if link.prefix + name not in real.cells]
                names.sort(key=lambda name: link.prefix + name not in (source.graph or ()))
                link.profile = [link.prefix + name for name in names[:_MAX_PROFILE]]
                real.cells |= select(known.hand_down(link, rows), link.profile)
                table.memory.recent += link.profile if table.longest > 1 else []
        table.fences = find_fences(select(real.cells, source.dates), select(exact, sorted(dates)))
        own = select(real.cells, [*table.columns, *table.counts])
        hazy = {name: _blur(column, source.subjects, self._least) for name, column in own.items()}
        shown = [name for name in exact if not is_hidden(name)]
        self._exact[table.name] = Drawn(size, own, select(exact, shown))
        self._blurred[table.name] = Drawn(size, hazy, select(safe, shown))
        self._dates[table.name] = dates | set(source.dates)
        return shared

    def _fit_stages(
        self, real: _Real, rows: np.ndarray, past: Cells, stages: list[Stage | None]
    ) -> nx.DiGraph:
        """Fill ``stages``, and return the graph that they follow."""
        table, cells, clock = real.table, take(real.cells, rows), real.table.clock
        opening = [link.choice for link in table.links if link.role != 'main']
        opening += [name for link in table.links for name in link.profile]
        if clock:
            opening += [clock.name] if stages is table.first else clock.outputs
        # A lookup row's position would tell the rare ones apart.
        unread = [lagged(link.key) for link in table.find_links('lookup')]
        known = {name: column for name, column in past.items() if name not in unread}

        def add_stage(names: Sequence[str], graph: nx.DiGraph) -> None:
            outputs = select(cells, (name for name in names if name not in known))
            parents = {name: list(graph.predecessors(name)) for name in outputs if name in graph}
            stages.append(self._fit_stage(real, rows, known, outputs, parents))
            known.update(outputs)

        add_stage(opening, nx.DiGraph())
        known |= select(cells, [clock.name] if clock else [])
        known |= table.read_present(cells, self._exact)
        graph = real.source.graph or nx.DiGraph()
        _require_readable(graph, table, known)
        if self._completes:
            own = [name for name in table.columns if name in graph and name not in known]
            graph = complete_row(graph, select(cells, own), known)
        add_stage([*table.columns, *table.counts], graph)
        add_stage([IS_LAST] * table.is_open, nx.DiGraph())
        return graph

    def _fit_stage(
        self,
        real: _Real,
        rows: np.ndarray,
        inputs: Cells,
        outputs: Cells,
        parents: Mapping[str, Sequence[str]],
    ) -> Stage | None:
        if not outputs:
            return None
        source, settings = real.source, self._settings
        if settings.max_training_time:
            share = min(len(rows) * len(outputs) / self._work, 1)
            settings = replace(settings, max_training_time=settings.max_training_time * share)
        subjects, exempt = pd.factorize(source.subjects[rows])[0], []
        for name, column in outputs.items():
            if column.dtype == object and count_subjects(column, subjects).max() < self._least:
                # These rows alone have no common level, so those of the whole table serve.
                whole = _blur(real.cells[name], source.subjects, self._least)
                is_rare, common = pd.isna(whole[rows]) & pd.notna(column), whole[pd.notna(whole)]
                outputs[name] = whole[rows]
                if len(common):
                    outputs[name][is_rare] = self._rng.choice(common, is_rare.sum())
                exempt.append(name)
        people = People(self._least, subjects, exempt=exempt)
        seed = int(self._rng.integers(2**63))
        return fit_stage(
            inputs, outputs, source.specs, parents, source.linked, people, settings, seed
        )


def _require_readable(graph: nx.DiGraph, table: Table, known: Cells) -> None:
    for parent, child in graph.edges:
        if table.clock and child == table.clock.name:
            if parent in table.columns:
                raise refuse_edge(parent, child)
        elif parent not in known and split_lag(parent, table.columns)[0] not in table.columns:
            raise CausalGraphError(
                f'The rows of table {table.name!r} cannot read {parent!r}: it is made up, has too'
                ' many levels, or lies beyond a second parent. Take it out of the causal graph.'
            )


def _blur(column: np.ndarray, subjects: np.ndarray, least: int) -> np.ndarray:
    """Return a column without its rare values, which many children would pass off as common."""
    if least == 1:
        return column
    if column.dtype == object:
        held = count_subjects(column, subjects)
        return np.where(pd.Series(column).isin(held.index[held >= least]), column, np.nan)
    pairs = pd.DataFrame({'value': column, 'subject': subjects}).dropna().drop_duplicates()
    held = pairs['value'].value_counts().sort_index()
    rare = held.index[held < least].to_numpy()
    if not len(rare):
        return column
    # A subject counts once, so that each mean is of several.
    means = pairs[pairs['value'].isin(rare)].groupby('subject')['value'].mean().sort_values()
    stand_ins = np.array([part.mean() for part in _split(means.to_numpy(), least)] or [np.nan])
    nearest = np.searchsorted(stand_ins[1:] / 2 + stand_ins[:-1] / 2, column)
    return np.where(np.isin(column, rare), stand_ins[nearest], column)


def _split(values: np.ndarray, least: int) -> list[np.ndarray]:
    count = min(len(values) // least, 1000)
    return np.array_split(values, count) if count else []
