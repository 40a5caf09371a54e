"""Real and synthetic rows, read into one form that every metric can rely on."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import networkx as nx
import numpy as np
import pandas as pd

from sdv_causal.graph.serialization import get_table_graph
from sdv_causal.graph.validation import validate_graph
from sdv_causal.privacy.subjects import Subjects, find_subjects
from sdv_causal.tables import (
    Data,
    TableMetadata,
    add_keys,
    find_identifiers,
    get_frame,
    get_table_metadata,
    infer_table_metadata,
    modelled_columns,
    to_numbers,
)

REAL, SYNTHETIC, HELD_OUT = 'real', 'synthetic', 'held-out'
MIN_SUBJECTS = 5
TEXT_LEVELS = 50
TEXT_SHARE = 0.9  # Of a column's values. If so many are rare, it holds names or notes.
TELLING_SHARE = 0.9  # Of the real subjects, for columns that tell them apart.


@dataclass(frozen=True, eq=False)
class Comparison:
    """The modelled columns of the tables to compare, without keys or PII.

    Numbers and dates are floats. Any other column is a ``Categorical`` with the same levels in
    every table, written as text, the commonest first. A missing value is NaN.

    Attributes:
        given: Each table as it was given, by its role.
        subjects: Who the real rows are about, or None if each stands alone.
        min_subjects: A value that fewer subjects hold is rare.
    """

    real: pd.DataFrame
    synthetic: pd.DataFrame
    holdout: pd.DataFrame | None
    metadata: TableMetadata
    given: dict[str, pd.DataFrame]
    subjects: Subjects | None
    min_subjects: int

    @classmethod
    def read(
        cls,
        real_data: Data,
        synthetic_data: Data,
        metadata: Any = None,
        table_name: str | None = None,
        *,
        holdout_data: Data | None = None,
        categories: Collection[str] = (),
        subject_column: str | Literal[False] | None = None,
        min_subjects: int = MIN_SUBJECTS,
        options: Mapping[str, Any] | None = None,
    ) -> 'Comparison':
        """Read the caller's tables. Columns in ``categories`` are such whatever their sdtype.

        An id that the graph or a metric's ``options`` name is compared like any other category.
        """
        given = {REAL: real_data, SYNTHETIC: synthetic_data, HELD_OUT: holdout_data}
        frames = {
            role: get_frame(data, table_name).rename(columns=str, copy=False)
            for role, data in given.items()
            if data is not None
        }
        if metadata is None:
            table = infer_table_metadata(frames[REAL])
        else:
            table = get_table_metadata(metadata, table_name)
        needed = [*(get_table_graph(table) or ()), *categories, *_list_named(options or {})]
        _check_frame(frames[REAL], (), REAL)
        subjects = find_subjects(frames[REAL], table, subject_column)
        table = add_keys(table, find_identifiers(frames[REAL], table, needed))
        table = add_keys(table, _find_labels(frames[REAL], table, subjects, needed))
        kinds = modelled_columns(table) | dict.fromkeys(categories, 'category')
        if not kinds:
            raise ValueError('There is nothing to compare: every column is a key or PII.')
        for role, frame in frames.items():
            _check_frame(frame, kinds, role)

        columns: dict[str, list[Any]] = {}
        for name, kind in kinds.items():
            versions = [frame[name] for frame in frames.values()]
            if kind == 'number':
                columns[name] = [to_numbers(each, table['columns'][name]) for each in versions]
            else:
                columns[name] = share_levels(versions)
        real, synthetic, *holdout = (
            pd.DataFrame({name: versions[index] for name, versions in columns.items()})
            for index in range(len(frames))
        )
        return cls(
            real, synthetic, holdout[0] if holdout else None, table, frames, subjects, min_subjects
        )

    @property
    def frames(self) -> dict[str, pd.DataFrame]:
        """Each table by its role."""
        return dict(zip(self.given, (self.real, self.synthetic, self.holdout), strict=False))

    @cached_property
    def subject_codes(self) -> dict[str, np.ndarray]:
        """A number for each row's subject, in each table. Only a table's own are comparable."""
        codes = {role: np.arange(len(rows)) for role, rows in self.frames.items()}
        if self.subjects is not None:
            for role in codes.keys() - {REAL}:
                if (matched := self.match_subjects(role)) is not None:
                    codes[role] = matched[1]
            codes[REAL] = self.subjects.codes
        return codes

    def match_subjects(self, role: str) -> list[np.ndarray] | None:
        """Number the subjects of the real table and of another alike, by their fixed columns.

        Returns None if the other table lacks the columns that tell the real subjects apart.
        """
        assert self.subjects is not None
        real, other = self.given[REAL], self.given[role]
        parts = {
            name: np.concatenate(
                [self.real[name], self.frames[role][name]]
                if name in self.real and not is_category(self.real[name])
                else [each.codes for each in share_levels([real[name], other[name]])]
            )
            for name in self.subjects.fixed_columns
            if name in other
        }
        if not parts:
            return None
        codes = pd.DataFrame(parts).groupby(list(parts), dropna=False).ngroup().to_numpy()
        own, others = np.split(codes, [len(real)])
        is_whole = set(self.subjects.columns) <= set(parts)
        is_telling = len(np.unique(own)) >= TELLING_SHARE * self.subjects.count
        return [own, others] if is_whole or is_telling else None

    def count_subjects(self, role: str) -> int:
        """Return the number of subjects in a table."""
        return len(pd.unique(self.subject_codes[role]))

    def get_independent_rows(self, role: str) -> pd.DataFrame:
        """Return a random row of each subject, for tests that take rows to be independent."""
        rows, codes = self.frames[role], self.subject_codes[role]
        if self.subjects is None:
            return rows
        order = np.random.default_rng(0).permutation(len(rows))
        return rows.iloc[order[np.unique(codes[order], return_index=True)[1]]]

    @cached_property
    def skipped_columns(self) -> list[str]:
        """The columns that are constant or empty in the real rows."""
        return [name for name in self.real if self.real[name].nunique(dropna=False) < 2]

    @property
    def columns(self) -> list[str]:
        """The columns that can be scored."""
        return [name for name in self.real if name not in self.skipped_columns]

    @property
    def dates(self) -> list[str]:
        """The date columns that can be scored."""
        described = self.metadata['columns']
        numbers = (name for name in self.columns if not is_category(self.real[name]))
        return [name for name in numbers if described[name]['sdtype'] == 'datetime']

    @property
    def plain_metadata(self) -> TableMetadata:
        """Metadata that describes these frames, for code that reads a table with its metadata."""
        return infer_table_metadata(self.real)

    @cached_property
    def graph(self) -> nx.DiGraph | None:
        """The metadata's causal graph."""
        graph = get_table_graph(self.metadata)
        if graph is not None:
            validate_graph(graph, self.metadata)
        return graph

    def check_column(self, name: object, argument: str) -> str:
        """Return the name of the modelled column that an argument points to."""
        if str(name) not in self.real:
            raise ValueError(
                f'`{argument}` must name a column that is neither a key nor PII, not {name!r}. '
                f'Choose from {list(self.real)}.'
            )
        return str(name)


