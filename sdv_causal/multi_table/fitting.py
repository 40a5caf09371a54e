"""SDV's contract for describing, validating, fitting and saving a database."""

import io
import os
import warnings
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import torch
from sdv.errors import InvalidDataError, InvalidDataTypeError, SynthesizerInputError
from sdv.metadata import Metadata
from sdv.multi_table.base import BaseMultiTableSynthesizer

from sdv_causal.errors import ArchiveError, TooFewSubjectsError
from sdv_causal.graph.reach import Schema, split_lag, validate_reach
from sdv_causal.graph.serialization import get_table_graph
from sdv_causal.linked.codec import make_settings, require_built_in
from sdv_causal.linked.fitting import Trainer
from sdv_causal.linked.source import Source
from sdv_causal.linked.table import LINKED_PARTS, Table
from sdv_causal.multi_table import relations
from sdv_causal.multi_table.member import Member
from sdv_causal.multi_table.relations import Tables
from sdv_causal.privacy.scrubbing import scrub_table
from sdv_causal.scm.storage import from_plain, to_plain
from sdv_causal.storage.archive import pack, refusing_damage, replacing, unpack

_MIN_GROUPS = 4  # of min_subjects each, as for a single table
_FACTS = (
    *('_creation_date', '_fitted_date', '_fitted_sdv_version', '_fitted_sdv_enterprise_version'),
    *('_fitted', '_table_sizes', '_original_table_columns', '_subject_table'),
)


