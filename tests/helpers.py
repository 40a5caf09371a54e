"""Short ways to fit a synthesizer, to compare distributions, and to search a saved file."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp
from sdv.metadata import Metadata

from sdv_causal import CausalTGANSynthesizer
from sdv_causal.tables import infer_table_metadata

TABLE = 'table'


def describe(frame, graph=None, primary_key=None, **columns):
    """Return metadata by dtype, with some columns described by hand."""
    table = infer_table_metadata(frame)
    table['columns'].update(columns)
    if primary_key:
        table['columns'][primary_key] = columns.get(primary_key, {'sdtype': 'id'})
        table['primary_key'] = primary_key
    metadata = Metadata.load_from_dict({'tables': {TABLE: table}})
    if graph is not None:
        metadata.set_causal_graph(graph)
    return metadata


def fit(frame, graph=None, *, metadata=None, constraints=(), **options):
    options = {'random_state': 0, **options}
    synthesizer = CausalTGANSynthesizer(metadata or describe(frame, graph), **options)
    synthesizer.add_constraints(list(constraints))
    synthesizer.fit({TABLE: frame})
    return synthesizer


def sample(synthesizer, num_rows):
    (rows,) = synthesizer.sample(num_rows).values()
    return rows


def distance(first, second):
    """Return the KS distance of numbers, or the total variation distance of anything else."""
    first, second = pd.Series(first), pd.Series(second)
    if first.dtype.kind in 'iuf':
        return ks_2samp(first.dropna(), second.dropna(), method='asymp').statistic
    shares = [cells.astype(str).value_counts(normalize=True) for cells in (first, second)]
    return shares[0].sub(shares[1], fill_value=0).abs().sum() / 2


def slope(cause, effect):
    return np.polyfit(np.asarray(cause, dtype=float), np.asarray(effect, dtype=float), 1)[0]


def find_stored(path, values):
    """Return the values that a saved file holds, as text or as 64-bit numbers.

    The archive is not compressed, so its bytes can be searched as they are.
    """
    content = Path(path).read_bytes()
    written = set(re.findall(rb'-?\d+\.?\d*(?:e[+-]\d+)?', content))

    def is_stored(value):
        if isinstance(value, str):
            return value.encode() in content
        if isinstance(value, pd.Timestamp):
            return is_stored(value.value) or is_stored(str(value)) or is_stored(value.isoformat())
        texts = {repr(float(value)).encode(), str(value).encode()}
        return np.float64(value).tobytes() in content or not written.isdisjoint(texts)

    return [value for value in values if is_stored(value)]
