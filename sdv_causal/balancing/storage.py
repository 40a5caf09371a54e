"""The parts that a saved balancer is made of, for ``scm.storage``."""

from sdv_causal.balancing.analysis import Analysis
from sdv_causal.balancing.designs.averages import Averages, TwoArms
from sdv_causal.balancing.designs.doses import Curve
from sdv_causal.balancing.designs.instrument import Compliers
from sdv_causal.balancing.designs.sensitivity import Exposure
from sdv_causal.balancing.designs.survival import Survival
from sdv_causal.balancing.inference.means import Means
from sdv_causal.balancing.inputs.covariates import Covariate, Covariates
from sdv_causal.balancing.inputs.question import Question
from sdv_causal.balancing.inputs.roles import Reader
from sdv_causal.balancing.inputs.treatment import Arms, Doses
from sdv_causal.balancing.learners.forest import Tree
from sdv_causal.balancing.learners.heterogeneity import Heterogeneity
from sdv_causal.balancing.learners.networks import Networks
from sdv_causal.balancing.learners.regression import Regression
from sdv_causal.balancing.learners.scaling import Scaler
from sdv_causal.balancing.learners.splines import Factors, Splines
from sdv_causal.balancing.migration import FORMAT_1_PARTS
from sdv_causal.balancing.reporting.diagnostics import Diagnostics
from sdv_causal.balancing.reporting.wording import Population
from sdv_causal.balancing.study import Study
from sdv_causal.balancing.support.overlap import Forecast, Overlap, Region
from sdv_causal.balancing.support.propensity import Propensity
from sdv_causal.balancing.trial.response import Nudge, Reading, Response
from sdv_causal.balancing.weights.generator import WeightGenerator
from sdv_causal.balancing.weights.representation import Representation
from sdv_causal.balancing.weights.tilting import EntropyWeights
from sdv_causal.balancing.weights.weighting import Weighting
from sdv_causal.scm.storage import MODEL_PARTS, Parts

# These tags and the classes' field names are the saved format.
BALANCER_PARTS: Parts = {
    **MODEL_PARTS,
    **FORMAT_1_PARTS,
    'analysis_2': Analysis,
    'arms': Arms,
    'averages': Averages,
    'compliers': Compliers,
    'covariate': Covariate,
    'covariates_2': Covariates,
    'diagnostics': Diagnostics,
    'dose_curve': Curve,
    'doses': Doses,
    'exposure': Exposure,
    'factors': Factors,
    'forecast': Forecast,
    'heterogeneity': Heterogeneity,
    'means': Means,
    'networks': Networks,
    'nudge': Nudge,
    'overlap': Overlap,
    'overlap_region': Region,
    'population': Population,
    'propensity': Propensity,
    'question_2': Question,
    'reader': Reader,
    'reading': Reading,
    'regression': Regression,
    'representation': Representation,
    'response': Response,
    'scaler': Scaler,
    'splines': Splines,
    'study_2': Study,
    'survival': Survival,
    'tilt': EntropyWeights,
    'tree': Tree,
    'two_arms': TwoArms,
    'weight_generator': WeightGenerator,
    'weighting': Weighting,
}
