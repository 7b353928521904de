"""Five regularised covariance estimators, each with its held-out log likelihood (Engemann & Gramfort 2015)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from peb.noise.factors import fit_factors
from peb.noise.folds import Folds, Moments
from peb.noise.spectrum import Spectrum, Validation

# The weights of a shrinkage target over that of all samples: ten to a decade, from negligible to overwhelming.
_ODDS = np.logspace(-6, 3, 91)


@dataclass(frozen=True, eq=False)
class Estimate:
    """A covariance from all samples, the mean log density of held-out ones, and the setting that gave both."""

    covariance: np.ndarray
    log_likelihood: float
    shrinkage: float | None = None
    rank: int | None = None


@dataclass(frozen=True, eq=False)
class Estimators:
    """The estimators share their decompositions. Below, S is the empirical covariance and m its mean variance."""

    folds: Folds
    loading: float

    def diagonal_fixed(self) -> Estimate:
        """S + a m I, with a the `loading`."""
        whole, validation = self._against_identity
        final, trials = (p + self.loading * p.mean(axis=-1, keepdims=True) for p in (whole.powers, validation.powers))
        return Estimate(whole.covariance(final), float(validation.score(trials)), shrinkage=self.loading)

    def ledoit_wolf(self) -> Estimate:
        """(1 - a) S + a m I, with the a that would give the least squared error if the samples were independent."""
        whole, validation = self._against_identity
        share, shares = _least_squares_share(self.folds.whole), list(map(_least_squares_share, self.folds.training))
        score = float(validation.score(_shrink(validation.powers, np.array(shares))))
        return Estimate(_shrunk_matrix(whole, share), score, shrinkage=share)

    def shrunk(self) -> Estimate:
        """(1 - a) S + a T, with the a and the diagonal T that predict held-out samples best.

        T is m I, or in proportion to the channels' own variances under factor analysis. Sensor types differ tenfold in
        how much of their variance is their own, so that one multiple of m cannot suit them all. The terms between MEG
        and EEG are then shrunk once more, as far as that helps: with few samples, chance inflates their correlations.
        """
        whole, validation = max(self._against_identity, self._against_own, key=lambda pair: _best_shares(pair[1])[0])
        score, share, shares = _best_shares(validation)
        covariance, within = _shrunk_matrix(whole, share), self.folds.electric[:, None] == self.folds.electric
        if not within.all():
            trials = map(_shrunk_matrix, validation.spectra, shares, strict=False)
            score, between, _ = _best_shares(self.folds.validate([Spectrum.of(each, each * within) for each in trials]))
            covariance = np.where(within, covariance, (1 - between) * covariance)
        return Estimate(covariance, score, shrinkage=share)

    def pca(self) -> Estimate:
        """The leading components of S, and equal variance in all other directions."""
        return _best_truncation(*self._against_identity)

    def factor_analysis(self) -> Estimate:
        """Common factors, and a variance of its own for each channel."""
        return _best_truncation(*self._against_own)

    @cached_property
    def _against_identity(self) -> tuple[Spectrum, Validation]:
        return self.folds.whole.spectrum, self.folds.validate([part.spectrum for part in self.folds.training])

    @cached_property
    def _against_own(self) -> tuple[Spectrum, Validation]:
        return fit_factors(self.folds)


def _best_truncation(whole: Spectrum, validation: Validation) -> Estimate:
    scores = validation.scores_by_rank()
    rank = int(scores.argmax())
    return Estimate(whole.truncated(rank), float(scores[rank]), rank=rank)


def _best_shares(validation: Validation) -> tuple[float, float, np.ndarray]:
    """The best score, and the target's share that gives it: among all samples, and in each fold.

    The target counts as a fixed number of samples, so the whole is shrunk less than a fold, which has fewer.
    """
    shares = _ODDS[:, None] / (_ODDS[:, None] + 1 - validation.counts / validation.counts.sum())
    scores = validation.score(_shrink(validation.powers, shares))
    best = scores.argmax()
    return float(scores[best]), float(_ODDS[best] / (_ODDS[best] + 1)), shares[best]


def _shrunk_matrix(spectrum: Spectrum, share: float) -> np.ndarray:
    return spectrum.covariance(_shrink(spectrum.powers, share))


def _shrink(powers: np.ndarray, shares: float | np.ndarray) -> np.ndarray:
    return powers + np.expand_dims(shares, -1) * (powers.mean(axis=-1, keepdims=True) - powers)


def _least_squares_share(moments: Moments) -> float:
    """The sampling variance of S over its squared distance from m I (Ledoit & Wolf 2004)."""
    powers = moments.spectrum.powers
    variance = max(moments.fourth - np.sum(powers**2), 0) / moments.count
    distance = np.sum((powers - powers.mean()) ** 2)
    return float(variance / distance) if variance < distance else 1.0
