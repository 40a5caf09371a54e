"""How strong a hidden confounder would have to be to explain an effect away.

After Cinelli and Hazlett (2020), in the model-free form of Chernozhukov and others (2022). A
confounder's strength is the share of the remaining variation that it explains, in the treatment and
in the outcome. The E-value is that of VanderWeele and Ding (2017).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from sdv_causal.balancing.effects import EffectEstimate
from sdv_causal.balancing.inference.sample import Balanced

_MAX_ROWS, _MAX_CURVED_COLUMNS = 20_000, 60
_LOG_RATIO_PER_SPREAD = 0.91  # VanderWeele and Ding's conversion for an outcome that is a number


@dataclass
class Exposure:
    """What a hidden confounder would have to work with.

    Attributes:
        reach: The bias is at most this, times ``sqrt(outcome share * treatment share's odds)``.
        spread: The outcome's standard deviation.
        columns: The covariates.
        strengths: ``[columns, treatment or outcome]``: what each explains beyond the rest.
    """

    reach: float
    spread: float
    columns: list[str]
    strengths: np.ndarray

    @classmethod
    def measure(cls, rows: Balanced, predictions: np.ndarray, columns: Sequence[str]) -> 'Exposure':
        """Measure it from the held-out predictions of two arms."""
        sample, outcome = rows.sample, rows.sample.get_outcome()
        terms = next(rows.get_terms(outcome, predictions))
        known, counts = sample.observed, sample.counts[sample.observed]
        noise = counts @ terms.residuals[known, 0] ** 2
        reach = np.sqrt(noise * (terms.shares[known].sum(axis=1) ** 2 / counts).sum())
        used = np.random.default_rng(0).permutation(np.flatnonzero(known))[:_MAX_ROWS]
        scores = rows.scores[0][used, : len(columns)].astype(float)
        strengths = _measure_strengths(scores, np.array(columns), sample.arms[used], outcome[used])
        names = list(dict.fromkeys(columns))
        return cls(float(reach), float(np.nanstd(outcome)), names, strengths)


def _measure_strengths(
    scores: np.ndarray, columns: np.ndarray, arms: np.ndarray, outcome: np.ndarray
) -> np.ndarray:
    """Return each column's partial R^2 in additive fits, less what chance would give it."""
    curved = [at for at, values in enumerate(scores.T) if len(np.unique(values)) > 10]
    curved *= len(curved) <= _MAX_CURVED_COLUMNS
    knots = np.quantile(scores[:, curved], [0.25, 0.5, 0.75], axis=0)
    design = np.hstack([scores, *(np.maximum(scores[:, curved] - row, 0) for row in knots)])
    owners = np.concatenate([columns, *[columns[curved]] * len(knots)])
    strengths = []
    for features, target in (design, arms), (np.column_stack([design, arms]), outcome):
        features, target = features - features.mean(axis=0), target - target.mean()
        inverse = np.linalg.inv(features.T @ features + 1e-4 * np.eye(features.shape[1]))
        slopes = inverse @ (features.T @ target)
        left = ((target - features @ slopes) ** 2).sum() + 1e-300
        noise = left / max(len(target) - features.shape[1], 1)
        for name in dict.fromkeys(columns):
            own = np.flatnonzero(owners == name)
            gain = slopes[own] @ np.linalg.solve(inverse[np.ix_(own, own)], slopes[own])
            strengths.append(max(gain - len(own) * noise, 0) / (left + gain))
    return np.reshape(strengths, (2, -1)).T


def bound_bias(reach: float, treatment_share: np.ndarray, outcome_share: np.ndarray) -> np.ndarray:
    """Return the most that a confounder of this strength can have moved the estimate."""
    return reach * np.sqrt(outcome_share * treatment_share / (1 - treatment_share))


@dataclass(frozen=True, repr=False)
class Sensitivity:
    """How much hidden confounding an effect can bear. ``str`` gives a sentence to quote.

    Attributes:
        robustness_value: A confounder that explains this share of the remaining variation, in both
            the treatment and the outcome, could bring the estimate to 0.
        robustness_value_interval: The share that could bring the interval to 0.
        e_value: The risk ratio, with both of them, that a confounder would need to do the same.
        e_value_interval: The one that could bring the interval to 0.
        benchmarks: For a confounder as strong as each covariate: its two shares, the most that it
            could move the estimate, and the bounds on the effect with their interval.
        effect: The estimate in question.
    """

    robustness_value: float
    robustness_value_interval: float
    e_value: float
    e_value_interval: float
    benchmarks: pd.DataFrame = field(compare=False)
    effect: EffectEstimate

    @classmethod
    def assess(
        cls, exposure: Exposure, effect: EffectEstimate, ratio: EffectEstimate | None
    ) -> 'Sensitivity':
        """Assess a difference. An outcome of two levels also brings its ``ratio``."""
        sizes = np.array([abs(effect.estimate), max(effect.ci_low, -effect.ci_high, 0)])
        with np.errstate(all='ignore'):
            robustness = 2 / (1 + np.sqrt(1 + 4 * (max(exposure.reach, 1e-150) / sizes) ** 2))
            logs = _LOG_RATIO_PER_SPREAD * sizes / (exposure.spread or 1)
            if ratio:
                point, low, high = np.log([ratio.estimate, ratio.ci_low, ratio.ci_high])
                logs = np.array([abs(point), max(low, -high, 0)])
            e_values = np.exp(logs) + np.sqrt(np.exp(logs) * np.expm1(logs))
        values = map(float, [*robustness, *e_values])
        return cls(*values, _benchmark(exposure, effect), effect)  # type: ignore[call-arg, arg-type]

    def to_frame(self) -> pd.DataFrame:
        """Return the four figures as one row. ``benchmarks`` is a frame already."""
        return pd.DataFrame([{k: v for k, v in vars(self).items() if isinstance(v, float)}])

    def __repr__(self) -> str:
        interval = f'{100 * self.effect.level:g}% interval'
        reach = f'its {interval} holds 0 already'
        if self.robustness_value_interval:
            reach = f'{self.robustness_value_interval:.1%} could bring its {interval} to 0'
        benchmark = ''
        if len(self.benchmarks):
            benchmark = (
                f'; one as strong as {self.benchmarks.index[0]}, the strongest covariate, could'
                f' move it by {_round(self.benchmarks["bias"].iloc[0])}'
            )
        return (
            f'To explain away the estimate of {_round(self.effect.estimate)}, a hidden confounder'
            f' would have to account for {self.robustness_value:.1%} of the remaining variation in'
            f' both the treatment and the outcome (E-value {self.e_value:.2f}), and {reach}'
            f'{benchmark}.'
        )


def _round(value: float) -> str:
    return f'{value:,.0f}' if abs(value) >= 100 else f'{value:.3g}'


def _benchmark(exposure: Exposure, effect: EffectEstimate) -> pd.DataFrame:
    """Bound the effect under a confounder as strong as each covariate, the strongest first."""
    on_treatment, on_outcome = (exposure.strengths / (1 - exposure.strengths + 1e-12)).T
    on_treatment = np.minimum(on_treatment, 0.99)
    # Among rows with one treatment, the confounder and the covariate are no longer unrelated.
    on_outcome = np.minimum(on_outcome * (1 + on_treatment) / (1 - on_treatment), 1)
    bias = bound_bias(exposure.reach, on_treatment, on_outcome)
    columns = {
        'treatment_share': on_treatment,
        'outcome_share': on_outcome,
        'bias': bias,
        'low': effect.estimate - bias,
        'high': effect.estimate + bias,
        'ci_low': effect.ci_low - bias,
        'ci_high': effect.ci_high + bias,
    }
    table = pd.DataFrame(columns, index=pd.Index(exposure.columns, name='Covariate', dtype=object))
    return table.sort_values(['bias', 'outcome_share'], ascending=False)
