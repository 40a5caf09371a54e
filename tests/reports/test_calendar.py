"""The report on dates whose calendar patterns are known."""

import numpy as np
import pandas as pd
import pytest

from tests.metrics.worlds import describe
from tests.reports.helpers import generate, get_scores

pytestmark = pytest.mark.filterwarnings('error::RuntimeWarning')
DAYS = pd.date_range('2019', '2023-12-31')


def draw_sales(seed, days=DAYS, hours=(0, 24), weekend=0.0):
    rng = np.random.default_rng(seed)
    at = pd.Series(rng.choice(days, 600) + pd.to_timedelta(rng.uniform(*hours, 600), 'h'))
    return pd.DataFrame({'at': at, 'sales': weekend * (at.dt.dayofweek > 4) + rng.normal(size=600)})


@pytest.mark.parametrize(
    ('pattern', 'options', 'expected'),
    [
        (('weekday', ''), {'days': DAYS[DAYS.dayofweek < 5]}, 5 / 7),
        (('time of day', ''), {'hours': (9, 17)}, 8 / 24),
        (('place in the month', ''), {'days': DAYS[DAYS.days_in_month - DAYS.day < 15]}, 0.5),
        (('season', ''), {'days': DAYS[DAYS.quarter == 3]}, 0.25),
        (('weekday', 'sales'), {'weekend': 2}, 0),
    ],
)
def test_a_lost_pattern_scores_the_share_that_is_left(pattern, options, expected):
    real = draw_sales(0, **options)
    lost = generate(real, draw_sales(1), describe(real, None))
    worst = lost.get_details('Calendar').iloc[0]
    assert (worst['Pattern'], worst['Effect On']) == pattern
    assert get_scores(lost)['Calendar'] == pytest.approx(expected, abs=0.1)
    assert (
        f'{pattern[0]} of at' in lost.get_findings().set_index('Property')['Evidence']['Calendar']
    )


def test_patterns_that_are_kept_score_high():
    days = DAYS[(DAYS.quarter == 3) & (DAYS.day > 15)]
    real, fresh = (draw_sales(seed, days, hours=(9, 17), weekend=2) for seed in (0, 1))
    assert get_scores(generate(real, fresh, describe(real, None)))['Calendar'] > 0.94
