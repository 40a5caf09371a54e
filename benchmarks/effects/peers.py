"""The methods that the balancer is compared with."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from benchmarks.effects.studies import Answer, Case, get_population

ECONML = ('T-learner', 'X-learner', 'CausalForestDML')


def to_matrix(rows: pd.DataFrame) -> np.ndarray:
    """Return the covariates as floats, with one column for each level of a category."""
    covariates = rows.drop(columns=['treated', 'outcome'], errors='ignore')
    return pd.get_dummies(covariates).to_numpy(dtype=float)


def run_econml(name: str, cases: Sequence[Case], files: Sequence[Path], python: str) -> list[dict]:
    """Return each case's ``answer`` and ``seconds``, running those that have no file yet."""
    inputs = []
    for case, file in zip(cases, files, strict=True):
        if not file.exists():
            inputs.append(file.with_suffix('.npz'))
            np.savez(
                inputs[-1],
                train=to_matrix(case.train),
                test=to_matrix(case.test),
                treated=case.train['treated'].to_numpy(),
                outcome=case.train['outcome'].to_numpy(dtype=float),
                population=case.population,
                seed=case.number,
            )
    if inputs:
        script = Path(__file__).with_name('econml_peers.py')
        subprocess.run([python, '-P', script, name, *inputs], check=True)
    return [json.loads(file.read_text()) for file in files]


def weigh_by_entropy(rows: pd.DataFrame, estimand: str) -> np.ndarray:
    """Plain entropy balancing on the covariates' means. Each arm's weights sum to 1."""
    covariates, treated = to_matrix(rows), rows['treated'].to_numpy() == 1
    gaps = covariates - covariates[get_population(treated, estimand)].mean(axis=0)
    gaps /= covariates.std(axis=0) + 1e-12

    def dual(coefficients: np.ndarray, arm: np.ndarray) -> tuple[float, np.ndarray]:
        return logsumexp(arm @ coefficients), softmax(arm @ coefficients) @ arm

    weights = np.empty(len(rows))
    for arm in (treated, ~treated):
        start = np.zeros(gaps.shape[1])
        bounds = [(-20, 20)] * len(start)  # A level that one arm lacks has no finite solution.
        best = minimize(dual, start, args=(gaps[arm],), jac=True, bounds=bounds).x
        weights[arm] = softmax(gaps[arm] @ best)
    return weights


def answer_by_entropy(case: Case) -> Answer:
    """The difference of the weighted mean outcomes."""
    signs = 2 * case.train['treated'] - 1
    return Answer(
        float(weigh_by_entropy(case.train, case.estimand) @ (signs * case.train['outcome']))
    )
