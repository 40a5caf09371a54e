"""Interval coverage and balance, on the package's simulated study."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.effects.balancer import fit_analysis
from benchmarks.effects.peers import to_matrix, weigh_by_entropy
from benchmarks.effects.studies import Case, score_interval
from sdv_causal.datasets.observational import simulate_study

# Settings were chosen on seeds below this one.
FIRST_SEED = 10_000
# Each variant's estimand, number of studies, and arguments to the simulation.
VARIANTS = {
    'Simulation, ATT': ('ATT', 200, {}),
    'Simulation, ATE': ('ATE', 60, {}),
    'Simulation, binary outcome': ('ATT', 60, {'binary_outcome': True}),
    'Simulation, 20% missing': ('ATT', 100, {'missing_share': 0.2}),
}


def simulate(variant: str) -> Iterator[Case]:
    """Studies of 1,000 rows, scored against the population's effect."""
    estimand, count, options = VARIANTS[variant]
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        study = simulate_study(1000, random_state=seed, **options)
        score = partial(score_interval, study.effects[estimand])
        yield Case(variant, seed, estimand, study.data, study.data[:1], score)


def measure_balance(rows: pd.DataFrame, weights: np.ndarray) -> dict[str, float]:
    """Return the worst SMD and KS, and the 3-fold AUC of boosted trees that tell the arms apart."""
    covariates, treated = to_matrix(rows), rows['treated'].to_numpy() == 1
    shares = weights / np.where(treated, weights[treated].sum(), weights[~treated].sum())
    signed = np.where(treated, shares, -shares)
    gaps = [
        np.bincount(np.unique(x, return_inverse=True)[1], signed).cumsum() for x in covariates.T
    ]
    scores, weights = np.empty(len(rows)), shares / shares.mean()
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(covariates, treated):
        trees = HistGradientBoostingClassifier(random_state=0)
        trees.fit(covariates[train], treated[train], sample_weight=weights[train])
        scores[test] = trees.decision_function(covariates[test])
    return {
        'worst SMD': np.abs(signed @ covariates / covariates[treated].std(axis=0, ddof=1)).max(),
        'worst KS': np.abs(np.concatenate(gaps)).max(),
        'AUC': roc_auc_score(treated, scores, sample_weight=weights),
        'effective controls': 1 / (shares[~treated] ** 2).sum(),
    }


def compare_balance(seed: int) -> dict[str, dict[str, float]]:
    """Balance 4,000 rows for the ATT, and apply what was learnt to 4,000 fresh ones."""
    rows, fresh = (
        simulate_study(4000, random_state=FIRST_SEED + 2 * seed + i).data for i in (0, 1)
    )
    ones = np.ones(len(rows))
    results = {
        'no balancing': measure_balance(rows, ones),
        'entropy balancing': measure_balance(rows, weigh_by_entropy(rows, 'ATT')),
    }
    for method in ('weights', 'representation'):
        analysis = fit_analysis(rows, seed, method=method)
        for name, each in ((method, rows), (f'{method}, fresh rows', fresh)):
            results[name] = measure_balance(each, analysis.get_weights(each).to_numpy())
    space = analysis.transform(fresh).assign(treated=fresh['treated'])
    results['representation, `transform` of fresh rows'] = measure_balance(space, ones)
    return results
