"""Learn component weights together with a sparse choice among many more components."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from peb.reml.candidates import Candidates
from peb.reml.components import Component, outer
from peb.reml.estimate import Estimate, Hyperprior, estimate, scatter_of
from peb.reml.picking import Choice, Pick, Picker, columns

# Among sparse sources, the log of the background's weight has this prior variance. Left free, it takes over from real
# sources wherever the channels are few.
_BACKGROUND_VARIANCE = 0.1
# The alternative is a free background and no sparse source. The prior against it, in nats, is what the evidence must
# overcome before a user who asked for sparse sources gets none. Any real response looks diffuse to a few sensors, so
# the cost falls from the first value to the second between these numbers of dimensions.
_DIFFUSE_COSTS, _DIMENSIONS = (25.0, 8.0), (30, 55)
# The priors of the sources' variance and of the background's are centred by looking at the data. Each pays what a
# learned weight would, so that a sparse model does not beat a minimum norm by getting them free.
_SCALE_COST = 5.0
# A typical source carries this share of the signal's power.
_TYPICAL_SHARE = 0.5
# The signal is taken to hold at least this many times the power of one noise dimension: less could not be detected.
_DETECTABLE = 20.0
# The picks and the other weights are learned in turn, at most this often, and the weights to this many nats.
_ROUNDS, _TOLERANCE = 3, 0.05
# The components between the first and the last start at this share of the noise.
_MINOR = 0.03
# The median power of this many candidates stands for that of all.
_SAMPLED = 500


class Selection(NamedTuple):
    """The sparse `choices`, and the `estimate` of the other weights, whose free energy has paid for the search."""

    choices: list[Choice]
    estimate: Estimate


def search(
    data: np.ndarray,
    components: Sequence[Component],
    candidates: Candidates,
    *,
    hyperprior: Hyperprior,
    share: float,
    most: int,
) -> Selection:
    """Explain `data` (size, samples) by `components` and at most `most` of the `candidates`.

    The last component is the background: what the candidates would sum to if all were faintly active. Beside
    sparse sources it carries about `share` of the signal's power. The evidence follows from
    p(Y) = p(Y | picks) p(picks) / p(picks | Y), with the last factor taken pick by pick.
    """
    size, count = data.shape
    scatter, background = scatter_of(data), components[-1]
    learn = partial(estimate, scatter, components, n_samples=count, tol=_TOLERANCE)
    diffuse = learn(hyperprior=hyperprior, start=_first_guess(scatter, components) / count)
    noise, power = diffuse.covariance - diffuse.weights[-1] * background.dense(), np.trace(scatter) / count
    signal = max(power - np.trace(noise), _DETECTABLE * np.trace(noise) / size / count)
    typical = _TYPICAL_SHARE * signal / _median_power(candidates)

    weights = np.r_[diffuse.weights[:-1], share * signal / background.trace()]
    mean, variance = (np.full(len(weights), value, float) for value in (hyperprior.mean, hyperprior.variance))
    mean[-1], variance[-1] = np.log(share * signal / power), _BACKGROUND_VARIANCE
    covariance = noise + weights[-1] * background.dense()
    picks: list[Pick] = []
    for _ in range(_ROUNDS):
        picker, before = Picker(data, covariance, candidates, typical, most), len(picks)
        picks, ended = picker.climb(picks)
        fields = candidates.fields(np.array([pick.candidate for pick in picks], int))
        chosen = outer(columns(fields, [pick.variance for pick in picks]))
        sparse = learn(floor=chosen, hyperprior=Hyperprior(mean, variance), start=weights)
        weights, covariance = sparse.weights, sparse.covariance - chosen.dense()
        if len(picks) == before:
            break
    sparse, diffuse = (
        sparse.charged(picker.cost(picks) + _SCALE_COST),
        diffuse.charged(np.interp(size, _DIMENSIONS, _DIFFUSE_COSTS)),
    )
    if diffuse.free_energy > sparse.free_energy:
        return Selection([], diffuse)
    return Selection(picker.spread(picker.separate(picks)), replace(sparse, converged=sparse.converged and ended))


def _first_guess(scatter: np.ndarray, components: Sequence[Component]) -> np.ndarray:
    """Weights that give the first component, the noise, the data's median power, and the last one the rest."""
    noise = np.median(np.diag(scatter)) * len(scatter)
    powers = np.r_[noise, np.full(len(components) - 2, _MINOR * noise), max(np.trace(scatter) - noise, _MINOR * noise)]
    return powers / [component.trace() for component in components]


def _median_power(candidates: Candidates) -> float:
    allowed = np.flatnonzero(candidates.prior)
    fields = candidates.fields(allowed[:: 1 + len(allowed) // _SAMPLED])
    return float(np.median(np.einsum("ijk,ijk->i", fields, fields)))
