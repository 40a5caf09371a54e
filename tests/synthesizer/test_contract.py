"""What an SDV user expects of any single-table synthesizer."""

import random
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from rdt.transformers import (
    AnonymizedFaker,
    ClusterBasedNormalizer,
    FloatFormatter,
    OneHotEncoder,
)
from sdv.errors import (
    InvalidDataError,
    InvalidDataTypeError,
    SamplingError,
    SynthesizerInputError,
)
from sdv.evaluation import run_diagnostic
from sdv.sampling import Condition, DataFrameCondition

from tests.helpers import TABLE, describe, distance, sample


def test_rows_have_the_training_format(hotel, guests):
    rows = sample(hotel, 2000)

    assert rows.dtypes.equals(guests.dtypes)
    assert rows['booking'].is_unique and rows['booking'].str.fullmatch(r'K\d{6}').all()
    assert rows['email'].str.contains('@').all() and not rows['email'].isin(guests['email']).any()
    assert rows['rate'].equals(rows['rate'].round(2))
    assert rows['rate'].between(guests['rate'].min(), guests['rate'].max()).all()
    assert rows['arrival'].str.fullmatch(r'\d\d/\d\d/2024').all()
    report = run_diagnostic(
        {TABLE: guests}, {TABLE: rows}, hotel.get_metadata(), constraints=[], verbose=False
    )
    assert report.get_score() == 1


def test_rounding_and_bounds_can_be_switched_off(make, guests, describe_guests):
    synthesizer = make(describe_guests(), enforce_rounding=False, enforce_min_max_values=False)
    synthesizer.fit({TABLE: guests})
    rows = sample(synthesizer, 20_000)

    assert (rows['rate'] != rows['rate'].round(2)).mean() > 0.9
    assert not rows['rate'].between(guests['rate'].min(), guests['rate'].max()).all()
    assert rows['nights'].dtype == guests['nights'].dtype


def test_samples_differ_until_the_stream_is_reset(hotel):
    first, second = sample(hotel, 50), sample(hotel, 50)
    hotel.reset_sampling()

    assert not first['rate'].equals(second['rate'])
    assert not first['booking'].isin(second['booking']).any()
    assert_frame_equal(sample(hotel, 50), first)
    assert_frame_equal(sample(hotel, 50), second)


def test_another_seed_chooses_another_stream(hotel):
    other = deepcopy(hotel)
    first, second, again = (other.reset_sampling(seed) or sample(other, 50) for seed in (1, 2, 1))

    assert not first['rate'].equals(second['rate']) and not first['email'].equals(second['email'])
    assert_frame_equal(again, first)


def test_a_seed_repeats_the_fit_and_spares_the_global_generators(
    hotel, make, guests, describe_guests
):
    def global_states():
        return random.getstate(), str(np.random.get_state()[1:3]), torch.get_rng_state().tolist()

    before = global_states()
    again = make(describe_guests())
    again.fit({TABLE: guests})

    assert_frame_equal(sample(again, 100), sample(hotel, 100))
    assert global_states() == before


def test_unseeded_models_do_not_share_a_stream(make, guests, describe_guests):
    rates = []
    for _ in range(2):
        synthesizer = make(describe_guests(), random_state=None)
        synthesizer.fit({TABLE: guests})
        rates.append(sample(synthesizer, 2000)['rate'])

    assert abs(rates[0].corr(rates[1])) < 0.15


def test_a_refit_restarts_keys_and_streams(make, guests, describe_guests):
    synthesizer = make(describe_guests())
    synthesizer.fit({TABLE: guests})
    first = sample(synthesizer, 30)
    synthesizer.fit({TABLE: guests})

    assert_frame_equal(sample(synthesizer, 30), first)


