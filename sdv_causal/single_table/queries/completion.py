"""Completing rows that are partly known: conditions and imputation."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from sdv.cag._errors import ConstraintNotMetError
from torch import Tensor

from sdv_causal.scm.infer.evidence import Evidence
from sdv_causal.scm.infer.posterior import find_impossible, sample_posterior
from sdv_causal.scm.mechanism.conditional import Allowed
from sdv_causal.scm.model import CausalModel
from sdv_causal.single_table.pipeline import Pipeline
from sdv_causal.single_table.queries.conditions import Between, OneOf, ValueSet
from sdv_causal.single_table.queries.redrawing import Outcome, settle
from sdv_causal.single_table.table.cells import merge_cells
from sdv_causal.single_table.table.constraints import constraint_columns, describe_constraint

_BUDGET = 4_000
_PLAIN_ROUNDS = 2
_FLOAT_TOLERANCE = 0.01  # as in SDV, for a column that can only be matched by rejection


def sample_given(
    pipeline: Pipeline,
    known: pd.DataFrame,
    sets: Mapping[str, ValueSet],
    max_tries: int,
    is_observed: bool,
) -> pd.DataFrame:
    """Return a row for each row of ``known``, with its values, and inside ``sets``.

    Observed rows, unlike conditions, may hold a level or a combination that was withheld.
    """
    values, present = pipeline.encode(known) if is_observed else _encode_asked(pipeline, known)
    known = pd.DataFrame(
        {name: pipeline.processor.restyle(name, known[name]) for name in known}, index=known.index
    )
    for name in filter(pipeline.is_direct, known):
        _require_missing_seen(pipeline, name, known[name].hasnans)
    for constraint in pipeline.checked:
        columns = constraint_columns(constraint)
        if columns and set(columns) <= set(known):
            _require_kept(pipeline, constraint, known, is_observed)
    direct = {name: choice for name, choice in sets.items() if pipeline.is_direct(name)}
    allowed = {pipeline.positions([n])[0]: _allow(pipeline, n, c) for n, c in direct.items()}
    evidence = Evidence(values, present[:, None].expand_as(values), allowed)
    rejecting = {name: choice for name, choice in sets.items() if name not in direct}
    outcome = _complete(
        pipeline, known, evidence, rejecting, max_tries, is_request=True, is_observed=is_observed
    )
    if (outcome.faults >= 0).any():
        row = int((outcome.faults >= 0).argmax())
        fault = outcome.faults[row]
        reason = 'the model finds this combination impossible'
        if fault < len(pipeline.constraints):
            reason = (
                f'no row that has them keeps {describe_constraint(pipeline.constraints[fault])}'
            )
        raise ValueError(
            f'Unable to sample any rows for the given conditions'
            f' { {**_describe_row(known, row), **sets} }: {reason}. Change or drop one of the'
            f' values. {(outcome.faults >= 0).sum():,} of {len(known):,} rows are affected.'
        )
    return outcome.rows


def fill_missing(pipeline: Pipeline, frame: pd.DataFrame, max_tries: int) -> pd.DataFrame:
    """Return whole rows that agree with the frame's observed cells."""
    values, _ = pipeline.encode(frame, strict=False)
    for name in frame:
        # A user's transformer may have filled the gap with a mean.
        gaps = torch.tensor(frame[name].isna().to_numpy(), device=values.device)
        for position in pipeline.positions([name]):
            values[position, gaps] = torch.nan
    evidence = Evidence(values, ~values.isnan(), missing_above=1.0)
    known = pd.DataFrame({name: pipeline.processor.restyle(name, frame[name]) for name in frame})
    outcome = _complete(pipeline, known, evidence, {}, max_tries, is_request=False)
    if (outcome.faults >= 0).any():
        row = int((outcome.faults >= 0).argmax())
        constraint = pipeline.constraints[outcome.faults[row]]
        raise ConstraintNotMetError(
            f'The row {_describe_row(frame, row)} cannot be completed so that it keeps'
            f' {describe_constraint(constraint)}. Correct the row, or leave it out.'
        )
    return outcome.rows


