"""A last correction, so that a mechanism fed real parents gives back the real marginal.

Real parents, not drawn ones: a gap in the graph must not bend the mechanisms that it has.
"""

import math

import numpy as np
import torch
from scipy.stats import chi2
from torch import Tensor

from sdv_causal.numerics.network import run_network
from sdv_causal.scm.fit.examples import Examples
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.mechanism.mixture import MIXTURE_OUTPUTS, Mixture

_MAX_ROWS = 40_000
_MIN_CLASS_ROWS = 30
_NUM_DRAWS = 60_000
_MAX_KNOTS = 200
_ROWS_PER_KNOT = 20
_TAIL_ROWS = 2  # beyond the last knot but one
_ROWS_BEYOND_GAP = 5  # fewer would make a cluster of single people
# A pair's own count weighs against this many rows of the network's belief. Small tables get more,
# since following their pairs would be learning their rows.
_PRIOR_ROWS = 10
_LARGE_TABLE = 30_000


@torch.no_grad()
def calibrate(mechanism: Mechanism, examples: Examples, generator: torch.Generator) -> None:
    if mechanism.table is not None:
        return
    classes, points = examples.targets(mechanism)
    index, weights = _choose_rows(classes)
    outputs = _outputs(mechanism, examples, index)
    logits = outputs if points is None else outputs[MIXTURE_OUTPUTS:]
    if len(logits) > 1 and logits.shape[1] > 1:
        _match_counts(mechanism, examples, logits, index, weights)
    residual = mechanism.residual
    if points is None or residual is None:
        return
    is_continuous = ~points[index].isnan()
    real = points[index][is_continuous]
    if len(real) < 2:
        return
    outputs = outputs[:MIXTURE_OUTPUTS]
    mixture = Mixture.from_outputs(outputs[:, is_continuous] if outputs.shape[1] > 1 else outputs)
    if outputs.shape[1] == 1:
        drawn = mixture.draw(generator, _NUM_DRAWS)
    else:
        repeats = min(math.ceil(_NUM_DRAWS / len(real)), 30)
        drawn = torch.cat([mixture.draw(generator, len(real)) for _ in range(repeats)])
    knots = _match_quantiles(*(np.sort(x.double().cpu().numpy()) for x in (drawn, real)))
    residual.drawn_knots, residual.real_knots = torch.tensor(knots, device=drawn.device)


def _choose_rows(classes: Tensor) -> tuple[Tensor, Tensor]:
    """Return a sample that has rows of every class, and weights that restore the exact shares."""
    counts, share = classes.bincount(), min(_MAX_ROWS / len(classes), 1)
    kept = (share * counts).ceil().clamp(min=_MIN_CLASS_ROWS).minimum(counts)
    ordered, order = classes.sort(stable=True)
    ranks = torch.arange(len(classes), device=classes.device) - (counts.cumsum(0) - counts)[ordered]
    index = order[ranks < kept[ordered]].sort().values
    return index, (share * counts / kept)[classes[index]]


def _outputs(mechanism: Mechanism, examples: Examples, index: Tensor) -> Tensor:
    if mechanism.prior.shape[1] == 1 and mechanism.weights is None:
        return mechanism.prior
    read = torch.tensor(examples.feature_indices(mechanism.parents), device=index.device)
    parts = []
    for part in index.split(2048):
        first, last = int(part[0]), int(part[-1])
        if last - first < 2 * len(part):  # a slice is far quicker to read than scattered cells
            inputs = examples.features[:, first : last + 1].index_select(0, read)
            inputs = inputs if inputs.shape[1] == len(part) else inputs[:, part - first]
        else:
            inputs = examples.features[read[:, None], part]
        if mechanism.weights is None:
            parts.append(mechanism.prior @ inputs)
        else:
            parts.append(run_network(mechanism.weights, mechanism.prior[None], inputs[None])[0])
    return torch.cat(parts, dim=1)


