"""Which common levels take the share of those that are withheld.

Spread evenly, that share would shift every column that the category feeds. So it goes to the levels
whose rows most resemble the withheld ones, and each level's own effects stay as they are.
"""

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from torch import Tensor

from sdv_causal.scm.model import CausalModel
from sdv_causal.scm.rows import Rows

_MAX_TERMS = 100
_SLACK = 0.005  # with none, a difference that no level can make up would send all to the nearest


def choose_stand_ins(model: CausalModel, rows: Rows) -> None:
    for index, column in enumerate(model.columns):
        if column.empty_class is None:
            continue
        later = sorted(model.downstream([index]), key=model.order.index)[1:]
        terms = rows.terms(later[:_MAX_TERMS])[1 : _MAX_TERMS + 1]
        if len(terms):
            classes = rows.classes(index)
            column.stand_ins = _balance(terms, classes, column.num_classes, column.empty_class)


def _balance(terms: Tensor, classes: Tensor, num_classes: int, withheld: int) -> Tensor:
    """Return log-factors under which the classes before ``withheld`` have its means."""
    counts = classes.bincount(minlength=num_classes).clamp(min=1)
    sums = terms.new_zeros(len(terms), num_classes).index_add_(1, classes, terms)
    means = (sums / counts / terms.std(1, keepdim=True).clamp(min=1e-6)).double().cpu().numpy()
    gaps = means[:, :withheld] - means[:, withheld, None]
    log_shares, ridge = counts[:withheld].log().cpu().numpy(), _SLACK + 1 / int(counts[withheld])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = log_shares + weights @ gaps
        value = logsumexp(logits) + ridge * weights @ weights / 2
        return value, gaps @ softmax(logits) + ridge * weights

    weights = minimize(loss, np.zeros(len(gaps)), jac=True, method='L-BFGS-B').x
    return torch.tensor(weights @ gaps, dtype=torch.float32, device=terms.device)
