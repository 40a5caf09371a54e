"""A search over orders of the columns, after BOSS (Andrews and others, 2023).

On a dense graph, greedy search makes up for one wrong direction with many false edges, and no
change of a single edge helps. Moving a column in the causal order changes all of them at once.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np

from sdv_causal.graph.search.knowledge import Knowledge
from sdv_causal.graph.search.moves import Edge
from sdv_causal.graph.statistics.features import FeatureTable

_RIDGE = 1e-7
_MIN_RISE = 1e-3
_WORK_PER_CALL = 4_000
_MAX_WORK = 500_000_000
_NODES_PER_KICK = 3
_PATIENCE = 10


class LinearScore:
    """The penalised likelihood of a joint normal distribution of the columns' plain features.

    It is rough for categories and curves. But it is quick, and exactly equal for equivalent
    graphs, which a comparison of whole orders needs.

    Attributes:
        work: About how many multiplications it has done. Unlike time, that is the same each run.
    """

    def __init__(self, table: FeatureTable) -> None:
        blocks = [column.features[: column.num_plain] for column in table.columns]
        self._widths = np.array([len(block) for block in blocks])
        # The last feature is all zeros. It pads every column to one width, for batched algebra.
        features = np.concatenate([*blocks, np.zeros((1, table.num_rows))])
        features /= np.linalg.norm(features, axis=1, keepdims=True).clip(1e-12)
        self._gram = features @ features.T
        starts, steps = np.cumsum([0, *self._widths]), np.arange(max(1, self._widths.max()))
        self._spans = [list(range(*ends)) for ends in zip(starts, starts[1:], strict=False)]
        self._padded = np.where(steps < self._widths[:, None], starts[:-1, None] + steps, -1)
        self._own = self._gram[self._padded[:, :, None], self._padded[:, None, :]]
        self._own += _RIDGE * np.eye(len(steps))
        self._gram += _RIDGE * np.diag(np.arange(len(features)) < starts[-1])
        self.work = 0
        self._num_rows = table.num_rows
        self._cost = np.log(table.num_rows * len(blocks))
        self._get_spreads = functools.cache(self._measure_spreads)

    def _measure_spreads(self, given: frozenset[int]) -> np.ndarray:
        """Return the log-determinant of what ``given`` leaves of each column."""
        rows = [feature for column in given for feature in self._spans[column]]
        cross = self._gram[rows]
        explained = np.linalg.solve(np.linalg.cholesky(cross[:, rows]), cross).T[self._padded]
        spreads = np.linalg.slogdet(self._own - explained @ explained.swapaxes(1, 2))[1]
        spreads[list(given)] = 0
        self.work += _WORK_PER_CALL + explained.size * explained.shape[1]
        return spreads

    def get_gains(self, child: int, parents: frozenset[int]) -> np.ndarray:
        """Return, for each column, the rise in the child's score if it joins ``parents``."""
        shared = self._get_spreads(parents) - self._get_spreads(parents | {child})
        gains = self._num_rows * shared - self._cost * self._widths[child] * self._widths
        gains[[child, *parents]] = -np.inf
        return gains

    def get_value(self, child: int, parents: frozenset[int]) -> float:
        """Return the child's score, up to a constant."""
        size = self._widths[child] * sum(len(self._spans[parent]) for parent in parents)
        return -self._num_rows * self._get_spreads(parents)[child] - self._cost * size


class _State(NamedTuple):
    rise: float
    order: list[int]
    parents: dict[int, frozenset[int]]


class OrderSearch:
    """Moves one column at a time to its best place, from the order of the given DAG."""

    def __init__(self, score: LinearScore, knowledge: Knowledge, edges: Iterable[Edge]) -> None:
        self._score, self._knowledge = score, knowledge
        graph = nx.DiGraph(edges)
        graph.add_nodes_from(range(len(knowledge.allowed)))
        order = list(nx.lexicographical_topological_sort(graph))
        self._state = _State(0.0, order, {node: frozenset(graph.pred[node]) for node in graph})
        self._choose = functools.cache(self._choose_parents)

    def run(self, nodes: Sequence[int]) -> list[Edge]:
        """Return the best DAG that moving these columns finds.

        At a peak it moves a few at random and climbs again, until that fails ten times.
        """
        rng = np.random.default_rng(0)
        self._climb(nodes)
        best, failures = self._state, 0
        while failures < _PATIENCE and self._score.work < _MAX_WORK:
            for node in rng.choice(nodes, _NODES_PER_KICK).tolist():
                states = self._list_places(node)
                self._state = states[rng.integers(len(states))]
            self._climb(nodes)
            failures = 0 if self._state.rise > best.rise + _MIN_RISE else failures + 1
            if self._state.rise > best.rise - _MIN_RISE:
                best = self._state
            self._state = best
        return [(parent, child) for child in best.order for parent in sorted(best.parents[child])]

    def _climb(self, nodes: Sequence[int]) -> None:
        idle = 0
        for node in itertools.cycle(nodes):
            if idle == len(nodes) or self._score.work > _MAX_WORK:
                return
            best = max(self._list_places(node), key=lambda state: state.rise)
            idle += 1
            if best.rise > self._state.rise + _MIN_RISE:
                self._state, idle = best, 0

    def _list_places(self, node: int) -> list[_State]:
        return [self._state, *self._slide(node, -1), *self._slide(node, 1)]

    def _slide(self, node: int, step: int) -> Iterator[_State]:
        """Swap a column past its neighbours one by one, and yield each graph on the way."""
        rise, order, parents = self._state.rise, list(self._state.order), dict(self._state.parents)
        place, get_value = order.index(node), self._score.get_value
        for low in range(place, len(order) - 1) if step > 0 else range(place - 1, -1, -1):
            first, second = order[low : low + 2]
            if (first, second) in self._knowledge.required:
                return
            order[low : low + 2] = second, first
            if first in parents[second]:
                for child, count in (second, low), (first, low + 1):
                    chosen = self._choose(child, parents[child], frozenset(order[:count]))
                    rise += get_value(child, chosen) - get_value(child, parents[child])
                    parents[child] = chosen
                yield _State(rise, list(order), dict(parents))

    def _choose_parents(
        self, child: int, parents: frozenset[int], earlier: frozenset[int]
    ) -> frozenset[int]:
        """Grow the child's parents among the earlier columns, and then shrink them."""
        score, knowledge = self._score, self._knowledge
        parents &= earlier
        is_open = np.zeros(len(knowledge.allowed), dtype=bool)
        is_open[list(earlier)] = True
        is_open &= knowledge.allowed[:, child]
        while len(parents) < knowledge.max_parents:
            gains = np.where(is_open, score.get_gains(child, parents), 0)
            if gains.max() <= 0:
                break
            parents |= {int(gains.argmax())}
        while True:
            optional = [each for each in sorted(parents) if (each, child) not in knowledge.required]
            rivals = [parents, *(parents - {each} for each in optional)]
            best = max(rivals, key=functools.partial(score.get_value, child))
            if best is parents:
                return parents
            parents = best
