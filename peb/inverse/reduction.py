"""Reduce the data to a few independent samples of a few spatial modes, before any model is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass

import mne
import numpy as np
from mne.utils import logger
from scipy import linalg

from peb.forward.bandwidth import cosine_spectrum
from peb.forward.channels import Channels, common_channels
from peb.forward.gain import gain_scatter
from peb.inverse.options import Options
from peb.inverse.recording import Condition, remove_baseline
from peb.noise.spatial import Whitening, whiten
from peb.noise.temporal import temporal_modes

# Sources put less than this share of their strongest spatial mode's power into the modes that are dropped.
_WEAKEST_MODE = 1e-4
# Where the sources are too few to fill this many modes, those beyond theirs are what measures the noise.
_FEWEST_MODES = 20
# The leading spatial modes, in which a faint response shows first, hold this share of the sources' power.
_LEADING_POWER = 0.9
# What projection leaves of data that it removed entirely.
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Reduction:
    """The data as every model sees them.

    Attributes
    ----------
    operator : ndarray, shape (spatial modes, channels)
        Projects, whitens for an average of `nave` trials, and keeps the modes that sources reach.
    samples : ndarray, shape (spatial modes, temporal modes)
    unit : float
        A current, in A m, that puts a power of 1 into the spatial modes from an average source.
    dilution : float
        The power of a time point within the response over that of a temporal mode, which gathers many of them.
    """

    channels: Channels
    conditions: tuple[Condition, ...]
    infos: tuple[mne.Info, ...]
    whitening: Whitening
    operator: np.ndarray
    samples: np.ndarray
    nave: float
    unit: float
    dilution: float

    @property
    def fingerprint(self) -> np.ndarray:
        """Numbers that agree, to rounding, between two reductions only if free energies on them compare.

        A hash would not survive a change of machine. These depend on the data, the whitener and the modes, but not on
        the signs that an eigensolver gave the modes.
        """
        patterns = self.operator.T @ self.samples
        scales = np.sqrt(np.diag(self.whitening.covariance))
        probes = np.cos(np.outer(np.arange(1, 5), np.arange(len(scales)) ** 2)) * scales
        size = [*self.samples.shape, *self.operator.shape, np.sum(self.samples**2), np.mean(scales)]
        return np.r_[size, np.sum((probes @ patterns) ** 2, axis=1), np.sum((self.operator @ probes.T) ** 2, axis=0)]


def reduce_data(
    evokeds: dict[str, mne.Evoked],
    forwards: Sequence[mne.Forward],
    noise_cov: mne.Covariance | None,
    options: Options,
) -> Reduction:
    """One reduction for all of `forwards`, on the channels that they share with the data and the covariance."""
    channels = common_channels(list(evokeds.values()), forwards, [] if noise_cov is None else [noise_cov])
    conditions = tuple(_condition(name, evoked, channels, options) for name, evoked in evokeds.items())
    windows = [condition.window(options.tmin, options.tmax) for condition in conditions]
    nave = float(np.mean([condition.nave for condition in conditions]))
    recordings = [
        (np.sqrt(condition.nave / nave) * condition.data, evoked.info)
        for condition, evoked in zip(conditions, evokeds.values(), strict=True)
    ]
    whitening = whiten(channels, recordings, noise_cov, nave, options.ranks(channels))
    operator, powers = _spatial_modes(whitening.whitener, forwards, channels, options.n_modes[0])
    reduced = [operator @ data[:, window] for (data, _), window in zip(recordings, windows, strict=True)]
    spectra = [
        band_spectrum(data, evoked.info, options) for data, evoked in zip(reduced, evokeds.values(), strict=True)
    ]
    recorded = np.abs(operator).max(axis=0) @ np.max([np.abs(data).max(axis=1) for data, _ in recordings], axis=0)
    if max(np.abs(spectrum).max() for spectrum in spectra) <= _ROUNDING * recorded:
        raise ValueError("The referenced data are all zeros in the window; check them, and tmin, tmax and the band.")
    view, seen = _discounting(whitening, operator, powers)
    leading = 1 + int(np.sum(np.cumsum(seen) < _LEADING_POWER * seen.sum()))
    modes = temporal_modes(
        [view @ each for each in spectra], int(sum(map(np.sum, windows))), leading, options.n_modes[1]
    )
    samples = np.hstack(spectra) @ modes
    logger.info(f"peb: fitting {samples.shape[0]} spatial and {samples.shape[1]} temporal modes")
    unit, dilution = float(powers.sum() ** -0.5), _dilution(view @ np.hstack(reduced), view @ samples)
    return Reduction(
        channels, conditions, tuple(info for _, info in recordings), whitening, operator, samples, nave, unit, dilution
    )


def _discounting(whitening: Whitening, operator: np.ndarray, powers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The spatial modes whitened and turned again for a faulty modality, and the sources' `powers` in those.

    Otherwise its noise would choose the temporal modes, before ReML had the chance to discount it.
    """
    same, excesses = np.eye(len(operator)), whitening.excesses
    if not excesses:
        return same, powers
    noise = same + sum(excess * whitening.block(name, operator) for name, excess in excesses.items())
    seen, axes = linalg.eigh(np.diag(powers), noise)
    return axes.T[::-1], seen[::-1]


def _dilution(data: np.ndarray, samples: np.ndarray) -> float:
    powers = np.sum((np.linalg.qr(samples)[0].T @ data) ** 2, axis=0)
    # Weighting each time point by its own power finds the response however long the quiet around it.
    return float(np.average(powers, weights=powers) * samples.shape[1] / np.sum(samples**2))


def _condition(name: str, evoked: mne.Evoked, channels: Channels, options: Options) -> Condition:
    if np.iscomplexobj(evoked.data):
        raise ValueError(f"Condition {name!r} holds complex numbers; pass the real signal, before apply_hilbert.")
    data = channels.take(evoked.data, evoked.ch_names, f"condition {name!r}").astype(float)
    data = remove_baseline(data, evoked, options.baseline)
    return Condition(name, data, float(evoked.times[0]), float(evoked.info["sfreq"]), float(evoked.nave))


def _spatial_modes(
    whitener: np.ndarray, forwards: Sequence[mne.Forward], channels: Channels, count: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The whitener turned to the modes that sources reach, strongest first, and an average source's power in each."""
    scatter = sum(gain_scatter(forward, channels, whitener) for forward in forwards) / len(forwards)
    powers, axes = np.linalg.eigh(scatter)
    if count is not None and count > len(powers):
        raise ValueError(f"{count} spatial modes were asked for, but the data have rank {len(powers)}; lower n_modes.")
    count = count or max(int(np.sum(powers > _WEAKEST_MODE * powers[-1])), min(len(powers), _FEWEST_MODES))
    return axes[:, : -count - 1 : -1].T @ whitener, powers[: -count - 1 : -1]


def band_spectrum(data: np.ndarray, info: mne.Info, options: Options) -> np.ndarray:
    """The cosine transform of `data` (channels, times) within the band that the priors are fitted to."""
    coefficients, frequencies = cosine_spectrum(data, info)
    low, high = options.fmin or 0.0, np.inf if options.fmax is None else options.fmax
    spacing = info["sfreq"] / (2 * data.shape[1])
    inside = (frequencies > low - spacing / 2) & (frequencies < high + spacing / 2)
    if not inside.any():
        raise ValueError(
            f"The band {low:g} to {high:g} Hz is empty: the window holds 0 to {frequencies[-1]:.3g} Hz; lower fmin."
        )
    return coefficients[:, inside]
