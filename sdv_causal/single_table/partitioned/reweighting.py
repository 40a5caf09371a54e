"""Fitting on a weighted sample, then giving the model the whole table's levels, ranges and shares.

Training ignores the weights, so that a rare level has rows enough to show its effects. As in a
case-control study, a shift of each class's logit then takes its excess away.
"""

import warnings
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from rdt.transformers import AnonymizedFaker
from torch import Tensor

from sdv_causal.encoding.extremes import find_bounds
from sdv_causal.encoding.people import Holders
from sdv_causal.scm.mechanism.mechanism import Mechanism
from sdv_causal.scm.model import CausalModel
from sdv_causal.scm.rows import Rows, chunks
from sdv_causal.single_table.fitting import FittingSynthesizer, Origin
from sdv_causal.single_table.partitioned.summary import Summary
from sdv_causal.single_table.pipeline import Pipeline

_RAKING_SWEEPS = 4
_SHIFT_STEPS = 12
_DRAWN_ROWS = 30_000
_CLEAR_GAP = 5  # standard errors of a count among the drawn rows
_TINY = 1e-3  # of a row; keeps the ratios of empty classes finite


def fit_weighted(
    synthesizer: FittingSynthesizer,
    rows: pd.DataFrame,
    weights: np.ndarray,
    summary: Summary | None,
) -> None:
    """Fit on ``rows``, each of which stands for its weight in rows of the summarised table.

    The summary counts rows. So where rows repeat subjects, the model knows the sample alone.
    """
    # Picking rows for their rare levels makes independent columns dependent, which thinning undoes.
    is_typical = np.random.default_rng(0).random(len(rows)) * weights.max() < weights
    with synthesizer._all_or_nothing():
        with warnings.catch_warnings():
            warnings.filterwarnings('ignore', 'The training data does not cover the full range')
            synthesizer._fit_rows(
                {synthesizer._table_name: rows},
                Origin(is_typical, summary.levels if summary else None),
            )
        pipeline, least = synthesizer._pipeline, synthesizer.min_subjects
        if summary is None or pipeline.protection.subject_columns:
            return
        for name, transformer in synthesizer.get_transformers().items():
            if isinstance(transformer, AnonymizedFaker) and transformer.missing_value_generation:
                transformer._nan_frequency = summary.missing[name] / summary.num_rows
        for name in filter(pipeline.is_direct, pipeline.names):
            if name in summary.extremes:
                _widen_range(pipeline, name, summary.extremes[name], least)
            else:
                _complete_levels(pipeline.model, name, summary.levels[name], least)
        _restore_shares(pipeline, rows.rename(columns=str), weights, summary)
        synthesizer.reset_sampling()


def _encode_cells(pipeline: Pipeline, name: str, cells: pd.Series) -> Tensor:
    processed = pipeline.processor.encode(cells.to_frame(name))[name]
    return pipeline.model.encoder.encode_column(name, processed).to(pipeline.model.device)


def _widen_range(pipeline: Pipeline, name: str, extremes: pd.Series, least: int) -> None:
    """The extremes are no training rows, where each would stand for many and fatten the tails."""
    if len(extremes):
        (position,) = pipeline.positions([name])
        column, values = pipeline.model.columns[position], _encode_cells(pipeline, name, extremes)
        low, high = find_bounds(values.cpu().numpy(), Holders(least), column.grid)
        column.low, column.high = min(column.low, low), max(column.high, high)


def _complete_levels(model: CausalModel, name: str, counts: Counter[Any], least: int) -> None:
    """Put the common levels that the model lacks into its rarest class, each at its own share."""
    position, labels = model.encoder.names.index(name), model.encoder.labels[name]
    column = model.columns[position]
    if not labels:
        return
    common = {level for level, count in counts.items() if count >= least}
    unseen = sorted(common - set(labels), key=lambda level: (-counts[level], str(level)))
    labels.extend(unseen)
    rarest = int(column.level_class[-1]) if column.rare_class is None else column.rare_class
    level_class = torch.cat(
        [column.level_class, column.level_class.new_full([len(unseen)], rarest)]
    )
    exact = column.level_share.new_tensor([counts[label] for label in labels])
    model.columns[position] = replace(
        column,
        levels=torch.arange(len(labels)).to(column.levels),
        level_class=level_class,
        level_share=exact / level_class.bincount(exact)[level_class],
        high=len(labels) - 1.0,
        rare_class=rarest if len(labels) < len(counts) else None,
    )


