"""The balancer's answers."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from benchmarks.effects.studies import Answer, Case
from sdv_causal.balancing.analysis import Analysis
from sdv_causal.balancing.answers import Answers
from sdv_causal.balancing.inputs.request import Request
from sdv_causal.balancing.weights.game import GameSettings
from sdv_causal.encoding.people import People
from sdv_causal.tables import infer_table_metadata


def fit_analysis(rows: pd.DataFrame, seed: int, **options: Any) -> Analysis:
    """Run ``CGANBalancer.fit`` at its defaults, without the trial that only ``sample`` needs."""
    request = Request('treated', 'outcome', **options)
    return Analysis.fit(rows, infer_table_metadata(rows), request, GameSettings(), People(5), seed)[
        0
    ]


def answer(case: Case, method: str) -> dict[str, dict]:
    """Return the method's answer and, beside the weights', that of their outcome model alone."""
    analysis = fit_analysis(case.train, case.number, estimand=case.estimand, method=method)
    effect, row_effects = (
        Answers(analysis).describe_effect(),
        analysis.predict_effects(case.test).tolist(),
    )
    answers = {method: Answer(effect.estimate, row_effects, effect.ci_low, effect.ci_high)}
    if method == 'weights':
        analysis.study.design.heterogeneity = None
        answers['outcome model, no balancing'] = Answer(
            float(analysis.predict_effects(case.train[case.population]).mean()),
            analysis.predict_effects(case.test).tolist(),
        )
    return {name: asdict(each) for name, each in answers.items()}
