"""The graph's dependences and independences, in the real rows against the synthetic ones."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from sdv_causal.graph.checking import ALPHA, MIN_EFFECT_SIZE, find_violations
from sdv_causal.graph.independence import (
    IndependenceTester,
    Statement,
    implied_dependences,
    implied_independences,
)
from sdv_causal.metrics.base import Breakdown, TableMetric, by_column, mean_of_known
from sdv_causal.metrics.comparison import REAL, SYNTHETIC, Comparison
from sdv_causal.metrics.features import SEED
from sdv_causal.metrics.structure import get_structure

MAX_ROWS = 5_000
MAX_INDEPENDENCES = 20_000  # A graph of 200 columns implies about this many.


class IndependenceSimilarity(TableMetric):
    """Whether the graph's claims hold in the synthetic rows as they do in the real ones.

    Each edge claims a dependence, and each column is claimed independent of its non-descendants
    given its parents. The tests of ``check_graph`` measure the strength behind each claim in both
    tables. A claim scores 1 if the strengths agree, even where both contradict the graph, and
    near 0 if a dependence is lost or invented. A strength has no sign: it takes
    ``MechanismSimilarity`` to see an effect that is reversed.

    The score averages two halves. One is the mean over the edges. The other is the mean of each
    column's worst independence, so that one invented link is not lost among hundreds of claims.
    """

    name = 'Independence Similarity'

    @classmethod
    def score(cls, tables: Comparison) -> Breakdown:
        """Return the score, its two halves, each column's worst claim, and all ``claims``."""
        structure = get_structure(tables)
        independences = implied_independences(structure)
        drawn = np.random.default_rng(SEED).permutation(len(independences))[:MAX_INDEPENDENCES]
        statements = {
            'dependence': implied_dependences(structure),
            'independence': [independences[index] for index in np.sort(drawn)],
        }
        # A strength depends a little on the number of rows, so both tables give the same number.
        frames = [tables.get_independent_rows(role) for role in (REAL, SYNTHETIC)]
        num_rows = min(*map(len, frames), MAX_ROWS)
        testers = [
            IndependenceTester(rows, tables.plain_metadata, structure, max_rows=num_rows)
            for rows in frames
        ]
        claims = {
            claim: _score_claims(testers, each, num_rows, claim)
            for claim, each in statements.items()
        }
        halves = {
            'dependences': mean_of_known(claims['dependence']['score']),
            'independences': mean_of_known(claims['independence'].groupby('column')['score'].min()),
        }
        records = [row for frame in claims.values() for row in frame.to_dict('records')]
        # Both ends of a claim answer for it, so that a root has an entry too.
        worst: dict[str, float] = {}
        for row in records:
            for name in row['column'], row['other']:
                worst[name] = min(worst.get(name, 1.0), row['score'])
        return {
            'score': mean_of_known(halves.values()),
            **halves,
            'columns': by_column(tables, worst),
            'claims': records,
        }


def _score_claims(
    testers: list[IndependenceTester], statements: list[Statement], num_rows: int, claim: str
) -> pd.DataFrame:
    results = [tester.test(statements) for tester in testers]
    real, synthetic = (each['effect_size'] for each in results)
    found = [find_violations(each, len(each), ALPHA, MIN_EFFECT_SIZE).index for each in results]
    is_dependent = real.index.isin(found[0].union(found[1]))
    claims = results[0][list(Statement._fields)]
    # Two correlations may differ by chance, and the worst of a column's many claims more so.
    rivals = claims.groupby('column')['other'].transform('size') if claim == 'independence' else 1
    allowance = norm.isf(0.025 / rivals) * np.sqrt(2 / num_rows)
    excess = ((real - synthetic).abs() - allowance).clip(lower=0)
    scores = (1 - excess / np.maximum(real, synthetic)).where(is_dependent, 1.0)
    return claims.assign(claim=claim, real=real, synthetic=synthetic, score=scores)