def _restore_shares(
    pipeline: Pipeline, rows: pd.DataFrame, row_weights: np.ndarray, summary: Summary
) -> None:
    model = pipeline.model
    values, _ = pipeline.encode(rows)
    weights = torch.tensor(row_weights * summary.num_rows / row_weights.sum(), device=model.device)
    classes = [column.classify(cells) for column, cells in zip(model.columns, values, strict=True)]
    targets = [
        _count_classes(pipeline, position, found, weights, summary)
        for position, found in enumerate(classes)
    ]
    # Unraked, a child would be bent to make up for the sampling error in its parents' shares.
    for _ in range(_RAKING_SWEEPS):
        for found, target in zip(classes, targets, strict=True):
            weights = weights * (target / found.bincount(weights, len(target))).nan_to_num()[found]
    for mechanism in model.mechanisms:
        if len(targets[mechanism.child]) > 1:
            _shift_classes(model, mechanism, values, weights, targets[mechanism.child])
        if mechanism.twin is not None:
            sizes = {len(model.columns[each].levels) for each in (mechanism.child, mechanism.twin)}
            if len(sizes) > 1:  # they were twins in the sample alone
                mechanism.twin = None
    _mend_drawn_shares(model, [target * _DRAWN_ROWS / summary.num_rows for target in targets])


def _mend_drawn_shares(model: CausalModel, targets: list[Tensor]) -> None:
    """The extra rows leave a bump in a number's density, which a rare class may follow."""
    generator = model.next_generator()
    values = model.sample(_DRAWN_ROWS, generator)
    for mechanism in model.mechanisms:
        child, target = mechanism.child, targets[mechanism.child]
        drawn = model.columns[child].classify(values[child]).bincount(minlength=len(target))
        is_off = (drawn - target).abs() > _CLEAR_GAP * (target + 1).sqrt()
        if mechanism.parents and is_off.any():
            _shift_classes(model, mechanism, values, values.new_ones(_DRAWN_ROWS), target)
            model.redraw(values, model.downstream([child]), generator)


def _count_classes(
    pipeline: Pipeline, position: int, classes: Tensor, weights: Tensor, summary: Summary
) -> Tensor:
    """Return each class's rows in the whole table: counted where possible, otherwise estimated."""
    name, column = pipeline.model.encoder.names[position], pipeline.model.columns[position]
    counts = classes.bincount(weights, column.num_classes)
    if column.num_classes == 1 or not (name in pipeline.names and pipeline.is_direct(name)):
        return counts
    if name in summary.levels:
        levels = summary.levels[name]
        if not column.is_number:
            levels = Counter({each: levels[each] for each in pipeline.model.encoder.labels[name]})
        cells = pd.Series(list(levels), dtype=object)
        found = column.classify(_encode_cells(pipeline, name, cells))
        counts = found.bincount(counts.new_tensor(list(levels.values())), column.num_classes)
    if column.has_missing:
        counts[:-1] *= (summary.num_rows - summary.missing[name]) / counts[:-1].sum()
        counts[-1] = summary.missing[name]
    return counts


@torch.no_grad()
def _shift_classes(
    model: CausalModel, mechanism: Mechanism, values: Tensor, weights: Tensor, target: Tensor
) -> None:
    """Make a mechanism that is fed the weighted real parents expect the target counts."""
    probabilities = torch.empty(len(target), len(weights), device=model.device)
    for part in chunks(len(weights), model.chunk_size):
        conditional = mechanism.given(Rows(model.columns, values[:, part]))
        probabilities[:, part] = conditional.log_probs.exp().clamp(min=1e-20)
    factors, weights = torch.ones_like(probabilities[:, 0]), weights.float()
    for _ in range(_SHIFT_STEPS):
        expected = factors * (probabilities @ (weights / (factors @ probabilities)))
        factors = factors * (target.float() + _TINY) / (expected + _TINY)
    if mechanism.table is None:
        mechanism.shift_logits(factors.log())
    else:
        mechanism.table = (mechanism.table + factors.log()[:, None]).log_softmax(0)
