"""What the aligned responses of many subjects have in common.

The principal components over subjects are averages with weights that the data choose. Unlike a grand average, they stay
the same when a subject's sign is flipped or conditions are swapped, so priors that are learned from them leave a
permutation test exact.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# A component with less than this share of the first one's power is how subjects differ. Where the responses are faint,
# or the folds turn them every way, none stands out and all are kept.
_STRONG = 0.4
# No frequency's noise is taken to be below this share of the mean.
_CLEANEST = 1e-3


class Response(NamedTuple):
    """`data` of shape (modes, times) at these `times` in s, `step` apart, which hold the `band` in Hz."""

    data: np.ndarray
    times: np.ndarray
    step: float
    band: tuple[float, float]


def common_spectra(responses: Sequence[Response]) -> np.ndarray:
    """Cosine transforms over the span of all, at any sampling rates; shape (responses, modes, frequencies).

    Their squares sum to the power of one time point.
    """
    start = min(each.times[0] - each.step / 2 for each in responses)
    span = max(each.times[-1] + each.step / 2 for each in responses) - start
    low, high = np.round(2 * span * np.median([each.band for each in responses], axis=0)).astype(int)
    orders = np.arange(low, high + 1)
    spectra = []
    for data, times, step, _ in responses:
        basis = np.cos(np.pi * np.outer(times - start, orders) / span) * np.where(orders, np.sqrt(2), 1)
        spectra.append(data @ (basis * (orders < round(span / step)) * step / span))
    return np.array(spectra)


def shared_weights(spectra: np.ndarray) -> np.ndarray:
    """Orthonormal rows over the responses, one for each component that is not far weaker than the first."""
    noise = np.mean(spectra**2, axis=(0, 1))
    white = (spectra / np.sqrt(noise + _CLEANEST * noise.mean())).reshape(len(spectra), -1)
    weights, strengths, _ = np.linalg.svd(white, full_matrices=False)
    return weights.T[strengths**2 > _STRONG * strengths[0] ** 2]