def _match_counts(
    mechanism: Mechanism, examples: Examples, logits: Tensor, index: Tensor, weights: Tensor
) -> None:
    """Shift the logits so that expected counts meet the observed, per class of each parent."""
    probabilities = logits.softmax(0).clamp(min=1e-20).T.contiguous()
    shifts, rows = mechanism.prior[-len(logits) :], examples.rows
    classes = examples.targets(mechanism)[0][index]
    start, prior = 1, _PRIOR_ROWS * max(_LARGE_TABLE / len(classes), 1) * rows.rows_per_subject
    for parent in mechanism.parents:
        column = rows.columns[parent]
        flagged, states = column.flagged_classes, rows.classes(parent)[index]
        if len(flagged):
            blank = probabilities.new_zeros(column.num_classes, len(logits))
            observed = blank.index_put((states, classes), weights, accumulate=True)
            expected = blank.index_add(0, states, weights[:, None] * probabilities)
            factors = torch.ones_like(blank)
            factors[flagged] = ((observed + prior) / (expected + prior))[flagged]
            shifts[:, start : start + len(flagged)] += factors[flagged].log().T
            probabilities *= factors[states]
            probabilities /= probabilities.sum(1, keepdim=True)
        start += column.num_features
    counts = classes.bincount(weights, minlength=len(logits))
    factors = torch.ones_like(probabilities[0])
    for _ in range(8):
        expected = factors * ((weights / (probabilities @ factors)) @ probabilities)
        factors = factors * (counts + 0.01) / (expected + 0.01)
    mechanism.shift_logits(factors.log())


def _match_quantiles(drawn: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Return the knots of a monotone map from sorted draws to sorted real points."""
    if _differ_by_chance(drawn, real):
        # Following every quantile would only copy the sample's noise into the mechanism.
        return np.array([[x.mean() - x.std() - 1e-9, x.mean() + x.std()] for x in (drawn, real)])
    num_pieces = int(np.clip(len(real) // _ROWS_PER_KNOT, 2, _MAX_KNOTS))
    tail = 0.5 ** np.arange(1, 20) / num_pieces
    tail = tail[tail * len(real) >= _TAIL_ROWS]
    end = 1 / (len(real) + 1)  # the chance that a new row passes the most extreme one
    ranks = np.unique([end, *tail, *np.arange(1, num_pieces) / num_pieces, *(1 - tail), 1 - end])
    ranks = np.union1d(ranks, _ranks_around_gaps(real, ranks))
    knots = np.stack([_quantiles(drawn, ranks), _quantiles(real, ranks)])
    knots += 1e-9 * np.arange(len(ranks))  # ties would make a piece flat or upright
    beyond = np.array([[1.0], [min(1, np.ptp(knots[1]) / np.ptp(knots[0]))]])
    return np.hstack([knots[:, :1] - beyond, knots, knots[:, -1:] + beyond])


def _ranks_around_gaps(real: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Return two close ranks at each empty stretch, which a straight piece would fill."""
    spacings = np.diff(real)
    middles = (np.arange(1, len(real)) + 0.5) / (len(real) + 1)
    widths = np.diff(_quantiles(real, ranks))[np.searchsorted(ranks, middles) - 1]
    is_gap = spacings > 0.6 * widths
    is_gap[: _ROWS_BEYOND_GAP - 1] = is_gap[-_ROWS_BEYOND_GAP + 1 :] = False
    return np.concatenate([middles[is_gap] + side / (len(real) + 1) for side in (-0.5, 0.5)])


def _quantiles(ordered: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    return np.interp(ranks * (len(ordered) + 1) - 1, np.arange(len(ordered)), ordered)


def _differ_by_chance(drawn: np.ndarray, real: np.ndarray) -> bool:
    """Test the shapes, location and scale aside, with narrow bins in the tails."""
    drawn, real = ((x - x.mean()) / max(x.std(), 1e-12) for x in (drawn, real))
    num_bins = int(np.clip(len(real) // _ROWS_PER_KNOT, 3, 30))
    ranks = (1 - np.cos(np.linspace(0, np.pi, num_bins + 1))) / 2
    observed = np.diff([0, *np.searchsorted(real, _quantiles(drawn, ranks[1:-1])), len(real)])
    expected = np.diff(ranks) * len(real)
    statistic = ((observed - expected) ** 2 / expected).sum() / (1 + len(real) / len(drawn))
    return bool(chi2.sf(statistic, num_bins - 1) > 0.01)
