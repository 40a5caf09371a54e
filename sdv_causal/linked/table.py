"""One table's fitted form, and the inputs that its rows read in training and in sampling alike."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from sdv_causal.linked.cells import (
    IS_AT_LIMIT,
    LEFT,
    SIZE,
    STEP,
    STEP_BAND,
    Cells,
    follow,
    hidden,
    is_hidden,
    lagged,
    take,
)
from sdv_causal.linked.clock import Clock
from sdv_causal.linked.history import History, Memory
from sdv_causal.linked.stage import Stage
from sdv_causal.scm.storage import MODEL_PARTS

LAST_WAVE = 32  # siblings without an order are all drawn at once after so many
_BANDS = np.array([f'band {index}' for index in range(64)], dtype=object)
OTHER, NONE, SAME, NEW = 'other', 'none', 'same', 'new'


@dataclass
class Link:
    """A foreign key.

    Rows are drawn under their ``'main'`` parent. They pick a ``'lookup'`` row as they would a
    level, and are ``'matched'`` to any other parent by the profile that they want of it.

    Attributes:
        prefix: What precedes the names of the parent's columns.
        common: The lookup rows that enough subjects pick. The rest count as one level.
        profile: The columns of a matched parent that are drawn with the row.
        is_unique: Whether a parent has one child at most.
        is_distinct: Whether siblings never share this parent.
        avoids: The other keys to the same table that never name the same row.
    """

    key: str
    parent: str
    prefix: str
    role: Literal['main', 'lookup', 'matched']
    common: list[int] = field(default_factory=list)
    profile: list[str] = field(default_factory=list)
    is_unique: bool = False
    is_distinct: bool = False
    avoids: list[str] = field(default_factory=list)

    @property
    def choice(self) -> str:
        """The column that holds a lookup row, or whether a matched parent is new."""
        return hidden('choice', self.key)


@dataclass
class Drawn:
    """A table's rows, real or synthetic.

    Attributes:
        cells: Its own columns, and how many children each row has.
        context: The columns of each row's ancestors.
        rows: For each foreign key, the position of each row's parent, or -1.
    """

    size: int
    cells: Cells
    context: Cells = field(default_factory=dict)
    rows: dict[str, np.ndarray] = field(default_factory=dict)

    def hand_down(self, link: Link, rows: np.ndarray) -> Cells:
        """Return what children with these parents read of them."""
        own = {
            link.prefix + name: column
            for name, column in self.cells.items()
            if link.role == 'main' or not is_hidden(name)
        }
        return follow(self.context | own, rows)


@dataclass
class Table:
    """A row is drawn in three stages: its time and its other parents, its values, and its end.

    Attributes:
        columns: Its modelled columns.
        counts: The columns that count a row's children in other tables.
        constant: The columns that siblings share.
        num_parentless: How many rows have no main parent.
        is_open: Whether each row may be the last. Otherwise the parent draws how many there are.
        longest: The most rows that enough subjects have under one parent.
        fences: A date, an ancestor's date, and 1 if it is never earlier or -1 if never later.
        finals: Pairs of a column and a value that always ends a sequence.
        first: The stages of a parent's first row.
        later: Those of the rows after it, if there are any.
        graph: The causal graph, in the form that metadata stores.
    """

    name: str
    columns: list[str]
    links: list[Link]
    is_sequence: bool
    is_open: bool
    num_parentless: int = 0
    longest: int = 1
    counts: list[str] = field(default_factory=list)
    constant: list[str] = field(default_factory=list)
    clock: Clock | None = None
    memory: Memory = field(default_factory=lambda: Memory([], 1, [], []))
    fences: list[list[Any]] = field(default_factory=list)
    finals: list[list[Any]] = field(default_factory=list)
    first: list[Stage | None] = field(default_factory=list)
    later: list[Stage | None] = field(default_factory=list)
    graph: dict[str, Any] | None = None

    @property
    def main(self) -> Link | None:
        return next(self.find_links('main'), None)

    @property
    def loss_values(self) -> pd.DataFrame:
        """The losses of the stage that draws most of its values."""
        stages = [stages[1] for stages in (self.later, self.first) if stages]
        found = (stage.model.loss_values for stage in stages if stage)
        return next(found, pd.DataFrame())

    def find_links(self, role: str) -> Iterator[Link]:
        return (link for link in self.links if link.role == role)

    def count_name(self, link: Link) -> str:
        """Return the parent's column that counts this table's rows."""
        return hidden('count', self.name, link.key)

    def read_past(
        self,
        history: History,
        context: Cells,
        sizes: np.ndarray,
        groups: np.ndarray,
        steps: np.ndarray,
    ) -> Cells:
        """Return what is known before a row is begun. The last four are by group, then by row."""
        past = history.read(groups)
        cells = take(context, groups) | past
        cells = {name: column for name, column in cells.items() if name not in self.columns}
        cells[STEP] = steps.astype(float)
        if self.is_open:
            cells[STEP_BAND] = _BANDS[
                (2 * np.log2(1 + steps.clip(max=self.longest - 1))).astype(int)
            ]
            cells[IS_AT_LIMIT] = (steps >= self.longest - 1).astype(float)
        else:
            cells[SIZE] = sizes[groups].astype(float)
            cells[LEFT] = cells[SIZE] - steps
        if not past:
            return cells
        cells |= {name: past[lagged(name)] for name in self.constant}
        if clock := self.clock:
            earlier = past[lagged(clock.name)]
            room = clock.count(self.find_range(clock.name, cells)[1]) - clock.count(earlier)
            cells[hidden('pace')] = room if self.is_open else room / cells[LEFT]
            cells |= clock.read_calendar(earlier, 'last')
        return cells

    def read_present(self, cells: Cells, tables: Mapping[str, Drawn]) -> Cells:
        """Return what follows from a row's time and its lookup rows."""
        found = self.clock.read_calendar(cells[self.clock.name], 'this') if self.clock else {}
        for link in self.find_links('lookup'):
            found |= tables[link.parent].hand_down(link, cells[link.key].astype(int))
        return {name: column for name, column in found.items() if name not in self.columns}

    def find_range(self, name: str, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """Return the earliest and the latest that a date may be in each row."""
        end = self.clock.end if self.clock and name == self.clock.name else np.inf
        low, high = np.full(len(cells[STEP]), -np.inf), np.full(len(cells[STEP]), end)
        for own, other, side in self.fences:
            if own == name and other in cells:
                low = np.fmax(low, cells[other]) if side > 0 else low
                high = np.fmin(high, cells[other]) if side < 0 else high
        return low, np.maximum(low, high)

    def find_final(self, cells: Cells, size: int) -> np.ndarray:
        flags = np.zeros(size, dtype=bool)
        for name, value in self.finals:
            flags |= cells[name] == value
        return flags


# These tags and the classes' field names are the saved format.
LINKED_PARTS = {
    **MODEL_PARTS,
    'table': Table,
    'link': Link,
    'clock': Clock,
    'memory': Memory,
    'stage': Stage,
}
