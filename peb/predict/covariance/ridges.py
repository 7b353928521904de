"""Ridge on features that share a unit, with its penalty chosen by leaving one row out."""

from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import RidgeCV
from sklearn.utils.multiclass import check_classification_targets

# As shares of the features' total variance: from an exact fit to predicting the mean.
_PENALTIES = np.logspace(-8, 4, 37)
# The most that a score of 1 may add to a class's log odds.
_STEEPEST = 100.0


def ridge(features: np.ndarray, **options: object) -> RidgeCV:
    """An unfitted ridge whose penalties suit `features`."""
    variance = np.vecdot(features, features).mean() - np.sum(features.mean(axis=0) ** 2)
    return RidgeCV(alphas=_PENALTIES * (variance if variance > 0 else 1.0), **options)


class SoftmaxRidge(ClassifierMixin, BaseEstimator):
    """Ridge on class indicators. One slope, fitted to the left-out scores, turns scores into probabilities."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y holds one class, {self.classes_.tolist()[0]!r}; expected two or more.")
        indicators = np.eye(len(self.classes_))[codes]
        self.ridge_ = ridge(X, scoring="neg_mean_squared_error", store_cv_results=True).fit(X, indicators)
        left_out = self.ridge_.cv_results_[..., np.argmin(np.abs(self.ridge_.alphas - self.ridge_.alpha_))]
        soft = (indicators * len(y) + 1) / (len(y) + len(self.classes_))
        self.slope_ = minimize_scalar(
            lambda slope: -np.sum(soft * log_softmax(slope * left_out, axis=1)), bounds=(1, _STEEPEST)
        ).x
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        scores = self.slope_ * self.ridge_.predict(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return softmax(self.slope_ * self.ridge_.predict(X), axis=1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.ridge_.predict(X).argmax(axis=1)]