def is_category(column: pd.Series) -> bool:
    """Tell a ``Comparison``'s categories from its numbers."""
    return isinstance(column.dtype, pd.CategoricalDtype)


def level_text(level: object) -> str:
    """Write a level so that 1, 1.0 and '1' agree: a missing value or a CSV file changes dtypes."""
    if isinstance(level, float | np.floating) and level.is_integer():
        return str(int(level))
    return str(level)


def count_holders(values: pd.Series | np.ndarray, subjects: np.ndarray) -> pd.Series:
    """Return how many subjects hold each value that is not missing."""
    codes, distinct = pd.factorize(values)
    pairs = pd.unique((subjects * len(distinct) + codes)[codes >= 0])
    return pd.Series(np.bincount(pairs % max(len(distinct), 1)), pd.Index(np.asarray(distinct)))


def _list_named(options: Mapping[str, Any]) -> list[str]:
    arguments = 'target', 'treatment_column', 'outcome_column', 'covariate_columns'
    return [str(name) for key in arguments if key in options for name in np.ravel(options[key])]


def _find_labels(
    real: pd.DataFrame, table: TableMetadata, subjects: Subjects | None, needed: Collection[str]
) -> list[str]:
    """Return the subject's id and the columns of names or notes. A safe release makes them up."""
    labels = list(subjects.columns) if subjects and len(subjects.columns) == 1 else []
    codes = np.arange(len(real)) if subjects is None else subjects.codes
    for name, kind in modelled_columns(table).items():
        if kind == 'category' and name in real and real[name].nunique() >= TEXT_LEVELS:
            counts = count_holders(real[name], codes)
            if counts[counts < MIN_SUBJECTS].sum() >= TEXT_SHARE * counts.sum():
                labels.append(name)
    return [name for name in labels if name not in needed]


def _check_frame(frame: pd.DataFrame, names: Collection[str], role: str) -> None:
    if absent := [name for name in names if name not in frame]:
        more = f' and {len(absent) - 10} more' if len(absent) > 10 else ''
        raise ValueError(f'The {role} data lacks the columns {absent[:10]}{more}. Add them to it.')
    if repeated := list(frame.columns[frame.columns.duplicated()]):
        raise ValueError(f'The {role} data has several columns named {repeated}. Rename them.')
    if len(frame) == 0:
        raise ValueError(f'The {role} data has no rows. Pass at least one.')


def share_levels(versions: list[pd.Series]) -> list[pd.Categorical]:
    """Return one column of several tables with the same levels, the commonest first."""
    codes, values = pd.factorize(np.concatenate([each.to_numpy(object) for each in versions]))
    texts, text_of_value = np.unique([level_text(value) for value in values], return_inverse=True)
    # Code -1, a missing value, picks the -1 appended to each lookup table.
    codes = np.append(text_of_value, -1)[codes]
    # All the tables count. An order set by the real rows alone would give those rows away.
    order = np.argsort(-np.bincount(codes + 1, minlength=len(texts) + 1)[1:], kind='stable')
    ranks = np.append(np.argsort(order), -1)[codes]
    parts = np.split(ranks, np.cumsum([len(each) for each in versions[:-1]]))
    dtype = pd.CategoricalDtype(pd.Index(texts[order], dtype=object))
    return [pd.Categorical.from_codes(part, dtype=dtype) for part in parts]
