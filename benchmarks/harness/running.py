"""Make and score the runs that the cache lacks."""

import json
import shutil
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

import networkx as nx
import pandas as pd

from benchmarks.harness import knowledge
from benchmarks.harness.generation import Run, find_run, generate
from benchmarks.harness.methods import NEED_PEER_ENVIRONMENT
from benchmarks.harness.scoring import MEASURES, Sample, rows_needed
from benchmarks.harness.variants import VARIANTS, get_measures
from benchmarks.tasks import Task, load_task

MAX_SECONDS_TO_REPEAT = 60
MAX_ROWS_TO_REPEAT = 100_000  # Scoring more than this takes minutes.
FRESH_SEED = 1_000  # Added to a task's seed, for rows that are neither training nor test rows.

_load_task = lru_cache(maxsize=3)(load_task)


@dataclass
class Runner:
    """Works through runs one at a time. A failure is noted, and the others go on."""

    data_dir: Path
    cache: Path
    peer_python: str | None = None
    refresh: bool = False
    cached_only: bool = False
    fit_only: bool = False
    failures: list[str] = field(default_factory=list)

    def run_variant(self, task_name: str, label: str, seeds: Sequence[int]) -> None:
        """Run the first seed, and the others too if that one is quick."""
        variant = VARIANTS[label]
        if self.refresh and not variant.is_peer:
            self._forget(task_name, label)
        can_run = variant.method not in NEED_PEER_ENVIRONMENT or self.peer_python is not None
        for seed in seeds:
            run = find_run(self.cache, task_name, label, seed)
            if run.is_finished or (can_run and not self.cached_only):
                task = _load_task(task_name, self.data_dir, seed)
                measures = get_measures(task_name, label, seed)
                self._complete(run, task, measures, partial(self._make, task, label, measures))
                can_run = can_run and _is_worth_repeating(run, task, label)

    def run_knowledge(self, task_name: str, setting: knowledge.Setting) -> None:
        """Run every point of the partial-knowledge and wrong-knowledge experiments."""
        task = _load_task(task_name, self.data_dir, 0)
        for label, point in {point.label: point for point in setting.points()}.items():
            if self.refresh:
                self._forget(task_name, label)
            run = find_run(self.cache, task_name, label, 0)
            if run.is_finished or not self.cached_only:
                make = partial(self._make_point, task, label, point.change(task.graph), setting)
                self._complete(run, task, knowledge.MEASURES, make)

    def _forget(self, task_name: str, label: str) -> None:
        folder = find_run(self.cache, task_name, label, 0).folder.parent
        if folder.exists():
            shutil.rmtree(folder)

    def _make(self, task: Task, label: str, measures: list[str]) -> None:
        variant = VARIANTS[label]
        num_rows = rows_needed(task, measures)
        if variant.method == 'identity':
            _copy_training_rows(find_run(self.cache, task.name, label, task.seed), task, num_rows)
            return
        generate(
            task,
            variant.method,
            label=label,
            graph=variant.graph(task, self.data_dir),
            options=variant.options,
            peer_python=self.peer_python,
            num_rows=num_rows,
            cache=self.cache,
        )

    def _make_point(
        self, task: Task, label: str, graph: nx.DiGraph | None, setting: knowledge.Setting
    ) -> None:
        # These runs are many and their times are not reported, so they share this process.
        generate(
            task,
            setting.training,
            label=label,
            graph=graph,
            options={'complete_graph': False},
            num_rows=len(task.train),
            cache=self.cache,
            isolated=False,
        )

    def _complete(
        self, run: Run, task: Task, measures: Iterable[str], make: Callable[[], None]
    ) -> None:
        name = '/'.join(run.folder.parts[-3:])
        try:
            if not run.is_finished:
                print(f'{name}: fitting', flush=True)
                make()
            scores = run.scores
            wanted = [measure for measure in measures if measure not in scores]
            if wanted and not self.fit_only:
                sample = Sample(task, run.rows)
                for measure in wanted:
                    scores[measure] = float(MEASURES[measure](sample))
                    run.save_scores(scores)
                shown = ', '.join(f'{measure} {scores[measure]:.3f}' for measure in wanted)
                print(f'{name}: {shown}', flush=True)
        except Exception:
            traceback.print_exc()
            self.failures.append(name)


def _is_worth_repeating(run: Run, task: Task, label: str) -> bool:
    if not run.is_finished or VARIANTS[label].is_peer or len(task.train) > MAX_ROWS_TO_REPEAT:
        return False
    return sum(step['wall'] for step in run.seconds.values()) < MAX_SECONDS_TO_REPEAT


def _copy_training_rows(run: Run, task: Task, num_rows: int) -> None:
    """Store the identity's run. Measures that want more rows get fresh ones from the network."""
    parts = [task.train]
    if num_rows > len(task.train):
        parts.append(task.network.sample(num_rows - len(task.train), task.seed + FRESH_SEED))
    run.folder.mkdir(parents=True, exist_ok=True)
    pd.concat(parts, ignore_index=True).to_parquet(run.folder / 'rows.parquet')
    (run.folder / 'seconds.json').write_text(json.dumps({}))
