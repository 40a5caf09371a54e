"""One graph, as each program writes it."""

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
    'igraph': """/* Created by igraph 1.0.0 */\ndigraph {\n  0 [\n    name=âge\n  ];
  1 [\n    name="daily dose"\n  ];\n  2 [\n    name=relapse\n  ];
\n  0 -> 1;\n  0 -> 2;\n  1 -> 2;\n}""",
    'html labels': """digraph { 0 [label=<<b>&acirc;ge</b>>]; 1 [label=<daily<br/>dose>]
        2 [label="re" + "lapse"]; 0 -> 1, 2; 1 -> 2 }""",
    'bnlearn': '[âge][daily dose|âge]\n[relapse|âge:daily dose]',
    'json': '{"daily dose": ["âge"], "relapse": ["âge", "daily dose"]}',
    'arrow cells': 'âge,->,daily dose\nrelapse,<-,âge\ndaily dose,->,relapse',
}


def marks(graph):
    return {(a, b) if known else frozenset((a, b)) for a, b, known in graph.edges(data='oriented')}
