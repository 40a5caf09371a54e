"""Each token of a graph is used, is known decoration, or causes an error that gives its line."""

import contextlib
import csv
import io
import json
import random
import re
import shutil
import time

import graphviz
import networkx as nx
import pytest

from sdv_causal.errors import CausalGraphError
from sdv_causal.graph.drawing import draw_graph
from sdv_causal.graph.reading import read_graph
from sdv_causal.graph.serialization import graph_to_dict
from tests.graph.texts import TEXTS, marks

COLUMNS = ['a', 'b', 'c', 'd', 'source', 'target']
TETRAD = 'Graph Nodes:\na;b;c\n\nGraph Edges:\n'


@pytest.mark.parametrize(
    ('text', 'edges'),
    [
        ('a -> b, c', 'a>b a>c'),
        ('a -> b,\nc', 'a>b a>c'),
        ('a, b -> c', 'a>c b>c'),
        ('a -> b, b -> c, d -> c', 'a>b b>c d>c'),
        ('a -> b,\nc -> d', 'a>b c>d'),
        ('a → b ← c', 'a>b c>b'),
        ('dag { a -> b, c }', 'a>b a>c'),
        ('dag { node -> edge; graph }', 'node>edge'),
        ('digraph { a, b -> c }', 'a>c b>c'),
        ('digraph { a -> b, c -> d }', 'a>b a>c b>d c>d'),
        ('digraph { a -> hours-per-week -- c }', 'a>hours-per-week c=hours-per-week'),
        ('a -> b [dir=back]', 'b>a'),
        ('a -> b [dir=none]', 'a=b'),
        ('digraph { a -> b [oriented=False] }', 'a=b'),
        ('digraph { a -> b; b -> c [style=invis] }', 'a>b'),
        ('digraph { a -> b; { edge [style="dashed,invis"]; b -> c } a -> d }', 'a>b a>d'),
        ('digraph { subgraph s { a b } c -> subgraph s {} }', 'c>a c>b'),
        ('/*\ndigraph { b -> a }\n*/\ndigraph { a -> b }', 'a>b'),
        ('a,b\nsource,target\nb,target', 'a>b source>target b>target'),
        ('parent,child\nsource,target', 'source>target'),
        ('Study,March\nparent,child\na,b\nParent,Child\nb,c', 'a>b b>c'),
        ('from,to,directed\na,b,false', 'a=b'),
        ('from,to,oriented\na,b,no\nb,c,no\nc,a,no', 'a=b b=c a=c'),
        (',from,to,weight\n0,a,b,0.3\n1,b,c,2', 'a>b b>c'),
        ('"","from","to"\n"1","a","b"\n"2","b","a"', 'a=b'),
        ('[a][b|a][c|a:b]', 'a>b a>c b>c'),
        ('[["a", "b"], ["b", "c", {"oriented": false}]]', 'a>b b=c'),
        (f'{TETRAD}1. a --> b --> c', 'a>b b>c'),
    ],
)
def test_every_token_is_used(text, edges):
    expected = {
        tuple(edge.split('>')) if '>' in edge else frozenset(edge.split('='))
        for edge in edges.split()
    }
    assert marks(read_graph(text, COLUMNS)) == expected


@pytest.mark.parametrize(
    ('text', 'line', 'cause'),
    [
        ('a -> b, c -> d', 1, 'can be read in two ways'),
        ('a -> b\nc -> daily dose -> d', 2, 'needs double quotes'),
        ('a -> b\nd = c', 2, 'is not an edge'),
        ('a -> b:c', 1, 'colon needs double quotes'),
        ('a -> b#1', 1, "'#' is unexpected"),
        ('a -> b\nb — c', 2, "'—' is unexpected"),
        ('a -> b\nb o-> c', 2, 'may stand for a latent common cause'),
        ('a -> b [c]', 1, r'mark \[c\] is not known'),
        ('a -> b [latent]', 1, 'is on an edge'),
        ('a -> {}', 1, 'empty braces'),
        ('c -> d\ndag { a -> b }', 1, 'outside the list of edges'),
        ('Title\nc -- d\ndigraph { a -> b }', 2, 'outside the list of edges'),
        ('dag { a -> b }\nc -> d', 2, "'c' is unexpected"),
        ('dag { c [selected] a -> c b -> c }', 1, "rows were selected on 'c'"),
        ('digraph {\na -> b [arrowhead=odot] }', 2, 'a --o b may stand'),
        ('digraph { a -> b [arrowtail=odot, arrowhead=normal] }', 1, 'a o-> b may stand'),
        ('digraph { a -> b [dir=backward] }', 1, 'is not an arrow of DOT'),
        ('digraph { a -> b [type=bidirected] }', 1, 'is bidirected'),
        ('digraph { a; node [observed=no]\nb -> a }', 2, "'b' is latent"),
        ('digraph { 0 [label=a]\n1 [label=a]; 2 [label=b]; 0 -> 2 }', 2, "share the label 'a'"),
        ('parent,child\na,b,c', 2, "'c' is in a cell that has no header"),
        ('from,to,keep\na,b,yes\nb,c,no', 3, 'may mean that there is no edge'),
        ('from,to,type\na,b,forbidden', 2, 'is not a type of edge'),
        ('from,to,to\na,b,c', 1, "has 'to' twice"),
        ('from,to,note\na,b,"two\nlines"\n,,c', 4, 'lacks a parent or a child'),
        ('source,target\na,b', 1, 'may be a header or an edge'),
        ('c -> d\nfrom,to\na,b', 1, 'outside the list of edges'),
        ('[a][b|a]\n[c|a:]', 2, 'does not begin as'),
        ('[["a", "b"],\n["b" "c"]]', 2, 'not valid JSON'),
        (f'{TETRAD}1. a --> b c', 5, "'b c' is not listed"),
        (f'{TETRAD}1. a --> b\nDoubtful:\n2. b --- c', 7, 'outside the list of edges'),
    ],
)
def test_what_cannot_be_used_is_refused_with_its_line(text, line, cause):
    with pytest.raises(CausalGraphError, match=f'^Line {line} of the graph: .*{cause}'):
        read_graph(text, COLUMNS)


