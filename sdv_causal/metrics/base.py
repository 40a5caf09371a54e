"""What the metrics have in common."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np
from sdmetrics.goal import Goal
from sdmetrics.single_table.base import SingleTableMetric

from sdv_causal.metrics.comparison import Comparison
from sdv_causal.tables import Data

Breakdown = dict[str, Any]


class TableMetric(SingleTableMetric):
    """A metric that states its work once, in ``score``, on tables that are already read."""

    goal = Goal.MAXIMIZE
    min_value = 0.0
    max_value = 1.0

    @classmethod
    def score(cls, tables: Comparison) -> Breakdown:
        """Return the breakdown for a ``Comparison``. A metric's options are keywords here."""
        raise NotImplementedError

    @classmethod
    def compute_breakdown(
        cls,
        real_data: Data,
        synthetic_data: Data,
        metadata: Any = None,
        table_name: str | None = None,
        *,
        subject_column: str | Literal[False] | None = None,
        **options: Any,
    ) -> Breakdown:
        """Return the score and its parts.

        Args:
            real_data: A frame, or ``{table_name: frame}``.
            synthetic_data: The same, with any number of rows.
            metadata: A ``Metadata`` or its dict. By default, dtypes decide each column's kind.
            table_name: The table to score, where there are several.
            subject_column: The column that names each row's subject, or False if the rows are
                independent. By default it is found as the synthesizers find it.
            **options: The options that the metric's class lists.

        Returns:
            ``score``, the metric's own entries, and ``skipped_columns``: those that are constant
            or empty in the real rows.
        """
        tables = Comparison.read(
            real_data,
            synthetic_data,
            metadata,
            table_name,
            subject_column=subject_column,
            options=options,
        )
        return {**cls.score(tables, **options), 'skipped_columns': tables.skipped_columns}

    @classmethod
    def compute(
        cls,
        real_data: Data,
        synthetic_data: Data,
        metadata: Any = None,
        table_name: str | None = None,
        **options: Any,
    ) -> float:
        """Return the score alone. The arguments are those of ``compute_breakdown``."""
        breakdown = cls.compute_breakdown(
            real_data, synthetic_data, metadata, table_name, **options
        )
        return breakdown['score']


def mean_of_known(scores: Iterable[float]) -> float:
    """Return the mean of the scores that are not NaN, or NaN if there is none."""
    known = [score for score in scores if not np.isnan(score)]
    return float(np.mean(known)) if known else np.nan


def by_column(tables: Comparison, scores: Mapping[str, float]) -> dict[str, float]:
    """Return an entry for every modelled column, with NaN for those that have no score."""
    return {name: float(scores.get(name, np.nan)) for name in tables.real}
