"""Prediction from the covariances of sensors in several frequency bands."""

from peb.predict.covariance.features import CovarianceFeatures
from peb.predict.covariance.models import CovarianceClassifier, CovarianceRegressor

__all__ = ["CovarianceClassifier", "CovarianceFeatures", "CovarianceRegressor"]
