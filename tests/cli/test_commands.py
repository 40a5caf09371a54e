"""Each command does its job on a table with a known answer, and fails cleanly."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sdv_causal.graph.reading import read_graph

GRAPH = 'age -> treated, pay; treated -> pay'
EFFECT = 2


@pytest.fixture(autouse=True)
def study(tmp_path):
    rng = np.random.default_rng(0)
    age = rng.normal(50, 10, 800)
    treated = rng.random(800) < 1 / (1 + np.exp((50 - age) / 12))
    pay = 0.3 * age + EFFECT * treated + rng.normal(0, 1, 800)
    frame = pd.DataFrame({'age': age.round(), 'treated': treated * 1, 'pay': pay.round(1)})
    frame.to_csv(tmp_path / 'study.csv', index=False, sep=';', decimal=',')


def test_a_model_from_synthesize_answers_what_if(run):
    outputs = ['--output', 'out.csv', '--report', 'report.html', '--model', 'model.zip']
    status, out, _ = run('synthesize', 'study.csv', '--graph', GRAPH, '--seed', 0, *outputs)
    assert status == 0 and 'Causal quality score' in out
    assert pd.read_csv('out.csv').shape == (800, 3) and '<html' in Path('report.html').read_text()
    means = []
    for level in 0, 1:
        asked = ['--do', f'treated={level}', '--rows', 5000, '--seed', 1, '--overwrite']
        assert run('sample', 'model.zip', '--output', 'out.csv', *asked)[0] == 0
        means.append(pd.read_csv('out.csv')['pay'].mean())
    assert means[1] - means[0] == pytest.approx(EFFECT, abs=0.3)


def test_effect_prints_the_estimate_and_writes_the_page(run):
    asked = ['--treatment', 'treated', '--outcome', 'pay', '--treated-value', 0, '--seed', 0]
    status, out, _ = run('effect', 'study.csv', *asked, '--report', 'study.html')
    assert status == 0 and '<html' in Path('study.html').read_text()
    assert float(re.match(r'ATT = (\S+)', out)[1]) == pytest.approx(-EFFECT, abs=0.3)


def test_discover_writes_a_graph_that_can_be_read(run):
    tiers = ['--tier', 'age', '--tier', 'treated', '--tier', 'pay']
    for name in 'graph.dot', 'graph.json':
        assert run('discover', 'study.csv', *tiers, '--output', name)[0] == 0
        assert set(read_graph(name).edges) == set(read_graph(GRAPH).edges)
    unoriented = read_graph(run('discover', 'study.csv')[1]).edges(data='oriented')
    assert [oriented for *_, oriented in unoriented] == [False] * 3


def test_detected_metadata_is_shown_and_can_be_edited(run):
    status, _, notes = run('synthesize', 'study.csv', '--write-metadata', 'metadata.json')
    assert status == 0 and 'numerical: age, pay' in notes
    entries = json.loads(Path('metadata.json').read_text())
    entries['tables']['study']['columns'] |= {
        'age': {'sdtype': 'ssn'},
        'treated': {'sdtype': 'boolean'},
    }
    Path('metadata.json').write_text(json.dumps(entries))
    assert set(read_graph(run('discover', 'study.csv', '--metadata', 'metadata.json')[1])) == {
        'treated',
        'pay',
    }


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        ('synthesize absent.csv --output out.csv', "there is no file 'absent.csv'"),
        ('synthesize study.csv', 'with --output'),
        ('synthesize study.csv --output out.xlsx', 'must end in'),
        ('synthesize study.csv --output old.csv', 'old.csv exists.*--overwrite'),
        ('synthesize study.csv --output study.csv --overwrite', 'is an input'),
        ('synthesize study.csv --output a.csv --report a.csv', 'named for two outputs'),
        ('synthesize study.csv --output absent/a.csv', 'folder is missing'),
        ('synthesize study.csv --output a.csv --graph aeg->pay', "nearest column name is 'age'"),
        ('discover study.csv --sdtype age=ssn --graph age->pay', '--sdtype age=categorical'),
        ('discover study.csv --metadata old.csv', "is not SDV's metadata"),
        ('sample old.csv --output a.csv', ''),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(run, arguments, message):
    Path('old.csv').write_text('kept')
    status, out, notes = run(*arguments.split())
    assert status in (1, 2) and not out
    assert re.match(f'sdv-causal: error: .*{message}', notes.splitlines()[-1])
    assert (
        sorted(os.listdir()) == ['old.csv', 'study.csv'] and Path('old.csv').read_text() == 'kept'
    )


def test_a_failed_write_leaves_every_file_as_it_was(run, monkeypatch):
    def fill_the_disk(_, path):
        path.write_text('half')
        raise OSError(28, 'No space left on device')

    monkeypatch.setattr('sdv_causal.cli.commands._write_json', fill_the_disk)
    Path('graph.dot').write_text('kept')
    outputs = ['--output', 'graph.dot', '--write-metadata', 'metadata.json', '--overwrite']
    assert run('discover', 'study.csv', *outputs)[0] == 1
    assert sorted(os.listdir()) == ['graph.dot', 'study.csv']
    assert Path('graph.dot').read_text() == 'kept'


def test_help_imports_nothing_slow():
    command = [sys.executable, '-X', 'importtime', '-m', 'sdv_causal.cli', 'effect', '--help']
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert '--treatment' in result.stdout
    assert not re.search(r'\b(numpy|pandas|torch|duckdb)\b', result.stderr)
