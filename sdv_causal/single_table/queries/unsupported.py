"""Refusing a causal question that, for too many rows, asks about what never happened."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sdv_causal.errors import UnsupportedQueryError
from sdv_causal.scm.causal.intervention import Change
from sdv_causal.single_table.pipeline import Pipeline
from sdv_causal.single_table.queries.overlap import Overlap, find_unseen

_MAX_SHARE = 0.1
_MAX_JUDGED_ROWS = 10_000
_MAX_NAMED = 3
_MAX_COVERED = 0.75  # of all rows; a wider description tells the user nothing

Finding = tuple[np.ndarray, str]


@dataclass
class OverlapCheck:
    """Judges a change by the records of ``learn_overlap``. A column without one passes."""

    pipeline: Pipeline
    records: Mapping[int, Overlap]

    def depends_on_rows(self, columns: Collection[int]) -> bool:
        """Whether a value of one of these columns is known for some rows and not for others."""
        return any(self.records[c]['regions']['splits'] for c in columns if c in self.records)

    def require(self, change: Change, before: Tensor, after: Tensor) -> None:
        """Raise if over a tenth of the rows are unsupported, given their values in both worlds."""
        rows = np.random.default_rng(0).permutation(before.shape[1])[:_MAX_JUDGED_ROWS]
        before, after = before[:, rows], after[:, rows]
        findings = [
            *self._judge_values(change, before, after),
            *self._judge_cuts(change, before, after),
        ]
        share = np.mean(np.any([flags for flags, _ in findings], axis=0))
        if share <= _MAX_SHARE:
            return
        reasons = '; '.join(reason for flags, reason in findings if flags.mean() > share / 10)
        cure = 'set the column with a function that leaves those rows alone'
        if change.cut:
            cure = 'remove other edges'
        raise UnsupportedQueryError(
            f'The training data cannot answer this for {share:.0%} of the rows: {reasons}. Pass'
            f' extrapolate=True to answer all the same, or {cure}.'
        )

    def _judge_values(self, change: Change, before: Tensor, after: Tensor) -> Iterator[Finding]:
        moved = ~after.isclose(before, rtol=0, atol=0, equal_nan=True)
        for column in self.records.keys() & set().union(*change.policies):
            is_new = (
                moved[[column, *self.records[column]['regions']['parents']]].any(0).cpu().numpy()
            )
            flags = self._find_unseen(after, [column]) & is_new
            if flags.any():
                yield flags, self._explain(column, after, flags)

    def _judge_cuts(self, change: Change, before: Tensor, after: Tensor) -> Iterator[Finding]:
        model = self.pipeline.model
        parents = {mechanism.child: set(mechanism.parents) for mechanism in model.mechanisms}
        for child, cut in change.cut.items():
            kept = parents[child].difference(cut)
            if (flags := self._find_unmet(before, set(cut), kept)).any():
                reader = f'{self._name(child)!r} would read values of {self._list(cut)}'
                yield flags, f'{reader} that never came near such values of {self._list(kept)}'
            # The child's new value matters only where it is read beside a column that it followed.
            moved, flags = model.downstream([child]), self._find_unseen(after, [child])
            groups = ((parents[c] & moved, parents[c] - moved) for c in moved - {child})
            if flags.any() and any(
                self._find_unmet(before, *g).mean() > _MAX_SHARE for g in groups
            ):
                yield flags, self._explain(child, after, flags)

    def _find_unmet(self, values: Tensor, cut: set[int], kept: set[int]) -> np.ndarray:
        """Flag the rows whose ``kept`` columns never met the ``cut`` columns of another row.

        The child does not read their ancestors, so each may come from either row. The two groups
        have met if any such way of joining the rows leaves every value supported.
        """
        if not kept:
            return np.zeros(values.shape[1], dtype=bool)
        upstream = self.pipeline.model.upstream
        causes, strangers = upstream(cut | kept), values.roll(1, dims=1)
        choices = [cut, upstream(cut) - kept, causes - upstream(kept) | cut, causes - kept]
        flags = np.ones(values.shape[1], dtype=bool)
        for foreign in map(list, set(map(frozenset, choices))):
            joined = values.clone()
            joined[foreign] = strangers[foreign]
            flags &= self._find_unseen(joined, causes)
        return flags

    def _find_unseen(self, values: Tensor, columns: Collection[int]) -> np.ndarray:
        flags = np.zeros(values.shape[1], dtype=bool)
        for column in self.records.keys() & columns:
            flags |= find_unseen(self.pipeline.model.columns, values, column, self.records[column])
        return flags

    def _explain(self, column: int, values: Tensor, flags: np.ndarray) -> str:
        parents = self.records[column]['regions']['parents']
        reason = f'rows like them never came near their new value of {self._name(column)!r}'
        if not parents:
            return reason
        traits = sorted(self._describe(parent, values, flags) for parent in parents)
        named = [text for covered, text in traits[:_MAX_NAMED] if covered < _MAX_COVERED]
        examples = f' (their {", ".join(named)})' if named else ''
        listed = f' {self._list(parents)}' if len(parents) <= 2 * _MAX_NAMED else ''
        return f'{reason}, given its parents{listed}{examples}'

    def _describe(self, column: int, values: Tensor, flags: np.ndarray) -> tuple[float, str]:
        """Return the share of all rows that a description of the flagged ones fits, and that."""
        name, cells = self._name(column), values[column]
        held = cells[torch.as_tensor(flags) & ~cells.isnan().cpu()].unique()
        if not len(held):
            return float(cells.isnan().double().mean()), f'{name} is missing'
        is_number = self.pipeline.model.columns[column].is_number
        if not self.pipeline.is_direct(name) or (not is_number and len(held) > 2 * _MAX_NAMED):
            return 1.0, name
        fits = (cells >= held[0]) & (cells <= held[-1]) if is_number else torch.isin(cells, held)
        shown = held[[0, -1]].unique() if is_number else held
        decoded = self.pipeline.decode_column(name, shown.expand(len(values), -1))
        texts = [f'{cell:.4g}' if isinstance(cell, float) else str(cell) for cell in decoded]
        return float(
            fits.double().mean()
        ), f'{name} is {(" to " if is_number else " or ").join(texts)}'

    def _name(self, column: int) -> str:
        """Return the user's column that one of the model's stands for."""
        output, pipeline = self.pipeline.model.encoder.names[column], self.pipeline
        return next((n for n in pipeline.names if output in pipeline.processor.outputs(n)), output)

    def _list(self, columns: Collection[int]) -> list[str]:
        return sorted(set(map(self._name, columns)))
