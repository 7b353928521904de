"""Learn component weights together with a sparse choice among many patches."""

from collections.abc import Sequence
from copy import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from peb.reml.components import Component, Dense
from peb.reml.estimate import Estimate, Hyperprior
from peb.reml.gain import ModalityGain, estimate_modes
from peb.reml.modes import Modes
from peb.search.dictionary import Dictionary, Patch
from peb.search.picking import Pick, Picker, Rest
from peb.search.response import Whitened

# The prior variances of the log weights of the head model's error, which the data may move, and of what is held.
_LEARNED, _HELD = 0.25, 0.01
# Beside patches, the background and the far field each get this share of the power that the head model gets wrong.
_FAINT = 0.3
# Whoever asks for patches gets none only if diffuse activity does better by this many nats.
_DIFFUSE_COST = 25.0
# The share of the power that the minor components start at.
_MINOR = 0.01
# The patches and the weights are learned in turn this often, and the weights to this many nats.
_ROUNDS, _TOLERANCE = 2, 0.2


class Selection(NamedTuple):
    """The `patches`, the `gain`, and the `estimate` of the other weights, which has paid for both.

    With patches, the last weight is the share of their power by which their fields err. At a share of 1, `error` has
    the variances of the currents, by source and orientation, that stand for that.
    """

    patches: list[Patch]
    estimate: Estimate
    gain: ModalityGain
    error: np.ndarray


def search(
    modes: Modes,
    noises: Sequence[Component],
    sources: Sequence[Component],
    dictionary: Dictionary,
    gain: ModalityGain,
    *,
    hyperprior: Hyperprior,
    whitened: Whitened | None,
    error: float,
    held: int,
    most: int,
) -> Selection:
    """Explain `modes` by `noises`, `sources` and at most `most` patches, whose fields err by about the share `error`.

    Beside patches, the last `held` of the `sources` stay faint. The very last is the background, which is
    free in the alternative without patches. The evidence follows from
    p(Y) = p(Y | patches) p(patches) / p(patches | Y), with the last factor taken patch by patch.
    """
    learn = partial(estimate_modes, modes, noises, tol=_TOLERANCE)
    diffuse, diffuse_gain = learn(sources, gain, hyperprior=hyperprior, start=_first_guess(modes, noises, sources))
    found, gain, weights = diffuse, diffuse_gain, diffuse.weights.copy()
    noise = np.trace(diffuse.covariance)
    # The noise's own power wavers by this much, so no weaker signal shows.
    signal = max(modes.power - noise, noise * np.sqrt(2 / modes.data.size / modes.count))
    # A free background would hide every patch, and a free far field those that are deep or bilateral.
    mean, variance = np.array(hyperprior.mean), np.r_[hyperprior.variance, _LEARNED]
    for at, each in enumerate(sources[-held:], len(weights) - held):
        weights[at] = _FAINT * error * signal / np.trace(gain.around(each.dense()))
        mean[at], variance[at] = np.log(weights[at] * each.trace() / modes.power), _HELD
    sample = gain.before(np.eye(len(modes.data))) @ dictionary.leading[:: 1 + len(dictionary.leading) // 200].T
    typical, share = signal * modes.n_samples / 2 / np.median(np.sum(sample**2, axis=0)), error
    picks: list[Pick] = []
    for _ in range(_ROUNDS):
        steady = sum(weight * each.dense() for weight, each in zip(weights[len(noises) :], sources, strict=True))
        picker = Picker(modes, dictionary, Rest(found.covariance, np.asarray(steady), gain, share), typical)
        picks, ended = picker.grow(picker.settle(picks, picks, everywhere=True), most)
        picks = picker.settle(picks, picks, everywhere=found is not diffuse)
        errors = Dense(picker.errors(picks))
        belief = Hyperprior(np.r_[mean, np.log(error * errors.trace() / modes.power)], variance)
        known, start = picker.fields(picks), np.r_[weights, share]
        found, gain = learn([*sources, errors], gain, hyperprior=belief, known=known, start=start)
        weights, share = found.weights[:-1], found.weights[-1]
    vacant = dictionary.hinted.sum() + np.log1p(dictionary.expected.sum(axis=1)).sum()
    # With k patches, the chance that there is no other is 2 to the -(k + 1), of which each has paid one factor.
    found = found.charged(sum(pick.cost for pick in picks) + np.log(2) + vacant)
    variances = np.zeros(dictionary.cortex.gain[..., 0].size)
    if (diffuse := diffuse.charged(_DIFFUSE_COST)).free_energy > found.free_energy:
        return Selection([], replace(diffuse, converged=diffuse.converged and ended), diffuse_gain, variances)
    for pick in picks:
        _, rows, own = dictionary.error(pick.centre)
        variances[rows] += pick.power * own
    return Selection(
        _patches(picker, picks, whitened), replace(found, converged=found.converged and ended), gain, variances
    )


def _first_guess(modes: Modes, noises: Sequence[Component], sources: Sequence[Component]) -> np.ndarray:
    """Weights that share the data's median power among the noises, and give the rest to the background."""
    noise = np.median(np.mean(modes.data**2, axis=1)) * len(modes.data) / modes.count
    signal = max(modes.power - noise, _MINOR * noise)
    powers = np.r_[noise, np.full(len(noises) - 1, _MINOR * noise), np.full(len(sources) - 1, _MINOR * signal), signal]
    return powers / [each.trace() for each in (*noises, *sources)]


def _patches(picker: Picker, picks: list[Pick], whitened: Whitened | None) -> list[Patch]:
    """A patch is nothing, ongoing activity or response. The last has even odds along any one spatial mode."""
    dictionary, modes, (noise, _, gain, _) = picker.dictionary, picker.modes, picker.rest
    size, odds = len(noise), np.array([pick.odds for pick in picks])
    centres = [pick.numbers % dictionary.size for pick in picks]
    hinted, expected = (
        np.array([pick.chances @ (rates[at] / dictionary.chances[at]) for pick, at in zip(picks, centres, strict=True)])
        for rates in (dictionary.hinted, dictionary.expected.sum(axis=0))
    )
    evidence = np.full(len(picks), np.inf)
    if whitened is not None:
        fields = gain.before(np.eye(size)) @ np.transpose([pick.field for pick in picks])
        spread = fields * np.sqrt(modes.n_samples / whitened.data.shape[1])
        # A filter nulls only the stronger patches. Two that are alike would null each other, and both pass for noise.
        covariance = noise.copy()
        for at in np.argsort([-pick.power for pick in picks]):
            evidence[at] = whitened.evidence(np.linalg.solve(covariance, fields[:, at]))
            covariance += np.outer(spread[:, at], spread[:, at])
    own, supported = np.log(np.minimum((1 + hinted) / size, 1)), np.log((1 + hinted + expected) / size)
    claims = expit(-np.logaddexp(np.log1p(expected / (1 + hinted)) - odds, -evidence - own))
    chances = np.maximum(expit(-np.logaddexp(-odds, -evidence - supported)), np.finfo(np.float32).eps)
    # The currents are those given that there is a response at all.
    chances = np.minimum(chances / (1 - np.prod(1 - chances)), 1)
    return [
        Patch(
            chance,
            claim,
            pick.chances,
            pick.scores.energy / modes.n_samples,
            *dictionary.describe(pick.numbers, pick.directions),
        )
        for chance, claim, pick in zip(chances.tolist(), claims.tolist(), picks, strict=True)
    ]