def test_an_interrupted_fit_leaves_the_earlier_model(make, guests, describe_guests, monkeypatch):
    synthesizer = make(describe_guests())
    synthesizer.fit({TABLE: guests})
    expected = sample(synthesizer, 30)
    synthesizer.reset_sampling()

    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    other = guests.assign(nights=guests['nights'] + 0.5, room=guests['room'].str.upper())
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(torch.Tensor, 'backward', interrupt)
        synthesizer.fit({TABLE: other})

    assert_frame_equal(sample(synthesizer, 30), expected)


def test_batches_are_written_to_one_file(hotel, tmp_path):
    rows = hotel.sample(25, batch_size=10, output_folder_path=tmp_path)[TABLE]

    assert_frame_equal(pd.read_csv(tmp_path / f'{TABLE}.csv'), rows)
    with pytest.raises(AssertionError, match='already exist'):
        hotel.sample(5, output_folder_path=tmp_path)


def test_row_counts_and_table_names_are_checked(hotel):
    assert hotel.sample(0)[TABLE].empty
    assert len(hotel.sample(1, TABLE)[TABLE]) == 1
    for count in (None, -1, 2.5):
        with pytest.raises(ValueError, match='number of rows'):
            hotel.sample(count)
    with pytest.raises(ValueError, match="Table 'other' is not present"):
        hotel.sample(5, 'other')


def test_calls_before_fit_say_so(make, guests, describe_guests):
    synthesizer = make(describe_guests())

    assert not synthesizer.get_info()['is_fit']
    for call in (
        lambda: synthesizer.sample(1),
        lambda: synthesizer.sample_from_conditions([Condition({'room': 'suite'})]),
        lambda: synthesizer.sample_remaining_columns(guests[['room']]),
    ):
        with pytest.raises(SamplingError, match='has not been fitted'):
            call()
    with pytest.raises(InvalidDataTypeError, match='must be a dictionary'):
        synthesizer.fit(guests)
    with pytest.raises(SynthesizerInputError, match='random_state'):
        make(describe_guests(), random_state='seven')


def test_parameters_rebuild_the_synthesizer(hotel):
    parameters = hotel.get_parameters()

    assert parameters['random_state'] == 0 and parameters['locales'] == ['en_US']
    assert type(hotel)(hotel.get_metadata(), **parameters).get_parameters() == parameters
    assert hotel.get_info()['is_fit']


def test_preprocess_then_fit_equals_fit(hotel, make, guests, describe_guests):
    synthesizer = make(describe_guests())
    processed = synthesizer.preprocess({TABLE: guests})
    synthesizer.fit_processed_data(processed)

    assert list(processed[TABLE]) == ['member', 'room', 'nights', 'rate', 'balance', 'arrival']
    assert processed[TABLE].index.name == 'booking'
    assert_frame_equal(sample(synthesizer, 40), sample(hotel, 40))


@pytest.mark.filterwarnings('ignore:Replacing the default transformer', 'ignore:Unable to turn')
def test_transformers_can_be_replaced(make, guests, describe_guests):
    synthesizer = make(describe_guests())
    synthesizer.auto_assign_transformers({TABLE: guests})
    assert isinstance(synthesizer.get_transformers()['rate'], FloatFormatter)
    synthesizer.update_transformers(
        {
            'rate': ClusterBasedNormalizer(max_clusters=2),
            'room': OneHotEncoder(),
            'balance': FloatFormatter(missing_value_generation='from_column'),
            'email': AnonymizedFaker('person', 'first_name'),
        }
    )
    synthesizer.fit({TABLE: guests})
    rows = sample(synthesizer, 3000)

    assert isinstance(synthesizer.get_transformers()['room'], OneHotEncoder)
    assert rows.dtypes.equals(guests.dtypes) and not rows['email'].str.contains('@').any()
    assert distance(rows['rate'], guests['rate']) < 0.12
    assert rows['balance'].isna().mean() == pytest.approx(0.2, abs=0.07)
    given = synthesizer.sample_remaining_columns(pd.DataFrame({'rate': [150.0] * 200}))[TABLE]
    assert (given['rate'] == 150).all() and (given['room'] != 'basic').mean() > 0.8


