"""Flat and interpolated channels, which are missing data. `whitener` has shape (rank, channels) throughout."""

import numpy as np
from scipy import linalg

# A channel with less than this share of the others' power is flat.
_FLAT = 1e-14
# Channels whose whitened directions differ by less than this are one direction.
_ALIKE = 1e-6


def flat_channels(whitener: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Which of the channels in use are flat, from `power` of shape (subjects, channels)."""
    weights = np.sum(whitener**2, axis=0)
    shares = power * weights
    return (weights > 0) & (shares <= _FLAT * shares.mean(axis=1, keepdims=True))


def interpolated_channels(whitener: np.ndarray, logs: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The suspects, from one subject's whitened log eigenvalues, NaN where empty, and their eigenvectors.

    An interpolated channel is the heaviest in an empty direction, and the interpolation's error is extra power in the
    channel's own direction.
    """
    empty, lengths = np.isnan(logs), np.linalg.norm(whitener, axis=0)
    cosines = axes.T @ whitener / np.where(lengths > 0, lengths, 1)
    heaviest = linalg.qr(cosines[empty], mode="r", pivoting=True)[1][: empty.sum()]
    return heaviest[np.exp(logs[~empty] - logs[~empty].mean()) @ cosines[~empty][:, heaviest] ** 2 > 1]


def without(whitener: np.ndarray, channels: np.ndarray, whitened: np.ndarray) -> np.ndarray:
    """The `whitened` matrix with the directions of `channels` emptied, which is to predict them from the others."""
    lost = linalg.orth(whitener[:, channels] / np.linalg.norm(whitener[:, channels], axis=0), _ALIKE)
    rest = whitened - lost @ (lost.T @ whitened)
    return rest - rest @ lost @ lost.T