class DatabaseSynthesizer(BaseMultiTableSynthesizer):
    """Fits the tables, parents first. The subclass documents the arguments, and samples."""

    _table_synthesizers: dict[str, Member]
    _fitted: bool

    def __init__(
        self,
        metadata: Any,
        subject_table: str | None = None,
        lookup_tables: Sequence[str] = (),
        locales: Sequence[str] = ('en_US',),
        verbose: bool = False,
        *,
        enforce_min_max_values: bool = True,
        enforce_rounding: bool = True,
        complete_graph: bool = True,
        min_subjects: int = 5,
        epochs: int | None = None,
        max_training_time: float | None = None,
        random_state: int | None = None,
    ) -> None:
        if isinstance(lookup_tables, str):
            raise SynthesizerInputError(f'lookup_tables must be a list: [{lookup_tables!r}].')
        self.subject_table, self.lookup_tables = subject_table, list(lookup_tables)
        self.enforce_min_max_values = enforce_min_max_values
        self.enforce_rounding, self.complete_graph = enforce_rounding, complete_graph
        self.min_subjects, self.random_state = min_subjects, random_state
        self.epochs, self.max_training_time = epochs, max_training_time
        make_settings(epochs, max_training_time, verbose)
        super().__init__(metadata, locales if isinstance(locales, str) else list(locales))
        self.verbose = verbose
        self._tables: list[Table] = []
        self._lookups: dict[str, pd.DataFrame] = {}
        self._table_sizes: dict[str, int] = {}
        self._subject_table = subject_table

    @property
    def _schema(self) -> Schema:
        return self._original_metadata.to_dict()

    def _initialize_models(self) -> None:
        schema = self._schema
        relations.validate_roles(schema, self.subject_table, self.lookup_tables)
        names = 'enforce_min_max_values', 'enforce_rounding', 'locales', 'min_subjects'
        options = {name: getattr(self, name) for name in (*names, 'random_state')}
        for name in (name for name in schema['tables'] if name not in self.lookup_tables):
            if (graph := get_table_graph(schema['tables'][name])) is not None:
                validate_reach(graph, schema, name)
            self._table_synthesizers[name] = member = Member.from_schema(schema, name, **options)
            if member.random_state is not None:  # or tables would share their noise and their keys
                member.random_state = int(member.random_state) << 32 | zlib.crc32(name.encode())
        if not self._table_synthesizers:
            raise SynthesizerInputError('Every table is in lookup_tables. Leave one to synthesize.')

    def add_constraints(self, constraints: list[Any]) -> None:
        """Add built-in constraints from ``sdv.cag``, each with its ``table_name``."""
        for constraint in constraints:
            require_built_in(constraint)
        self._validate_single_table_constraints(constraints)
        for constraint in constraints:
            self._validate_table_name(constraint.table_name)
            self._table_synthesizers[constraint.table_name].add_constraints([constraint])

    def set_table_parameters(self, table_name: str, table_parameters: Any) -> None:
        """Tables have no parameters of their own."""
        raise SynthesizerInputError(
            'set_table_parameters is not supported. Pass enforce_min_max_values, enforce_rounding'
            ' or epochs to the constructor, for all tables.'
        )

    def _own_copy(self, data: Tables) -> dict[str, pd.DataFrame]:
        tables = self._schema['tables']
        if not isinstance(data, Mapping) or data.keys() != tables.keys():
            raise InvalidDataTypeError(f'The data must be a dict of the frames {list(tables)}.')
        own = {name: data[name].rename(columns=str).reset_index(drop=True) for name in tables}
        faults = [
            f'Table {name!r}: the columns {sorted(odd)} are not in both data and metadata.'
            for name in tables
            if (odd := set(own[name]) ^ set(tables[name]['columns']))
        ]
        if faults:
            raise InvalidDataError(faults)
        return own

    def validate(self, data: Tables) -> None:
        """Raise ``InvalidDataError`` unless the data fits the metadata and the constraints."""
        own = self._own_copy(data)
        relations.locate_parents(self._schema, own)
        for name, member in self._table_synthesizers.items():
            member.validate(member.wrap(own[name], np.arange(len(own[name]))))

    def auto_assign_transformers(self, data: Tables) -> None:
        """Choose each column's transformer, so that ``update_transformers`` can replace some."""
        own = self._own_copy(data)
        for name, member in self._table_synthesizers.items():
            member.auto_assign_transformers(member.wrap(own[name], np.arange(len(own[name]))))

    def preprocess(self, data: Tables) -> dict[str, pd.DataFrame]:
        """Return the tables as they are: ``fit_processed_data`` transforms them as it goes."""
        own = self._own_copy(data)
        self._original_table_columns = {
            name: {str(label): label for label in data[name] if not isinstance(label, str)}
            for name in own
        }
        return own

    def _augment_tables(self, data: Tables) -> list[Source]:
        schema, data = self._schema, self._own_copy(data)
        located = relations.locate_parents(schema, data)
        subject = self.subject_table
        subject = subject or relations.choose_subject_table(schema, data, self.lookup_tables)
        graph = relations.relate(schema)
        sources: dict[str, Source] = {}
        for name in (name for name in nx.topological_sort(graph) if name not in self.lookup_tables):
            if graph.out_degree(name):
                self._require_enough(name, len(data[name]))
        for name in (name for name in nx.topological_sort(graph) if name not in self.lookup_tables):
            links = relations.make_links(schema, name, data, subject, self.lookup_tables)
            main = next((link for link in links if link.role == 'main'), None)
            subjects, time = np.arange(len(data[name])), None
            if main:
                rows = located[name][main.key]
                time = relations.choose_time(schema, name, data[name], rows)
                if name != self.subject_table:
                    above = sources[main.parent].subjects[rows]
                    subjects = pd.factorize(np.where(rows < 0, -1 - subjects, above))[0]
            sources[name] = source = self._table_synthesizers[name].learn(data[name], subjects)
            source.links, source.rows, source.time = links, located[name], time
            source.is_sequence = bool(time or schema['tables'][name].get('sequence_key'))
            # A count that is drawn beforehand could not respond to the rows that it counts.
            source.is_open = source.is_sequence and source.graph is not None
            source.shares_subjects = name != self.subject_table
            _require_order(source)
        self._subject_table = subject
        if subject and not self.subject_table and self.min_subjects > 1:
            warnings.warn(
                f'The subject table is {subject!r}, the largest that has children. A value is kept'
                f' only if {self.min_subjects} of its rows hold it, under as many parents if it has'
                ' any. Pass subject_table to choose.',
                stacklevel=4,
            )
        self._lookups = {name: data[name].copy() for name in self.lookup_tables}
        self._table_sizes = {name: len(frame) for name, frame in data.items()}
        return list(sources.values())

    def _require_enough(self, name: str, size: int) -> None:
        if self.min_subjects > 1 and size < _MIN_GROUPS * self.min_subjects:
            raise TooFewSubjectsError(
                f'Table {name!r} has {size} rows, too few to protect or to learn: that takes'
                f' {_MIN_GROUPS * self.min_subjects}. If it is public, keep it as it is with'
                f' lookup_tables=[{name!r}].'
            )

    def _model_tables(self, sources: list[Source]) -> None:
        settings = make_settings(self.epochs, self.max_training_time, self.verbose)
        lookups = relations.read_lookups(self._schema, self._lookups)
        seed = self._table_synthesizers[sources[0].name]._model.seed
        trainer = Trainer(lookups, settings, self.min_subjects, self.complete_graph, seed)
        self._tables = trainer.fit(sources)

    def export(self, filepath: str | os.PathLike[str]) -> None:
        """Write a zip of JSON and arrays, which ``sdv_causal.load`` reads without running code."""
        archive, foreign = pack(self._describe())
        if foreign:
            raise ArchiveError(
                f'export writes no code, so it cannot hold a {type(foreign[0]).__name__}. Fit a'
                ' synthesizer without it, or call save, which writes a pickle.'
            )
        self._validate_fit_before_save()
        with replacing(filepath) as draft:
            draft.write_bytes(archive)

    def save(self, filepath: str | os.PathLike[str]) -> None:
        """Save for ``sdv.utils.load_synthesizer``: a pickle around the archive of ``export``."""
        with replacing(filepath) as draft:
            super().save(draft)

    def _describe(self) -> dict[str, Any]:
        schema, members = self._schema, self._table_synthesizers
        tables = {
            name: scrub_table(table, members[name]._protection, self.min_subjects)
            for name, table in schema['tables'].items()
            if name in members
        }
        return {
            'class': 'CausalMultiTableSynthesizer',
            'arguments': self.get_parameters(),
            'facts': {name.lstrip('_'): getattr(self, name) for name in _FACTS},
            'metadata': {**schema, 'tables': schema['tables'] | tables},
            'members': {name: member._describe() for name, member in members.items()},
            'lookups': {
                name: [[column, cells.dtype, cells.tolist()] for column, cells in frame.items()]
                for name, frame in self._lookups.items()
            },
            'tables': to_plain(self._tables, LINKED_PARTS),
        }

    def _restore(self, content: dict[str, Any]) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter('ignore')  # the user saw them when it was first made
            metadata = Metadata.load_from_dict(content['metadata'])
            DatabaseSynthesizer.__init__(self, metadata, **content['arguments'])
        self.__dict__.update({name: content['facts'][name.lstrip('_')] for name in _FACTS})
        for name, member in self._table_synthesizers.items():
            member._restore(content['members'][name])
        self._lookups = {
            name: pd.DataFrame(
                {key: pd.Series(cells, dtype=dtype) for key, dtype, cells in columns}
            )
            for name, columns in content['lookups'].items()
        }
        self._tables = from_plain(content['tables'], torch.device('cpu'), LINKED_PARTS)

    def __getstate__(self) -> dict[str, Any]:
        return dict(zip(('archive', 'foreign'), pack(self._describe()), strict=True))

    def __setstate__(self, state: dict[str, Any]) -> None:
        content = unpack(io.BytesIO(state['archive']), state['foreign'])
        with refusing_damage():
            self._restore(content)


def _require_order(source: Source) -> None:
    for node in () if source.is_sequence else source.graph or ():
        if split_lag(node, source.cells)[1]:
            raise SynthesizerInputError(
                f'The causal graph names {node!r}, but table {source.name!r} is not a sequence. It'
                ' needs a foreign key as its sequence key: call metadata.set_sequence_key.'
            )
