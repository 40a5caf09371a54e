"""Two measures made with scikit-learn's default boosted trees."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from sdv_causal.metrics.comparison import is_category
from sdv_causal.metrics.features import MAX_LEVELS, SEED, take_rows

DETECTION_ROWS = 10_000
DETECTION_FOLDS = 3


def detection_auc(
    real: pd.DataFrame, synthetic: pd.DataFrame, subjects: list[np.ndarray] | None = None
) -> float:
    """Return the 3-fold ROC AUC of telling real rows from as many synthetic ones. 0.5 is ideal.

    Args:
        real: A ``Comparison``'s real rows or, better, its held-out rows. Up to 10,000 are used.
        synthetic: Its synthetic rows.
        subjects: The subject of each row of the two. A fold then holds whole subjects, so that the
            trees cannot win by knowing them again.
    """
    num_rows = min(len(real), len(synthetic), DETECTION_ROWS)
    rows = pd.concat([take_rows(real, num_rows), take_rows(synthetic, num_rows)])
    labels = np.repeat([0, 1], num_rows)
    # A second shuffle from the same seed would undo the first, and cut a sorted table into blocks.
    folds = np.tile(np.arange(num_rows) * DETECTION_FOLDS // num_rows, 2)
    if subjects is not None:
        shuffled = (take_rows(pd.Series(codes), num_rows) for codes in subjects)
        folds = np.concatenate([pd.factorize(codes)[0] for codes in shuffled]) % DETECTION_FOLDS
    if len(np.unique(2 * folds + labels)) < 2 * DETECTION_FOLDS:
        return np.nan
    scores = [
        _fit_and_score(rows[~is_test], labels[~is_test], rows[is_test], labels[is_test])
        for is_test in folds == np.arange(DETECTION_FOLDS)[:, None]
    ]
    return float(np.mean(scores))


def prediction_auc(train: pd.DataFrame, test: pd.DataFrame, target: str) -> float:
    """Return the ROC AUC on ``test`` of trees that learn a two-level ``target`` from ``train``."""
    train_labels, test_labels = (rows[target].array.codes == 0 for rows in (train, test))
    return _fit_and_score(
        train.drop(columns=target), train_labels, test.drop(columns=target), test_labels
    )


def _fit_and_score(
    train: pd.DataFrame, train_labels: np.ndarray, test: pd.DataFrame, test_labels: np.ndarray
) -> float:
    # The trees take at most 255 levels. A wider category goes in as its levels' frequency ranks.
    is_native = [
        is_category(column) and len(column.cat.categories) <= MAX_LEVELS
        for _, column in train.items()
    ]
    model = HistGradientBoostingClassifier(categorical_features=is_native, random_state=SEED)
    model.fit(_to_array(train), train_labels)
    return float(roc_auc_score(test_labels, model.decision_function(_to_array(test))))


def _to_array(frame: pd.DataFrame) -> np.ndarray:
    columns = [
        column.array.codes + 0.0 if is_category(column) else column for _, column in frame.items()
    ]
    array = np.column_stack(columns)
    # The trees cannot bin a column with no value at all.
    array[:, np.isnan(array).all(axis=0)] = 0
    return array
