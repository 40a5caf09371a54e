"""Refusing causal questions that the graph or the data cannot answer."""

from collections.abc import Collection

import networkx as nx
from torch import Tensor

from sdv_causal.encoding.column import Column
from sdv_causal.encoding.levels import MIN_LEVEL_ROWS
from sdv_causal.errors import UnsupportedQueryError
from sdv_causal.graph.orientation import find_deciding_edge
from sdv_causal.single_table.pipeline import Pipeline
from sdv_causal.single_table.table.structure import unreachable_nodes
from sdv_causal.tables import modelled_columns

_DECLARE = "metadata.set_causal_graph([('cause', 'effect'), ...]), then fit a new synthesizer"


def require_graph(graph: nx.DiGraph | None) -> nx.DiGraph:
    if graph is None:
        raise UnsupportedQueryError(
            'This question needs a causal graph, and the synthesizer has none: the order in which'
            f' it draws columns is not causal knowledge. Declare one with {_DECLARE}.'
        )
    return graph


def require_nodes(pipeline: Pipeline, graph: nx.DiGraph, names: Collection[str]) -> None:
    unreachable = unreachable_nodes(graph, pipeline.rewritten)
    for name in names:
        if name not in graph:
            raise UnsupportedQueryError(
                f'Column {name!r} is not in the causal graph, so its effects are not known. Add it'
                f' with {_DECLARE}.'
            )
        if name in unreachable:
            raise UnsupportedQueryError(
                f'Column {name!r} or one of its causes is rewritten by a programmable constraint,'
                ' which changing it could break. Fit a synthesizer without that constraint.'
            )


def require_unconfounded(pipeline: Pipeline, graph: nx.DiGraph, is_assumed: bool) -> list[str]:
    """Return the modelled columns outside the graph."""
    outside = [n for n in pipeline.names if n not in graph and pipeline.is_modelled(n)]
    if outside and not is_assumed:
        raise UnsupportedQueryError(
            f'The causal graph leaves out the columns {outside}, and any of them may confound two'
            ' of its nodes. Add them to the graph, or pass assume_unconfounded=True to get an'
            " answer for the graph's columns alone."
        )
    return outside


def require_oriented(
    graph: nx.DiGraph, fixed: Collection[str], softly: Collection[str], counterfactual: bool
) -> None:
    edge = find_deciding_edge(graph, fixed, softly=softly, counterfactual=counterfactual)
    if edge is not None:
        origin = 'fit added and' if graph.edges[edge].get('added') else 'is'
        raise UnsupportedQueryError(
            f'The answer depends on the direction of the edge {edge[0]} -- {edge[1]}, which'
            f' {origin} marked unoriented. Declare its direction in the graph, and fit again.'
        )


def check_new_values(
    pipeline: Pipeline,
    name: str,
    values: Tensor,
    is_new: Tensor,
    is_constant: bool,
    extrapolate: bool,
) -> str | None:
    """Refuse values whose effects no training row shows, or return a warning about them."""
    positions = pipeline.positions([name])
    column, values = pipeline.model.columns[positions[0]], values[0]
    # A user's transformer puts a number's own value first. Its codes for levels have no range.
    kinds = modelled_columns(pipeline.processor.metadata.to_dict())
    if not pipeline.is_direct(name) and not (column.is_number and kinds.get(name) == 'number'):
        return None
    if values.isnan().any() and not column.has_missing:
        raise UnsupportedQueryError(
            f'The intervention makes column {name!r} missing, which it never was in the training'
            ' data. Give it a value in every row.'
        )
    if not column.is_number:
        if is_constant and not values.isnan().any():
            _require_own_effect(name, column, int(values[0]))
        return None
    share = float((((values < column.low) | (values > column.high)) & is_new).double().mean())
    if not share or extrapolate:
        return None
    ends = pipeline.model.blank(2)
    for position in positions:
        ends[position] = pipeline.model.columns[position].low
    ends[positions[0], 1] = column.high
    low, high = pipeline.decode_column(name, ends)
    if is_constant:
        raise UnsupportedQueryError(
            f'The value for column {name!r} is outside its observed range, {low} to {high}, where'
            ' few or no subjects show its effects. Pass extrapolate=True to answer all the same.'
        )
    return (
        f'{share:.1%} of the new values of column {name!r} are outside its observed range, {low} to'
        f' {high}. They are kept unclipped, and their effects are extrapolated.'
    )


def _require_own_effect(name: str, column: Column, level: int) -> None:
    share, shared_class = float(column.level_share[level]), int(column.level_class[level])
    count = round(share * float(column.class_counts[shared_class]))
    if count < MIN_LEVEL_ROWS or (share < 1 and shared_class > 0):
        raise UnsupportedQueryError(
            f'Only {count} training rows hold that level of column {name!r}, too few for it to'
            ' have an effect of its own. Merge it with a related level.'
        )
