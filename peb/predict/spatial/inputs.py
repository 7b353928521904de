"""What the estimators and the selectors make of their options, features, graph and groups."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

# A column that varies by less than this share of its size varies by rounding alone.
_ROUNDING = 1e-12


class Standard(NamedTuple):
    """The `values` of the columns that are `varying`, less their `mean` and over their `scale`."""

    values: np.ndarray
    varying: np.ndarray
    mean: np.ndarray
    scale: np.ndarray


def standardise(X: np.ndarray) -> Standard:
    """A copy of `X`, of shape (samples, features), without its constant columns."""
    mean = X.mean(axis=0)
    varying = np.ptp(X, axis=0) > _ROUNDING * np.abs(mean)
    values = X.compress(varying, axis=1)
    values -= mean[varying]
    scale = np.sqrt(np.einsum("ij,ij->j", values, values) / len(X))
    values /= scale
    return Standard(values, varying, mean[varying], scale)


def neighbours(adjacency: Any, kept: np.ndarray) -> sparse.csr_array:
    """A symmetric matrix that is true for neighbours, among the features in the mask `kept`. None is a chain."""
    count = len(kept)
    if adjacency is None:
        adjacency = sparse.eye_array(count, k=1)
    if np.shape(adjacency) != (count, count):
        raise ValueError(
            f"adjacency has shape {np.shape(adjacency)} and X has {count} features; pass a square matrix with a row "
            "for each. For several bands, use scipy.sparse.block_diag or peb.features.adjacency."
        )
    graph = sparse.csr_array(adjacency, dtype=float, copy=True)
    if not np.isfinite(graph.data).all():
        raise ValueError("adjacency holds NaN or infinity; put 0 between features that are not neighbours.")
    return sparse.csr_array(((graph != 0) + (graph.T != 0))[kept][:, kept])


def indicators(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and a row of -1 and 1 for each against the rest. Two classes need only the second's row."""
    classes, numbers = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("y holds one class; pass samples of at least two.")
    rows = np.where(numbers == np.arange(len(classes))[:, None], 1.0, -1.0)
    return classes, rows[1:] if len(classes) == 2 else rows


def require_alpha(alpha: Any) -> None:
    """Refuse a penalty that is neither positive nor None."""
    if alpha is not None and not (isinstance(alpha, Real) and 0 < float(alpha) < np.inf):
        raise ValueError(f"alpha is {alpha!r}; pass a positive number, or None to have it chosen.")


def require_share(name: str, value: Any) -> None:
    """Refuse an option outside (0, 1]."""
    if not (isinstance(value, Real) and 0 < float(value) <= 1):
        raise ValueError(f"{name} is {value!r}; pass a number above 0 and at most 1.")


def require_count(name: str, value: Any) -> None:
    """Refuse an option that is not a positive whole number."""
    if not (isinstance(value, Integral) and int(value) > 0):
        raise ValueError(f"{name} is {value!r}; pass a whole number of 1 or more.")
