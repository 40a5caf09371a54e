"""When a lack of overlap is bad enough to refuse an answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sdv_causal.balancing.inference.sample import Balanced, Sample
from sdv_causal.balancing.learners.regression import FOLDS, Regression
from sdv_causal.balancing.support.overlap import Forecast, Overlap
from sdv_causal.errors import OverlapError

_MAX_UNSUPPORTED_SHARE = 0.1
_MAX_UNSUPPORTED_AT_A_DOSE = 1 / 3
_MAX_SMD = 0.25
_CLEAR_SCORE = 2.5


class Prognosis(NamedTuple):
    """An outcome, its model and held-out ``[imputations, rows, arms]``, and the effect's error."""

    outcome: np.ndarray
    model: Regression | None
    predictions: np.ndarray
    std_error: float


@dataclass
class Gap:
    """A part of the population that an arm cannot speak for. ``overlap`` can tell its rows."""

    overlap: Overlap
    arm: int
    share: float
    causes: list[str]
    harm: str = ''

    def explain(self, estimand: str, population: str, arm: str, *, trimmed: bool) -> OverlapError:
        """Return the refusal. ``population`` and ``arm`` are in words."""
        known = ' and a known outcome' if self.overlap.follow_up else ''
        cause = (
            f'The columns that set them apart are {self.causes}. Leave out any that is a result of'
            ' the treatment, or'
            if self.causes
            else 'No column stands out. You can'
        )
        cure = (
            'collect rows where the arms meet: trimming did not help'
            if trimmed
            else 'choose another estimand, or pass trim=True to describe only the rows that overlap'
        )
        return OverlapError(
            f'The arms do not overlap enough for the {estimand}: {self.share:.0%} of the'
            f' {population} are unlike any row with {arm}{known}{self.harm}. {cause} {cure}.'
        )


def find_wide_gap(
    overlap: Overlap, sample: Sample, columns: Sequence[str], *, is_dose: bool
) -> Gap | None:
    """Find over a tenth of the population with next to no chance of some arm.

    A curve borrows from neighbouring doses, so each of its bands need only reach most of the rows.
    """
    lonely = overlap.find_unlikely(sample.covariates).T & sample.members & ~sample.sources
    share, arm = sample.population @ lonely.any(axis=0), int((lonely @ sample.population).argmax())
    if is_dose:
        share = sample.population @ lonely[arm]
    if share <= (_MAX_UNSUPPORTED_AT_A_DOSE if is_dose else _MAX_UNSUPPORTED_SHARE):
        return None
    return Gap(overlap, arm, share, overlap.find_causes(sample, lonely[arm], arm, columns))


def find_harmful_gap(
    overlap: Overlap, rows: Balanced, prognosis: Prognosis | None, columns: Sequence[str]
) -> Gap | None:
    """Find rows that no weights can stand in for, and whose absence can move the estimate.

    The outcome model fills in for such rows unchecked. That is taken to be harmless where they are
    few, and in their own arm fare as the other rows lead one to expect.
    """
    sample, population = rows.sample, rows.sample.population
    unlikely = overlap.find_unlikely(sample.covariates)
    if prognosis and prognosis.model:
        overlap = replace(overlap, forecast=Forecast(rows.scaler, prognosis.model))
    for arm in sample.weighted_arms:
        found = overlap.add_regions(sample, arm)
        lonely = (found.locate(sample.covariates).any(axis=0) | unlikely[:, arm]) & sample.members
        if not lonely.any():
            continue
        shares = sample.sources[arm] * rows.weights.mean(axis=0)
        shares /= shares.sum()
        harm = ''
        if (smd := _measure_smd(sample, shares, found)) > _MAX_SMD:
            harm = f', and an SMD of {smd:.2f} stays after weighting'
        if prognosis and (bias := _measure_bias(rows, prognosis, lonely, shares)):
            harm = (
                f', and their outcomes are unusual enough to move the estimate by {bias:.3g}, with'
                f' a standard error of {prognosis.std_error:.3g}'
            )
        if harm:
            causes = found.find_causes(sample, lonely, arm, columns)
            return Gap(found, arm, population @ lonely, causes, harm)
    return None


def _measure_bias(
    rows: Balanced, prognosis: Prognosis, lonely: np.ndarray, shares: np.ndarray
) -> float:
    """Return how far the lonely rows could move the estimate, or 0 if that is within its error."""
    sample, (outcome, _, predictions, std_error) = rows.sample, prognosis
    predictions = predictions.mean(axis=0)
    least = max(std_error, 1e-6 * np.nanstd(outcome))
    unbalanced = abs((sample.population - shares) @ predictions).max()
    own = abs((sample.population * lonely) @ (predictions - shares @ predictions)).max()
    if min(unbalanced, own) <= least:
        return 0
    others = np.where(lonely, np.nan, outcome)
    if (sample.sources & ~lonely).sum(axis=1).min() < FOLDS:
        return unbalanced
    expected = rows.cross_fit(others, np.random.default_rng(0))[1].mean(axis=0)
    surprises = np.nan_to_num(outcome - expected[np.arange(len(outcome)), sample.arms])
    parts = sample.population * lonely * surprises
    bias, noise = abs(parts.sum()), np.linalg.norm(np.bincount(sample.clusters, parts))
    return min(bias, unbalanced) if bias > max(least, _CLEAR_SCORE * noise) else 0


def _measure_smd(sample: Sample, shares: np.ndarray, overlap: Overlap) -> float:
    """Return the worst SMD left among the columns by which an arm is ruled out."""
    ruled = [each.column for each in overlap.regions if each.is_rule and each.column >= 0]
    values = sample.covariates[0][:, ruled]
    values = values - sample.population @ values
    spreads = np.sqrt(sample.population @ values**2)
    spreads = np.maximum(spreads, values.std(axis=0) / 2)
    return float((abs(shares @ values) / spreads).max(initial=0))
