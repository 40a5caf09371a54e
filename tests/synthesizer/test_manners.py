"""What a synthesizer tells about itself, and the numbers that it cannot take."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sdv.errors import InvalidDataError
from sdv.single_table.base import SYNTHESIZER_LOGGER

from tests.helpers import describe, fit, sample


def test_fits_and_samples_are_logged_and_the_version_is_told(rng, monkeypatch):
    entries = []
    monkeypatch.setattr(SYNTHESIZER_LOGGER, 'info', entries.append)
    synthesizer = fit(pd.DataFrame({'x': rng.normal(size=50)}))
    sample(synthesizer, 7)
    sizes = {entry['EVENT']: entry.get('TOTAL NUMBER OF ROWS') for entry in entries}

    assert (sizes['Fit'], sizes['Sample']) == (50, 7)
    assert synthesizer.get_info()['sdv_causal_version'][0].isdigit()


def test_sampling_from_threads_leaves_the_global_generator_alone(rng):
    frame = pd.DataFrame({'x': rng.normal(size=50), 'name': [f'n{n}' for n in range(50)]})
    metadata = describe(frame, name={'sdtype': 'name'})
    synthesizers = [fit(frame, metadata=metadata) for _ in range(4)]
    np.random.seed(1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: [sample(each, 200) for _ in range(3)], synthesizers))

    assert np.random.random() == np.random.RandomState(1).random()


@pytest.mark.parametrize(
    ('cells', 'cure'),
    [([2**60 + 1, 2**60 + 3] * 15, 'categorical'), (np.arange(30) * 1e160, 'Rescale')],
)
def test_numbers_that_floats_cannot_keep_are_refused_by_name(cells, cure):
    with pytest.raises(InvalidDataError, match=f"'big'.*{cure}"):
        fit(pd.DataFrame({'big': cells}))
