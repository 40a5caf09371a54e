"""The hours and days that a date keeps to, and the cycles of a date that other columns follow."""

from dataclasses import dataclass

import torch
from scipy.stats import chi2
from torch import Tensor

from sdv_causal.encoding.column import Column
from sdv_causal.encoding.cycles import CYCLES, DAY, HOUR
from sdv_causal.numerics import noise
from sdv_causal.scm.mechanism.mixture import pick
from sdv_causal.scm.rows import Rows

_SCREENED_ROWS = 20_000
_MIN_ROWS = 50
_CHANCE = 1e-3
_NEVER = -14.0
_OUTSIDE = -40.0
# How many days each way a draw may move. Quantiles follow the seasons well enough.
_REACH = {'hour': 0, 'weekday': 3, 'day': 15}


@dataclass
class Calendar:
    """A log-factor for each place in each of these cycles."""

    names: list[str]
    log_factors: list[Tensor]

    def log_factor(self, dates: Tensor, names: tuple[str, ...] = tuple(_REACH)) -> Tensor:
        pairs = zip(self.names, self.log_factors, strict=True)
        found = (own[CYCLES[name].find_places(dates)] for name, own in pairs if name in names)
        return sum(found, torch.zeros_like(dates, dtype=torch.float32))

    def move(
        self, dates: Tensor, step: float, low: Tensor, high: Tensor, generator: torch.Generator
    ) -> Tensor:
        """Move unrounded draws to a nearby day, then to an hour of it, between these ends."""

        def choose(options: Tensor, names: tuple[str, ...]) -> Tensor:
            is_outside = (options < low) | (options > high)
            logits = self.log_factor(options + step / 2, names) + _OUTSIDE * is_outside
            return pick(options, noise.choose(logits, generator, len(dates)))

        if reach := max(_REACH[name] for name in self.names):
            days = torch.arange(-reach, reach + 1).to(dates)[:, None]
            dates = choose(dates + DAY * days, ('weekday', 'day'))
        if 'hour' in self.names:
            midnight = dates - HOUR * CYCLES['hour'].find_places(dates + step / 2)
            dates = choose(midnight + HOUR * torch.arange(24).to(dates)[:, None], ('hour',))
        return dates


def fit_calendar(rows: Rows, child: int, kept: Tensor, residuals: Tensor) -> Calendar | None:
    """Return the cycles in which the rows ``kept`` fall unevenly, and draws are free to move."""
    column, dates, calendar = rows.columns[child], rows[child][kept], Calendar([], [])
    if not column.spec.is_date or len(dates) < _MIN_ROWS:
        return None
    spread = float(residuals[:_SCREENED_ROWS].quantile(dates.new_tensor([0.1, 0.9])).diff())
    holders = rows.holders.take(kept.cpu().numpy())
    for name in (name for name in _find_visible(column) if name in _REACH):
        cycle = CYCLES[name]
        places = cycle.find_places(dates)
        # Blurred over a whole cycle, the same dates show what chance and the calendar give.
        shifts = (
            torch.linspace(-0.5, 0.5, 2 * cycle.num_places + 1).to(dates)[1:, None] * cycle.period
        )
        blurred = cycle.find_places(column.grid.snap(dates[:2000] + shifts)).flatten()
        expected = blurred.bincount(minlength=cycle.num_places) * (len(dates) / len(blurred))
        counts = places.bincount(minlength=cycle.num_places).float()
        statistic = ((counts - expected).square() / expected.clamp(min=1)).sum()
        if spread > cycle.period and chi2.sf(float(statistic), cycle.num_places - 1) < _CHANCE:
            subjects = counts.new_tensor(holders.count(places.cpu().numpy(), cycle.num_places))
            is_rare = (subjects < holders.least) & (expected > 0)
            counts[is_rare] = expected[is_rare] * counts[is_rare].sum() / expected[is_rare].sum()
            calendar.names.append(name)
            calendar.log_factors.append(
                (counts / expected).log().nan_to_num(_NEVER).clamp(_NEVER, -_NEVER)
            )
    return calendar if calendar.names else None


def find_cycles(rows: Rows) -> None:
    """Give each date, as features, the cycles that some other column follows."""
    dates = [index for index, column in enumerate(rows.columns) if _find_visible(column)]
    if not dates:
        return
    others = [index for index, column in enumerate(rows.columns) if not column.spec.is_date]
    if not others:
        return
    sample = rows.take(torch.arange(min(rows.size, _SCREENED_ROWS), device=rows.device))
    targets = torch.cat([_read_briefly(sample, index) for index in others]).double()
    for index in dates:
        column, is_known = rows.columns[index], ~sample[index].isnan()
        if is_known.sum() < _MIN_ROWS:
            continue
        trend = sample.inputs([index])[:, is_known].double()
        left = _remove(targets[:, is_known], trend)
        for name in _find_visible(column):
            waves = _remove(CYCLES[name].features(sample[index][is_known]).double(), trend)
            explained = 1 - _remove(left, waves).square().sum(1) / left.square().sum(1).clamp(
                min=1e-6
            )
            best = float(explained.where(left.square().sum(1) > 1, 0).max()) * left.shape[1]
            if chi2.sf(best, len(waves)) < _CHANCE / len(targets):
                column.cycles.append(name)
        sample.forget([index])


def _find_visible(column: Column) -> list[str]:
    """Return the cycles that a date's span and resolution can show."""
    if not (column.spec.is_date and column.has_numbers):
        return []
    span, step = column.high - column.low, column.grid.step
    return [name for name, c in CYCLES.items() if span >= c.least_span and step < c.period / 2]


def _read_briefly(rows: Rows, index: int) -> Tensor:
    """Return a column's standardised number, if it has one, and flags on its first classes."""
    column = rows.columns[index]
    flags = (
        rows.classes(index) == torch.arange(min(column.num_classes, 4), device=rows.device)[:, None]
    )
    numbers = column.warp.forward(rows[index]).nan_to_num().clamp(-4, 4)[None]
    return torch.cat([flags, numbers[: column.is_number]])


def _remove(targets: Tensor, design: Tensor) -> Tensor:
    moments = design @ design.T
    moments.diagonal().add_(1e-6)
    return targets - torch.linalg.solve(moments, design @ targets.T).T @ design
