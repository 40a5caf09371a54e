"""The score of the graph search: what a column gains from one more parent."""

import numpy as np

from sdv_causal.graph.search.counting import Counts
from sdv_causal.graph.search.regression import FitStatistics, Regressions
from sdv_causal.graph.statistics.covariance import Noise
from sdv_causal.graph.statistics.features import FeatureTable

Family = tuple[int, frozenset[int]]

_CURVE_COST_PER_ROW = 0.001
_MAX_CONFIRMING_ROWS = 10_000
_QUICK_LOOK_ROWS = 1_500
_QUICK_LOOK_ALPHA = 1e-4
_ALPHA = 0.05
_CLEAR_EFFECT = 0.1
_MIN_SHARE_CONFIRMED = 0.25
_RIVAL_SHARE = 0.8


class Score:
    """A penalised log-likelihood, doubled, as the gain to a child from each further parent.

    Categories given categories are scored on their table of counts while it is well filled.
    Every other family is an additive regression.
    """

    def __init__(self, table: FeatureTable) -> None:
        self.num_rows = table.num_rows
        self.table = table
        self._counts = Counts(table)
        self._regressions = Regressions(table)
        self._gains: dict[Family, np.ndarray] = {}
        self._is_counted: dict[Family, np.ndarray] = {}

    def get_gains(self, child: int, parents: frozenset[int]) -> np.ndarray:
        """Return, for each column, the rise in the child's score if it joins ``parents``."""
        family = child, parents
        if family not in self._gains:
            self._gains[family], self._is_counted[family] = self._compute(child, sorted(parents))
        return self._gains[family]

    def get_gain(self, parent: int, child: int, others: frozenset[int]) -> float:
        """Return the rise in the child's score if ``parent`` joins its ``others``."""
        return self.get_gains(child, others)[parent]

    def is_exact(self, parent: int, child: int, others: frozenset[int]) -> bool:
        """Return whether a gain comes from a model that fits: counts, or a normal distribution."""
        self.get_gains(child, others)
        columns = self.table.columns
        is_normal = all(columns[column].is_normal for column in (parent, child, *others))
        return is_normal or self._is_counted[child, others][parent]

    def prefers(self, rival: int, parent: int, child: int, others: frozenset[int]) -> bool:
        """Return whether ``rival`` explains the child better than ``parent``, and in its place.

        A regression may overstate a gain, and so beat a rival whose gain is exact. Each column's
        gain given the other comes from one model, so those two decide.
        """
        gains = self.get_gains(child, others)
        if gains[rival] < _RIVAL_SHARE * gains[parent] or not self.is_exact(rival, child, others):
            return False
        left_to_parent = self.get_gain(parent, child, others | {rival})
        return left_to_parent < min(0, self.get_gain(rival, child, others | {parent}))

    def confirm_gain(self, parent: int, child: int, others: frozenset[int]) -> float:
        """Return one gain, made negative if it only makes up for what an additive fit misses.

        Two columns that share an interaction of their parents look dependent to an additive
        regression. A slower, more flexible test settles that.
        """
        gain = self.get_gain(parent, child, others)
        if gain <= 0 or not others or self.is_exact(parent, child, others):
            return gain
        return gain if self._confirm(parent, child, sorted(others), gain) else -gain

    def _penalise(self, evidence: FitStatistics) -> np.ndarray:
        # One parameter costs as in the extended BIC. Further ones cost only what keeps chance
        # as unlikely to pay for them, so that a weak edge between wide categories can be found.
        first = np.log(self.num_rows * len(self.table.columns))
        further = np.maximum(evidence.freedom - 1, 0)
        return evidence.deviance - (first + further + np.sqrt(2 * first * further))

    def _compute(self, child: int, parents: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return each column's gain, and whether it comes from counts."""
        known = self.table.rows_given(parents)
        gains = self._penalise(self._counts.weigh(child, parents, known))
        if not self.table.columns[child].num_tested:
            gains[:] = -np.inf
        gains[[child, *parents]] = -np.inf
        is_counted = ~np.isnan(gains)
        if not is_counted.all():
            straight, curved = map(self._penalise, self._regressions.weigh(child, parents, known))
            regressed = np.maximum(straight, curved - _CURVE_COST_PER_ROW * self.num_rows)
            gains = np.where(is_counted, gains, regressed)
        return gains, is_counted

    def _confirm(self, parent: int, child: int, others: list[int], gain: float) -> bool:
        columns = self.table.columns
        given = [columns[other] for other in others]
        known = self.table.rows_given(others)
        rows = np.arange(self.num_rows) if known is None else np.flatnonzero(known)
        min_effect = min(_CLEAR_EFFECT, np.sqrt(_MIN_SHARE_CONFIRMED * gain / len(rows)))

        def is_dependent(rows: np.ndarray, alpha: float) -> bool:
            [(p_value, effect)] = Noise(columns[child], given, rows).compare([columns[parent]])
            return p_value < alpha and effect > min_effect

        rows = rows[:: -(-len(rows) // _MAX_CONFIRMING_ROWS)]
        step = len(rows) // _QUICK_LOOK_ROWS
        is_obvious = step > 1 and is_dependent(rows[::step], _QUICK_LOOK_ALPHA)
        return is_obvious or is_dependent(rows, _ALPHA)
