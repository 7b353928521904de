"""Learn the weights of noise and source components on temporal modes, with a gain on one part of every field."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from peb.reml.ascent import Objective
from peb.reml.components import Component
from peb.reml.estimate import Estimate, Hyperprior, maximise
from peb.reml.modes import ModeLikelihood, Modes

# The prior variance of the log gain.
_GAIN_VARIANCE = 1.0
# White noise of this share of the power is always there. Without it, a simulation's noise weight would fall for ever.
_CLEANEST = 1e-8
# A component that costs fewer nats than this is as good as off.
_NEGLIGIBLE = 0.5
# Holds a weight at a share of the power that no recording resolves.
_OFF = Hyperprior(-30.0, 1.0)


@dataclass(frozen=True, eq=False)
class ModalityGain:
    """A field f becomes f + (exp(`log`) - 1) `part` f, for a projector `part`. Without one, the gain is 1."""

    part: np.ndarray | None = None
    log: float = 0.0
    log_std: float = 0.0

    @cached_property
    def matrix(self) -> np.ndarray:
        """The map on fields, shape (size, size)."""
        assert self.part is not None
        return np.eye(len(self.part)) + np.expm1(self.log) * self.part

    def before(self, operator: np.ndarray) -> np.ndarray:
        """`operator` for fields that have yet to get the gain."""
        return operator @ self.matrix if self.log else operator

    def around(self, covariance: np.ndarray) -> np.ndarray:
        """The `covariance` of fields once they have the gain."""
        return self.matrix @ covariance @ self.matrix.T if self.log else covariance


def estimate_modes(
    modes: Modes,
    noises: Sequence[Component],
    sources: Sequence[Component],
    gain: ModalityGain,
    *,
    hyperprior: Hyperprior,
    tol: float,
    known: np.ndarray | float = 0.0,
    start: np.ndarray | None = None,
    optional: Sequence[bool] = (),
) -> tuple[Estimate, ModalityGain]:
    """The weights of the `noises` and `sources` beside a `known` signal, and the `gain` on all of the signal.

    The estimate's covariance is that of the noise. The ascent keeps a component that gains more than its hyperprior's
    penalty, while the free energy also charges for the precision of its weight. So the weak ones among the `optional`
    sources are then switched off, if that raises the free energy.
    """
    likelihood = ModeLikelihood(modes, noises, sources, known, _CLEANEST * modes.power / len(modes.data), gain.part)
    units = modes.power / np.array([each.trace() for each in (*noises, *sources)])
    count, size = len(units), len(units) + (gain.part is not None)
    shares = np.full(count, 1 / count) if start is None else np.maximum(start / units, np.finfo(float).eps)
    units, first, mean, variance = (
        np.r_[np.broadcast_to(values, count), of_gain][:size]
        for values, of_gain in (
            (units, 1),
            (np.log(shares), gain.log),
            (hyperprior.mean, 0),
            (hyperprior.variance, _GAIN_VARIANCE),
        )
    )

    def climb(off: np.ndarray, logs: np.ndarray) -> Estimate:
        held = np.where(off, _OFF.mean, mean), np.where(off, _OFF.variance, variance)
        objective = Objective(likelihood, units, *held)
        return maximise(objective, np.where(off, _OFF.mean, logs), lambda found: likelihood.matrices(found)[0], tol)

    weak = np.zeros(size, bool)
    found = climb(weak, first)
    costs = ((found.log_shares - mean) ** 2 / variance + np.log(variance * np.diag(found.precision))) / 2
    if tried := [at for at, may in enumerate(optional, len(noises)) if may and costs[at] > _NEGLIGIBLE]:
        best = likelihood.basis(found.weights).value
        weak[tried] = [
            best - likelihood.basis(found.weights * (np.arange(size) != at)).value < costs[at] for at in tried
        ]
    if weak.any():
        found = max(found, climb(weak, found.log_shares), key=lambda each: each.free_energy)
    if gain.part is not None:
        gain = replace(gain, log=float(found.log_shares[-1]), log_std=float(found.log_std[-1]))
    return replace(found, weights=found.weights[:count]), gain
