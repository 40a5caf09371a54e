"""A model keeps no level, bound or knot that would give away a subject, and counts by subject."""

import numpy as np
import pandas as pd
import pytest
import torch

from sdv_causal.encoding.column import ColumnSpec
from sdv_causal.encoding.people import People
from sdv_causal.scm.fit.fitting import fit_model
from sdv_causal.scm.fit.settings import Settings
from sdv_causal.scm.storage import to_plain

FIVE = People(min_subjects=5)


def fit(frame, people=FIVE, parents=None, **settings):
    specs = {c: ColumnSpec('category' if frame[c].dtype == object else 'number') for c in frame}
    return fit_model(frame, specs, parents or {}, Settings(**settings), 0, people=people)


def draw(model, size=20_000):
    return model.encoder.decode(model.sample(size, model.next_generator()))


def stored_numbers(item):
    if isinstance(item, dict):
        item = list(item.values())
    if isinstance(item, list):
        return np.concatenate([[], *map(stored_numbers, item)])
    return np.ravel(item).astype(float) if isinstance(item, float | np.ndarray) else []


@pytest.mark.parametrize('seed', range(3))
def test_no_stored_number_is_anybodys_and_nothing_piles_on_a_bound(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({'flat': 1 + rng.random(500), 'long': rng.lognormal(8, 1.5, 500)})
    frame['cents'] = (frame['long'] * rng.lognormal(0, 0.5, 500)).round(2)
    frame.loc[0, 'long'] = 3.21e9
    model = fit(frame)
    rows, stored = draw(model), stored_numbers(to_plain(model))

    for name, column in zip(frame, model.columns, strict=True):
        ordered = np.sort(frame[name])
        knots = column.warp.inverse(column.knots.double()).numpy()
        assert not np.isclose(ordered[:, None], stored, rtol=1e-9, atol=0).any()
        assert not np.isclose(ordered[[0, 1, 2, 3, -4, -3, -2, -1], None], knots, rtol=1e-4).any()
        assert ordered[4] < rows[name].min() < ordered[7] and rows[name].max() < ordered[-5]
        assert rows[name].value_counts().max() < 0.002 * len(rows)
    assert np.abs(stored[np.isfinite(stored)]).max() < 1e7


def test_rare_levels_and_exact_numbers_never_come_back(rng):
    frame = pd.DataFrame(
        {
            'illness': ['kuru', *['yaws'] * 4, *rng.choice(['flu', 'gout'], 395)],
            'town': [*(f't{n // 2}' for n in range(60)), *rng.choice(['Ely', 'Rye'], 340)],
            'payout': [*[0] * 392, *rng.lognormal(12, 1, 8).round(2)],
            'children': [11, 9, 9, *rng.integers(0, 4, 397)],
            'seldom': [12.5, 13.25, 77.0, *[np.nan] * 397],
        }
    )
    model = fit(frame)
    rows = draw(model)

    assert set(rows['illness']) == set(model.encoder.labels['illness']) == {'flu', 'gout'}
    assert set(rows['town']) == set(model.encoder.labels['town']) == {'Ely', 'Rye'}
    assert set(rows['payout']) & set(frame['payout']) == {0}
    assert (rows['payout'] > 0).mean() == pytest.approx(0.022, abs=0.006)
    assert set(rows['children']) == {0, 1, 2, 3} and rows['seldom'].isna().all()
    assert [column.withheld * 400 for column in model.columns] == pytest.approx([5, 60, 0, 3, 3])


def test_a_sum_still_holds_though_its_extremes_are_capped(rng):
    frame = pd.DataFrame(rng.lognormal(3, 0.8, (400, 2)).round(2), columns=['a', 'b'])
    frame['total'] = (frame['a'] + frame['b']).round(2)
    frame['nearly'] = frame['a'] - frame['b'] + rng.normal(0, 0.1, 400)
    rows = draw(fit(frame))

    assert np.isclose(rows['total'], rows['a'] + rows['b']).mean() > 0.995
    assert (rows.eval('nearly - a + b').abs() < 0.5).mean() > 0.97


@pytest.mark.parametrize('settings', [{}, {'training': 'adversarial', 'epochs': 2}])
def test_subjects_are_counted_in_place_of_rows(rng, settings):
    sizes = rng.choice([2, 12], 200)
    people = pd.DataFrame(
        {'born': rng.normal(size=200), 'is_ill': (sizes > 2).astype(str).astype(object)}
    )
    people['ward'] = ['annex', *rng.choice(['east', 'west'], 199)]
    sizes[0] = 12
    codes = np.repeat(np.arange(200), sizes)
    frame = people.loc[codes].reset_index(drop=True)
    frame['pulse'] = rng.normal(size=200)[codes] + rng.normal(0, 0.1, len(codes))
    model = fit(frame, People(5, codes, list(people)), **settings)
    values = model.sample(5000, model.next_generator())
    rows, counts = model.encoder.decode(values), model.count_rows(values).numpy()

    assert list(rows) == list(frame) and set(rows['ward']) == {'east', 'west'}
    assert not rows['born'].isin(frame['born']).any()
    assert (rows['is_ill'] == 'True').mean() == pytest.approx((sizes > 2).mean(), abs=0.04)
    if not settings:
        assert ((counts == 12) == (rows['is_ill'] == 'True')).mean() > 0.95
        known = model.encoder.encode(frame, strict=False)
        redrawn = model.redraw(known, [3], torch.Generator().manual_seed(0))[3]
        assert np.corrcoef(redrawn, frame['pulse'])[0, 1] < 0.15
