"""Each method's scores on a study's interventions and counterfactuals."""

import hashlib
import json
import subprocess
import tempfile
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sdv.metadata import Metadata

from benchmarks.networks import Network
from benchmarks.queries.studies import INTERVENTION_ROWS, Study
from benchmarks.tasks import TABLE_NAME
from sdv_causal import CausalTGANSynthesizer
from sdv_causal.tables import infer_table_metadata

CACHE = Path('.benchmark-cache/queries')

Scores = dict[str, float]


def describe(rows: pd.DataFrame) -> Metadata:
    return Metadata.load_from_dict({'tables': {TABLE_NAME: infer_table_metadata(rows)}})


def fit(study: Study, train: pd.DataFrame, seed: int) -> CausalTGANSynthesizer:
    synthesizer = CausalTGANSynthesizer(
        describe(train), causal_graph=study.world.graph, random_state=seed
    )
    synthesizer.fit({TABLE_NAME: train})
    return synthesizer


def _score(
    study: Study, worlds: Iterable[pd.DataFrame], counterfactuals: Iterable[pd.DataFrame]
) -> Scores:
    errors = study.errors(counterfactuals)
    return {
        'do': np.mean([each.mean() for each in study.distances(worlds)]),
        'counterfactual': np.mean([each.mean() for each in errors] or np.nan),
        'worst counterfactual': max((each.max() for each in errors), default=np.nan),
    }


def score_synthesizer(study: Study, synthesizer: Any) -> Scores:
    # Every question is scored, as it is for the peers, even one that lacks overlap.
    worlds = (
        synthesizer.sample_interventions(q.do, INTERVENTION_ROWS, extrapolate=True)
        for q in study.questions
    )
    others = (
        synthesizer.sample_counterfactuals(study.factual(), q.do, extrapolate=True)
        for q in study.counterfactuals
    )
    return _score(study, *((rows[TABLE_NAME] for rows in each) for each in (worlds, others)))


def score_true_form(study: Study, seed: int) -> float:
    """Return the do() distance of a network's own form, refitted: what the training rows allow."""
    if not isinstance(study.world, Network):
        return np.nan
    network = _refit(study.world, study.train(seed))
    worlds = (network.sample(INTERVENTION_ROWS, seed + 1, each.do) for each in study.questions)
    return np.mean([each.mean() for each in study.distances(worlds)])


def _refit(network: Network, train: pd.DataFrame) -> Network:
    nodes = deepcopy(network.nodes)
    for name, node in nodes.items():
        for entry in node.get('table') or node['regressions']:
            rows = train[(train[list(entry['given'])] == pd.Series(entry['given'])).all(axis=1)]
            if 'p' in entry:
                counts = rows[name].value_counts().reindex(node['states'], fill_value=0) + 1e-3
                entry['p'] = (counts / counts.sum()).tolist()
                continue
            design = np.column_stack([np.ones(len(rows)), rows[list(entry['coefficients'])]])
            weights = np.linalg.lstsq(design, rows[name], rcond=None)[0]
            entry['intercept'], entry['sd'] = weights[0], (rows[name] - design @ weights).std()
            entry['coefficients'] = dict(zip(entry['coefficients'], weights[1:], strict=True))
    return Network(nodes)


def score_dowhy(study: Study, seed: int, python: str | None) -> Scores:
    """Return cached scores. If there are none, run DoWhy with ``python``, or else return none."""
    job = {
        'seed': seed,
        'edges': list(study.world.graph.edges),
        'questions': list(map(asdict, study.questions)),
        'num_rows': INTERVENTION_ROWS,
    }
    inputs = {
        'job.json': json.dumps(job),
        'train.csv': study.train(seed).to_csv(index=False),
        'factual.csv': study.factual().to_csv(index=False),
    }
    digest = hashlib.sha256(''.join(inputs.values()).encode()).hexdigest()[:12]
    file = CACHE / f'dowhy {study.name} {digest}.json'
    if python and not file.exists():
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for file_name, text in inputs.items():
                (folder / file_name).write_text(text)
            script = Path(__file__).with_name('dowhy_peer.py')
            subprocess.run([python, '-P', script, folder], check=True)
            paths = (sorted(folder.glob(f'{kind} *')) for kind in ('do', 'counterfactual'))
            answers = ([pd.read_csv(p, keep_default_na=False) for p in each] for each in paths)
            CACHE.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(_score(study, *answers)))
    return json.loads(file.read_text()) if file.exists() else {}
