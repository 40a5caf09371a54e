"""Tables as users have them, and the errors for those that cannot be answered."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sdv.errors import SynthesizerInputError

from sdv_causal.balancing.inputs.coding import find_event
from sdv_causal.balancing.inputs.treatment import find_treatment
from sdv_causal.errors import OverlapError


def confounded(size, seed=0, effect=1.0):
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, size))
    treated = (rng.random(size) < expit(x)) * 1
    return pd.DataFrame(
        {'x': x, 'z': z, 'treated': treated, 'outcome': effect * treated + 2 * x + z + noise}
    )


def assert_finds(balancer, truth, precision):
    effect = balancer.estimate_effect()
    assert effect.std_error < precision
    assert effect.estimate == pytest.approx(truth, abs=3 * effect.std_error)


@pytest.mark.parametrize(
    ('control', 'treated', 'dtype'),
    [(0, 1, 'int8'), (0, 1, 'Float64'), (False, True, 'boolean'), ('No', 'YES', 'category')],
)
def test_an_obvious_treated_level_is_found_in_either_order(control, treated, dtype):
    for order in ([control, treated], [treated, control]):
        assert find_treatment(pd.Series(order * 5, dtype=dtype), 'categorical', None).levels == [
            control,
            treated,
        ]


@pytest.mark.parametrize(
    ('cells', 'treated_value', 'message'),
    [
        (['b', 'a'] * 5, None, r"'t' has the levels \['a', 'b'\]. Pass treated_value"),
        ([1, 2] * 5, None, 'Pass treated_value'),
        (['a', 'b'] * 5, 'A', r"has no level 'A'. Set treated_value to one of \['a', 'b'\]"),
        (list('abcdefghijklm') * 5, None, 'must have 2 to 12 levels, and has 13.*Merge levels'),
        ([1] * 9, None, 'must have 2 to 12 levels, and has 1.*needs both treated and control rows'),
        ([0, 1, None] * 5, None, r"'t' is missing in 5 of 15 rows.*dropna\(subset=\['t'\]\)"),
        ([0] * 9 + [1] * 2, None, 'has only 2 rows of 1. Each arm needs 5'),
    ],
)
def test_a_doubtful_treatment_is_refused(cells, treated_value, message):
    with pytest.raises(ValueError, match=message):
        find_treatment(pd.Series(cells, name='t'), 'categorical', treated_value)


@pytest.mark.parametrize(
    ('cells', 'sdtype', 'message'),
    [
        (['dead', 'alive'], 'categorical', 'Pass outcome_value to say which is the event'),
        ([None, None], 'numerical', "Outcome column 'y' is missing in every row"),
        (['2020-01-01'], 'datetime', 'holds dates. Make it a duration'),
    ],
)
def test_a_doubtful_outcome_is_refused(cells, sdtype, message):
    with pytest.raises(ValueError, match=message):
        find_event(pd.Series(cells, name='y'), sdtype, None)


@pytest.mark.parametrize(
    ('columns', 'options', 'error', 'message'),
    [
        (['Treated'], {}, ValueError, "The nearest column name is 'treated'"),
        (['treated', 'treated'], {}, ValueError, 'only one of the treatment, the outcome and a'),
        ([], {'covariate_columns': ['outcome']}, ValueError, "'outcome' can be only one of"),
        ([], {'covariate_columns': ['z'], 'sdtypes': {'z': 'ssn'}}, ValueError, 'it is PII'),
        ([], {'estimand': 'att'}, SynthesizerInputError, "estimand is 'att'; choose from"),
        ([], {'method': 'gan'}, SynthesizerInputError, "method is 'gan'; choose from"),
        ([], {'discriminator_steps': 0}, SynthesizerInputError, 'must be a positive integer'),
    ],
)
def test_bad_arguments_are_refused_before_any_training(create, columns, options, error, message):
    with pytest.raises(error, match=message):
        create(confounded(30), *columns, **options)


def test_every_sdtype_and_dtype_can_be_a_covariate(fit):
    base, rng = confounded(800), np.random.default_rng(1)
    days = pd.to_timedelta((base['x'] * 400).round(), unit='D')
    rows = pd.DataFrame(
        {
            'seen <b>': (pd.Timestamp('2020-03-01', tz='UTC') + days).dt.tz_convert('Europe/Paris'),
            'written': (
                pd.Timestamp('2001-01-01') + days.sample(frac=1, random_state=0).values
            ).astype(str),
            7: (base['z'] * 100).round().astype('Int64'),
            'größe': pd.Categorical(rng.choice(['s', 'l'], 800), ['s', 'm', 'l'], ordered=True),
            'flag': pd.array(rng.choice([True, False, None], 800), dtype='boolean'),
            'text': pd.array(rng.choice(['a', 'b', 'c'], 800, p=[0.9, 0.09, 0.01]), dtype='string'),
            'arrow': base['z'].astype('double[pyarrow]'),
            'constant': 3.5,
            'empty': np.nan,
            'email': [f'p{row}@example.org' for row in range(800)],
            'treated': base['treated'].map({0: 'placebo', 1: 'drug'}).astype('category'),
            'outcome': base['outcome'].astype('Float64'),
        }
    ).set_axis(rng.choice(list('abc'), 800))
    untouched = rows.copy()
    balancer = fit(rows, treated_value='drug', sdtypes={'email': 'email'})
    assert_finds(balancer, 1, 0.2)
    assert balancer.estimate_effect().not_adjusted_for == ['email']
    assert 'seen &lt;b&gt;' in balancer.get_balance_plot().data[0].y
    for result in (
        balancer.get_weights(rows),
        balancer.predict_effects(rows),
        balancer.transform(rows),
    ):
        assert result.index.equals(rows.index) and np.isfinite(result.to_numpy()).all()
    assert balancer.sample(50)['study'].dtypes.equals(rows.dtypes)
    pd.testing.assert_frame_equal(rows, untouched)
    with pytest.raises(ValueError, match=r"lacks the columns \['text'\]"):
        balancer.predict_effects(rows.drop(columns='text'))
    with pytest.raises(ValueError, match="'text' never held the level 'A'.*Did you mean 'a'"):
        balancer.predict_effects(rows.assign(text='A'))


@pytest.mark.parametrize('method', ['weights', 'representation'])
def test_with_no_covariates_it_compares_the_means(analyse, method):
    rows = confounded(200)[['treated', 'outcome']]
    balancer = analyse(rows, method=method)
    control, treated = rows.groupby('treated')['outcome'].mean()
    assert balancer.estimate_effect().estimate == pytest.approx(treated - control, abs=0.03)
    assert balancer.get_balance().empty


def test_thirty_rows_are_enough(analyse):
    assert_finds(analyse(confounded(30, effect=5)), 5, 1.2)


def test_a_rare_treatment_has_an_att(analyse):
    rows = confounded(3000)
    rows = rows[(rows['treated'] == 0) | (rows.index < 32)]
    assert_finds(analyse(rows), 1, 0.4)


def test_a_confounder_missing_at_random_leaves_no_confounding(analyse):
    rows = confounded(6000, effect=0)
    rows.loc[np.random.default_rng(1).random(6000) < 0.4 * expit(rows['z']), 'x'] = np.nan
    balancer = analyse(rows)
    assert_finds(balancer, 0, 0.06)  # A flag alone gives 0.33.
    signed = balancer.get_weights(rows) * (2 * rows['treated'] - 1)
    assert abs(signed @ rows['outcome']) / rows['treated'].sum() < 0.15
    assert abs(balancer.predict_effects(rows[rows['x'].isna()][['x', 'z']]).mean()) < 0.15
    assert balancer.predict_effects(rows[:50].assign(z=np.nan)).abs().max() < 0.5


def test_a_column_known_in_a_few_rows_invents_no_difference_between_the_arms(analyse):
    rows = confounded(600)
    known = rows.groupby('treated').head(6)
    rows['scan'] = known['treated'] + known['z'] / 10  # As chance may have it in twelve rows.
    assert_finds(analyse(rows), 1, 0.2)


def test_a_value_that_cannot_exist_is_not_imputed(fit):
    rows = confounded(2000)
    rows['employed'] = rows['z'] > -0.5
    rows['salary'] = rows['x'].where(rows['employed']) + np.random.default_rng(1).normal(size=2000)
    balancer = fit(rows)
    assert_finds(balancer, 1, 0.1)
    assert balancer.transform(rows)['salary'][~rows['employed']].nunique() == 1
    trial = balancer.sample(5000)['study']
    assert (trial['salary'].notna() == trial['employed']).mean() > 0.99


def test_a_confounder_with_hundreds_of_levels_is_adjusted_for(analyse):
    rows, clinic = confounded(3000), np.arange(3000) % 150
    rows['treated'] = (np.random.default_rng(1).random(3000) < 0.3 + 0.4 * (clinic % 2)) * 1
    noise = np.random.default_rng(2).normal(size=3000)
    rows = rows.assign(clinic=clinic.astype(str), outcome=3 * (clinic % 2) + noise)
    assert_finds(analyse(rows[['clinic', 'treated', 'outcome']]), 0, 0.1)


@pytest.fixture(scope='module')
def lopsided():
    """Everyone with a high z is treated, and gains more than the others."""
    rows = confounded(2000)
    forced = rows['z'] > 0.7
    rows.loc[forced, 'outcome'] += 6 - rows['treated']
    return rows.assign(treated=rows['treated'] | forced)


def test_without_overlap_there_is_no_number_and_the_cause_is_named(analyse, lopsided):
    with pytest.raises(OverlapError, match=r"ATT: \d\d% of the treated rows.*\['z'\].*trim=True"):
        analyse(lopsided)


def test_a_rule_is_noticed_in_a_small_study_too(analyse, lopsided):
    with pytest.raises(OverlapError, match=r"\['z'\]"):
        analyse(lopsided[:400])


def test_a_few_treated_rows_without_a_control_are_not_taken_for_a_rule(analyse):
    rows = confounded(300)
    rows['treated'] |= rows['z'] > rows['z'].nlargest(26).min()
    assert analyse(rows).estimate_effect().num_trimmed == 0


def test_overlap_concerns_the_estimands_population_only(analyse, lopsided):
    assert_finds(analyse(lopsided, estimand='ATC'), 1, 0.15)


def test_trimming_describes_the_rows_that_overlap(fit, lopsided):
    balancer = fit(lopsided, trim=True)
    effect, weights = balancer.estimate_effect(), balancer.get_weights(lopsided)
    assert effect.estimate == pytest.approx(1, abs=3 * effect.std_error)
    assert effect.num_trimmed == (weights[lopsided['treated'] == 1] == 0).sum() > 400
    assert 'treated rows that overlap' in effect.population
    assert (balancer.sample(2000)['study']['z'] > 1).mean() < 0.02


def test_a_failed_refit_leaves_the_earlier_answers(fit):
    rows = confounded(300).assign(copy=np.arange(300) % 2)
    balancer = fit(rows, trim=True)
    before = balancer.estimate_effect()
    with pytest.raises(OverlapError, match=r"\['copy'\].*trimming did not help"):
        balancer.fit({'study': rows.assign(copy=rows['treated'])})
    assert balancer.estimate_effect() == before
    assert len(balancer.sample(5)['study']) == 5
