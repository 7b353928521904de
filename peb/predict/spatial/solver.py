"""A primal-dual solver for ``f(X w + b) + strength * penalty(w)``, which stops on the duality gap.

It is the relaxed iteration of Chambolle and Pock, with dual variables for the predictions X w + b, the weights w and
the contrasts D w. Its primal metric is a diagonal plus a multiple of X'X, inverted through the samples' Gram matrix.
So an iteration costs two products with X and one pass over the graph, and correlated features slow it little. Problems
that share X, such as folds and classes, are the rows of every array and share those products.
"""

from dataclasses import dataclass

import numba
import numpy as np

from peb.predict.spatial.losses import Loss
from peb.predict.spatial.penalties import Penalty

# Any value below 2 converges, and one near it halves the iterations.
_RELAXATION = 1.8
# The gap costs a few iterations.
_BETWEEN_CHECKS = 10
# These set the speed, not the answer. A weight's dual step is this share of its dual's bound over a typical weight.
_WEIGHT_STEP = 0.4
# A contrast's dual step over a weight's, at equal strength of the two terms, by whether the contrasts are squared.
_CONTRAST_STEP = {False: 2.5, True: 0.07}
# Until the weights of standardised features outgrow this size and this sum, they say nothing of a typical one.
_FIRST_SIZE, _FIRST_SUM = 0.004, 0.1


class Design:
    """Centred features `X`, of shape (samples, features), their `penalty`, and the metric that all problems share."""

    def __init__(self, X: np.ndarray, penalty: Penalty) -> None:
        self.X, self.penalty, self.spread = X, penalty, penalty.contrasts.T
        self.contrast_step = _CONTRAST_STEP[penalty.squared] * penalty.structure / penalty.sparsity
        sizes = abs(penalty.contrasts)
        # The row sums of |D|'|D| bound D'D from above.
        self.inverse = 1 / (1 + self.contrast_step * (sizes.T @ sizes.sum(axis=1)))
        scaled = X * np.sqrt(self.inverse)
        if X.shape[0] <= X.shape[1]:
            powers, self.axes = np.linalg.eigh(scaled @ scaled.T)
            self.powers = powers.clip(0)
        else:
            self.axes, roots, _ = np.linalg.svd(scaled, full_matrices=False)
            self.powers = roots**2
        # Unsigned indices spare numba its test for negative ones.
        self.links = (penalty.links.indptr.astype(np.uint32), penalty.links.indices.astype(np.uint32), penalty.tie)


@dataclass(frozen=True, eq=False)
class Solution:
    """For each problem the `weights`, `intercept`, `predictions`, and duality `gap` as a share of the objective."""

    weights: np.ndarray
    intercept: np.ndarray
    predictions: np.ndarray
    gap: np.ndarray
    iterations: int


