"""Regression and classification from filter-bank covariances."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.model_selection import StratifiedKFold
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from peb.predict.covariance.bands import fit_bands
from peb.predict.covariance.classes import IndicatorRidge, calibrate
from peb.predict.covariance.features import CovarianceFeatures, OnCovariances

# The folds in which CSP's probabilities are calibrated.
_FOLDS = 3


class CovarianceRegressor(RegressorMixin, OnCovariances):
    """Ridge regression on `CovarianceFeatures`, whose parameters it takes, with a penalty for each band.

    X has shape (subjects, bands, channels, channels) or (subjects, channels, channels).

    Attributes
    ----------
    features_ : CovarianceFeatures
    coef_ : ndarray, shape (features,)
    intercept_ : float
    relevance_ : ndarray, shape (bands,)
        The share of the outcome's variance that is put down to each band.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the features and their weights for `y`, of shape (subjects,)."""
        outcome = column_or_1d(y, dtype=float, warn=True)
        assert_all_finite(outcome, input_name="y")
        check_consistent_length(X, outcome)
        self.features_ = CovarianceFeatures(self.method, rank=self.rank, n_components=self.n_components)
        features = self.features_.fit_transform(X, outcome)
        self.coef_, self.intercept_, self.relevance_ = fit_bands(features, outcome, self.features_.blocks_)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The outcome, of shape (subjects,)."""
        check_is_fitted(self, "coef_")
        return self.features_.transform(X) @ self.coef_ + self.intercept_


class CovarianceClassifier(ClassifierMixin, OnCovariances):
    """Ridge classification on `CovarianceFeatures`, whose parameters it takes, with a penalty for each band.

    X has shape (subjects, bands, channels, channels) or (subjects, channels, channels). Here "spoc" means "csp".
    Probabilities are calibrated on scores of training rows that were left out.

    Attributes
    ----------
    classes_ : ndarray, shape (classes,)
    features_ : CovarianceFeatures
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the features and their weights for the labels `y`, of shape (subjects,)."""
        X, y = np.asarray(X), column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_consistent_length(X, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y holds the classes {self.classes_.tolist()}; expected two or more.")
        indicators = np.eye(len(self.classes_))[codes]
        method = "csp" if self.method == "spoc" else self.method
        self.features_ = CovarianceFeatures(method, rank=self.rank, n_components=self.n_components)
        self._ridge = _learn(self.features_, X, indicators)
        scores = self._ridge.left_out_
        if method == "csp" and np.bincount(codes).min() >= _FOLDS:
            # The filters have seen every label, so a row must be left out of them too.
            scores = np.empty_like(scores)
            for train, test in StratifiedKFold(_FOLDS).split(X, codes):
                features = clone(self.features_)
                scores[test] = _learn(features, X[train], indicators[train]).predict(features.transform(X[test]))
        self._slope, self._offsets = calibrate(scores, indicators)
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The log odds of the second of two classes, or of more classes a score for each."""
        logits = self._logits(X)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Probabilities, of shape (subjects, classes)."""
        return softmax(self._logits(X), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable labels."""
        best = self._logits(X).argmax(axis=1)
        return self.classes_[best]

    def _logits(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "_slope")
        return self._slope * self._ridge.predict(self.features_.transform(X)) + self._offsets


def _learn(features: CovarianceFeatures, X: np.ndarray, indicators: np.ndarray) -> IndicatorRidge:
    """Fit `features`, and a ridge on them."""
    vectors = features.fit_transform(X, indicators.argmax(axis=1))
    return IndicatorRidge(features.blocks_).fit(vectors, indicators)
