"""Directions along and across the normals of a surface."""

import numpy as np


def frames_around(normals: np.ndarray) -> np.ndarray:
    """Orthonormal frames of shape (points, 3, 3) whose first rows point along `normals`."""
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    x, y, z = np.where(lengths > 0, normals / np.where(lengths > 0, lengths, 1), [0.0, 0.0, 1.0]).T.astype(float)
    sign = np.copysign(1, z)
    bend = -1 / (sign + z)
    rows = [
        [x, y, z],
        [1 + sign * x * x * bend, sign * x * y * bend, -sign * x],
        [x * y * bend, sign + y * y * bend, -y],
    ]
    return np.ascontiguousarray(np.transpose(rows, (2, 0, 1)))


def lean_directions(mean_normals: np.ndarray) -> np.ndarray:
    """Two directions across each patch's mean normal and as long as it, shape (patches, 2, 3)."""
    return frames_around(mean_normals)[:, 1:] * np.linalg.norm(mean_normals, axis=1)[:, None, None]
