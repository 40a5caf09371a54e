"""The balancer's answers."""

from dataclasses import asdict, replace

import pandas as pd

from benchmarks.effects.studies import Answer, Case
from sdv_causal.balancing.adjustment import assign_roles
from sdv_causal.balancing.analysis import Analysis
from sdv_causal.balancing.inputs.question import Question
from sdv_causal.balancing.study import StudySettings
from sdv_causal.tables import infer_table_metadata


def fit_analysis(rows: pd.DataFrame, estimand: str, method: str, seed: int) -> Analysis:
    """Run ``CGANBalancer.fit`` at its defaults, without the trial that only ``sample`` needs."""
    table = infer_table_metadata(rows)
    question = Question.read(rows, table, assign_roles(table, 'treated', 'outcome', None))
    return Analysis.fit(rows, question, StudySettings(estimand, method), seed)[0]


def answer(case: Case, method: str) -> dict[str, dict]:
    """Return the method's answer and, beside the weights', that of their outcome model alone."""
    analysis = fit_analysis(case.train, case.estimand, method, case.number)
    effect, row_effects = analysis.describe_effect(), analysis.predict_effects(case.test).tolist()
    answers = {method: Answer(effect.estimate, row_effects, effect.ci_low, effect.ci_high)}
    if method == 'weights':
        alone = replace(analysis, study=replace(analysis.study, heterogeneity=None))
        answers['outcome model, no balancing'] = Answer(
            float(alone.predict_effects(case.train[case.population]).mean()),
            alone.predict_effects(case.test).tolist(),
        )
    return {name: asdict(each) for name, each in answers.items()}
