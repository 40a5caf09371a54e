"""A real table, and the rules of its shape that every synthetic one keeps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import networkx as nx
import numpy as np
import pandas as pd

from sdv_causal.encoding.column import ColumnSpec
from sdv_causal.encoding.learning import learn_number
from sdv_causal.encoding.people import Holders
from sdv_causal.graph.reach import find_depth
from sdv_causal.linked.cells import Cells, are_equal, count_subjects, count_within
from sdv_causal.linked.clock import GAP, Clock
from sdv_causal.linked.history import Memory
from sdv_causal.linked.table import LAST_WAVE, NEW, NONE, OTHER, SAME, Link, Table

MAX_LENGTH = 20_000
MIN_EVIDENCE = 20  # rows without an exception, before we take something for a rule
_MAX_SHARES = 8
_MAX_FINAL_LEVELS = 20


@dataclass
class Source:
    """A table to learn from.

    Attributes:
        rows: For each foreign key, the position of each row's parent, or -1.
        subjects: Each row's subject, as a code.
        dates: The columns that hold nanoseconds.
        linked: Groups of columns that must see each other.
        shares_subjects: Whether its subjects are those of its main parent.
    """

    name: str
    cells: Cells
    specs: Mapping[str, ColumnSpec]
    subjects: np.ndarray
    links: list[Link] = field(default_factory=list)
    rows: dict[str, np.ndarray] = field(default_factory=dict)
    time: str | None = None
    dates: Sequence[str] = ()
    is_sequence: bool = False
    is_open: bool = False
    graph: nx.DiGraph | None = None
    linked: Sequence[Sequence[str]] = ()
    shares_subjects: bool = True


class Siblings:
    """Rows grouped under their main parents, in order. A row without one is a group of its own.

    Attributes:
        parents: Each group's parent, or -1.
        waves: When each row is drawn.
        before: The last row that each row knows of, or -1.
    """

    def __init__(self, parents: np.ndarray, times: np.ndarray | None, is_sequence: bool) -> None:
        size = len(parents)
        labels = np.where(parents < 0, -1 - np.arange(size), parents)
        distinct, self.groups = np.unique(labels, return_inverse=True)
        self.parents, self.sizes = distinct.clip(min=-1), np.bincount(self.groups)
        order = np.lexsort([self.groups] if times is None else [times, self.groups])
        self.steps = np.empty(size, dtype=int)
        self.steps[order] = count_within(self.groups[order])
        self.waves = self.steps if is_sequence else self.steps.clip(max=LAST_WAVE)
        starts = (self.sizes.cumsum() - self.sizes)[self.groups]
        self.before = np.where(self.steps > 0, order[starts + self.waves - 1], -1)
        self.is_last = self.steps == self.sizes[self.groups] - 1

    def split(self) -> list[np.ndarray]:
        """Return the rows of each wave."""
        order = np.argsort(self.waves, kind='stable')
        return np.split(order, np.bincount(self.waves).cumsum()[:-1])


def describe_table(source: Source, least: int) -> tuple[Table, Siblings, Cells]:
    """Return the table without its stages, its groups, and its cells with those that we derive."""
    cells, subjects = dict(source.cells), source.subjects
    table = Table(source.name, list(cells), source.links, source.is_sequence, source.is_open)
    parents = source.rows[table.main.key] if table.main else np.full(len(subjects), -1)
    times = cells[source.time] if source.time else None
    siblings = Siblings(parents, times, source.is_sequence)
    if source.is_sequence and siblings.sizes.max() > MAX_LENGTH:
        raise ValueError(
            f'Table {source.name!r} has a sequence of {siblings.sizes.max():,} rows, and the limit'
            f' is {MAX_LENGTH:,}. Keep a part of each sequence, or merge neighbouring rows.'
        )
    table.num_parentless = int((parents < 0).sum())
    lengths = pd.Series(siblings.steps + 1).groupby(subjects).max()
    table.longest = int(_find_high(lengths.to_numpy(float), Holders(least)))
    if (lengths > 1).sum() < 2 * least and least > 1:  # too few to give a number its two bounds
        table.longest = 1
    later = np.flatnonzero(siblings.before >= 0)
    earlier = siblings.before[later]
    if source.time and times is not None:
        gaps = times[later] - times[earlier]
        table.clock = Clock.fit(source.time, times, gaps, source.time in source.dates)
        table.clock.end = _find_high(times, Holders(least, subjects))
        cells |= measure_gaps(table.clock, times, siblings)
    for link in table.links:
        if link.role != 'main':
            cells |= _describe_link(link, source, siblings, least)

    names = [name for name in table.columns if name != source.time]
    names += [link.choice for link in table.find_links('lookup')]
    if len(later) >= MIN_EVIDENCE:
        kept = [name for name in names if are_equal(cells[name][later], cells[name][earlier]).all()]
        table.constant = kept
    if table.longest > 1:
        table.memory = _choose_memory(table, source, cells, names, least)
    if table.is_open:
        table.finals = _find_finals(source, siblings, names, least)
    return table, siblings, cells


def measure_gaps(clock: Clock, times: np.ndarray, siblings: Siblings) -> Cells:
    cells = clock.measure(times[siblings.before], times)
    cells[GAP][siblings.before < 0] = 0
    return {name: cells[name] for name in clock.outputs}


def find_fences(dates: Cells, others: Cells) -> list[list[object]]:
    """Return the orders between a row's dates and its ancestors' that no row breaks."""
    return [
        [name, other, side]
        for name, own in dates.items()
        for other, theirs in others.items()
        for side in (1, -1)
        if (side * (own - theirs) >= 0).sum() >= MIN_EVIDENCE
        and not (side * (own - theirs) < 0).any()
    ]


def _find_high(values: np.ndarray, holders: Holders) -> float:
    return learn_number(values, ColumnSpec('number'), holders).high


def _describe_link(link: Link, source: Source, siblings: Siblings, least: int) -> Cells:
    rows = source.rows[link.key]
    is_named = rows >= 0
    if link.role == 'lookup':
        held = count_subjects(rows[is_named], source.subjects[is_named])
        link.common = sorted(map(int, held.index[held >= least]))
        choices = np.where(np.isin(rows, link.common), name_rows(rows), OTHER)
        return {link.key: rows.astype(float), link.choice: np.where(is_named, choices, NONE)}
    pairs = pd.DataFrame({'group': siblings.groups, 'row': rows})[is_named]
    link.is_unique |= pairs['row'].is_unique
    link.is_distinct = not pairs.duplicated().any()
    link.avoids = [
        other.key
        for other in source.links
        if other.parent == link.parent and not (source.rows[other.key] == rows)[is_named].any()
    ]
    is_same = (siblings.before >= 0) & (rows == rows[siblings.before])
    return {link.choice: np.select([~is_named, is_same], [NONE, SAME], NEW).astype(object)}


def name_rows(rows: np.ndarray) -> np.ndarray:
    """Return a level for each lookup row. Were it a number, its order would count."""
    return np.char.add('row ', rows.astype(str)).astype(object)


def _choose_memory(
    table: Table, source: Source, cells: Cells, names: list[str], least: int
) -> Memory:
    varying = [name for name in names if name not in table.constant]
    varying += [link.choice for link in table.find_links('matched')]
    varying += table.clock.outputs if table.clock else []
    recent = [*varying, *table.constant, *(link.key for link in table.find_links('lookup'))]
    recent += [table.clock.name] if table.clock else []
    shares = []
    for name in (name for name in varying if cells[name].dtype == object):
        held = count_subjects(cells[name], source.subjects)
        if len(held) <= 3 * _MAX_SHARES:
            levels = held.index[held >= least][: min(_MAX_SHARES, max(len(held) - 1, 1))]
            shares += [[name, level] for level in levels]
    averaged = [name for name in varying if cells[name].dtype != object]
    return Memory(recent, find_depth(source.graph, table.columns), averaged, shares)


def _find_finals(
    source: Source, siblings: Siblings, names: list[str], least: int
) -> list[list[object]]:
    """Return the values, such as a death, that end sequences at various steps and without fail."""
    finals, is_last = [], siblings.is_last
    for name in (name for name in names if name in source.cells):
        column = source.cells[name]
        if len(pd.unique(column)) > _MAX_FINAL_LEVELS:
            continue
        held = count_subjects(column[is_last], source.subjects[is_last])
        for value in held.index[held >= max(least, MIN_EVIDENCE)]:
            has_it = column == value
            if is_last[has_it].all() and np.ptp(siblings.steps[has_it]):
                finals.append([name, value])
    return finals
