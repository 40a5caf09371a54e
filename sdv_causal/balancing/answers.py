"""A fitted study's estimates, labelled with what they are of and what they rest on."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from sdv_causal.balancing.analysis import Analysis
from sdv_causal.balancing.designs import subgroups
from sdv_causal.balancing.designs.averages import TwoArms
from sdv_causal.balancing.designs.base import Design, compare_means
from sdv_causal.balancing.designs.doses import Curve
from sdv_causal.balancing.designs.sensitivity import Sensitivity
from sdv_causal.balancing.designs.survival import Survival
from sdv_causal.balancing.effects import EffectEstimate
from sdv_causal.balancing.inference.means import Scale, validate_level
from sdv_causal.balancing.inputs.roles import require_columns
from sdv_causal.balancing.inputs.treatment import MIN_ARM_ROWS

_CURVE_POINTS = 41


@dataclass
class Answers:
    """The results of an analysis, with intervals at one confidence ``level``."""

    analysis: Analysis
    level: float = 0.95

    def __post_init__(self) -> None:
        validate_level(self.level)
        self.question, self.design = self.analysis.question, self.analysis.get_design(Design, '')

    def describe_effect(
        self, scale: Scale = 'difference', time: float | None = None
    ) -> EffectEstimate:
        """Return the average effect."""
        self._require_two_arms('estimate_effect')
        outcome = self.design.describe_outcome(self.question.outcome_noun, time)
        return self._label(self.design.compare(0, 1, scale, self.level, time), outcome, scale)

    def describe_restricted_mean(self, scale: Scale, time: float) -> EffectEstimate:
        """Return the effect on the mean time without an event, up to ``time``."""
        design = self.analysis.get_design(Survival, 'estimate_restricted_mean')
        self._require_two_arms('estimate_restricted_mean')
        numbers = compare_means(design.restricted.at(design.locate(time)), 0, 1, scale, self.level)
        outcome = design.describe_restricted(self.question.outcome_noun, time)
        return self._label(numbers, outcome, scale)

    def assess_sensitivity(self) -> Sensitivity:
        """Return how much hidden confounding the average effect can bear."""
        design = self.analysis.get_design(TwoArms, 'get_sensitivity')
        exposure = design.get_exposure()
        ratio = self.describe_effect('ratio') if design.means.bounds[1] == 1 else None
        return Sensitivity.assess(exposure, self.describe_effect(), ratio)

    def tabulate_contrasts(
        self, scale: Scale = 'difference', time: float | None = None
    ) -> pd.DataFrame:
        """Return the effect of each arm, or of each knot's dose, against each earlier one."""
        design, levels = self.design, self.question.treatment.levels
        if self.question.uptake:
            raise ValueError(
                'estimate_contrasts does not support an instrument. Call estimate_effect.'
            )
        if isinstance(design, Curve):
            levels = design.knots.tolist()
        rows = [
            {'treated': levels[b], 'control': levels[a]}
            | design.compare(a, b, scale, self.level, time)
            for a, b in combinations(range(len(levels)), 2)
        ]
        outcome = design.describe_outcome(self.question.outcome_noun, time)
        return self._tabulate(rows, outcome=outcome, scale=scale)

    def tabulate_doses(self, doses: Sequence[float] | None = None) -> pd.DataFrame:
        """Return the population's mean outcome at each dose."""
        design = self.analysis.get_design(Curve, 'get_dose_response')
        low, high = design.knots[[0, -1]]
        wanted = np.linspace(low, high, _CURVE_POINTS) if doses is None else np.ravel(doses) * 1.0
        if len(outside := wanted[~((wanted >= low) & (wanted <= high))]):
            raise ValueError(
                f'The dose {outside[0]:g} lies outside {low:g} to {high:g}, beyond which too few'
                f' rows took {self.question.treatment.column!r} to draw its curve.'
            )
        rows = [
            {'dose': dose, **design.get_means_at(dose[None]).describe(0, self.level)}
            for dose in wanted
        ]
        bands = self.question.treatment.read(pd.Series(wanted))
        return self._tabulate(rows).assign(unsupported=design.unsupported[bands])

    def tabulate_survival(self) -> pd.DataFrame:
        """Return each arm's chance of no event so far, at each time."""
        design = self.analysis.get_design(Survival, 'get_survival_curves')
        series = [design.means.at(step) for step in range(len(design.times))]
        rows = [
            {'arm': level, 'time': time, **means.describe(arm, self.level)}
            for arm, level in enumerate(self.question.treatment.levels)
            for time, means in zip(design.times.round(12), series, strict=True)
        ]
        return self._tabulate(rows)

    def tabulate_subgroups(
        self, frame: pd.DataFrame, by: str, clusters: np.ndarray, scale: Scale = 'difference'
    ) -> pd.DataFrame:
        """Return the average effect in each group of these rows, and a test that they differ."""
        analysis, question = self.analysis, self.question
        analysis.get_design(TwoArms, 'estimate_subgroup_effects')
        require_columns(frame, [by, str(question.outcome)])
        sample = analysis.read(frame, clusters)
        kept = analysis.study.find_kept(sample.covariates) & (sample.counts > 0)
        sample, (groups, labels) = sample.select(kept), subgroups.find_groups(frame[by][kept])
        withheld = analysis.covariates.flag_withheld(frame[kept])
        sizes = sample.sources @ np.eye(len(labels), dtype=int)[groups]
        if sizes.min() < MIN_ARM_ROWS:
            arm, group = np.unravel_index(sizes.argmin(), sizes.shape)
            raise ValueError(
                f'The group {by} = {labels[group]} has only {sizes.min()} outcomes with'
                f' {question.treatment.describe(int(arm))}, and needs {MIN_ARM_ROWS}. Merge it with'
                ' another, or leave its rows out.'
            )
        weights, rng = analysis.study.weighting.weigh(sample), np.random.default_rng(analysis.seed)
        means = subgroups.estimate_groups(sample, weights, groups, withheld, rng)
        rows = [
            {'group': label, 'rows': int((groups == at).sum())}
            | compare_means(means, 2 * at, 2 * at + 1, scale, self.level)
            for at, label in enumerate(labels)
        ]
        table = self._tabulate(rows, by=by, scale=scale)
        return table.assign(p_heterogeneity=subgroups.compare_groups(means, scale))

    def _require_two_arms(self, method: str) -> None:
        if isinstance(self.design, Curve) or len(self.question.treatment.levels) > 2:
            others = 'get_dose_response or ' * isinstance(self.design, Curve)
            raise ValueError(
                f'{method} compares two arms, and {self.question.treatment.column!r} has more'
                f' values. Call {others}estimate_contrasts.'
            )

    def _label(self, numbers: dict[str, Any], outcome: str, scale: Scale) -> EffectEstimate:
        question, population = self.question, self.analysis.population
        contrast = f'{question.treatment.describe(1)} against {question.treatment.levels[0]}'
        if uptake := question.uptake:
            contrast = f'{uptake.column} = {uptake.level}'
            if uptake.level is None:
                contrast = f'one more unit of {uptake.column}'
        return EffectEstimate(
            **numbers,
            **self._describe(),
            contrast=f'{contrast}, on {outcome}',
            num_trimmed=population.num_trimmed,
            adjusted_for=list(question.covariates),
            not_adjusted_for=list(question.unused),
            scale=scale,
            num_missing_outcomes=population.num_missing,
        )

    def _describe(self) -> dict[str, Any]:
        population, has_gaps = self.analysis.population, bool(self.analysis.covariates.imputer)
        return {
            'estimand': self.question.estimand,
            'population': population.describe(self.question),
            'assumptions': (*self.design.assumptions, *population.list_assumptions(has_gaps)),
            'level': self.level,
        }

    def _tabulate(self, rows: list[dict], **facts: Any) -> pd.DataFrame:
        frame = pd.DataFrame(rows)
        names = {'treatment': self.question.treatment.column, 'outcome': self.question.outcome_noun}
        frame.attrs = {**self._describe(), **names, **facts}
        return frame
