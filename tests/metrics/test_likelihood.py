"""L_syn and L_test, against row-by-row sums and known densities."""

import gzip

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from sdv_causal.metrics import BNSyntheticLikelihood, BNTestLikelihood
from tests.metrics.worlds import describe, draw_patients

BIF = """network unknown {
}
variable rain {
  type discrete [ 2 ] { TRUE, FALSE };
}
variable grass {
  type discrete [ 3 ] { None, damp, wet };
}
probability ( rain ) {
  table 0.3, 0.7;
}
probability ( grass | rain ) {
  (TRUE) 0.0, 0.2, 0.8;
  (FALSE) 0.6, 0.3, 0.1;
}
"""
RAIN = {'TRUE': 0.3, 'FALSE': 0.7}
GRASS = {
    'TRUE': {'None': 0.0, 'damp': 0.2, 'wet': 0.8},
    'FALSE': {'None': 0.6, 'damp': 0.3, 'wet': 0.1},
}


def draw_lawns(num_rows, seed):
    rng = np.random.default_rng(seed)
    rain = rng.choice(list(RAIN), num_rows, p=list(RAIN.values()))
    grass = [rng.choice(list(GRASS[each]), p=list(GRASS[each].values())) for each in rain]
    return pd.DataFrame({'rain': rain, 'grass': grass})


def refit_and_sum(train, test):
    total = 0
    for rain, grass in test.itertuples(index=False):
        alike = train['grass'][train['rain'] == rain]
        total += np.log((len(alike) + 1 / 2) / (len(train) + 1))
        total += np.log(((alike == grass).sum() + 1 / 3) / (len(alike) + 1))
    return total / len(test)


@pytest.fixture
def oracle(tmp_path):
    path = tmp_path / 'lawn.bif'
    path.write_text(BIF, newline='\r\n', encoding='utf-8-sig')
    return path


def test_l_syn_floors_impossible_and_unknown_states(oracle):
    real, synthetic = draw_lawns(100, 0), draw_lawns(80, 1)
    synthetic.loc[:2] = [['TRUE', 'None'], ['FALSE', 'flooded'], ['FALSE', None]]
    logs = [
        np.log(RAIN[rain]) + np.log(max(GRASS[rain].get(grass, 0), 1e-8))
        for rain, grass in synthetic.itertuples(index=False)
    ]
    score = BNSyntheticLikelihood.compute(real, synthetic, oracle=oracle)
    assert score == pytest.approx(np.mean(logs))


def test_a_compressed_file_with_default_rows(oracle, tmp_path):
    rows, path = draw_lawns(100, 0), tmp_path / 'lawn.bif.gz'
    text = BIF.replace('(FALSE)', 'default').replace('table', 'default').rstrip()
    path.write_bytes(gzip.compress(text.encode()))
    scores = [BNSyntheticLikelihood.compute(rows, rows, oracle=each) for each in (oracle, path)]
    assert scores[0] == scores[1]
    oracle.write_text(BIF.replace('(FALSE) 0.6, 0.3, 0.1;', ''))
    with pytest.raises(ValueError, match="table of 'grass' lacks a row"):
        BNSyntheticLikelihood.compute(rows, rows, oracle=oracle)


def test_l_test_refits_the_oracles_structure(oracle):
    real, synthetic = draw_lawns(100, 0), draw_lawns(80, 1).replace('damp', 'wet')
    score = BNTestLikelihood.compute(real, synthetic, oracle=str(oracle))
    assert score == pytest.approx(refit_and_sum(synthetic, real))


def test_without_an_oracle_the_graph_is_fitted():
    real, synthetic = draw_lawns(100, 0), draw_lawns(80, 1)
    metadata = describe(real, edges=[['rain', 'grass']])
    scores = [
        metric.compute(real, synthetic, metadata)
        for metric in (BNSyntheticLikelihood, BNTestLikelihood)
    ]
    assert scores == pytest.approx([refit_and_sum(real, synthetic), refit_and_sum(synthetic, real)])


