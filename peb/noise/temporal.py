"""The spectrum of the noise in a response's window, as the variance of each cosine coefficient."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

# A spatial pattern is taken for signal if it is this many times as strong as the strongest in white noise.
_OUTSTANDING = 1.5
# A frequency borrows this many degrees of freedom from its neighbours, which matters where the signal leaves it few.
_BORROWED = 10
# No frequency is taken to be cleaner than this share of the mean power. Simulations without noise would be.
CLEANEST = 1e-5
_REFINEMENTS = 4
# The median of a squared standard normal.
_MEDIAN_SQUARE = 0.455


def left_over(spectra: Sequence[np.ndarray]) -> np.ndarray:
    """The power that the signal's few spatial patterns leave at each frequency of the `spectra`, side by side.

    Each has the shape (spatial modes, frequencies). A rich response leaves some of itself, so this is an upper bound.
    """
    data, breaks = np.hstack(spectra), np.cumsum([each.shape[1] for each in spectra])[:-1]
    least = CLEANEST * np.mean(data**2)

    def nearby(values: np.ndarray) -> np.ndarray:
        return np.concatenate([gaussian_filter1d(part, 1) for part in np.split(values, breaks)])

    noise = np.exp(nearby(np.log(np.median(data**2, axis=0) / _MEDIAN_SQUARE + least)))
    for _ in range(_REFINEMENTS):
        patterns, strengths, courses = np.linalg.svd(data / np.sqrt(noise), full_matrices=False)
        rank = min(int(np.sum(strengths > _OUTSTANDING * np.sqrt(data.shape).sum())), min(data.shape) // 2)
        left = np.sum((data - patterns[:, :rank] @ (patterns[:, :rank].T @ data)) ** 2, axis=0)
        freedom = (len(data) - rank) * (1 - np.sum(courses[:rank] ** 2, axis=0))
        noise = (left + _BORROWED * nearby(left) / nearby(freedom).clip(1)) / (freedom + _BORROWED) + least
    return noise


def from_baseline(
    powers: np.ndarray, orders: np.ndarray, length: int, lag: float, window: np.ndarray, span: int
) -> np.ndarray:
    """What a baseline of `length` samples, with `powers` at its cosine `orders`, predicts at those of a `window`.

    The window has `span` samples, and its middle lies `lag` samples after the baseline's. What is too slow to show in
    the baseline is taken to be a random walk, whose power rises as 1 / f².
    """
    known, wanted = orders / length, np.maximum(window, 1) / span
    smooth = np.exp(gaussian_filter1d(np.log(powers * known), 1)) / known
    expected = np.exp(np.interp(np.log(wanted), np.log(known), np.log(smooth))) * np.maximum(known[0] / wanted, 1) ** 2
    # The window's mean has the noise of a single sample, and as far as the walk has gone.
    offset = span * (powers.sum() / length + smooth[0] * (np.pi * known[0]) ** 2 * lag)
    return np.where(window > 0, expected, offset)
