"""scikit-learn's lasso on the means of Ward's clusters of features."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import FeatureAgglomeration
from sklearn.linear_model import lasso_path

from peb.predict.spatial.inputs import Folds

# The penalties that are tried, as shares of that which selects nothing. Below them a lasso only adds noise.
_PATH = np.geomspace(1, 0.03, 11)
# A feature that is perturbed is scaled by this, so that a correlated rival gets its turn.
_WEAKNESS = 0.5
# Coordinate descent is slow among correlated features, and a count over many fits needs no more accuracy than this.
_DESCENT = {"tol": 1e-3, "max_iter": 20_000}


@dataclass(frozen=True, eq=False)
class ParcelLasso:
    """A lasso with penalty `alpha` on clusters of `graph` that have a mean `size`. Without a graph, on the features.

    `X`, of shape (samples, features), and `targets`, of shape (targets, samples), are standardised.
    """

    graph: sparse.csr_array | None
    size: int
    alpha: float | None

    def tuned(self, X: np.ndarray, targets: np.ndarray, folds: Folds) -> tuple[float, Self]:
        """The least held-out squared error, and this lasso with the penalty that gives it, unless it has one."""
        means = _means(X, self._clusters(X))
        largest = max(np.abs(targets @ means).max() / len(X), np.finfo(float).eps)
        alphas = largest * _PATH if self.alpha is None else np.array([self.alpha])
        errors = np.zeros(len(alphas))
        for train, test in folds:
            ahead = means[test] - means[train].mean(axis=0)
            for target in targets:
                residuals = (
                    target[test, None] - target[train].mean() - ahead @ _lasso(means[train], target[train], alphas)
                )
                errors += np.sum(residuals**2, axis=0)
        return errors.min(), replace(self, alpha=float(alphas[errors.argmin()]))

    def selects(self, X: np.ndarray, targets: np.ndarray, units: np.ndarray, fraction: float, seed: int) -> np.ndarray:
        """A mask of the features used after one perturbation, on a `fraction` of the `units` that number the samples."""
        rng, count = np.random.default_rng(seed), units.max() + 1
        rows = rng.permutation(count)[units] < max(round(fraction * count), 1)
        perturbed = X[rows] * rng.choice([_WEAKNESS, 1], X.shape[1])
        clusters = self._clusters(perturbed)
        means = _means(perturbed, clusters)
        used = [_lasso(means, target[rows], np.array([self.alpha]))[:, 0] != 0 for target in targets]
        return np.any(used, axis=0)[clusters]

    def _clusters(self, X: np.ndarray) -> np.ndarray:
        """Each connected part is clustered alone, or scikit-learn would join the hemispheres."""
        if self.graph is None:
            return np.arange(X.shape[1])
        clusters = connected_components(self.graph, directed=False)[1]
        for part in np.flatnonzero(np.bincount(clusters) > self.size):
            members = np.flatnonzero(clusters == part)
            ward = FeatureAgglomeration(-(-len(members) // self.size), connectivity=self.graph[members][:, members])
            clusters[members] = clusters.max() + 1 + ward.fit(X[:, members]).labels_
        return np.unique(clusters, return_inverse=True)[1]


def _means(X: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    return X @ sparse.csr_array((1 / np.bincount(clusters)[clusters], (np.arange(len(clusters)), clusters)))


def _lasso(X: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """Weights of shape (features, alphas)."""
    centred = np.asfortranarray(X - X.mean(axis=0))
    return lasso_path(centred, y - y.mean(), alphas=alphas, precompute=False, check_input=False, **_DESCENT)[1]