class Solver:
    """Starts at the constant model, which is best from `alpha` up. Each solve goes on from the last."""

    def __init__(self, design: Design, loss: Loss) -> None:
        self.design, self.loss, self.counts = design, loss, loss.used.sum(axis=1)
        constant, self.slopes = loss.constant()
        self.z = constant + np.zeros_like(self.slopes)
        self.duals = -self.slopes @ design.X
        largest = np.max(np.abs(self.duals) / self.counts[:, None], initial=np.finfo(float).eps)
        self.alpha = float(largest / design.penalty.sparsity)
        self.contrast_duals = np.zeros((len(self.z), design.penalty.contrasts.shape[0]))
        self.w, self.sparse_w = np.zeros_like(self.duals), np.zeros_like(self.duals)
        self.pull, self.floor = self.duals * design.inverse, np.zeros(len(self.z))

    def solve(self, alpha: float, tol: float, max_iter: int) -> Solution:
        """Minimise the mean loss plus `alpha` times the penalty, until every relative gap is at most `tol`."""
        for dual in (self.slopes, self.duals, self.contrast_duals, self.pull):
            dual *= min(alpha / self.alpha, 1)
        self.alpha = alpha
        for check, done in enumerate(range(0, max_iter, _BETWEEN_CHECKS)):
            # Steps change ever more seldom, so that the iteration with fixed steps has time to converge.
            if check.bit_count() <= 1:
                steps = self._steps()
            count = min(_BETWEEN_CHECKS, max_iter - done)
            self.floor = self._lower_bound(self._iterate(count, *steps))
            solution = self.certify(self.sparse_w.copy(), done + count)
            if solution.gap.max() <= tol:
                break
        return solution

    def certify(self, weights: np.ndarray, iterations: int) -> Solution:
        """Judge any `weights` against the last solve's lower bound on the minimum."""
        intercept = self.z.mean(axis=1)
        predictions = weights @ self.design.X.T + intercept[:, None]
        objective = np.sum(self.loss.values(predictions), axis=1, where=self.loss.used)
        objective += self.alpha * self.counts * self.design.penalty.value(weights)
        # A constant target has an objective of 0.
        gap = (objective - self.floor) / np.maximum(objective, np.finfo(float).eps)
        return Solution(weights, intercept, predictions, gap.clip(0), iterations)

    def _steps(self) -> tuple[np.ndarray, np.ndarray]:
        """The dual steps of the predictions and of the weights, of shape (problems, 1)."""
        squares = np.maximum(np.sum(self.w**2, axis=1), _FIRST_SIZE * _FIRST_SUM)
        typical = squares / np.maximum(np.abs(self.w).sum(axis=1), _FIRST_SUM)
        bound = self.alpha * self.counts * self.design.penalty.sparsity
        return self.loss.curvature(self.z), (_WEIGHT_STEP * bound / typical)[:, None]

    def _iterate(self, count: int, z_step: np.ndarray, w_step: np.ndarray) -> np.ndarray:
        """Returns the loss's slopes before relaxation, which lie in the domain of its conjugate."""
        design, penalty, strength = self.design, self.design.penalty, self.alpha * self.counts
        ratio, step = z_step / w_step, w_step[:, 0]
        absorbed = 1 - 1 / (1 + ratio * design.powers)
        contrast_step = design.contrast_step * step
        shrinkage = 1 / (1 + contrast_step * penalty.compliance(strength))
        settings = np.c_[step, strength * penalty.sparsity, contrast_step, penalty.bound(strength), shrinkage]
        state = (self.w, self.sparse_w, self.duals, self.contrast_duals, self.pull)
        for _ in range(count):
            # Woodbury's identity gives the primal step, and with it the change in the predictions.
            free = self.slopes - ratio * (self.pull @ design.X.T)
            free -= (free @ design.axes * absorbed) @ design.axes.T
            change = (free - self.slopes - self.slopes.sum(axis=1, keepdims=True) / free.shape[1]) / z_step
            _sweep(free @ design.X, design.inverse, *design.links, settings, *state)
            slopes = self.loss.ascend(self.slopes, self.z + 2 * change, z_step)
            self.z += _RELAXATION * change
            self.slopes += _RELAXATION * (slopes - self.slopes)
        return slopes

    def _lower_bound(self, slopes: np.ndarray) -> np.ndarray:
        """The dual objective, once the duals are shrunk so that the slopes sum to 0 and the l1 term can balance all."""
        design, penalty, strength = self.design, self.design.penalty, self.alpha * self.counts
        up, down = slopes.clip(0).sum(axis=1, keepdims=True), (-slopes).clip(0).sum(axis=1, keepdims=True)
        slopes = slopes * (np.minimum(up, down) / np.where(slopes > 0, up, down).clip(np.finfo(float).tiny))
        duals, limit = penalty.bounded(self.contrast_duals, strength), strength * penalty.sparsity
        needed = np.abs(slopes @ design.X + [design.spread @ row for row in duals]).max(axis=1, initial=0)
        share = limit / np.maximum(needed, limit)
        rough = penalty.compliance(strength) * share**2 * np.einsum("ij,ij->i", duals, duals) / 2
        return -self.loss.conjugate(share[:, None] * slopes) - rough


@numba.njit(cache=True, error_model="numpy")
def _sweep(
    push: np.ndarray,
    inverse: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    tie: float,
    settings: np.ndarray,
    w: np.ndarray,
    sparse_w: np.ndarray,
    duals: np.ndarray,
    contrast_duals: np.ndarray,
    pull: np.ndarray,
) -> None:
    """Step the weights and the penalty's duals in place. `pull` is the duals' force on w, times `inverse`."""
    ahead, trial = np.empty_like(inverse), np.empty_like(contrast_duals[0])
    for k in range(len(w)):
        step, limit, contrast_step = settings[k, 0], settings[k, 1], settings[k, 2]
        bound, shrinkage, reach = settings[k, 3], settings[k, 4], 1 / step
        for j in range(len(ahead)):
            change = -reach * (pull[k, j] + push[k, j] * inverse[j])
            ahead[j] = w[k, j] + 2 * change
            w[k, j] += _RELAXATION * change
            wanted = duals[k, j] + step * ahead[j]
            allowed = min(max(wanted, -limit), limit)
            sparse_w[k, j] = reach * (wanted - allowed)
            duals[k, j] += _RELAXATION * (allowed - duals[k, j])
            pull[k, j] = duals[k, j]
        for j in range(len(ahead)):
            squares = 0.0
            for at in range(starts[j], starts[j + 1]):
                trial[at] = contrast_duals[k, at] + contrast_step * (ahead[j] - tie * ahead[columns[at]])
                squares += trial[at] ** 2
            share, total = shrinkage if squares <= bound**2 else bound / np.sqrt(squares), 0.0
            for at in range(starts[j], starts[j + 1]):
                dual = contrast_duals[k, at] + _RELAXATION * (share * trial[at] - contrast_duals[k, at])
                contrast_duals[k, at] = dual
                pull[k, columns[at]] -= tie * dual
                total += dual
            pull[k, j] += total
        for j in range(len(ahead)):
            pull[k, j] *= inverse[j]
