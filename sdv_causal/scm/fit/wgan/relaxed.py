"""Drawing rows so that gradients reach the mechanisms: straight-through Gumbel-softmax."""

from collections.abc import Sequence

import torch
from torch import Tensor

from sdv_causal.numerics import noise
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.rows import Rows

_TEMPERATURE = 0.2


def draw_features(rows: Rows, mechanisms: Sequence[Mechanism], generator: torch.Generator) -> None:
    """Draw these mechanisms' columns, and their features, into the rows."""
    size = rows.size
    for mechanism in mechanisms:
        conditional = mechanism.given(rows)
        column = conditional.column
        flags, classes = _choose(conditional.logits, size, generator)
        values = column.class_values[classes]
        every_class = torch.arange(column.num_classes, device=rows.device)
        class_features = column.features(column.class_values, every_class)
        features = class_features @ flags
        if conditional.continuous is not None:
            mixture, residual, trend = conditional.continuous
            modes, _ = _choose(mixture.log_weights, size, generator)
            points = mixture.means + mixture.log_sds.exp() * noise.normal(generator, size)
            numbers = trend + residual.from_points((modes * points).sum(0).double())
            index = column.num_level_classes
            own = column.features(numbers, torch.full_like(classes, index))
            features = features + flags[index] * (own - class_features[:, index, None])
            values = numbers.where(classes == index, values)
        rows.set(mechanism.child, values, classes, features)


def _choose(logits: Tensor, size: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Return one-hot draws that carry the softmax's gradient, and their indices."""
    scores = logits + noise.gumbel(generator, len(logits), size)
    soft, chosen = (scores / _TEMPERATURE).softmax(0), scores.max(0).indices
    hard = torch.zeros_like(soft).scatter_(0, chosen[None], 1.0)
    return hard + (soft - soft.detach()), chosen
