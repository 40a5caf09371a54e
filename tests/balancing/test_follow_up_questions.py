"""Subgroups, sensitivity and the study's page."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

MARKUP = '<img src=x onerror=alert(1)>'


@pytest.fixture(scope='module')
def rows():
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, 1000))
    treated, group = rng.random(1000) < expit(0.5 * x), rng.choice(['a', 'b'], 1000)
    outcome = x + 0.3 * z + treated * np.where(group == 'a', 0.2, 0.8) + noise
    return pd.DataFrame({MARKUP: x, 'z': z, 'group': group, 'treated': treated, 'outcome': outcome})


@pytest.fixture(scope='module')
def balancer(analyse, rows):
    return analyse(rows, estimand='ATE')


def regress(rows, target='outcome', columns=('treated', MARKUP, 'z')):
    """Return the first column's slope, its standard error, and the degrees of freedom."""
    design = rows.assign(one=1)[[*columns, 'one']].to_numpy(float)
    slopes, (squares,), *_ = np.linalg.lstsq(design, rows[target].to_numpy(float))
    freedom = len(design) - design.shape[1]
    return slopes[0], np.sqrt(squares / freedom * np.linalg.inv(design.T @ design)[0, 0]), freedom


def test_subgroups_agree_with_a_regression_in_each(balancer, rows):
    effects = balancer.estimate_subgroup_effects(rows.sample(frac=1, random_state=0), 'group')
    slopes, errors, _ = np.transpose([regress(own) for _, own in rows.groupby('group')])
    assert effects['group'].tolist() == ['a', 'b'] and effects['rows'].sum() == 1000
    assert effects['estimate'].tolist() == pytest.approx(slopes, abs=errors[0] / 2)
    assert effects['std_error'].tolist() == pytest.approx(errors, rel=0.15)
    score = np.diff(effects['estimate'])[0] / np.hypot(*effects['std_error'])
    assert stats.norm.isf(effects['p_heterogeneity'][0] / 2) == pytest.approx(score, rel=0.05)


def test_a_number_is_cut_into_quarters_and_a_gap_is_a_group(balancer, rows):
    forest = balancer.get_subgroup_plot(rows.assign(w=rows['z'].mask(rows.index < 200)), 'w')
    assert [label.split(' (')[-1] for label in forest.data[0].y] == ['200 rows)'] * 5
    assert float(re.search(r'p = ([\d.]+)', forest.layout.title.text)[1]) > 0.05


@pytest.mark.parametrize(
    ('by', 'message'),
    [
        ('outcome', 'since it depends on the treatment'),
        ('few', 'The group few = True has only . outcomes with treated = '),
        ('region', r"lacks the columns \['region'\]"),
    ],
)
def test_groups_that_cannot_be_compared_are_refused(balancer, rows, by, message):
    with pytest.raises(ValueError, match=message):
        balancer.estimate_subgroup_effects(rows.assign(few=rows.index < 6), by)


def test_sensitivity_agrees_with_that_of_a_linear_model(balancer, rows):
    found = balancer.get_sensitivity()
    slope, error, freedom = regress(rows)
    partial = slope / error / np.sqrt(freedom)
    plain = (np.sqrt(partial**4 + 4 * partial**2) - partial**2) / 2
    assert found.robustness_value == pytest.approx(plain, abs=0.02)
    ratio = np.exp(0.91 * found.effect.estimate / rows['outcome'].std())
    assert found.e_value == pytest.approx(ratio + np.sqrt(ratio * (ratio - 1)), rel=0.01)
    assert 0 < found.robustness_value_interval < found.robustness_value
    assert f'{found.robustness_value:.1%}' in str(found) and found.to_frame().shape == (1, 4)

    # Had the confounder been hidden, the estimate would have moved by about its benchmark.
    moved = regress(rows, columns=('treated', 'z'))[0] - slope
    assert found.benchmarks.index[0] == MARKUP
    assert moved < found.benchmarks['bias'].iloc[0] < 1.7 * moved
    assert found.benchmarks.loc['z', 'bias'] < 0.05


def test_the_page_is_offline_and_shows_names_as_text(balancer, rows, read_page):
    body = read_page(balancer)
    assert re.findall('<h2>(.*?)</h2>', body) == ['Estimate', 'Balance', 'Overlap', 'Sensitivity']
    assert f'{balancer.estimate_effect().estimate:.4g}' in body and '&lt;img' in body
    assert '<img' not in body and not re.search('<(script|link)[^>]* (src|href)=', body)
    assert not any(f'{value:.6f}'[:-1] in body for value in rows['outcome'].nlargest(100))
