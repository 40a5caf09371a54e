"""Mechanisms of similar width, padded and trained as one."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from sdv_causal.numerics.network import run_network
from sdv_causal.scm.fit.examples import Examples
from sdv_causal.scm.fit.likelihood.rare_rows import RareRows
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.mechanism.mixture import MIXTURE_OUTPUTS, Mixture

_PADDED_LOGIT = -60.0
_REFERENCE_BATCH = 256
_PULL = 0.4
_MAX_PULL = 0.4
_FEW_PARENTS = 3
# The first layer and the linear skip: the parents that each takes at the full rate, and its pull.
_RESTRAINED_LAYERS = ((0, 16, 1.0), (-1, 1, 1.5))
_STACK_OVERHEAD = 25_000  # the fixed cost of one more stack, in multiplications per row


class Stack:
    """All the weights lie in one matrix with a row per mechanism, so each update is one call."""

    def __init__(self, mechanisms: Sequence[Mechanism], examples: Examples) -> None:
        self.mechanisms = list(mechanisms)
        self._examples = examples
        layers = [_pad_together(layer) for layer in zip(*map(_weights, mechanisms), strict=True)]
        self._shapes = [layer.shape[1:] for layer in layers]
        self.weights = torch.cat([layer.flatten(1) for layer in layers], dim=1)
        self._prior = _pad_together([mechanism.prior[None] for mechanism in mechanisms])
        self._inputs = torch.ones_like(self._prior[:, 0], dtype=torch.long)
        self._is_parent = self._prior.new_zeros(len(mechanisms), len(examples.rows.columns))
        for row, mechanism in enumerate(mechanisms):
            self._is_parent[row, mechanism.parents] = 1
            self._prior[row, len(mechanism.prior) :, 0] = _PADDED_LOGIT
            indices = examples.feature_indices(mechanism.parents)
            self._inputs[row, : len(indices)] = torch.tensor(indices)
        classes, points = zip(*map(examples.targets, mechanisms), strict=True)
        self._classes = torch.stack(classes)
        self._points = None if points[0] is None else torch.stack(points)

    def _layers(self, weights: Tensor) -> list[Tensor]:
        parts = weights.split([shape.numel() for shape in self._shapes], dim=1)
        return [part.unflatten(1, shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def restraints(self) -> tuple[Tensor, Tensor]:
        """Return each weight's share of the learning rate, and its pull towards zero.

        With many parents, steps of the usual size drown the signal, and most parents are of no use.
        The pull is about the gradient that chance alone gives, in the units of Adam's steps.
        """
        rates, pulls = torch.ones_like(self.weights), torch.zeros_like(self.weights)
        counts = rates.new_tensor([max(len(m.parents), 1) for m in self.mechanisms])[:, None, None]
        chance = (1 + self._examples.num_training / _REFERENCE_BATCH) ** -0.5
        pull = (_PULL * chance * (counts / _FEW_PARENTS).log()).clamp(0, _MAX_PULL)
        rates_of, pulls_of = self._layers(rates), self._layers(pulls)
        for layer, free_parents, weight in _RESTRAINED_LAYERS:
            rates_of[layer][..., 1:] = (free_parents / counts).clamp(max=1).sqrt()
            pulls_of[layer][..., 1:] = weight * pull
        return rates, pulls * rates

    def training_loss(self, batch: slice, rare: RareRows | None = None) -> Tensor:
        """Return the sum of the mechanisms' mean losses, with any extra rows that they may use."""
        features = self._examples.features[:, batch]
        if rare is None:
            return self._losses(self.weights, features, batch).mean(1).sum()
        size = features.shape[1]
        index = torch.cat(
            [torch.arange(batch.start, batch.stop).to(rare.positions), rare.positions]
        )
        losses = self._losses(self.weights, torch.cat([features, rare.features], dim=1), index)
        extra = losses[:, size:] * self._is_parent[:, rare.columns]
        return (losses[:, :size].sum() + extra.sum()) / size

    def _losses(self, weights: Tensor, features: Tensor, batch: slice | Tensor) -> Tensor:
        """Return the negative log-likelihood of each mechanism in each row."""
        inputs = features.index_select(0, self._inputs.flatten()).unflatten(0, self._inputs.shape)
        logits = run_network(self._layers(weights), self._prior, inputs)
        likelihood: Tensor | float = 0.0
        if self._points is not None:
            outputs, logits = logits.split([MIXTURE_OUTPUTS, logits.shape[1] - MIXTURE_OUTPUTS], 1)
            points = self._points[:, batch]
            density = Mixture.from_outputs(outputs).log_density(points.nan_to_num())
            likelihood = density * ~points.isnan()
        if logits.shape[1] > 1:
            classes = self._classes[:, batch]
            likelihood -= cross_entropy(logits, classes, reduction='none')
        return -torch.as_tensor(likelihood)

    @torch.no_grad()
    def held_out_losses(self, weights: Tensor) -> Tensor:
        features, parts = self._examples.features, self._examples.held_out_chunks()
        return torch.cat([self._losses(weights, features[:, part], part) for part in parts], dim=1)

    def unstack(self, weights: Tensor) -> list[list[Tensor]]:
        """Return each mechanism's own weights, as views without the padding."""
        layers = [layer.split(1) for layer in self._layers(weights)]
        return [
            [
                layer[row][:, : own.shape[1], : own.shape[2]]
                for layer, own in zip(layers, _weights(mechanism), strict=True)
            ]
            for row, mechanism in enumerate(self.mechanisms)
        ]

    def keep(self, kept: Tensor) -> None:
        """Leave only the mechanisms that are flagged."""
        self.mechanisms = [
            m for m, flag in zip(self.mechanisms, kept.tolist(), strict=True) if flag
        ]
        self.weights = self.weights.detach()[kept]
        self._prior, self._inputs = self._prior[kept], self._inputs[kept]
        self._classes, self._is_parent = self._classes[kept], self._is_parent[kept]
        self._points = None if self._points is None else self._points[kept]


def _weights(mechanism: Mechanism) -> list[Tensor]:
    return mechanism.weights or []


def _pad_together(tensors: Sequence[Tensor]) -> Tensor:
    height, width = (max(tensor.shape[axis] for tensor in tensors) for axis in (1, 2))
    return torch.cat([pad(t, (0, width - t.shape[2], 0, height - t.shape[1])) for t in tensors])


def make_stacks(mechanisms: Sequence[Mechanism], examples: Examples) -> list[Stack]:
    """Group mechanisms, starting a new stack where padding would cost more than one."""

    def cost(group: list[Mechanism]) -> int:
        outputs, inputs = (max(m.prior.shape[axis] for m in group) for axis in (0, 1))
        hidden = _weights(group[0])[0].shape[1]
        return len(group) * (inputs * (hidden + outputs + 20) + outputs * (hidden + 60))

    groups: list[list[Mechanism]] = []
    for mechanism in sorted(mechanisms, key=lambda m: (m.residual is None, m.prior.shape)):
        last = groups[-1] if groups else None
        if (
            last is not None
            and (last[0].residual is None) == (mechanism.residual is None)
            and cost([*last, mechanism]) - cost(last) - cost([mechanism]) < _STACK_OVERHEAD
        ):
            last.append(mechanism)
        else:
            groups.append([mechanism])
    return [Stack(group, examples) for group in groups]
