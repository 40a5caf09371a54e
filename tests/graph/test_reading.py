"""Every source of a graph gives the same DAG, or a message that names the cause."""

from unicodedata import normalize

import networkx as nx
import pandas as pd
import pytest

from sdv_causal.errors import CausalGraphError
from sdv_causal.graph.reading import MAX_TEXT_LENGTH, read_graph
from sdv_causal.graph.validation import MAX_EDGES, MAX_NODES
from tests.graph.texts import EDGES, TEXTS, marks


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


@pytest.mark.parametrize('source', [EDGES, *TEXTS.values()], ids=['pairs', *TEXTS])
def test_accents_take_the_encoding_of_their_column(source):
    def encode(form, source):
        is_text = isinstance(source, str)
        return (
            normalize(form, source)
            if is_text
            else [tuple(encode(form, n) for n in e) for e in source]
        )

    for written, stored in ('NFD', 'NFC'), ('NFC', 'NFD'):
        edges = encode(stored, EDGES)
        assert marks(read_graph(encode(written, source), list(nx.DiGraph(edges)))) == set(edges)


def test_pgmpy_graphs():
    from pgmpy.base import ADMG, DAG, MAG, PDAG

    partial = PDAG(directed_ebunch=[('a', 'b')], undirected_ebunch=[('c', 'a')])
    assert marks(read_graph(partial)) == {('a', 'b'), frozenset('ac')}
    assert marks(read_graph(MAG([('a', 'b', '>', '-')]))) == {('b', 'a')}
    for source, message in [
        (DAG([('u', 'a')], latents={'u'}), "'u' is latent"),
        (ADMG(bidirected_ebunch=[('a', 'b')]), 'is bidirected'),
        (MAG([('a', 'b', '>', '>')]), 'is bidirected'),
    ]:
        with pytest.raises(CausalGraphError, match=message):
            read_graph(source)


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
        ('Graph Nodes:\na;b\nGraph Edges:\n1. a => b', "Line 4 of the graph: '1. a => b' is not"),
        ('Graph Nodes:\na;b\n', 'needs one "Graph Nodes:" section and one "Graph Edges:"'),
        ('digraph {\na -> \n}', "Line 3 of the graph: '}' is unexpected"),
        ('digraph { a -> b }\ndigraph { b -> c }', 'Line 2 of the graph.*keep one graph'),
        ('dag {\na -> b\nb => c }', "Line 3 of the graph: '>' is unexpected"),
        ('dag { a -> b', 'The text ends before'),
        ('daily dose -> relapse', "'daily dose' is one name, it needs double quotes"),
        ('a,b,c\n0,1,0\n0,0,1', "Line 1 of the graph: 'a, b, c' is not a parent and a child"),
        ('from,to,oriented\na,b,maybe', "Line 2 of the graph: 'oriented' is 'maybe'"),
        ('from,to\na,b\n"c,d\ne,f', 'is not valid CSV'),
        ('parent,child\n', 'has no nodes and no edges'),
        ('absent.dot', "'absent.dot' cannot be opened: No such file"),
        (['ab'], "must be a \\(parent, child\\) pair, and 'ab' is not one"),
        ([('a', None)], 'must be a column name, and None is not one'),
        (3, 'not int'),
        ({'version': 3, 'edges': []}, 'version 3 of the format.*Upgrade'),
        ({'edges': [['a', 'b']], 'edge': []}, "must look like.*so 'edge' is not known"),
        ({'edges': [['a', 'b']], 'added': [['b', 'c']]}, 'under "added" but not under "edges"'),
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
            f'digraph {{ subgraph s {{ {names} }} {"a -> subgraph s {}" * (MAX_EDGES // 100)} }}',
        ],
        'characters long, which is the limit': ['a,b\n' * MAX_TEXT_LENGTH],
        'nests braces': ['digraph ' + '{' * 50 + '}' * 50, 'dag ' + '{' * 50 + '}' * 50],
    }
    for message, sources in too_big.items():
        for source in sources:
            with pytest.raises(CausalGraphError, match=message):
                read_graph(source)
