"""The independences that a graph implies, and their tests on a table of mixed types."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from sdv_causal.graph.statistics.covariance import Noise
from sdv_causal.graph.statistics.features import FeatureTable, sum_squares
from sdv_causal.tables import TableMetadata

MAX_ROWS = 20_000
_MIN_ROWS_WHEN_WIDE = 2_000
_MAX_ROWS_TIMES_PAIRS = 40_000_000
_BATCH_CELLS = 400_000  # stays in the processor's cache


class Statement(NamedTuple):
    """A claim about ``column`` and ``other`` among rows that agree on the ``given`` columns."""

    column: str
    other: str
    given: tuple[str, ...] = ()


def implied_independences(
    graph: nx.DiGraph, columns: Iterable[str] | None = None
) -> list[Statement]:
    """Return the claims that each column is independent of its non-descendants given its parents.

    Every other independence in the graph follows from these. A pair comes twice, once from each
    side, if neither column descends from the other. ``columns`` limits the claims to theirs.
    """
    statements = []
    for column in graph if columns is None else columns:
        parents = tuple(graph.predecessors(column))
        related = {column, *parents, *nx.descendants(graph, column)}
        statements += [Statement(column, other, parents) for other in graph if other not in related]
    return statements


def implied_dependences(graph: nx.DiGraph) -> list[Statement]:
    """Return, for each edge, the claim that the child depends on the parent given its others."""
    return [
        Statement(child, parent, tuple(p for p in graph.predecessors(child) if p != parent))
        for parent, child in graph.edges
    ]


class IndependenceTester:
    """Tests statements on one table, each on the rows where its given columns are known.

    Args:
        frame: The rows. At most ``MAX_ROWS`` are used, and fewer beyond 44 columns.
        table: The table's metadata, as a dict.
        columns: The modelled columns that statements will name.
        max_rows: A lower limit on the rows used.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        table: TableMetadata,
        columns: Iterable[str],
        *,
        max_rows: int = MAX_ROWS,
    ) -> None:
        names = sorted(columns)
        affordable = max(_MIN_ROWS_WHEN_WIDE, _MAX_ROWS_TIMES_PAIRS // max(len(names), 1) ** 2)
        self._table = FeatureTable(frame, table, names, min(max_rows, affordable))
        self._position = {name: index for index, name in enumerate(names)}

    @cached_property
    def _unit_features(self) -> tuple[np.ndarray, np.ndarray]:
        """Every column's tested features at unit length, and the column that each belongs to."""
        tested = [column.features[: column.num_tested] for column in self._table.columns]
        features = np.concatenate(tested)
        features /= np.sqrt(1 + sum_squares(features))[:, None]
        return features, np.repeat(np.arange(len(tested)), list(map(len, tested)))

    def test(self, statements: Sequence[Statement]) -> pd.DataFrame:
        """Test each statement. Those that share ``column`` and ``given`` are tested together.

        Returns:
            One row per statement, in order: its three fields, a ``p_value`` for independence
            (not corrected for multiple tests), and an ``effect_size`` from 0 to 1. That is
            Pearson's contingency coefficient less what chance gives, which is close to the
            partial correlation for normal columns.
        """
        batches = defaultdict(list)
        for row, (column, _, given) in enumerate(statements):
            batches[column, given].append(row)
        results = np.tile([1.0, 0.0], (len(statements), 1))
        for (column, given), rows in batches.items():
            others = [statements[row].other for row in rows]
            results[rows] = self.test_against(column, others, given)
        frame = pd.DataFrame(list(statements), columns=list(Statement._fields))
        return frame.assign(p_value=results[:, 0], effect_size=results[:, 1])

    def test_against(
        self, column: str, names: Sequence[str], given: Iterable[str], most: int | None = None
    ) -> np.ndarray:
        """Return a p-value and an effect size for ``column`` against each of ``names``.

        With ``most``, only so many are tested, the likeliest to be dependent. The others pass.
        """
        columns, target = self._table.columns, self._position[column]
        others = [self._position[name] for name in names]
        conditions = sorted(self._position[name] for name in given)
        results = np.tile([1.0, 0.0], (len(others), 1))
        known = self._table.rows_given(conditions)
        rows = np.arange(self._table.num_rows) if known is None else np.flatnonzero(known)
        if not columns[target].num_tested:
            return results
        noise = Noise(columns[target], [columns[index] for index in conditions], rows)
        chosen = np.arange(len(others))
        if most is not None and len(others) > most:
            features, owners = self._unit_features
            hints = np.zeros(len(columns))
            np.maximum.at(hints, owners, noise.correlate(features))
            chosen = np.argsort(-hints[others], kind='stable')[:most]
        shapes = defaultdict(list)
        for place in chosen:
            other = others[place]
            shapes[columns[other].num_tested, columns[other].num_plain].append(place)
        for (width, _), places in shapes.items():
            size = max(1, _BATCH_CELLS // (max(width, 1) * len(rows)))
            for start in range(0, len(places) if width else 0, size):
                batch = places[start : start + size]
                results[batch] = noise.compare([columns[others[place]] for place in batch])
        return results
