"""Exporting, saving and loading a synthesizer."""

import inspect
import io
import os
import warnings
from typing import Any, ClassVar

import torch
from sdv.metadata import Metadata

import sdv_causal
from sdv_causal.errors import ArchiveError
from sdv_causal.privacy.scrubbing import scrub_table
from sdv_causal.scm.model import choose_device
from sdv_causal.scm.storage import MODEL_PARTS, Parts, from_plain, to_plain
from sdv_causal.single_table.fitting import FittingSynthesizer
from sdv_causal.single_table.processor import TableProcessor
from sdv_causal.single_table.saving.constraints import (
    build_constraint,
    describe_checked,
    scrub_constraint,
)
from sdv_causal.single_table.saving.migration import upgrade_state
from sdv_causal.single_table.saving.processors import (
    build_processor,
    describe_processor,
)
from sdv_causal.single_table.table.constraints import describe_constraint
from sdv_causal.storage.archive import pack, refusing_damage, replacing, unpack
from sdv_causal.tables import get_table_metadata

_CLASS_NAMES = (
    'CausalTGANSynthesizer',
    'CGANBalancer',
    'CausalSequenceSynthesizer',
    'CausalMultiTableSynthesizer',
)
_FACTS = (
    *('_creation_date', '_fitted_date', '_fitted_sdv_version', '_fitted_sdv_enterprise_version'),
    *('_fitted', '_column_labels', '_rewritten', '_is_from_format_1'),
)


