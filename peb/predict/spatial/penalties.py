"""The four penalties in one form: the l1 norm of the weights w, plus a function of their contrasts D w."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

# The default share of the l1 norm. Weights of standardised features are far below 1 and their squares smaller still,
# so a squared term needs most of the penalty to have any effect.
L1_RATIOS = {"tv-l1": 0.5, "graph-net": 0.2, "lasso": 1.0, "elastic-net": 0.2}


@dataclass(frozen=True, eq=False)
class Penalty:
    """``sparsity * |w|₁ + structure * Σ h(d_i)``, where h is half the `squared` length, or else the length.

    The contrasts d_i of feature i are ``w_i - tie * w_j``, for each j in row i of `links`. Arrays have a row for each
    problem, and each problem has its own `strength`, which multiplies the penalty.
    """

    sparsity: float
    structure: float
    links: sparse.csr_array
    tie: float
    squared: bool

    @cached_property
    def owners(self) -> np.ndarray:
        """The feature i of each contrast."""
        return np.repeat(np.arange(self.links.shape[0]), np.diff(self.links.indptr))

    @cached_property
    def contrasts(self) -> sparse.csr_array:
        """D, of shape (contrasts, features)."""
        features = sparse.eye_array(self.links.shape[0], format="csr")
        return features[self.owners] - self.tie * features[self.links.indices]

    def value(self, weights: np.ndarray) -> np.ndarray:
        lengths = self._lengths(np.array([self.contrasts @ row for row in weights]))
        rough = lengths**2 / 2 if self.squared else lengths
        return np.sum(self.sparsity * np.abs(weights) + self.structure * rough, axis=1)

    def bound(self, strength: np.ndarray) -> np.ndarray:
        """The greatest length of a feature's contrast duals at which the second term's conjugate is finite."""
        return strength * (np.inf if self.squared else self.structure)

    def compliance(self, strength: np.ndarray) -> np.ndarray:
        """Within that bound, the conjugate is this times half the duals' sum of squares."""
        return 1 / (strength * self.structure) if self.squared else np.zeros_like(strength)

    def bounded(self, duals: np.ndarray, strength: np.ndarray) -> np.ndarray:
        """The nearest contrast duals within the bound."""
        if self.squared or not duals.size:
            return duals
        return duals / np.maximum(self._lengths(duals) / self.bound(strength)[:, None], 1).take(self.owners, axis=1)

    def _lengths(self, contrasts: np.ndarray) -> np.ndarray:
        return np.sqrt([np.bincount(self.owners, row**2, self.links.shape[0]) for row in contrasts])


def make_penalty(name: str, l1_ratio: float | None, graph: sparse.csr_array) -> Penalty:
    """Squares are divided by the mean number of contrasts, so that `l1_ratio` means the same on any `graph`."""
    count, ratio = graph.shape[0], L1_RATIOS[name] if l1_ratio is None else float(l1_ratio)
    if name == "lasso" or ratio == 1 or not count:
        return Penalty(1.0, 0.0, sparse.csr_array(graph.shape), 0.0, squared=False)
    if name == "elastic-net":
        return Penalty(ratio, 1 - ratio, sparse.eye_array(count, format="csr"), 0.0, squared=True)
    edges = sparse.triu(graph, k=1, format="csr")
    share = count / max(edges.nnz, 1)
    if name == "graph-net":
        return Penalty(ratio, (1 - ratio) * share, edges, 1.0, squared=True)
    # Both ends own an edge, or the total variation would depend on how the features are numbered.
    return Penalty(ratio, (1 - ratio) * np.sqrt(share / 2), sparse.csr_array(edges + edges.T), 1.0, squared=False)
