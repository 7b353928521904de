"""Regression and classification from filter-bank covariances."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_is_fitted

from peb.predict.covariance.features import CovarianceFeatures, OnCovariances
from peb.predict.covariance.ridges import SoftmaxRidge, ridge


class _Model(OnCovariances):
    def _learn_features(self, X: ArrayLike, y: ArrayLike, method: str) -> np.ndarray:
        self.features_ = CovarianceFeatures(method, rank=self.rank, n_components=self.n_components)
        return self.features_.fit_transform(X, y)

    def _features(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "ridge_")
        return self.features_.transform(X)


class CovarianceRegressor(RegressorMixin, _Model):
    """Ridge regression on `CovarianceFeatures`, whose parameters it takes.

    X has shape (people, bands, channels, channels) or (people, channels, channels).

    Attributes
    ----------
    features_ : CovarianceFeatures
    ridge_ : sklearn.linear_model.RidgeCV
        Its penalty has the least leave-one-out error.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the features and their weights for `y`, of shape (people,)."""
        y = column_or_1d(y, dtype=float, warn=True)
        features = self._learn_features(X, y, self.method)
        self.ridge_ = ridge(features).fit(features, y)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The outcome, of shape (people,)."""
        features = self._features(X)
        return self.ridge_.predict(features)


class CovarianceClassifier(ClassifierMixin, _Model):
    """Ridge classification on `CovarianceFeatures`, whose parameters it takes. Here "spoc" means "csp".

    X has shape (people, bands, channels, channels) or (people, channels, channels).

    Attributes
    ----------
    classes_ : ndarray, shape (classes,)
    features_ : CovarianceFeatures
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the features and their weights for the labels `y`, of shape (people,)."""
        y = column_or_1d(y, warn=True)
        features = self._learn_features(X, y, "csp" if self.method == "spoc" else self.method)
        self.ridge_ = SoftmaxRidge().fit(features, y)
        self.classes_ = self.ridge_.classes_
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The log odds of the second of two classes, or of more classes a score for each."""
        features = self._features(X)
        return self.ridge_.decision_function(features)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Probabilities, of shape (people, classes)."""
        features = self._features(X)
        return self.ridge_.predict_proba(features)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable labels."""
        features = self._features(X)
        return self.ridge_.predict(features)
