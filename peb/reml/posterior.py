"""The Gaussian posterior of the sources, given their prior and the noise."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from peb.reml.components import outer


@dataclass(frozen=True, eq=False)
class Posterior:
    """The posterior of J in Y = L J + E.

    Attributes
    ----------
    filter : ndarray, shape (sources, sensors)
        Takes a sample to its posterior mean.
    variance : ndarray, shape (sources,)
        The posterior variance. It is never negative.
    noise_variance : ndarray, shape (sources,)
        The part of it that is noise let through by the filter. The rest is current that the filter cannot resolve.
    data_precision : ndarray, shape (sensors, sensors)
        The inverse of the covariance of Y.
    """

    filter: np.ndarray
    variance: np.ndarray
    noise_variance: np.ndarray
    data_precision: np.ndarray

    def mean(self, data: np.ndarray) -> np.ndarray:
        """The posterior mean of `data` of shape (sensors, samples)."""
        return self.filter @ data


def posterior(gain: np.ndarray, factor: np.ndarray | sparse.sparray, noise: np.ndarray) -> Posterior:
    """The posterior for a source covariance A A': its mean is A A' L' (L A A' L' + E)⁻¹ Y.

    Parameters
    ----------
    gain : ndarray, shape (sensors, sources)
        L. If it is in single precision, so is the filter.
    factor : ndarray or sparse array, shape (sources, patterns)
        A.
    noise : ndarray, shape (sensors, sensors)
        The noise covariance E, of full rank.
    """
    if gain.shape != (len(noise), factor.shape[0]):
        raise ValueError(f"gain has shape {gain.shape}; it needs {len(noise)} rows and {factor.shape[0]} columns.")
    precision = np.result_type(gain, np.float32)
    factor = sparse.csr_array(factor, dtype=float)
    prior = factor.power(2).sum(axis=1)
    active = np.flatnonzero(prior)
    factor = factor[active].astype(precision)
    fields = factor.T @ gain.T[active]
    # In this basis the noise is white and the signal is diagonal, so both variances are sums of squares.
    signal, axes = linalg.eigh(outer(fields.T).dense(), noise)
    total = 1 + np.maximum(signal, 0)
    rotated = factor @ (fields @ (axes / total).astype(precision))
    weights, (noise_variance, explained) = np.zeros(gain.T.shape, precision), np.zeros((2, len(prior)))
    weights[active] = rotated @ axes.T.astype(precision)
    noise_variance[active], explained[active] = np.array([np.ones_like(total), total], precision) @ (rotated**2).T
    return Posterior(weights, np.maximum(prior - explained, noise_variance), noise_variance, (axes / total) @ axes.T)
