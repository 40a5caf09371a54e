"""Which rows are about the same subject, such as one patient's visits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

import numpy as np
import pandas as pd

from sdv_causal.privacy.blocks import MIN_GROUPS, Cells, differ, find_blocks, is_fine, read_cells
from sdv_causal.tables import TableMetadata

MAX_SHARE = 0.1  # Of the rows, for one subject.
MIN_REPEATS = 10  # Rows beyond each subject's first. Fewer are stray duplicates.
MIN_REPEAT_SHARES = {'label': 0.02, 'date': 0.05, 'number': 1 / 3}  # By what marks the subject.
FEW_LEVELS = 100
MIN_EVEN_GROUPS = 50
EVENNESS = 0.7
MAX_SLIPS = 0.02  # Of the changes that chance would give. A fixed column may hold some typos.
MAX_BLOCKS = 6
MAX_NAMES = 6
NESTED_GROUPS = 1.2, 10  # Per group of a larger kind that is still a subject: orders per customer.

_PLAIN_SDTYPES = {'numerical', 'datetime', 'categorical', 'boolean', 'ordinal'}
# Strangers share these, so a repeat says nothing by itself.
_SHARED_SDTYPES = {
    *('administrative_unit', 'state', 'state_abbr', 'city', 'country', 'country_code'),
    *('postcode', 'postalcode', 'zipcode', 'street_name', 'secondary_address', 'building_number'),
    *('first_name', 'last_name', 'prefix', 'suffix', 'job', 'company', 'user_agent'),
    *('latitude', 'longitude', 'swift8', 'swift11', 'credit_card_provider', 'currency_code'),
}


@dataclass(frozen=True, eq=False)
class Subjects:
    """The subjects of a table's rows.

    Attributes:
        codes: Each row's subject, by position: 0, 1, 2 and so on, in order of first appearance.
        columns: The columns that together tell one subject from another.
        fixed_columns: Those that keep one value within a subject, but for rare slips. They include
            ``columns``, and leave out a column that is constant in the whole table.
        reason: A sentence that says why these are the subjects. It holds no value of the table.
        is_detected: Whether they were found in the rows, and not named by the user.
    """

    codes: np.ndarray
    columns: tuple[str, ...]
    fixed_columns: tuple[str, ...]
    reason: str
    is_detected: bool

    @property
    def count(self) -> int:
        """The number of subjects."""
        return int(self.codes.max(initial=-1)) + 1

    @property
    def first_rows(self) -> np.ndarray:
        """The position of each subject's first row."""
        return _find_first_rows(self.codes)


def find_subjects(
    table: pd.DataFrame,
    metadata: TableMetadata,
    subject_column: str | Literal[False] | None = None,
) -> Subjects | None:
    """Return the rows' subjects, or None if each row stands alone.

    Args:
        table: The rows. A row whose identifying value is blank is a subject of its own.
        metadata: The table's entry in the metadata. Only the columns that it lists are read.
        subject_column: The column that names the subject, or False if the rows are independent.
            By default it is the metadata's ``sequence_key``. With neither, subjects are many small
            groups that share an id or PII value, or a block of columns with a date or a
            fine-grained number in it.
    """
    if subject_column is False:
        return None
    table = table.rename(columns=str, copy=False)
    described = {name: each for name, each in metadata['columns'].items() if name in table}
    argument = 'sequence_key' if subject_column is None else 'subject_column'
    named = metadata.get('sequence_key') if subject_column is None else subject_column
    if named is not None:
        _check_named(table, described, named, argument)
    cells = {name: read_cells(table[name], each) for name, each in described.items()}
    if named is None:
        return _choose(list(_detect(table, cells, described)))
    codes = _group(_read_ids(table[str(named)]), [])
    reason = f'`{argument}` says that column {str(named)!r} names the subject of each row.'
    return Subjects(codes, (str(named),), _find_fixed(cells, codes, [str(named)]), reason, False)


def _check_named(
    table: pd.DataFrame, described: Mapping[str, Any], named: Any, argument: str
) -> None:
    if isinstance(named, bool) or not isinstance(named, str | int):
        raise TypeError(
            f'`{argument}` must be the name of one column, not {named!r}. If several columns make'
            ' up the id, join them into one. `subject_column=False` says that rows are independent.'
        )
    if str(named) not in described:
        raise ValueError(
            f'`{argument}` is {named!r}, which is not a column of both the table and its metadata.'
            f' Choose from {list(described)[:20]}.'
        )
    if len(table) and np.isnan(_read_ids(table[str(named)])).all():
        raise ValueError(
            f'Column {named!r} is the `{argument}`, but it is blank in every row. Fill it in, or'
            ' pass `subject_column=False` if the rows are independent.'
        )


