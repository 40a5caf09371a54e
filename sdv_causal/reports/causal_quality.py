"""The causal quality report."""

import os
import time
from collections.abc import Callable, Mapping
from datetime import date
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import networkx as nx
import pandas as pd
import plotly.graph_objects as go
from sdmetrics.reports.base_report import BaseReport

from sdv_causal.metrics.base import mean_of_known
from sdv_causal.metrics.comparison import MIN_SUBJECTS, REAL, Comparison
from sdv_causal.metrics.structure import get_structure
from sdv_causal.reports import properties
from sdv_causal.reports.figures import plot_property
from sdv_causal.reports.findings import list_findings
from sdv_causal.reports.page import render_page
from sdv_causal.reports.properties import Property
from sdv_causal.reports.storage import read_report, write_report
from sdv_causal.tables import Data


class CausalQualityReport(BaseReport):
    """How well synthetic rows, from any synthesizer, keep the real table's structure.

    It has SDMetrics' ``'Column Shapes'`` and ``'Column Pair Trends'``, then
    ``'Causal Mechanisms'``, ``'Main Effects'``, ``'Independences'``, ``'Detection'`` and
    ``'Disclosure'``. Dates add ``'Calendar'``, held-out rows add ``'Memorisation'``, and an
    analysis adds ``'Treatment Effect'``. The overall score is the mean. A property that the tables
    are too small to judge is NaN, and its details say so.

    With a graph in the metadata there is also ``'Graph Check'``. It has details and a picture but
    no score, since it tests the graph on the real rows: low scores with missing edges there point
    to a poor graph, and low scores without them to a poor fit.
    """

    def __init__(self) -> None:
        super().__init__()
        self._properties: dict[str, Property] = {}
        self._structure = nx.DiGraph()

    def generate(
        self,
        real_data: Data,
        synthetic_data: Data,
        metadata: Any,
        constraints: list[dict[str, Any]] | None = None,
        verbose: bool = True,
        *,
        table_name: str | None = None,
        holdout_data: Data | None = None,
        analysis: Mapping[str, Any] | None = None,
        subject_column: str | Literal[False] | None = None,
        min_subjects: int = MIN_SUBJECTS,
    ) -> None:
        """Compute every property.

        Args:
            real_data: The training rows, as a frame or ``{table_name: frame}``.
            synthetic_data: The synthetic rows.
            metadata: A ``Metadata`` or its dict. Where it has no causal graph, a tree fitted to
                the real rows stands in.
            constraints: Accepted and not scored, as in SDMetrics' ``QualityReport``.
            verbose: Whether to print each score as it is found, and then what is amiss.
            table_name: The table to report on, where there are several.
            holdout_data: Real rows that the synthesizer never saw.
            analysis: The options of ``TreatmentEffectSimilarity``, such as
                ``{'treatment_column': 'dose', 'outcome_column': 'relapse'}``.
            subject_column: The column that names each row's subject, or False if the rows are
                independent. By default it is found as the synthesizers find it.
            min_subjects: A value that fewer subjects hold is rare. The report counts such values in
                the synthetic rows, and names none.
        """
        start = time.perf_counter()
        self._validate_constraints_input(constraints)
        if (
            isinstance(min_subjects, bool)
            or not isinstance(min_subjects, Integral)
            or min_subjects < 1
        ):
            raise ValueError(f'`min_subjects` must be a whole number from 1, not {min_subjects!r}.')
        tables = Comparison.read(
            real_data,
            synthetic_data,
            metadata,
            table_name,
            holdout_data=holdout_data,
            subject_column=subject_column,
            min_subjects=min_subjects,
            options=analysis,
        )
        if verbose and tables.subjects:
            print(tables.subjects.reason)
        found = {}
        for name, evaluate in _choose_properties(tables, analysis).items():
            found[name] = evaluate(tables)
            if verbose:
                print(_describe(name, found[name]), flush=True)

        graph = tables.graph
        self.report_info |= {
            'generated_date': date.today().isoformat(),
            'generation_time': time.perf_counter() - start,
            'table_name': table_name or _only_table_name(metadata),
            'num_rows_real_data': len(tables.real),
            'num_rows_synthetic_data': len(tables.synthetic),
            'num_rows_holdout_data': 0 if tables.holdout is None else len(tables.holdout),
            'num_subjects_real_data': tables.count_subjects(REAL),
            'subjects': tables.subjects and tables.subjects.reason,
            'min_subjects': int(min_subjects),
            'made_up_columns': [
                name for name in tables.metadata['columns'] if name not in tables.real
            ],
            'skipped_columns': tables.skipped_columns,
            'columns_outside_graph': [name for name in tables.columns if name not in (graph or ())],
        }
        self._finish(found, get_structure(tables))
        if verbose:
            print(f'\nOverall Score (Average): {self.get_score():.2%}')
            for finding in list_findings(found):
                if finding.grade != 'good':
                    print(f'- {finding.headline} {finding.evidence}')

    def get_properties(self) -> pd.DataFrame:
        """Return each property's name and score."""
        self._check_report_generated()
        scores = properties.get_scores(self._properties)
        return pd.DataFrame(scores.items(), columns=['Property', 'Score'])

    def get_findings(self) -> pd.DataFrame:
        """Return what the report found, in sentences, each with its property and a grade."""
        self._check_report_generated()
        findings = list_findings(self._properties)
        return pd.DataFrame(findings, columns=['Property', 'Grade', 'Finding', 'Evidence'])

    def get_details(self, property_name: str, table_name: str | None = None) -> pd.DataFrame:
        """Return what a property's score rests on. ``table_name`` is optional."""
        self._check_request(property_name, table_name)
        return super().get_details(property_name)

    def get_visualization(
        self, property_name: str = properties.MECHANISMS, table_name: str | None = None
    ) -> go.Figure:
        """Return a property's picture: by default, the graph coloured by each mechanism's score."""
        details = self.get_details(property_name, table_name)
        return plot_property(property_name, details, self._structure)

    def save_html(self, filepath: str | os.PathLike[str]) -> None:
        """Write the report as one page that opens offline. It holds no row of either table."""
        page = render_page(self.get_score(), self._properties, self._structure, self.report_info)
        Path(filepath).write_text(page, encoding='utf-8')

    def save(self, filepath: str | os.PathLike[str]) -> None:
        """Write the report as versioned JSON, for ``CausalQualityReport.load``."""
        self._check_report_generated()
        write_report(Path(filepath), self.report_info, self._properties, self._structure)

    @classmethod
    def load(cls, filepath: str | os.PathLike[str]) -> 'CausalQualityReport':
        """Return the report that ``save`` wrote."""
        report = cls()
        report.report_info, found, structure = read_report(Path(filepath))
        report._finish(found, structure)
        return report

    def _finish(self, found: dict[str, Property], structure: nx.DiGraph) -> None:
        self._properties = found
        self._structure = structure
        self._overall_score = mean_of_known(properties.get_scores(found).values())
        self.is_generated = True

    def _check_request(self, property_name: str, table_name: str | None) -> None:
        self._check_report_generated()
        own_name = self.report_info['table_name']
        if None not in (table_name, own_name) and table_name != own_name:
            raise ValueError(f'This report is on the table {own_name!r}, not {table_name!r}.')
        needs = {
            properties.MAIN_EFFECTS: 'Generate it again with this release.',
            properties.DISCLOSURE: 'Generate it again with this release.',
            properties.CALENDAR: 'It takes a column whose sdtype is datetime.',
            properties.EFFECT: 'Pass `analysis` to `generate`.',
            properties.MEMORISATION: 'Pass `holdout_data` to `generate`.',
            properties.GRAPH_CHECK: 'Call `metadata.set_causal_graph` before `generate`.',
        }
        if property_name in needs and property_name not in self._properties:
            raise ValueError(f'This report has no {property_name!r}. {needs[property_name]}')


