"""Two ways to hand on the first layer's predictions when some are missing."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

# Enough for expectation-maximisation to settle when most of a column is missing.
_ROUNDS = 30
# The covariance is drawn towards its diagonal as if by this many more rows, which keeps it regular.
_PRIOR_ROWS = 2.0


class LowAndHigh(TransformerMixin, BaseEstimator):
    """Give each column twice, with NaN once below and once above all that was seen: a tree can send it either way."""

    def fit(self, X: np.ndarray, y: np.ndarray | None = None) -> Self:
        self.far_ = 1 + 10 * np.abs(np.nan_to_num(X)).max(axis=0)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return np.hstack([np.where(np.isnan(X), sign * self.far_, X) for sign in (-1, 1)])


class ConditionalMean(TransformerMixin, BaseEstimator):
    """Replace NaN by its expectation given the rest of its row, under a Gaussian that is fitted to incomplete rows.

    A linear model of the result is then the best linear model for every pattern of missing columns at once.
    """

    def fit(self, X: np.ndarray, y: np.ndarray | None = None) -> Self:
        known = np.ma.masked_invalid(X)
        self.mean_, variances = known.mean(axis=0).filled(0), known.var(axis=0).filled(0)
        self.covariance_ = prior = np.diag(np.where(variances > 0, variances, 1))
        for _ in range(_ROUNDS if np.isnan(X).any() else 1):
            filled, doubt = self._filled(X)
            self.mean_ = filled.mean(axis=0)
            scatter = (filled - self.mean_).T @ (filled - self.mean_) + doubt
            self.covariance_ = (scatter + _PRIOR_ROWS * prior) / (len(X) + _PRIOR_ROWS)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self._filled(X)[0]

    def _filled(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows with their expectations, and the sum of the covariances of what was filled in."""
        filled, doubt = X.copy(), np.zeros_like(self.covariance_)
        precision = np.linalg.inv(self.covariance_)
        missing = np.isnan(X)
        pulls = np.where(missing, 0, X - self.mean_) @ precision
        # Rows that lack equally many columns are solved together.
        for count in np.setdiff1d(missing.sum(axis=1), 0):
            rows = np.flatnonzero(missing.sum(axis=1) == count)[:, None]
            columns = np.nonzero(missing[rows[:, 0]])[1].reshape(-1, count)
            among = columns[:, :, None], columns[:, None, :]
            covariances = np.linalg.inv(precision[among])
            filled[rows, columns] = self.mean_[columns] - np.matvec(covariances, pulls[rows, columns])
            np.add.at(doubt, among, covariances)
        return filled, doubt
