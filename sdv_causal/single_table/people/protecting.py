"""Deciding, before SDV's transformers see a table, what of it the model may learn."""

import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy
from numbers import Integral
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from sdv.cag import FixedCombinations
from sdv.errors import SynthesizerInputError
from sdv.metadata import Metadata
from sdv.single_table.base import BaseSingleTableSynthesizer

from sdv_causal.encoding.people import People
from sdv_causal.errors import TooFewSubjectsError
from sdv_causal.graph.serialization import get_table_graph
from sdv_causal.privacy.combinations import keep_combinations
from sdv_causal.privacy.protection import (
    Protection,
    find_table_subjects,
    plan_protection,
    write_notice,
)
from sdv_causal.privacy.scrubbing import mark_as_pii, scrub_table
from sdv_causal.privacy.subjects import Subjects
from sdv_causal.single_table.processor import TableProcessor
from sdv_causal.single_table.table.constraints import constraint_columns
from sdv_causal.tables import TableMetadata, get_table_metadata, modelled_columns

SUBJECT = '__subject__'  # a column of the processed table, so that it follows the rows


class ProtectingSynthesizer(BaseSingleTableSynthesizer):
    """Holds ``subject_column`` and ``min_subjects``, and the processor that follows from them."""

    _data_processor: TableProcessor
    _people: People
    subject_column: Any
    min_subjects = 1  # in a file of format 1

    def __init__(
        self,
        metadata: Any,
        enforce_min_max_values: bool,
        enforce_rounding: bool,
        locales: Sequence[str],
        subject_column: Any,
        min_subjects: int,
    ) -> None:
        locales = locales if isinstance(locales, str) else list(locales)
        super().__init__(metadata, enforce_min_max_values, enforce_rounding, locales)
        if isinstance(min_subjects, bool) or not (
            isinstance(min_subjects, Integral) and min_subjects >= 1
        ):
            raise SynthesizerInputError(
                f'min_subjects is {min_subjects!r}; it must be an integer from 1 up.'
            )
        names = list(self._declared_table.get('columns', ()))
        if not (subject_column is None or subject_column is False or str(subject_column) in names):
            raise SynthesizerInputError(
                f'subject_column is {subject_column!r}; it must be one of the columns {names[:20]},'
                ' None to look for subjects, or False if the rows are independent.'
            )
        self.subject_column = subject_column
        self.min_subjects = min_subjects
        self._people = People()
        self._fitted_parts: dict[str, Any] = {}
        self._use_own_processor()

    @property
    def _processor_options(self) -> dict[str, Any]:
        names = 'enforce_rounding', 'enforce_min_max_values', 'locales'
        return {name: getattr(self, name) for name in names}

    def _use_own_processor(self, plan: Protection | None = None) -> None:
        table = self.metadata._convert_to_single_table()
        if plan is not None:
            table, marked = deepcopy(table), plan.mark(table.to_dict())
            table.columns, table.alternate_keys = marked['columns'], marked['alternate_keys']
        self._data_processor = TableProcessor(metadata=table, **self._processor_options)
        self._data_processor.protection = plan

    @property
    def _declared_table(self) -> TableMetadata:
        return get_table_metadata(self._original_metadata)

    @property
    def _table(self) -> TableMetadata:
        """The table's metadata, with the columns that the next fit makes up marked as such."""
        plan, table = self._data_processor.protection, self._declared_table
        return table if plan is None else plan.mark(table)

    @property
    def _protection(self) -> Protection | None:
        """The plan of the last fit or, before that, of the last table seen."""
        return self._fitted_parts.get('processor', self._data_processor).protection

    def _get_declared_graph(self) -> nx.DiGraph | None:
        return get_table_graph(self._declared_table)

    def _get_exempt_columns(self) -> list[str]:
        """Return the columns that keep every level, and are never made up."""
        return []

    def _get_needed_columns(self) -> set[str]:
        constrained = map(constraint_columns, self._reject_sampling_constraints)
        graph = self._get_declared_graph() or ()
        return {*graph, *self._get_exempt_columns()}.union(*constrained)

    def get_metadata(self, version: str = 'original') -> Metadata:
        """Return the metadata, ``'original'`` or as programmable constraints ``'modified'`` it.

        After a fit, made-up columns are marked as PII, and ranges and lists of levels are left out,
        since detection copies them from the rows.
        """
        metadata, plan = super().get_metadata(version), self._protection
        if plan is None or (self.min_subjects == 1 and not plan.subject_columns):
            return metadata
        table = scrub_table(get_table_metadata(metadata), plan, self.min_subjects)
        return Metadata.load_from_dict({'tables': {self._table_name: mark_as_pii(table, plan)}})

    def _protect(
        self, frame: pd.DataFrame, counts: Mapping[str, Mapping[Any, int]] | None = None
    ) -> Subjects | None:
        """Plan for a valid table, or a sample of one with these counts. Return its subjects."""
        table, least = self._declared_table, self.min_subjects
        needed, exempt = self._get_needed_columns(), self._get_exempt_columns()
        subjects = find_table_subjects(frame, table, self.subject_column, needed)
        try:
            plan = plan_protection(
                frame, table, subjects, least, needed, exempt, None if subjects else counts
            )
            for constraint in self._reject_sampling_constraints:
                if type(constraint) is FixedCombinations:
                    codes = None if subjects is None else subjects.codes
                    keep_combinations(plan, frame[constraint.column_names], codes, least)
        except TooFewSubjectsError as error:
            if subjects is not None and subjects.is_detected:
                error.add_note(f'{subjects.reason} If they are not, pass subject_column=False.')
            raise
        modelled = modelled_columns(plan.mark(table))
        plan.categorical = [
            name for name in frame.select_dtypes('category') if name not in modelled
        ]
        earlier = self._data_processor
        self._use_own_processor(plan)
        self._data_processor.inherit(earlier)
        return subjects

    def _announce(self, subjects: Subjects | None) -> None:
        plan = self._data_processor.protection
        if plan and (notice := write_notice(plan, subjects, self.min_subjects)):
            warnings.warn(notice, stacklevel=5)

    def _find_people(self, processed: pd.DataFrame) -> People:
        processor, exempt = self._data_processor, self._get_exempt_columns()
        plan = processor.protection or Protection()
        if not plan.subject_columns:
            return People(self.min_subjects, exempt=exempt)
        if SUBJECT not in processed:
            raise SynthesizerInputError(
                f'The processed table lacks the column {SUBJECT!r}, in which preprocess says whom'
                ' each row is about. Keep that column.'
            )
        fixed = [output for name in plan.fixed for output in processor.outputs(name)]
        return People(self.min_subjects, pd.factorize(processed[SUBJECT])[0], fixed, exempt)


def choose_one_row_each(codes: np.ndarray) -> np.ndarray:
    """Return a random row of each subject, for a test that takes rows to be independent."""
    order = np.random.default_rng(0).permutation(len(codes))
    return np.sort(order[np.unique(codes[order], return_index=True)[1]])
