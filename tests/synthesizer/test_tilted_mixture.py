"""A corrected mixture's draws, density and ranks agree with a plain sum over a fine grid."""

import numpy as np
import pytest
import torch
from scipy.stats import kstest, norm

from sdv_causal.scm.mixture import Mixture
from sdv_causal.scm.tilted import TiltedMixture

GRID = np.linspace(-12, 12, 240_001)
SIZE = 4000


@pytest.fixture(params=[(0, 1), (1, SIZE)], ids=['shared cuts', 'cuts per row'])
def case(request):
    """Return a mixture that is the same in every row, with its density and ranks on the grid."""
    seed, columns = request.param
    rng = np.random.default_rng(seed)
    weights, means, sds = rng.dirichlet(np.ones(6)), rng.normal(size=6), rng.uniform(0.1, 1.5, 6)
    cuts, log_factors = np.sort(rng.normal(size=20)), rng.normal(0, 2, 21)
    density = norm.pdf(GRID[:, None], means, sds) @ weights
    density *= np.exp(log_factors[np.searchsorted(cuts, GRID)])
    density /= np.trapezoid(density, GRID)

    def in_rows(values):
        return torch.tensor(values).float()[:, None].expand(-1, SIZE)

    plain = Mixture(in_rows(np.log(weights)), in_rows(means), in_rows(np.log(sds)))
    own_cuts = torch.tensor(cuts)[:, None].expand(-1, columns)
    mixture = TiltedMixture.of(plain, own_cuts, in_rows(log_factors))
    return mixture, density, density.cumsum() / density.sum()


def test_density_ranks_and_quantiles(case):
    mixture, density, ranks = case
    index = np.linspace(100_000, 140_000, SIZE).astype(int)
    points = torch.tensor(GRID[index])

    assert np.allclose(mixture.log_density(points.float()).exp(), density[index], rtol=0.01)
    assert np.allclose(mixture.cdf(points), ranks[index], atol=0.002)
    assert np.allclose(mixture.quantile(mixture.cdf(points)), points, atol=0.002)


def test_draws(case):
    mixture, _, ranks = case
    drawn = mixture.draw(torch.Generator().manual_seed(0), SIZE)

    assert kstest(np.interp(drawn, GRID, ranks), 'uniform').pvalue > 0.001


@pytest.mark.parametrize('ends', [(-0.7, 1.1), (0.3, 0.31), (3.0, 12.0)])
def test_draws_within_an_interval(case, ends):
    mixture, _, ranks = case
    low, high = torch.tensor(ends).double()[:, None].expand(-1, SIZE)
    drawn, log_mass = mixture.draw_between(low, high, torch.Generator().manual_seed(0))
    start, end = np.interp(ends, GRID, ranks)

    assert np.allclose(log_mass.exp(), end - start, rtol=0.02)
    assert kstest(np.interp(drawn, GRID, ranks), 'uniform', (start, end - start)).pvalue > 0.001
