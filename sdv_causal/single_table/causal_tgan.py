"""The synthesizer whose generator follows a causal graph."""

import os
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any, Literal

import graphviz
import networkx as nx
import numpy as np
import pandas as pd
from sdv.errors import NotFittedError, SynthesizerInputError
from sdv.single_table.ctgan import LossValuesMixin

from sdv_causal.graph import completion
from sdv_causal.graph.discovery import discover_around
from sdv_causal.graph.drawing import draw_graph
from sdv_causal.graph.reading import read_graph
from sdv_causal.graph.serialization import get_table_graph, graph_from_dict, graph_to_dict
from sdv_causal.graph.validation import validate_graph
from sdv_causal.scm.fit.settings import Settings, Training
from sdv_causal.single_table.base import BaseCausalSynthesizer, require_columns, require_row_count
from sdv_causal.single_table.people.protecting import choose_one_row_each
from sdv_causal.single_table.queries.completion import fill_missing
from sdv_causal.single_table.queries.overlap import Overlap, learn_overlap
from sdv_causal.single_table.queries.support import require_graph
from sdv_causal.single_table.queries.what_if import WhatIf
from sdv_causal.single_table.table.cells import merge_cells
from sdv_causal.single_table.table.structure import processed_parents
from sdv_causal.tables import Data, get_frame

_IMPUTE_TRIES = 100


