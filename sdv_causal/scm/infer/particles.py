"""A particle filter per row, run down the graph for many rows at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from sdv_causal.numerics import noise
from sdv_causal.scm.infer.evidence import Evidence
from sdv_causal.scm.mechanism.conditional import Conditional
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.model import CausalModel
from sdv_causal.scm.rows import Rows, chunks

_PILOT_ROWS = 8192
_RESAMPLING_SHARE = 0.8


@dataclass
class Draws:
    """Each row's draws, side by side, with its particles' total weight and effective number."""

    values: Tensor
    log_weight: Tensor
    effective: Tensor


@dataclass
class Pilot:
    """Rows drawn with no evidence, and what a good log-likelihood is for each class or set.

    That is a level's best probability, and a number's usual density. Weights cannot show that every
    particle has missed the rare parents that explain a value. Measured against these, it shows.
    """

    rows: Rows
    yardsticks: dict[int, Tensor]


class ParticleFilter:
    """Draws the observed columns' ancestors, weighted by the likelihood of what is observed."""

    def __init__(self, model: CausalModel, evidence: Evidence, generator: torch.Generator) -> None:
        self._model, self._allowed, self._generator = model, evidence.allowed, generator
        self.mechanisms = _evidence_first(model, evidence.observed)
        self._last_use = {
            column: step
            for step, mechanism in enumerate(self.mechanisms)
            for column in (mechanism.child, *mechanism.parents)
        }

    @cached_property
    def pilot(self) -> Pilot:
        rows, yardsticks = Rows(self._model.columns, self._model.blank(_PILOT_ROWS)), {}
        for step, mechanism in enumerate(self.mechanisms):
            child, conditional = mechanism.child, mechanism.given(rows)
            rows.set(child, conditional.draw(self._generator))
            yardsticks[child] = self._yardstick(child, conditional, rows)
            rows.forget(parent for parent in mechanism.parents if self._last_use[parent] == step)
        return Pilot(rows, yardsticks)

    def _yardstick(self, child: int, conditional: Conditional, rows: Rows) -> Tensor:
        if child in self._allowed:
            return conditional.draw_allowed(self._allowed[child], self._generator)[1].max()
        best, smooth = conditional.log_probs.amax(1), conditional.column.num_level_classes
        is_continuous = rows.classes(child) == smooth
        if conditional.column.has_continuous and is_continuous.any():
            best[smooth] = conditional.log_prob(rows[child], self._generator)[
                is_continuous
            ].median()
        return best

    def run(self, evidence: Evidence, particles: int, picks: int = 1) -> Draws:
        """Give each row its own particles, and pick some of them by weight."""
        parts = chunks(evidence.size, max(1, 2 * self._model.chunk_size // particles))
        found = [self._run(evidence.take(part), particles, picks) for part in parts]
        return Draws(*(torch.cat(each, dim=-1) for each in zip(*found, strict=True)))

    def _run(self, evidence: Evidence, particles: int, picks: int) -> tuple[Tensor, Tensor, Tensor]:
        size, device = evidence.size, evidence.values.device
        rows = Rows(self._model.columns, self._model.blank(1).expand(-1, size * particles))
        starts = particles * torch.arange(size, device=device)[:, None]
        log_weights = torch.zeros(size, particles, device=device)
        effective = torch.full((size,), float(particles), device=device)
        # Resampling moves only the columns still to be read. The rest are traced back at the end.
        live: list[int] = []
        trail: list[tuple[dict[int, Tensor], Tensor]] = []
        for step, mechanism in enumerate(self.mechanisms):
            live.append(mechanism.child)
            likelihood = self._advance(mechanism, rows, evidence, particles)
            if likelihood is None:
                continue
            log_weights = log_weights + likelihood
            weights = log_weights.softmax(1)
            survivors = 1 / weights.square().sum(1)
            support = self._support(mechanism, evidence, likelihood)
            effective = effective.minimum(survivors).minimum(support)
            if step + 1 < len(self.mechanisms) and survivors.mean() < _RESAMPLING_SHARE * particles:
                # Systematic resampling leaves a row with equal weights as it is.
                slots = torch.arange(particles, device=device)
                ranks = (slots + noise.uniform(self._generator, size, 1)) / particles
                index = (_pick(weights, ranks) + starts).flatten()
                trail.append(({c: rows[c] for c in live if self._last_use[c] <= step}, index))
                live = [column for column in live if self._last_use[column] > step]
                rows = rows.take(index, live)
                mean_weight = log_weights.logsumexp(1, keepdim=True) - math.log(particles)
                log_weights = mean_weight.expand(size, particles)

        ranks = noise.uniform(self._generator, size, picks)
        chosen = (_pick(log_weights.softmax(1), ranks) + starts).flatten()
        values = self._model.blank(len(chosen))
        for column in live:
            values[column] = rows[column][chosen]
        for retired, index in reversed(trail):
            chosen = index[chosen]
            for column, cells in retired.items():
                values[column] = cells[chosen]
        return values, log_weights.logsumexp(1), effective

    def _advance(
        self, mechanism: Mechanism, rows: Rows, evidence: Evidence, particles: int
    ) -> Tensor | None:
        """Fill in a column. Return each particle's log-likelihood, if that tells any apart."""
        child = mechanism.child
        cells = evidence.values[child].repeat_interleave(particles)
        rows.set(child, cells)
        is_free, is_telling = ~evidence.given[child], evidence.is_telling(mechanism)
        (needed,) = (is_free | is_telling).nonzero(as_tuple=True)
        if not len(needed):
            return None
        index: Tensor | slice = slice(None)
        if len(needed) < 0.7 * evidence.size:
            slots = torch.arange(particles, device=rows.device)
            index = (particles * needed[:, None] + slots).flatten()
            rows = rows.take(index, mechanism.parents)
        conditional, log_mass = mechanism.given(rows), None
        if is_free.any():
            drawn, log_mass = evidence.draw(child, conditional, self._generator)
            cells[index] = drawn.where(is_free.repeat_interleave(particles)[index], cells[index])
        if not is_telling.any():
            return None
        likelihood = torch.zeros_like(cells, dtype=torch.float32)
        likelihood[index] = (
            conditional.log_prob(cells[index], self._generator) if log_mass is None else log_mass
        )
        return likelihood.view(-1, particles).where(is_telling[:, None], 0)

    def _support(self, mechanism: Mechanism, evidence: Evidence, likelihood: Tensor) -> Tensor:
        """Return how many particles' worth of its yardstick the likelihood adds up to."""
        child = mechanism.child
        yardstick = self.pilot.yardsticks[child]
        if child not in evidence.allowed:
            yardstick = yardstick[self._model.columns[child].classify(evidence.values[child])]
        support = (likelihood.logsumexp(1) - yardstick).exp()
        return support.where(evidence.is_telling(mechanism), math.inf)


def _pick(weights: Tensor, ranks: Tensor) -> Tensor:
    bounds = weights.double().cumsum(1)
    return torch.searchsorted(bounds, ranks * bounds[:, -1:]).clamp(max=weights.shape[1] - 1)


def _evidence_first(model: CausalModel, observed: set[int]) -> Sequence[Mechanism]:
    """Order the observed columns and their ancestors so that evidence comes as soon as it can."""
    ancestry = {column: model.upstream([column]) for column in model.order if column in observed}
    ordered: list[Mechanism] = []
    while ancestry:
        needed = ancestry.pop(min(ancestry, key=lambda column: len(ancestry[column])))
        ordered += [mechanism for mechanism in model.mechanisms if mechanism.child in needed]
        for others in ancestry.values():
            others -= needed
    return ordered
