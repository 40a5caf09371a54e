"""The methods that read a fitted study, for ``CGANBalancer`` to inherit."""

import os
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure
from sdv.errors import NotFittedError

from sdv_causal.balancing.adjustment import refuse_consequence
from sdv_causal.balancing.analysis import Analysis
from sdv_causal.balancing.answers import Answers
from sdv_causal.balancing.designs.averages import TwoArms
from sdv_causal.balancing.designs.sensitivity import Sensitivity
from sdv_causal.balancing.effects import EffectEstimate
from sdv_causal.balancing.inference.means import Scale
from sdv_causal.balancing.inputs.clusters import find_clusters
from sdv_causal.balancing.inputs.request import Request
from sdv_causal.balancing.inputs.roles import require_columns
from sdv_causal.balancing.reporting import diagnostics, effect_plots, plots
from sdv_causal.balancing.reporting.page import render_page
from sdv_causal.balancing.weights.game import GameSettings
from sdv_causal.tables import Data, TableMetadata, get_frame


class StudyResults:
    """Estimates and diagnostics. A frame of estimates says what it rests on in its ``attrs``."""

    _analysis: Analysis | None
    _table_name: str

    @property
    @abstractmethod
    def _table(self) -> TableMetadata: ...

    @abstractmethod
    def _get_settings(self) -> tuple[Request, GameSettings]: ...

    @abstractmethod
    def _find_subjects(self, frame: pd.DataFrame) -> np.ndarray | None: ...

    def _get_analysis(self) -> Analysis:
        if self._analysis is None:
            raise NotFittedError('The balancer has not been fitted. Call fit first.')
        return self._analysis

    def _read(self, data: Data) -> pd.DataFrame:
        return get_frame(data, self._table_name).rename(columns=str)

    def estimate_effect(
        self, *, scale: Scale = 'difference', level: float = 0.95, time: float | None = None
    ) -> EffectEstimate:
        """Return the doubly robust, cross-fitted average effect of one arm against the other.

        Args:
            scale: ``'difference'``, ``'ratio'`` or ``'odds_ratio'``, of the arms' mean outcomes.
            level: The interval's confidence level.
            time: With ``event_column``, when the chance of having had no event is compared.
                Without a time, the restricted mean survival over the whole follow-up is.
        """
        return Answers(self._get_analysis(), level).describe_effect(scale, time)

    def estimate_contrasts(
        self, *, scale: Scale = 'difference', level: float = 0.95, time: float | None = None
    ) -> pd.DataFrame:
        """Return the effect of each arm against each earlier one, as ``estimate_effect`` would."""
        return Answers(self._get_analysis(), level).tabulate_contrasts(scale, time)

    def get_sensitivity(self, *, level: float = 0.95) -> Sensitivity:
        """Return how strong a hidden confounder would have to be to explain the effect away."""
        return Answers(self._get_analysis(), level).assess_sensitivity()

    def get_sensitivity_plot(self) -> Figure:
        """Return the contours of the effect's bound, by a hidden confounder's two strengths."""
        exposure = self._get_analysis().get_design(TwoArms, 'get_sensitivity_plot').get_exposure()
        return effect_plots.plot_sensitivity(self.get_sensitivity(), exposure.reach)

    def estimate_subgroup_effects(
        self, data: Data, by: Hashable, *, scale: Scale = 'difference', level: float = 0.95
    ) -> pd.DataFrame:
        """Return the effect in each group, and in ``p_heterogeneity`` a test that they differ.

        Args:
            data: The study's rows, which the balancer does not keep.
            by: A column that the treatment cannot affect. A number is cut into quarters.
            scale: As in ``estimate_effect``.
            level: The intervals' confidence level.
        """
        answers, frame = Answers(self._get_analysis(), level), self._read(data)
        request, question = self._get_settings()[0], answers.question
        refuse_consequence(self._table, question.treatment.column, question.outcome, str(by))
        needed = [question.treatment.column, question.outcome, request.get_name('cluster_column')]
        require_columns(frame, [*filter(None, needed), *question.covariates])
        subjects = None if request.cluster_column is not None else self._find_subjects(frame)
        clusters = find_clusters(frame, request, subjects, question.covariates).codes
        return answers.tabulate_subgroups(frame, str(by), clusters, scale)

    def get_subgroup_plot(
        self, data: Data, by: Hashable, *, scale: Scale = 'difference', level: float = 0.95
    ) -> Figure:
        """Return a forest plot of ``estimate_subgroup_effects``."""
        effects = self.estimate_subgroup_effects(data, by, scale=scale, level=level)
        return effect_plots.plot_subgroups(effects)

    def get_dose_response(
        self, doses: Sequence[float] | None = None, *, level: float = 0.95
    ) -> pd.DataFrame:
        """Return the mean outcome had everybody taken each dose: by default, 41 even ones."""
        return Answers(self._get_analysis(), level).tabulate_doses(doses)

    def get_dose_response_plot(self, *, level: float = 0.95) -> Figure:
        """Return the dose-response curve with its band."""
        return effect_plots.plot_doses(self.get_dose_response(level=level))

    def get_survival_curves(self, *, level: float = 0.95) -> pd.DataFrame:
        """Return the chance of no event by each time, had everybody been in each arm."""
        return Answers(self._get_analysis(), level).tabulate_survival()

    def get_survival_plot(self, *, level: float = 0.95) -> Figure:
        """Return the survival curves with their bands."""
        return effect_plots.plot_survival(self.get_survival_curves(level=level))

    def estimate_restricted_mean(
        self, time: float, *, scale: Scale = 'difference', level: float = 0.95
    ) -> EffectEstimate:
        """Return the effect on the mean time without an event, counted up to ``time``."""
        return Answers(self._get_analysis(), level).describe_restricted_mean(scale, time)

    def save_html(self, filepath: str | os.PathLike[str]) -> None:
        """Write the study as one page that opens offline. It holds no row of the table."""
        page = render_page(self._get_analysis(), self._table_name)
        Path(filepath).write_text(page, encoding='utf-8')

    def predict_effects(self, data: Data) -> pd.Series:
        """Return each row's expected effect, Y1(x) - Y0(x). Only the covariates are needed."""
        return self._get_analysis().predict_effects(self._read(data))

    def get_weights(self, data: Data) -> pd.Series:
        """Return the weights that make each arm resemble the estimand's population.

        On the training rows each arm's weights sum to that population's size. A row that was
        trimmed, or has no outcome, gets 0.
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
        return self._get_analysis().diagnostics.get_balance()

    def get_weight_summary(self) -> pd.DataFrame:
        """Return each arm's effective sample size, sum of weights and largest weights."""
        return self._get_analysis().diagnostics.get_weight_summary()

    def get_balance_plot(self) -> Figure:
        """Return a love plot: absolute SMDs before and after, against the usual limit of 0.1."""
        return plots.plot_balance(self.get_balance())

    def get_overlap_plot(self) -> Figure:
        """Return the arms' histograms of the propensity score, before and after weighting."""
        analysis = self._get_analysis()
        return plots.plot_overlap(analysis.diagnostics.overlap, analysis.question.treatment.names)

    def get_loss_values(self) -> pd.DataFrame:
        """Return each iteration's losses, the game's ``Value`` and the ``JSD`` that it implies."""
        return diagnostics.tabulate_history(self._get_analysis().study.weighting.history)

    def get_loss_values_plot(self) -> Figure:
        """Return a plot of the game's value against -log 4, its value at balance."""
        return plots.plot_history(self.get_loss_values())
