"""Drawing any stretch of a numbered table, with no state carried from one stretch to the next."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from rdt.transformers import AnonymizedFaker, IndexGenerator, RegexGenerator

from sdv_causal.numerics.noise import make_generator
from sdv_causal.single_table.base import BaseCausalSynthesizer
from sdv_causal.single_table.causal_tgan import CausalTGANSynthesizer
from sdv_causal.single_table.partitioned import numbering
from sdv_causal.single_table.people.repeating import Order, sample_subjects
from sdv_causal.single_table.processor import GLOBAL_RANDOMNESS
from sdv_causal.single_table.table.constraints import describe_constraint
from sdv_causal.tables import get_keys


class PartitionSampler:
    """A fitted synthesizer and a question. Drawing disturbs it, so each stretch takes a copy.

    Args:
        synthesizer: A fitted synthesizer.
        end: One more than the greatest row number.
        seed: Chooses among the model's tables.
        max_tries: How often rows that break a constraint are drawn again.
        interventions: As for ``sample_interventions``, which also takes the ``options``.
    """

    def __init__(
        self,
        synthesizer: BaseCausalSynthesizer,
        end: int,
        seed: int,
        max_tries: int,
        interventions: Mapping[Any, Any] | None,
        **options: bool,
    ) -> None:
        synthesizer._validate_fit_before_sample()
        if interventions is not None and not isinstance(synthesizer, CausalTGANSynthesizer):
            raise TypeError(
                f'Interventions need a CausalTGANSynthesizer, not {type(synthesizer).__name__}.'
            )
        self._synthesizer: Any = synthesizer
        self._end, self._seed, self._max_tries = end, seed, max_tries
        self._interventions, self._options = interventions, options

    def get_levels(self) -> dict[Any, list[Any]]:
        """Return every level of each column that the model treats as a category."""
        pipeline, labels = self._synthesizer._pipeline, self._synthesizer._column_labels
        levels = pipeline.model.encoder.labels
        return {
            labels.get(name, name): levels[name]
            for name in pipeline.names
            if name in levels and pipeline.is_direct(name)
        }

    def draw(self, numbers: range, **options: bool) -> pd.DataFrame:
        """Return the rows with these numbers, which are also their index.

        ``options`` take the place of the sampler's own.
        """
        synthesizer = self._synthesizer
        pipeline = synthesizer._pipeline
        model = pipeline.model
        sequence = np.random.SeedSequence([model.seed, self._seed, numbers.start])
        generator = make_generator(model.device, model.seed, self._seed, 0, 2, offset=numbers.start)
        batches = []
        with GLOBAL_RANDOMNESS:
            self._reseed_transformers(sequence)
            question = None
            if self._interventions is not None:
                question = synthesizer._ask(self._interventions, (), **self._options | options)
            for part in synthesizer._batches(len(numbers)):
                size = len(numbers[part])
                order = Order(size, size, partial(self._make_up, numbers[part]))
                if question is None:
                    rows = sample_subjects(pipeline, order, self._max_tries, generator)[0].rows
                else:
                    rows = question.sample(order, generator)
                if len(rows) < size:
                    # A worker's warning would go unseen, and the table would be short of rows.
                    raise ValueError(
                        f'Only {len(rows):,} of {size:,} rows could be made to keep'
                        f' {" and ".join(map(describe_constraint, pipeline.constraints))}.'
                        ' Raise max_tries_per_batch to try for longer.'
                    )
                batches.append(rows)
        index = pd.RangeIndex(numbers.start, numbers.stop)
        return synthesizer._relabel(pd.concat(batches)).set_axis(index, copy=False)

    def _reseed_transformers(self, sequence: np.random.SeedSequence) -> None:
        processor = self._synthesizer._pipeline.processor
        processor.reset_sampling()
        transformers = processor._hyper_transformer._transformers_sequence
        by_column = sorted(transformers, key=lambda transformer: transformer.columns)
        streams = np.random.default_rng(sequence).spawn(len(by_column))
        for transformer, stream in zip(by_column, streams, strict=True):
            rule = getattr(transformer, 'cardinality_rule', None)
            if rule == 'scale':
                raise ValueError(
                    f"Column {transformer.columns[0]!r} has cardinality_rule='scale', which cannot"
                    " hold across partitions. Use 'unique', 'match' or None."
                )
            state = np.random.RandomState(stream.integers(2**32, size=4))
            transformer.set_random_state(state, 'reverse_transform')
            # Under 'match', every partition must make up the same set of values.
            if isinstance(transformer, AnonymizedFaker) and rule != 'match':
                transformer.faker.seed_instance(int(stream.integers(2**63)))

    def _make_up(self, numbers: range, sizes: np.ndarray) -> pd.DataFrame:
        """Return keys and PII. A subject's own are those of its first row."""
        pipeline = self._synthesizer._pipeline
        processor, names = pipeline.processor, pipeline.processor.made_up_names
        keys = get_keys(processor.metadata.to_dict())
        unique = {
            name: self._number(name, numbers)
            for name in names
            if name in keys or _is_unique(processor._transformer(name))
        }
        faked = self._fake([name for name in names if name not in unique], len(numbers))
        columns = {name: processor.cast(name, faked[name]) for name in faked}
        rows = pd.DataFrame({**columns, **unique}, index=pd.RangeIndex(len(numbers)))[names]
        leaders = (np.cumsum(sizes) - sizes).repeat(sizes)
        fixed = [name for name in names if name in pipeline.protection.fixed]
        return rows.assign(**{name: rows[name].array[leaders] for name in fixed})

    def _fake(self, names: list[str], num_rows: int) -> pd.DataFrame:
        transformer = self._synthesizer._pipeline.processor._hyper_transformer
        return transformer.create_anonymized_columns(num_rows, names)

    def _number(self, name: str, numbers: range) -> pd.Series:
        """Return the values of a column in which no two rows of the whole table may agree."""
        processor = self._synthesizer._pipeline.processor
        transformer, dtype = processor._transformer(name), processor._dtypes[name]
        # The table's last key rides along, so that every partition gets a dtype that holds it.
        wanted = np.append(np.arange(numbers.start, numbers.stop), self._end - 1)
        function = getattr(transformer, 'function_name', None)
        if isinstance(transformer, IndexGenerator):
            prefix, suffix = transformer.prefix or '', transformer.suffix or ''
            cells = prefix + pd.Series(wanted + transformer.starting_value).astype(str) + suffix
        elif isinstance(transformer, RegexGenerator) or function == 'bothify':
            alphabets = numbering.find_alphabets(name, _get_regex(transformer), self._end)
            cells = pd.Series(numbering.spell(wanted, alphabets))
        elif is_numeric_dtype(dtype):
            cells = pd.Series(wanted + getattr(transformer, 'function_kwargs', {}).get('min', 0))
        else:
            cells = self._fake([name], len(wanted))[name]
            if function != 'uuid4':  # these do not collide
                pairs = zip(cells, wanted.tolist(), strict=True)
                cells = pd.Series([numbering.stamp(str(c), n) for c, n in pairs]).mask(cells.isna())
        if is_numeric_dtype(dtype) and cells.dtype == object and cells.str.isdecimal().all():
            cells = pd.to_numeric(cells)
        return processor.cast(name, cells)[:-1]


def _is_unique(transformer: Any) -> bool:
    rule = getattr(transformer, 'cardinality_rule', None)
    return rule == 'unique' or isinstance(transformer, IndexGenerator)


def _get_regex(transformer: Any) -> str:
    if isinstance(transformer, RegexGenerator):
        return transformer.regex_format
    return numbering.template_to_regex(**{'text': '## ??', **transformer.function_kwargs})
