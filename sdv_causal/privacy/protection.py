"""Which columns of a table are made up and which levels are withheld, so nobody stands out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from sdv_causal.encoding.people import Holders
from sdv_causal.errors import TooFewSubjectsError
from sdv_causal.privacy.subjects import FEW_LEVELS, Subjects, find_subjects
from sdv_causal.tables import TableMetadata, add_keys, find_identifiers, get_keys, modelled_columns

MADE_UP_TEXT = {'sdtype': 'unknown', 'pii': True}
_MIN_GROUPS = 4  # of min_subjects each. Two of them lie beyond the bounds of every number.
_NEARLY_ALL = 0.8
_MAX_NAMED = 10


@dataclass
class Protection:
    """What was decided about a table. It is saved, so it holds no rare value.

    Attributes:
        subject_columns: What tells one subject from another. None of them, if each row is one.
        fixed: The columns that keep one value within a subject.
        keys: The ids and PII that are made up as keys are, though the metadata calls them none.
        texts: The categories that are made up, since nearly all their values are rare.
        emptied: The categories that few rows fill in, each with a rare value.
        levels: For each category that has rare levels, the others.
        shares: For the columns in the last three, the share of the rows that hold a rare level.
        categorical: The made-up columns whose dtype was pandas' ``category``.
        combinations: For the columns of each ``FixedCombinations``, those that may be sampled.
        thinned: For those that lost some, the share of the rows that held them.
    """

    subject_columns: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    emptied: list[str] = field(default_factory=list)
    levels: dict[str, list[Any]] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)
    categorical: list[str] = field(default_factory=list)
    combinations: dict[tuple[str, ...], list[list[Any]]] = field(default_factory=dict)
    thinned: dict[tuple[str, ...], float] = field(default_factory=dict)

    def mark(self, table: TableMetadata) -> TableMetadata:
        """Return metadata under which SDV makes up the keys and the texts."""
        columns = dict(table['columns'])
        columns.update({name: dict(MADE_UP_TEXT) for name in self.texts if name in columns})
        keys = [name for name in self.keys if name in columns]
        for name in keys:
            sdtype = columns[name]['sdtype']
            if sdtype == 'unknown' or name in modelled_columns({'columns': {name: columns[name]}}):
                columns[name] = {'sdtype': 'id'}
        return add_keys({**table, 'columns': columns}, keys)


def find_table_subjects(
    frame: pd.DataFrame,
    table: TableMetadata,
    subject_column: Any,
    needed: Collection[str],
) -> Subjects | None:
    """As ``find_subjects``, but an id in ``needed``, such as a graph's node, is a category."""
    ids = [name for name in needed if table['columns'].get(name, {}).get('sdtype') == 'id']
    columns = {**table['columns'], **dict.fromkeys(ids, {'sdtype': 'categorical'})}
    return find_subjects(frame, {**table, 'columns': columns}, subject_column)


def plan_protection(
    frame: pd.DataFrame,
    table: TableMetadata,
    subjects: Subjects | None,
    min_subjects: int,
    needed: Collection[str] = (),
    exempt: Collection[str] = (),
    counts: Mapping[str, Mapping[Any, int]] | None = None,
) -> Protection:
    """Decide what becomes of each id and category.

    Args:
        frame: The rows.
        table: Their metadata.
        subjects: Whom the rows are about, if they repeat anyone.
        min_subjects: How many subjects must hold a level.
        needed: The columns that must stay in the model, such as a graph's nodes.
        exempt: The columns that must also keep every level.
        counts: Each level's rows in a larger table, of which ``frame`` is a sample.
    """
    needed, kinds = {*needed, *exempt}, modelled_columns(table)
    codes = None if subjects is None else subjects.codes
    plan = Protection(keys=find_identifiers(frame, table, needed))
    if subjects is not None:
        plan.subject_columns, plan.fixed = list(subjects.columns), list(subjects.fixed_columns)
        name, *others = subjects.columns
        is_id = not others and (not subjects.is_detected or kinds.get(name) != 'number')
        if is_id and name not in (*needed, *plan.keys, *get_keys(table)):
            plan.keys.append(name)
    modelled = [name for name in kinds if name not in plan.keys]
    if min_subjects == 1 or not modelled:
        return plan
    _require_enough(len(frame) if subjects is None else subjects.count, min_subjects)
    for name in (name for name in modelled if kinds[name] == 'category' and name not in exempt):
        tally = _tally(frame[name], codes, (counts or {}).get(name))
        is_id = table['columns'][name]['sdtype'] == 'id'
        _decide(plan, name, tally, min_subjects, is_id, name in needed, frame[name].notna().mean())
    return plan


