"""A table's processor as plain data, and back."""

import inspect
from dataclasses import asdict
from typing import Any

import pandas as pd
from rdt.transformers import AnonymizedFaker, IndexGenerator, RegexGenerator
from sdv.metadata._single_table import _SingleTableMetadata

from sdv_causal.privacy.protection import Protection
from sdv_causal.privacy.scrubbing import scrub_table
from sdv_causal.single_table.processor import TableProcessor
from sdv_causal.single_table.transformers import NumberEncoder, TimestampEncoder, is_custom

_COUNTS = ('data_length', '_data_cardinality', '_data_cardinality_scale')
# Beside its constructor's arguments, these are all that is kept of a transformer.
_LEARNT: dict[type, tuple[str, ...]] = {
    NumberEncoder: ('_decimals',),
    TimestampEncoder: ('_is_text', '_is_day', '_zone', '_tick', '_style'),
    AnonymizedFaker: ('random_seed', '_faker_random_seed', '_nan_frequency', *_COUNTS),
    RegexGenerator: ('random_seed', *_COUNTS),
    IndexGenerator: (),
}
_CLASSES = {each.__name__: each for each in _LEARNT}


def describe_processor(processor: TableProcessor, min_subjects: int) -> dict[str, Any]:
    """Return a processor in any state. A custom transformer stays the object that it is."""
    whole, plan = processor._hyper_transformer, processor.protection
    assigned = whole.field_transformers
    distinct = {id(each): each for each in [*assigned.values(), *whole._transformers_sequence]}
    place = {key: index for index, key in enumerate(distinct)}
    return {
        'table': scrub_table(processor.metadata.to_dict(), plan, min_subjects),
        'protection': plan and asdict(plan),
        'dtypes': processor.get_scrubbed_dtypes(min_subjects),
        'sdtypes': dict(sorted(whole.field_sdtypes.items())),
        'transformers': [_describe_transformer(each) for each in distinct.values()],
        'assigned': {field: place[id(each)] for field, each in assigned.items()},
        'steps': [place[id(each)] for each in whole._transformers_sequence],
        'outputs': whole.outputs if processor.fitted else None,
        'is_stale': whole._modified_config,
        'formatters': {
            name: formatter
            for name, formatter in processor.formatters.items()
            if is_custom(assigned.get(name))
        },
        'history': {
            name: sizes
            for name, sizes in processor.history.items()
            if not is_custom(assigned.get(name, object))
        },
    }


def build_processor(entry: dict[str, Any], **options: Any) -> TableProcessor:
    """Undo ``describe_processor``. The ``options`` are the constructor's."""
    table = _SingleTableMetadata.load_from_dict(entry['table'])
    processor = TableProcessor(metadata=table, **options)
    processor.protection = entry['protection'] and Protection(**entry['protection'])
    if entry['dtypes'] is not None:
        processor._dtypes = pd.Series(entry['dtypes'], dtype=object)
    transformers = [_build_transformer(each) for each in entry['transformers']]
    assigned = {field: transformers[index] for field, index in entry['assigned'].items()}
    processor.assign(entry['sdtypes'], assigned)
    if entry['outputs'] is not None:
        steps = [transformers[index] for index in entry['steps']]
        processor._hyper_transformer.resume(steps, entry['outputs'], entry['is_stale'])
        processor.formatters, processor.fitted = entry['formatters'], True
        processor.history, processor.is_behind = entry['history'], True
    return processor


def _describe_transformer(transformer: Any) -> Any:
    if transformer is None or is_custom(transformer):
        return transformer
    kind = type(transformer)
    learnt = _LEARNT[kind] if transformer.columns else ()
    return {
        'class': kind.__name__,
        'arguments': {name: getattr(transformer, name) for name in _list_arguments(kind)},
        'column': transformer.columns and transformer.columns[0],
        'learnt': {name: getattr(transformer, name) for name in learnt},
    }


def _list_arguments(kind: type) -> list[str]:
    return list(inspect.signature(kind).parameters)


def _build_transformer(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    kind = _CLASSES[entry['class']]
    if str(entry['arguments'].get('function_name')).startswith('_'):
        raise ValueError("it names one of Faker's private functions")
    transformer = kind(**entry['arguments'])
    if (name := entry['column']) is not None:
        transformer.fit(pd.DataFrame({name: [None]}), name)
        for attribute in _LEARNT[kind]:
            setattr(transformer, attribute, entry['learnt'][attribute])
        transformer.reset_randomization()
    return transformer
