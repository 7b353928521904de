"""Ridge regression on the indicators of classes, and probabilities from its scores."""

from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import RidgeCV

from peb.predict.covariance.bands import CONSTANT, fit_bands

# As shares of the features' total variance: from an exact fit to predicting the mean.
_PENALTIES = np.logspace(-6, 3, 19)
# What a score of 1 may add to a class's log odds. Left-out scores that hold nothing would ask for less than zero.
_SLOPES = (1.0, 100.0)


class IndicatorRidge(RegressorMixin, BaseEstimator):
    """The evidence weighs the `blocks` of features against each other, and leaving one row out sets the penalty."""

    def __init__(self, blocks: np.ndarray) -> None:
        self.blocks = blocks

    def fit(self, features: np.ndarray, indicators: np.ndarray) -> Self:
        """Learn `indicators` of shape (rows, classes), and keep each row's scores without it as `left_out_`."""
        variances = np.bincount(self.blocks, features.var(axis=0))
        shares = np.ones(len(variances))
        if len(variances) > 1:
            # Of two indicators, either says it all.
            distinct = indicators.T[:1] if indicators.shape[1] == 2 else indicators.T
            shares = np.sum([fit_bands(features.copy(), each, self.blocks).relevance for each in distinct], axis=0)
        live = (variances > CONSTANT * np.bincount(self.blocks)) & (shares > 0)
        weights = np.divide(shares, variances * shares.sum(), out=np.zeros(len(shares)), where=live)
        scales = np.sqrt(weights)[self.blocks]
        # With a named score, RidgeCV keeps the left-out predictions and not their errors.
        ridge = RidgeCV(_PENALTIES, scoring="neg_mean_squared_error", store_cv_results=True)
        ridge.fit(features * scales, indicators)
        self.coef_, self.intercept_ = ridge.coef_ * scales, ridge.intercept_
        self.left_out_ = ridge.cv_results_[..., np.argmin(np.abs(_PENALTIES - ridge.alpha_))]
        return self

    def predict(self, features: np.ndarray) -> np.ndarray:
        return features @ self.coef_.T + self.intercept_


def calibrate(scores: np.ndarray, indicators: np.ndarray) -> tuple[float, np.ndarray]:
    """The slope and the classes' offsets under which the softmax of `scores` best predicts `indicators`."""
    # One row's worth of doubt, spread over all rows, keeps the slope finite where the classes are apart.
    targets = (len(scores) * indicators + indicators.mean(axis=0)) / (len(scores) + 1)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(values[0] * scores + values[1:], axis=1)
        misses = np.exp(logs) - targets
        return -np.sum(targets * logs), np.r_[np.sum(misses * scores), misses.sum(axis=0)]

    start = np.r_[_SLOPES[0], np.zeros(scores.shape[1])]
    found = minimize(loss, start, jac=True, bounds=[_SLOPES] + [(None, None)] * scores.shape[1], tol=1e-12).x
    return float(found[0]), found[1:]
