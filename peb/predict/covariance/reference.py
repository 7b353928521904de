"""The typical covariance of a cohort on its common subspace, and each subject's departure from it."""

from copy import replace
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import lapack

from peb.predict.covariance.channels import flat_channels, interpolated_channels, without
from peb.predict.covariance.gaps import Gaps, find_gaps, log_above
from peb.predict.covariance.matrices import SLACK, pieces, powers

# So many matrices fix the rank and the reference, whose own variance is then 1% of theirs.
_PANEL = 100
# Eigenvalues of a correlation matrix below these can be rounding error in double and in single precision.
_DOUBLE, _SINGLE = 1e-15, 1e-6
# Where true eigenvalues come near single precision, an empty direction is this share of the usual weakest.
_BELOW_WEAKEST = 1e-5


@dataclass(frozen=True)
class Reference:
    """`whitener`, of shape (rank, channels), takes the typical covariance to the identity.

    A filter whose output has less than `tolerance` of the power that independent channels would give sees nothing.
    """

    whitener: np.ndarray
    tolerance: float
    gaps: Gaps = field(default_factory=Gaps)

    def __repr__(self) -> str:
        return "<Reference of rank {} on {} channels>".format(*self.whitener.shape)

    def measure(self, matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log eigenvalues of whitened `matrices`, NaN for an empty direction, and their eigenvectors."""
        power, whitened = np.abs(powers(matrices)), self.whitener @ matrices @ self.whitener.T
        # Rounding error scales with the whole, even where a flat channel then takes most of that away.
        rounding = _DOUBLE * np.abs(np.linalg.trace(whitened))[:, None]
        flat = flat_channels(self.whitener, power)
        for row in np.flatnonzero(flat.any(axis=1)):
            whitened[row] = without(self.whitener, flat[row], whitened[row])
        logs, axes = self._decompose(whitened, power, rounding)
        empty = np.isnan(logs).sum(axis=1)
        for row in np.flatnonzero((empty > flat.sum(axis=1)) & (empty < len(self.whitener))):
            if (suspects := interpolated_channels(self.whitener, logs[row], axes[row])).size:
                mended = without(self.whitener, np.r_[suspects, np.flatnonzero(flat[row])], whitened[row])
                new_logs, new_axes = self._decompose(mended, power[row], rounding[row])
                # Forgetting an interpolated channel costs no rank, and brings the subject nearer to the others.
                if np.isnan(new_logs).sum() == empty[row] and np.nanvar(new_logs) < np.nanvar(logs[row]):
                    logs[row], axes[row] = new_logs, new_axes
        return logs, axes

    def _decompose(
        self, whitened: np.ndarray, power: np.ndarray, rounding: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        values, axes = np.linalg.eigh(whitened)
        independent = np.vecmat(power, (self.whitener.T @ axes) ** 2)
        _refuse_negative(values, SLACK * independent + rounding)
        return log_above(values, np.maximum(self.tolerance * independent, rounding)), axes

    def spectra(self, matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `measure`, with the gaps filled."""
        logs, axes = self.measure(matrices)
        return self.gaps.fill(logs), axes

    def whitened(self, matrices: np.ndarray) -> np.ndarray:
        """W C W' with the gaps filled. A Cholesky factor shows that there are none far sooner than eigenvalues do."""
        power, whitened = np.abs(powers(matrices)), self.whitener @ matrices @ self.whitener.T
        size, trace = len(self.whitener), np.linalg.trace(whitened)
        # A median is at most twice the mean, and no filter passes more than all together.
        gap = np.maximum(2 * np.exp(self.gaps.floor) / size, _DOUBLE) * trace
        least = np.maximum(gap, self.tolerance * power @ np.sum(self.whitener**2, axis=0))
        failed = [lapack.dpotrf(each)[1] for each in whitened - least[:, None, None] * np.eye(size)]
        doubtful = np.logical_or(failed, flat_channels(self.whitener, power).any(axis=1))
        if doubtful.any():
            logs, axes = self.spectra(matrices[doubtful])
            whitened[doubtful] = compose(np.exp(logs), axes)
        return whitened

    def logarithms(self, matrices: np.ndarray) -> np.ndarray:
        """log(W C W') for the whitener W and each C of `matrices`: its place in the tangent space."""
        return compose(*self.spectra(matrices))

    def moved_to(self, matrices: np.ndarray) -> Reference:
        """The reference at the mean of `matrices` in this tangent space, with its axes carried along unturned."""
        total = np.zeros((len(self.whitener),) * 2)
        for _, piece in pieces(matrices):
            total += self.logarithms(piece).sum(axis=0)
        logs, axes = np.linalg.eigh(total / len(matrices))
        return replace(self, whitener=compose(np.exp(-logs / 2), axes) @ self.whitener)


def compose(values: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The symmetric matrices with these eigenvalues and eigenvectors."""
    return (axes * values[..., None, :]) @ axes.mT


def channel_gains(matrices: np.ndarray) -> np.ndarray:
    """One over each channel's typical amplitude, which takes away its unit; 0 for a channel that is always flat."""
    power = np.ma.masked_less_equal(powers(matrices).astype(float), 0)
    return np.ma.filled(np.ma.median(power, axis=0) ** -0.5, 0)


def find_reference(matrices: np.ndarray, rank: int | None = None) -> Reference:
    """The reference of `matrices`, of shape (subjects, channels, channels), on their common subspace.

    It is one step from the arithmetic towards the geometric mean. For matrices A D A' with diagonal D that step
    arrives, and log power is exactly linear in the tangent space.
    """
    gains = channel_gains(matrices)
    strengths = powers(matrices) @ gains**2 / len(gains)
    # Evenly spread by strength, the panel does not depend on the order of the subjects.
    chosen = np.argsort(strengths)[np.linspace(0, len(matrices) - 1, min(_PANEL, len(matrices))).round().astype(int)]
    panel = matrices[chosen].astype(float)
    whitener, tolerance = _first_whitener(panel * np.outer(gains, gains) / strengths[chosen, None, None], rank)
    centre = Reference(whitener * gains, tolerance).moved_to(panel)
    return replace(centre, gaps=find_gaps(np.vstack([centre.measure(piece)[0] for _, piece in pieces(panel)])))


def _first_whitener(scaled: np.ndarray, rank: int | None) -> tuple[np.ndarray, float]:
    """The whitener of the mean of `scaled`, whose eigenvalues average 1, and the level of an empty direction."""
    values = np.linalg.eigvalsh(scaled)
    _refuse_negative(values, SLACK * values[:, -1:])
    # Rounding error has both signs, so the negative eigenvalues tell its size whatever the data have been through.
    rounding = np.clip(-10 * values[:, 0].min(), _DOUBLE * values.shape[1], SLACK)
    usual = int(np.median(np.sum(values > rounding, axis=1)))
    tolerance = max(rounding, min(_SINGLE, _BELOW_WEAKEST * np.median(values[:, -usual])))
    strengths, axes = np.linalg.eigh(scaled.mean(axis=0))
    most = np.sum(strengths > rounding)
    if rank is None:
        rank = min(most, usual if usual >= most else max(usual, _shared_directions(scaled, rounding)))
    elif rank > most:
        raise ValueError(f"rank is {rank}; expected at most {most}, the rank of the mean covariance, or None.")
    return (axes[:, -rank:] / np.sqrt(strengths[-rank:])).T, float(tolerance)


def _shared_directions(scaled: np.ndarray, rounding: float) -> int:
    """How many directions most subjects have. It exceeds their ranks where each lacks a few of their own."""
    values, axes = np.linalg.eigh(scaled)
    return int(np.sum(np.linalg.eigvalsh(compose(values > rounding, axes).mean(axis=0)) > 0.5))


def _refuse_negative(values: np.ndarray, slack: np.ndarray) -> None:
    if (values < -slack).any():
        raise ValueError("A matrix has a negative eigenvalue; expected covariances, each from one set of samples.")
