"""The evidence for adding each of many candidate fields to a model of temporal modes.

A candidate is a field f whose amplitude in mode j has the variance h κ_j. With C_j that mode's scale matrix without
it, s_j = f'C_j⁻¹f, z_j = (f'C_j⁻¹y_j)² / s_j and g_j = h κ_j s_j / (1 + h κ_j s_j), it adds to the log likelihood

    gain(h) = ½ Σ_j [w log(1 - g_j) - n log(1 - g_j z_j / r_j)]

for the count w, the exponent n and the misfits r_j of `peb.reml.modes`. Its amplitudes are thereby integrated out, and
h is by Laplace's method. The prior is on their sum of squares, the energy, since h also depends on which modes hold it.
"""

from typing import NamedTuple

import numba
import numpy as np

from peb.reml.modes import Basis, Modes

# The log energy follows a t of these degrees of freedom, so that one source can be far from the others.
_TAIL = 4.0
# MacKay's fixed point for h gains a digit a step wherever the candidate matters.
_STEPS = 3
# Products are turned into logs after this many factors, before they can overflow.
_FACTORS = 16
# A direction with less than this share of a source's field power, such as a radial one in MEG, is not turned to.
_SILENT = 1e-2


class Scores(NamedTuple):
    """For each candidate: the log Bayes factor, the best h, the gain there, and the posterior mean energy."""

    evidence: np.ndarray
    variance: np.ndarray
    gain: np.ndarray
    energy: np.ndarray


class Probe:
    """Scores fields, which reach the `basis` through `axes`. The log energy has the `mean` and `variance` a priori."""

    def __init__(self, modes: Modes, basis: Basis, axes: np.ndarray, mean: float, variance: float) -> None:
        self.modes, self.prior = modes, (float(mean), float(variance))
        self.axes, self.precisions, self.solved, self.misfits, self.powers = (
            np.ascontiguousarray(each, np.float32)
            for each in (axes.T, basis.precisions.T, basis.solved.T, basis.misfits, modes.powers)
        )

    def __call__(self, fields: np.ndarray) -> Scores:
        """Score `fields`, of shape (candidates, size) in single precision."""
        seen = self.axes @ fields.T
        matches = self.solved @ seen
        lengths = self.precisions @ np.square(seen, out=seen)
        count, exponent = float(self.modes.count), float(self.modes.exponent)
        variance, energy, resolved, gain = _maximise(lengths, matches, self.powers, self.misfits, count, exponent)
        mean, spread = self.prior
        prior = -(_TAIL + 1) / 2 * np.log1p((np.log(energy) - mean) ** 2 / (_TAIL * spread))
        return Scores(gain + prior - np.log1p(count * resolved * spread / 2) / 2, variance, gain, energy)

    def directions(self, fields: np.ndarray) -> np.ndarray:
        """For `fields` along three axes, of shape (candidates, 3, size), the unit vectors that fit the data best."""
        seen = (fields.reshape(-1, len(self.axes)) @ self.axes.T).reshape(fields.shape)
        lengths = (seen * (self.powers @ self.precisions) @ seen.mT).astype(float)
        lengths += (_SILENT * np.linalg.trace(lengths) + np.finfo(np.float32).tiny)[:, None, None] * np.eye(3)
        whitener = np.linalg.inv(np.linalg.cholesky(lengths))
        matches = whitener @ (seen @ (self.solved.T / np.sqrt(self.misfits)))
        best = np.vecmat(np.linalg.eigh(matches @ matches.mT)[1][..., -1], whitener)
        return (best / np.linalg.norm(best, axis=1, keepdims=True)).astype(np.float32)


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _maximise(
    lengths: np.ndarray, matches: np.ndarray, powers: np.ndarray, misfits: np.ndarray, count: float, exponent: float
) -> np.ndarray:
    """The best h, the energy, Σ g_j² and the gain, shape (4, candidates). `matches` becomes z."""
    n_modes, size = lengths.shape
    one, tiny, w, n = np.float32(1), np.float32(1e-12), np.float32(count), np.float32(exponent)
    fit, spent = np.zeros(size, np.float32), np.zeros(size, np.float32)
    for j in range(n_modes):
        for c in range(size):
            lengths[j, c] += tiny
            matches[j, c] *= matches[j, c] / lengths[j, c]
            fit[c] += matches[j, c] * n / misfits[j] / w - one
            spent[c] += powers[j] * lengths[j, c]
    # Less than the noise in one sample cannot be told from nothing.
    least = one / (w * spent)
    h = np.maximum(fit / spent, least)
    for _ in range(_STEPS):
        fit[:], spent[:] = 0, 0
        for j in range(n_modes):
            for c in range(size):
                left = one / (one + h[c] * powers[j] * lengths[j, c])
                explained = (one - left) * matches[j, c]
                fit[c] += n * explained * left / max(misfits[j] - explained, one)
                spent[c] += w * (one - left)
        for c in range(size):
            h[c] = max(h[c] * fit[c] / (spent[c] + tiny), least[c])
    out, widened, narrowed = np.zeros((4, size)), np.ones(size), np.ones(size)
    for j in range(n_modes):
        for c in range(size):
            ratio = h[c] * powers[j] * lengths[j, c]
            g = ratio / (one + ratio)
            out[1, c] += g * (g * matches[j, c] + w) / lengths[j, c]
            out[2, c] += g * g
            widened[c] *= 1.0 + ratio
            narrowed[c] *= max(1.0 - np.float64(g * matches[j, c] / misfits[j]), 1e-6)
        if j % _FACTORS == _FACTORS - 1 or j == n_modes - 1:
            out[3] -= 0.5 * (count * np.log(widened) + exponent * np.log(narrowed))
            widened[:], narrowed[:] = 1, 1
    out[0] = h
    return out
