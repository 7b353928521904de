"""Learn component weights together with a sparse choice among many more components."""

from collections.abc import Sequence
from copy import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from peb.reml.components import Component, outer
from peb.reml.estimate import Estimate, Hyperprior, scatter_of
from peb.reml.gain import ModalityGain, estimate_with_gain
from peb.search.candidates import Candidates
from peb.search.picking import Choice, Pick, Picker, columns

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
# A round does not count if it moved the log gain by more than this, up to this many times.
_GAIN_MOVED, _GAIN_ROUNDS = 0.1, 3
# The components between the first and the last start at this share of the noise.
_MINOR = 0.03
# The median power of this many candidates stands for that of all.
_SAMPLED = 500


class Selection(NamedTuple):
    """The sparse `choices`, the `gain`, and the `estimate` of the other weights, which has paid for both."""

    choices: list[Choice]
    estimate: Estimate
    gain: ModalityGain


def search(
    data: np.ndarray,
    noises: Sequence[Component],
    sources: Sequence[Component],
    candidates: Candidates,
    gain: ModalityGain,
    *,
    n_samples: float,
    hyperprior: Hyperprior,
    share: float,
    most: int,
) -> Selection:
    """Explain `data` (size, columns) by `noises`, `sources` and at most `most` of the `candidates`.

    The last of `sources` is the background: what the candidates would sum to if all were faintly active. Beside
    sparse sources it carries about `share` of the signal's power. The evidence follows from
    p(Y) = p(Y | picks) p(picks) / p(picks | Y), with the last factor taken pick by pick.
    """
    size, count, scatter = len(data), n_samples, scatter_of(data)
    learn = partial(estimate_with_gain, scatter, noises, sources, n_samples=count, tol=_TOLERANCE)
    diffuse, gain = learn(gain, hyperprior=hyperprior, start=_first_guess(scatter, [*noises, *sources]) / count)
    diffuse_gain, background = gain, gain.apply(sources[-1])
    noise, power = diffuse.covariance - diffuse.weights[-1] * background.dense(), np.trace(scatter) / count
    signal = max(power - np.trace(noise), _DETECTABLE * np.trace(noise) / size / count)
    typical = _TYPICAL_SHARE * signal / _median_power(candidates)

    weights = np.r_[diffuse.weights[:-1], share * signal / background.trace()]
    mean, variance = (np.full(len(weights), value, float) for value in (hyperprior.mean, hyperprior.variance))
    mean[-1], variance[-1] = np.log(share * signal / power), _BACKGROUND_VARIANCE
    covariance = noise + weights[-1] * background.dense()
    picks: list[Pick] = []
    spare = 0
    for number in range(1, 1 + _ROUNDS + _GAIN_ROUNDS):
        picker, before = Picker(data, count, covariance, gain, candidates, typical, most), (len(picks), gain.log)
        picks, ended = picker.climb(picks)
        fields = candidates.fields(np.array([pick.candidate for pick in picks], int))
        chosen = outer(columns(fields, [pick.variance for pick in picks]))
        sparse, gain = learn(gain, floor=chosen, hyperprior=Hyperprior(mean, variance), start=weights)
        weights, covariance = sparse.weights, sparse.covariance - gain.apply(chosen).dense()
        if abs(gain.log - before[1]) > _GAIN_MOVED:
            spare += 1
        elif len(picks) == before[0] or number - spare == _ROUNDS:
            break
    sparse, diffuse = (
        sparse.charged(picker.cost(picks) + _SCALE_COST),
        diffuse.charged(np.interp(size, _DIMENSIONS, _DIFFUSE_COSTS)),
    )
    if diffuse.free_energy > sparse.free_energy:
        return Selection([], diffuse, diffuse_gain)
    return Selection(picker.spread(picker.separate(picks)), replace(sparse, converged=sparse.converged and ended), gain)


def _first_guess(scatter: np.ndarray, components: Sequence[Component]) -> np.ndarray:
    """Weights that give the first component, the noise, the data's median power, and the last one the rest."""
    noise = np.median(np.diag(scatter)) * len(scatter)
    powers = np.r_[noise, np.full(len(components) - 2, _MINOR * noise), max(np.trace(scatter) - noise, _MINOR * noise)]
    return powers / [component.trace() for component in components]


def _median_power(candidates: Candidates) -> float:
    allowed = np.flatnonzero(candidates.prior)
    fields = candidates.fields(allowed[:: 1 + len(allowed) // _SAMPLED])
    return float(np.median(np.einsum("ijk,ijk->i", fields, fields)))
