"""The four ways to turn one band's covariances, of shape (subjects, channels, channels), into vectors."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from peb.predict.covariance.gaps import Gaps, find_gaps, log_above
from peb.predict.covariance.matrices import pieces, powers, triangles
from peb.predict.covariance.reference import Reference, channel_gains


@dataclass(frozen=True)
class Upper:
    """The covariances themselves, of channels multiplied by `gains`."""

    gains: np.ndarray

    def __call__(self, matrices: np.ndarray) -> np.ndarray:
        return triangles(matrices * np.outer(self.gains, self.gains))


@dataclass(frozen=True)
class Diagonal:
    """The log power of channels multiplied by `gains`, with the `gaps` that flat channels leave filled."""

    gains: np.ndarray
    gaps: Gaps

    def __call__(self, matrices: np.ndarray) -> np.ndarray:
        return self.gaps.fill(log_above(powers(matrices) * self.gains**2, 0))


@dataclass(frozen=True)
class Tangent:
    """The place in the tangent space at `reference`."""

    reference: Reference

    def __call__(self, matrices: np.ndarray) -> np.ndarray:
        return triangles(self.reference.logarithms(matrices))


@dataclass(frozen=True)
class Filtered:
    """The log power of `filters`, of shape (filters, rank), on the channels that `reference` has whitened."""

    reference: Reference
    filters: np.ndarray

    def __call__(self, matrices: np.ndarray) -> np.ndarray:
        return np.log(np.vecdot(self.filters @ self.reference.whitened(matrices), self.filters))


type Embedding = Upper | Diagonal | Tangent | Filtered


def diagonal(matrices: np.ndarray) -> Diagonal:
    gains = channel_gains(matrices)
    return Diagonal(gains, find_gaps(log_above(powers(matrices) * gains**2, 0)))


def comodulating(matrices: np.ndarray, reference: Reference, targets: np.ndarray, count: int | None) -> Filtered:
    """For each centred column z of `targets`, the `count` filters w with the most extreme w' E[zC] w / w' E[C] w.

    This is SPoC, and for the indicator of a class it is CSP of that class against the rest. Each whitened C is first
    brought to unit trace, so that no loud recording decides.
    """
    weights = np.column_stack([np.ones(len(targets)), targets])
    sums = np.zeros((weights.shape[1], *[len(reference.whitener)] * 2))
    for rows, piece in pieces(matrices):
        whitened = reference.whitened(piece)
        sums += np.tensordot(weights[rows].T / np.linalg.trace(whitened), whitened, 1)
    filters = []
    for weighted in sums[1:]:
        values, vectors = linalg.eigh(weighted, sums[0] / len(matrices))
        filters.append(vectors.T[np.argsort(-np.abs(values))[:count]])
    return Filtered(reference, np.vstack(filters))
