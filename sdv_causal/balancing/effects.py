"""An estimated effect, with its uncertainty and what it is an effect of."""

import textwrap
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

_MAX_COLUMNS_PRINTED = 20


@dataclass(frozen=True, repr=False)
class EffectEstimate:
    """An average treatment effect with its interval.

    Attributes:
        estimand: ``'ATT'``, ``'ATE'``, ``'ATC'`` or, with an instrument, ``'LATE'``.
        estimate: The effect on its ``scale``. A difference is in the outcome's units.
        std_error: Its standard error. The interval is wider on the side where events are scarce.
        ci_low: The lower end of the interval.
        ci_high: The upper end.
        p_value: Two-sided, against no effect.
        control_mean: The population's mean outcome had nobody been treated.
        treated_mean: The same, had everybody been treated.
        contrast: The treatment's two levels and the outcome, in words.
        population: The rows that the effect describes, in words.
        num_trimmed: How many of the population's rows ``trim=True`` dropped.
        adjusted_for: The covariates.
        not_adjusted_for: The columns that have no part in the estimate.
        level: The interval's confidence level.
        scale: ``'difference'``, ``'ratio'`` or ``'odds_ratio'``.
        assumptions: What must hold for the effect to be causal.
        num_missing_outcomes: How many rows had no outcome, and were stood in for by others.
    """

    estimand: str
    estimate: float
    std_error: float
    ci_low: float
    ci_high: float
    p_value: float
    control_mean: float
    treated_mean: float
    contrast: str
    population: str
    num_trimmed: int
    adjusted_for: list[str]
    not_adjusted_for: list[str]
    level: float = 0.95
    scale: str = 'difference'
    assumptions: tuple[str, ...] = ()
    num_missing_outcomes: int = 0

    def to_frame(self) -> pd.DataFrame:
        """Return the attributes as one row."""
        return pd.DataFrame([asdict(self)])

    def __repr__(self) -> str:
        # Three digits of the standard error are all that the data can vouch for.
        is_known = 1e-12 < self.std_error < np.inf
        digits = max(0, 2 - int(np.floor(np.log10(self.std_error)))) if is_known else 3
        estimate, low, high, error = (
            f'{value:,.{digits}f}'
            for value in (self.estimate, self.ci_low, self.ci_high, self.std_error)
        )
        details = {
            'Effect of': self.contrast,
            'Population': self.population,
            'Adjusted for': _list_columns(self.adjusted_for),
            'Not adjusted for': _list_columns(self.not_adjusted_for),
            'Assumes': '; '.join(self.assumptions),
        }
        scale = '' if self.scale == 'difference' else f' ({self.scale.replace("_", " ")})'
        lines = [
            f'{self.estimand}{scale} = {estimate}  ({100 * self.level:g}% interval {low} to {high},'
            f' standard error {error})'
        ]
        for label, text in details.items():
            lines += textwrap.wrap(
                text, 100, initial_indent=f'  {label + ":":18}', subsequent_indent=' ' * 20
            )
        return '\n'.join(lines)


def _list_columns(names: list[str]) -> str:
    rest = len(names) - _MAX_COLUMNS_PRINTED
    listed = ', '.join(names[:_MAX_COLUMNS_PRINTED]) or 'none'
    return f'{listed} and {rest} more' if rest > 0 else listed
