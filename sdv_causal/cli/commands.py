"""What each command does."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import networkx as nx

import sdv_causal
from sdv_causal.cli.describing import Table, load_table, split_assignments, to_value
from sdv_causal.cli.files import write_table
from sdv_causal.cli.messages import note, to_plain
from sdv_causal.cli.outputs import Writer, write_outputs
from sdv_causal.graph.drawing import draw_graph
from sdv_causal.graph.io.arrows import write_dot
from sdv_causal.graph.orientation import split_edges
from sdv_causal.graph.serialization import graph_to_dict
from sdv_causal.reports import CausalQualityReport

_PREVIEW_ROWS = 200


def _write_json(content: Any, path: Path) -> None:
    path.write_text(json.dumps(content, indent=4, ensure_ascii=False) + '\n', encoding='utf-8')


def _finish(options: Namespace, table: Table, writers: dict[Path | None, Writer]) -> None:
    writers[options.write_metadata] = lambda path: _write_json(table.metadata.to_dict(), path)
    write_outputs(writers, options.overwrite)


def synthesize(options: Namespace) -> None:
    table = load_table(options)
    writers: dict[Path | None, Writer] = {}
    if options.output or options.report or options.model:
        subjects = {'subject_column': options.subject}
        if options.min_subjects:
            subjects['min_subjects'] = options.min_subjects
        synthesizer = sdv_causal.CausalTGANSynthesizer(
            table.metadata,
            complete_graph=not options.exact_graph,
            random_state=options.seed,
            verbose=sys.stderr.isatty(),
            **subjects,
        )
        synthesizer.fit({table.name: table.frame})
        rows = synthesizer.sample(options.rows or len(table.frame))[table.name]
        writers = {
            options.output: lambda path: write_table(rows, path),
            options.model: synthesizer.export,
        }
        if options.report:
            followed = synthesizer.get_metadata()
            if (graph := synthesizer.get_causal_graph()) is not None:
                followed.set_causal_graph(graph)
            report = CausalQualityReport()
            report.generate(table.frame, rows, followed, verbose=False, **subjects)
            writers[options.report] = report.save_html
            print(f'Causal quality score: {report.get_score():.0%}')
            for finding in report.get_findings().query('Grade != "good"').itertuples():
                print(to_plain(f'- {finding.Finding} {finding.Evidence}'))
    _finish(options, table, writers)


def sample(options: Namespace) -> None:
    model = sdv_causal.load(options.file)
    if options.seed is not None:
        model.reset_sampling(random_state=options.seed)
    if not options.do:
        [rows] = model.sample(options.rows).values()
    elif not hasattr(model, 'sample_interventions'):
        raise ValueError(f'{options.file} holds a {type(model).__name__}, which takes no --do.')
    else:
        [preview] = model.sample(_PREVIEW_ROWS).values()  # tells each column's kind of value
        texts = split_assignments(options.do, list(preview))
        [rows] = model.sample_interventions(
            {name: to_value(text, preview[name]) for name, text in texts.items()},
            options.rows,
            assume_unconfounded=options.assume_unconfounded,
            extrapolate=options.extrapolate,
        ).values()
    write_outputs({options.output: lambda path: write_table(rows, path)}, options.overwrite)


def effect(options: Namespace) -> None:
    table = load_table(options)
    frame = table.frame
    balancer = sdv_causal.CGANBalancer(
        table.metadata,
        options.treatment,
        options.outcome,
        options.covariates,
        to_value(options.treated_value, frame.get(options.treatment)),
        options.estimand,
        trim=options.trim,
        random_state=options.seed,
        outcome_value=to_value(options.outcome_value, frame.get(options.event or options.outcome)),
        subject_column=options.subject,
        cluster_column=options.cluster,
        weight_column=options.weight,
        event_column=options.event,
        instrument_column=options.instrument,
        verbose=sys.stderr.isatty(),
    )
    balancer.fit({table.name: frame})
    asked = {'scale': options.scale, 'level': options.level, 'time': options.time}
    if options.instrument or frame[options.treatment].nunique() <= 2:
        print(to_plain(repr(balancer.estimate_effect(**asked))))
    else:
        contrasts = balancer.estimate_contrasts(**asked)
        print(to_plain(contrasts.to_string(index=False, float_format='{:.4g}'.format)))
        for key, value in contrasts.attrs.items():
            listed = ', '.join(value) if isinstance(value, list | tuple) else value
            print(to_plain(f'  {key.replace("_", " ")}: {listed}'))
    _finish(options, table, {options.report: balancer.save_html})


def _write_graph(graph: nx.DiGraph, path: Path) -> None:
    if path.suffix.lower() == '.json':
        _write_json(graph_to_dict(graph), path)
    elif path.suffix.lower() in ('.svg', '.png', '.pdf'):
        draw_graph(graph, path)
    else:
        path.write_text(write_dot(graph), encoding='utf-8')


def discover(options: Namespace) -> None:
    table = load_table(options)
    declared = table.metadata.get_causal_graph() or nx.DiGraph()
    graph = sdv_causal.discover_graph(
        table.frame,
        table.metadata,
        required_edges=split_edges(declared)[0].edges,
        tiers=options.tier,
        max_parents=options.max_parents,
        columns=options.columns,
        verbose=sys.stderr.isatty(),
    )
    num_open = sum(not oriented for *_, oriented in graph.edges(data='oriented'))
    note(
        f'Found {graph.number_of_edges():,} edges, {num_open:,} of them without a direction. This'
        ' is a draft: it assumes that no common cause is missing from the table.'
    )
    if not options.output:
        print(to_plain(write_dot(graph)), end='')
    _finish(options, table, {options.output: lambda path: _write_graph(graph, path)})
