"""scikit-learn's lasso on perturbed data. `X` is (samples, features) and `targets` (targets, samples), standardised."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import lasso_path

from peb.predict.spatial.inputs import Folds
from peb.predict.spatial.parcels import cluster_means

# From X to the cluster number of each feature, with a row for each way of clustering.
Clustering = Callable[[np.ndarray], np.ndarray]

# The penalties that are tried, as shares of that which selects nothing. Below them a lasso only adds noise.
_PATH = np.geomspace(1, 0.03, 11)
# A column that is perturbed is scaled by this, so that a correlated rival gets its turn.
_WEAKNESS = 0.5
# Coordinate descent is slow among correlated features, and a count over many fits needs no more accuracy than this.
_DESCENT = {"tol": 1e-3, "max_iter": 20_000}


def best_alpha(X: np.ndarray, targets: np.ndarray, folds: Folds) -> float:
    """The penalty of the least held-out squared error, over all targets."""
    alphas = _PATH * max(np.abs(targets @ X).max() / len(X), np.finfo(float).eps)
    errors = np.zeros(len(alphas))
    for train, test in folds:
        unseen = X[test] - X[train].mean(axis=0)
        for target in targets:
            predictions = target[train].mean() + unseen @ _lasso(X[train], target[train], alphas)
            errors += np.sum((predictions - target[test, None]) ** 2, axis=0)
    return float(alphas[errors.argmin()])


@dataclass(frozen=True, eq=False)
class Resampling:
    """Draws a `fraction` of the `units` that number the samples. There is one of `alphas` for each clustering."""

    X: np.ndarray
    targets: np.ndarray
    units: np.ndarray
    fraction: float
    clustering: Clustering
    alphas: np.ndarray

    def votes(self, seed: int) -> np.ndarray:
        """For each feature, the share of one draw's clusterings in which the lasso uses its cluster for any target."""
        rng, count = np.random.default_rng(seed), self.units.max() + 1
        rows = rng.permutation(count)[self.units] < max(round(self.fraction * count), 1)
        drawn, votes = self.X[rows], []
        for clusters, alpha in zip(self.clustering(drawn), self.alphas[:, None], strict=True):
            # Weakening comes after clustering, since Ward would part features of unequal scale.
            means = cluster_means(drawn, clusters) * rng.choice([_WEAKNESS, 1], clusters.max() + 1)
            weights = np.hstack([_lasso(means, target[rows], alpha) for target in self.targets])
            votes.append(weights.any(axis=1)[clusters])
        return np.mean(votes, axis=0)


def _lasso(X: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """Weights of shape (features, alphas)."""
    centred = np.asfortranarray(X - X.mean(axis=0))
    return lasso_path(centred, y - y.mean(), alphas=alphas, precompute=False, check_input=False, **_DESCENT)[1]