def _tally(
    cells: pd.Series, codes: np.ndarray | None, whole: Mapping[Any, int] | None
) -> pd.DataFrame:
    """Return each level's rows and subjects, and its subjects among the cells at hand."""
    groups, levels = pd.factorize(cells)
    index = pd.Index(levels.tolist(), dtype=object, tupleize_cols=False)
    rows, held = np.bincount(groups + 1)[1:], Holders(codes=codes).count(groups + 1)[1:]
    tally = pd.DataFrame({'rows': rows, 'subjects': held, 'at_hand': held}, index=index)
    if whole is not None:
        tally = tally.reindex(pd.Index(whole, dtype=object, tupleize_cols=False), fill_value=0)
        tally['rows'] = tally['subjects'] = list(whole.values())
    return tally


def _decide(
    plan: Protection,
    name: str,
    tally: pd.DataFrame,
    min_subjects: int,
    is_id: bool,
    is_needed: bool,
    filled: float,
) -> None:
    is_rare = tally['subjects'] < min_subjects
    share = tally['rows'][is_rare].sum() / max(tally['rows'].sum(), 1)
    has_none = len(tally) > 0 and tally['at_hand'].max() < min_subjects
    if is_id and not is_needed and (has_none or share > 0.5 or len(tally) > FEW_LEVELS):
        plan.keys.append(name)
        return
    if not (share or has_none):
        return
    plan.shares[name] = float(share * filled)
    is_text = all(isinstance(level, str) for level in tally.index)
    if has_none and filled < 0.5 and (is_needed or not is_text):
        plan.emptied.append(name)
        plan.levels[name] = []
    elif not is_needed and (has_none or share >= _NEARLY_ALL):
        plan.texts.append(name)
    elif has_none:
        raise TooFewSubjectsError(
            f'No level of column {name!r} is held by {min_subjects} subjects, and the causal graph'
            ' or a constraint names it, so it cannot be made up. Leave it out of them, merge its'
            ' levels, or lower min_subjects, which lets real values through.'
        )
    else:
        plan.levels[name] = sorted(tally.index[~is_rare], key=str)


def _require_enough(count: int, min_subjects: int) -> None:
    if count < _MIN_GROUPS * min_subjects:
        raise TooFewSubjectsError(
            f'The table is about {count} subject{"s" * (count > 1)}. Withholding what fewer than'
            f' min_subjects={min_subjects} of them hold would leave little of it; that takes'
            f' {_MIN_GROUPS * min_subjects} or more. Add rows, or lower min_subjects: 1 withholds'
            ' nothing, so real values appear in samples and saved files.'
        )


def write_notice(plan: Protection, subjects: Subjects | None, min_subjects: int) -> str:
    """Return what a user should know of the plan, if anything. It quotes no value."""
    sentences = []
    if subjects is not None and subjects.is_detected:
        sentences.append(
            f'{subjects.reason} Samples hold made-up subjects, and every count is of subjects. Pass'
            ' subject_column=False if the rows are independent.'
        )
    parts: dict[str, Mapping[Any, float]] = {
        'rare levels are left out of': {name: plan.shares[name] for name in plan.levels},
        'rare combinations are left out of': plan.thinned,
        'made-up values stand in for': {name: plan.shares[name] for name in plan.texts},
    }
    if clauses := [f'{words} {_list_shares(each)}' for words, each in parts.items() if each]:
        sentences.append(
            f'Values that fewer than min_subjects={min_subjects} subjects hold are withheld:'
            f' {"; ".join(clauses)}.'
        )
    return ' '.join(sentences)


def _list_shares(shares: Mapping[Any, float]) -> str:
    names = sorted(shares, key=lambda name: -shares[name])
    listed = [f'{name!r} ({100 * shares[name]:.3g}% of rows)' for name in names[:_MAX_NAMED]]
    more = f' and {len(names) - _MAX_NAMED} more' if names[_MAX_NAMED:] else ''
    return ', '.join(listed) + more