class CausalTGANSynthesizer(LossValuesMixin, BaseCausalSynthesizer):
    """A single-table synthesizer with one mechanism per column, fed that column's parents alone.

    After Wen, Cao, Yang, Subbalakshmi and Chandramouli, "Causal-TGAN" (2022). The graph comes from
    ``Metadata.set_causal_graph``. It may cover some columns or none; only "what if" needs it.

    Args:
        metadata: A ``Metadata`` with one table.
        enforce_min_max_values: Whether numbers and dates stay within their observed range.
        enforce_rounding: Whether numbers keep their observed resolution.
        locales: For made-up PII.
        causal_graph: A graph to use instead of the metadata's, or ``'discover'`` to find one
            that keeps the metadata's edges.
        complete_graph: Whether ``fit`` tests the graph and adds the edges that the data clearly
            need. Otherwise it follows the graph exactly.
        subject_column: The column that says whom each row is about. By default it is the metadata's
            ``sequence_key``, or subjects are looked for. ``False`` says that rows are independent.
        min_subjects: How many subjects must hold a value for it to be sampled or saved.
        training: ``'likelihood'``; ``'adversarial'``, the paper's WGAN-GP from random weights; or
            ``'hybrid'``, the first and then corrections wherever a column's own critic finds a gap.
        epochs: Passes over the data. By default, training stops when held-out rows stop gaining.
        batch_size: Rows per step.
        max_training_time: Seconds after which training stops, keeping its best state.
        random_state: Fixes the model and its sample stream.
        verbose: Whether to show progress.
        enable_gpu: Whether to use CUDA where there is one.
        generator_dim: The hidden layers of each mechanism.
        generator_lr: The mechanisms' peak learning rate.
        generator_decay: Their weight decay.
        discriminator_dim: The hidden layers of the critic in ``'adversarial'`` training.
        discriminator_lr: Its learning rate.
        discriminator_decay: Its weight decay.
        discriminator_steps: Its steps per step of the generator.
        pac: How many rows it scores together.
    """

    _stored = ('_model', '_overlap', '_next_graph', '_fitted_graph')

    def __init__(
        self,
        metadata: Any,
        enforce_min_max_values: bool = True,
        enforce_rounding: bool = True,
        locales: Sequence[str] = ('en_US',),
        *,
        causal_graph: Any = None,
        complete_graph: bool = True,
        subject_column: Hashable | Literal[False] | None = None,
        min_subjects: int = 5,
        training: Training = 'hybrid',
        epochs: int | None = None,
        batch_size: int | None = None,
        max_training_time: float | None = None,
        random_state: int | None = None,
        verbose: bool = False,
        enable_gpu: bool = True,
        generator_dim: Sequence[int] | None = None,
        generator_lr: float | None = None,
        generator_decay: float | None = None,
        discriminator_dim: Sequence[int] | None = None,
        discriminator_lr: float | None = None,
        discriminator_decay: float | None = None,
        discriminator_steps: int | None = None,
        pac: int | None = None,
    ) -> None:
        super().__init__(
            metadata,
            enforce_min_max_values,
            enforce_rounding,
            locales,
            subject_column=subject_column,
            min_subjects=min_subjects,
            random_state=random_state,
            verbose=verbose,
            enable_gpu=enable_gpu,
        )
        self.causal_graph = causal_graph
        self.complete_graph = complete_graph
        self.training = training
        self.epochs = epochs
        self.batch_size = batch_size
        self.max_training_time = max_training_time
        self.generator_dim = generator_dim
        self.generator_lr = generator_lr
        self.generator_decay = generator_decay
        self.discriminator_dim = discriminator_dim
        self.discriminator_lr = discriminator_lr
        self.discriminator_decay = discriminator_decay
        self.discriminator_steps = discriminator_steps
        self.pac = pac
        self._settings()
        if not isinstance(complete_graph, bool | np.bool_):
            raise SynthesizerInputError(
                f'complete_graph is {complete_graph!r}; it must be True or False.'
            )
        is_given = causal_graph is not None and not self._discovers
        graph = (
            read_graph(causal_graph, self._table['columns'])
            if is_given
            else get_table_graph(self._table)
        )
        if graph is not None:
            validate_graph(graph, self._table)
        self._graph = _store(graph)
        self._next_graph: dict[str, Any] | None = None
        self._fitted_graph: dict[str, Any] | None = None
        self._overlap: dict[int, Overlap] = {}

    @property
    def _discovers(self) -> bool:
        return isinstance(self.causal_graph, str) and self.causal_graph == 'discover'

    def _settings(self) -> Settings:
        try:
            return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})
        except ValueError as error:
            raise SynthesizerInputError(str(error)) from None

    def _get_declared_graph(self) -> nx.DiGraph | None:
        graph = get_table_graph(self._table) if self._discovers else _restore(self._graph)
        for *_, marks in graph.edges(data=True) if graph else ():
            marks.pop('added', None)  # an earlier fit's edge that is handed back is declared
        return graph

    def _choose_graph(self, frame: pd.DataFrame) -> None:
        graph, completes = self._get_declared_graph(), self.complete_graph
        if self._discovers:
            graph = discover_around(
                graph, frame, self._table, completes=completes, verbose=self.verbose
            )
        elif graph is not None and completes:
            graph = completion.complete_graph(graph, frame, self._table, self.verbose)
            if added := completion.list_added_edges(graph):
                warnings.warn(
                    f'The data need edges that the causal graph lacks, so fit added {len(added)}:'
                    f' {", ".join(added)}. A causal query that depends on the direction of an edge'
                    ' written with -- is refused until you declare it. To follow your graph'
                    ' exactly, pass complete_graph=False.',
                    stacklevel=5,
                )
        self._next_graph = _store(graph)

    def _fit(self, processed: pd.DataFrame) -> None:
        graph = _restore(self._next_graph)
        self._model = self._fit_model(processed, graph, self._settings())
        parents = processed_parents(graph or nx.DiGraph(), self._data_processor, self._rewritten)
        if self._people.codes is not None:
            processed = processed.iloc[choose_one_row_each(self._people.codes)]
        self._overlap = learn_overlap(self._model.encoder, processed, parents)
        self._fitted_graph = self._next_graph

    def get_causal_graph(self) -> nx.DiGraph | None:
        """Return the graph that the generator follows, or ``None`` if it has none.

        An edge that ``fit`` added has ``added=True``.
        """
        if self._fitted_graph is not None:
            return graph_from_dict(self._fitted_graph)
        if self._discovers:
            raise NotFittedError('The graph is discovered during fit. Fit the synthesizer first.')
        return self._get_declared_graph()

    def visualize_causal_graph(
        self, output_filepath: str | os.PathLike[str] | None = None
    ) -> graphviz.Digraph:
        """Draw the graph that the generator follows, with the edges that ``fit`` added in orange.

        Args:
            output_filepath: Where to save the picture, in the format of its extension.
        """
        return draw_graph(require_graph(self.get_causal_graph()), output_filepath)

    def _describe_arguments(self) -> dict[str, Any]:
        given = self.causal_graph
        is_plain = given is None or self._discovers or type(given) in (list, dict)
        graph = given if is_plain else _restore(self._graph)
        return {**super()._describe_arguments(), 'causal_graph': graph}

    def _construct(self, metadata: Any, arguments: dict[str, Any]) -> None:
        graph = arguments.get('causal_graph')
        if isinstance(graph, str) and graph != 'discover':
            raise ValueError('its causal graph could name another file')
        super()._construct(metadata, arguments)

    def _migrate(self, state: dict[str, Any]) -> None:
        # Format 1 has one graph, both declared and fitted.
        graphs = dict.fromkeys(['_next_graph', '_fitted_graph'], state['_graph'])
        super()._migrate({**state, **graphs})

    def get_loss_values_plot(self, title: str = 'Causal-TGAN loss function') -> Any:
        """Plot the losses per epoch. The likelihood stage has no discriminator."""
        return super().get_loss_values_plot(title).update_traces(mode='lines+markers')

    def impute(self, data: Data) -> pd.DataFrame:
        """Fill missing cells with draws given everything else in their rows.

        Observed cells, the index and the dtypes stay as they are, and so do keys and PII.
        """
        pipeline, frame = self._pipeline, self._read_frame(data)
        modelled = frame[list(filter(pipeline.is_modelled, frame))]
        gaps = modelled.isna().to_numpy()
        (incomplete,) = np.nonzero(gaps.any(axis=1))
        batches = [
            fill_missing(
                pipeline, modelled.iloc[incomplete[part]].reset_index(drop=True), _IMPUTE_TRIES
            )
            for part in self._batches(len(incomplete))
        ]
        if batches:
            drawn = pd.concat(batches).set_axis(incomplete).astype(object).reindex(frame.index)
            for name, replaced in zip(modelled, gaps.T, strict=True):
                frame[name] = merge_cells(frame[name], drawn[name], replaced)
        original = get_frame(data, self._table_name)
        return frame.set_axis(original.index).set_axis(original.columns, axis=1)

    def sample_interventions(
        self,
        interventions: Mapping[Any, Any],
        num_rows: int,
        *,
        assume_unconfounded: bool = False,
        extrapolate: bool = False,
    ) -> dict[str, pd.DataFrame]:
        """Sample new rows under do(): set some columns, and let their descendants respond.

        Args:
            interventions: For each column a value, or a function from a Series of its natural
                values to its new ones.
            num_rows: How many rows to sample.
            assume_unconfounded: Under a partial graph, assume that no column outside it confounds
                two nodes. The result then holds the graph's columns and the keys only.
            extrapolate: Whether to answer where the training data cannot: a value lies outside the
                column's range, or over a tenth of the rows are like none that came near it.
        """
        options = {'assume_unconfounded': assume_unconfounded, 'extrapolate': extrapolate}
        return self._sample_what_if(self._ask(interventions, (), **options), num_rows)

    def sample_counterfactuals(
        self,
        data: Data,
        interventions: Mapping[Any, Any],
        *,
        assume_unconfounded: bool = False,
        extrapolate: bool = False,
    ) -> dict[str, pd.DataFrame]:
        """Return the rows of ``data`` as they would have been, with their keys and index.

        Each number keeps its rank given its parents, and each category its Gumbel noise. The other
        arguments are those of ``sample_interventions``.
        """
        options = {'assume_unconfounded': assume_unconfounded, 'extrapolate': extrapolate}
        question = self._ask(interventions, (), counterfactual=True, **options)
        frame, original = self._read_frame(data), get_frame(data, self._table_name)
        if len(frame):
            frame = question.revisit(frame, self._model.next_generator())
        labels = {str(label): label for label in original}
        rows = frame[[name for name in frame if name in question.names]].rename(columns=labels)
        return {self._table_name: rows.set_axis(original.index)}

    def sample_without_edges(
        self,
        edges: Iterable[tuple[Any, Any]],
        num_rows: int,
        *,
        assume_unconfounded: bool = False,
        extrapolate: bool = False,
    ) -> dict[str, pd.DataFrame]:
        """Sample rows in which each ``(parent, child)`` edge has no direct influence.

        The child reads that parent from an unrelated row, so its own distribution stays plausible.
        Influence along other paths remains. The other arguments are those of
        ``sample_interventions``.
        """
        listed = list(edges)
        if not all(isinstance(edge, tuple | list) and len(edge) == 2 for edge in listed):
            raise ValueError(f"edges must be a list such as [('sex', 'pay')], not {edges!r}.")
        cut = [(str(parent), str(child)) for parent, child in listed]
        options = {'assume_unconfounded': assume_unconfounded, 'extrapolate': extrapolate}
        return self._sample_what_if(self._ask({}, cut, **options), num_rows)

    def _ask(
        self, interventions: Mapping[Any, Any], cut: Sequence[tuple[str, str]], **options: bool
    ) -> WhatIf:
        pipeline = self._pipeline
        if not isinstance(interventions, Mapping):
            raise ValueError(
                f"interventions must be a dict such as {{'dose': 20}}, not {interventions!r}."
            )
        named = {str(name): value for name, value in interventions.items()}
        require_columns([*named, *(name for edge in cut for name in edge)], pipeline.names)
        return WhatIf(pipeline, self.get_causal_graph(), self._overlap, named, cut, **options)

    def _sample_what_if(self, question: WhatIf, num_rows: int) -> dict[str, pd.DataFrame]:
        require_row_count(num_rows)
        # A function sees its whole column, so that it may subtract a mean or take a rank.
        batches = self._draw(
            lambda order: question.sample(order, self._model.next_generator()),
            num_rows,
            max(num_rows, 1) if question.has_functions else None,
        )
        return {self._table_name: self._collect(batches, num_rows)}


def _store(graph: nx.DiGraph | None) -> dict[str, Any] | None:
    return None if graph is None else graph_to_dict(graph)


def _restore(entry: dict[str, Any] | None) -> nx.DiGraph | None:
    return None if entry is None else graph_from_dict(entry)
