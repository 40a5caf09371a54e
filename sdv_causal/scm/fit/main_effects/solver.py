"""Newton's method for the weights under which residuals are unrelated to the parents' terms."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.linalg import solve_triangular

from sdv_causal.scm.fit.main_effects.outcomes import Outcomes, Response

_TOLERANCE = 0.08  # in standard errors, over all equations together
_STEP_ACCURACY = 0.03
_STRAIGHT = 0.25  # after a step that leaves less of the distance, the same slopes will do
_MAX_TRIALS = 25
_MAX_DIRECTIONS = 25
_WILD = 15.0  # a mean amount this large answers an equation that has no solution
_MAX_CAUTION = 1e5
_ROUNDING = 1e-5  # of a term's information, so that terms which repeat each other stay solvable


@dataclass
class Equations:
    """For each statistic and each free term, ``sum(instrument * residual) = penalty * weight``."""

    terms: Tensor  # by row
    instruments: Tensor  # the terms, less whatever must not inform their weights
    observed: Tensor  # statistics by row
    is_free: Tensor  # statistics by term
    penalties: Tensor  # likewise
    offsets: Tensor | float = 0.0  # added to the sums

    def errors(self, expected: Tensor, weights: Tensor) -> Tensor:
        sums = (self.observed - expected) @ self.instruments.T
        return (sums + self.offsets - self.penalties * weights) * self.is_free

    def information(self, response: Response) -> Tensor:
        """Return what each statistic tells about its own weights, as a matrix for each."""
        count, width = self.is_free.shape
        blocks = torch.eye(width, dtype=torch.float64, device=self.terms.device).repeat(count, 1, 1)
        for block, is_free, own in zip(blocks, self.is_free, response.own, strict=True):
            (free,) = is_free.nonzero(as_tuple=True)
            scaled = self.instruments[free].mul_(own.sqrt())
            block[free[:, None], free] = (scaled @ scaled.T).double()
        return blocks


class Whitener:
    """Puts errors in standard errors."""

    def __init__(self, information: Tensor, penalties: Tensor) -> None:
        self.damping = penalties + _ROUNDING * information.diagonal(dim1=1, dim2=2).float()
        self._factors = torch.linalg.cholesky_ex(information + self.damping.diag_embed()).L

    def whiten(self, errors: Tensor) -> Tensor:
        return solve_triangular(self._factors, errors.double()[..., None], upper=False)

    def measure(self, errors: Tensor) -> float:
        return float(self.whiten(errors).norm())

    def to_step(self, white: Tensor) -> Tensor:
        return solve_triangular(self._factors.mT, white, upper=True)[..., 0].float()


class Solution(NamedTuple):
    weights: Tensor
    distance: float  # of the first weights, in standard errors


def solve(equations: Equations, outcomes: Outcomes, start: Tensor, weights: Tensor) -> Solution:
    """Improve on ``weights``. The ``outcomes`` are those under the weights ``start``."""

    def evaluate(weights: Tensor) -> tuple[Tensor, Tensor]:
        chances, expected = outcomes.respond((weights - start) @ equations.terms)
        return chances, equations.errors(expected, weights)

    response = outcomes.response
    errors = (
        equations.errors(outcomes.expected, start) if weights is start else evaluate(weights)[1]
    )
    information, caution = equations.information(response), 0.0
    judge = Whitener(information, equations.penalties)
    first = distance = judge.measure(errors)
    for _ in range(_MAX_TRIALS if distance > _TOLERANCE else 0):
        # Caution holds back the weights that few rows inform, which are the ones that overshoot.
        whitener = Whitener(information, equations.penalties + caution) if caution else judge
        step, was_slow = _find_step(equations, response, whitener, errors)
        found = evaluate(weights + step)
        is_wild = ((weights + step) @ equations.terms).abs().mean(1).max() > _WILD
        if is_wild or not (left := judge.measure(found[-1])) < distance:
            if (caution := max(6 * caution, 0.5)) > _MAX_CAUTION:
                break
            continue
        is_straight = left < _STRAIGHT * distance
        weights, (chances, errors), distance = weights + step, found, left
        if distance < _TOLERANCE:
            break
        response = response if is_straight else Response(outcomes, chances)
        caution = caution / 4 * (caution > 0.1)
        if was_slow:
            information = equations.information(response)
            judge = Whitener(information, equations.penalties)
            distance = judge.measure(errors)
    return Solution(weights, first)


def _find_step(
    equations: Equations, response: Response, whitener: Whitener, errors: Tensor
) -> tuple[Tensor, bool]:
    def change(direction: Tensor) -> Tensor:
        step = whitener.to_step(direction)
        sums = response(step @ equations.terms) @ equations.instruments.T
        return whitener.whiten((sums + whitener.damping * step) * equations.is_free)

    wanted = whitener.whiten(errors)
    tolerance = max(_TOLERANCE / 2, _STEP_ACCURACY * float(wanted.norm()))
    direction, was_slow = _solve_linear(change, wanted, tolerance)
    return whitener.to_step(direction), was_slow


def _solve_linear(
    apply: Callable[[Tensor], Tensor], wanted: Tensor, tolerance: float
) -> tuple[Tensor, bool]:
    """Solve by generalised conjugate residuals, and say whether that was slow."""
    solution, left = torch.zeros_like(wanted), wanted.clone()
    pairs: list[tuple[Tensor, Tensor]] = []
    while len(pairs) < _MAX_DIRECTIONS and left.norm() > tolerance:
        direction, image = left.clone(), apply(left)
        for earlier, its_image in pairs:
            overlap = (image * its_image).sum()
            direction, image = direction - overlap * earlier, image - overlap * its_image
        if not (length := image.norm()) > 1e-9:
            break
        pairs.append((direction / length, image / length))
        amount = (left * image).sum() / length**2
        solution, left = solution + amount * direction, left - amount * image
    return solution, len(pairs) > _MAX_DIRECTIONS / 2
