"""The synthesizer for linked tables: a row reads its parents and its earlier siblings."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

import graphviz
import networkx as nx
import numpy as np
import pandas as pd
from sdv.errors import SamplingError

from sdv_causal.errors import UnsupportedQueryError
from sdv_causal.graph.drawing import draw_graph
from sdv_causal.graph.reach import list_inherited
from sdv_causal.graph.serialization import get_table_graph, graph_from_dict
from sdv_causal.linked.cells import Cells
from sdv_causal.linked.interventions import Intervention, check_question
from sdv_causal.linked.sampling import Request, Sampler
from sdv_causal.linked.table import Table
from sdv_causal.multi_table import relations
from sdv_causal.multi_table.fitting import DatabaseSynthesizer
from sdv_causal.single_table.queries.support import require_graph

Tables = dict[str, pd.DataFrame]


class CausalMultiTableSynthesizer(DatabaseSynthesizer):
    """A synthesizer for a database of any depth, with the calls of SDV's ``HMASynthesizer``.

    Args:
        metadata: A ``Metadata``. A table's graph may name its earlier rows and its ancestors.
        subject_table: The table whose rows are to be protected. By default it is the largest that
            has children, and its ancestors are protected too.
        lookup_tables: Public tables, which are kept as they are, in samples and in saved files.
        locales: For made-up PII.
        verbose: Whether to show the progress of training.
        enforce_min_max_values: Whether numbers and dates stay within their observed range.
        enforce_rounding: Whether numbers keep their observed resolution.
        complete_graph: Whether ``fit`` tests each graph and adds the edges that the data clearly
            need. Otherwise it follows the graphs exactly.
        min_subjects: How many subjects must hold a value for it to be sampled or saved.
        epochs: Passes over the data. By default, as many as held-out subjects gain from.
        max_training_time: Seconds after which training stops, keeping its best state.
        random_state: Fixes the model and its sample stream.
    """

    def get_subject_table(self) -> str | None:
        """Return the table that was named as the subjects, or that ``fit`` chose."""
        return self._subject_table

    def get_causal_graph(self, table_name: str) -> nx.DiGraph | None:
        """Return a table's graph, if it has one. An edge that ``fit`` added has ``added=True``."""
        self._validate_table_name(table_name)
        for table in self._tables:
            if table.name == table_name and table.graph:
                return graph_from_dict(table.graph)
        return get_table_graph(self._schema['tables'][table_name])

    def visualize_causal_graph(
        self, table_name: str, output_filepath: str | os.PathLike[str] | None = None
    ) -> graphviz.Digraph:
        """Draw a table's graph, and save it in the format of the path's extension."""
        return draw_graph(require_graph(self.get_causal_graph(table_name)), output_filepath)

    def get_loss_values(self, table_name: str) -> pd.DataFrame:
        """Return the losses per epoch of the mechanisms for a table's values."""
        return self._find_table(table_name).loss_values

    def reset_sampling(self, random_state: int | None = None) -> None:
        """Replay the sample stream from its start or, with ``random_state``, choose another."""
        members = self._table_synthesizers.values()
        seeds = np.random.SeedSequence(random_state).generate_state(len(members))
        for member, seed in zip(members, seeds.tolist(), strict=True):
            member.reset_sampling(None if random_state is None else seed)

    def sample_interventions(
        self,
        interventions: Mapping[str, Mapping[str, Any]],
        scale: float = 1,
        *,
        assume_unconfounded: bool = False,
        extrapolate: bool = False,
    ) -> Tables:
        """Sample a database under do(). Later rows, child tables and their sizes respond.

        Args:
            interventions: For each table and column a value; in a sequence, a list or a dict of
                values by step, from 0; or a function from a frame of the rows so far known to their
                new values.
            scale: The number of top-level rows, relative to the training data.
            assume_unconfounded: Under a partial graph, assume that the table's columns outside it
                confound nothing. The result leaves them out.
            extrapolate: Whether to answer where the training data cannot.
        """
        if not isinstance(interventions, Mapping):
            raise ValueError("interventions must be a dict such as {'visits': {'dose': 20}}.")
        if isinstance(scale, bool) or not isinstance(scale, int | float) or not scale > 0:
            raise ValueError(f'scale is {scale!r}; it must be a positive number.')
        outside, policies = {}, {}
        for name, own in interventions.items():
            table, member = self._find_table(name), self._table_synthesizers[name]
            self._require_reach(name)
            graph, time = self.get_causal_graph(name), table.clock.name if table.clock else None
            outside[name] = check_question(member, graph, own, time, assume_unconfounded)
            read = partial(self._read_ancestors, name)
            policies[name] = {
                column: Intervention(member, table, column, value, extrapolate, read)
                for column, value in own.items()
            }
        return {
            name: rows.drop(columns=outside.get(name, [])).rename(
                columns=self._original_table_columns.get(name, {})
            )
            for name, rows in self._sample(scale, policies=policies).items()
        }

    def _find_table(self, name: str) -> Table:
        if not self._fitted:
            raise SamplingError('This synthesizer has not been fitted. Fit it first.')
        if name in self.lookup_tables:
            raise UnsupportedQueryError(f'Table {name!r} is a lookup table, and is kept as it is.')
        self._validate_table_name(name)
        return next(table for table in self._tables if table.name == name)

    def _require_reach(self, name: str) -> None:
        """Rows are drawn before they are matched, so they cannot respond to a matched parent."""
        below = {name, *nx.descendants(relations.relate(self._schema), name)}
        for table in self._tables:
            for link in table.find_links('matched'):
                if link.parent in below:
                    raise UnsupportedQueryError(
                        f'A change in {name!r} cannot reach table {table.name!r} through its second'
                        f' parent, key {link.key!r}. Fit with subject_table={link.parent!r}, or'
                        ' without that relationship.'
                    )

    def _read_ancestors(self, name: str, cells: Cells) -> dict[str, pd.Series]:
        found, members = {}, self._table_synthesizers
        for node, (table, column) in list_inherited(self._schema, name).items():
            if node in cells and table in members:
                found[node] = members[table]._decode({column: cells[node]})[column]
            elif node in cells:
                is_date = self._schema['tables'][table]['columns'][column]['sdtype'] == 'datetime'
                found[node] = pd.Series(pd.to_datetime(cells[node]) if is_date else cells[node])
        return found

    def _sample(
        self,
        scale: float,
        batch_size: int | None = None,
        max_tries_per_batch: int = 100,
        policies: Mapping[str, Mapping[str, Intervention]] | None = None,
    ) -> Tables:
        schema = self._schema['tables']
        drawn = relations.read_lookups(self._schema, self._lookups)
        frames = {name: frame.copy() for name, frame in self._lookups.items()}
        for table in self._tables:
            name, member = table.name, self._table_synthesizers[table.name]
            own = (policies or {}).get(name, {})
            request = Request(
                num_parentless=max(round(scale * table.num_parentless), int(not table.main)),
                policies=own,
                find_broken=member._make_check(table.columns),
                max_tries=max_tries_per_batch,
            )
            drawn[name] = Sampler(table, drawn, request, member._model.next_generator()).draw()
            for policy in own.values():
                policy.require_overlap()
            rows = member._assemble(drawn[name].cells, member.make_up(drawn[name].size))
            for link in table.links:
                keys = frames[link.parent][schema[link.parent]['primary_key']]
                rows[link.key] = _look_up(keys, drawn[name].rows[link.key])
            frames[name] = rows[list(schema[name]['columns'])]
        return {name: frames[name] for name in schema}


def _look_up(keys: pd.Series, rows: np.ndarray) -> pd.Series:
    """Return the keys at these positions. Floats could not hold large integers beside a gap."""
    if keys.dtype.kind in 'iu' and (rows < 0).any():
        keys = keys.convert_dtypes()
    return keys.reindex(rows).reset_index(drop=True)