class StoringSynthesizer(FittingSynthesizer):
    """A file holds the constructor's arguments, the attributes in ``_stored``, and the pipeline."""

    _stored: ClassVar[tuple[str, ...]] = ('_model',)
    _stored_parts: ClassVar[Parts] = MODEL_PARTS
    _is_from_format_1 = False

    def export(self, filepath: str | os.PathLike[str]) -> None:
        """Write a zip of JSON and arrays, which ``sdv_causal.load`` reads without running code.

        A failure leaves an earlier file as it was.

        Raises:
            ArchiveError: If there is a custom transformer or a programmable constraint.
        """
        archive, foreign = pack(self._describe())
        if foreign:
            raise ArchiveError(
                f'export writes no code, so it cannot hold {self._name_foreign(foreign[0])}. Fit a'
                ' synthesizer without it, or call save, which writes a pickle. What such an object'
                ' keeps of the training rows is not checked.'
            )
        self._validate_fit_before_save()
        if self._is_from_format_1 and self.min_subjects == 1:
            warnings.warn(
                'This synthesizer comes from an earlier release, which withheld nothing, so it has'
                " min_subjects=1: the file and its samples can hold one person's values. Before you"
                ' share either, refit with a new synthesizer.',
                stacklevel=2,
            )
        with replacing(filepath) as draft:
            draft.write_bytes(archive)

    def save(self, filepath: str | os.PathLike[str]) -> None:
        """Save for ``sdv.utils.load_synthesizer``: a pickle around the archive of ``export``.

        A failure leaves an earlier file as it was.
        """
        with replacing(filepath) as draft:
            super().save(draft)

    def _name_foreign(self, item: Any) -> str:
        for (
            field,
            transformer,
        ) in self._data_processor._hyper_transformer.field_transformers.items():
            if item is transformer:
                return f'the custom transformer of column {field!r}'
        if hasattr(item, 'get_constraint_dict'):
            return f'{describe_constraint(item)}, which is programmable'
        return f'a value of the type {type(item).__name__}'

    @classmethod
    def _get_own_class(cls) -> type['StoringSynthesizer']:
        """Return this class or, if it is a user's, the one of ours that it extends."""
        return next(each for each in cls.__mro__ if each.__module__.startswith('sdv_causal.'))

    def _describe_arguments(self) -> dict[str, Any]:
        _, *names = inspect.signature(self._get_own_class()).parameters
        return {name: getattr(self, name) for name in names}

    def _construct(self, metadata: Metadata, arguments: dict[str, Any]) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter('ignore')  # the user saw them when it was first made
            self._get_own_class().__init__(self, metadata, **arguments)

    def _describe(self) -> dict[str, Any]:
        plan, least = self._protection, self.min_subjects

        def describe_table(metadata: Metadata) -> dict[str, Any]:
            return scrub_table(get_table_metadata(metadata), plan, least)

        def describe_constraints(checked: list[Any], rewriting: list[Any]) -> dict[str, Any]:
            return {
                'checked': [describe_checked(each, plan, least) for each in checked],
                'rewriting': [scrub_constraint(each, plan, least) for each in rewriting],
            }

        fitted = self._fitted_parts and {
            'processor': None
            if self._fitted_parts['processor'] is self._data_processor
            else describe_processor(self._fitted_parts['processor'], least),
            'rewritten': self._fitted_parts['rewritten'],
            **describe_constraints(self._fitted_parts['checked'], self._fitted_parts['rewriting']),
        }
        rewriting = self._chained_constraints
        return {
            'class': self._get_own_class().__name__,
            'arguments': self._describe_arguments(),
            'facts': {name.lstrip('_'): getattr(self, name) for name in _FACTS},
            'table_name': self._table_name,
            'table': describe_table(self._original_metadata),
            'modified_table': describe_table(self.metadata) if rewriting else None,
            **describe_constraints(self._reject_sampling_constraints, rewriting),
            'processor': describe_processor(self._data_processor, least),
            'fitted': fitted,
            'stored': to_plain([getattr(self, name) for name in self._stored], self._stored_parts),
        }

    def _restore(self, content: dict[str, Any]) -> None:
        def read_table(table: dict[str, Any]) -> Metadata:
            return Metadata.load_from_dict({'tables': {content['table_name']: table}})

        def build_constraints(entries: list[Any], processor: TableProcessor) -> list[Any]:
            return [build_constraint(each, self._original_metadata, processor) for each in entries]

        self._construct(read_table(content['table']), content['arguments'])
        self.__dict__.update({name: content['facts'][name.lstrip('_')] for name in _FACTS})
        if content['modified_table']:
            self.metadata = read_table(content['modified_table'])
        processor = build_processor(content['processor'], **self._processor_options)
        self._data_processor = processor
        if fitted := content['fitted']:
            if fitted['processor']:
                processor = build_processor(fitted['processor'], **self._processor_options)
            self._fitted_parts = {
                'processor': processor,
                'names': list(content['table']['columns']),
                'rewriting': fitted['rewriting'],
                'checked': build_constraints(fitted['checked'], processor),
                'rewritten': fitted['rewritten'],
            }
        self._chained_constraints = content['rewriting']
        self._reject_sampling_constraints = build_constraints(content['checked'], processor)
        stored = from_plain(content['stored'], self._device, self._stored_parts)
        self.__dict__.update(zip(self._stored, stored, strict=True))

    @property
    def _device(self) -> torch.device:
        return choose_device(self.enable_gpu)

    def __getstate__(self) -> dict[str, Any]:
        """Beside the archive go the objects that it cannot hold, and the user's own attributes."""
        archive, foreign = pack(content := self._describe())
        blank = object.__new__(type(self))
        table = {'tables': {self._table_name: content['table']}}
        blank._construct(Metadata.load_from_dict(table), content['arguments'])
        ours = {*vars(blank), *self._stored, *_FACTS}
        attributes = {name: value for name, value in self.__dict__.items() if name not in ours}
        return {'archive': archive, 'foreign': foreign, 'attributes': attributes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if 'archive' not in state:
            self._migrate(state)
            return
        content = unpack(io.BytesIO(state['archive']), state['foreign'])
        with refusing_damage():
            self._restore(content)
        self.__dict__.update(state['attributes'])

    def _migrate(self, state: dict[str, Any]) -> None:
        """Take over the attributes that format 1 pickled. Those added since have their defaults."""
        _, *names = inspect.signature(self._get_own_class()).parameters
        given = {name: state[name] for name in names if name in state and name != 'causal_graph'}
        described = state['_original_metadata'].copy()
        if state.get('causal_graph') is not None:  # a file that may be gone, in place of a graph
            described.remove_causal_graph()
        self._construct(described, given)
        self.__dict__.update(upgrade_state(state))
        if '_parts' in state:
            stored = from_plain(self.__dict__.pop('_parts'), self._device, self._stored_parts)
            self.__dict__.update(zip(self._stored, stored, strict=True))
        elif state['_model'] is not None:
            self._model = from_plain(state['_model'], self._device)


def load(filepath: str | os.PathLike[str]) -> Any:
    """Return the synthesizer or balancer that ``export`` wrote. No pickle is involved.

    Raises:
        ArchiveError: If the file is damaged, too large, of a newer format, or a pickle.
    """
    with open(filepath, 'rb') as file:
        content = unpack(file)
    with refusing_damage():
        if content['class'] not in _CLASS_NAMES:
            raise ArchiveError(
                f'This file holds a {content["class"]}, which this release of sdv_causal does not'
                ' have. Upgrade sdv_causal.'
            )
        synthesizer = object.__new__(getattr(sdv_causal, content['class']))
        synthesizer._restore(content)
    return synthesizer
