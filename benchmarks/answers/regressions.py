"""An analyst's regressions, written apart from the product's own."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import expit


def regress(
    table: pd.DataFrame, outcome: str, causes: Sequence[str], logistic: bool = False
) -> pd.DataFrame:
    """Return the slopes and their classical standard errors, on the complete rows."""
    rows = table[[*causes, outcome]].dropna().to_numpy(dtype=float)
    sds, target = rows[:, :-1].std(0), rows[:, -1]
    design = np.column_stack([np.ones(len(rows)), (rows[:, :-1] - rows[:, :-1].mean(0)) / sds])
    if logistic:
        target, slopes = target == target.max(), np.zeros(design.shape[1])
        for _ in range(25):
            chances = expit(design @ slopes)
            spread = np.linalg.pinv((design.T * chances * (1 - chances)) @ design)
            slopes += (step := spread @ design.T @ (target - chances))
            if np.abs(step).max() < 1e-4:
                break
        else:
            slopes[:] = np.nan  # the causes separate the two levels
    else:
        spread = np.linalg.pinv(design.T @ design)
        slopes = spread @ design.T @ target
        spread *= np.square(target - design @ slopes).sum() / (len(rows) - len(slopes))
    errors = np.sqrt(spread.diagonal())
    return pd.DataFrame({'slope': slopes[1:] / sds, 'error': errors[1:] / sds}, index=causes)


def measure_drift(
    real: pd.DataFrame, synthetic: pd.DataFrame, families: Mapping[str, Sequence[str]]
) -> pd.Series:
    """Return each slope's gap over its real standard error, by kind, outcome and cause."""
    drifts = {}
    for outcome, causes in families.items():
        for kind in ['linear', 'logistic'][: 1 + (real[outcome].nunique() == 2)]:
            first, second = (
                regress(rows, outcome, causes, kind == 'logistic') for rows in (real, synthetic)
            )
            drifts[kind, outcome] = (second['slope'] - first['slope']).abs() / first['error']
    return pd.concat(drifts).dropna()
