"""scikit-learn's lasso on perturbed data. `X` is (samples, features) and `targets` (targets, samples), standardised."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import lasso_path

from peb.predict.folds import Fold
from peb.predict.spatial.parcels import cluster_means

# From X to the cluster number of each feature, with a row for each way of clustering.
type Clustering = Callable[[np.ndarray], np.ndarray]

# The penalties that are tried, as shares of that which selects nothing. Below them a lasso only adds noise.
_PATH = np.geomspace(1, 0.03, 11)
# A column that is perturbed is scaled by this, so that a correlated rival gets its turn.
_WEAKNESS = 0.5
# Coordinate descent is slow among correlated features, and a count over many fits needs no more accuracy than this.
_DESCENT = {"tol": 1e-3, "max_iter": 20_000}


def best_alpha(X: np.ndarray, targets: np.ndarray, folds: list[Fold]) -> float:
    """The largest penalty whose held-out error is within a standard error of the least; that one selects too much."""
    alphas = _PATH * max(np.abs(targets @ X).max() / len(X), np.finfo(float).eps)
    squares = []
    for train, test in folds:
        unseen = X[test] - X[train].mean(axis=0)
        misses = [y[train].mean() + unseen @ _lasso(X[train], y[train], alphas) - y[test, None] for y in targets]
        squares.append(np.sum(np.square(misses), axis=0))
    errors = np.vstack(squares)
    means, margins = errors.mean(axis=0), errors.std(axis=0) / np.sqrt(len(errors))
    return float(alphas[means <= (means + margins)[means.argmin()]][0])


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
        """The share of one draw's clusterings in which each feature's cluster is used; (features, targets)."""
        rng, count = np.random.default_rng(seed), self.units.max() + 1
        rows = rng.permutation(count)[self.units] < max(round(self.fraction * count), 1)
        drawn, votes = self.X[rows], []
        for clusters, alpha in zip(self.clustering(drawn), self.alphas[:, None], strict=True):
            # Weakening comes after clustering, since Ward would part features of unequal scale.
            means = cluster_means(drawn, clusters) * rng.choice([_WEAKNESS, 1], clusters.max() + 1)
            weights = np.hstack([_lasso(means, target[rows], alpha) for target in self.targets])
            votes.append(weights[clusters] != 0)
        return np.mean(votes, axis=0)


def _lasso(X: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """Weights of shape (features, alphas)."""
    centred = np.asfortranarray(X - X.mean(axis=0))
    return lasso_path(centred, y - y.mean(), alphas=alphas, precompute=False, check_input=False, **_DESCENT)[1]
