"""The parts that a saved balancer is made of, for ``scm.storage``."""

from sdv_causal.balancing.analysis import Analysis
from sdv_causal.balancing.effects import Estimate
from sdv_causal.balancing.inputs.covariates import Covariates
from sdv_causal.balancing.inputs.question import Question
from sdv_causal.balancing.learners.forest import Tree
from sdv_causal.balancing.learners.heterogeneity import Heterogeneity
from sdv_causal.balancing.learners.networks import Networks
from sdv_causal.balancing.learners.regression import Regression
from sdv_causal.balancing.learners.scaling import Scaler
from sdv_causal.balancing.learners.splines import Factors, Splines
from sdv_causal.balancing.overlap import Propensity
from sdv_causal.balancing.study import Study
from sdv_causal.balancing.trial import Nudge, Reading, Response
from sdv_causal.balancing.weights.representation import Representation
from sdv_causal.balancing.weights.tilting import Tilt
from sdv_causal.balancing.weights.weighting import WeightGenerator
from sdv_causal.scm.storage import MODEL_PARTS, Parts

# These tags and the classes' field names are the saved format.
BALANCER_PARTS: Parts = {
    **MODEL_PARTS,
    'analysis': Analysis,
    'covariates': Covariates,
    'estimate': Estimate,
    'factors': Factors,
    'heterogeneity': Heterogeneity,
    'networks': Networks,
    'nudge': Nudge,
    'propensity': Propensity,
    'question': Question,
    'reading': Reading,
    'regression': Regression,
    'representation': Representation,
    'response': Response,
    'scaler': Scaler,
    'splines': Splines,
    'study': Study,
    'tilt': Tilt,
    'tree': Tree,
    'weight_generator': WeightGenerator,
}
