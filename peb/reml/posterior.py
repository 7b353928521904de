"""The posterior of the sources, given their prior and the noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from peb.reml.components import outer, require_size


class Alternatives(NamedTuple):
    """Source covariances of which at most one is active.

    Attributes
    ----------
    factor : sparse array, shape (sources, rank · alternatives)
        That of their average. It lists the first column of every alternative, then the second, and so on.
    chances : ndarray, shape (alternatives,)
        The probability of each.
    """

    factor: sparse.sparray
    chances: np.ndarray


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
    amplitudes : list of ndarray, shape (patterns, sensors)
        For each set of alternatives, the filter of the amplitudes of its factor's columns.
    fitted : ndarray, shape (sensors, sensors)
        Takes a sample to the field of its posterior mean.
    """

    filter: np.ndarray
    variance: np.ndarray
    noise_variance: np.ndarray
    amplitudes: list[np.ndarray]
    fitted: np.ndarray

    def mean(self, data: np.ndarray) -> np.ndarray:
        """The posterior mean of `data` of shape (sensors, samples)."""
        return self.filter @ data


def posterior(
    gain: np.ndarray, factor: np.ndarray | sparse.sparray, noise: np.ndarray, alternatives: Sequence[Alternatives] = ()
) -> Posterior:
    """The posterior for a source covariance A A': its mean is A A' L' (L A A' L' + E)⁻¹ Y.

    Parameters
    ----------
    gain : ndarray, shape (sensors, sources)
        L. If it is in single precision, so is the filter.
    factor : ndarray or sparse array, shape (sources, patterns)
        A.
    noise : ndarray, shape (sensors, sensors)
        The noise covariance E, of full rank.
    alternatives : sequence of Alternatives
        Further sources. Each set's mean is the average of those that its alternatives would have, while the other sets
        stand in with their average covariance. Taking all as active at once would let them cancel, and amplify noise.

    Returns
    -------
    Posterior
    """
    require_size(len(noise), "noise")
    if gain.shape != (len(noise), factor.shape[0]):
        raise ValueError(f"gain has shape {gain.shape}; it needs {len(noise)} rows and {factor.shape[0]} columns.")
    precision = np.result_type(gain, np.float32)
    factors = [sparse.csc_array(each, dtype=float) for each in (factor, *(each.factor for each in alternatives))]
    whole = sparse.hstack(factors, format="csr")
    prior = whole.power(2).sum(axis=1)
    active = np.flatnonzero(prior)
    whole = whole[active].astype(precision)
    fields = np.split(whole.T @ gain.T[active], np.cumsum([each.shape[1] for each in factors])[:-1])
    signals = [outer(each.T).dense() for each in fields]
    # In this basis the noise is white and the signal is diagonal, so both variances are sums of squares.
    signal, axes = linalg.eigh(sum(signals), noise)
    total, covariance = 1 + np.maximum(signal, 0), noise + sum(signals)
    amplitudes, fitted = [fields[0] @ (axes / total).astype(precision)], signals[0] @ (axes / total)
    for own, field, (_, chances) in zip(signals[1:], fields[1:], alternatives, strict=True):
        amplitudes.append((_one_at_a_time(field, chances, covariance - own) @ (noise @ axes)).astype(precision))
        fitted += field.T @ amplitudes[-1]
    weights, (noise_variance, explained) = np.zeros(gain.T.shape, precision), np.zeros((2, len(prior)))
    rotated = whole @ np.vstack(amplitudes)
    weights[active] = rotated @ axes.T.astype(precision)
    noise_variance[active], explained[active] = np.array([np.ones_like(total), total], precision) @ (rotated**2).T
    variance = np.maximum(prior - explained, noise_variance)
    return Posterior(weights, variance, noise_variance, [each @ axes.T for each in amplitudes[1:]], fitted @ axes.T)


def _one_at_a_time(fields: np.ndarray, chances: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(I + B'C⁻¹B / chance)⁻¹ B'C⁻¹ for the columns B of each alternative, with C the covariance of the `others`."""
    shape = (-1, len(chances), len(others))
    columns, solved = (each.reshape(shape).swapaxes(0, 1) for each in (fields, fields @ np.linalg.inv(others)))
    inner = np.eye(columns.shape[1]) + solved @ columns.swapaxes(1, 2) / chances[:, None, None]
    return (np.linalg.inv(inner) @ solved).swapaxes(0, 1).reshape(fields.shape)
