"""Whether the synthetic table copies real rows, or real subjects."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu
from sklearn.neighbors import NearestNeighbors

from sdv_causal.metrics.comparison import HELD_OUT, Comparison
from sdv_causal.metrics.features import SEED, take_rows, to_matrices
from sdv_causal.metrics.memorisation import SYNTHETIC_ROWS, closer_share

ROWS, SUBJECTS = 'rows', 'subjects'
OTHERS = 'other real subjects'
MIN_SIGNAL = 3  # Standard errors, between a copy and new rows.
FOLDS = 10
SEARCHED_ROWS = 50_000
QUERY_ROWS = 1_000
DECIMALS = 5  # A search's distances carry rounding errors that would break ties.


class Closeness(NamedTuple):
    """How often the training side is the nearer one, which is half of the time for new rows."""

    compared: str
    against: str
    closer: float
    closer_if_copied: float
    score: float


def find_copying(tables: Comparison) -> pd.DataFrame:
    """Return the closeness of whole rows and, with subjects, of their fixed columns."""
    holdout, subjects = tables.frames[HELD_OUT], tables.subjects
    if subjects is None:
        every_row = np.arange(len(tables.real)), np.arange(len(holdout))
        return pd.DataFrame([_compare_rows(tables, holdout, *every_row)])

    # A held-out row of a subject that was trained on is no stranger.
    matched = tables.match_subjects(HELD_OUT)
    is_new = np.full(len(holdout), True) if matched is None else ~np.isin(matched[1], matched[0])
    if is_new.mean() < 0.5:  # The split was by row, and left only subjects with few rows unseen.
        is_new[:] = False
    strangers, codes = holdout[is_new], tables.subject_codes[HELD_OUT][is_new]
    rows = _compare_rows(tables, strangers, subjects.codes, codes) if is_new.any() else None
    if rows is None or np.isnan(rows.score):
        rows = _compare_with_others(ROWS, tables.real, tables.synthetic, subjects.codes)
    fixed = [name for name in subjects.fixed_columns if name in tables.columns]
    if not fixed:
        return pd.DataFrame([rows])

    train, synthetic = tables.real[fixed].iloc[subjects.first_rows], tables.synthetic[fixed]
    strangers = strangers[fixed][~pd.Index(codes).duplicated()]
    people = _compare_subjects(train, strangers, synthetic) if is_new.any() else None
    if people is None or np.isnan(people.score):
        people = _compare_with_others(SUBJECTS, train, synthetic, np.arange(len(train)))
    return pd.DataFrame([rows, people])


def _judge(
    compared: str, against: str, closer: float, if_copied: float, *counts: float
) -> Closeness:
    noise = 0.5 * np.sqrt(sum(1 / count for count in counts))
    score, floor = np.nan, 0.5 + MIN_SIGNAL * noise
    if if_copied >= floor:
        # A release that copies half of the people is no better than one that copies all.
        worst = max((0.5 + if_copied) / 2, floor) if compared == SUBJECTS else if_copied
        score = float(np.clip((worst - closer) / (worst - 0.5 - noise), 0, 1))
    return Closeness(compared, against, closer, if_copied, score)


def _compare_rows(
    tables: Comparison, holdout: pd.DataFrame, own_codes: np.ndarray, held_codes: np.ndarray
) -> Closeness:
    """Compare with as many training subjects as held-out ones, each with their rows."""
    count = min(len(pd.unique(own_codes)), len(pd.unique(held_codes)))
    train, held = (
        rows[np.isin(codes, take_rows(pd.Series(pd.unique(codes)), count))]
        for rows, codes in ((tables.real, own_codes), (holdout, held_codes))
    )
    closer = closer_share(train, held, tables.synthetic)
    # A copy shows only if its original is among the training rows that were compared.
    if_copied = 0.5 + 0.5 * min(len(train), len(held)) / len(tables.real)
    num_synthetic = min(len(tables.synthetic) * count / len(train), SYNTHETIC_ROWS)
    return _judge(ROWS, HELD_OUT, closer, if_copied, count, num_synthetic)


def _compare_subjects(
    train: pd.DataFrame, strangers: pd.DataFrame, synthetic: pd.DataFrame
) -> Closeness:
    """Tell training subjects from strangers by the distance to their nearest synthetic one."""
    release = take_rows(synthetic.drop_duplicates(), SEARCHED_ROWS)
    # Where subjects share their details, even a copy ties with strangers. So one is measured.
    copy = train.drop_duplicates()
    copy = copy.sample(min(len(copy), len(release)), random_state=SEED + 1)
    people = [take_rows(rows, SYNTHETIC_ROWS) for rows in (train, strangers)]
    real, *releases = to_matrices([pd.concat(people), release, copy])
    closer, if_copied = (
        _share_below(*np.split(_find_distances(real, points), [len(people[0])]))
        for points in releases
    )
    return _judge(SUBJECTS, HELD_OUT, closer, if_copied, *map(len, people))


def _compare_with_others(
    compared: str, train: pd.DataFrame, synthetic: pd.DataFrame, codes: np.ndarray
) -> Closeness:
    """With too few strangers at hand, let each fold of real subjects be strangers to the rest."""
    folds = take_rows(pd.Series(codes % FOLDS), SEARCHED_ROWS).to_numpy()
    if len(np.unique(folds)) < FOLDS:
        return Closeness(compared, OTHERS, np.nan, np.nan, np.nan)
    samples = [take_rows(train, SEARCHED_ROWS), take_rows(synthetic, QUERY_ROWS)]
    real, *queries = to_matrices(
        [*samples, train.sample(min(len(train), QUERY_ROWS), random_state=SEED + 1)]
    )
    shares = []
    for is_apart in folds == np.arange(FOLDS)[:, None]:
        apart, *distances = (
            _find_distances(points, real[~is_apart])
            for points in (real[is_apart][:QUERY_ROWS], *queries)
        )
        shares.append([_share_below(each, apart) for each in distances])
    closer, if_copied = np.mean(shares, axis=0)
    counts = codes.max() + 1, len(samples[1].drop_duplicates())
    return _judge(compared, OTHERS, float(closer), float(if_copied), *counts)


def _find_distances(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    search = NearestNeighbors(n_neighbors=1).fit(targets)
    return search.kneighbors(points)[0].ravel().round(DECIMALS)


def _share_below(first: np.ndarray, second: np.ndarray) -> float:
    """Return the chance that one of ``first`` is under one of ``second``. A tie counts half."""
    return float(
        1 - mannwhitneyu(first, second, method='asymptotic').statistic / len(first) / len(second)
    )
