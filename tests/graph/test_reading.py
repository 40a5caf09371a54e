"""Every source of a graph gives the same DAG, or a message that names the cause."""

import contextlib
import csv
import io

import networkx as nx
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdv_causal.graph.drawing import draw_graph
from sdv_causal.graph.reading import MAX_TEXT_LENGTH, read_graph
from sdv_causal.graph.serialization import graph_from_dict, graph_to_dict
from sdv_causal.graph.validation import MAX_EDGES, MAX_NODES, CausalGraphError

EDGES = [('âge', 'daily dose'), ('âge', 'relapse'), ('daily dose', 'relapse')]
TEXTS = {
    'dot': """/* a -- comment */ strict digraph "trial" { rankdir=LR; node [shape=box]
        "âge" [label="Age in years"]; âge:s -> {"daily dose" relapse}
        subgraph cluster_0 { relapse -> "daily dose" [dir=back] } }""",
    'causal-learn dot': """digraph { 0 [label="âge"]; 1 [label="daily dose"]; 2 [label=relapse];
        edge [dir=both, arrowtail=none, arrowhead=normal]; 0 -> 1; 0 -> 2; 1 -> 2; }""",
    'dagitty.net': """dag {\nbb="0,0,1,1"\n"daily dose" [exposure,pos="-2.2,1.5"]
        relapse [outcome,pos="1.4,1.6"]\nâge [adjusted,pos="-0.3,-0.1"]
        "daily dose" -> relapse [pos="0.1,0.2"]\nâge -> "daily dose"\nâge -> relapse\n}""",
    'dagitty chain': 'dag { relapse <- âge -> "daily dose" -> relapse }',
    'markdown': '```dagitty\ndag { relapse <- âge -> "daily dose" -> relapse }\n```',
    'bare arrows': 'âge -> { "daily dose" relapse }\n"daily dose" -> relapse  # the effect',
    'tetrad': """Graph Nodes:\nâge;daily dose;relapse\n\nGraph Edges:\n1. âge --> daily dose dd nl
2. relapse <-- âge\n3. daily dose --> relapse [daily dose --> relapse]:0.9;\n
Graph Attributes:\nScore: -12.5\n\nGraph Node Attributes:\nScore: [âge: -1.0]""",
    'csv': 'parent,child\nâge,daily dose\nâge,relapse\ndaily dose,relapse',
    'csv without header': 'âge, daily dose\nâge, relapse\n\ndaily dose, relapse',
    'excel': 'sep=;\nTrial, v2;\n;\n To ;FROM\ndaily dose;âge\nrelapse;âge\nrelapse;daily dose\n;',
    'r': '"","from","to"\n"1","âge","daily dose"\n"2","âge","relapse"\n"3","daily dose","relapse"',
    'tabs': 'Source\tTarget\tWhy\nâge\tdaily dose\ta, b\nâge\trelapse\t\ndaily dose\trelapse\ta->b',
    'arrow cells': 'âge,->,daily dose\nrelapse,<-,âge\ndaily dose,->,relapse',
}
seeded = settings(derandomize=True, deadline=None, max_examples=25)


def marks(graph):
    return {(a, b) if known else frozenset((a, b)) for a, b, known in graph.edges(data='oriented')}


@pytest.mark.parametrize(
    'source',
    [
        EDGES,
        iter(EDGES),
        set(EDGES),
        nx.DiGraph(EDGES),
        nx.DiGraph(EDGES).edges(data=True),
        {'daily dose': 'âge', 'relapse': ['âge', 'daily dose'], 'âge': None},
        {'edges': [list(edge) for edge in EDGES]},
        pd.DataFrame(EDGES),
        pd.DataFrame(EDGES).to_numpy(),
        pd.DataFrame(EDGES, columns=['cause', 'effect'])[['effect', 'cause']],
        *TEXTS.values(),
    ],
    ids=lambda source: type(source).__name__,
)
def test_every_source_gives_the_same_graph(source):
    graph = read_graph(source)
    assert marks(graph) == set(EDGES) and len(graph) == 3


