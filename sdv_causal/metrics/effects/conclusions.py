"""Whether a coefficient from synthetic rows leads to the conclusion that the real one does."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

KEPT = 'kept'
NO_EFFECT = 'no clear effect'
LOST = 'lost'
INVENTED = 'invented'
REVERSED = 'reversed'
WEAKER = 'weaker'
STRONGER = 'stronger'
UNKNOWN = 'cannot tell'
WRONG = (REVERSED, LOST, INVENTED)

Z_95 = float(ndtri(0.975))
ALLOWANCE = 1.5  # Standard errors of the gap. Wider, and a lost effect of 2.5 of them would pass.
MIN_SHARE = 0.4  # An unclear effect that is less than this share of a clear one is not that effect.
CLOSE_SCORE = 0.8
FINEST = 0.01  # Of the unit. However large the table, no finer standard error counts.
COARSEST = 0.25  # Of the unit. Tables that could hide a gap this large prove no agreement.


@dataclass(frozen=True)
class Coefficient:
    """One coefficient in both tables.

    Attributes:
        real: Its value in the real rows.
        synthetic: Its value in the synthetic rows, or NaN if they do not decide it.
        std_error: The real value's standard error.
        size_ratio: Real rows over synthetic rows. This sets the synthetic value's error, so that
            noisy rows do not earn a wider allowance.
        unit: The coefficient that would stand for a correlation of 1.
    """

    real: float
    synthetic: float
    std_error: float
    size_ratio: float
    unit: float

    @property
    def gap(self) -> float:
        """The distance between the two values."""
        return abs(self.real - self.synthetic)

    @property
    def errors(self) -> tuple[float, float]:
        """The standard errors by which the real and the synthetic value are judged."""
        real = max(self.std_error, FINEST * self.unit)
        return real, self.std_error * np.sqrt(self.size_ratio)

    def is_beyond_chance(self, num_rivals: int) -> bool:
        """Tell whether two real samples would hardly show this gap in any of so many terms."""
        return bool(self.gap > -ndtri(0.005 / num_rivals) * np.hypot(*self.errors))

    def judge(self, num_rivals: int = 1) -> tuple[str, float]:
        """Return the conclusion and a score from 0 to 1, which is NaN where the rows cannot tell.

        Args:
            num_rivals: How many coefficients are judged together. Among many, sampling the
                synthetic rows would otherwise spoil some by chance.
        """
        error, noise = self.errors
        luck = -ndtri(0.025 / num_rivals) * noise if num_rivals > 1 else 0
        allowance = max(ALLOWANCE * np.hypot(error, noise), luck)
        is_clear = abs(self.real) > Z_95 * error
        if np.isnan(self.synthetic):
            return (LOST, 0.0) if is_clear and abs(self.real) > luck else (UNKNOWN, np.nan)
        real, synthetic = abs(self.real), self.synthetic * (-1 if self.real < 0 else 1)
        larger = max(real, abs(synthetic))
        score = float(np.clip(1 - (self.gap - allowance) / max(larger - allowance, error), 0, 1))

        if is_clear and synthetic < min(MIN_SHARE * real, Z_95 * max(noise, FINEST * self.unit)):
            if self.gap < luck:
                return UNKNOWN, np.nan
            is_reversed = synthetic < -Z_95 * max(error, noise)
            return REVERSED if is_reversed else LOST, min(score, max(synthetic / real, 0))
        is_new = abs(synthetic) > max(Z_95 * error, Z_95 * noise, real / MIN_SHARE)
        if not is_clear and is_new and score < CLOSE_SCORE:
            return INVENTED, min(score, max(real / synthetic, 0))
        if score < CLOSE_SCORE:
            return STRONGER if synthetic > real else WEAKER, score
        if allowance + error > COARSEST * self.unit and not (is_clear and real > allowance):
            return UNKNOWN, np.nan
        return KEPT if is_clear else NO_EFFECT, score


def get_span(values: np.ndarray) -> float:
    """Return a term's typical step: half the step of a flag, and otherwise a standard deviation."""
    low, high = values.min(), values.max()
    is_flag = ((values == low) | (values == high)).all()
    return float((high - low) / 2 if is_flag else values.std())
