from sdv.metadata import Metadata

from sdv_causal import CausalSequenceSynthesizer


def describe_columns(frame, ids):
    def sdtype(name):
        kinds = {'M': 'datetime', 'f': 'numerical', 'i': 'numerical'}
        return 'id' if name in ids else kinds.get(frame[name].dtype.kind, 'categorical')

    return {name: {'sdtype': sdtype(name)} for name in frame}


def fit_sequences(frame, index=None, context=None, graph=None, constraints=(), **options):
    table = {'columns': describe_columns(frame, ['id']), 'sequence_key': 'id'}
    metadata = Metadata.load_from_dict({'tables': {'rows': table | {'sequence_index': index}}})
    if graph:
        metadata.set_causal_graph(graph)
    synthesizer = CausalSequenceSynthesizer(
        metadata, context_columns=context, random_state=0, **options
    )
    synthesizer.add_constraints(list(constraints))
    synthesizer.fit({'rows': frame})
    return synthesizer


def describe_database(tables, links):
    """A column named 'id' is a primary key. A link is a child, its foreign key, and the parent."""
    entries = {
        name: {
            'columns': describe_columns(frame, ['id', *(k for c, k, _ in links if c == name)]),
            'primary_key': 'id' if 'id' in frame else None,
        }
        for name, frame in tables.items()
    }
    names = 'child_table_name', 'child_foreign_key', 'parent_table_name', 'parent_primary_key'
    relationships = [dict(zip(names, (*link, 'id'), strict=True)) for link in links]
    return Metadata.load_from_dict({'tables': entries, 'relationships': relationships})
