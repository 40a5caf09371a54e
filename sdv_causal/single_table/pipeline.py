"""The way between a user's rows and the model's matrix of values."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
import torch
from sdv.cag import FixedCombinations
from torch import Tensor

from sdv_causal.privacy.combinations import find_withheld
from sdv_causal.privacy.protection import Protection
from sdv_causal.scm.model import CausalModel
from sdv_causal.single_table.processor import TableProcessor
from sdv_causal.single_table.table.constraints import constraint_columns


@dataclass
class Pipeline:
    """Everything that a fit produced. Frames here have text column names and a plain index.

    Attributes:
        names: The table's columns, in order.
        rewriting: Constraints that transform the table, in the order that they do.
        checked: Constraints that leave it as it is.
        rewritten: The columns that the former remove or change.
    """

    model: CausalModel
    processor: TableProcessor
    names: list[str]
    rewriting: Sequence[Any]
    checked: Sequence[Any]
    rewritten: Collection[str]

    @property
    def constraints(self) -> list[Any]:
        return [*self.checked, *self.rewriting]

    @property
    def protection(self) -> Protection:
        return self.processor.protection or Protection()

    def make_up(self, sizes: np.ndarray) -> pd.DataFrame:
        """Return keys and PII for subjects that have these numbers of rows."""
        names = self.processor.made_up_names
        fixed = [name for name in names if name in self.protection.fixed]
        rows = self.processor.make_up(int(sizes.sum()), [n for n in names if n not in fixed])
        shared = self.processor.make_up(len(sizes), fixed).iloc[np.arange(len(sizes)).repeat(sizes)]
        return pd.concat([rows, shared.reset_index(drop=True)], axis=1) if fixed else rows

    def positions(self, names: Iterable[str]) -> list[int]:
        """Return the model's columns that stand for these, leaving out rewritten ones."""
        kept = (name for name in names if name not in self.rewritten)
        outputs = (output for name in kept for output in self.processor.outputs(name))
        return [self.model.encoder.names.index(output) for output in outputs]

    def is_direct(self, name: str) -> bool:
        return name not in self.rewritten and self.processor.is_direct(name)

    def is_modelled(self, name: str) -> bool:
        return name in self.rewritten or bool(self.processor.outputs(name))

    def encode(self, frame: pd.DataFrame, strict: bool = True) -> tuple[Tensor, Tensor]:
        """Return the matrix for whichever columns the frame has, and a flag on each of those."""
        try:
            rewritten = frame
            for constraint in self.rewriting:
                rewritten = constraint.transform(rewritten)
        except Exception:  # a user's transform may need columns that the frame lacks
            rewritten = frame.drop(columns=list(self.rewritten), errors='ignore')
        processed = self.processor.encode(
            rewritten.drop(columns=self.protection.emptied, errors='ignore')
        )
        encoder, device = self.model.encoder, self.model.device
        present = torch.tensor([name in processed for name in encoder.names], dtype=torch.bool)
        return encoder.encode(processed, strict).to(device), present.to(device)

    def find_unknown(self, name: str, values: Tensor) -> Tensor:
        """Flag the rows whose level of this column the model does not have: it may be withheld."""
        columns = [p for p in self.positions([name]) if not self.model.columns[p].is_number]
        return (values[columns] < 0).any(0)

    def describe_unknown(self, name: str, cells: pd.Series) -> str:
        """Return the error message for asking for such a level, the first of ``cells``."""
        level, labels = cells.tolist()[0], self.model.encoder.labels.get(name, [])
        texts = {str(label).lower(): label for label in labels[:1000]}
        close = [texts[text] for text in get_close_matches(str(level).lower(), texts, 1)]
        hint = f'Did you mean {close[0]!r}?' if close else f'Its levels include {labels[:8]}.'
        return (
            f'Column {name!r} never held the level {level!r} in the training data, or fewer than'
            f' min_subjects subjects did, so that it was withheld. {hint}'
        )

    def decode_column(self, name: str, values: Tensor) -> pd.Series:
        encoder = self.model.encoder
        outputs = [(encoder.names[position], position) for position in self.positions([name])]
        cells = {output: encoder.decode_column(output, values[row]) for output, row in outputs}
        return self.processor.decode(pd.DataFrame(cells))[name]

    def decode(self, values: Tensor, made_up: pd.DataFrame) -> pd.DataFrame:
        """Return whole rows, with ``made_up`` for their keys and PII."""
        columns = self.processor.decode(self.model.encoder.decode(values))
        columns.update(made_up.reset_index(drop=True).items())
        index = pd.RangeIndex(values.shape[1])
        rows = pd.DataFrame(columns, index=index, copy=False)
        for constraint in reversed(self.rewriting):
            rows = constraint.reverse_transform(rows)
        return pd.DataFrame({name: rows[name] for name in self.names}, index=index, copy=False)

    def find_broken(
        self, rows: pd.DataFrame, constraints: Sequence[Any], given: pd.DataFrame | None = None
    ) -> np.ndarray:
        """Return the index in ``constraints`` of the first one that each row breaks, or -1.

        ``given`` has the user's own cells of these rows, which may hold a withheld combination.
        """
        broken = np.full(len(rows), -1)
        stage = rows
        for index, constraint in enumerate(constraints):
            is_staged = any(constraint is other for other in self.rewriting)
            seen = stage if is_staged else rows
            is_valid = pd.Series(constraint.is_valid(seen)).fillna(True).to_numpy(dtype=bool)
            if given is not None and type(constraint) is FixedCombinations and not is_valid.all():
                is_valid = is_valid | self._find_excused(constraint.column_names, rows, given)
            failed = seen.index[~is_valid]
            broken[failed[broken[failed] < 0]] = index
            if is_staged and constraint is not self.rewriting[-1] and is_valid.any():
                stage = constraint.transform(stage[is_valid].reset_index(drop=True))
                stage = stage.set_axis(seen.index[is_valid])
            elif is_staged:
                break
        return broken

    def _find_excused(
        self, names: list[str], rows: pd.DataFrame, given: pd.DataFrame
    ) -> np.ndarray:
        if tuple(names) not in self.protection.thinned:
            return np.zeros(len(rows), dtype=bool)
        own = given.reindex(columns=names).reset_index(drop=True).astype(object)
        is_given = own.eq(rows[names].astype(object)).to_numpy() & own.notna().to_numpy()
        return find_withheld(self.protection.combinations[tuple(names)], own, is_given)

    def constraint_positions(self, constraint: Any) -> list[int]:
        """Return a built-in constraint's columns in the order of drawing."""
        return sorted(self.positions(constraint_columns(constraint)), key=self.model.order.index)
