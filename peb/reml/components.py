"""Covariance components, each kept in the form that it has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

# Matrices that went through single precision are symmetric and non-negative only to this share of their largest entry.
_ROUNDING = 1e-6
# Columns are turned to double precision this many at a time.
_BLOCK = 1024
# Twice the most channels of a recording. One matrix of this size takes 0.8 GB.
MAX_SIZE = 10_000


class Component(ABC):
    """A symmetric positive semi-definite matrix Q of shape (size, size)."""

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.diagonal())

    def trace(self) -> float:
        """The sum of the variances."""
        return float(self.diagonal().sum())

    @abstractmethod
    def diagonal(self) -> np.ndarray:
        """The variances, shape (size,)."""

    @abstractmethod
    def dense(self) -> np.ndarray:
        """Q as an array."""

    @abstractmethod
    def transform(self, operator: np.ndarray) -> Component:
        """A Q A' for an operator A of shape (rows, size)."""


def finite_array(values: np.ndarray, ndim: int, name: str) -> np.ndarray:
    """`values` in double precision, refused unless finite and of `ndim` dimensions."""
    array = np.asarray(values, float)
    if array.ndim != ndim or not array.size:
        raise ValueError(f"{name} has shape {array.shape}; pass a non-empty array of {ndim} dimension(s).")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity; remove or replace those entries.")
    return array


def require_size(size: int, name: str) -> None:
    """Refuse a covariance of more rows than the limit."""
    if size > MAX_SIZE:
        raise ValueError(f"{name} has {size} rows, past the limit of {MAX_SIZE}; project onto fewer dimensions.")


def covariance_array(values: np.ndarray, name: str) -> np.ndarray:
    """`values` in double precision, refused unless symmetric and positive semi-definite."""
    require_size(max(np.shape(values), default=0), name)
    matrix = finite_array(values, 2, name)
    slack = _ROUNDING * np.abs(matrix).max() + np.finfo(float).tiny
    if matrix.shape != matrix.T.shape or np.abs(matrix - matrix.T).max() > slack:
        raise ValueError(f"{name} of shape {matrix.shape} is not symmetric; pass a covariance matrix.")
    try:
        np.linalg.cholesky(matrix + len(matrix) * slack * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        raise ValueError(f"{name} is not positive semi-definite; pass a covariance matrix.") from None
    return matrix


@dataclass(frozen=True, eq=False)
class Diagonal(Component):
    """Q = diag(v).

    Parameters
    ----------
    variances : array, shape (size,)
        v, of which none is negative.
    """

    variances: np.ndarray

    def __post_init__(self) -> None:
        object.__setattr__(self, "variances", finite_array(self.variances, 1, "A diagonal component"))
        if self.variances.min() < 0:
            raise ValueError(f"A diagonal component holds {self.variances.min():g}; variances cannot be negative.")

    def diagonal(self) -> np.ndarray:
        return self.variances

    def dense(self) -> np.ndarray:
        return np.diag(self.variances)

    def transform(self, operator: np.ndarray) -> Component:
        used = self.variances > 0
        return outer(operator[:, used] * np.sqrt(self.variances[used]))


@dataclass(frozen=True, eq=False)
class LowRank(Component):
    """Q = U U'.

    Parameters
    ----------
    columns : array, shape (size, rank) or (size,)
        U.
    """

    columns: np.ndarray

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", finite_array(np.c_[self.columns], 2, "A low-rank component"))

    def diagonal(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.columns, self.columns)

    def dense(self) -> np.ndarray:
        return self.columns @ self.columns.T

    def transform(self, operator: np.ndarray) -> Component:
        return LowRank(operator @ self.columns)


@dataclass(frozen=True, eq=False)
class Dense(Component):
    """Q as it is.

    Parameters
    ----------
    matrix : array, shape (size, size)
        Symmetric and positive semi-definite.
    """

    matrix: np.ndarray

    def __post_init__(self) -> None:
        object.__setattr__(self, "matrix", covariance_array(self.matrix, "A dense component"))

    def diagonal(self) -> np.ndarray:
        return np.diag(self.matrix)

    def dense(self) -> np.ndarray:
        return self.matrix

    def transform(self, operator: np.ndarray) -> Component:
        return Dense(operator @ self.matrix @ operator.T)


def outer(columns: np.ndarray) -> Component:
    """U U' in the cheaper of its two forms, for `columns` U of shape (size, rank)."""
    size, rank = columns.shape
    # A pair of components costs rank² · size as columns and size² as matrices.
    if 0 < rank <= 2 * np.sqrt(size):
        return LowRank(columns)
    # Single precision would bury the weak directions, and a whole copy in double precision is large.
    matrix = np.zeros((size, size))
    for start in range(0, rank, _BLOCK):
        block = columns[:, start : start + _BLOCK].astype(float)
        matrix += block @ block.T
    return Dense(matrix)