def test_a_repeated_json_key_is_refused():
    with pytest.raises(CausalGraphError, match="has the key 'c' twice"):
        read_graph('{"c": ["a"], "c": ["b"]}')


def make_graph(rng, letters, share_oriented):
    names = [f'x{"".join(rng.choices(letters, k=rng.randint(0, 5)))}{i}' for i in range(6)]
    graph = nx.DiGraph()
    graph.add_nodes_from(names)
    for index, child in enumerate(names[1:], start=1):
        for parent in rng.sample(names[:index], rng.randint(index == 1, index)):
            graph.add_edge(parent, child, oriented=rng.random() < share_oriented)
    return graph


def write_arrows(graph):
    def quote(name):
        return '"' + name.replace('\\', '\\\\').replace('"', '\\"') + '"'

    edges = graph.edges(data='oriented')
    lines = [f'{quote(a)} {"->" if known else "--"} {quote(b)}' for a, b, known in edges]
    return '\n'.join([*map(quote, graph), *lines])


def write_csv(graph):
    table = io.StringIO()
    rows = [('from', 'to', 'oriented'), *zip(graph), *graph.edges(data='oriented')]
    csv.writer(table, delimiter=';').writerows(rows)
    return table.getvalue()


def write_tetrad(graph):
    edges = enumerate(graph.edges(data='oriented'), start=1)
    lines = [f'{i}. {a} {"-->" if known else "---"} {b}' for i, (a, b, known) in edges]
    return '\n'.join(['Graph Nodes:', ';'.join(graph), '', 'Graph Edges:', *lines])


def write_bnlearn(graph):
    families = ((node, ':'.join(graph.predecessors(node))) for node in graph)
    return ''.join(f'[{node}|{parents}]' if parents else f'[{node}]' for node, parents in families)


ANY = 'abé日 _-.,;:"<>&\\{}[]|#/*=\u0301'


@pytest.mark.parametrize(
    ('write', 'letters', 'share_oriented'),
    [
        (write_arrows, ANY, 0.5),
        (lambda graph: f'dag {{ {write_arrows(graph)} }}', ANY, 0.5),
        (lambda graph: draw_graph(graph).source, ANY, 0.5),
        (lambda graph: json.dumps(graph_to_dict(graph), indent=1), ANY, 0.5),
        (write_csv, ANY, 0.5),
        (write_tetrad, 'abé日 _.,:"&\\{}#', 0.5),
        (write_bnlearn, 'abé日 _-.,;"<>&\\{}#', 1),
    ],
    ids=['arrows', 'dagitty', 'dot', 'json', 'csv', 'tetrad', 'bnlearn'],
)
def test_random_graphs_survive_each_format(write, letters, share_oriented):
    rng = random.Random(0)
    for _ in range(40):
        graph = make_graph(rng, letters, share_oriented)
        read = read_graph(write(graph), list(graph))
        assert marks(read) == marks(graph) and set(read) == set(graph)


@pytest.mark.skipif(not shutil.which('dot'), reason='Graphviz is not installed')
def test_random_dot_is_read_as_graphviz_reads_it():
    rng = random.Random(0)

    def write_end(layer):
        names = [f'{layer}{number}' for number in rng.sample(range(4), 2)]
        forms = ['{0}', '"{0}":n', '{0}, {1}', '{{ {0} {1} }}', 'subgraph {2} {{ {0}; }}']
        return rng.choice(forms).format(*names, f'all_{layer}')

    for _ in range(10):
        chains = [' -> '.join(map(write_end, sorted(rng.sample('abcde', 3)))) for _ in range(4)]
        text = 'digraph {' + rng.choice([' ', ';', ' // x -> y\n', '/* } */']).join(chains) + '}'
        lines = graphviz.pipe_string('dot', 'plain', text, encoding='utf-8')
        assert set(read_graph(text).edges) == set(re.findall(r'(?m)^edge (\w+)\S* (\w+)', lines))


def test_damaged_text_gives_a_dag_or_our_own_error():
    rng = random.Random(0)
    tokens = [re.findall(r'\w+|[-<>]+|\W', text) for text in TEXTS.values()]
    spare = [token for text in tokens for token in text] + [*'\0\\\u0301²\ud800', '/*', '9' * 5000]
    for _ in range(3000):
        text = list(rng.choice(tokens))
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(text) + 1)
            text[start : start + rng.randint(0, 3)] = rng.choices(spare, k=rng.randint(0, 2))
        with contextlib.suppress(CausalGraphError):
            assert nx.is_directed_acyclic_graph(read_graph(''.join(text)))


@pytest.mark.parametrize('start', ['', 'a -> b\n', 'dag { a ', f'{TETRAD}1. a --> b', '[a]', '[['])
def test_long_runs_are_read_in_linear_time(start):
    for run in [*' \n"<[{\\#-,9', '{}', '/* ', 'a-', ' dd', 'dag "', '*/ ']:
        began = time.process_time()
        with contextlib.suppress(CausalGraphError):
            read_graph(start + run * 10_000 + ';')
        assert time.process_time() - began < 2, run
