"""The moves between equivalence classes: insert, turn or delete one edge.

Their conditions are those of Chickering (2002) and, for turning, Nazaret and Blei (2024).
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from sdv_causal.graph.equivalence import PartialGraph
from sdv_causal.graph.search.knowledge import Knowledge
from sdv_causal.graph.search.scoring import Score

Edge = tuple[int, int]
GetGain = Callable[[int, int, frozenset[int]], float]

_MAX_CLIQUES = 64
# An inexact model gains a little more in one direction than in the other: no reason to turn.
_TURN_MARGIN = 1.2


class Move(NamedTuple):
    """A change to ``parent -> child``, in a DAG where ``clique`` also points to the child.

    Moves sort by ``cost``, the fall in score.
    """

    cost: float
    parent: int
    child: int
    clique: tuple[int, ...]

    @property
    def edge(self) -> Edge:
        return self.parent, self.child


class Moves(NamedTuple):
    """The moves at one child that raise the score, best first, before any check of paths."""

    deletions: list[Move]
    turns: list[Move]
    insertions: list[Move]


def _list_cliques(graph: PartialGraph[int], nodes: set[int]) -> list[tuple[int, ...]]:
    """Return the subsets of ``nodes`` whose members are all adjacent, the smallest first."""
    cliques: list[tuple[int, ...]] = [()]
    adjacent = {node: graph.adjacent(node) for node in sorted(nodes)}
    for clique in cliques:
        if len(cliques) > _MAX_CLIQUES:
            break
        cliques += [
            (*clique, node)
            for node, around in adjacent.items()
            if (not clique or node > clique[-1]) and around.issuperset(clique)
        ]
    return cliques


def list_deletions(
    graph: PartialGraph[int], edges: Iterable[Edge], get_gain: GetGain, knowledge: Knowledge
) -> list[Move]:
    """Return the deletions of any of ``edges`` that raise the score, best first."""
    moves = []
    for parent, child in edges:
        if (parent, child) in knowledge.required or parent in graph.children[child]:
            continue
        for clique in _list_cliques(graph, graph.neighbours[child] & graph.adjacent(parent)):
            others = frozenset(graph.parents[child].union(clique) - {parent})
            loss = get_gain(parent, child, others)
            if loss < 0 and parent in graph.neighbours[child]:
                # A curve such as y = x * x shows from one side only.
                loss = max(loss, get_gain(child, parent, others))
            if loss < 0:
                moves.append(Move(loss, parent, child, clique))
    return sorted(moves)


def list_moves(graph: PartialGraph[int], child: int, score: Score, knowledge: Knowledge) -> Moves:
    """Return the moves at ``child``. They depend only on it and on the nodes next to it."""
    turns, insertions = [], []
    for clique in _list_cliques(graph, graph.neighbours[child]):
        others = frozenset(graph.parents[child].union(clique))
        if len(others) >= knowledge.max_parents:
            continue
        gains = np.where(knowledge.allowed[:, child], score.get_gains(child, others), -np.inf)
        # The clique must hold each neighbour of the child that is adjacent to the new parent.
        for left_out in graph.neighbours[child].difference(clique):
            gains[list(graph.adjacent(left_out))] = -np.inf
        for parent in graph.children[child]:
            loss = score.get_gain(child, parent, frozenset(graph.parents[parent] - {child}))
            margin = 1.001 if score.is_exact(parent, child, others) else _TURN_MARGIN
            if gains[parent] > margin * max(loss, 0):
                turns.append(Move(loss - gains[parent], parent, child, clique))
        gains[list(graph.adjacent(child))] = -np.inf
        useful = np.flatnonzero(gains > 0)
        insertions += [
            Move(-gain, parent, child, clique)
            for gain, parent in zip(gains[useful].tolist(), useful.tolist(), strict=True)
        ]
    edges = [(parent, child) for parent in graph.adjacent(child)]
    deletions = list_deletions(graph, edges, score.get_gain, knowledge)
    return Moves(deletions, sorted(turns), sorted(insertions))


def keep_acyclic(graph: PartialGraph[int], moves: Iterable[Move]) -> Iterator[Move]:
    """Yield the insertions and turns that leave no path from the child back to the parent."""
    reach = functools.cache(lambda child, clique: graph.reach([child], clique))
    for move in moves:
        _, parent, child, clique = move
        if parent in graph.children[child]:
            starts = (graph.children[child] | graph.neighbours[child]) - {parent}
            reached = graph.reach(starts, {child, *clique, *graph.neighbours[parent]})
        else:
            reached = reach(child, clique)
        if parent not in reached:
            yield move


def get_new_colliders(graph: PartialGraph[int], deletion: Move) -> list[Edge]:
    """Return the undirected edges that a deletion directs."""
    shared = graph.neighbours[deletion.child] & graph.adjacent(deletion.parent)
    return [
        (end, collider)
        for collider in shared.difference(deletion.clique)
        for end in (deletion.parent, deletion.child)
        if collider in graph.neighbours[end]
    ]
