import numpy as np
import pandas as pd
import pytest
from sdv.cag import (
    FixedCombinations,
    FixedIncrements,
    Inequality,
    OneHotEncoding,
    ProgrammableConstraint,
    Range,
)
from sdv.cag._errors import ConstraintNotMetError
from sdv.sampling import Condition
from sdv.utils import load_constraints

from tests.helpers import TABLE, describe, distance, fit, sample, slope


class Total(ProgrammableConstraint):
    """total = price + tax, kept by leaving the total out of the model."""

    _is_single_table = True
    table_name = TABLE

    def get_updated_metadata(self, metadata):
        metadata.remove_column('total')
        return metadata

    def transform(self, data):
        return {TABLE: data[TABLE].drop(columns='total')}

    def reverse_transform(self, data):
        return {TABLE: data[TABLE].eval('total = price + tax')}

    def is_valid(self, data):
        return {TABLE: data[TABLE].eval('abs(total - price - tax) < 0.001')}


@pytest.fixture(scope='module')
def offers():
    rng, size = np.random.default_rng(2), 800
    low = rng.normal(50, 10, size).round(2)
    middle = (low + 0.01 + rng.exponential(3, size)).round(2)
    city = rng.integers(0, 40, size)
    plan = rng.integers(0, 3, size)
    start = pd.Timestamp('2024-01-01') + pd.to_timedelta(rng.integers(0, 200, size), 'D')
    end = start + pd.to_timedelta(rng.integers(1, 9, size), 'D')
    return pd.DataFrame(
        {
            'member': rng.random(size) < 0.5,
            'low': low,
            'middle': np.where(rng.random(size) < 0.1, np.nan, middle),
            'high': (middle + 0.01 + rng.exponential(3, size)).round(2),
            'start': start,
            'end': end.where(rng.random(size) > 0.1),
            'salary': 500 * rng.integers(40, 400, size),
            'country': [f'country {code % 7}' for code in city],
            'city': [f'city {code}' for code in city],
            **{f'plan_{code}': (plan == code).astype(int) for code in range(3)},
        }
    )


def all_built_in():
    return [
        Range('low', 'middle', 'high'),
        Inequality('start', 'end', strict_boundaries=True),
        Inequality('low', 'high'),
        FixedIncrements('salary', 500),
        FixedCombinations(['country', 'city']),
        OneHotEncoding(['plan_0', 'plan_1', 'plan_2']),
    ]


def assert_all_hold(rows, offers):
    assert not rows.eval('low >= middle or middle >= high or low >= high or start >= end').any()
    assert rows['high'].equals(rows['high'].round(2)) and (rows['salary'] % 500 == 0).all()
    assert (rows['country'] + rows['city']).isin(offers['country'] + offers['city']).all()
    assert (rows.filter(like='plan_').sum(axis=1) == 1).all()


def test_every_built_in_constraint_holds(make, offers, tmp_path):
    synthesizer = make(describe(offers))
    synthesizer.add_constraints(all_built_in())
    synthesizer.fit({TABLE: offers})
    rows = sample(synthesizer, 2000)
    given = synthesizer.sample_from_conditions([Condition({'high': 45.0, 'city': 'city 3'}, 50)])

    assert len(rows) == 2000 and len(given[TABLE]) == 50
    assert_all_hold(pd.concat([rows, given[TABLE]]), offers)
    assert rows['end'].isna().mean() == pytest.approx(offers['end'].isna().mean(), abs=0.03)
    synthesizer.validate_constraints(rows)
    synthesizer.get_constraints(tmp_path / 'constraints.json')
    assert len(load_constraints(tmp_path / 'constraints.json')) == 6


def test_constraints_hold_on_nodes_that_the_graph_leaves_unconnected(offers):
    graph = {name: [] for name in offers} | {'high': ['member'], 'salary': ['low', 'city']}
    synthesizer = fit(offers, graph, constraints=all_built_in(), complete_graph=False)
    rows = sample(synthesizer, 4000)

    assert_all_hold(rows, offers)
    assert max(distance(rows[name], offers[name]) for name in ('low', 'high', 'country')) < 0.05
    for version in ('original', 'modified'):
        kept = synthesizer.get_metadata(version).get_causal_graph()
        assert set(kept.edges) == {('member', 'high'), ('low', 'salary'), ('city', 'salary')}


def test_tiny_strict_gaps_survive_rounding(rng):
    low = rng.lognormal(5, 1, 1500).round(2)
    frame = pd.DataFrame({'low': low, 'high': (low + rng.integers(1, 4, 1500) / 100).round(2)})
    rows = sample(fit(frame, constraints=[Inequality('low', 'high', True)]), 5000)

    assert len(rows) == 5000 and (rows['low'] < rows['high']).all()
    assert distance((rows['high'] - rows['low']).round(2), (frame['high'] - low).round(2)) < 0.06


def test_data_or_conditions_that_break_a_constraint_are_refused(offers):
    frame = offers[['low', 'high']]
    with pytest.raises(ConstraintNotMetError, match='Data is not valid'):
        fit(frame, constraints=[Inequality('high', 'low')])
    with pytest.raises(ConstraintNotMetError, match='missing_column'):
        fit(frame, constraints=[Inequality('low', 'missing_column')])

    synthesizer = fit(frame, constraints=[Inequality('low', 'high')])
    with pytest.raises(ConstraintNotMetError, match=r"'low': 60.0, 'high': 50.0} breaks the Ineq"):
        synthesizer.sample_from_conditions([Condition({'low': 60, 'high': 50})])
    with pytest.raises(ValueError, match=r"'low': 500.0}: no row that has them keeps the Ineq"):
        synthesizer.sample_from_conditions([Condition({'low': 500})], max_tries_per_batch=4)


def test_a_programmable_constraint_may_remove_a_node(rng):
    price = rng.normal(100, 10, 2000).round()
    frame = pd.DataFrame({'price': price, 'tax': (price / 5 + rng.normal(0, 2, 2000)).round()})
    frame['total'] = frame['price'] + frame['tax']
    frame['points'] = 2 * frame['total'] + rng.normal(0, 3, 2000)
    graph = {'tax': ['price'], 'total': ['price', 'tax'], 'points': ['total']}
    synthesizer = fit(frame, graph, constraints=[Total()])

    rows = sample(synthesizer, 3000)
    raised = synthesizer.sample_interventions({'price': 110}, 3000)[TABLE]
    revisited = synthesizer.sample_counterfactuals(frame[:50], {'price': 110})[TABLE]
    given = synthesizer.sample_from_conditions([Condition({'total': 130.0}, 20)])[TABLE]

    for result in (rows, raised, revisited, given):
        assert (result['total'] == result['price'] + result['tax']).all()
    assert slope(rows['total'], rows['points']) == pytest.approx(2, abs=0.05)
    assert raised['points'].mean() == pytest.approx(2 * 132, abs=1)
    assert (given['total'] == 130).all()
    with pytest.raises(ValueError, match="'total' or one of its causes is rewritten"):
        synthesizer.sample_interventions({'total': 130}, 10)
