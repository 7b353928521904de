"""The four penalties in one form: an l1 norm of the weights w, and an l1 or squared norm of their contrasts D w."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

# The default share of the l1 norm. Weights of standardised features are far below 1 and their squares smaller still,
# so a squared term needs most of the penalty to have any effect.
L1_RATIOS = {"tv-l1": 0.3, "graph-net": 0.05, "lasso": 1.0, "elastic-net": 0.05}


@dataclass(frozen=True, eq=False)
class Penalty:
    """``sparsity * |w|₁ + structure * h(contrasts @ w)``, where h is half the sum of squares, or else the l1 norm.

    Arrays have a row for each problem.
    """

    sparsity: float
    structure: float
    contrasts: sparse.csr_array
    squared: bool

    def value(self, weights: np.ndarray) -> np.ndarray:
        contrasts = np.array([self.contrasts @ row for row in weights])
        rough = np.sum(contrasts**2, axis=1) / 2 if self.squared else np.abs(contrasts).sum(axis=1)
        return self.sparsity * np.abs(weights).sum(axis=1) + self.structure * rough

    def bound(self, strength: np.ndarray) -> np.ndarray:
        """The largest dual of a contrast at which the conjugate of `strength` times the second term is finite."""
        return strength * (np.inf if self.squared else self.structure)

    def compliance(self, strength: np.ndarray) -> np.ndarray:
        """Within that bound, the conjugate is this times half the duals' sum of squares."""
        return 1 / (strength * self.structure) if self.squared else np.zeros_like(strength)


def make_penalty(name: str, l1_ratio: float | None, graph: sparse.csr_array) -> Penalty:
    """The sum over edges is divided by the edges a feature, so that `l1_ratio` means the same on any `graph`."""
    count, ratio = graph.shape[0], L1_RATIOS[name] if l1_ratio is None else float(l1_ratio)
    if name == "lasso" or ratio == 1:
        return Penalty(1.0, 0.0, sparse.csr_array((0, count)), squared=False)
    contrasts = sparse.eye_array(count, format="csr")
    if name != "elastic-net":
        first, second = sparse.triu(graph, k=1).nonzero()
        contrasts = contrasts[first] - contrasts[second]
    return Penalty(ratio, (1 - ratio) * count / max(contrasts.shape[0], 1), contrasts, squared=name != "tv-l1")
