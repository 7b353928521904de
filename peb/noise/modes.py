"""The temporal modes of a response whose noise is white, and how much signal to expect in each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft, linalg
from scipy.ndimage import gaussian_filter1d

# The degrees of freedom of a temporal mode's own noise level.
MODE_DOF = 30.0
# The strong modes of a condition are made of at least this many frequencies, where it has them.
_FEWEST_FREQUENCIES = 20
# Fainter sources are expected within this many frequencies and independent time points of the strong ones.
_BLUR = 2.0
# They are looked for in at most so many modes, made of at most so many frequencies.
_MOST_FAINT, _MOST_FREQUENCIES = 10, 200


class TemporalModes(NamedTuple):
    """Orthonormal `courses` of shape (frequencies, modes), the `signals` in them, and the nats that they `cost`."""

    courses: np.ndarray
    signals: np.ndarray
    cost: float


def temporal_modes(white: Sequence[np.ndarray], count: int | None = None) -> TemporalModes:
    """For each condition's `white` cosine coefficients, of shape (spatial modes, frequencies), side by side.

    The singular vectors above the Marchenko-Pastur edge are kept, or the first, or exactly `count`. For a spike of
    power θ in an m by T matrix, σ² = (θ + m)(θ + T) / θ, and below θ = √(mT) it is lost in the noise. Such faint
    sources are looked for in smooth modes around the times and frequencies of the strong ones.
    """
    data = np.hstack(white)
    if count is not None and count > min(data.shape):
        raise ValueError(
            f"{count} temporal modes were asked for, but the window holds {min(data.shape)}; lower n_modes."
        )
    breaks = np.cumsum([each.shape[1] for each in white])[:-1]
    courses, signals, edge = _spikes(data, count)
    if count is None:
        # Over many frequencies, any error in the noise covariance makes modes of its own, which fill the whole band.
        used = np.concatenate([_band(_blurred(part * signals)) for part in np.split(courses, breaks)])
        if not used.all():
            within, signals, edge = _spikes(data[:, used], None)
            courses = np.zeros((len(used), len(signals)))
            courses[used] = within
    # Each free direction of a mode is known to one part in the root of its signal.
    cost = float((len(courses) - len(signals)) * np.log1p(signals / len(courses)).sum() / 2)
    if count is None:
        faint, shares = _around(courses, breaks)
        kept = edge * shares > 1
        courses, signals = np.c_[courses, faint[:, kept]], np.r_[signals, edge * shares[kept]]
    return TemporalModes(courses, signals, cost)


def _spikes(data: np.ndarray, count: int | None) -> tuple[np.ndarray, np.ndarray, float]:
    """The singular vectors that are kept, their θ, and the θ at the edge."""
    _, strengths, courses = np.linalg.svd(data, full_matrices=False)
    edge, excess = np.sqrt(data.size), strengths**2 - sum(data.shape)
    excess = np.maximum(excess[: count or max(np.sum(excess > 2 * edge), 1)], 2 * edge)
    return courses[: len(excess)].T, (excess + np.sqrt(np.maximum(excess**2 - 4 * edge**2, 0))) / 2, edge


def _blurred(courses: np.ndarray) -> np.ndarray:
    return gaussian_filter1d(np.sum(courses**2, axis=1), _BLUR)


def _band(power: np.ndarray) -> np.ndarray:
    """A mask of the frequencies with the most `power`, and of any others with twice the median.

    Where the power is only noise, that leaves the lowest ones: a priori a response falls off as 1 / f².
    """
    expected = power / (1 + np.arange(len(power))) ** 2
    return (expected >= np.sort(expected)[-_FEWEST_FREQUENCIES:][0]) | (power > 2 * np.median(power))


def _around(courses: np.ndarray, breaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvectors beside `courses` of noise with their blurred spectrum and envelope, and their shares."""
    roots = []
    for part in np.split(courses, breaks):
        spectrum, envelope = _blurred(part), _blurred(fft.idct(part, axis=0, norm="ortho"))
        chosen = np.argsort(-spectrum)[:_MOST_FREQUENCIES]
        waves = np.zeros((len(part), len(chosen)))
        waves[chosen, np.arange(len(chosen))] = 1
        timed = fft.idct(waves, axis=0, norm="ortho") * np.sqrt(envelope)[:, None]
        powers, axes = np.linalg.eigh(timed.T @ timed * np.outer(*[np.sqrt(spectrum[chosen])] * 2))
        roots.append(waves @ (axes * np.sqrt(powers.clip(0)))[:, -_MOST_FAINT - courses.shape[1] :])
    root = linalg.block_diag(*roots)
    faint, strengths, _ = np.linalg.svd(root - courses @ (courses.T @ root), full_matrices=False)
    count = min(_MOST_FAINT, len(courses) - courses.shape[1])
    return faint[:, :count], (strengths[:count] / strengths[0].clip(np.finfo(float).tiny)) ** 2
