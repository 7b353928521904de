"""Whiten in time, and keep the temporal modes that hold the response."""

from collections.abc import Sequence

import numpy as np
from scipy import fft
from scipy.ndimage import convolve1d, gaussian_filter1d, median_filter

_REFINEMENTS = 3
# The first guess at the noise is a running median over this many frequencies, so that a rhythm does not mask itself.
_NARROW_BAND = 9
# Beyond its peak, the noise's power per octave is held above this share of the peak. What a filter leaves there is
# leakage from the window's two ends, which whitening would raise into two strong modes.
_STOP_BAND = 0.03
# A frequency borrows this many degrees of freedom from its neighbours, which matters where the signal leaves it few.
_BORROWED = 10
# No frequency is taken to be cleaner than this share of the mean power. Simulations without noise would be.
_CLEANEST = 1e-5
# No frequency's noise is taken to be below this share of its power in the spatial modes that sources barely reach.
# That discounts offsets and artefacts, which look like one strong source but do not fade in those modes.
_WEAK_MODE_SHARE = 0.25
# The strongest mode of pure noise scatters about the Marchenko-Pastur edge by a few percent.
_EDGE_MARGIN = 1.03
# A source's field is at least this many times stronger in the leading spatial modes than in the weaker half. Noise that
# the covariance missed, as when it comes from filtered data and the response does not, is not.
_SOURCE_CONTRAST = 3.0
# A source too faint to make a mode of its own can still be found by its field, in this many further modes.
_FAINT_MODES = 4
# The response's spectrum and envelope are smoothed over this many frequencies and independent time points.
_SPECTRUM_BLUR, _ENVELOPE_BLUR = 1.5, 2.0
# A head model errs in proportion to the signal, so no mode is let rise further than this above one noise dimension.
# Otherwise the error in the strongest mode would hide the sources of the weaker ones.
_CEILING = 2000.0


