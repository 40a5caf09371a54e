"""How well synthetic subjects pass for real ones, and whether they copy any."""

import numpy as np
import pandas as pd
from sdmetrics.reports import DiagnosticReport, QualityReport
from sdv.metadata import Metadata
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import NearestNeighbors

from benchmarks.linked.databases import Database, Tables

_MAX_ROWS = 10_000


def to_features(frame: pd.DataFrame) -> pd.DataFrame:
    dates = frame.select_dtypes('datetime')
    return frame.assign(**{name: cells.astype('int64') / 1e9 for name, cells in dates.items()})


def get_rows(database: Database, tables: Tables) -> pd.DataFrame:
    return to_features(tables[database.child].drop(columns=database.foreign_key))


def summarise(database: Database, tables: Tables) -> pd.DataFrame:
    """Return a row per parent: its columns, and its children's count, means, spreads and levels."""
    rows = get_rows(database, tables)
    groups = rows.groupby(tables[database.child][database.foreign_key].to_numpy())
    numbers = list(rows.select_dtypes('number'))
    parts = [
        groups.size().rename('count'),
        groups[numbers].mean().add_suffix(' mean'),
        groups[numbers].std().add_suffix(' sd'),
        groups[[name for name in rows if name not in numbers]].nunique().add_suffix(' levels'),
    ]
    parents = to_features(tables[database.subject]).set_index(database.keys[database.subject])
    return parents.join(pd.concat(parts, axis=1)).fillna({'count': 0})


def _stack(*frames: pd.DataFrame) -> pd.DataFrame:
    size = min(_MAX_ROWS, *map(len, frames))
    return pd.concat([frame.sample(size, random_state=0) for frame in frames], ignore_index=True)


def detect(test: pd.DataFrame, synthetic: pd.DataFrame) -> float:
    both = _stack(test, synthetic)
    both = both.astype(dict.fromkeys(both.select_dtypes(object), 'category'))
    labels = np.arange(len(both)) * 2 // len(both)
    trees = HistGradientBoostingClassifier(random_state=0)
    return float(cross_val_score(trees, both, labels, cv=3, scoring='roc_auc').mean())


def closer(train: pd.DataFrame, test: pd.DataFrame, synthetic: pd.DataFrame) -> float:
    every = _stack(train, test, synthetic)
    numbers = every.select_dtypes('number')
    every[list(numbers)] = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    *real, drawn = np.split(pd.get_dummies(every).to_numpy(float), 3)
    own, other = (NearestNeighbors(n_neighbors=1).fit(each).kneighbors(drawn)[0] for each in real)
    return float(np.where(np.isclose(own, other), 0.5, own < other).mean())


def score_subjects(
    database: Database, train: Tables, test: Tables, synthetic: Tables
) -> dict[str, float]:
    subjects = [summarise(database, tables) for tables in (train, test, synthetic)]
    return {
        'subject detect': detect(*subjects[1:]),
        'row detect': detect(get_rows(database, test), get_rows(database, synthetic)),
        'closer': closer(*subjects),
    }


def score_reports(metadata: Metadata, train: Tables, synthetic: Tables) -> dict[str, float]:
    diagnostic, quality = DiagnosticReport(), QualityReport()
    quality.real_correlation_threshold = quality.real_association_threshold = 0
    for report in diagnostic, quality:
        report.generate(train, synthetic, metadata.to_dict(), verbose=False)
    scores = quality.get_properties().set_index('Property')['Score']
    return {'diagnostic': diagnostic.get_score(), **scores[['Cardinality', 'Intertable Trends']]}
