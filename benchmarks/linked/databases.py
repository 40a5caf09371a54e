"""Five real databases, each split by subject."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sdv.metadata import Metadata

Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Database:
    """``keys`` are the primary keys. A link is a child, its foreign key, and the parent."""

    subject: str
    child: str
    time: str
    keys: dict[str, str]
    links: list[tuple[str, str, str]]
    dates: tuple[str, ...] = ()
    lookups: tuple[str, ...] = ()

    @property
    def foreign_key(self) -> str:
        return next(k for c, k, p in self.links if (c, p) == (self.child, self.subject))


_BERKA = 'district', 'account', 'client', 'disp', 'card', 'loan', 'order', 'trans'
_BERKA_LINKS = {
    'district': ['account', 'client'],
    'account': ['disp', 'loan', 'order', 'trans'],
    'client': ['disp'],
    'disp': ['card'],
}
DATABASES = {
    'baseball': Database(
        'players',
        'fielding',
        'yearID',
        {'players': 'playerID'},
        [('fielding', 'playerID', 'players')],
    ),
    'cdnow': Database(
        'users',
        'purchases',
        'date',
        {'users': 'id'},
        [('purchases', 'users_id', 'users')],
        ('date',),
    ),
    'wagepan': Database(
        'persons', 'years', 'year', {'persons': 'nr'}, [('years', 'nr', 'persons')]
    ),
    'berka': Database(
        'account',
        'trans',
        'date',
        {name: f'{name}_id' for name in _BERKA},
        [(child, f'{name}_id', name) for name, found in _BERKA_LINKS.items() for child in found],
        ('date', 'issued'),
        ('district',),
    ),
    'nycflights13': Database(
        'planes',
        'flights',
        'time_hour',
        {'planes': 'tailnum', 'airlines': 'carrier', 'airports': 'faa'},
        [
            ('flights', 'tailnum', 'planes'),
            ('flights', 'carrier', 'airlines'),
            ('flights', 'origin', 'airports'),
            ('flights', 'dest', 'airports'),
        ],
        ('time_hour',),
        ('airlines', 'airports'),
    ),
}


def read(folder: Path, name: str) -> tuple[Tables, Tables | None]:
    """Return training tables and, for a database of two tables, held-out ones."""
    database, tables = DATABASES[name], {}
    for path in sorted((folder / name).glob('*.csv.gz')):
        frame = pd.read_csv(path)
        for column in frame.columns.intersection(database.dates):
            frame[column] = pd.to_datetime(frame[column]).dt.tz_localize(None)
        tables[path.name.removesuffix('.csv.gz')] = frame
    subject, child = database.subject, database.child
    if name == 'baseball':
        train, test = (
            {table: tables[f'{table}_{part}'] for table in (subject, child)}
            for part in ('train', 'test')
        )
        return train, test
    if len(tables) > 2:
        return tables, None
    is_held_out = np.random.default_rng(0).permutation(len(tables[subject])) % 3 == 0

    def take(flags: np.ndarray) -> Tables:
        keys = tables[subject][database.keys[subject]][flags]
        rows = tables[child][tables[child][database.foreign_key].isin(keys)]
        return {subject: tables[subject][flags], child: rows}

    return take(~is_held_out), take(is_held_out)


def describe(database: Database, tables: Tables) -> Metadata:
    """Text is a category and a number is numerical, but for a flag."""

    def sdtype(table: str, cells: pd.Series) -> str:
        is_foreign = any((table, cells.name) == link[:2] for link in database.links)
        if is_foreign or database.keys.get(table) == cells.name:
            return 'id'
        if cells.dtype.kind == 'M':
            return 'datetime'
        return 'numerical' if cells.dtype.kind in 'if' and cells.nunique() > 2 else 'categorical'

    entries = {
        name: {'columns': {column: {'sdtype': sdtype(name, frame[column])} for column in frame}}
        for name, frame in tables.items()
    }
    for name, key in database.keys.items():
        entries[name]['primary_key'] = key
    entries[database.child].update(sequence_key=database.foreign_key, sequence_index=database.time)
    relationships = [
        {
            'parent_table_name': parent,
            'parent_primary_key': database.keys[parent],
            'child_table_name': child,
            'child_foreign_key': key,
        }
        for child, key, parent in database.links
    ]
    return Metadata.load_from_dict({'tables': entries, 'relationships': relationships})