def temporal_modes(
    spectra: Sequence[np.ndarray], n_times: int, leading: int, count: int | None = None, ceiling: float = _CEILING
) -> np.ndarray:
    """Takes the spectra, side by side, to independent samples of the response; shape (frequencies, temporal modes).

    The data are divided by the noise spectrum, and their singular vectors are kept down to the Marchenko-Pastur edge
    if they look like the fields of sources, at least one. A few more come from the times and frequencies around the
    response. The samples are scaled to carry as much noise as one time point does.

    Parameters
    ----------
    spectra : sequence of ndarray, shape (spatial modes, frequencies)
        Each condition's cosine transform, strongest spatial mode first.
    n_times : int
        The number of time points behind all of them.
    leading : int
        The number of spatial modes that hold most of any source's power.
    count : int, optional
        Keep exactly this many singular vectors instead.
    ceiling : float
        The most power that a mode may have, in units of one noise dimension's.
    """
    data = np.hstack(spectra)
    if count is not None and count > min(data.shape):
        raise ValueError(
            f"{count} temporal modes were asked for, but the window holds {min(data.shape)}; lower n_modes."
        )
    breaks = np.cumsum([spectrum.shape[1] for spectrum in spectra])[:-1]
    noise = _noise_spectrum(data, breaks, leading)
    white = data / np.sqrt(noise)
    _, strengths, courses = np.linalg.svd(white, full_matrices=False)
    courses = courses[: count or _above_noise(strengths, data.shape, _EDGE_MARGIN)]
    if count is None:
        powers = (white @ courses.T) ** 2
        contrast = powers[:leading].mean(axis=0) / powers[len(white) // 2 :].mean(axis=0)
        courses = courses[contrast >= min(_SOURCE_CONTRAST, contrast.max())]
        courses = np.vstack([courses, _faint_courses(white[:leading], breaks, courses)])
    signal = np.maximum(np.sum((white @ courses.T) ** 2, axis=0) - len(white), 0)
    return courses.T * np.sqrt(noise.sum() / n_times / np.outer(noise, 1 + signal / ceiling))


def _above_noise(strengths: np.ndarray, shape: tuple[int, ...], margin: float = 1.0) -> int:
    return max(1, int(np.sum(strengths > margin * np.sqrt(shape).sum())))


def _noise_spectrum(data: np.ndarray, breaks: np.ndarray, leading: int) -> np.ndarray:
    """The power at each frequency that the signal's few spatial patterns leave over.

    Slow brain noise fills the leading spatial modes and fast sensor noise the others. Each frequency is divided by the
    larger of the two, so that neither passes for signal.
    """
    size = len(data)

    def pooled(values: np.ndarray) -> np.ndarray:
        return np.concatenate([convolve1d(part, np.ones(3), mode="constant") for part in np.split(values, breaks)])

    least = np.maximum(_WEAK_MODE_SHARE * np.median(data[size // 2 :] ** 2, axis=0), _CLEANEST * np.mean(data**2))
    totals = np.split(np.mean(data**2, axis=0), breaks)
    start = [median_filter(total, _NARROW_BAND, mode="nearest") for total in totals]
    least = np.maximum(least, np.concatenate([_stop_band_floor(part) for part in start]))
    noise = np.maximum(np.concatenate(start), least)
    for _ in range(_REFINEMENTS):
        patterns, strengths, courses = np.linalg.svd(data / np.sqrt(noise), full_matrices=False)
        signal = min(_above_noise(strengths, data.shape), min(data.shape) // 2)
        residual = noise * ((patterns[:, signal:] * strengths[signal:]) @ courses[signal:]) ** 2
        free_rows, free_columns = (1 - np.sum(part**2, axis=0) for part in (patterns.T[:signal], courses[:signal]))
        noise = least
        for group in np.split(np.arange(size), [2 * leading] if 2 * leading < size - _BORROWED else []):
            left, freedom = residual[group].sum(axis=0), free_rows[group].sum() * free_columns
            nearby = pooled(left) / np.maximum(pooled(freedom), 1)
            noise = np.maximum(noise, (left + _BORROWED * nearby) / (freedom + _BORROWED))
    return noise


def _stop_band_floor(power: np.ndarray) -> np.ndarray:
    orders = 1 + np.arange(len(power))
    return _STOP_BAND * np.maximum.accumulate(power * orders) / orders


def _faint_courses(white: np.ndarray, breaks: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """Orthonormal rows beside those `taken`: the strongest left in `white` where its power exceeds the noise's."""
    outlines = [_outline(part) for part in np.split(white, breaks, axis=1)]

    def weigh(rows: np.ndarray, spectrum: np.ndarray, envelope: np.ndarray) -> np.ndarray:
        return fft.dct(fft.idct(rows, norm="ortho") * envelope, norm="ortho") * spectrum

    def unweigh(rows: np.ndarray, spectrum: np.ndarray, envelope: np.ndarray) -> np.ndarray:
        return weigh(rows * spectrum, np.ones(1), envelope)

    rest = np.split(white - white @ taken.T @ taken, breaks, axis=1)
    weighed = np.hstack([weigh(part, *outline) for part, outline in zip(rest, outlines, strict=True)])
    strongest = np.linalg.svd(weighed, full_matrices=False)[2][: min(_FAINT_MODES, white.shape[1] - len(taken))]
    parts = zip(np.split(strongest, breaks, axis=1), outlines, strict=True)
    courses = np.hstack([unweigh(part, *outline) for part, outline in parts])
    return np.linalg.qr(np.vstack([taken, courses]).T)[0].T[len(taken) :]


def _outline(white: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights over frequency and over time that are large where the response is."""

    def excess(values: np.ndarray, blur: float) -> np.ndarray:
        power = gaussian_filter1d(np.mean(values**2, axis=0), blur)
        power = np.maximum(power - min(1, np.median(power)), 0)
        # The root keeps a weak source in play beside a strong one; the offset keeps every weight alive.
        return np.sqrt(power / max(power.max(), np.finfo(float).tiny)) + 1e-3

    spectrum = excess(white, _SPECTRUM_BLUR)
    envelope = excess(fft.idct(white * np.sqrt(spectrum / spectrum.mean()), norm="ortho"), _ENVELOPE_BLUR)
    return np.sqrt(spectrum), np.sqrt(envelope)
