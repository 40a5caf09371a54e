"""The methods that read a fitted study, for ``CGANBalancer`` to inherit."""

from copy import deepcopy

import pandas as pd
from plotly.graph_objects import Figure
from sdv.errors import NotFittedError

from sdv_causal.balancing.analysis import Analysis
from sdv_causal.balancing.designs.sensitivity import Sensitivity
from sdv_causal.balancing.effects import EffectEstimate
from sdv_causal.balancing.inference.means import Scale
from sdv_causal.balancing.reporting import diagnostics, plots
from sdv_causal.tables import Data, get_frame


class StudyResults:
    """Estimates and diagnostics. A frame of estimates says what it rests on in its ``attrs``."""

    _analysis: Analysis | None
    _table_name: str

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
        return self._get_analysis().describe_effect(scale, level, time)

    def estimate_contrasts(
        self, *, scale: Scale = 'difference', level: float = 0.95, time: float | None = None
    ) -> pd.DataFrame:
        """Return the effect of each arm against each earlier one, as ``estimate_effect`` would."""
        return self._get_analysis().tabulate_contrasts(scale, level, time)

    def get_sensitivity(self, *, level: float = 0.95) -> Sensitivity:
        """Return how strong a hidden confounder would have to be to explain the effect away."""
        return self._get_analysis().assess_sensitivity(level)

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
        return pd.DataFrame.from_dict(self._get_analysis().diagnostics.balance, 'tight')

    def get_weight_summary(self) -> pd.DataFrame:
        """Return each arm's effective sample size, sum of weights and largest weights."""
        summary = self._get_analysis().diagnostics.weight_summary
        return pd.DataFrame.from_dict(deepcopy(summary), 'tight')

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
