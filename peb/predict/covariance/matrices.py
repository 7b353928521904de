"""Stacks of covariances: their checks, and work on them in pieces that fit the processor's cache."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

# A piece holds about this many values, 1 MB.
_PIECE = 2**17
# Errors up to this share of the channels' power are rounding, even of a table written with six digits.
SLACK = 1e-4


def as_bands(X: ArrayLike) -> np.ndarray:
    """`X` checked, and viewed with shape (subjects, bands, channels, channels)."""
    X = np.asarray(X)
    if X.ndim not in (3, 4) or X.shape[-1] != X.shape[-2] or not X.size:
        raise ValueError(
            f"X has shape {X.shape}; expected (subjects, bands, channels, channels) or (subjects, channels, channels). "
            "peb.features.covariances makes that from a table, and X[None] from one subject's matrices."
        )
    if X.dtype.kind not in "fiu":
        raise TypeError(f"X holds {X.dtype}; expected real numbers. Of cross-spectra, pass the real part.")
    X = X[:, None] if X.ndim == 3 else X
    for band in range(X.shape[1]):
        for rows, piece in pieces(X[:, band]):
            _check(piece, rows.start, band)
    return X


def _check(matrices: np.ndarray, first: int, band: int) -> None:
    def refuse(faulty: np.ndarray | np.bool, fault: str) -> None:
        if faulty.any():
            raise ValueError(f"The covariance of row {first + np.argwhere(faulty)[0, 0]} in band {band} {fault}.")

    refuse(~np.isfinite(matrices), "holds NaN or infinity; leave that row out, or use OpportunisticStack")
    power = powers(matrices)
    refuse(~power.any(axis=1), "is all zero; leave that row out")
    refuse(power < -SLACK * power.max(axis=1, keepdims=True), "has a negative variance; pass covariances, not logs")
    size = np.sqrt(SLACK * np.abs(power))
    uneven = matrices - matrices.mT > size[:, :, None] * size[:, None]
    refuse(uneven, "is not symmetric; the last two axes of X must both be channels")


def powers(matrices: np.ndarray) -> np.ndarray:
    """The diagonals."""
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def pieces(matrices: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """A few of `matrices` at a time in double precision, with their rows."""
    for rows in spans(matrices):
        yield rows, np.asarray(matrices[rows], float)


def spans(matrices: np.ndarray) -> list[slice]:
    step = max(1, _PIECE // matrices.shape[-1] ** 2)
    return [slice(start, start + step) for start in range(0, len(matrices), step)]


def triangles(matrices: np.ndarray) -> np.ndarray:
    """The upper triangles as vectors whose length is the matrices' Frobenius norm."""
    rows, columns = np.triu_indices(matrices.shape[-1])
    return matrices[:, rows, columns] * np.where(rows == columns, 1, np.sqrt(2))


def in_threads[Job, Result](work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """Share `jobs` among the threads that BLAS may use, which gains little from them on matrices this small."""
    threads = min((library["num_threads"] for library in _blas().info()), default=1)
    if threads == 1:
        return [work(job) for job in jobs]
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, jobs))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
