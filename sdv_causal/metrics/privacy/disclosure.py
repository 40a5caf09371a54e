"""The real values that few subjects hold, and how many of them are in the synthetic rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binom, poisson

from sdv_causal.metrics.comparison import (
    REAL,
    SYNTHETIC,
    Comparison,
    count_holders,
    is_category,
    share_levels,
)

ALPHA = 1e-4  # For each column.
NEIGHBOURS = 3
MAX_DECIMALS = 6
SERIAL_DIGITS = 9
COMMONER = 4  # A value that a real subject drew may be this much likelier than one that none did.


class Disclosed(NamedTuple):
    """One column's counts. ``exposed`` is the share of subjects whose value is given away."""

    column: str
    rare_values: int
    found: int
    by_chance: float
    beyond_chance: int
    exposed: float
    score: float


def count_disclosures(tables: Comparison) -> pd.DataFrame:
    """Return the counts of every column that both tables have, keys and PII included."""
    shared = set(tables.given[REAL]) & set(tables.given[SYNTHETIC])
    rows = [_count(tables, name) for name in tables.metadata['columns'] if name in shared]
    return pd.DataFrame(rows, columns=Disclosed._fields)


def score_disclosures(counts: pd.DataFrame) -> float:
    """Return the columns' mean, and at most the share of subjects that the worst spares."""
    return float(np.fmin(counts['score'].mean(), 1 - counts['exposed'].max()))


def _count(tables: Comparison, name: str) -> Disclosed:
    roles, is_modelled = (REAL, SYNTHETIC), name in tables.real
    is_number = is_modelled and not is_category(tables.real[name])
    if is_modelled:
        versions = [tables.frames[role][name] for role in roles]
    else:
        versions = share_levels([tables.given[role][name] for role in roles])
    real, synthetic = map(count_holders, versions, (tables.subject_codes[role] for role in roles))
    rare = real[real < tables.min_subjects]
    is_found = rare.index.isin(synthetic.index)
    found, chance = int(is_found.sum()), 0.0
    if found and (is_number or not is_modelled):  # A level cannot be guessed.
        crowding = (_crowd_numbers if is_number else _crowd_texts)(rare.index, synthetic.index)
        chance = max(crowding, _estimate_from_repeats(real, synthetic, tables.min_subjects))
    is_leak = found and binom.sf(found - 1, len(rare), chance) < ALPHA
    beyond = round(found - chance * len(rare)) if is_leak else 0
    exposed = rare[is_found].sum() * beyond / max(found, 1) / tables.count_subjects(REAL)
    score = 1 - min(1, beyond / ((1 - chance) * len(rare))) if len(rare) and chance < 1 else np.nan
    return Disclosed(name, len(rare), found, chance * len(rare), beyond, min(1.0, exposed), score)


def _crowd_numbers(rare: pd.Index, synthetic: pd.Index) -> float:
    values = np.union1d(rare, synthetic)
    step = np.diff(values).min(initial=np.inf)
    # A few amounts lie far apart, and are still exact to the cent.
    for scale in 10.0 ** np.arange(MAX_DECIMALS + 1):
        scaled = values * scale
        if np.abs(scaled).max() < 2**63 and np.allclose(scaled, scaled.round(), rtol=0, atol=1e-4):
            step = min(step, max(np.gcd.reduce(scaled.round().astype(np.int64)), 1) / scale)
            break
    return _measure_crowding(rare.to_numpy(), synthetic.to_numpy(), step)


def _crowd_texts(rare: pd.Index, synthetic: pd.Index) -> float:
    """Read text as a serial number among those with the same letters, as A-17 is beside A-18."""
    texts = rare.append(synthetic).str
    serials = texts.replace(r'[^0-9]', '', regex=True).str[-SERIAL_DIGITS:].str.zfill(1)
    letters = pd.factorize(texts.replace(r'[0-9]', '', regex=True))[0]
    places = letters * 10 ** (SERIAL_DIGITS + 1) + serials.astype(np.int64).to_numpy()
    return _measure_crowding(places[: len(rare)], places[len(rare) :], 1)


def _measure_crowding(rare: np.ndarray, synthetic: np.ndarray, step: float) -> float:
    """Return the mean share of the possible values beside a rare one that synthetic rows take."""
    taken = np.unique(synthetic)
    below, above = np.searchsorted(taken, rare, 'left'), np.searchsorted(taken, rare, 'right')
    num_below, num_above = (np.minimum(n, NEIGHBOURS) for n in (below, len(taken) - above))
    total = np.zeros(len(rare))
    for count, far in (num_below, below - num_below), (num_above, above + num_above - 1):
        total += count * step / np.abs(taken[far.clip(0, len(taken) - 1)] - rare).clip(min=step)
    sides = np.sign(num_below) + np.sign(num_above)
    return float((total / sides.clip(min=1)).clip(max=1).mean())


def _estimate_from_repeats(real: pd.Series, synthetic: pd.Series, min_subjects: int) -> float:
    """Return the share of rare values that new subjects would hold too, as with first names.

    Real subjects show how often a new one has a rare value, and how often an unseen one (Good and
    Turing's estimate). The unseen values among the synthetic rows then say how many to expect.
    """
    unseen = synthetic[~synthetic.index.isin(real.index)]
    if unseen.empty:
        return 0.0
    odds = real[real.between(2, min_subjects)].sum() / max((real == 1).sum(), 1)
    expected = odds * len(unseen) / (real < min_subjects).sum()
    # Stray duplicates among the real rows excuse nothing unless made-up values repeat as well.
    repeated = poisson.ppf(0.99, unseen[unseen > 1].sum() + 1) / unseen.sum()
    return float(min(expected, COMMONER * repeated, 1))
