"""Climb the log joint density of the log weights."""

from dataclasses import dataclass

import numpy as np

from peb.reml.likelihood import Evaluation, Likelihood

# A step that has been halved this often without gain is lost in rounding.
_HALVINGS = 20
# No log weight moves further in one step: the quadratic model of the objective does not reach beyond.
_LONGEST_STEP = 8.0
# A gain below this share of the objective cannot be told from rounding in the factorisation.
_RESOLUTION = 1e-10


@dataclass(frozen=True, eq=False)
class Point:
    """The objective G at log weights λ: its value, its gradient, and the expected precision Π of λ."""

    log_weights: np.ndarray
    value: float
    gradient: np.ndarray
    precision: np.ndarray
    likelihood: Evaluation


@dataclass(frozen=True, eq=False)
class Objective:
    """G(λ) = log likelihood(units · exp λ) - Σ (λ - mean)² / (2 variance)."""

    likelihood: Likelihood
    units: np.ndarray
    mean: np.ndarray
    variance: np.ndarray

    def __call__(self, log_weights: np.ndarray) -> Point:
        weights = self.units * np.exp(log_weights)
        found = self.likelihood(weights)
        gradient = weights * found.gradient - (log_weights - self.mean) / self.variance
        precision = weights[:, None] * found.information * weights + np.diag(1 / self.variance)
        return Point(log_weights, found.value - self.penalty(log_weights).sum(), gradient, precision, found)

    def penalty(self, log_weights: np.ndarray) -> np.ndarray:
        """What the hyperprior charges each component."""
        return 0.5 * (log_weights - self.mean) ** 2 / self.variance

    def relative_precision(self, point: Point) -> np.ndarray:
        """The posterior precision of λ in units of the hyperprior's."""
        return point.precision * np.sqrt(np.outer(self.variance, self.variance))

    def free_energy(self, point: Point) -> float:
        """The Laplace approximation to the log evidence at a maximum: G - ½ log det(Π Π₀⁻¹)."""
        return float(point.value - 0.5 * np.linalg.slogdet(self.relative_precision(point))[1])

    def better(self, point: Point, step: np.ndarray) -> Point | None:
        """The point a step away, if it is no lower."""
        try:
            trial = self(point.log_weights + step)
        except np.linalg.LinAlgError:
            return None
        return trial if trial.value >= point.value else None


def ascend(objective: Objective, start: np.ndarray, tol: float, max_iter: int) -> tuple[Point, list[float], bool]:
    """Fisher scoring with backtracking. Returns the last point, G at every iterate, and whether it converged."""
    point = objective(start)
    history = [point.value]
    while True:
        step = _step(objective, point)
        promise = 0.5 * step @ point.gradient
        trials = (objective.better(point, step / 2**halvings) for halvings in range(_HALVINGS))
        moved = next(filter(None, trials), None) if promise > tol else None
        if moved is None or moved.value == point.value:
            moved = _revive(objective, point)
            if moved is None:
                return point, history, promise <= max(tol, _RESOLUTION * abs(point.value))
        if len(history) > max_iter:
            return point, history, False
        point = moved
        history.append(point.value)


def _step(objective: Objective, point: Point) -> np.ndarray:
    # The exponential adds curvature of its own, h ∂/∂h, which the expected information lacks. Without it a weight
    # that is on its way to zero overshoots and oscillates.
    pull = point.gradient + (point.log_weights - objective.mean) / objective.variance
    curvature = np.maximum(-pull, 0) + np.maximum(point.gradient, 0) / 2
    step = np.linalg.solve(point.precision + np.diag(curvature), point.gradient)
    return step / max(1, np.abs(step).max() / _LONGEST_STEP)


def _revive(objective: Objective, point: Point) -> Point | None:
    """Bring back a component whose weight is too small to have a gradient in λ, by a scoring step in the weight."""
    slope, information = point.likelihood.gradient, np.diag(point.likelihood.information)
    weights = objective.units * np.exp(point.log_weights)
    growth = np.maximum(slope, 0) / information
    jumps = np.log1p(growth / weights)
    gains = 0.5 * slope * growth - objective.penalty(point.log_weights + jumps) + objective.penalty(point.log_weights)
    hopeful = np.flatnonzero((jumps > 1) & (gains > 0))
    steps = (jumps * (np.arange(len(jumps)) == index) for index in hopeful[np.argsort(-gains[hopeful])])
    return next(filter(None, (objective.better(point, step) for step in steps)), None)
