"""Dates keep their hours, weekdays, places in the month and seasons, and so do their effects."""

import numpy as np
import pandas as pd
import pytest
from sdv.sampling import Condition

from sdv_causal import Between
from tests.helpers import TABLE, distance, fit, sample, slope

DAYS = pd.date_range('2019', '2023-12-31')


def test_office_hours_survive_in_samples_and_under_conditions(rng):
    seconds = pd.to_timedelta(rng.integers(9 * 3600, 17 * 3600, 1000), 's')
    frame = pd.DataFrame({'at': rng.choice(DAYS[DAYS.dayofweek < 5], 1000) + seconds})
    synthesizer = fit(frame)
    spring = Condition({'at': Between(pd.Timestamp('2021-03-01'), pd.Timestamp('2021-06-01'))}, 500)
    rows, asked = sample(synthesizer, 5000), synthesizer.sample_from_conditions([spring])[TABLE]

    for dates in (rows['at'].dt, asked['at'].dt):
        assert dates.dayofweek.max() == 4 and set(dates.hour) == set(range(9, 17))
    assert rows['at'].between(frame['at'].min(), frame['at'].max()).all()
    assert distance(*(table['at'].astype('int64') for table in (rows, frame))) < 0.04


@pytest.mark.parametrize(
    'is_busy', [lambda days: days.is_month_end | (days.day == 15), lambda days: days.month == 12]
)
def test_busy_days_of_the_month_and_busy_seasons_survive(rng, is_busy):
    weights = 1 + 8.0 * is_busy(DAYS)
    frame = pd.DataFrame({'on': rng.choice(DAYS, 1500, p=weights / weights.sum())})
    shares = [is_busy(table['on'].dt).mean() for table in (sample(fit(frame), 10_000), frame)]

    assert shares[0] == pytest.approx(shares[1], abs=0.05)


@pytest.mark.parametrize('graph', [None, {'sales': ['on'], 'shop': ['on']}])
def test_other_columns_follow_the_week_and_the_season(rng, graph):
    frame = pd.DataFrame({'on': rng.choice(DAYS, 1500)})

    def read(table):
        return table['on'].dt.dayofweek > 4, np.cos(table['on'].dt.month * np.pi / 6)

    is_weekend, winter = read(frame)
    frame['sales'] = rng.normal(10 + 2 * is_weekend + winter)
    frame['shop'] = np.where(rng.random(1500) < 0.2 + 0.5 * is_weekend, 'park', 'town')
    rows = sample(fit(frame, graph), 10_000)
    is_weekend, winter = read(rows)

    assert slope(is_weekend, rows['sales']) == pytest.approx(2, abs=0.2)
    assert slope(winter, rows['sales']) == pytest.approx(1, abs=0.15)
    assert slope(is_weekend, rows['shop'] == 'park') == pytest.approx(0.5, abs=0.07)


def test_a_later_date_keeps_its_hours_and_stays_later(rng):
    frame = pd.DataFrame({'sent': rng.choice(DAYS, 1000) + pd.to_timedelta(rng.random(1000), 'D')})
    frame['sent'] = frame['sent'].dt.round('min')
    days, hours = pd.to_timedelta(rng.integers(1, 20, 1000), 'D'), rng.integers(8, 12, 1000)
    frame['read'] = frame['sent'].dt.floor('D') + days + pd.to_timedelta(hours, 'h')
    rows = sample(fit(frame, {'read': ['sent']}), 5000)

    assert (rows['read'] > rows['sent']).all()
    assert rows['read'].dt.hour.between(8, 11).mean() > 0.98
