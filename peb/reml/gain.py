"""An unknown gain on one part of every source's field, learned in turn with the weights."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from peb.reml.ascent import Objective, ascend
from peb.reml.components import Component
from peb.reml.estimate import Estimate, Hyperprior, estimate
from peb.reml.likelihood import Evaluation, inverted

# The prior variances of the log of the sources' overall power, which is left free, and of the log gain.
_VARIANCES = np.array([100.0, 1.0])
# The gain stays where it is unless a move wins this many nats, and this many times the tolerance of the weights.
_LEAST_RISE, _COARSER = 0.05, 10
_MOST_TURNS = 10


@dataclass(frozen=True, eq=False)
class ModalityGain:
    """A field f becomes f + (exp(`log`) - 1) `part` f. Without a `part`, the gain is known to be 1.

    `part` is a projector of shape (size, size), and `powers` are a typical source's in each dimension. `cost` is what
    the estimate adds to the complexity, in nats.
    """

    part: np.ndarray | None = None
    powers: np.ndarray = field(default_factory=lambda: np.ones(1))
    log: float = 0.0
    log_std: float = 0.0
    cost: float = 0.0

    @cached_property
    def matrix(self) -> np.ndarray:
        """The map on fields, shape (size, size)."""
        assert self.part is not None
        return np.eye(len(self.part)) + np.expm1(self.log) * self.part

    @cached_property
    def scale(self) -> float:
        """How much stronger `matrix` makes a typical source's field."""
        return float(np.sqrt(np.sum(self.matrix**2 @ self.powers) / self.powers.sum())) if self.log else 1.0

    def before(self, operator: np.ndarray) -> np.ndarray:
        """`operator` for fields that have yet to get the gain. It is divided by `scale`, so weights keep their size."""
        return operator @ self.matrix / self.scale if self.log else operator

    def apply(self, component: Component) -> Component:
        """The component of a source's field with the gain, divided by `scale`."""
        return component.transform(self.matrix / self.scale) if self.log else component


def estimate_with_gain(
    scatter: np.ndarray,
    noise: Sequence[Component],
    sources: Sequence[Component],
    gain: ModalityGain,
    *,
    n_samples: float,
    floor: Component | None = None,
    start: np.ndarray | None = None,
    tol: float = 1e-9,
    hyperprior: Hyperprior,
) -> tuple[Estimate, ModalityGain]:
    """`estimate` the weights of `noise` and `sources`, and the `gain` on the sources and on the `floor`."""
    least = max(_LEAST_RISE, _COARSER * tol)
    for turn in range(_MOST_TURNS):
        components = [*noise, *map(gain.apply, sources)]
        found = estimate(
            scatter,
            components,
            n_samples=n_samples,
            floor=floor and gain.apply(floor),
            start=start,
            tol=tol,
            hyperprior=hyperprior,
        )
        if gain.part is None:
            break
        others = sum(weight * component.dense() for weight, component in zip(found.weights, noise, strict=False))
        likelihood = _Likelihood(scatter, n_samples, np.asarray(others), found.covariance - others, gain.part)
        objective = Objective(likelihood, np.ones(2), np.array([0, -gain.log]), _VARIANCES)
        point = ascend(objective, np.zeros(2), least, _MOST_TURNS)[0]
        variance = np.linalg.inv(point.precision)[1, 1]
        cost = (gain.log**2 / _VARIANCES[1] + np.log(_VARIANCES[1] / variance)) / 2
        gain, start = replace(gain, log_std=float(np.sqrt(variance)), cost=float(cost)), found.weights
        # What the overall power alone would win is no reason to move.
        if point.log_weights[1] ** 2 / variance < 2 * least or turn == _MOST_TURNS - 1:
            break
        gain = replace(gain, log=gain.log + float(point.log_weights[1]))
    return found.charged(gain.cost), gain


class _Likelihood:
    """Of (h, g) in C = noise + h M signal M', where M = I + (g - 1) part."""

    def __init__(
        self, scatter: np.ndarray, n_samples: float, noise: np.ndarray, signal: np.ndarray, part: np.ndarray
    ) -> None:
        half = part @ signal
        self.scatter, self.n_samples, self.noise = scatter, n_samples, noise
        self.terms = np.array([signal, half + half.T, half @ part.T])

    def __call__(self, weights: np.ndarray) -> Evaluation:
        power, excess = weights[0], weights[1] - 1
        slopes = np.tensordot([[1, excess, excess**2], [0, power, 2 * power * excess]], self.terms, 1)
        precision, log_det = inverted(self.noise + power * slopes[0])
        solved, halves = precision @ self.scatter, precision @ slopes
        value = -0.5 * (np.trace(solved) + self.n_samples * log_det)
        gradient = 0.5 * (np.tensordot(halves, solved.T, 2) - self.n_samples * np.trace(halves, axis1=1, axis2=2))
        return Evaluation(value, gradient, 0.5 * self.n_samples * np.tensordot(halves, halves, ((1, 2), (2, 1))))
