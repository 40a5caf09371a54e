"""Which rows are independent: clusters, subjects, and rows that merely copy another."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sdv_causal.balancing.inputs import coding
from sdv_causal.balancing.inputs.request import Request
from sdv_causal.encoding.levels import MIN_LEVEL_ROWS

MIN_ARM_CLUSTERS = 3
_MIN_COPIED_SHARE = 0.1
_MIN_PATTERNS = 20


@dataclass
class Clusters:
    """Each row's independent unit, what the units are in words, and any column that names them."""

    codes: np.ndarray
    noun: str = ''
    column: str | None = None
    notice: str = ''  # why, if the user did not ask for them


def find_clusters(
    frame: pd.DataFrame, request: Request, subjects: np.ndarray | None, covariates: list[str]
) -> Clusters:
    """Return the named clusters, or else the ``subjects``, or else the groups of copied rows."""
    if (name := request.get_name('cluster_column')) is not None:
        coding.require_complete(frame[name], f'Cluster column {name!r}')
        return Clusters(pd.factorize(frame[name])[0], f'clusters of {name}', name)
    single = Clusters(np.arange(len(frame)))
    if request.cluster_column is False or request.subject_column is False:
        return single
    if subjects is not None:
        return Clusters(subjects, 'subjects', request.get_name('subject_column'))
    if (outcome := request.get_name('outcome_column')) is None:
        return single
    causes = frame[[str(request.treatment_column), *covariates]]
    if (codes := _find_copies(causes, frame[outcome])) is None:
        return single
    notice = (
        f'The {len(frame):,} rows are copies of {codes.max() + 1:,}, far beyond chance. Intervals'
        ' count each set of copies once. Pass subject_column=False if the rows are independent.'
    )
    return Clusters(codes, 'sets of identical rows', None, notice)


def _find_copies(causes: pd.DataFrame, outcome: pd.Series) -> np.ndarray | None:
    """Tell copies from strangers who share a few discrete values, and so differ in the rest."""
    left = pd.factorize(pd.util.hash_pandas_object(causes, index=False))[0]
    right = pd.factorize(outcome, use_na_sentinel=False)[0]
    patterns = pd.factorize(left * len(right) + right)[0]
    sizes = np.bincount(patterns)
    if len(sizes) > (1 - _MIN_COPIED_SHARE) * len(patterns) or len(sizes) < _MIN_PATTERNS:
        return None
    if (times := np.gcd.reduce(sizes)) > 1:  # The whole table is there several times.
        turns = pd.Series(patterns).groupby(patterns).cumcount().to_numpy() // times
        return pd.factorize(patterns * len(turns) + turns)[0]
    for keys, labels in (left, right), (right, left):
        mixed, expected = _count_mixed(keys, labels)
        if expected >= _MIN_PATTERNS and mixed < expected / 4:
            return patterns
    return None


def _count_mixed(keys: np.ndarray, labels: np.ndarray) -> tuple[int, float]:
    """Count the keys whose rows differ in their label, and how many chance would give."""
    pairs = np.unique(keys * (labels.max() + 1) + labels)
    mixed = int((np.bincount(pairs // (labels.max() + 1)) > 1).sum())
    sizes, num_keys = np.unique(np.bincount(keys), return_counts=True)
    counts, num_labels = np.unique(np.bincount(labels), return_counts=True)
    alike = (counts / len(labels)) ** sizes[:, None] @ num_labels
    return mixed, float(num_keys @ (1 - alike))


def is_assigned_by(column: pd.Series, arms: np.ndarray) -> bool:
    """Return whether whole levels of a column, and several for each arm, share their treatment."""
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    sizes = np.bincount(codes)
    if (sizes > 1).sum() < 2 * MIN_ARM_CLUSTERS:
        return False
    mixed, expected = _count_mixed(codes, arms)
    table = np.stack([np.bincount(codes, arms == arm) for arm in np.unique(arms)])
    whole = table * ((table == sizes) & (sizes > 1))
    is_grouped = (whole > 0).sum(axis=1) >= MIN_ARM_CLUSTERS
    is_grouped &= whole.sum(axis=1) >= table.sum(axis=1) / 2
    return bool(mixed <= expected / 10 and expected > 5 and is_grouped.sum() >= 2)


def can_adjust_for(column: pd.Series, arms: np.ndarray) -> bool:
    """Return whether a column of labels has levels within which the arms can be compared."""
    counts = column.value_counts()
    is_common = counts[counts >= MIN_LEVEL_ROWS].sum() >= counts.sum() / 2 > 0
    return bool(is_common) and not is_assigned_by(column, arms)


def refuse_hidden_clusters(frame: pd.DataFrame, arms: np.ndarray, clusters: Clusters) -> None:
    """Raise if the treatment went to whole groups that are larger than the known units."""
    firsts = np.unique(clusters.codes, return_index=True)[1]
    units = frame.iloc[firsts]
    found = [name for name, cells in units.items() if is_assigned_by(cells, arms[firsts])]
    if found:
        name = max(found, key=lambda name: (units[name].nunique(), units[name].dtype.kind != 'f'))
        raise ValueError(
            f'The treatment is constant within the {units[name].nunique():,} levels of {name!r},'
            f' far beyond chance. If it was assigned to whole groups, pass'
            f' cluster_column={name!r}, or intervals would be too narrow. If the column is a result'
            ' of the treatment, leave it out of covariate_columns and pass cluster_column=False. If'
            ' it is the rule that decided the treatment, the arms do not overlap at all.'
        )


def validate_clusters(clusters: Clusters, arms: np.ndarray, names: list[str]) -> None:
    """Raise unless each arm is in clusters enough to show how much they vary."""
    for arm, name in enumerate(names):
        if (count := len(np.unique(clusters.codes[arms == arm]))) < MIN_ARM_CLUSTERS:
            raise ValueError(
                f'The rows with {name} lie in only {count} {clusters.noun}, which cannot show how'
                f' much these vary. Each arm needs {MIN_ARM_CLUSTERS}.'
            )
