"""The synthesizer that balances an observational study and samples it as a randomised trial."""

from collections.abc import Hashable, Sequence
from dataclasses import fields, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from sdv.errors import SynthesizerInputError

from sdv_causal.balancing.analysis import Analysis
from sdv_causal.balancing.inputs.request import Estimand, Request
from sdv_causal.balancing.inputs.roles import require_columns
from sdv_causal.balancing.inputs.treatment import MAX_ARMS
from sdv_causal.balancing.storage import BALANCER_PARTS
from sdv_causal.balancing.trial.calibration import carry_effects
from sdv_causal.balancing.trial.model import fit_trial
from sdv_causal.balancing.weights.game import GameSettings
from sdv_causal.balancing.weights.weighting import Method
from sdv_causal.encoding.people import People
from sdv_causal.scm.fit.settings import Settings
from sdv_causal.scm.model import CausalModel
from sdv_causal.single_table.base import BaseCausalSynthesizer
from sdv_causal.single_table.fitting import Origin, Tables
from sdv_causal.single_table.study_results import StudyResults
from sdv_causal.single_table.table.constraints import constraint_columns
from sdv_causal.tables import TableMetadata, get_frame


class CGANBalancer(BaseCausalSynthesizer, StudyResults):
    """Balances treated and control rows by a conditional GAN, and estimates the treatment's effect.

    After Weng, Hong and Wang, "Representation learning with CGAN for casual inference". ``sample``
    returns a synthetic randomised trial that carries the estimated effect. The effect is causal
    only if the covariates hold every common cause of the treatment and the outcome.

    Args:
        metadata: A ``Metadata`` with one table, and perhaps a causal graph.
        treatment_column: A column with two or more levels, or a dose.
        outcome_column: A number or a label. Without one, only the effect methods are unavailable.
        covariate_columns: What to adjust for. By default a back-door set from the causal graph or,
            without a graph, every other column but the keys and PII that name single rows.
        treated_value: The treated level, needed unless it is 1, True, 'yes' or 'treated'.
        estimand: The average effect on the treated (``'ATT'``), on everyone (``'ATE'``) or on the
            controls (``'ATC'``).
        method: ``'weights'`` plays the game over weights on real rows; ``'representation'`` is the
            paper's algorithm.
        trim: Whether to drop rows that have under a 1% chance of the other arm.
        discriminator_steps: The discriminator's steps per step of the generator.
        random_state: Fixes the results and the sample stream.
        outcome_value: The outcome's level whose chance is compared, if that is not obvious.
        subject_column: The column that says whom each row is about. By default subjects are
            looked for; ``False`` says that the rows are independent.
        min_subjects: How many subjects must hold a value for it to be sampled or saved. Effects
            are estimated on all values.
        cluster_column: The groups whose rows are not independent, such as schools. By default the
            subjects; ``False`` says that there are none.
        weight_column: Survey weights: how many people each row stands for.
        event_column: Whether the event happened. The outcome is then the time to it, or to
            censoring, and ``outcome_value`` names this column's level.
        instrument_column: Two levels that move the treatment, and the outcome only through it.
            The estimand is then the effect among those whom it moves.
        iterations: The game's generator steps.
        batch_size: Rows from each side per step.
        verbose: Whether to show progress.
        enforce_min_max_values: Whether sampled numbers and dates stay within their observed range.
        enforce_rounding: Whether sampled numbers keep their observed resolution.
        locales: For made-up PII.
    """

    _stored = ('_model', '_analysis')
    _stored_parts = BALANCER_PARTS

    def __init__(
        self,
        metadata: Any,
        treatment_column: Hashable,
        outcome_column: Hashable | None = None,
        covariate_columns: Sequence[Hashable] | None = None,
        treated_value: Any = None,
        estimand: Estimand = 'ATT',
        method: Method = 'weights',
        trim: bool = False,
        discriminator_steps: int = GameSettings.discriminator_steps,
        random_state: int | None = None,
        *,
        outcome_value: Any = None,
        subject_column: Hashable | Literal[False] | None = None,
        min_subjects: int = 5,
        cluster_column: Hashable | Literal[False] | None = None,
        weight_column: Hashable | None = None,
        event_column: Hashable | None = None,
        instrument_column: Hashable | None = None,
        iterations: int = GameSettings.iterations,
        batch_size: int | None = None,
        verbose: bool = False,
        enforce_min_max_values: bool = True,
        enforce_rounding: bool = True,
        locales: Sequence[str] = ('en_US',),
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
            enable_gpu=False,
        )
        if isinstance(covariate_columns, str):
            covariate_columns = [covariate_columns]
        self.treatment_column = treatment_column
        self.outcome_column = outcome_column
        self.covariate_columns = None if covariate_columns is None else list(covariate_columns)
        self.treated_value = treated_value
        self.estimand = estimand
        self.method = method
        self.trim = trim
        self.discriminator_steps = discriminator_steps
        self.outcome_value = outcome_value
        self.cluster_column = cluster_column
        self.weight_column = weight_column
        self.event_column = event_column
        self.instrument_column = instrument_column
        self.iterations = iterations
        self.batch_size = batch_size
        self._analysis = None
        self._get_settings()[0].assign_roles(self._table)

    def _get_settings(self) -> tuple[Request, GameSettings]:
        try:
            asked = {field.name: getattr(self, field.name) for field in fields(Request)}
            game = self.iterations, self.discriminator_steps, self.batch_size, self.verbose
            return Request(**asked), GameSettings(*game)
        except ValueError as error:
            raise SynthesizerInputError(str(error)) from None

    def _get_exempt_columns(self) -> list[str]:
        return self._get_settings()[0].measured_columns

    @property
    def _study_table(self) -> TableMetadata:
        """A covariate that the user names is adjusted for, even if its values must be made up."""
        return self._table if self.covariate_columns is None else self._declared_table

    def _find_subjects(self, frame: pd.DataFrame) -> np.ndarray | None:
        columns = self._protection.subject_columns if self._protection else []
        if not columns:
            return None
        require_columns(frame, columns)
        return frame.groupby(columns, dropna=False, observed=True, sort=False).ngroup().to_numpy()

    def _prepare(self, data: Tables, origin: Origin) -> dict[str, pd.DataFrame]:
        """Keep the made-up columns that the study may need, which SDV drops."""
        ((name, processed),) = super()._prepare(data, origin).items()
        frame, request = get_frame(self._own_copy(data)), self._get_settings()[0]
        named = [request.get_name('cluster_column'), *map(str, self.covariate_columns or ())]
        groups = {
            column: cells.array
            for column, cells in frame.items()
            if self._is_made_up(column) and (column in named or not cells.dropna().is_unique)
        }
        return {name: processed.assign(**groups)}

    def _is_made_up(self, name: str) -> bool:
        processor = self._data_processor
        return name in processor.metadata.columns and not processor.outputs(name)

    def _fit(self, processed: pd.DataFrame) -> None:
        processor, (request, game) = self._data_processor, self._get_settings()
        roles = request.assign_roles(self._study_table)
        for name in request.measured_columns:
            if name in self._rewritten or not processor.is_direct(name):
                raise SynthesizerInputError(
                    f'Column {name!r} has a role in the study, so it must reach the model as it is.'
                    ' Remove the transformer or programmable constraint that changes it.'
                )
        groups = {name: cells.array for name, cells in processed.items() if self._is_made_up(name)}
        processed = processed.drop(columns=list(groups))
        pre_treatment = self._find_outputs(roles.pre_treatment, processed)
        frame = pd.DataFrame(processor.decode(processed))
        for constraint in reversed(self._chained_constraints):
            frame = constraint.reverse_transform(frame)

        seed = int(np.random.SeedSequence(self.random_state).generate_state(1)[0])
        frame = frame.assign(**groups)
        # An exempt number would also keep its extremes, so only columns of levels are.
        exempt = [name for name in self._people.exempt if processed[name].nunique() <= MAX_ARMS]
        people = replace(self._people, exempt=exempt)
        analysis, likeness = Analysis.fit(frame, self._study_table, request, game, people, seed)
        self._model = self._fit_trial(processed, analysis, pre_treatment, likeness, people)
        self._analysis = analysis

    def _fit_trial(
        self,
        processed: pd.DataFrame,
        analysis: Analysis,
        pre_treatment: list[str],
        likeness: np.ndarray,
        people: People,
    ) -> CausalModel:
        processor, question = self._data_processor, analysis.question
        linked = [
            [output for name in constraint_columns(each) for output in processor.outputs(name)]
            for each in self._reject_sampling_constraints
        ]
        model = fit_trial(
            processed,
            processor.describe(processed),
            question,
            pre_treatment,
            likeness,
            people,
            linked,
            Settings('likelihood', verbose=self.verbose, enable_gpu=False),
            analysis.seed,
        )
        if design := analysis.study.design:
            carry_effects(model, processed, question, design)
        return model

    def _find_outputs(self, pre_treatment: list[str], processed: pd.DataFrame) -> list[str]:
        """Return the processed columns that stand for the pre-treatment columns."""
        processor = self._data_processor
        later = set(self._table['columns']) - set(pre_treatment)
        if self._rewritten & later and self._rewritten - later:
            raise SynthesizerInputError(
                f'Programmable constraints rewrite {sorted(self._rewritten)}, of which only some'
                ' precede the treatment, so no trial can be drawn. Use a built-in constraint, or'
                ' one with no transform.'
            )
        # The columns that a constraint adds take the side of those that it rewrites.
        added = set(processor.metadata.columns) - set(self._table['columns'])
        earlier = {*pre_treatment, *(added if self._rewritten - later else ())}
        outputs = {output for name in earlier for output in processor.outputs(name)}
        return [name for name in processed if name in outputs]
