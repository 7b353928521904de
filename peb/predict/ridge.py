"""Ridge regression whose penalties are learned by ReML."""

import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from peb.predict.blocks import block_columns
from peb.reml.regression import contrasts, regress

# A fit factorises a square matrix of the smaller of samples and features: 3 GB at this size, for each block.
_LARGEST = 20_000


class EvidenceRidge(RegressorMixin, BaseEstimator):
    """Ridge regression with a penalty for each block of features, learned from the evidence.

    The model is y = b + Σ X_k w_k + e on standardised columns, with w_k ~ N(0, h_k I) and e ~ N(0, h_0 I). ReML learns
    the variances h, so there is no inner cross-validation. Block k's penalty is h_0 / h_k.

    Parameters
    ----------
    blocks : array-like, shape (features,), optional
        A block number or name for each column. By default the columns of a table from `peb.features` are parted by
        their names, and any others are one block.

    Attributes
    ----------
    coef_ : ndarray, shape (features,)
        In the units of y over those of X.
    intercept_ : float
    blocks_ : list
        The blocks' numbers or names, sorted.
    penalties_ : ndarray, shape (blocks,)
        As scikit-learn's `alpha` on standardised columns. Infinite for a constant block.
    relevance_ : ndarray, shape (blocks,)
        The share of the outcome's variance that is put down to each block. The rest is noise.
    noise_variance_ : float
        h_0, in the units of y, squared.
    evidence_ : float
        The free energy in nats. It compares fits to the same y.
    """

    def __init__(self, blocks: ArrayLike | None = None) -> None:
        self.blocks = blocks

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from X of shape (samples, features) and y of shape (samples,)."""
        features, outcome = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2)
        if min(features.shape) > _LARGEST:
            raise ValueError(f"X has shape {features.shape}; its samples or its features must be at most {_LARGEST}.")
        blocks = block_columns(self.blocks, features.shape[1], getattr(self, "feature_names_in_", None))
        outcome, varies = outcome.astype(float), np.ptp(features, axis=0) > 0
        used = [columns[varies[columns]] for columns in blocks.values()]
        live = np.array([len(columns) > 0 for columns in used])
        self.blocks_, self._columns, self._samples = list(blocks), np.concatenate(used), len(outcome)
        self.coef_, self.intercept_ = np.zeros(features.shape[1]), float(outcome.mean())
        self.penalties_, self.relevance_ = np.full(len(blocks), np.inf), np.zeros(len(blocks))
        if not (live.any() and np.ptp(outcome)):
            self._regression, self.noise_variance_, self.evidence_ = None, float(outcome.var(ddof=1)), np.nan
            return self
        design = features.take(self._columns, axis=1)
        self._scaler = StandardScaler(copy=False)
        design, widths = self._scaler.fit_transform(design), [len(columns) for columns in used if len(columns)]
        self._regression = found = regress(contrasts(design), contrasts(outcome - outcome.mean()), widths)
        if not found.converged:
            warnings.warn("The penalties did not converge; look for outliers in X and y.", ConvergenceWarning, 2)
        self.coef_[self._columns] = found.coefficients / self._scaler.scale_
        self.intercept_ -= float(self._scaler.mean_ @ self.coef_[self._columns])
        self.penalties_[live], self.relevance_[live] = found.weights[0] / found.weights[1:], found.shares[1:]
        self.noise_variance_, self.evidence_ = float(found.weights[0]), found.free_energy
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """The posterior mean, shape (samples,), and with `return_std` the standard deviation of a new outcome.

        That includes the noise, and the uncertainty of the intercept, the weights and the penalties.
        """
        check_is_fitted(self)
        features = validate_data(self, X, dtype=float, reset=False)
        mean = features @ self.coef_ + self.intercept_
        if not return_std:
            return mean
        variance = np.full(len(mean), self.noise_variance_ * (1 + 1 / self._samples))
        if self._regression:
            variance += self._regression.variance(self._scaler.transform(features.take(self._columns, axis=1)))
        return mean, np.sqrt(variance)
