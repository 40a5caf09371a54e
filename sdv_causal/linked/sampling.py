"""Drawing a table under its parents. All groups advance one row at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch

from sdv_causal.linked.cells import (
    HAS_PARENT,
    IS_LAST,
    STEP,
    Cells,
    count_within,
    hidden,
    is_hidden,
    join,
    lagged,
    select,
    take,
)
from sdv_causal.linked.clock import GAP
from sdv_causal.linked.history import History
from sdv_causal.linked.matching import match, offer_places, separate
from sdv_causal.linked.source import Siblings, measure_gaps, name_rows
from sdv_causal.linked.stage import Policy, Stage
from sdv_causal.linked.table import LAST_WAVE, NONE, OTHER, SAME, Drawn, Link, Table

ELAPSED = hidden('new rows so far')
_GROUP, _IS_LATE = hidden('group'), hidden('is late')
_TIME_TRIES = 8


@dataclass
class Request:
    """What a caller asks of one table.

    Attributes:
        num_parentless: How many rows have no main parent.
        length: How many new rows each sequence gets, whenever it would have ended.
        past: Real rows to go on from.
        find_broken: Flags the rows that break a constraint.
    """

    num_parentless: int = 0
    length: int | None = None
    past: Drawn | None = None
    policies: Mapping[str, Policy] = field(default_factory=dict)
    find_broken: Callable[[Cells], np.ndarray] | None = None
    max_tries: int = 100


class Sampler:
    """Draws one table, given the ``tables`` before it."""

    def __init__(
        self,
        table: Table,
        tables: Mapping[str, Drawn],
        request: Request,
        generator: torch.Generator,
    ) -> None:
        self._table, self._tables, self._request = table, tables, request
        self._rng, self._generator = np.random.default_rng(generator.initial_seed()), generator
        self._parents, self._sizes = np.full(request.num_parentless, -1), np.zeros(0)
        self._context: Cells = {}
        if main := table.main:
            parent = tables[main.parent]
            self._parents = np.append(np.arange(parent.size), self._parents)
            self._sizes = parent.cells[table.count_name(main)]
            self._context = parent.hand_down(main, self._parents)
            self._context[HAS_PARENT] = (self._parents >= 0).astype(float)
        self._sizes = np.append(self._sizes, np.ones(request.num_parentless)).astype(int)
        self._history = History(table.memory, len(self._parents))

    def draw(self) -> Drawn:
        """Return the rows, with each parent's together and in order."""
        table, request = self._table, self._request
        active = np.flatnonzero(self._sizes) if request.past is None else self._replay(request.past)
        limits = self._sizes.clip(max=table.longest)
        if table.is_open:
            limits = np.where(self._parents < 0, 1, table.longest)
        if request.length is not None:
            limits = np.full(len(limits), request.length)
        waves: list[Cells] = []
        while len(active) or not waves:
            wave, groups = len(waves), active
            is_rest = wave == LAST_WAVE and not table.is_sequence
            if is_rest:
                groups = active.repeat(limits[active] - wave)
            steps = self._history.lengths[groups] + (count_within(groups) if is_rest else 0)
            cells = table.read_past(self._history, self._context, limits, groups, steps)
            cells[ELAPSED], cells[_GROUP] = np.full(len(groups), wave), groups
            cells = self._draw_valid(cells, table.later if wave or request.past else table.first)
            cells = take(cells, ~cells[_IS_LATE])
            waves.append(select(cells, self._list_kept()))
            groups = cells[_GROUP]
            self._history.push(groups, cells)
            goes_on = (limits[groups] > wave + 1) & ~table.find_final(cells, len(groups))
            if table.is_open and request.length is None:
                goes_on &= cells[IS_LAST] != 1
            active = groups[goes_on & (not is_rest)]
        cells = join(waves)
        return self._attach(take(cells, np.argsort(cells[_GROUP], kind='stable')))

    def _list_kept(self) -> list[str]:
        table = self._table
        linking = [name for link in table.links for name in (link.key, link.choice, *link.profile)]
        return [*table.columns, *table.counts, *linking, _GROUP, STEP]

    def _replay(self, past: Drawn) -> np.ndarray:
        """Read real rows into the history, and return the groups that have not ended."""
        table, clock, cells = self._table, self._table.clock, past.cells
        (parents,) = past.rows.values()
        siblings = Siblings(parents, cells[clock.name] if clock else None, is_sequence=True)
        cells = cells | (measure_gaps(clock, cells[clock.name], siblings) if clock else {})
        for rows in siblings.split():
            self._history.push(parents[rows], take(cells, rows))
        return np.sort(parents[siblings.is_last & ~table.find_final(cells, past.size)])

    def _draw_valid(self, known: Cells, stages: list[Stage | None]) -> Cells:
        request, rows = self._request, np.arange(len(known[STEP]))
        fresh = self._draw_rows(known, stages)
        cells = {name: column.copy() for name, column in fresh.items()}
        for _ in range(request.max_tries):
            is_broken = np.zeros(len(rows), dtype=bool)
            if request.find_broken and len(rows):
                is_broken |= request.find_broken(fresh)
            if request.length is not None and request.past is None:
                is_early = fresh[ELAPSED] < request.length - 1
                is_broken |= is_early & self._table.find_final(fresh, len(rows))
            if not len(rows := rows[is_broken]):
                return cells
            fresh = self._draw_rows(take(known, rows), stages)
            for name, column in fresh.items():
                cells[name][rows] = column
        raise ValueError(
            f'{len(rows):,} rows of table {self._table.name!r} could not be made to keep its'
            f' constraints and the length asked for in {request.max_tries} tries. Remove the'
            ' constraint, or ask for rows more like the real ones.'
        )

    def _draw_rows(self, known: Cells, stages: list[Stage | None]) -> Cells:
        table, (opening, values, closing) = self._table, stages
        cells = known | {_IS_LATE: np.zeros(len(known[STEP]), dtype=bool)}
        if opening:
            cells |= self._open(known, opening, is_first=stages is table.first)
        for link in table.find_links('lookup'):
            is_kept = link.choice in known
            cells[link.key] = known[lagged(link.key)] if is_kept else self._pick(link, cells)
        for link in table.find_links('matched') if stages is table.later else ():
            is_same = cells[link.choice] == SAME
            cells |= {n: np.where(is_same, known[lagged(n)], cells[n]) for n in link.profile}
        cells |= table.read_present(cells, self._tables)
        if values:
            cells |= values.draw(cells, self._generator, self._request.policies)
            self._keep_fences(cells, set(values.outputs) - set(self._request.policies))
        return cells | (closing.draw(cells, self._generator) if closing else {})

    def _open(self, known: Cells, stage: Stage, is_first: bool) -> Cells:
        """Draw a row's other parents and its time. A sequence ends where no time fits."""
        cells, clock = stage.draw(known, self._generator), self._table.clock
        if clock is None:
            return cells
        low, high = self._table.find_range(clock.name, known)
        if not is_first:
            low = known[lagged(clock.name)]
            high = high if self._request.length is None else np.full(len(high), np.inf)
        for attempt in range(_TIME_TRIES + 1):
            times = clock.snap(cells[clock.name]) if is_first else clock.advance(low, cells)
            rows = np.flatnonzero((times < low) | (times > high))
            if not len(rows) or attempt == _TIME_TRIES:
                break
            for name, column in stage.draw(take(known, rows), self._generator).items():
                cells[name][rows] = column
        cells[clock.name] = times.clip(low, high)
        if not is_first:
            return cells | {_IS_LATE: times > high}
        measured = select(clock.measure(times, cells[clock.name]), clock.outputs)
        return cells | measured | {GAP: np.zeros(len(times))}

    def _keep_fences(self, cells: Cells, names: set[str]) -> None:
        for name in names.intersection(own for own, _, _ in self._table.fences):
            cells[name] = cells[name].clip(*self._table.find_range(name, cells))

    def _pick(self, link: Link, cells: Cells) -> np.ndarray:
        """Return lookup rows. The rare ones, and those that nobody chose, are equally likely."""
        choices, common = cells[link.choice], np.array(link.common, dtype=int)
        rows = np.append(common, -1)[pd.Index(name_rows(common)).get_indexer(choices)]
        is_other = (choices == OTHER) | pd.isna(choices)
        every = np.arange(self._tables[link.parent].size)
        others = np.setdiff1d(every, common)
        rows[is_other] = self._rng.choice(others if len(others) else every, is_other.sum())
        return rows.astype(float)

    def _attach(self, cells: Cells) -> Drawn:
        """Give the rows all their parents, and what their own children will read of those."""
        table = self._table
        context: Cells = {}
        if table.main:
            cells[table.main.key] = self._parents[cells[_GROUP]]
        for link in table.find_links('matched'):
            cells = self._match(link, cells)
        rows = {link.key: cells[link.key].astype(int) for link in table.links}
        for link in sorted(table.links, key=lambda link: link.role == 'main'):
            context |= self._tables[link.parent].hand_down(link, rows[link.key])
        if any(table.find_links('matched')):
            cells = cells | {n: column for n, column in context.items() if n not in table.columns}
            self._keep_fences(cells, set(table.columns))
            if clock := table.clock:
                times = pd.Series(cells[clock.name]).groupby(cells[_GROUP]).cummax()
                cells[clock.name] = times.to_numpy()
        shown = select(context, (name for name in context if not is_hidden(name)))
        return Drawn(len(cells[STEP]), select(cells, [*table.columns, *table.counts]), shown, rows)

    def _match(self, link: Link, cells: Cells) -> Cells:
        """Return the cells with this key. A row for which no parent is left is dropped."""
        parent, choices, rng = self._tables[link.parent], cells[link.choice], self._rng
        is_same = (choices == SAME) & (np.roll(choices, 1) != NONE) & (cells[STEP] > 0)
        rows = np.flatnonzero((choices != NONE) & ~is_same)
        counts = parent.cells[self._table.count_name(link)]
        places = offer_places(counts, len(rows), link.is_unique, rng)
        rows = rows[np.argsort(cells[STEP][rows], kind='stable')][: len(places)]
        offered = select(parent.hand_down(link, places), link.profile)
        found = places[match(take(select(cells, link.profile), rows), offered, len(rows), rng)]
        groups = cells[_GROUP][rows] if link.is_distinct else None
        taken = [cells[key][rows] for key in link.avoids if key in cells]
        clashes = separate(found, groups, taken, rng)
        keys = np.where(choices == NONE, -1.0, np.nan)
        keys[rows[~clashes]] = found[~clashes]
        keys = keys[np.maximum.accumulate(np.where(is_same, 0, np.arange(len(keys))))]
        is_kept = ~np.isnan(keys)
        for key in (key for key in link.avoids if key in cells):
            is_kept &= (keys < 0) | (keys != cells[key])
        return take(cells | {link.key: keys}, is_kept)