def test_without_a_graph_the_tree_finds_a_chain():
    rng = np.random.default_rng(0)
    flips = rng.random((8000, 4)) < [0.5, 0.1, 0.1, 0.1]
    rows = pd.DataFrame(flips.cumsum(axis=1) % 2 == 1, columns=['c', 'a', 'd', 'b'])
    truth = np.log(0.5) + 3 * (0.1 * np.log(0.1) + 0.9 * np.log(0.9))
    assert BNSyntheticLikelihood.compute(rows[:4000], rows[4000:]) == pytest.approx(truth, abs=0.05)


def test_numbers_get_their_true_density():
    real, synthetic = draw_patients(5000, 0), draw_patients(5000, 1)
    terms = BNSyntheticLikelihood.compute_breakdown(real, synthetic, describe(real))['columns']
    expected = [-norm(scale=10).entropy(), -norm.entropy(), -norm.entropy()]
    assert [terms['age'], terms['pressure'], terms['cost']] == pytest.approx(expected, abs=0.04)


def test_l_test_punishes_the_collapse_that_l_syn_rewards():
    real = draw_patients(1000, 0)
    fresh, narrow = draw_patients(1000, 1), draw_patients(1000, 1, noise=0)
    for metric, sign in (BNSyntheticLikelihood, 1), (BNTestLikelihood, -1):
        scores = [metric.compute(real, rows, describe(real)) for rows in (fresh, narrow)]
        assert sign * (scores[1] - scores[0]) > 0.4


def test_a_linear_gaussian_oracle():
    from pgmpy.factors.continuous import LinearGaussianCPD
    from pgmpy.models import LinearGaussianBayesianNetwork

    model = LinearGaussianBayesianNetwork([('x', 'y')])
    model.add_cpds(LinearGaussianCPD('x', [1], 3), LinearGaussianCPD('y', [-1, 2], 0.5, ['x']))
    rows = pd.DataFrame({'x': [0.0, 1.0, 4.0], 'y': [-1.0, 1.5, 6.0]})
    expected = norm.logpdf(rows['x'], 1, 3) + norm.logpdf(rows['y'], 2 * rows['x'] - 1, 0.5)
    assert BNSyntheticLikelihood.compute(rows, rows, oracle=model) == pytest.approx(expected.mean())


def test_a_table_read_back_from_csv(oracle, tmp_path):
    rows = draw_lawns(60, 0)
    rows.to_csv(tmp_path / 'rows.csv', index=False)
    booleans = pd.read_csv(tmp_path / 'rows.csv', keep_default_na=False)
    scores = [BNSyntheticLikelihood.compute(each, each, oracle=oracle) for each in (rows, booleans)]
    assert scores[0] == scores[1]
    blanked = pd.read_csv(tmp_path / 'rows.csv')
    with pytest.raises(ValueError, match='load the table with `keep_default_na=False`'):
        BNSyntheticLikelihood.compute(blanked, blanked, oracle=oracle)


def test_an_oracle_that_does_not_fit_is_refused(oracle):
    rows = draw_lawns(20, 0)
    with pytest.raises(ValueError, match=r"The real data lacks the columns \['grass'\]"):
        BNSyntheticLikelihood.compute(rows[['rain']], rows, oracle=oracle)
    with pytest.raises(ValueError, match="No real value of column 'rain', such as 'yes', is one"):
        BNSyntheticLikelihood.compute(rows.assign(rain='yes'), rows, oracle=oracle)
    with pytest.raises(TypeError, match="`oracle` must be a BIF file's path or a pgmpy model"):
        BNTestLikelihood.compute(rows, rows, oracle=[('rain', 'grass')])
    oracle.write_text('rain,grass')
    with pytest.raises(ValueError, match='The oracle needs a distribution for every node'):
        BNTestLikelihood.compute(rows, rows, oracle=oracle)
