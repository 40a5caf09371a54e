"""The graph in SDV's metadata."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sdv.cag import Inequality
from sdv.metadata import Metadata
from sdv.metadata.errors import InvalidMetadataError
from sdv.single_table import GaussianCopulaSynthesizer

from sdv_causal.errors import CausalGraphError

GRAPH = 'dag { age -> dose -> relapse; age -- relapse; site }'
ENTRY = {
    'version': 1,
    'nodes': ['age', 'dose', 'relapse', 'site'],
    'edges': [['age', 'dose'], ['age', 'relapse'], ['dose', 'relapse']],
    'unoriented': [['age', 'relapse']],
}
needs_graphviz = pytest.mark.skipif(not shutil.which('dot'), reason='Graphviz is not installed')


def describe(*numbers, **others):
    columns = dict.fromkeys(numbers, 'numerical') | others
    return {'columns': {name: {'sdtype': sdtype} for name, sdtype in columns.items()}}


@pytest.fixture
def metadata():
    table = describe('age', 'dose', 'relapse', 'site', id='id', contact='email')
    return Metadata.load_from_dict({'tables': {'patients': table | {'primary_key': 'id'}}})


def get_entry(metadata):
    return metadata.to_dict()['tables']['patients'].get('causal_graph')


def test_the_graph_survives_json_and_copies(metadata, tmp_path):
    metadata.set_causal_graph(GRAPH)
    metadata.save_to_json(tmp_path / 'metadata.json')
    loaded = Metadata.load_from_json(tmp_path / 'metadata.json')
    for each in loaded, metadata.copy(), metadata.get_table_metadata():
        assert get_entry(each) == ENTRY
        assert each.get_causal_graph().edges['age', 'relapse'] == {'oriented': False}


def test_another_synthesizer_accepts_and_keeps_the_graph(metadata):
    metadata.set_causal_graph(GRAPH)
    table = pd.DataFrame(np.random.default_rng(0).random((30, 4)), columns=ENTRY['nodes'])
    table = table.assign(age=table['age'] + 1, id=range(30), contact='a@example.com')
    synthesizer = GaussianCopulaSynthesizer(metadata, default_distribution='norm')
    synthesizer.add_constraints([Inequality('dose', 'age')])
    synthesizer.fit({'patients': table})
    assert len(synthesizer.sample(5)['patients']) == 5
    assert get_entry(synthesizer.get_metadata()) == ENTRY
    assert get_entry(synthesizer.get_metadata('modified')) == ENTRY


def test_removing_the_graph_leaves_plain_metadata(metadata):
    plain = metadata.to_dict()
    metadata.set_causal_graph(GRAPH)
    metadata.get_causal_graph().clear()
    assert get_entry(metadata) == ENTRY
    metadata.remove_causal_graph()
    assert metadata.get_causal_graph() is None and metadata.to_dict() == plain


def test_each_table_has_its_own_graph():
    metadata = Metadata.load_from_dict({'tables': {'a': describe('x', 'y'), 'b': describe('z')}})
    with pytest.raises(ValueError, match='table_name'):
        metadata.set_causal_graph([('x', 'y')])
    metadata.set_causal_graph([('x', 'y')], table_name='a')
    assert metadata.get_causal_graph('a').has_edge('x', 'y')
    assert metadata.get_causal_graph('b') is None


@pytest.mark.parametrize(
    ('node', 'message'),
    [
        ('Dosage', "'Dosage' is not a column of the table. The nearest column name is 'dose'."),
        ('ＡＧＥ', "nearest column name is 'age'. It differs only in letter case or Unicode form"),
        ('id', "'id' is not modelled: it is a key.*remove_primary_key.*update_column"),
        ('contact', "'contact' is not modelled: it is PII.*update_column\\('contact'"),
    ],
)
def test_an_unusable_node_is_named_and_the_old_graph_stays(metadata, node, message):
    metadata.set_causal_graph(GRAPH)
    with pytest.raises(CausalGraphError, match=message):
        metadata.set_causal_graph([(node, 'relapse')])
    assert get_entry(metadata) == ENTRY


def test_a_stale_graph_is_named(metadata):
    metadata.set_causal_graph(GRAPH)
    metadata.remove_column('dose')
    with pytest.raises(CausalGraphError, match="(?s)'dose' is not a column.*remove_column.*stale"):
        metadata.validate()


@pytest.mark.parametrize(
    ('change', 'message'),
    [
        ({'edges': [['age', 'dose'], ['dose', 'age']]}, 'has a cycle: age -> dose -> age'),
        ({'nodes': ['contact']}, "'contact' is not modelled"),
        ({'unorientated': []}, "'unorientated' is not known"),
    ],
)
def test_validate_catches_an_edited_graph(metadata, change, message):
    metadata.set_causal_graph(GRAPH)
    metadata.validate()
    entries = metadata.to_dict()
    entries['tables']['patients']['causal_graph'] |= change
    with pytest.raises(InvalidMetadataError, match=f'(?s)Table: patients.*{message}'):
        Metadata.load_from_dict(entries).validate()


def test_a_decomposed_accent_finds_its_column():
    metadata = Metadata.load_from_dict({'tables': {'table': describe('âge', 'dose')}})
    metadata.set_causal_graph('a\u0302ge -> dose')
    assert list(metadata.get_causal_graph().edges) == [('âge', 'dose')]


def test_an_unoriented_edge_is_drawn_differently(metadata):
    with pytest.raises(CausalGraphError, match='has no causal graph'):
        metadata.visualize_causal_graph()
    metadata.set_causal_graph(GRAPH)
    assert metadata.visualize_causal_graph().source.count('dir=none style=dashed') == 1
    with pytest.raises(ValueError, match="cannot be saved as 'graph.docx'"):
        metadata.visualize_causal_graph(output_filepath='graph.docx')


@needs_graphviz
def test_names_are_drawn_as_they_are_spelled(tmp_path):
    names = ['<b>pay</b>', 'a:b', r'x\N\n', 'say "hi"', 'R&amp;D', 'node', '{a|b}', 'end\\', '年齢']
    metadata = Metadata.load_from_dict({'tables': {'table': describe(*names)}})
    metadata.set_causal_graph(zip(names, names[1:], strict=False))
    metadata.visualize_causal_graph(output_filepath=tmp_path / 'graph.svg')
    drawn = ElementTree.parse(tmp_path / 'graph.svg').iterfind('.//{*}text')
    assert sorted(text.text for text in drawn) == sorted(names)
