"""Making up for drawn parents, which are not the real ones.

Where a mechanism is curved, its regression slopes depend on more than its parents' means and
covariances, so they come out a little off in a sample. Rows drawn during the fit show how far.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from sdv_causal.scm.fit.main_effects.outcomes import Outcomes
from sdv_causal.scm.fit.main_effects.solver import Equations, Whitener, solve
from sdv_causal.scm.rows import Rows

_ROWS_PER_REAL_ROW = (8, 22)  # with fewer, the pilot's own noise would undo most of the gain
_MAX_ROWS = 80_000
_MAX_CELLS = 1_000_000
_DECLARED_BEND = 2.0
_OTHER_BEND = 6.0
_LEAST_INFORMATION = 0.5
_RIDGE = 1e-3


def blank_pilot(real: Rows) -> Rows | None:
    """Return rows to draw column by column, unless too few are affordable."""
    least, most = (ratio * real.size for ratio in _ROWS_PER_REAL_ROW)
    size = min(most, _MAX_ROWS, _MAX_CELLS // len(real.columns))
    if size < least:
        return None
    return Rows(real.columns, real[0].new_full((1, size), torch.nan).expand(len(real.columns), -1))


class Expectations(NamedTuple):
    """Some rows' terms and instruments, and the statistics that a mechanism expects in them."""

    terms: Tensor
    instruments: Tensor
    statistics: Tensor
    centres: Tensor | None  # from which the number counts, in scales

    def uncentre(self, statistics: Tensor) -> Tensor:
        """Return the flags and the whole number, without its square."""
        if self.centres is None:
            return statistics.double()
        return torch.cat([statistics[:-2], statistics[-2:-1] + self.centres])


def find_gaps(
    equations: Equations, real: Expectations, drawn: Expectations, is_odds: bool
) -> Tensor:
    """Return what drawn rows leave of each equation, about the real rows' regression lines.

    With ``is_odds``, the lines lie halfway between least squares and logistic regression.
    """
    terms, instruments = real.terms.double(), real.instruments.double()
    moments = instruments @ terms.T
    moments.diagonal().add_(_RIDGE)
    slopes = torch.linalg.solve(moments, instruments @ real.uncentre(real.statistics).T).T
    curves = (drawn.uncentre(drawn.statistics) - slopes @ drawn.terms.double()).float()
    if is_odds:
        curves = (curves + drawn.statistics - (_fit_odds(equations) @ drawn.terms).sigmoid()) / 2
    size = terms.shape[1]
    gaps = torch.zeros_like(equations.penalties)
    gaps[: len(curves)] = curves @ drawn.instruments.T * (size / curves.shape[1])
    if drawn.centres is not None:
        misses = (real.uncentre(equations.observed) - slopes @ terms)[-1]
        spread = (curves[-1].square() - 2 * drawn.statistics[-1]).mean()
        gaps[-1, 0] = size * (misses.square().mean() - spread) / 2
    return gaps * equations.is_free


def keep_informed(gaps: Tensor, information: Tensor) -> Tensor:
    """Drop the gaps in directions along which real rows hardly vary, as where two terms agree.

    Real rows cannot tell what a weight there does, and drawn rows would pay for it.
    """
    padded = information + _LEAST_INFORMATION * torch.eye(gaps.shape[1], device=gaps.device)
    kept = gaps.double()[..., None]
    for _ in range(2):
        kept = information @ torch.linalg.solve(padded, kept)
    return kept[..., 0].float()


def limit_bend(offsets: Tensor, whitener: Whitener, is_free: Tensor, is_declared: bool) -> Tensor:
    """Cut the offsets down to a few standard errors for each weight.

    A larger gap is a flaw of the parents, which must not bend what a causal query reads.
    """
    room = (_DECLARED_BEND if is_declared else _OTHER_BEND) * (1 + is_free.sum(1).sqrt())
    sizes = whitener.whiten(offsets).flatten(1).norm(dim=1)
    return offsets * (room / sizes).nan_to_num(0).clamp(max=1).float()[:, None]


def _fit_odds(equations: Equations) -> Tensor:
    """Return the weights of a plain logistic regression."""
    even = equations.observed.new_zeros(2, equations.observed.shape[1])
    zeros = torch.zeros_like(equations.penalties)
    outcomes = Outcomes.of_classes(even, even.new_tensor([[0.0, 1.0]]))
    return solve(equations, outcomes, zeros, zeros).weights
