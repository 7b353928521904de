"""The few independent samples that an evoked response holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import fft

from peb.inverse.options import Options
from peb.noise.temporal import temporal_modes
from peb.results.recording import Condition
from peb.sensors.bandwidth import cosine_spectrum

# The leading spatial modes, in which a faint response shows first, hold this share of the sources' power.
_LEADING_POWER = 0.9
# What projection leaves of data that it removed entirely.
_ROUNDING = 1e-13


def response_samples(
    conditions: Sequence[Condition], nave: float, operator: np.ndarray, powers: np.ndarray, options: Options
) -> tuple[np.ndarray, float]:
    """The temporal modes of all conditions, shape (channels, temporal modes), and their per_sample_scale.

    `powers` are an average source's in the spatial modes of `operator`. See `Reduction` for the rest.
    """
    scaled = [np.sqrt(each.nave / nave) * each.data[:, each.window(options.tmin, options.tmax)] for each in conditions]
    reduced = [operator @ data for data in scaled]
    spectra, bands = zip(
        *(band_spectrum(*each, options) for each in zip(reduced, conditions, strict=True)), strict=True
    )
    largest = np.abs(operator).max(axis=0) @ np.abs(np.hstack(scaled)).max(axis=1)
    if max(np.abs(spectrum).max() for spectrum in spectra) <= _ROUNDING * largest:
        raise ValueError("The referenced data are all zeros in the window; check them, and tmin, tmax and the band.")
    data = np.hstack(reduced)
    modes = shared_modes(spectra, data.shape[1], powers, count=options.n_modes[1])
    recorded = [
        fft.dct(values, norm="ortho")[:, np.round(2 * frequencies * values.shape[1] / each.sfreq).astype(int)]
        for values, frequencies, each in zip(scaled, bands, conditions, strict=True)
    ]
    return np.hstack(recorded) @ modes, _per_sample_scale(data, np.hstack(spectra) @ modes)


def shared_modes(spectra: Sequence[np.ndarray], n_times: int, powers: np.ndarray, **settings: Any) -> np.ndarray:
    """The `temporal_modes` of the `spectra`, given an average source's `powers` in the spatial modes."""
    leading = 1 + int(np.sum(np.cumsum(powers) < _LEADING_POWER * powers.sum()))
    return temporal_modes(spectra, n_times, leading, **settings)


def band_spectrum(data: np.ndarray, condition: Condition, options: Options) -> tuple[np.ndarray, np.ndarray]:
    """The cosine transform of `data` (channels, times) of `condition`, in the fitted band, and its frequencies."""
    coefficients, frequencies = cosine_spectrum(data, condition.sfreq, condition.lowpass)
    low, high = options.fmin or 0.0, np.inf if options.fmax is None else options.fmax
    spacing = condition.sfreq / (2 * data.shape[1])
    inside = (frequencies > low - spacing / 2) & (frequencies < high + spacing / 2)
    if not inside.any():
        raise ValueError(
            f"The band {low:g} to {high:g} Hz is empty: the window holds 0 to {frequencies[-1]:.3g} Hz; lower fmin."
        )
    return coefficients[:, inside], frequencies[inside]


def _per_sample_scale(data: np.ndarray, samples: np.ndarray) -> float:
    powers = np.sum((np.linalg.qr(samples)[0].T @ data) ** 2, axis=0)
    # Weighting each time point by its own power finds the response however long the quiet around it.
    return float(np.average(powers, weights=powers) * samples.shape[1] / np.sum(samples**2))
