"""The shape of a power spectrum: its 1/f slope, and the alpha peak above that."""

from collections.abc import Iterable

import mne
import numpy as np
from scipy import signal

from peb.features.signals import Piece
from peb.sensors.spectra import Band

# The slope is fitted between these frequencies, in Hz, outside the range in which the alpha peak is sought.
_APERIODIC, _ALPHA = (2.0, 40.0), (7.0, 14.0)
# The fit keeps this factor away from the edges of the recording's pass band, where its filters roll off.
_MARGIN = 1.25
# Welch's segments last this many seconds, or as long as a piece if that is at least the second number.
_SEGMENT, SHORTEST = 2.0, 1.0
# The spectrum is sampled at this step, in Hz.
_STEP = 0.25
# A peak stands at least this factor above the 1/f line. In half a minute of noise, chance seldom gives as much.
_LOWEST_PEAK = 1.5


def frequencies(infos: Iterable[mne.Info]) -> np.ndarray:
    """Those at which the spectra of recordings with these pass bands are described, in Hz."""
    low, high = _APERIODIC
    for info in infos:
        low, high = max(low, _MARGIN * info["highpass"]), min(high, info["lowpass"] / _MARGIN)
    if low >= _ALPHA[0] - 1 or high <= _ALPHA[1] + 1:
        raise ValueError(
            f"The data's filters leave {low:g} to {high:g} Hz intact, too little around the alpha band for a 1/f slope "
            "or a peak; pass data with a wider pass band."
        )
    return np.arange(np.ceil(low / _STEP), np.floor(high / _STEP) + 1) * _STEP


def long_enough(n_times: int, sfreq: float) -> bool:
    """Whether a piece of so many samples resolves the slowest frequencies."""
    return n_times + 1 >= SHORTEST * sfreq


def density(pieces: Iterable[Piece], hertz: np.ndarray) -> np.ndarray:
    """Welch's spectrum at `hertz`, up to a factor; shape (signals, frequencies)."""
    parts = (_welch(piece, hertz) for piece in pieces if long_enough(piece.data.shape[2], piece.sfreq))
    if not np.ndim(total := sum(parts)):
        raise ValueError(f"A 1/f slope or an alpha peak needs {SHORTEST:g} s in one piece; use longer epochs.")
    return np.asarray(total)


def slope(power: np.ndarray, hertz: np.ndarray) -> np.ndarray:
    """Of log power against log frequency, for each row: -1 for 1/f noise, and 0 without a signal."""
    return _line(_logarithm(power), hertz)[0]


def alpha_peak(power: np.ndarray, hertz: np.ndarray) -> float:
    """The frequency of the highest peak above the 1/f line of one spectrum, or NaN if it has none."""
    logs = _logarithm(power[None])
    excess = logs[0] - np.polyval(_line(logs, hertz)[:, 0], np.log(hertz))
    peaks = signal.find_peaks(excess, height=np.log(_LOWEST_PEAK))[0]
    peaks = peaks[_within(hertz[peaks], _ALPHA)]
    return summit(excess, hertz, peaks[excess[peaks].argmax()]) if len(peaks) else np.nan


def summit(values: np.ndarray, grid: np.ndarray, top: int) -> float:
    """Where on an even `grid` the parabola through the maximum at `top` and its neighbours peaks."""
    if top in (0, len(values) - 1):
        return float(grid[top])
    before, at, after = values[top - 1 : top + 2]
    return float(grid[top] + (grid[1] - grid[0]) * (after - before) / (2 * (2 * at - before - after) or np.inf))


def _welch(piece: Piece, hertz: np.ndarray) -> np.ndarray:
    data, sfreq = piece
    length = min(data.shape[2], round(_SEGMENT * sfreq))
    own, power = signal.welch(data, sfreq, nperseg=length, nfft=round(sfreq / _STEP))
    return power[..., np.rint(hertz / own[1]).astype(int)].sum(axis=0) * data.shape[2] / sfreq


def _logarithm(power: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(power, np.finfo(float).tiny))


def _line(logs: np.ndarray, hertz: np.ndarray) -> np.ndarray:
    """Slopes and intercepts, with every octave weighted alike."""
    kept = ~_within(hertz, _ALPHA)
    line = np.polyfit(np.log(hertz[kept]), (logs[:, kept] - logs[:, :1]).T, 1, w=hertz[kept] ** -0.5)
    line[1] += logs[:, 0]
    return line


def _within(hertz: np.ndarray, band: Band) -> np.ndarray:
    return (hertz >= band[0]) & (hertz <= band[1])
