"""What the report finds of real people in the synthetic rows, and what it keeps back itself."""

import numpy as np
import pandas as pd
import pytest
from faker import Faker

from sdv_causal.metrics import TreatmentEffectSimilarity
from tests.metrics.worlds import describe, draw_patients, draw_visits
from tests.reports.helpers import Page, generate, get_scores

pytestmark = pytest.mark.filterwarnings('error::RuntimeWarning')
VISITS = draw_visits(200, 4, seed=0)
STRANGERS = draw_visits(100, 4, seed=1)
METADATA = describe(VISITS, None, record={'sdtype': 'id'})


def redraw_visits(rows):
    return rows.assign(pressure=np.random.default_rng(5).normal(130, 15, len(rows)).round())


@pytest.mark.parametrize(
    ('split', 'ids'),
    [
        ('subjects', 'dropped'),
        ('subjects', 'replaced'),
        ('rows', 'never there'),
    ],
)
def test_copied_subjects_are_caught_and_new_ones_pass(split, ids):
    real, holdout = (VISITS, STRANGERS) if split == 'subjects' else (VISITS[:600], VISITS[600:])
    copied, fresh = redraw_visits(real), draw_visits(200, 4, seed=2)
    copied = copied.assign(record='new' + copied['record'].str[::-1])
    metadata = METADATA
    if ids != 'replaced':
        copied, fresh = (rows.drop(columns='record') for rows in (copied, fresh))
    if ids == 'never there':
        real, holdout = (rows.drop(columns='record') for rows in (real, holdout))
        metadata = describe(real, None)

    caught = generate(real, copied, metadata, holdout_data=holdout)
    assert get_scores(caught)['Memorisation'] <= 0.2
    assert 'Synthetic subjects copy the training subjects.' in list(
        caught.get_findings()['Finding']
    )
    scores = get_scores(generate(real, fresh, metadata, holdout_data=holdout))
    assert (scores[['Memorisation', 'Disclosure', 'Detection', 'Causal Mechanisms']] > 0.85).all()


def test_an_effect_is_as_uncertain_as_its_subjects_make_it():
    people = draw_patients(200, 0).assign(who=range(200))
    visits = people.loc[people.index.repeat(9)]
    analysis = {'treatment_column': 'treated', 'outcome_column': 'pressure'}
    once, named, ignored = (
        TreatmentEffectSimilarity.compute_breakdown(
            rows, rows, describe(rows), subject_column=column, **analysis
        )['real']['std_error']
        for rows, column in ((people, None), (visits, 'who'), (visits, False))
    )
    assert [named, ignored] == pytest.approx([once, once / 3], rel=0.02)


def draw_accounts(num_rows, seed):
    """Return columns of every kind, whose rare values new rows may also hold by chance."""
    rng, faker = np.random.default_rng(seed), Faker()
    faker.seed_instance(seed)
    return pd.DataFrame(
        {
            'key': range(num_rows),
            'account': [f'A-{n}' for n in rng.choice(10**5, num_rows, replace=False)],
            'first_name': [faker.first_name() for _ in range(num_rows)],
            'note': [f'seen by {n:x}' for n in rng.integers(2**60, size=num_rows)],
            'born': rng.choice(pd.bdate_range('1970', '2000'), num_rows),
            'age': rng.normal(50, 12, num_rows).round(),
            'income': rng.lognormal(10, 1, num_rows).round(-2),
            'payout': np.where(
                np.arange(num_rows) % 50, 0, rng.lognormal(12, 1, num_rows).round(2)
            ),
            'illness': rng.choice(['flu', 'gout'], num_rows),
        }
    )


def describe_accounts(rows):
    kinds = {'key': 'id', 'account': 'id', 'first_name': 'first_name'}
    return describe(rows, None, **{name: {'sdtype': kind} for name, kind in kinds.items()})


@pytest.mark.parametrize('num_rows', [100, 400, 4000])
def test_values_that_match_by_chance_are_no_disclosure(num_rows):
    real = draw_accounts(400, 0)
    report = generate(real, draw_accounts(num_rows, 1), describe_accounts(real))
    details = report.get_details('Disclosure').set_index('Column')
    assert details.loc[['key', 'first_name', 'born', 'age', 'income'], 'Found'].all()
    assert get_scores(report)['Disclosure'] == 1


def test_rare_values_are_counted_by_column_and_written_nowhere(tmp_path):
    real, synthetic = draw_accounts(400, 0), draw_accounts(800, 1)
    real.loc[:2, 'illness'] = 'kuru'
    real = pd.concat([real, real[-1:]], ignore_index=True)
    leaked = ['account', 'note', 'born', 'payout', 'illness']
    synthetic.loc[:399, leaked] = real[leaked]
    analysis = {'treatment_column': 'illness', 'treated_value': 'kuru', 'outcome_column': 'income'}
    report = generate(real, synthetic, describe_accounts(real), analysis=analysis)

    details = report.get_details('Disclosure').set_index('Column')
    assert set(details.index[details['Beyond Chance'] > 0]) == set(leaked)
    for name in leaked:
        assert details.loc[name, 'Found'] == (real[name].value_counts() < 5).sum()
    assert get_scores(report)['Disclosure'] < 0.05
    report.save(tmp_path / 'report.json')
    written = (tmp_path / 'report.json').read_text() + Page(report, tmp_path).source
    assert 'give away rare real values' in written
    for value in 'kuru', 'seen by', real['account'][0], str(real['payout'].max()):
        assert value not in written


def test_a_level_of_one_subject_is_rare_however_many_rows_hold_it(tmp_path):
    is_one = VISITS['record'] == VISITS['record'].value_counts().index[0]
    real = VISITS.assign(diagnosis=VISITS['diagnosis'].mask(is_one, 'kuru'))
    assert is_one.sum() > 5
    for options, expected in ({}, 1), ({'min_subjects': 1}, 0), ({'subject_column': False}, 0):
        report = generate(real, real, METADATA, **options)
        assert (
            report.get_details('Disclosure').set_index('Column')['Found']['diagnosis'] == expected
        )
        assert options or 'kuru' not in Page(report, tmp_path).source
    with pytest.raises(ValueError, match='`min_subjects` must be a whole number'):
        generate(real, real, METADATA, min_subjects=0)
