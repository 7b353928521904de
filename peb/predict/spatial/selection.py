"""Which features matter: how often a lasso keeps each one when the data are perturbed."""

from typing import Any, ClassVar, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from peb.predict.spatial import inputs, parcels

# Whole numbers with no more values than this are taken for the codes of classes, not for ages or scores.
_MOST_CODES = 10
# The mean sizes of a cluster among which cross-validation chooses.
_SIZES = (2, 4, 8, 16, 32)


class StabilitySelection(SelectorMixin, BaseEstimator):
    """Keep the features that a lasso selects in most perturbations of the data (Meinshausen and Bühlmann 2010).

    Each time, it draws some of the samples, or of the `groups` given to `fit`, and halves a random half of the
    standardised features. Classes are fitted as indicators, each against the rest; a feature counts if any uses it.

    Parameters
    ----------
    alpha : float, optional
        The lasso's penalty, with X and y standardised. By default it is chosen once by cross-validation.
    threshold : float
        The least score of a feature that is kept.
    n_resamples : int
    fraction : float
        The share of the samples or groups in each draw.
    task : {"auto", "regression", "classification"}
        "auto" takes text, and whole numbers with at most 10 values, for classes.
    cv : int or scikit-learn splitter
        The folds that choose `alpha`.
    n_jobs, random_state : int, optional

    Attributes
    ----------
    scores_ : ndarray, shape (features,)
        The share of the perturbations in which each feature was selected.
    alpha_ : float
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        *,
        alpha: float | None = None,
        threshold: float = 0.5,
        n_resamples: int = 100,
        fraction: float = 0.75,
        task: str = "auto",
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.alpha = alpha
        self.threshold = threshold
        self.n_resamples = n_resamples
        self.fraction = fraction
        self.task = task
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`X` has shape (samples, features). Neither a fold nor a draw splits any of the `groups`."""
        self._check_options()
        features, outcome = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        check_consistent_length(outcome, groups)
        classes = _are_classes(outcome) if self.task == "auto" else self.task == "classification"
        columns = inputs.indicators(outcome)[1].T if classes else outcome.astype(float)[:, None]
        standard, targets = inputs.standardise(features), inputs.standardise(columns).values.T
        if not (standard.values.size and targets.size):
            raise ValueError("X or y is constant, so there is nothing to select; pass data that vary.")
        lassos = [parcels.ParcelLasso(graph, size, self.alpha) for graph, size in self._parcellations(standard.varying)]
        lasso = lassos[0]
        if self.alpha is None or len(lassos) > 1:
            folds = inputs.inner_folds(self.cv, outcome, groups, classes=classes)
            lasso = min((each.tuned(standard.values, targets, folds) for each in lassos), key=lambda pair: pair[0])[1]
        units = np.arange(len(outcome)) if groups is None else np.unique(groups, return_inverse=True)[1]
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=self.n_resamples)
        jobs = (delayed(lasso.selects)(standard.values, targets, units, self.fraction, seed) for seed in seeds)
        self.scores_ = np.zeros(features.shape[1])
        self.scores_[standard.varying] = np.mean(Parallel(self.n_jobs)(jobs), axis=0)
        self.alpha_, self.cluster_size_ = lasso.alpha, lasso.size
        return self

    def _check_options(self) -> None:
        if self.task not in ("auto", "regression", "classification"):
            raise ValueError(f"task is {self.task!r}; choose from auto, regression and classification.")
        inputs.require_alpha(self.alpha)
        inputs.require_share("threshold", self.threshold)
        inputs.require_share("fraction", self.fraction)
        inputs.require_count("n_resamples", self.n_resamples)

    def _parcellations(self, varying: np.ndarray) -> list[tuple[sparse.csr_array | None, int]]:
        return [(None, 1)]

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "scores_")
        return self.scores_ >= self.threshold

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class RandomizedWard(StabilitySelection):
    """Stability selection among clusters of neighbouring features, drawn anew each time (Varoquaux et al. 2012).

    A lasso keeps one of several correlated features; on the means of Ward's clusters it keeps them together.

    Parameters
    ----------
    adjacency : sparse matrix or array, shape (features, features), optional
        As for `SpatialRegressor`. No cluster spans parts that it does not connect.
    cluster_size : int, optional
        The mean number of features in a cluster. By default it is chosen with `alpha`, from 2 to 32.

    The others are those of `StabilitySelection`.

    Attributes
    ----------
    scores_, alpha_
        As for `StabilitySelection`.
    cluster_size_ : int
    """

    def __init__(
        self,
        adjacency: Any = None,
        *,
        cluster_size: int | None = None,
        alpha: float | None = None,
        threshold: float = 0.5,
        n_resamples: int = 50,
        fraction: float = 0.75,
        task: str = "auto",
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            alpha=alpha,
            threshold=threshold,
            n_resamples=n_resamples,
            fraction=fraction,
            task=task,
            cv=cv,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        self.adjacency = adjacency
        self.cluster_size = cluster_size

    def _parcellations(self, varying: np.ndarray) -> list[tuple[sparse.csr_array | None, int]]:
        if self.cluster_size is not None:
            inputs.require_count("cluster_size", self.cluster_size)
        graph = inputs.neighbours(self.adjacency, varying)
        return [(graph, size) for size in (_SIZES if self.cluster_size is None else [self.cluster_size])]


def _are_classes(y: np.ndarray) -> bool:
    if y.dtype.kind in "SU" or isinstance(y[0], str):
        return True
    values = np.unique(y).astype(float)
    return len(values) <= _MOST_CODES and bool(np.all(values % 1 == 0))