def _read_ids(column: pd.Series) -> np.ndarray:
    """Return a number for each distinct id, and NaN for one that is missing or only white space."""
    codes, values = pd.factorize(column)
    is_blank = [isinstance(value, str) and not value.strip() for value in values]
    return np.where(np.array([*is_blank, True])[codes], np.nan, codes)


def _group(ids: np.ndarray, others: list[np.ndarray]) -> np.ndarray:
    """Return a code for each combination, and one of its own for a row with no id."""
    codes = pd.factorize(ids)[0]
    codes = pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]
    for values in others:
        codes = pd.factorize(codes * (len(codes) + 1) + pd.factorize(values)[0] + 1)[0]
    return codes


def _detect(
    table: pd.DataFrame, cells: dict[str, Cells], described: Mapping[str, Any]
) -> Iterator[Subjects]:
    """Yield each way of grouping the rows that looks like subjects, ids first."""
    for name, column in described.items():
        if _may_identify(column):
            yield from _accept(cells, _read_ids(table[name]), [name])
    for block in islice(find_blocks(cells), MAX_BLOCKS):
        yield from _accept(cells, cells[block[0]].values, block)


def _may_identify(column: Mapping[str, Any]) -> bool:
    if column['sdtype'] in _PLAIN_SDTYPES | _SHARED_SDTYPES:
        return False
    return column['sdtype'] == 'id' or column.get('pii', True)


def _accept(cells: dict[str, Cells], ids: np.ndarray, names: list[str]) -> Iterator[Subjects]:
    """Yield the groups of ``ids`` and the other named columns, if they are many and small."""
    codes = _group(ids, [cells[name].values for name in names[1:]])
    sizes = np.bincount(codes[~np.isnan(ids)])
    sizes, kind = sizes[sizes > 0], cells[names[0]].kind
    if len(sizes) < MIN_GROUPS or sizes.max() > MAX_SHARE * len(codes):
        return
    if (sizes - 1).sum() < max(MIN_REPEATS, MIN_REPEAT_SHARES[kind] * len(codes)):
        return
    typical_size = (sizes**2).sum() / sizes.sum()  # Of a row's group.
    # Numbers also describe regions and brackets, whose sizes are large or very uneven.
    num_even = sizes.sum() / typical_size
    is_uneven = num_even < min(MIN_EVEN_GROUPS, EVENNESS * len(sizes))
    if kind == 'number' and (is_uneven or len(sizes) < typical_size):
        return
    fixed = _find_fixed(cells, codes, names)
    # A few large groups are shops or wards, unless each has a date or a measure of its own.
    is_few = len(sizes) < min(FEW_LEVELS, typical_size)
    if is_few and not any(is_fine(cells[name]) for name in fixed):
        return
    listed = ', '.join(map(repr, names[:MAX_NAMES]))
    more = f' and {len(names) - MAX_NAMES} more' if len(names) > MAX_NAMES else ''
    cause = f'columns {listed}{more} repeat together' if names[1:] else f'column {listed} repeats'
    reason = f'The {len(codes):,} rows seem to be about {codes.max() + 1:,} subjects: {cause}.'
    yield Subjects(codes, tuple(names), fixed, reason, True)


def _choose(candidates: list[Subjects]) -> Subjects | None:
    """Return the grouping that fixes most columns, or a slightly coarser one that contains it."""
    if not candidates:
        return None
    # An id that fixes other columns is surer than any block.
    best = max(
        candidates,
        key=lambda each: (
            len(each.columns) == 1 < len(each.fixed_columns),
            len(each.fixed_columns),
            each.count,
        ),
    )
    for other in sorted(candidates, key=lambda each: -each.count):
        is_near = NESTED_GROUPS[0] <= best.count / other.count <= NESTED_GROUPS[1]
        if is_near and other.count >= FEW_LEVELS and set(other.columns) <= set(best.fixed_columns):
            return other
    return best


def _find_first_rows(codes: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _find_fixed(cells: dict[str, Cells], codes: np.ndarray, names: list[str]) -> tuple[str, ...]:
    firsts = _find_first_rows(codes)[codes]
    later = np.flatnonzero(firsts != np.arange(len(codes)))
    firsts, strangers = (
        firsts[later],
        np.random.default_rng(0).permutation(len(codes))[: len(later)],
    )

    def is_fixed(values: np.ndarray) -> bool:
        slips, chance = (differ(values[later], values[rows]).sum() for rows in (firsts, strangers))
        return chance > 0 and slips <= MAX_SLIPS * chance

    return tuple(name for name, each in cells.items() if name in names or is_fixed(each.values))
