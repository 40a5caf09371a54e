"""A critic that grows a tree to where real outcomes and the generator's differ, and the answer."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.tree import DecisionTreeRegressor
from torch import Tensor

from sdv_causal.encoding.levels import MIN_LEVEL_ROWS
from sdv_causal.numerics import noise
from sdv_causal.scm.mechanism.correction import Correction, Regions, read_parents
from sdv_causal.scm.mechanism.mixture import pick
from sdv_causal.scm.rows import Rows

_MIN_LEAF_SUBJECTS = 25
_MAX_LEAVES = 512
_MAX_DEPTH = 16
_DIRECTIONS = 16  # random ones keep the distances between many outcomes, at a fraction of the cost
_CAUTIONS = (0.3, 2.0, 12.0, 100.0)  # in rows


@dataclass
class Outcomes:
    """Each row's class or bin, and the chances that a mechanism gave to all of them."""

    rows: Rows
    real: Tensor
    chances: Tensor

    def corrected(self, correction: Correction) -> Tensor:
        chances = self.chances * correction.evaluate(self.rows).exp()
        return chances / chances.sum(0)

    def log_likelihoods(self, correction: Correction | None = None) -> Tensor:
        chances = self.chances if correction is None else self.corrected(correction)
        return pick(chances, self.real).log()


def find_regions(outcomes: Outcomes, parents: list[int], generator: torch.Generator) -> Regions:
    """Split the rows wherever that most separates real outcomes from the generator's."""
    count = len(outcomes.chances)
    if count > _DIRECTIONS:
        directions = noise.normal(generator, count, _DIRECTIONS)
    else:
        directions = torch.eye(count, device=generator.device)
    gaps = directions[outcomes.real] - outcomes.chances.T @ directions
    grower = DecisionTreeRegressor(
        max_depth=_MAX_DEPTH,
        min_samples_leaf=int(_MIN_LEAF_SUBJECTS * outcomes.rows.rows_per_subject),
        max_leaf_nodes=_MAX_LEAVES,
        random_state=0,
    )
    nodes = grower.fit(read_parents(outcomes.rows, parents).T.cpu(), gaps.cpu()).tree_
    is_leaf = nodes.children_left < 0
    pairs = np.column_stack([nodes.children_left, nodes.children_right])
    pairs[is_leaf] = np.flatnonzero(is_leaf)[:, None]
    arrays = pairs.ravel(), nodes.feature.clip(0), nodes.threshold, is_leaf.cumsum() - 1
    children, reads, thresholds, numbers = (torch.tensor(x, device=gaps.device) for x in arrays)
    return Regions(parents, children, reads, thresholds, numbers, nodes.max_depth)


def propose_answers(regions: Regions, outcomes: Outcomes, totals: Tensor) -> Iterator[Correction]:
    """Yield the factors that close the gap in each leaf, from the boldest to the most cautious.

    The root meets ``totals``. Each other node starts from the factors of the node above it, and
    moves towards its own counts.
    """
    children = regions.children.view(-1, 2)
    is_leaf = children[:, 0] == children[:, 1]
    nodes = is_leaf.nonzero()[regions.find_leaves(outcomes.rows), 0]
    blank = outcomes.chances.new_zeros(len(children), len(outcomes.chances))
    real = blank.index_put((nodes, outcomes.real), blank.new_ones(()), accumulate=True)
    expected = blank.index_add(0, nodes, outcomes.chances.T.contiguous())

    forks, level = [], nodes.new_zeros(1)
    for _ in range(regions.depth):
        forks.append(level[~is_leaf[level]])
        level = children[forks[-1]].flatten()
    for fork in reversed(forks):
        real[fork], expected[fork] = real[children[fork]].sum(1), expected[children[fork]].sum(1)

    for caution in _CAUTIONS:
        factors = ((totals + 1) / (expected[0] + 1)).repeat(len(blank), 1)
        for fork in forks:
            below, inherited = children[fork], factors[fork, None]
            foreseen = expected[below] * inherited
            seen = _pool_rare(
                real[below], foreseen, MIN_LEVEL_ROWS * outcomes.rows.rows_per_subject
            )
            factors[below] = inherited * (seen + caution) / (foreseen + caution)
        yield Correction(regions, factors[is_leaf].log().T.contiguous())


def _pool_rare(seen: Tensor, foreseen: Tensor, least: float) -> Tensor:
    """Spread the counts that would describe single people over all outcomes that are as rare."""
    is_rare = seen < least
    weights = foreseen.clamp(max=least) * is_rare + 1e-20
    spread = (seen * is_rare).sum(-1, keepdim=True) * weights / weights.sum(-1, keepdim=True)
    return spread.where(is_rare, seen)


def keep_totals(correction: Correction, outcomes: Outcomes, totals: Tensor) -> None:
    """Scale each outcome's factors, so that over all these rows it has its share of ``totals``."""
    chances = outcomes.corrected(correction)
    scales, wanted = torch.ones_like(totals), totals * outcomes.rows.size / totals.sum()
    for _ in range(8):
        expected = scales * (chances @ (scales @ chances).reciprocal())
        scales = scales * (wanted + 0.01) / (expected + 0.01)
    correction.log_factors += scales.log()[:, None]
