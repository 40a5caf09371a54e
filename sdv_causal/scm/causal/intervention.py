"""Carrying a change down the graph: do(), counterfactuals and the removal of edges."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from sdv_causal.numerics import noise
from sdv_causal.scm.causal.counterfactual import keep_noise
from sdv_causal.scm.infer.evidence import Evidence
from sdv_causal.scm.infer.posterior import sample_posterior
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.model import CausalModel
from sdv_causal.scm.rows import Rows, chunks

# Where the parents make "missing" this probable, there is no value behind it: no job, no salary.
STRUCTURAL = 0.97

Policy = Callable[[Tensor], Tensor]


@dataclass
class Change:
    """What is done to the model.

    Attributes:
        policies: For each group of columns, a map from the whole matrix of natural values to the
            group's new values.
        responding: The columns that take new values from their mechanisms.
        cut: For some children, the parents that they read from an unrelated row.
    """

    policies: Mapping[tuple[int, ...], Policy]
    responding: set[int]
    cut: Mapping[int, Collection[int]] = field(default_factory=dict)

    @property
    def altered(self) -> set[int]:
        return self.responding.union(*self.policies)

    def read(self, model: CausalModel) -> set[int]:
        """Return the columns whose values the answer depends on."""
        parents = (m.parents for m in model.mechanisms if m.child in self.responding)
        return self.altered.union(*parents)


@dataclass
class World:
    """Rows with the value behind each missing cell, and flags on the cells that stay hidden."""

    values: Tensor
    hidden: Tensor

    @property
    def visible(self) -> Tensor:
        return self.values.masked_fill(self.hidden, torch.nan)

    def take(self, index: Tensor) -> 'World':
        return World(self.values[:, index], self.hidden[:, index])


def uncover(
    model: CausalModel,
    values: Tensor,
    change: Change,
    unknown: Collection[int],
    generator: torch.Generator,
) -> World:
    """Draw the values behind the missing cells that a change reads, given all but ``unknown``.

    With "missing" as a mere class, a confounder would stay unadjusted in those rows.
    """
    read = change.read(model)
    hidden, given = values.isnan(), ~values.isnan()
    for index, column in enumerate(model.columns):
        is_class = column.has_missing and (
            index not in read or (index not in change.altered and _is_lone_cause(model, index))
        )
        hidden[index] &= index in read and not is_class and index not in unknown
        given[index] = (given[index] | is_class) & (index not in unknown)
    (gaps,) = hidden.any(0).nonzero(as_tuple=True)
    values = values.clone()
    if len(gaps):
        evidence = Evidence(values[:, gaps], given[:, gaps], missing_above=STRUCTURAL)
        filled = sample_posterior(model, evidence, generator)
        values[:, gaps] = filled.where(hidden[:, gaps], values[:, gaps])
    return World(values, hidden)


def _is_lone_cause(model: CausalModel, column: int) -> bool:
    """No path runs through a root with one child, so there "missing" is exact as a class."""
    num_children = sum(column in mechanism.parents for mechanism in model.mechanisms)
    return num_children == 1 and len(model.upstream([column])) == 1


@torch.no_grad()
def apply_change(
    model: CausalModel,
    factual: World,
    change: Change,
    fresh: Collection[int],
    generator: torch.Generator,
) -> World:
    """Return the other world. Responding columns keep their noise, unless they are ``fresh``."""
    world = World(factual.values.clone(), factual.hidden.clone())
    size = world.values.shape[1]
    strangers = model.blank(size if change.cut else 0)
    model.redraw(
        strangers, model.upstream(set().union(*change.cut.values())), generator, STRUCTURAL
    )
    last_of_group = {max(group, key=model.order.index): group for group in change.policies}
    extrapolates = torch.zeros(size, dtype=torch.bool, device=model.device)
    for mechanism in model.mechanisms:
        child = mechanism.child
        if child in change.responding:
            for part in chunks(size, model.chunk_size):
                rows = Rows(model.columns, world.values[:, part])
                for parent in change.cut.get(child, ()):
                    rows.set(parent, strangers[parent, part])
                if child in fresh:
                    values, hidden = _draw(mechanism, rows, ~extrapolates[part], generator)
                else:
                    before = Rows(model.columns, factual.values[:, part])
                    was_hidden = factual.hidden[child, part]
                    values, hidden = _follow(mechanism, before, was_hidden, rows, generator)
                    values = values.where(extrapolates[part], _bound(mechanism, rows, values))
                world.values[child, part], world.hidden[child, part] = values, hidden
        if child in last_of_group:
            group = list(last_of_group[child])
            _apply_policy(change.policies[last_of_group[child]], group, world)
            for column in (c for c in group if model.columns[c].is_number):
                values, encoding = world.values[column], model.columns[column]
                extrapolates |= (values < encoding.low) | (values > encoding.high)
    return world


def _apply_policy(policy: Policy, group: list[int], world: World) -> None:
    """A policy that leaves a missing cell missing acts on the value behind it."""
    shown = policy(world.visible if world.hidden[group].any() else world.values)
    hidden = shown.isnan() & world.hidden[group]
    world.values[group] = policy(world.values).where(hidden, shown) if hidden.any() else shown
    world.hidden[group] = hidden


def _bound(mechanism: Mechanism, rows: Rows, values: Tensor) -> Tensor:
    """Keep numbers in the observed range, widened to an observed cell that lay outside it."""
    column = rows.columns[mechanism.child]
    if not (column.has_continuous and column.spec.bounded):
        return values
    observed = rows[mechanism.child]
    was_outside = (observed < column.low) | (observed > column.high)
    return values.where(was_outside, values.clamp(column.low, column.high))


def _draw(
    mechanism: Mechanism, rows: Rows, bounded: Tensor, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    conditional = mechanism.given(rows)
    chance = conditional.missing_probability
    values = conditional.without_missing(STRUCTURAL).draw(generator, bounded)
    is_hidden = (noise.uniform(generator, rows.size) < chance) & (chance <= STRUCTURAL)
    return values, is_hidden


def _follow(
    mechanism: Mechanism, before: Rows, was_hidden: Tensor, after: Rows, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Return a column's counterfactual values. Where no parent moved, nothing does."""
    child = mechanism.child
    values, hidden = before[child].clone(), was_hidden.clone()
    moved = torch.zeros_like(hidden)
    for parent in mechanism.parents:
        moved |= ~before[parent].isclose(after[parent], rtol=0, atol=0, equal_nan=True)
    if not moved.any():
        return values, hidden
    (index,) = moved.nonzero(as_tuple=True)
    old, new = (mechanism.given(rows.take(index, mechanism.parents)) for rows in (before, after))
    observed = values[index]
    kept = keep_noise(observed.nan_to_num(), old, new, generator)
    unrelated = new.without_missing().draw(generator, bounded=False)
    kept = unrelated.where(observed.isnan(), kept)
    if old.column.has_missing:
        # Being missing has a noise of its own: a rank below its probability, or above it.
        chance, new_chance = old.missing_probability, new.missing_probability
        rank = noise.uniform(generator, len(index))
        rank = torch.where(
            hidden[index] | observed.isnan(), rank * chance, chance + rank * (1 - chance)
        )
        hidden[index] = rank < new_chance
        kept = kept.masked_fill(hidden[index] & (new_chance > STRUCTURAL), torch.nan)
    values[index] = kept
    return values, hidden
