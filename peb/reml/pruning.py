"""Switch off the components that do not earn their complexity.

The ascent keeps a component that gains more likelihood than its hyperprior's penalty. The free energy also charges it
for the precision of its weight, and so can be higher without it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from peb.reml.components import Component
from peb.reml.estimate import Estimate, Hyperprior
from peb.reml.gain import ModalityGain, estimate_with_gain

# Holds a weight at a share of the power that no recording resolves.
_OFF = Hyperprior(-30.0, 1.0)
# A component that costs fewer nats than this is as good as off.
_NEGLIGIBLE = 0.5


def estimate_and_prune(
    scatter: np.ndarray,
    noise: Sequence[Component],
    sources: Sequence[Component],
    gain: ModalityGain,
    optional: Sequence[bool],
    *,
    n_samples: float,
    hyperprior: Hyperprior,
    **settings: Any,
) -> tuple[Estimate, ModalityGain]:
    """`estimate_with_gain`, and again without weak ones among the `optional` sources if that raises the free energy."""
    settings["n_samples"] = n_samples
    found, gain = estimate_with_gain(scatter, noise, sources, gain, hyperprior=hyperprior, **settings)
    mean, variance = hyperprior.mean, hyperprior.variance
    costs = ((found.log_shares - mean) ** 2 / variance + np.log(variance * np.diag(found.precision))) / 2
    tried = np.flatnonzero(np.r_[np.zeros(len(noise), bool), optional] & (costs > _NEGLIGIBLE))

    def misfit(covariance: np.ndarray) -> float:
        return (np.trace(np.linalg.solve(covariance, scatter)) + n_samples * np.linalg.slogdet(covariance)[1]) / 2

    weak, least = np.zeros(len(costs), bool), misfit(found.covariance) if len(tried) else 0.0
    for at in tried.tolist():
        without = found.covariance - found.weights[at] * gain.apply(sources[at - len(noise)]).dense()
        weak[at] = misfit(without) - least < costs[at]
    if not weak.any():
        return found, gain
    held = Hyperprior(np.where(weak, _OFF.mean, mean), np.where(weak, _OFF.variance, variance))
    start = found.weights * np.exp(weak * (_OFF.mean - found.log_shares))
    pruned = estimate_with_gain(scatter, noise, sources, gain, hyperprior=held, start=start, **settings)
    return pruned if pruned[0].free_energy > found.free_energy else (found, gain)
