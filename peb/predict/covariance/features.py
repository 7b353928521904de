"""Filter-bank covariances as feature vectors."""

from itertools import product
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils import Tags, assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

from peb.predict.covariance.embeddings import Embedding, Filtered, Tangent, Upper, comodulating, diagonal
from peb.predict.covariance.matrices import as_bands, in_threads, spans
from peb.predict.covariance.reference import channel_gains, find_reference

METHODS = ("riemann", "spoc", "csp", "diag", "upper")


class OnCovariances(BaseEstimator):
    """The options that the estimators on covariances share."""

    def __init__(self, method: str = "riemann", *, rank: int | None = None, n_components: int | None = None) -> None:
        self.method = method
        self.rank = rank
        self.n_components = n_components

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


class CovarianceFeatures(TransformerMixin, OnCovariances):
    """Vectors from covariances of shape (subjects, bands, channels, channels) or (subjects, channels, channels).

    Each band is treated alone. No feature depends on the channels' units, or on the other subjects transformed.

    Parameters
    ----------
    method : {"riemann", "spoc", "csp", "diag", "upper"}
        "riemann": log(W C W'), where W whitens the typical training covariance on the common subspace.
        "spoc": the log power of spatial filters whose power follows a numerical `y`. "csp": the same for classes,
        each against the rest. "diag": the channels' log power. "upper": the covariances themselves.
    rank : int, optional
        The size of the common subspace of "riemann", "spoc" and "csp". By default, the number of directions that most
        training subjects have, and at least their median rank.
    n_components : int, optional
        The most filters of "spoc" for each band, and of "csp" for each band and class. By default, the rank.

    Attributes
    ----------
    ranks_ : ndarray, shape (bands,)
        The number of directions in use.
    blocks_ : ndarray, shape (features,)
        The band of each feature.

    References
    ----------
    Sabbagh, Ablin, Varoquaux, Gramfort and Engemann (2020), NeuroImage 222, 116893.
    """

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn each band's scales, subspace, reference and filters. Only "spoc" and "csp" read `y`."""
        self._fit(as_bands(X), y)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The features, of shape (subjects, features), band after band."""
        check_is_fitted(self)
        X = as_bands(X)
        if X.shape[1:] != self.shape_:
            raise ValueError(
                f"Each row of X has shape {X.shape[1:]}; expected {self.shape_}, as in training. "
                "Pass the same bands and channels, in the same order."
            )
        return self._transform(X)

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> np.ndarray:
        """`fit` and `transform`, with one check of `X`."""
        X = as_bands(X)
        self._fit(X, y)
        return self._transform(X)

    def _fit(self, X: np.ndarray, y: ArrayLike | None) -> None:
        if self.method not in METHODS:
            raise ValueError(f"method is {self.method!r}; expected one of {', '.join(METHODS)}.")
        for name, value in (("rank", self.rank), ("n_components", self.n_components)):
            if value is not None and not (isinstance(value, Integral) and value > 0):
                raise ValueError(f"{name} is {value!r}; expected a positive whole number, or None.")
        targets = self._targets(X, y) if self.method in ("spoc", "csp") else np.empty((len(X), 0))
        self.embeddings_ = in_threads(lambda band: self._embedding(band, targets), X.swapaxes(0, 1))
        self.shape_ = X.shape[1:]
        widths = [each(first[None].astype(float)).size for each, first in zip(self.embeddings_, X[0], strict=True)]
        self.blocks_ = np.repeat(np.arange(len(widths)), widths)
        self.ranks_ = np.array(
            [len(e.reference.whitener if isinstance(e, Tangent | Filtered) else e.gains) for e in self.embeddings_]
        )

    def _targets(self, X: np.ndarray, y: ArrayLike | None) -> np.ndarray:
        if y is None:
            raise ValueError(f"Method {self.method!r} learns its filters from the outcome; pass y.")
        outcome = column_or_1d(y, warn=True)
        check_consistent_length(X, outcome)
        if self.method == "csp":
            targets = LabelBinarizer().fit_transform(outcome)
        elif outcome.dtype.kind in "US" or isinstance(outcome[0], str):
            raise ValueError(f"y holds labels such as {str(outcome[0])!r}; 'spoc' needs numbers. Use method='csp'.")
        else:
            targets = outcome[:, None].astype(float)
            assert_all_finite(targets, input_name="y")
        return targets - targets.mean(axis=0)

    def _embedding(self, matrices: np.ndarray, targets: np.ndarray) -> Embedding:
        if self.method == "upper":
            return Upper(channel_gains(matrices))
        if self.method == "diag":
            return diagonal(matrices)
        reference = find_reference(matrices, self.rank)
        if self.method == "riemann":
            return Tangent(reference)
        return comodulating(matrices, reference, targets, self.n_components)

    def _transform(self, X: np.ndarray) -> np.ndarray:
        features = np.empty((len(X), len(self.blocks_)))
        columns = np.split(features, np.flatnonzero(np.diff(self.blocks_)) + 1, axis=1)

        def fill(job: tuple[int, slice]) -> None:
            band, rows = job
            columns[band][rows] = self.embeddings_[band](np.asarray(X[rows, band], float))

        in_threads(fill, product(range(X.shape[1]), spans(X)))
        return features
