"""scikit-learn estimators for features of any origin. Nothing here knows of MNE."""

from peb.predict.age import BrainAge
from peb.predict.covariance import CovarianceClassifier, CovarianceFeatures, CovarianceRegressor
from peb.predict.evaluation import Evaluation, evaluate
from peb.predict.ridge import EvidenceRidge
from peb.predict.stack import OpportunisticStack, OpportunisticStackClassifier

__all__ = [
    "BrainAge",
    "CovarianceClassifier",
    "CovarianceFeatures",
    "CovarianceRegressor",
    "Evaluation",
    "EvidenceRidge",
    "OpportunisticStack",
    "OpportunisticStackClassifier",
    "evaluate",
]
