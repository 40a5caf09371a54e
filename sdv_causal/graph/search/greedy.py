"""Greedy Equivalence Search, with the order of moves and the restarts of XGES (Nazaret, Blei)."""

import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Iterable

from sdv_causal.graph.equivalence import PartialGraph, get_equivalence_class
from sdv_causal.graph.search.knowledge import Knowledge
from sdv_causal.graph.search.moves import (
    Edge,
    Move,
    Moves,
    get_new_colliders,
    keep_acyclic,
    list_deletions,
    list_moves,
)
from sdv_causal.graph.search.orders import LinearScore, OrderSearch
from sdv_causal.graph.search.scoring import Score

_WEAK_GAIN_PER_ROW = 0.01
_PATIENCE = 4
_MIN_DOUBTFUL_EDGES = 10
_DENSE_SHARE = 0.6
_SUSPECT_SHARE = 0.1


class Search:
    """Climbs from the required edges to an equivalence class that no move improves.

    Args:
        score: The score to raise.
        knowledge: The limits that every graph on the way obeys.
        on_move: Called after each move.

    Attributes:
        edges: A DAG in the current class.
        graph: The current class.
    """

    def __init__(self, score: Score, knowledge: Knowledge, on_move: Callable[[], object]) -> None:
        self._score = score
        self._knowledge = knowledge
        self._on_move = on_move
        self._nodes = range(len(knowledge.allowed))
        self._moves: dict[int, Moves] = {}
        self._visited: set[int] = set()
        self.graph = PartialGraph(self._nodes)
        self._go_to(sorted(knowledge.required))

    def run(self) -> None:
        """Climb, then climb again around each sign of a wrong turn, and keep the sparsest graph.

        Every peak explains the dependence in the data, so the one with fewer edges is better.
        """
        self._climb()
        is_dense = self._is_many(self._list_triangle_edges(), _DENSE_SHARE)
        if is_dense:
            self._reorder()
        tried: set[int] = set()
        failures = 0
        while failures < _PATIENCE and (node := self._find_suspect(tried)) is not None:
            tried.add(node)
            required = self._knowledge.required
            failures += not self._try([e for e in self.edges if node not in e or e in required])
        if not is_dense and self._is_many(self._list_suspects(), _SUSPECT_SHARE):
            self._reorder()
        for edge in self.edges:
            if self._replace_stand_in(*edge) or self._replace_stand_in(*edge[::-1]):
                self._on_move()
        self._prune()

    def _is_many(self, edges: list[Edge], share: float) -> bool:
        """Return whether enough edges are in doubt to pay for a search over orders."""
        found = set(edges) - self._knowledge.required
        return len(found) >= max(_MIN_DOUBTFUL_EDGES, share * len(self.edges))

    def _try(self, start: list[Edge]) -> bool:
        """Climb from another DAG, and stay there if it has fewer edges. Return whether it has."""
        best = self.edges
        self._go_to(start)
        self._climb()
        is_sparser = len(self.edges) < len(best)
        if not is_sparser:
            self._go_to(best)
        return is_sparser

    def _list_triangle_edges(self) -> list[Edge]:
        """Return the edges that lie in triangles. Only these can stem from a wrong order."""
        near = [self.graph.adjacent(node) for node in self._nodes]
        return [(parent, child) for parent, child in self.edges if near[parent] & near[child]]

    def _reorder(self) -> None:
        """Try the DAG of a better order of the columns."""
        nodes = sorted({end for edge in self._list_triangle_edges() for end in edge})
        search = OrderSearch(LinearScore(self._score.table), self._knowledge, self.edges)
        self._try(search.run(nodes))

    def _rank_edges(self) -> list[tuple[float, int, int]]:
        """Return each edge's gain, parent and child, the weakest first."""
        parents = PartialGraph(self._nodes, self.edges).parents
        return sorted(
            (
                self._score.get_gain(parent, child, frozenset(parents[child] - {parent})),
                parent,
                child,
            )
            for parent, child in self.edges
        )

    def _list_suspects(self) -> list[Edge]:
        """Return the weak edges in triangles, the weakest first: they make up for wrong turns."""
        return [
            (parent, child)
            for gain, parent, child in self._rank_edges()
            if gain < _WEAK_GAIN_PER_ROW * self._score.num_rows
            and self.graph.adjacent(parent) & self.graph.adjacent(child)
        ]

    def _find_suspect(self, tried: set[int]) -> int | None:
        ends = (end for parent, child in self._list_suspects() for end in (child, parent))
        return next((end for end in ends if end not in tried), None)

    def _climb(self) -> None:
        self._visited.clear()
        while self._take_best_move():
            self._on_move()

    def _take_best_move(self) -> bool:
        """Delete an edge if that helps, else turn one, else insert one."""
        graph = self.graph
        for node in self._nodes:
            if node not in self._moves:
                self._moves[node] = list_moves(graph, node, self._score, self._knowledge)
        deletions, turns, insertions = (
            heapq.merge(*filter(None, lists)) for lists in zip(*self._moves.values(), strict=True)
        )
        return self._delete_first(deletions) or any(
            self._apply(move.edge, [(node, move.child) for node in (move.parent, *move.clique)])
            for move in keep_acyclic(graph, itertools.chain(turns, insertions))
        )

    def _delete_first(self, deletions: Iterable[Move]) -> bool:
        return any(
            self._apply(move.edge, get_new_colliders(self.graph, move)) for move in deletions
        )

    def _replace_stand_in(self, parent: int, child: int) -> bool:
        """Replace a parent that only stands in for a column next to it. Return whether it did."""
        graph, knowledge = self.graph, self._knowledge
        is_edge = parent in graph.parents[child] | graph.neighbours[child]
        if not is_edge or (parent, child) in knowledge.required:
            return False
        others = frozenset(graph.parents[child] - {parent})
        outward = [(child, other) for other in graph.neighbours[child] - {parent}]
        return any(
            knowledge.allowed[rival, child]
            and self._score.prefers(rival, parent, child, others)
            and self._apply((parent, child), [(rival, child), *outward])
            for rival in sorted(graph.adjacent(parent) - graph.adjacent(child) - {child})
        )

    def _prune(self) -> None:
        """Delete the edges whose gain a more flexible test does not confirm."""
        for _, parent, child in self._rank_edges():
            edge = (child, parent) if child in self.graph.parents[parent] else (parent, child)
            moves = list_deletions(self.graph, [edge], self._score.confirm_gain, self._knowledge)
            if self._delete_first(moves):
                self._on_move()

    def _apply(self, dropped: Edge, directed: list[Edge]) -> bool:
        """Drop one edge and add ``directed``, unless that gives an illegal or old graph."""
        kept = [edge for edge in self.edges if edge != dropped and edge != dropped[::-1]]
        undirected = [(a, b) for a, b in kept if a in self.graph.neighbours[b]]
        fixed = [(a, b) for a, b in kept if a in self.graph.parents[b]]
        num_edges = len(set(map(frozenset, kept + directed)))
        edges = PartialGraph(self._nodes, fixed + directed, undirected).extend()
        # Knowledge directs edges that the conditions on moves take to be free, so check the result.
        has_cycle = len(edges) < num_edges
        most_parents = max(Counter(child for _, child in edges).values(), default=0)
        # The score is not quite equal across a class, so moves could go round in a circle.
        fingerprint = hash(frozenset(edges))
        is_old = fingerprint in self._visited and num_edges > len(kept)
        if has_cycle or is_old or most_parents > self._knowledge.max_parents:
            return False
        self._visited.add(fingerprint)
        self._go_to(edges)
        return True

    def _go_to(self, edges: list[Edge]) -> None:
        """Make the class of this DAG the current one, and forget the moves that it changes."""
        old = self.graph
        new = get_equivalence_class(self._nodes, edges, self._knowledge.fixes_direction)
        self.edges, self.graph = edges, new
        for node in self._nodes:
            if (
                old.parents[node] != new.parents[node]
                or old.neighbours[node] != new.neighbours[node]
                or old.children[node] != new.children[node]
            ):
                for affected in node, *new.parents[node], *new.neighbours[node]:
                    self._moves.pop(affected, None)
