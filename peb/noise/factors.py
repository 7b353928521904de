"""Factor analysis from a covariance matrix, within a subspace of the channels.

The model is R (W W' + Ψ) R', with R the rows that span the subspace, W the loadings and Ψ the channels' own variances.
Given Ψ, the best W of any rank is a truncation of the covariance's spectrum against R Ψ R'. So one decomposition scores
all ranks, and the search for the rank shares its steps with the search for Ψ.
"""

from dataclasses import dataclass

import numpy as np

from peb.noise.folds import Folds, Moments
from peb.noise.spectrum import Spectrum, Validation

# Sampling error costs a covariance about dimensions² / (4 samples) nats of held-out log likelihood. The search ends
# when a step gains less than this share of that.
_GAIN = 0.04
# Factors that fill most of the dimensions make up for a wrong Ψ, and so keep it from being mended. The step is then
# taken at the lowest rank that scores within this many nats for each dimension of the best.
_NEARLY_BEST = 1e-2
# Two to four steps are usual.
_MOST_STEPS = 20
# The first guess inverts the covariance, loaded by this share of its mean variance for each dimension per sample.
_LOADING = 0.01
# No channel's own variance falls below this share of the mean. Maximum likelihood can drive one to zero.
_LEAST_OWN = 1e-6


@dataclass(frozen=True, eq=False)
class Factors:
    """The channels' `own` variances Ψ, and the `spectrum` of the covariance of `moments` against them."""

    moments: Moments
    sensors: np.ndarray
    own: np.ndarray
    spectrum: Spectrum

    @classmethod
    def given(cls, moments: Moments, sensors: np.ndarray, own: np.ndarray) -> Factors:
        """For these `own` variances."""
        own = np.maximum(own, _LEAST_OWN * own.mean())
        root = sensors * np.sqrt(own)
        return cls(moments, sensors, own, Spectrum.of(moments.covariance, root @ root.T))

    @classmethod
    def guessed(cls, moments: Moments, sensors: np.ndarray) -> Factors:
        """For the variance of each channel that the others do not predict."""
        powers = moments.spectrum.powers
        precisions = 1 / (powers + _LOADING * powers.sum() / moments.count)
        return cls.given(moments, sensors, 1 / _by_channel(sensors, moments.spectrum.axes, precisions))

    def improved(self, rank: int) -> Factors:
        """With each channel's own variance scaled by its mean power on the axes beyond `rank`.

        The likelihood is stationary where that is 1. Unlike EM's, this step allows for the part of a channel that the
        factors and the removed directions take up, and so needs few repeats.
        """
        excess = _by_channel(self.sensors, self.spectrum.axes[:, rank:], self.spectrum.powers[rank:])
        return self.given(self.moments, self.sensors, self.own * excess)


def fit_factors(folds: Folds) -> tuple[Spectrum, Validation]:
    """The spectrum of all samples against their channels' own variances, and the same in each fold."""
    fits = [Factors.guessed(part, folds.sensors) for part in folds.training]
    validation = folds.validate([fit.spectrum for fit in fits])
    scores = validation.scores_by_rank()
    for _ in range(_MOST_STEPS):
        slack = _NEARLY_BEST * len(scores) if 2 * scores.argmax() > len(scores) else 0
        rank = int(np.argmax(scores >= scores.max() - slack))
        last, fits = scores[rank], [fit.improved(rank) for fit in fits]
        validation = folds.validate([fit.spectrum for fit in fits])
        scores = validation.scores_by_rank()
        if scores[rank] - last < _GAIN * len(scores) ** 2 / (4 * folds.whole.count):
            break
    own = np.mean([fit.own for fit in fits], axis=0)
    return Factors.given(folds.whole, folds.sensors, own).improved(rank).spectrum, validation


def _by_channel(sensors: np.ndarray, axes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean of `values` over `axes`, weighted by each channel's part in them, or evenly if it has none."""
    weights = (sensors.T @ axes) ** 2
    weights += np.finfo(float).eps * weights.max()
    return weights @ values / weights.sum(axis=1)