@pytest.mark.parametrize('name', TEXTS)
@pytest.mark.parametrize('newline', ['\r\n', '\r'])
def test_files_from_windows_and_old_macs(name, newline, tmp_path):
    path = tmp_path / 'my graph, v2.txt'
    path.write_text(f'\n{TEXTS[name]}\n\n', encoding='utf-8-sig', newline=newline)
    assert marks(read_graph(path)) == marks(read_graph(str(path))) == set(EDGES)


@pytest.mark.parametrize('name', ['dot', 'dagitty.net', 'tetrad', 'csv'])
def test_a_title_is_skipped(name):
    graph = read_graph(f'Our graph -- March\n\n{TEXTS[name]}')
    assert marks(graph) == set(EDGES) and len(graph) == 3


@pytest.mark.parametrize('encoding', ['utf-16', 'utf-16-le', 'cp1252'])
def test_another_encoding_is_named(encoding, tmp_path):
    (tmp_path / 'graph.csv').write_text(TEXTS['csv'], encoding=encoding)
    with pytest.raises(CausalGraphError, match='is not UTF-8 text. Save it so'):
        read_graph(tmp_path / 'graph.csv')


def test_integer_names_become_strings():
    for source in [(0, 1)], {1: 0}, pd.DataFrame([[0, 1]]), '0,1', 'digraph { 0 -> 1 }':
        assert list(read_graph(source).edges) == [('0', '1')]


def test_a_column_may_be_named_edges():
    assert list(read_graph({'edges': ['nodes']}).edges) == [('nodes', 'edges')]


@pytest.mark.parametrize(
    'source',
    [
        'pdag { a -- b; c -- b; d }',
        'graph { a -- b; c -- b; d }',
        'digraph { a -> b [dir=none]; c -> b [arrowhead=none]; d }',
        'Graph Nodes:\na,b,c,d\n\nGraph Edges:\n1. a --- b\n2. c --- b',
        'from,to,type\na,b,Undirected\nc,b,--\nd,,',
        {'nodes': ['d'], 'version': 1, 'edges': [], 'unoriented': [['a', 'b'], ['c', 'b']]},
        nx.Graph({'a': ['b'], 'c': ['b'], 'd': []}),
    ],
)
def test_undirected_edges_are_marked_and_make_no_collider(source):
    graph = read_graph(source)
    assert marks(graph) == {frozenset('ab'), frozenset('bc')}
    assert graph.in_degree('b') < 2 and 'd' in graph


def test_undirected_edges_never_close_a_cycle():
    assert read_graph('a -> b -> c -- a').has_edge('a', 'c')
    assert nx.is_directed_acyclic_graph(read_graph('a -- b -- c -- d -- a'))


