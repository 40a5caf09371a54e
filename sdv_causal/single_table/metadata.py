"""The add-on that lets SDV's ``Metadata`` hold a causal graph.

SDV's ``sdv_modules`` entry points attach the names in this module to its own classes.
"""

import os
import sys

import graphviz
import networkx as nx
from sdv.metadata import Metadata
from sdv.metadata._single_table import _SingleTableMetadata
from sdv.metadata.errors import InvalidMetadataError

from sdv_causal.errors import CausalGraphError
from sdv_causal.graph.drawing import draw_graph
from sdv_causal.graph.reach import validate_reach
from sdv_causal.graph.reading import GraphSource, read_graph
from sdv_causal.graph.serialization import METADATA_KEY, get_table_graph, graph_to_dict

# SDV saves, loads and copies exactly the attributes of a table that _KEYS names.
TABLE_KEYS = _SingleTableMetadata._KEYS | {METADATA_KEY}
NO_GRAPH = None
_validate_without_graphs = Metadata.validate


class InvalidGraphError(CausalGraphError, InvalidMetadataError):
    """The metadata holds a causal graph that is malformed, cyclic or stale."""


def _get_table(metadata: Metadata, table_name: str | None) -> _SingleTableMetadata:
    table_name = metadata._handle_table_name(table_name)
    metadata._validate_table_exists(table_name)
    return metadata.tables[table_name]


def set_causal_graph(self: Metadata, graph: GraphSource, table_name: str | None = None) -> None:
    """Declare which columns cause which, in place of any earlier graph.

    Args:
        graph: A list of ``(parent, child)`` pairs, a ``{child: [parents]}`` dict, a
            ``networkx.DiGraph``, or a path or text in DOT, dagitty, Tetrad or CSV format.
            It may cover only some of the columns.
        table_name: The table, if the metadata has several.

    Raises:
        CausalGraphError: If the graph cannot be read, or is not a DAG over modelled columns.
    """
    table = _get_table(self, table_name)
    dag = read_graph(graph, table.columns)
    validate_reach(dag, self.to_dict(), self._handle_table_name(table_name))
    table.causal_graph = graph_to_dict(dag)
    table._updated = True


def validate(self: Metadata) -> None:
    """Validate the metadata, and each table's causal graph.

    Raises:
        InvalidMetadataError: If the metadata is invalid.
    """
    _validate_without_graphs(self)
    # SDV's own code ignores the graph, and validates copies whose columns constraints have renamed.
    if sys._getframe(1).f_globals.get('__name__', '').startswith('sdv.'):
        return
    for name in self.tables:
        try:
            if (graph := get_causal_graph(self, name)) is not None:
                validate_reach(graph, self.to_dict(), name)
        except CausalGraphError as error:
            raise InvalidGraphError(f'The metadata is not valid\nTable: {name}\n{error}') from None


def get_causal_graph(self: Metadata, table_name: str | None = None) -> nx.DiGraph | None:
    """Return a copy of the table's causal graph, or ``None`` if it has none.

    Each edge has a boolean ``oriented``, which is false where its direction is not known.
    """
    return get_table_graph(_get_table(self, table_name).to_dict())


def remove_causal_graph(self: Metadata, table_name: str | None = None) -> None:
    """Remove the table's causal graph, so that SDV without this plugin can load the metadata."""
    table = _get_table(self, table_name)
    if table.causal_graph is not NO_GRAPH:
        table.causal_graph = NO_GRAPH
        table._updated = True


def visualize_causal_graph(
    self: Metadata,
    table_name: str | None = None,
    output_filepath: str | os.PathLike[str] | None = None,
) -> graphviz.Digraph:
    """Draw the table's causal graph. Unoriented edges are dashed, and added edges are orange.

    Args:
        table_name: The table, if the metadata has several.
        output_filepath: Where to save the picture, in the format of its extension.

    Returns:
        The drawing, which a notebook displays.
    """
    graph = get_causal_graph(self, table_name)
    if graph is None:
        raise CausalGraphError('The table has no causal graph. Declare one with set_causal_graph.')
    return draw_graph(graph, output_filepath)
