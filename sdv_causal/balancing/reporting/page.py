"""A study as one self-contained HTML page."""

from collections.abc import Iterator
from html import escape
from importlib.resources import files
from string import Template

import pandas as pd
from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from sdv_causal.balancing.analysis import Analysis
from sdv_causal.balancing.answers import Answers
from sdv_causal.balancing.designs.averages import TwoArms
from sdv_causal.balancing.designs.doses import Curve
from sdv_causal.balancing.designs.survival import Survival
from sdv_causal.balancing.reporting import effect_plots, plots

_MAX_BENCHMARKS = 8
_NUMBERS = ['estimate', 'ci_low', 'ci_high', 'std_error', 'p_value', 'control_mean', 'treated_mean']
Section = tuple[str, list[str | pd.DataFrame | Figure]]


def render_page(analysis: Analysis, table_name: str) -> str:
    """Return the page. Every name and value from the user's table is escaped."""
    question = analysis.question
    cause = (question.uptake or question.treatment).column
    title = f'Balance between the arms of {cause}'
    sections = list(_describe_balance(analysis))
    if analysis.study.design:
        title, answers = f'The effect of {cause} on {question.outcome}', Answers(analysis)
        sections = [_describe_estimate(answers), *sections, *_describe_sensitivity(answers)]
    return Template((files(__package__) / 'page.html').read_text(encoding='utf-8')).substitute(
        title=escape(title),
        table=escape(table_name),
        sections=''.join(
            f'<section class="full"><h2>{name}</h2>{"".join(map(_render, parts))}</section>'
            for name, parts in sections
        ),
        style=(files('sdv_causal.reports') / 'page.css').read_text(encoding='utf-8'),
        plotly=get_plotlyjs(),
    )


def _describe_estimate(answers: Answers) -> Section:
    question, design = answers.question, answers.design
    parts: list[str | pd.DataFrame | Figure]
    if isinstance(design, Curve) or len(question.treatment.levels) > 2:
        table = answers.tabulate_contrasts()
        facts = table.attrs
        lead = f'{facts["estimand"]} of {facts["treatment"]}, on {facts["outcome"]}.'
        parts = [lead, table.set_index(['treated', 'control'])[_NUMBERS]]
    else:
        effect = answers.describe_effect()
        facts = vars(effect)
        lead = f'{str(effect).splitlines()[0]}: the effect of {effect.contrast}.'
        parts = [lead, effect.to_frame().set_index('estimand')[_NUMBERS]]
    if isinstance(design, Curve):
        parts.append(effect_plots.plot_doses(answers.tabulate_doses()))
    if isinstance(design, Survival):
        parts.append(effect_plots.plot_survival(answers.tabulate_survival()))
    return 'Estimate', [
        *parts,
        f'Population: {facts["population"]}.',
        f'Adjusted for: {", ".join(question.covariates) or "nothing"}.',
        f'Not adjusted for: {", ".join(question.unused) or "no other column"}.',
        f'Intervals are at 95%. The effect is causal if {"; ".join(facts["assumptions"])}.',
    ]


def _describe_balance(analysis: Analysis) -> Iterator[Section]:
    diagnostics = analysis.diagnostics
    if len(balance := diagnostics.get_balance()):
        worst = balance[['SMD Before', 'SMD After']].abs().max()
        text = (
            f'The worst standardised mean difference is {worst.iloc[0]:.2f} before weighting and'
            f' {worst.iloc[1]:.2f} after. Under 0.1 is the usual mark.'
        )
        yield 'Balance', [text, plots.plot_balance(balance)]
    figure = plots.plot_overlap(diagnostics.overlap, analysis.question.treatment.names)
    text = 'Every row should have had a chance of each arm, and no few weights should dominate.'
    yield 'Overlap', [text, figure, diagnostics.get_weight_summary()]


def _describe_sensitivity(answers: Answers) -> Iterator[Section]:
    if isinstance(design := answers.design, TwoArms) and design.exposure:
        found = answers.assess_sensitivity()
        figure = effect_plots.plot_sensitivity(found, design.exposure.reach)
        yield 'Sensitivity', [str(found), figure, found.benchmarks[:_MAX_BENCHMARKS]]


def _render(part: str | pd.DataFrame | Figure) -> str:
    if isinstance(part, str):
        return f'<p>{escape(part)}</p>'
    if isinstance(part, pd.DataFrame):
        table = part.reset_index().to_html(index=False, border=0, float_format='{:.4g}'.format)
        return f'<div class="scroll">{table}</div>'
    height = f'{part.layout.height or 450}px'
    config = {'displayModeBar': False, 'responsive': True}
    return part.to_html(config, include_plotlyjs=False, full_html=False, default_height=height)
