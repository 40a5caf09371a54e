"""The synthesizer that balances an observational study and samples it as a randomised trial."""

from collections.abc import Hashable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure
from sdv.errors import NotFittedError, SynthesizerInputError

from sdv_causal.balancing.adjustment import assign_roles
from sdv_causal.balancing.analysis import Analysis
from sdv_causal.balancing.effects import EffectEstimate, Estimand
from sdv_causal.balancing.inputs.question import Question
from sdv_causal.balancing.reporting import diagnostics, plots
from sdv_causal.balancing.storage import BALANCER_PARTS
from sdv_causal.balancing.study import Method, StudySettings
from sdv_causal.balancing.trial import carry_effect, fit_trial
from sdv_causal.balancing.weights.game import GameSettings
from sdv_causal.scm.model import choose_device
from sdv_causal.scm.settings import Settings
from sdv_causal.scm.storage import from_plain, to_plain
from sdv_causal.single_table.base import BaseCausalSynthesizer
from sdv_causal.single_table.constraints import constraint_columns
from sdv_causal.tables import Data, get_frame


class CGANBalancer(BaseCausalSynthesizer):
    """Balances treated and control rows by a conditional GAN, and estimates the treatment's effect.

    After Weng, Hong and Wang, "Representation learning with CGAN for casual inference". ``sample``
    returns a synthetic randomised trial that carries the estimated effect. The effect is causal
    only if the covariates hold every common cause of the treatment and the outcome.

    Args:
        metadata: A ``Metadata`` with one table, and perhaps a causal graph.
        treatment_column: A column with two levels.
        outcome_column: A number or a label. Without one, only the effect methods are unavailable.
        covariate_columns: What to adjust for. By default a back-door set from the causal graph or,
            without a graph, every other column that is neither a key nor PII.
        treated_value: The treated level, needed unless it is 1, True, 'yes' or 'treated'.
        estimand: The average effect on the treated (``'ATT'``), on everyone (``'ATE'``) or on the
            controls (``'ATC'``).
        method: ``'weights'`` plays the game over weights on real rows; ``'representation'`` is the
            paper's algorithm.
        trim: Whether to drop rows that have under a 1% chance of the other arm.
        discriminator_steps: The discriminator's steps per step of the generator.
        random_state: Fixes the results and the sample stream.
        outcome_value: The outcome's level whose chance is compared, if that is not obvious.
        iterations: The game's generator steps.
        batch_size: Rows from each side per step.
        verbose: Whether to show progress.
        enforce_min_max_values: Whether sampled numbers and dates stay within their observed range.
        enforce_rounding: Whether sampled numbers keep their observed resolution.
        locales: For made-up PII.
    """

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
        self.iterations = iterations
        self.batch_size = batch_size
        self._analysis: Analysis | None = None
        self._get_settings()
        assign_roles(self._table, treatment_column, outcome_column, self.covariate_columns)

    def _get_settings(self) -> StudySettings:
        try:
            game = GameSettings(
                self.iterations, self.discriminator_steps, self.batch_size, self.verbose
            )
            return StudySettings(self.estimand, self.method, self.trim, game)
        except ValueError as error:
            raise SynthesizerInputError(str(error)) from None

    def _fit(self, processed: pd.DataFrame) -> None:
        table, processor = self._table, self._data_processor
        roles = assign_roles(
            table, self.treatment_column, self.outcome_column, self.covariate_columns
        )
        for name in filter(None, (roles.treatment, roles.outcome)):
            if name in self._rewritten or not processor.is_direct(name):
                raise SynthesizerInputError(
                    f'Column {name!r} is the treatment or the outcome, so it must reach the model'
                    ' as it is. Remove the transformer or programmable constraint that changes it.'
                )
        pre_treatment = self._find_outputs(roles.pre_treatment, processed)
        frame = pd.DataFrame(processor.decode(processed))
        for constraint in reversed(self._chained_constraints):
            frame = constraint.reverse_transform(frame)

        seed = int(np.random.SeedSequence(self.random_state).generate_state(1)[0])
        question = Question.read(frame, table, roles, self.treated_value, self.outcome_value)
        analysis, population = Analysis.fit(frame, question, self._get_settings(), seed)
        linked = [
            [
                output
                for name in constraint_columns(constraint)
                for output in processor.outputs(name)
            ]
            for constraint in self._reject_sampling_constraints
        ]
        training = Settings('likelihood', verbose=self.verbose, enable_gpu=False)
        specs = processor.describe(processed)
        model = fit_trial(
            processed, specs, roles.treatment, pre_treatment, population, linked, training, seed
        )
        if analysis.study.estimate is not None:
            carry_effect(model, processed, question, analysis.study.estimate)
        self._model, self._analysis = model, analysis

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

    def _get_analysis(self) -> Analysis:
        if self._analysis is None:
            raise NotFittedError('The balancer has not been fitted. Call fit first.')
        return self._analysis

    def _read(self, data: Data) -> pd.DataFrame:
        return get_frame(data, self._table_name).rename(columns=str)

    def estimate_effect(self) -> EffectEstimate:
        """Return the doubly robust, cross-fitted average effect, with its 95% interval."""
        return self._get_analysis().describe_effect()

    def predict_effects(self, data: Data) -> pd.Series:
        """Return each row's expected effect, Y1(x) - Y0(x). Only the covariates are needed."""
        return self._get_analysis().predict_effects(self._read(data))

    def get_weights(self, data: Data) -> pd.Series:
        """Return the weights that make each arm resemble the estimand's population.

        On the training rows each arm's weights sum to that population's size. Trimmed rows get 0.
        """
        return self._get_analysis().get_weights(self._read(data))

    def transform(self, data: Data) -> pd.DataFrame:
        """Return the rows in the space where the game was played.

        For ``method='representation'`` that is the balanced space: Phi of treated rows and G of
        controls. For ``'weights'`` it is the standardised covariates, which the weights balance.
        """
        return self._get_analysis().transform(self._read(data))

    def get_balance(self) -> pd.DataFrame:
        """Return each covariate's SMD, variance ratio and KS distance, before and after weighting.

        The SMD is the treated mean less the control mean, over the unweighted standard deviation
        of the treated (ATT), of the controls (ATC), or the root of their mean variance (ATE).
        """
        return pd.DataFrame.from_dict(self._get_analysis().balance, 'tight')

    def get_weight_summary(self) -> pd.DataFrame:
        """Return each arm's effective sample size, sum of weights and largest weights."""
        return pd.DataFrame.from_dict(deepcopy(self._get_analysis().weight_summary), 'tight')

    def get_balance_plot(self) -> Figure:
        """Return a love plot: absolute SMDs before and after, against the usual limit of 0.1."""
        return plots.plot_balance(self.get_balance())

    def get_overlap_plot(self) -> Figure:
        """Return both arms' histograms of the propensity score, before and after weighting."""
        return plots.plot_overlap(self._get_analysis().overlap)

    def get_loss_values(self) -> pd.DataFrame:
        """Return each iteration's losses, the game's ``Value`` and the ``JSD`` that it implies."""
        return diagnostics.tabulate_history(self._get_analysis().study.history)

    def get_loss_values_plot(self) -> Figure:
        """Return a plot of the game's value against -log 4, its value at balance."""
        return plots.plot_history(self.get_loss_values())

    def __getstate__(self) -> dict[str, Any]:
        state = {**self.__dict__, '_model': None, '_analysis': None}
        state['_parts'] = to_plain([self._model, self._analysis], BALANCER_PARTS)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = dict(state)
        parts = from_plain(
            self.__dict__.pop('_parts'), choose_device(self.enable_gpu), BALANCER_PARTS
        )
        self._model, self._analysis = parts
