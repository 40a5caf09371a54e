"""Starting a number's mechanism from least squares."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor

from sdv_causal.encoding.extremes import disguise
from sdv_causal.encoding.warp import Warp
from sdv_causal.scm.mechanism.residual import Residual, Trend, predict_trends
from sdv_causal.scm.rows import Rows

_MAX_ROWS = 20_000
_MAX_TERMS = 60
_MAX_PRODUCTS = 400
_MIN_CLASS_ROWS = 10
_MIN_COMPLETE_SHARE = 0.3
_EXACT = 1e-10  # a residual this small, relative to the column, is rounding error
_ROUNDING = 1e-13  # the same for a share of its variance
_SLOPE = -1
# A trend blurs whatever shape the column has of its own: bounds, peaks, gaps. It must gain this
# many times what that shape is worth, or else so many nats that the shape no longer matters.
_SHAPE_PRICE = 4.0
_DECISIVE_GAIN = 0.7
_DECISIVE_SPREAD = 0.1  # left of the column's; entropy overlooks a trend that explains the outliers


def fit_residual(
    rows: Rows, child: int, trends: list[Trend], kept: Tensor, spread: Tensor
) -> tuple[Residual, Tensor]:
    """Choose a warp for the rows ``kept``, unrounded as ``spread``, and whether the trends pay.

    Return their residuals too, disguised, since all that shapes the mixture is learnt from them.
    """
    if trends:
        left = spread - predict_trends(trends, rows)[kept]
        plain, residuals = _sorted(spread), _sorted(left)
        if not _is_worth_blur(plain, residuals):
            trends = []
        elif residuals[-1] - residuals[0] <= _EXACT * plain.std():
            warp = Warp(float(np.median(residuals)), rows.columns[child].tolerance)
            return Residual(trends, warp), left
    holders = rows.holders.take(kept.cpu().numpy())
    disguised = disguise((left if trends else spread).cpu().numpy(), holders)
    return Residual(trends, Warp.fit(np.sort(disguised))), spread.new_tensor(disguised)


def _is_worth_blur(plain: np.ndarray, residuals: np.ndarray) -> bool:
    entropy = _entropy(plain)
    shape = 0.5 * (1 + np.log(2 * np.pi * plain.var())) - entropy
    price = min(_SHAPE_PRICE * shape, _DECISIVE_GAIN)
    if residuals.std() < _DECISIVE_SPREAD * plain.std():
        price = min(price, 0)
    return bool(entropy - _entropy(residuals) > price)


def _sorted(values: Tensor) -> np.ndarray:
    return np.sort(values.cpu().numpy())


def _entropy(ordered: np.ndarray) -> float:
    """Return the entropy of a histogram with equally full bins."""
    num_bins = int(np.clip(len(ordered) // 10, 2, 100))
    edges = ordered[np.linspace(0, len(ordered) - 1, num_bins + 1).astype(int)]
    return float(np.log(np.diff(edges).clip(1e-300) * num_bins).mean())


def fit_trends(rows: Rows, child: int, parents: Sequence[int], kept: Tensor) -> list[Trend]:
    """Return the linear terms that the rows ``kept`` support."""
    terms, blocks, kept = [], [], kept[:_MAX_ROWS]
    for parent in parents:
        column = rows.columns[parent]
        if column.is_number:
            terms.append((parent, _SLOPE))
            blocks.append(rows[parent][kept].nan_to_num()[None])
        classes = column.flagged_classes
        is_offset = column.class_counts[classes] >= _MIN_CLASS_ROWS
        if column.is_number and column.has_continuous:  # only "missing" departs from its line
            is_offset = (classes == column.num_classes - 1) & column.has_missing
        classes = classes[is_offset][: 2 * _MAX_TERMS]
        terms += [(parent, index) for index in classes.tolist()]
        blocks.append((rows.classes(parent)[kept] == classes[:, None]).double())
    if not terms:
        return []
    design = torch.cat(blocks)
    numbers = [at for at, (_, index) in enumerate(terms) if index == _SLOPE]
    groups = [at for at, (parent, _) in enumerate(terms) if not rows.columns[parent].is_number]
    products = list(product(numbers, groups)) if len(numbers) * len(groups) <= _MAX_PRODUCTS else []
    design = torch.cat([design, *((design[a] * design[b])[None] for a, b in products)])
    own_slopes = []
    trends: dict[int, Trend] = {}
    is_gap = [
        i == rows.columns[p].num_classes - 1 and rows.columns[p].has_missing for p, i in terms
    ]
    for position, coefficient in _regress(design, rows[child][kept], is_gap).items():
        if position >= len(terms):
            number, group = products[position - len(terms)]
            own_slopes.append(Trend(terms[number][0], coefficient, within=list(terms[group])))
            continue
        parent, index = terms[position]
        trend = trends.setdefault(parent, Trend(parent, 0.0))
        if index == _SLOPE:
            trend.slope = coefficient
            continue
        if trend.offsets is None:
            trend.offsets = torch.zeros_like(rows.columns[parent].class_counts)
        trend.offsets[index] = coefficient
    return [*trends.values(), *own_slopes]


def _regress(design: Tensor, target: Tensor, is_gap: list[bool]) -> dict[int, float]:
    """Fit complete rows first, since a row that lacks a confounder would bend the slopes."""
    gaps = [position for position, flag in enumerate(is_gap) if flag]
    is_complete = ~design[gaps].any(0)
    if is_complete.all() or is_complete.float().mean() < _MIN_COMPLETE_SHARE:
        return _select_terms(design, target)
    found = _select_terms(design[:, is_complete], target[is_complete])
    left = target - target.new_tensor(list(found.values())) @ design[list(found)]
    return found | {gaps[gap]: offset for gap, offset in _select_terms(design[gaps], left).items()}


def _select_terms(design: Tensor, target: Tensor) -> dict[int, float]:
    """Return the coefficients that forward selection finds beyond chance."""
    num_terms, num_rows = design.shape
    table = torch.cat([design, target[None]])
    table -= table.mean(1, keepdim=True)
    moments = (table @ table.T).cpu().numpy()
    norms = np.sqrt(moments.diagonal()).clip(1e-300)
    moments = moments / norms / norms[:, None]
    left = moments.copy()
    chosen: list[int] = []
    least_gain = -np.expm1(-(6 + 3 * np.log(num_terms)) / num_rows)
    while len(chosen) < min(_MAX_TERMS, num_rows // 4) and left[-1, -1] > _ROUNDING:
        variances = left.diagonal()[:-1]
        gains = left[-1, :-1] ** 2 / np.where(variances > 1e-9, variances, np.inf)
        best = int(gains.argmax())
        if gains[best] < least_gain * left[-1, -1]:
            break
        chosen.append(best)
        left -= np.outer(left[best], left[best]) / left[best, best]
    unexplained = max(left[-1, -1], _ROUNDING)
    while chosen:
        inverse = np.linalg.inv(moments[np.ix_(chosen, chosen)])
        weights = inverse @ moments[chosen, -1]
        gains = weights**2 / inverse.diagonal()
        if gains.min() > max(0.5 * least_gain * unexplained, _ROUNDING):
            break
        del chosen[gains.argmin()]  # later terms have made it redundant
    if not chosen:
        return {}
    units = norms[-1] / norms[chosen]
    coefficients = weights * units
    errors = np.sqrt(inverse.diagonal() * unexplained / num_rows) * units
    # Sums, differences and copies have whole coefficients, and only those keep them exact.
    whole = coefficients.round()
    is_whole = (np.abs(coefficients - whole) < 3 * errors) & (errors < 0.003) & (whole != 0)
    coefficients = np.where(is_whole, whole, coefficients)
    return {term: float(value) for term, value in zip(chosen, coefficients, strict=True)}
