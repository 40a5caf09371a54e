"""The tree corrections of hybrid training mend sharp patterns, and change nothing else."""

import numpy as np
import pandas as pd
import pytest
from sdv.utils import load_synthesizer

from sdv_causal import CausalTGANSynthesizer
from tests.helpers import TABLE, distance, fit, sample

SIZE, SHOPS, WIDTH = 8000, 16, 0.5
GRAPH = {'price': ['shop'], 'other': []}
# Each shop sells in three narrow bands of its own, in equal shares.
BANDS = np.random.default_rng(0).permutation(3 * SHOPS).reshape(SHOPS, 3)


def simulate_prices(size, seed):
    rng = np.random.default_rng(seed)
    shop = rng.integers(SHOPS, size=size)
    price = BANDS[shop, rng.integers(3, size=size)] + rng.uniform(0, WIDTH, size)
    return pd.DataFrame({'shop': shop.astype(str), 'price': price, 'other': rng.normal(size=size)})


def share_in_own_bands(rows):
    own = BANDS[rows['shop'].astype(int)]
    return (np.abs(own + WIDTH / 2 - rows[['price']].to_numpy()) < 0.5).any(axis=1).mean()


@pytest.fixture(scope='module')
def prices():
    return simulate_prices(SIZE, seed=1)


@pytest.fixture(scope='module')
def shops(prices):
    return fit(prices, GRAPH, training='hybrid')


def test_it_mends_a_number_that_likelihood_training_blurs(prices, shops):
    rows, truth = sample(shops, 20_000), simulate_prices(20_000, seed=2)
    losses = shops.get_loss_values()

    assert share_in_own_bands(sample(fit(prices, GRAPH, training='likelihood'), 20_000)) < 0.8
    assert share_in_own_bands(rows) > 0.93
    assert distance(rows['price'], truth['price']) < 0.025
    assert losses['Stage'].iloc[-1] == 'adversarial' and losses['Discriminator Loss'].iloc[-1] < 0
    assert losses['Held-out Loss'].iloc[-1] < losses['Held-out Loss'].iloc[-2] - 0.2


def test_it_mends_a_category_that_likelihood_training_blurs(rng):
    def band(rows):
        return (rows['x'] // 1 % 3).astype(int).astype(str)

    frame = pd.DataFrame({'x': rng.uniform(0, 40, SIZE)})
    frame['band'] = band(frame)
    before, after = (
        sample(fit(frame, [('x', 'band')], training=training), SIZE)
        for training in ('likelihood', 'hybrid')
    )

    assert (before['band'] == band(before)).mean() < 0.8
    assert (after['band'] == band(after)).mean() > 0.95


def test_it_keeps_the_shape_of_what_shares_leave_over(rng):
    # Each plan has a floor for its shares, and about half of all shares lie just above it.
    plan, weights = rng.integers(4, size=4000), rng.dirichlet([1, 1, 1], 4000)
    weights *= np.where(rng.random((4000, 3)) < 0.5, 1e-5, 1)
    floors = 0.03 * (1 + plan[:, None])
    shares = floors + (1 - 3 * floors) * weights / weights.sum(axis=1)[:, None]
    frame = pd.DataFrame(shares, columns=list('abc')).assign(plan=plan.astype(str))

    def share_at_floor(rows):
        heights = rows[list('abc')].sub(0.03 * (1 + rows['plan'].astype(int)), axis=0)
        return heights.abs().lt(1e-3).mean()

    samples = (sample(fit(frame, training=each), 6000) for each in ('likelihood', 'hybrid'))
    before, after = ((share_at_floor(frame) - share_at_floor(rows)).max() for rows in samples)

    assert before > 0.15 and after < before / 2.5


@pytest.mark.parametrize('seed', range(3))
def test_it_changes_nothing_where_there_is_no_gap(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({'x': rng.normal(size=2000), 'group': rng.choice(list('pqr'), 2000)})
    frame['y'] = frame['x'] + (frame['group'] == 'p') + rng.normal(size=2000)
    frame['flag'] = frame['y'] + rng.logistic(size=2000) > 0
    hybrid = fit(frame, training='hybrid', random_state=seed)

    assert sample(hybrid, 500).equals(
        sample(fit(frame, training='likelihood', random_state=seed), 500)
    )
    assert hybrid.get_loss_values()['Discriminator Loss'].iloc[-1] == 0


def test_it_does_not_learn_an_outcome_of_fewer_than_four_rows(prices):
    frame = prices.copy()
    strays = frame.index[frame['shop'] == '0'][:3]
    frame.loc[strays, 'price'] = BANDS[1, 0] + WIDTH / 2
    synthesizer = fit(frame, GRAPH, training='hybrid')
    drawn = synthesizer.sample_interventions({'shop': '0'}, 50_000)[TABLE]['price']
    real_share = 3 / (frame['shop'] == '0').sum()

    assert (drawn - BANDS[1, 0] - WIDTH / 2).abs().lt(0.05).mean() < real_share / 4


def test_a_corrected_column_reads_its_parents_alone(prices, shops):
    drawn = []
    for other in (-2.0, 2.0):
        shops.reset_sampling()
        known = prices[['shop']].assign(other=other)
        drawn.append(shops.sample_remaining_columns(known)[TABLE]['price'])

    assert drawn[0].equals(drawn[1])


def test_inference_follows_the_corrections(shops):
    truth = simulate_prices(2000, seed=3)
    rows = shops.sample_remaining_columns(truth[['price']])[TABLE]

    assert (rows['shop'] == truth['shop']).mean() > 0.9


def test_a_counterfactual_keeps_its_rank_among_the_bands(shops):
    rows = simulate_prices(8000, seed=4).query('shop == "0"')
    same, moved = (shops.sample_counterfactuals(rows, {'shop': shop})[TABLE] for shop in '01')
    old, new = np.sort(BANDS[:2])
    place = np.searchsorted(old, rows['price']) - 1
    expected = rows['price'] + new[place] - old[place]

    assert same['price'].equals(rows['price'])
    assert (moved['price'] - expected).abs().median() < 0.1


def test_the_corrections_are_saved(shops, tmp_path):
    shops.reset_sampling()
    shops.save(tmp_path / 'shops.pkl')
    loaded = load_synthesizer(tmp_path / 'shops.pkl')

    assert isinstance(loaded, CausalTGANSynthesizer)
    assert sample(loaded, 500).equals(sample(shops, 500))
