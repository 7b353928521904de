"""Which features matter: how often a lasso keeps each one when the data are perturbed."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from peb.predict.folds import split
from peb.predict.spatial import inputs
from peb.predict.spatial.parcels import cluster_means, ward_clusters
from peb.predict.spatial.resampling import Clustering, Resampling, best_alpha

# Whole numbers with no more values than this are taken for the codes of classes, not for ages or scores.
_MOST_CODES = 10


class StabilitySelection(SelectorMixin, BaseEstimator):
    """Keep the features that a lasso selects in most perturbations of the data (Meinshausen and Bühlmann 2010).

    Each time, it draws some of the samples, or of the `groups` given to `fit`, and halves a random half of the
    standardised features. Classes are fitted as indicators, each against the rest, and the highest score counts.

    Parameters
    ----------
    alpha : float, optional
        The lasso's penalty, with X and y standardised. By default the largest whose held-out error is within a
        standard error of the least.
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
    alphas_ : ndarray
        The penalty, once for each size of cluster.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        *,
        alpha: float | None = None,
        threshold: float = 0.6,
        n_resamples: int = 100,
        fraction: float = 0.5,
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
        outcome = np.unique(outcome, return_inverse=True)[1] if classes else outcome.astype(float)
        columns = inputs.indicators(outcome)[1].T if classes else outcome[:, None]
        standard, targets = inputs.standardise(features), inputs.standardise(columns).values.T
        if not (standard.values.size and targets.size):
            raise ValueError("X or y is constant, so there is nothing to select; pass data that vary.")
        clustering, values = self._clustering(standard.varying), standard.values
        if self.alpha is None:
            folds = split(self.cv, outcome, groups, classes=classes)
            alphas = [best_alpha(cluster_means(values, clusters), targets, folds) for clusters in clustering(values)]
        else:
            alphas = [float(self.alpha) for _ in clustering(values)]
        self.alphas_ = np.array(alphas)
        units = np.arange(len(outcome)) if groups is None else np.unique(groups, return_inverse=True)[1]
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=self.n_resamples)
        resampling = Resampling(values, targets, units, self.fraction, clustering, self.alphas_)
        votes = Parallel(self.n_jobs)(map(delayed(resampling.votes), seeds))
        self.scores_ = np.zeros(features.shape[1])
        self.scores_[standard.varying] = np.mean(votes, axis=0).max(axis=1)
        return self

    def _check_options(self) -> None:
        if self.task not in ("auto", "regression", "classification"):
            raise ValueError(f"task is {self.task!r}; choose from auto, regression and classification.")
        inputs.require_alpha(self.alpha)
        inputs.require_share("threshold", self.threshold)
        inputs.require_share("fraction", self.fraction)
        inputs.require_count("n_resamples", self.n_resamples)

    def _clustering(self, varying: np.ndarray) -> Clustering:
        return lambda X: np.arange(X.shape[1])[None]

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

    A lasso keeps one of several correlated features; on the means of Ward's clusters it keeps them together. The
    attributes, and the parameters not listed here, are those of `StabilitySelection`.

    Parameters
    ----------
    adjacency : sparse matrix or array, shape (features, features), optional
        As for `SpatialRegressor`. No cluster spans parts that it does not connect.
    cluster_sizes : sequence of int
        The mean numbers of features in a cluster. Each draw is fitted at every size, with that size's own penalty, and
        all have one vote: that recovers more than the size that predicts best.
    """

    def __init__(
        self,
        adjacency: Any = None,
        *,
        cluster_sizes: Sequence[int] = (4, 8, 16, 32),
        alpha: float | None = None,
        threshold: float = 0.5,
        n_resamples: int = 40,
        fraction: float = 0.5,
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
        self.cluster_sizes = cluster_sizes

    def _clustering(self, varying: np.ndarray) -> Clustering:
        if np.ndim(self.cluster_sizes) != 1 or not len(self.cluster_sizes):
            raise ValueError(f"cluster_sizes is {self.cluster_sizes!r}; pass a list of sizes, such as [4, 16].")
        for size in self.cluster_sizes:
            inputs.require_count("A cluster size", size)
        return partial(ward_clusters, graph=inputs.neighbours(self.adjacency, varying), sizes=self.cluster_sizes)


def _are_classes(y: np.ndarray) -> bool:
    if y.dtype.kind in "SU" or isinstance(y[0], str):
        return True
    values = np.unique(y).astype(float)
    return len(values) <= _MOST_CODES and bool(np.all(values % 1 == 0))
