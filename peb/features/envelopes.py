"""The envelopes of band-limited signals: how much they vary, and how much they vary together."""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy import fft

from peb.features.signals import Piece
from peb.sensors import spectra
from peb.sensors.spectra import Band

# The fewest samples of an envelope whose spread and correlation are defined by more than their number.
_FEWEST = 3
# A spread below this share of a signal's size is rounding error, also that of a filter in single precision.
_ROUNDING = 1e-5


def analytic(pieces: Iterable[Piece], bands: Mapping[str, Band]) -> dict[str, np.ndarray]:
    """By band, the analytic signals of all pieces end to end, shape (signals, samples).

    They are shifted down to 0 Hz, which changes no envelope and no phase difference, and sampled at twice the width
    of the band. The first and last sample of each piece are left out: there the cosines have no quadrature part.
    """
    parts: dict[str, list[np.ndarray]] = {name: [] for name in bands}
    for data, sfreq in pieces:
        spectrum = spectra.spectrum(data, sfreq)
        for name, band in bands.items():
            inside = spectrum.within(band)
            if (size := inside.shape[2]) > 2:
                centred = inside * np.exp(0.5j * np.pi * np.arange(size) / size) * np.sqrt(2 / data.shape[2])
                parts[name] += list(fft.ifft(centred, 2 * size, norm="forward")[..., 1 : size - 1].copy())
    for name, signals in parts.items():
        if sum(each.shape[1] for each in signals) < _FEWEST:
            needed = (_FEWEST + 2) / (2 * (bands[name][1] - bands[name][0]))
            raise ValueError(
                f"An envelope in band {name!r} needs {needed:.2g} s of data; widen the band or the window."
            )
    return {name: np.hstack(parts.pop(name)) for name in bands}


def variability(signals: np.ndarray) -> np.ndarray:
    """The standard deviation of each envelope over its mean: 0.52 for Gaussian noise, and 0 without a signal."""
    envelopes = np.abs(signals)
    return _ratio(envelopes.std(axis=1), envelopes.mean(axis=1))


def correlation(signals: np.ndarray, orthogonalize: bool) -> np.ndarray:
    """The correlations of the envelopes, shape (signals, signals); 0 where one does not vary.

    With `orthogonalize`, one signal of a pair first loses, sample by sample, the part that is in phase with the other,
    and the two orders are averaged (Hipp et al. 2012).
    """
    envelopes = np.abs(signals)
    sizes = np.linalg.norm(envelopes, axis=1)
    scores = _scores(envelopes, sizes)
    if not orthogonalize:
        return scores @ scores.T
    real, imaginary = signals.real.copy(), signals.imag.copy()
    phases = zip(_ratio(real, envelopes), _ratio(imaginary, envelopes), scores, strict=True)
    ordered = np.array([_scores(np.abs(imaginary * cos - real * sin), sizes) @ seed for cos, sin, seed in phases])
    return (ordered + ordered.T) / 2


def _scores(envelopes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    centred = envelopes - envelopes.mean(axis=1, keepdims=True)
    spreads = np.sqrt(np.vecdot(centred, centred))
    centred *= _ratio(spreads > _ROUNDING * sizes, spreads)[:, None]
    return centred


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.inf)
