"""Warm-started paths of falling penalties: across folds to choose one, and on all samples to reach it."""

import numpy as np

from peb.predict.folds import Fold
from peb.predict.spatial.losses import Loss
from peb.predict.spatial.solver import Design, Solution, Solver

# Each penalty over the one before it, and the most of them: held-out loss is flat at this spacing.
_FALL, _LENGTH = 0.5, 12
# The gap overstates the error many times over, and held-out loss settles long before the map does.
_LOOSE = 0.03
# The path ends after this many penalties in a row have done worse than the best.
_PATIENCE = 3
# Held-out losses closer than this share are level, as they are until the first feature enters.
_LEVEL = 1e-3
# Without total variation, correlated features can be traded at almost no cost, and the map settles only at this share
# of the tolerance. Those penalties converge linearly, so that is cheap.
_MARGIN = 0.01
# Weights up to each of these shares of the largest are set to zero if the gap stays within the tolerance: most were on
# their way there. The last share clears a map that holds nothing else.
_DUST = (1e-5, 1e-4, 3e-4, 1e-3, 1.0)


def alphas_below(largest: float) -> np.ndarray:
    """The path down from the penalty at which no feature is used."""
    return largest * _FALL ** np.arange(_LENGTH)


def held_out_losses(design: Design, loss: Loss, folds: list[Fold], alphas: np.ndarray, max_iter: int) -> np.ndarray:
    """The mean held-out loss at each of `alphas`, as far as it is worth going."""
    samples = np.arange(loss.targets.shape[1])
    # A fold that has seen only one value of a target has nothing to learn about it.
    rows = [
        (target, np.isin(samples, train), np.isin(samples, test))
        for target in loss.targets
        for train, test in folds
        if np.ptp(target[train]) > 0
    ]
    if not rows:
        raise ValueError("No inner fold is trained on two different values of y; pass more groups, or fix alpha.")
    targets, used, held_out = map(np.array, zip(*rows, strict=True))
    solver, losses = Solver(design, type(loss)(targets, used)), list[float]()
    for alpha in alphas:
        losses.append(solver.loss.values(solver.solve(alpha, _LOOSE, max_iter).predictions)[held_out].mean())
        if min(losses[-_PATIENCE:]) > (1 + _LEVEL) * min(losses):
            break
    return np.array(losses)


def descend(solver: Solver, alpha: float, tol: float, max_iter: int) -> Solution:
    """Solve at `alpha`, by way of the larger penalties on the path."""
    alphas = alphas_below(solver.alpha)[1:]
    for waypoint in alphas[alphas > alpha]:
        solver.solve(waypoint, _LOOSE, max_iter)
    penalty = solver.design.penalty
    solution = solver.solve(alpha, tol if penalty.structure and not penalty.squared else _MARGIN * tol, max_iter)
    return _swept(solver, solution, tol)


def _swept(solver: Solver, solution: Solution, tol: float) -> Solution:
    weights, sizes = solution.weights, np.abs(solution.weights)
    for share in _DUST:
        trial = np.where(sizes > share * sizes.max(axis=1, keepdims=True, initial=0), weights, 0)
        weights = np.where(solver.certify(trial, 0).gap[:, None] <= tol, trial, weights)
    return solver.certify(weights, solution.iterations)
