"""The evidence for adding each of many candidate components to a model.

A candidate is a few columns B (at most three) with a shared variance h. With C the covariance without it, S = B'C⁻¹B
and Q = B'C⁻¹Y, it adds to the log likelihood of N samples

    gain(h) = ½ tr Q'(I/h + S)⁻¹Q - ½ N log det(I + hS).

h has an inverse-gamma prior and is integrated out by Laplace's method in log h.
"""

from math import lgamma, log
from typing import NamedTuple

import numba
import numpy as np

# The prior of h counts as this many samples: it rules out neither strong nor weak sources, only silent ones.
PRIOR_SAMPLES = 2.0
# MacKay's fixed point for h gains a digit a step wherever the candidate matters.
_VARIANCE_STEPS = 3
# Single precision resolves S to about this share of its size before the other components were taken out.
_RESOLUTION = 1e-6
# Other components' directions with less than this share of the noise's power change no score.
_FAINT = 1e-2


class Scores(NamedTuple):
    """For each candidate: the log Bayes factor, the best variance h, and the log likelihood's gain at that h."""

    evidence: np.ndarray
    variance: np.ndarray
    gain: np.ndarray


class Probe:
    """Scores candidates against white data Y, of shape (size, columns), under a covariance I + U U'.

    `others` is U, and Y Y' holds `n_samples`. The prior of h has its mode, in log h, at `typical`.
    """

    def __init__(self, data: np.ndarray, n_samples: float, others: np.ndarray, typical: float) -> None:
        powers, mixtures = np.linalg.eigh(others.T @ others)
        taken = others @ (mixtures[:, powers > _FAINT] / np.sqrt(1 + powers[powers > _FAINT]))
        self.columns = np.hstack([taken, data - taken @ (taken.T @ data)]).astype(np.float32)
        self.rank, self.n_samples, self.typical = taken.shape[1], float(n_samples), typical

    def __call__(self, fields: np.ndarray, products: np.ndarray) -> Scores:
        """Score `fields`, of shape (candidates, columns, size) in single precision, given their `self_products`."""
        invariants = _invariants(self._seen(fields), products, self.rank, self.typical)
        ratio, explained, determinant, curvature = _maximise(invariants, self.n_samples)
        gain = 0.5 * (explained - self.n_samples * np.log(determinant))
        half = PRIOR_SAMPLES / 2
        prior = half * (log(half) - np.log(ratio) - 1 / ratio) - lgamma(half)
        return Scores(gain + prior + 0.5 * np.log(2 * np.pi / curvature), self.typical * ratio, gain)

    def _seen(self, fields: np.ndarray) -> np.ndarray:
        return (fields.reshape(-1, fields.shape[2]) @ self.columns).reshape(*fields.shape[:2], self.columns.shape[1])


@numba.njit(cache=True, fastmath=True)
def self_products(fields: np.ndarray) -> np.ndarray:
    """B'B of each candidate, padded with zeros to shape (candidates, 3, 3)."""
    count, columns, size = fields.shape
    products = np.zeros((count, 3, 3), np.float32)
    for c in range(count):
        for i in range(columns):
            for j in range(i + 1):
                total = np.float32(0)
                for k in range(size):
                    total += fields[c, i, k] * fields[c, j, k]
                products[c, i, j] = products[c, j, i] = total
    return products


@numba.njit(cache=True, fastmath=True)
def _invariants(seen: np.ndarray, products: np.ndarray, rank: int, unit: float) -> np.ndarray:
    """The coefficients that make the gain a rational function of h / `unit`, shape (6, candidates).

    For 3 x 3 matrices, det(I + hS) = 1 + h tr S + h² tr adj S + h³ det S, and with R = QQ',
    tr R adj(I + hS) = tr R + h (tr S tr R - tr SR) + h² tr R adj S. Fewer columns are padded with zeros.
    """
    count, columns, width = seen.shape
    out = np.empty((6, count))
    last, middle = columns - 1, min(1, columns - 1)
    has_y, has_z = 1.0 * (columns > 1), 1.0 * (columns > 2)
    for c in range(count):
        xx, yy, zz = np.float64(products[c, 0, 0]), np.float64(products[c, 1, 1]), np.float64(products[c, 2, 2])
        xy, xz, yz = np.float64(products[c, 0, 1]), np.float64(products[c, 0, 2]), np.float64(products[c, 1, 2])
        slack = _RESOLUTION * (xx + yy + zz)
        rxx = ryy = rzz = rxy = rxz = ryz = 0.0
        for k in range(rank):
            x, y, z = np.float64(seen[c, 0, k]), has_y * seen[c, middle, k], has_z * seen[c, last, k]
            xx, yy, zz, xy, xz, yz = xx - x * x, yy - y * y, zz - z * z, xy - x * y, xz - x * z, yz - y * z
        for k in range(rank, width):
            x, y, z = np.float64(seen[c, 0, k]), has_y * seen[c, middle, k], has_z * seen[c, last, k]
            rxx, ryy, rzz, rxy, rxz, ryz = rxx + x * x, ryy + y * y, rzz + z * z, rxy + x * y, rxz + x * z, ryz + y * z
        xx, yy, zz = xx + slack, yy + has_y * slack, zz + has_z * slack
        axx, ayy, azz = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
        axy, axz, ayz = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
        trace, power = xx + yy + zz, rxx + ryy + rzz
        overlap = xx * rxx + yy * ryy + zz * rzz + 2 * (xy * rxy + xz * rxz + yz * ryz)
        out[0, c] = unit * max(trace, 0)
        out[1, c] = unit**2 * max(axx + ayy + azz, 0)
        out[2, c] = unit**3 * max(xx * axx + xy * axy + xz * axz, 0)
        out[3, c] = unit * power
        out[4, c] = unit**2 * (trace * power - overlap)
        out[5, c] = unit**3 * (axx * rxx + ayy * ryy + azz * rzz + 2 * (axy * rxy + axz * rxz + ayz * ryz))
    return out


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _maximise(invariants: np.ndarray, n_samples: float) -> np.ndarray:
    """The best h / unit, and there tr Q'(I/h + S)⁻¹Q, det(I + hS) and the curvature in log h; shape (4, candidates)."""
    out = np.empty((4, invariants.shape[1]))
    for c in range(invariants.shape[1]):
        d1, d2, d3 = invariants[0, c], invariants[1, c], invariants[2, c]
        r1, r2, r3 = invariants[3, c], invariants[4, c], invariants[5, c]
        h = 1.0
        for _ in range(_VARIANCE_STEPS):
            inverse = 1 / (1 + h * (d1 + h * (d2 + h * d3)))
            resolved = h * (d1 + h * (2 * d2 + 3 * h * d3)) * inverse
            slope = h * (r1 + h * (2 * r2 + 3 * h * r3) - (r1 + h * (r2 + h * r3)) * resolved) * inverse
            h = (h * max(slope, 0) + PRIOR_SAMPLES) / (n_samples * resolved + PRIOR_SAMPLES)
        determinant = 1 + h * (d1 + h * (d2 + h * d3))
        out[0, c], out[1, c], out[2, c] = h, h * (r1 + h * (r2 + h * r3)) / determinant, determinant
        out[3, c] = 0.5 * (n_samples * resolved + PRIOR_SAMPLES)
    return out