def _complete(
    pipeline: Pipeline,
    known: pd.DataFrame,
    evidence: Evidence,
    rejecting: Mapping[str, ValueSet],
    max_tries: int,
    is_request: bool,
    is_observed: bool = True,
) -> Outcome:
    """A request may be impossible. Observed rows never are: they happened."""
    model, constraints = pipeline.model, pipeline.constraints
    generator = model.next_generator()
    made_up = pipeline.processor.make_up(len(known))

    def finish(values: Tensor, requests: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        rows = pipeline.decode(values, made_up.iloc[requests])
        misses = np.zeros(len(rows), dtype=bool)
        for name in known:
            cells = known[name].iloc[requests].reset_index(drop=True)
            if is_request and name in pipeline.rewritten:
                misses |= ~_matches(rows[name], cells)
            rows[name] = (
                cells if is_request else merge_cells(cells, rows[name], cells.isna().to_numpy())
            )
        for name, choice in rejecting.items():
            misses |= ~choice.contains(rows[name]).to_numpy()
        if is_request:
            misses |= find_impossible(model, values, evidence.observed).cpu().numpy()
        faults = pipeline.find_broken(
            rows, constraints, known.iloc[requests] if is_observed else None
        )
        return rows, np.where(misses, len(constraints), faults)

    def redraw(values: Tensor, requests: np.ndarray, fault: int, attempt: int) -> Tensor:
        own = evidence.take(torch.as_tensor(requests))
        if is_observed and attempt >= _PLAIN_ROUNDS:
            return _draw_beyond_bounds(model, own, generator, is_free=attempt % 2 == 1)
        return sample_posterior(model, own, generator)

    # Only rejection gains from many tries: an impossible row has had its thousands of particles.
    rejects = constraints or rejecting
    first = sample_posterior(model, evidence, generator)
    return settle(first, finish, redraw, max_tries if rejects else min(max_tries, 3), _BUDGET)


def _draw_beyond_bounds(
    model: CausalModel, evidence: Evidence, generator: torch.Generator, is_free: bool
) -> Tensor:
    """Draw for real rows, which may be more extreme than any that the model keeps.

    To keep a constraint, the rest of such a row may have to pass its bounds too (``is_free``), or
    be drawn as for a row at the bounds, where the model is not sure of nonsense.
    """
    inside = _clamp(model, evidence.values)
    is_beyond = (inside - evidence.values).nan_to_num() != 0
    if not is_free:
        drawn = sample_posterior(model, replace(evidence, values=inside), generator)
        return evidence.values.where(is_beyond, drawn)
    columns = [replace(c, spec=replace(c.spec, bounded=False)) for c in model.columns]
    unbounded = replace(model, encoder=replace(model.encoder, columns=columns))
    drawn = sample_posterior(unbounded, evidence, generator)
    return drawn.where(is_beyond.any(0), _clamp(model, drawn))


def _clamp(model: CausalModel, values: Tensor) -> Tensor:
    pairs = zip(model.columns, values, strict=True)
    return torch.stack([c.clamp(cells) if c.is_number else cells for c, cells in pairs])


def _encode_asked(pipeline: Pipeline, frame: pd.DataFrame) -> tuple[Tensor, Tensor]:
    values, present = pipeline.encode(frame)
    for name in frame:
        if (unknown := pipeline.find_unknown(name, values).cpu().numpy()).any():
            raise ValueError(pipeline.describe_unknown(name, frame[name][unknown]))
    return values, present


def _matches(drawn: pd.Series, wanted: pd.Series) -> np.ndarray:
    if drawn.dtype.kind == 'f':
        return np.isclose(drawn, wanted.astype(float), rtol=_FLOAT_TOLERANCE, equal_nan=True)
    return (drawn.astype(str) == wanted.astype(str)).to_numpy() | (drawn.isna() & wanted.isna())


def _describe_row(frame: pd.DataFrame, row: int) -> dict[str, object]:
    return {name: frame[name].iloc[[row]].tolist()[0] for name in frame}


def _require_missing_seen(pipeline: Pipeline, name: str, is_asked: bool) -> None:
    if is_asked and not pipeline.model.columns[pipeline.positions([name])[0]].has_missing:
        raise ValueError(
            f'Column {name!r} was never missing in the training data, so "missing" cannot be a'
            ' condition on it. To have the gaps filled in instead, call impute.'
        )


def _require_kept(
    pipeline: Pipeline, constraint: object, known: pd.DataFrame, is_observed: bool
) -> None:
    broken = pipeline.find_broken(known, [constraint], known if is_observed else None) >= 0
    if broken.any():
        is_thinned = tuple(constraint_columns(constraint)) in pipeline.protection.thinned
        withheld = ', or fewer than min_subjects subjects share it' * is_thinned
        raise ConstraintNotMetError(
            'Provided conditions are not valid for the given constraints:'
            f' {_describe_row(known, int(broken.argmax()))} breaks'
            f' {describe_constraint(constraint)}{withheld}.'
        )


def _allow(pipeline: Pipeline, name: str, choice: ValueSet) -> Allowed:
    """Return a set of values in the model's terms."""
    (position,) = pipeline.positions([name])
    column = pipeline.model.columns[position]

    def encode(cells: list[object]) -> Tensor:
        return _encode_asked(pipeline, pd.DataFrame({name: cells}))[0][position]

    intervals, missing = [], False
    if isinstance(choice, OneOf):
        listed = encode(list(choice.values))
        missing = bool(listed.isnan().any())
        _require_missing_seen(pipeline, name, missing)
        levels = torch.isin(column.levels, listed)
        others = listed[~listed.isnan() & ~torch.isin(listed, column.levels)]
        intervals = [(value, value) for value in others.unique().tolist()]
    elif column.is_number:
        low = -math.inf if choice.low is None else float(encode([choice.low]))
        high = math.inf if choice.high is None else float(encode([choice.high]))
        levels = (column.levels >= low) & (column.levels <= high)
        low, high = column.grid.narrow(low, high) if column.spec.rounded else (low, high)
        intervals = [(low, high)] if low <= high else []
    else:
        levels = _levels_between(pipeline, name, choice)
    if not (levels.any() or missing or (intervals and column.has_continuous)):
        raise ValueError(f'Column {name!r} takes no value in {choice}. Widen the condition.')
    return Allowed(levels, intervals, missing)


def _levels_between(pipeline: Pipeline, name: str, choice: Between) -> Tensor:
    labels = pd.Series(pipeline.model.encoder.labels[name], dtype=object)
    cells = pipeline.processor.cast(name, labels)
    is_ordered = getattr(cells.dtype, 'ordered', False)
    if not is_ordered and any(isinstance(label, str) for label in labels):
        raise ValueError(f'The levels of column {name!r} have no order. Use OneOf, not Between.')
    return torch.tensor(choice.contains(cells).to_numpy(), device=pipeline.model.device)
