"""One table of a database, without its foreign keys."""

from typing import Any

import numpy as np
import pandas as pd
from sdv.metadata import Metadata

from sdv_causal.errors import TooFewSubjectsError
from sdv_causal.graph.reach import Schema, list_parents
from sdv_causal.graph.serialization import METADATA_KEY
from sdv_causal.linked.codec import TableCodec
from sdv_causal.linked.source import Source
from sdv_causal.single_table.people.protecting import SUBJECT

OWNER = '__owner__'  # stands in for the foreign keys: it names each row's subject


class Member(TableCodec):
    """The codec of one table. The database's synthesizer fits and stores the mechanisms."""

    @classmethod
    def from_schema(cls, schema: Schema, name: str, **options: Any) -> 'Member':
        table, keys = schema['tables'][name], [key for key, _, _ in list_parents(schema, name)]
        columns = {column: each for column, each in table['columns'].items() if column not in keys}
        own = {key: table[key] for key in (METADATA_KEY, 'column_relationships') if key in table}
        own['columns'] = columns | {OWNER: {'sdtype': 'id'}}
        own['alternate_keys'] = [key for key in table.get('alternate_keys', ()) if key in columns]
        if table.get('primary_key') in columns:
            own['primary_key'] = table['primary_key']
        metadata = Metadata.load_from_dict({'tables': {name: own}})
        return cls(metadata, subject_column=OWNER, **options)

    def wrap(self, frame: pd.DataFrame, subjects: np.ndarray) -> dict[str, pd.DataFrame]:
        names = [name for name in self._declared_table['columns'] if name != OWNER]
        return {self._table_name: frame[names].assign(**{OWNER: subjects})}

    def learn(self, frame: pd.DataFrame, subjects: np.ndarray) -> Source:
        """Fit the transformers, and return the table as one without parents."""
        try:
            processed = self.preprocess(self.wrap(frame, subjects))
        except TooFewSubjectsError as error:
            raise TooFewSubjectsError(
                f'Table {self._table_name!r}: {error} If it is public, name it in lookup_tables.'
            ) from None
        self.fit_processed_data(processed)
        source = self._make_source(processed[self._table_name].drop(columns=SUBJECT), subjects)
        source.graph = self._get_declared_graph()
        return source

    def make_up(self, size: int) -> pd.DataFrame:
        processor = self._pipeline.processor
        return processor.make_up(size, [n for n in processor.made_up_names if n != OWNER])
