"""A corrected number's draws, density and ranks agree with a plain sum over a fine grid."""

import numpy as np
import pytest
import torch
from scipy.stats import kstest, norm

from sdv_causal.encoding.warp import Warp
from sdv_causal.scm.mechanism.bins import Bins, PlacedBins
from sdv_causal.scm.mechanism.correction import Correction
from sdv_causal.scm.mechanism.residual import Residual
from sdv_causal.scm.mechanism.tilted import GROUP_SIZE, Tilt, TiltedMixture

GRID = np.linspace(-12, 12, 480_001)
SIZE = 4000


def in_rows(values):
    return torch.tensor(values)[:, None].expand(-1, SIZE)


@pytest.fixture(params=[False, True], ids=['free', 'slid under a limit'])
def case(request):
    """Return a mixture that is the same in every row, with its density and ranks on the grid."""
    rng = np.random.default_rng(0)
    weights, means, sds = rng.dirichlet(np.ones(6)), rng.normal(size=6), rng.uniform(0.1, 1.5, 6)
    cuts, coarse = np.sort(rng.normal(size=40)), rng.normal(size=3)
    fine = rng.normal(0, 1.5, (3, GROUP_SIZE))
    density, slid = norm.pdf(GRID[:, None], means, sds) @ weights, GRID
    placed = PlacedBins(torch.tensor(cuts), Residual([], Warp()))
    if request.param:
        placed.limits, placed.seam = in_rows(np.array([-4, 3.5])), in_rows(np.array([0, 0.1, 0.5]))
        density, slid = density * (GRID > -4) * (GRID < 3.5), GRID + 5 * GRID.clip(0, 0.1)
    groups, places = np.divmod(np.searchsorted(cuts, slid), GROUP_SIZE)
    group_masses = np.bincount(groups, density) * np.exp(coarse)
    density = density * np.exp(fine[groups, places])
    density *= (group_masses / np.bincount(groups, density))[groups]
    density /= np.trapezoid(density, GRID)

    of_groups = Correction(None, torch.tensor(coarse).float()[:, None])
    tilt = Tilt(Bins(placed.cuts), [of_groups], [torch.tensor(fine).float()[None]])
    modes = (in_rows(each).float() for each in (np.log(weights), means, np.log(sds)))
    mixture = TiltedMixture(*modes, tilt, placed, [torch.zeros(SIZE, dtype=torch.long)])
    return mixture, density, density.cumsum() / density.sum()


def test_density_ranks_and_quantiles(case):
    mixture, density, ranks = case
    index = np.linspace(200_001, 280_001, SIZE).astype(int)
    points = torch.tensor(GRID[index])

    assert np.allclose(mixture.log_density(points.float()).exp(), density[index], rtol=0.02)
    assert np.allclose(mixture.cdf(points), ranks[index], atol=0.002)
    assert np.allclose(mixture.quantile(mixture.cdf(points)), points, atol=0.002)


def test_draws(case):
    mixture, _, ranks = case
    drawn = mixture.draw(torch.Generator().manual_seed(0), SIZE)

    assert kstest(np.interp(drawn, GRID, ranks), 'uniform').pvalue > 0.001


@pytest.mark.parametrize('ends', [(-0.7, 1.1), (0.3, 0.31), (3.0, 12.0)])
def test_draws_within_an_interval(case, ends):
    mixture, _, ranks = case
    low, high = in_rows(np.array(ends))
    drawn, log_mass = mixture.draw_between(low, high, torch.Generator().manual_seed(0))
    start, end = np.interp(ends, GRID, ranks)

    assert np.allclose(log_mass.exp(), end - start, rtol=0.02)
    assert kstest(np.interp(drawn, GRID, ranks), 'uniform', (start, end - start)).pvalue > 0.001