def test_conditions_come_back_in_order(hotel):
    rows = hotel.sample_from_conditions(
        [
            Condition({'room': 'suite', 'balance': -3.25}, num_rows=3),
            DataFrameCondition(pd.DataFrame({'nights': [7, 3]})),
            Condition({'room': 'basic', 'email': 'front@example.org'}, num_rows=4),
        ],
        batch_size=2,
    )[TABLE]

    assert len(rows) == 9 and rows['booking'].is_unique
    assert rows['room'][:3].eq('suite').all() and rows['balance'][:3].eq(-3.25).all()
    assert rows['nights'][3:5].tolist() == [7, 3]
    assert rows['email'][5:].eq('front@example.org').all()


def test_known_columns_keep_their_index(hotel, guests):
    known = guests[['arrival', 'balance', 'room']].head(6).set_axis(['f', 'a', 'a', 'z', 'b', 'c'])
    rows = hotel.sample_remaining_columns(known)[TABLE]

    assert_frame_equal(rows[known.columns], known)
    assert rows.dtypes.equals(guests.dtypes)


@pytest.mark.parametrize(
    ('values', 'message'),
    [
        ({'room': 'Suite'}, "never held the level 'Suite'.*Did you mean 'suite'"),
        ({'rooms': 'suite'}, "Unexpected column name 'rooms'.*nearest is 'room'"),
        ({'booking': 'K000001'}, 'because it is the primary key'),
        ({'rate': None}, "'rate' was never missing"),
        ({'rate': 'high'}, "'rate' holds a value that is not a number"),
        ({'arrival': 'soon'}, "'arrival' holds a value that is not a date"),
        ({'room': ['basic', 'suite']}, 'OneOf'),
    ],
)
def test_a_bad_condition_is_named(hotel, values, message):
    with pytest.raises(ValueError, match=message):
        hotel.sample_from_conditions([Condition(values)])


@pytest.mark.parametrize(
    ('column', 'value', 'message'),
    [
        ('rate', np.inf, "'rate' holds infinite values. Replace them"),
        ('rate', 'n/a', "'rate' holds a value that is not a number.*Correct it"),
        ('rate', '12.5', "'rate' is numerical but holds numbers written as text"),
        ('arrival', '31/31/2024', "'arrival' holds a value that is not a date"),
        ('booking', 'B00001', "'booking' contains repeating values"),
        ('member', 'maybe', "boolean column 'member'"),
        ('room', ['a', 'list'], "'room' holds lists"),
    ],
)
def test_a_bad_cell_is_named(make, guests, describe_guests, column, value, message):
    cells = guests[column].tolist()
    cells[237] = value

    with pytest.raises(InvalidDataError, match=message):
        make(describe_guests()).fit({TABLE: guests.assign(**{column: cells})})


@pytest.mark.parametrize(
    ('rule', 'message'),
    [
        ({'range_max': 175}, 'Out of range'),
        ({'decimal_places': 1}, 'exceed the allowed decimal places'),
    ],
)
def test_the_metadatas_own_rules_are_checked(make, guests, rule, message):
    frame = guests[['member', 'rate']].assign(rate=guests['rate'].round(1))
    frame.loc[300, 'rate'] = 180.5 if 'range_max' in rule else 100.25

    with pytest.raises(InvalidDataError, match=message):
        make(describe(frame, rate={'sdtype': 'numerical', **rule})).fit({TABLE: frame})


def test_a_table_without_rows_is_refused(make, guests, describe_guests):
    with pytest.raises(InvalidDataError, match='has no rows'):
        make(describe_guests()).fit({TABLE: guests.head(0)})


def test_verbose_shows_progress_and_the_default_is_silent(make, guests, describe_guests, capsys):
    make(describe_guests()).fit({TABLE: guests})
    assert capsys.readouterr() == ('', '')

    make(describe_guests(), verbose=True).fit({TABLE: guests})
    progress = capsys.readouterr().err
    assert 'Encoding columns' in progress and 'Likelihood training' in progress
