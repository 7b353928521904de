"""The typical covariance of a cohort on its common subspace, and each person's departure from it."""

from dataclasses import dataclass, replace

import numpy as np

from peb.predict.covariance.matrices import SLACK, pieces, powers

# So many matrices fix the rank and the reference, whose error then adds about 1% to their spread.
_PANEL = 100
# The common rank is reached by all but this share of people, so that one poor recording does not set it.
_LOW_RANK_SHARE = 0.1
# Eigenvalues of a correlation matrix below these are rounding error in double and in single precision.
_DOUBLE, _SINGLE = 1e-14, 1e-6
# A direction with this many times less power than expected is empty.
_GAP = 1e3


def channel_gains(matrices: np.ndarray) -> np.ndarray:
    """One over each channel's typical amplitude, which takes away its unit; 0 for a channel that is always flat."""
    power = np.ma.masked_less_equal(powers(matrices).astype(float), 0)
    return np.ma.filled(np.ma.median(power, axis=0) ** -0.5, 0)


@dataclass(frozen=True)
class Reference:
    """`whitener`, of shape (rank, channels), takes the typical covariance to the identity.

    A filter whose output has less than `tolerance` of the power that independent channels would give sees nothing.
    """

    whitener: np.ndarray
    tolerance: float

    def __repr__(self) -> str:
        return "<Reference of rank {} on {} channels>".format(*self.whitener.shape)

    def spectra(self, matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log eigenvalues and the eigenvectors of whitened `matrices`.

        An empty direction was not measured, so it gets the mean of the person's other log eigenvalues.
        """
        values, axes = np.linalg.eigh(self.whitener @ matrices @ self.whitener.T)
        independent = np.vecmat(np.abs(powers(matrices)), (self.whitener.T @ axes) ** 2)
        if (values < -SLACK * independent - _SINGLE * values[:, -1:]).any():
            raise ValueError("A matrix has a negative eigenvalue; expected covariances, each from one set of samples.")
        seen = values > np.maximum(self.tolerance * independent, _DOUBLE * values[:, -1:])
        logs = np.log(np.where(seen, values, 1))
        level = logs.sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
        return np.where(seen, logs, level[:, None]), axes

    def logarithms(self, matrices: np.ndarray) -> np.ndarray:
        """log(W C W') for the whitener W and each C of `matrices`: its place in the tangent space."""
        return compose(*self.spectra(matrices))


def compose(values: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The symmetric matrices with these eigenvalues and eigenvectors."""
    return (axes * values[..., None, :]) @ axes.mT


def find_reference(matrices: np.ndarray, rank: int | None = None) -> Reference:
    """The reference of `matrices`, of shape (people, channels, channels), on their `rank` strongest directions.

    It is one step from the arithmetic towards the geometric mean. For matrices A D A' with diagonal D, that step
    arrives, and log power is exactly linear in the tangent space.
    """
    gains = channel_gains(matrices)
    strengths = powers(matrices) @ gains**2
    chosen = np.argsort(strengths)[np.linspace(0, len(matrices) - 1, min(_PANEL, len(matrices))).round().astype(int)]
    panel = matrices[chosen].astype(float)
    scaled = panel * np.outer(gains, gains) * (len(gains) / strengths[chosen, None, None])
    common, tolerance = _common_rank(np.linalg.eigvalsh(scaled))
    values, axes = np.linalg.eigh(scaled.mean(axis=0))
    if rank is not None and not 1 <= rank <= (most := np.sum(values > tolerance)):
        raise ValueError(f"rank is {rank}; expected 1 to {most}, the rank of the mean covariance, or None.")
    rank = rank or common
    start = Reference((axes[:, -rank:] / np.sqrt(values[-rank:])).T * gains, tolerance)
    step = np.sum([start.logarithms(piece).sum(axis=0) for _, piece in pieces(panel)], axis=0) / len(panel)
    logs, turn = np.linalg.eigh(step)
    whitener = compose(np.exp(-logs / 2), turn) @ start.whitener
    return replace(start, whitener=whitener)


def _common_rank(values: np.ndarray) -> tuple[int, float]:
    """From each person's ascending eigenvalues, of mean 1: the common rank, and the level of an empty direction."""
    # Rounding error has both signs, so the negative eigenvalues tell its size whatever the data have been through.
    rounding = np.clip(-10 * values[:, 0].min(), _DOUBLE * values.shape[1], SLACK)
    rank = int(np.quantile(np.sum(values > rounding, axis=1), _LOW_RANK_SHARE, method="lower"))
    return rank, float(max(rounding, min(_SINGLE, np.median(values[:, -rank]) / _GAP**1.5)))
