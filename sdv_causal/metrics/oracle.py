"""A known Bayesian network, read from a BIF file or a pgmpy model."""

import gzip
import os
import re
import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sdv_causal.metrics.comparison import is_category, level_text
from sdv_causal.metrics.factors import floored_log, gaussian_log_factor


@dataclass(frozen=True)
class TableNode:
    """A discrete node. ``table`` has one axis for each member of ``states``, its own first."""

    parents: list[str]
    states: dict[str, list[str]]
    table: np.ndarray

    def log_factor(self, rows: pd.DataFrame, real: pd.DataFrame) -> np.ndarray:
        """Return each row's log-factor. A state that the network lacks has probability 0."""
        codes = np.array(
            [_match_states(rows[name], real[name], states) for name, states in self.states.items()]
        )
        probabilities = np.where((codes >= 0).all(axis=0), self.table[tuple(codes.clip(0))], 0)
        return floored_log(probabilities)


@dataclass(frozen=True)
class GaussianNode:
    """A linear Gaussian node. ``coefficients`` starts with the intercept."""

    name: str
    parents: list[str]
    coefficients: np.ndarray
    spread: float

    def log_factor(self, rows: pd.DataFrame, real: pd.DataFrame) -> np.ndarray:
        """Return each row's log-density."""
        if texts := [name for name in (self.name, *self.parents) if is_category(real[name])]:
            raise ValueError(f"The oracle holds {texts} as numbers. Make their sdtype 'numerical'.")
        means = self.coefficients[0] + rows[self.parents].to_numpy(float) @ self.coefficients[1:]
        residuals = (rows[self.name] - means).fillna(np.inf).to_numpy()
        return gaussian_log_factor(residuals, np.array(self.spread), self.spread or 1.0)


Oracle = dict[str, TableNode | GaussianNode]

# A table's `default` row, which stands for every row that is not listed.
_DEFAULT_ROW = re.compile(
    r'(probability\s*\(\s*([^|)]+?)\s*(?:\|[^)]*)?\)\s*\{(?:[^}]*;)?\s*)default\s([^;}]*);'
)


def _read_text(path: Path) -> str:
    opener = gzip.open if path.suffix.lower() == '.gz' else open
    try:
        with opener(path, 'rt', encoding='utf-8-sig') as file:
            return file.read()
    except (UnicodeDecodeError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f'The oracle {path} is not a BIF file in UTF-8, plain or .gz.') from error


@lru_cache(maxsize=4)  # Parsing takes far longer than scoring.
def _parse_bif(text: str) -> Any:
    try:
        from pgmpy.readwrite import BIFReader
    except ImportError as error:
        raise ImportError(
            "Reading a BIF file needs pgmpy. Install it with `pip install 'sdv-causal[bif]'`."
        ) from error
    try:
        # pgmpy takes a default row for the whole table, and leaves rows that are absent at zero.
        model = BIFReader(string=_DEFAULT_ROW.sub(r'\1', text) + '\n').get_model()
        for _, name, row in _DEFAULT_ROW.findall(text):
            rows = np.moveaxis(model.get_cpds(name).values, 0, -1)
            rows[rows.sum(axis=-1) == 0] = np.array(row.replace(',', ' ').split(), float)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"The oracle's BIF file cannot be read: {error}") from error
    for cpd in model.get_cpds():
        if not cpd.values.sum(axis=0).all():
            raise ValueError(
                f"The oracle's table of {cpd.variable!r} lacks a row. Add it, or a default row."
            )
    return model


def read_oracle(source: Any) -> Oracle:
    """Return the nodes of a BIF file, or of a discrete or linear Gaussian pgmpy model."""
    model = source
    if isinstance(source, str | os.PathLike):
        model = _parse_bif(_read_text(Path(source)))
    if not hasattr(model, 'get_cpds'):
        raise TypeError(
            f"`oracle` must be a BIF file's path or a pgmpy model, not {type(source).__name__}."
        )
    oracle = {str(cpd.variable): _read_node(cpd) for cpd in model.get_cpds()}
    if not oracle or len(oracle) < len(model.nodes):
        raise ValueError(
            'The oracle needs a distribution for every node. Pass a complete BIF file or a '
            'fitted pgmpy model.'
        )
    return oracle


def _read_node(cpd: Any) -> TableNode | GaussianNode:
    name, *parents = map(str, cpd.variables)
    if hasattr(cpd, 'beta'):
        return GaussianNode(name, parents, np.asarray(cpd.beta, float), float(cpd.std))
    states = {
        str(member): [level_text(state) for state in cpd.state_names[member]]
        for member in cpd.variables
    }
    return TableNode(parents, states, np.asarray(cpd.values))


def _match_states(column: pd.Series, real: pd.Series, states: list[str]) -> np.ndarray:
    """Return each value's place among the network's states, or -1."""
    # A CSV reader turns the state TRUE into True, so case counts only where it tells states apart.
    places = {state.casefold(): place for place, state in enumerate(states)}
    places |= {state: place for place, state in enumerate(states)}
    levels = column.cat.categories
    lookup = np.array([*(places.get(x, places.get(x.casefold(), -1)) for x in levels), -1])
    if real.notna().any() and (lookup[real.array.codes] < 0).all():
        raise ValueError(
            f'No real value of column {column.name!r}, such as {levels[0]!r}, is one of the '
            f"oracle's states {states}. Write the values as the oracle does."
        )
    if 'None' in states and real.hasnans and 'None' not in levels:
        raise ValueError(
            f"Column {column.name!r} has missing values and lacks the oracle's state 'None'. "
            'pandas reads that word as missing: load the table with `keep_default_na=False`.'
        )
    return lookup[column.array.codes]
