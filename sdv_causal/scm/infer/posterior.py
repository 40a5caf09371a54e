"""Completing rows by Bayes' rule: conditional sampling and imputation."""

import torch
from torch import Tensor

from sdv_causal.numerics import noise
from sdv_causal.scm.infer.evidence import Evidence
from sdv_causal.scm.infer.gaussian import GaussianGuide
from sdv_causal.scm.infer.gibbs import Source, sweep
from sdv_causal.scm.infer.particles import Draws, ParticleFilter
from sdv_causal.scm.infer.rejection import draw_shared
from sdv_causal.scm.infer.solving import find_unsolved
from sdv_causal.scm.mechanism.counts import RULED_OUT
from sdv_causal.scm.model import CausalModel
from sdv_causal.scm.rows import Rows, chunks

_FIRST_PARTICLES = 32
_MAX_PARTICLES = 32_768
_ENOUGH_PARTICLES = 8.0  # effective ones, per row
_FAINT = 1e-6
_MAX_BUNDLE = 64
# A round spends this many particles per unsettled row or, if that is more, so many evaluations.
_PARTICLES_PER_ROW = 64
_WORK_PER_CALL = 300_000
_SWEEPS: tuple[Source, ...] = ('nearby', 'mechanism')
_MAX_SOLVING_ROUNDS = 12
_EXTRA_SWEEPS: tuple[Source, ...] = ('nearby', 'nearby', 'mechanism', 'nearby')


@torch.no_grad()
def sample_posterior(model: CausalModel, evidence: Evidence, generator: torch.Generator) -> Tensor:
    """Return one draw per row that agrees with the evidence.

    A row whose observed cells have only given parents is drawn exactly, and so are many rows that
    share likely evidence. Any other is picked from weighted particles, more of them where few are
    effective, and then refreshed by MCMC.
    """
    particle_filter = ParticleFilter(model, evidence, generator)
    mechanisms = particle_filter.mechanisms
    is_open = torch.zeros(evidence.size, dtype=torch.bool, device=model.device)
    for mechanism in mechanisms:
        is_open |= evidence.is_telling(mechanism)

    values = model.blank(evidence.size)
    if not is_open.all():
        values[:, ~is_open] = particle_filter.run(evidence.take(~is_open), 1).values
    (open_rows,) = is_open.nonzero(as_tuple=True)
    for index, drawn in draw_shared(particle_filter, evidence.take(open_rows), generator):
        values[:, open_rows[index]], is_open[open_rows[index]] = drawn, False
    if is_open.any():
        values[:, is_open] = _infer(model, particle_filter, evidence.take(is_open), generator)
    rest = set(model.order) - {mechanism.child for mechanism in mechanisms}
    return model.redraw(values, rest, generator, evidence.missing_above)


def _infer(
    model: CausalModel,
    particle_filter: ParticleFilter,
    evidence: Evidence,
    generator: torch.Generator,
) -> Tensor:
    mechanisms = particle_filter.mechanisms
    draws = particle_filter.run(evidence, _FIRST_PARTICLES)
    guide = GaussianGuide(mechanisms, particle_filter.pilot.rows, model.chunk_size)
    is_settled = guide.move(draws.values, evidence, generator)
    draws.effective[is_settled] = torch.inf
    _add_particles(particle_filter, evidence, draws, generator)

    def refresh(chosen: Tensor, *sources: Source) -> None:
        for source in sources if chosen.any() else ():
            sweep(model, mechanisms, draws.values, evidence, chosen, generator, source)

    refresh(draws.effective < 1, 'every class')
    refresh(draws.effective < _ENOUGH_PARTICLES, *_EXTRA_SWEEPS)
    refresh(~is_settled, *_SWEEPS)
    for _ in range(_MAX_SOLVING_ROUNDS):  # after rounding, only some draws have a solution
        unsolved = find_unsolved(mechanisms, Rows(model.columns, draws.values), evidence.given)
        if not unsolved.any():
            break
        refresh(unsolved, *_SWEEPS)
    return draws.values


def _add_particles(
    particle_filter: ParticleFilter, evidence: Evidence, draws: Draws, generator: torch.Generator
) -> None:
    """Give rows with few effective particles four times as many, the weakest rows first.

    Rows with the same evidence share theirs, so a rare condition has enough however many ask.
    """
    budget = _PARTICLES_PER_ROW * int(draws.effective.isfinite().sum())
    budget = max(budget, _WORK_PER_CALL // len(particle_filter.mechanisms))
    particles = _FIRST_PARTICLES
    while (particles := 4 * particles) <= min(_MAX_PARTICLES, budget):
        (weak,) = (draws.effective < _ENOUGH_PARTICLES).nonzero(as_tuple=True)
        if not len(weak):
            return
        bundle, slot = evidence.take(weak).bundle(_MAX_BUNDLE)
        need = bundle.bincount(_ENOUGH_PARTICLES / (draws.effective[weak] + _FAINT))
        places = need.argsort(descending=True).argsort()[bundle]
        weak, bundle, slot = (x[places < budget // particles] for x in (weak, places, slot))
        sizes = bundle.bincount()
        members, picks = torch.empty_like(sizes).scatter_(0, bundle, weak), int(sizes.max())
        more = particle_filter.run(evidence.take(members), particles, picks)
        odds = more.log_weight[bundle] - draws.log_weight[weak]
        wins = noise.uniform(generator, len(weak)) < odds.sigmoid()
        draws.values[:, weak[wins]] = more.values[:, (picks * bundle + slot)[wins]]
        draws.log_weight[weak] = draws.log_weight[weak].logaddexp(more.log_weight[bundle])
        draws.effective[weak] = (more.effective / sizes.sqrt())[bundle]


@torch.no_grad()
def find_impossible(model: CausalModel, values: Tensor, columns: set[int]) -> Tensor:
    """Flag the rows where these columns, or their ancestors, hold a class that is ruled out."""
    upstream = model.upstream(columns)
    mechanisms = [m for m in model.mechanisms if m.child in upstream and m.rules_out_classes]
    flags = torch.zeros(values.shape[1], dtype=torch.bool, device=model.device)
    for part in chunks(values.shape[1], model.chunk_size):
        rows = Rows(model.columns, values[:, part])
        for mechanism in mechanisms:
            log_probs = mechanism.given(rows).class_log_prob(rows[mechanism.child])
            flags[part] |= log_probs < RULED_OUT
    return flags
