"""Covariances that differ only in their variances along fixed axes, and how well they predict held-out samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

# Variances are held above this share of their mean, so that too few samples give a low score and not an infinite one.
_LEAST_VARIANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A covariance diagonalised against a `target`: on the columns of `axes` it has `powers`, and the target has 1.

    The powers descend. A target of None is the identity.
    """

    powers: np.ndarray
    axes: np.ndarray
    target: np.ndarray | None

    @classmethod
    def of(cls, covariance: np.ndarray, target: np.ndarray | None = None) -> Spectrum:
        """From two symmetric matrices, the second positive definite."""
        powers, axes = np.linalg.eigh(covariance) if target is None else linalg.eigh(covariance, target)
        return cls(np.maximum(powers[::-1], _LEAST_VARIANCE * powers.mean()), axes[:, ::-1].copy(), target)

    @cached_property
    def log_det_target(self) -> float:
        """What the change of axes adds to a log determinant."""
        return 0.0 if self.target is None else 2 * np.log(np.diag(np.linalg.cholesky(self.target))).sum()

    def covariance(self, variances: np.ndarray) -> np.ndarray:
        """The matrix that has `variances` in place of `powers`."""
        patterns = self.axes if self.target is None else self.target @ self.axes
        return (patterns * variances) @ patterns.T

    def truncated(self, rank: int) -> np.ndarray:
        """The matrix whose powers beyond `rank` are replaced by their mean."""
        floor = np.full(len(self.powers) - rank, self.powers[rank:].mean())
        return self.covariance(np.r_[self.powers[:rank], floor])


@dataclass(frozen=True, eq=False)
class Validation:
    """Each fold's training spectrum, and the powers of its `held` out samples on the same axes.

    `held` has shape (folds, dimensions), and `counts` are the numbers of held-out samples.
    """

    spectra: Sequence[Spectrum]
    held: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, spectra: Sequence[Spectrum], held_out: Sequence[np.ndarray], counts: Sequence[int]) -> Validation:
        """From each fold's training spectrum and held-out covariance."""
        held = [np.sum(each.axes * (other @ each.axes), axis=0) for each, other in zip(spectra, held_out, strict=True)]
        return cls(spectra, np.array(held), np.array(counts))

    @cached_property
    def powers(self) -> np.ndarray:
        """Of the training samples, shape (folds, dimensions)."""
        return np.array([spectrum.powers for spectrum in self.spectra])

    def score(self, variances: np.ndarray) -> np.ndarray:
        """The mean log density of a held-out sample, under `variances` of shape (..., folds, dimensions)."""
        return self._mean_density(np.sum(np.log(variances) + self.held / variances, axis=-1))

    def scores_by_rank(self) -> np.ndarray:
        """The score of `Spectrum.truncated` at every rank from 0 up, by running sums."""

        def from_each_rank_on(values: np.ndarray) -> np.ndarray:
            return np.cumsum(values[:, ::-1], axis=1)[:, ::-1]

        left, terms = np.arange(self.powers.shape[1], 0, -1), np.log(self.powers) + self.held / self.powers
        kept, floors = np.pad(np.cumsum(terms[:, :-1], axis=1), ((0, 0), (1, 0))), from_each_rank_on(self.powers) / left
        return self._mean_density((kept + left * np.log(floors) + from_each_rank_on(self.held) / floors).T)

    def _mean_density(self, deviances: np.ndarray) -> np.ndarray:
        totals = deviances + [each.log_det_target for each in self.spectra] + self.held.shape[1] * np.log(2 * np.pi)
        return -0.5 * totals @ self.counts / self.counts.sum()