def _choose_properties(
    tables: Comparison, analysis: Mapping[str, Any] | None
) -> dict[str, Callable[[Comparison], Property]]:
    has_graph = tables.graph is not None  # Read first, so that a faulty graph fails at once.
    chosen: dict[str, Callable[[Comparison], Property]] = {
        properties.SHAPES: properties.evaluate_shapes,
        properties.TRENDS: properties.evaluate_trends,
        properties.MECHANISMS: properties.evaluate_mechanisms,
        properties.MAIN_EFFECTS: properties.evaluate_main_effects,
        properties.INDEPENDENCES: properties.evaluate_independences,
    }
    if analysis is not None:
        effect = properties.evaluate_effect(tables, analysis)  # Likewise for a faulty analysis.
        chosen[properties.EFFECT] = lambda _: effect
    if tables.dates:
        chosen[properties.CALENDAR] = properties.evaluate_calendar
    chosen[properties.DETECTION] = properties.evaluate_detection
    if tables.holdout is not None:
        chosen[properties.MEMORISATION] = properties.evaluate_memorisation
    chosen[properties.DISCLOSURE] = properties.evaluate_disclosure
    if has_graph:
        chosen[properties.GRAPH_CHECK] = properties.evaluate_graph
    return chosen


def _describe(name: str, found: Property) -> str:
    if name == properties.GRAPH_CHECK:
        counts = found.details['Finding'].value_counts().items()
        return f'{name}: {", ".join(f"{finding}s: {n}" for finding, n in counts) or "passed"}'
    return f'{name} Score: {"N/A" if pd.isna(found.score) else format(found.score, ".2%")}'


def _only_table_name(metadata: Any) -> str | None:
    tables = (
        metadata.get('tables')
        if isinstance(metadata, Mapping)
        else getattr(metadata, 'tables', None)
    )
    return next(iter(tables or ()), None)
