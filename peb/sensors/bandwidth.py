"""How many independent samples a stretch of data holds."""

import numpy as np
from scipy import fft

# Beyond a filter's edge, power per octave falls below this share of its peak. What is left there is leakage.
_STOP_BAND = 1e-3


def cosine_spectrum(data: np.ndarray, sfreq: float, lowpass: float) -> tuple[np.ndarray, np.ndarray]:
    """The orthonormal cosine transform of `data` (channels, times) up to its band edge, and the frequencies in Hz.

    For stationary noise the coefficients are nearly independent, so their number does not grow with oversampling.
    The edge is the header's `lowpass`, or lower where the data show a filter that the header does not know.
    """
    coefficients = fft.dct(data, norm="ortho")
    orders = np.arange(data.shape[1])
    frequencies = orders * sfreq / (2 * data.shape[1])
    per_octave = np.median(coefficients**2, axis=0) * orders
    live = (frequencies <= lowpass) & (per_octave >= _STOP_BAND * per_octave.max())
    count = np.flatnonzero(live).max(initial=0) + 1
    return coefficients[:, :count], frequencies[:count]