@pytest.mark.parametrize(
    ('source', 'message'),
    [
        ('a -> b -> c -> a', 'has a cycle: a -> b -> c -> a. Remove or reverse'),
        ([('a', 'a')], 'has a cycle: a -> a'),
        ('dag { a <-> b }', 'a <-> b is bidirected: it stands for a latent common cause'),
        ('digraph { a -> b [dir=both] }', 'a <-> b is bidirected'),
        ('pag { a @-> b }', 'a @-> b may stand for a latent common cause'),
        ('Graph Nodes:\na;b\nGraph Edges:\n1. a o-o b', 'a o-o b may stand for a latent'),
        ('dag { u [latent,pos="1,2"] u -> a }', "'u' is latent"),
        ('digraph { u [observed="no"]; u -> a }', "'u' is latent"),
        ('Graph Nodes:\n(u);a\nGraph Edges:\n1. u --> a', "'u' is latent"),
        ('Graph Nodes:\na;b\nGraph Edges:\n1. a => b', "'1. a => b' of the Tetrad graph is not an"),
        ('Graph Nodes:\na;b\n', 'needs one "Graph Nodes:" section and one "Graph Edges:"'),
        ('digraph { a -> b -- c }', r'\[dir=none\]'),
        ('digraph { age -> hours-per-week }', "'hours-per-week' needs double quotes"),
        ('digraph {\na -> \n}', 'The DOT graph cannot be read'),
        ('digraph { a -> b }\ndigraph { b -> c }', 'holds 2 graphs'),
        ('dag {\na -> b\nb => c }', "Line 3 of the dagitty graph cannot be read: '=' is"),
        ('dag { a -> b', 'the text ends before'),
        ('daily dose -> relapse', "'daily dose' needs double quotes"),
        ('a,b,c\n0,1,0\n0,0,1', "Line 1 of the graph, 'a, b, c', is not a parent and a child"),
        ('from,to,oriented\na,b,maybe', "Line 2 has 'maybe' under 'oriented'"),
        ('from,to\na,b\n"c,d\ne,f', 'is not valid CSV'),
        ('parent,child\n', 'has no nodes and no edges'),
        ('absent.dot', "'absent.dot' cannot be opened: No such file"),
        (['ab'], "must be a \\(parent, child\\) pair, and 'ab' is not one"),
        ([('a', None)], 'must be a column name, and None is not one'),
        (3, 'not int'),
        ({'version': 3, 'edges': []}, 'version 3 of the format.*Upgrade'),
        ({'edges': [['a', 'b']], 'edge': []}, "The 'causal_graph' entry must look like"),
    ],
)
def test_bad_sources_are_named(source, message, capsys):
    with pytest.raises(CausalGraphError, match=message):
        read_graph(source)
    assert not capsys.readouterr().out


def test_limits():
    names = ' '.join(f'n{index}' for index in range(300))
    too_big = {
        'nodes, which is the limit': [((index, index + 1) for index in range(10 * MAX_NODES))],
        'edges, which is the limit': [
            f'dag {{ {{{names}}} -> {{{names.upper()}}} }}',
            'digraph {' + 'a -> b;' * (MAX_EDGES + 1) + '}',
        ],
        'characters long, which is the limit': ['a,b\n' * MAX_TEXT_LENGTH],
        'too long to read': ['digraph {{{{{' + 'a -> b;' * 10_000 + '}}}}}'],
        'nests braces': ['digraph ' + '{' * 50 + '}' * 50, 'dag ' + '{' * 50 + '}' * 50],
    }
    for message, sources in too_big.items():
        for source in sources:
            with pytest.raises(CausalGraphError, match=message):
                read_graph(source)


@st.composite
def dags(draw):
    word = st.text('abé日 _-.,;:"<>&\\{}#', min_size=1, max_size=6)
    names = draw(st.lists(word.map('x{}y'.format), min_size=2, max_size=6, unique=True))
    graph = nx.DiGraph()
    graph.add_nodes_from(names)
    for index, child in enumerate(names[1:], start=1):
        for parent in draw(st.lists(st.sampled_from(names[:index]), min_size=1, unique=True)):
            graph.add_edge(parent, child, oriented=draw(st.booleans()))
    return graph


@seeded
@given(dags())
def test_any_graph_survives_each_format(graph):
    def quote(name):
        return '"' + name.replace('\\', '\\\\').replace('"', '\\"') + '"'

    edges = list(graph.edges(data='oriented'))
    arrows = '\n'.join(f'{quote(a)} {"->" if known else "--"} {quote(b)}' for a, b, known in edges)
    table = io.StringIO()
    csv.writer(table, delimiter=';').writerows([('from', 'to', 'oriented'), *edges])
    for text in f'dag {{ {arrows} }}', table.getvalue(), draw_graph(graph).source:
        assert marks(read_graph(text)) == marks(graph)
    assert nx.utils.graphs_equal(graph_from_dict(graph_to_dict(graph)), graph)


@settings(seeded, max_examples=100)
@given(st.sampled_from(list(TEXTS.values())), st.integers(0, 200), st.integers(0, 9), st.text())
def test_damaged_text_gives_a_dag_or_our_own_error(text, start, length, insert):
    with contextlib.suppress(CausalGraphError):
        graph = read_graph(text[:start] + insert[:3] + text[start + length :])
        assert nx.is_directed_acyclic_graph(graph)
