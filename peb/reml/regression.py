"""Linear regression as one sample of a Gaussian whose covariance has a component for each block of features."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy import linalg, special

from peb.reml.ascent import Objective, ascend
from peb.reml.likelihood import Evaluation, Likelihood, by_component, inverted
from peb.reml.threads import few_threads

# Noise of this share of the outcome's variance is always there. It keeps the covariance of an exact fit regular.
_CLEANEST = 1e-11
# A priori the noise and the features each carry half of the outcome's variance, with this variance on the log scale.
_VAGUE = 9.0
# Variances of the blocks' log factors: alike, or apart by orders of magnitude.
_SPREADS = (0.1, 4.0)
# Nats that a further step must promise. The weights are then far inside their own uncertainty.
_TOLERANCE = 1e-3
_MOST_STEPS = 200
# From this size on, a factorisation gains more from SciPy's threads than their competition with NumPy's costs.
_THREADED = 2500
# A block of more columns than the first number is quicker as a square matrix. Where those would hold more values than
# the second number, 1 GB, only blocks with that share of the rows get one.
_NARROW, _MOST_VALUES, _NARROW_SHARE = 16, 2**27, 0.25


@dataclass(frozen=True, eq=False)
class Regression:
    """The posterior of y = Σ X_k w_k + e, with w_k ~ N(0, h_k I) and e ~ N(0, h_0 I).

    Attributes
    ----------
    weights : ndarray, shape (1 + blocks,)
        h, the noise's first.
    shares : ndarray, shape (1 + blocks,)
        Of the variance that the model expects of y.
    free_energy : float
        The log evidence in nats.
    converged : bool
    coefficients : ndarray, shape (features,)
        The posterior mean of w.
    """

    weights: np.ndarray
    shares: np.ndarray
    free_energy: float
    converged: bool
    coefficients: np.ndarray
    _variances: np.ndarray
    _design: np.ndarray
    _precision: np.ndarray
    _uncertainties: np.ndarray

    def variance(self, rows: np.ndarray) -> np.ndarray:
        """The posterior variance of x'w for `rows` x of shape (rows, features), with the uncertainty of h."""
        weighted = rows * self._variances
        seen = weighted @ self._design.T
        given_weights = np.einsum("ij,ij->i", weighted, rows) - np.einsum("ij,ij->i", seen @ self._precision, seen)
        return given_weights.clip(0) + np.sum((rows @ self._uncertainties) ** 2, axis=1)


def regress(design: np.ndarray, outcome: np.ndarray, widths: Sequence[int]) -> Regression:
    """Learn a variance for each block of columns, and the noise's.

    A block's variance is a level common to all, times a log-normal factor of its own. The evidence also chooses how
    widely these factors spread, so that blocks which the data cannot tell apart share one penalty.

    Parameters
    ----------
    design : ndarray, shape (samples, features)
        Without fixed effects, and with each block's columns side by side. It is kept, not copied.
    outcome : ndarray, shape (samples,)
    widths : sequence of int
        The number of columns in each block.
    """
    with few_threads() if min(design.shape) < _THREADED else nullcontext():
        return _regress(design, outcome, widths)


def _regress(design: np.ndarray, outcome: np.ndarray, widths: Sequence[int]) -> Regression:
    likelihood, count = _OneSample(design, outcome, widths), len(widths)
    units = np.r_[outcome @ outcome / np.array([likelihood.traces[0], likelihood.traces[1:].sum()]), np.ones(count)]
    start = mean = np.r_[np.log([0.5, 0.5]), np.zeros(count)]
    fits = []
    for spread in _SPREADS if count > 1 else _SPREADS[:1]:
        objective = Objective(_Levelled(likelihood), units, mean, np.r_[_VAGUE, _VAGUE, np.full(count, spread)])
        point, _, converged = ascend(objective, start, _TOLERANCE, _MOST_STEPS)
        fits.append((objective.free_energy(point), point, converged))
        start = point.log_weights
    _, point, converged = max(fits, key=lambda fit: fit[0])
    factors = units * np.exp(point.log_weights)
    weights, slopes = _levelled(factors)
    precision = likelihood.precision(weights)[0]
    solved = precision @ likelihood.outcome
    owners = np.repeat(np.arange(1, len(weights)), widths)
    variances = weights[owners]
    coefficients = variances * (solved @ likelihood.design)
    # How the coefficients move with each weight, and so how far with its uncertainty (Kackar and Harville 1984).
    moves = -variances[:, None] * (likelihood.design.T @ (precision @ likelihood.images(solved).T))
    moves[np.arange(len(owners)), owners] += coefficients / variances
    return Regression(
        weights=weights,
        shares=weights * likelihood.traces / (weights @ likelihood.traces),
        free_energy=float(special.logsumexp([fit[0] for fit in fits], b=1 / len(fits))),
        converged=converged,
        coefficients=coefficients,
        _variances=variances,
        _design=likelihood.design,
        _precision=precision,
        _uncertainties=moves @ ((slopes * factors) @ np.linalg.cholesky(np.linalg.inv(point.precision))),
    )


def contrasts(centred: np.ndarray) -> np.ndarray:
    """Reflect the mean of the rows onto the first, and drop it: the rest are free of the intercept. Works in place."""
    centred[1:] -= centred[0] / (1 + np.sqrt(len(centred)))
    return centred[1:]


def _levelled(factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights h and their derivatives, from the noise's weight, the common level and each block's factor."""
    noise, level, own = factors[0], factors[1], factors[2:]
    return np.r_[noise, level * own], linalg.block_diag(1.0, np.c_[own, level * np.eye(len(own))])


@dataclass(frozen=True)
class _Levelled:
    """A likelihood of the weights, as one of the factors of `_levelled`."""

    likelihood: Likelihood

    def __call__(self, weights: np.ndarray) -> Evaluation:
        weights, slopes = _levelled(weights)
        value, gradient, information = self.likelihood(weights)
        return Evaluation(value, gradient @ slopes, slopes.T @ information @ slopes)


class _OneSample:
    """The likelihood of one sample y, with the average information ½ y'P Q_i P Q_j P y for P = C⁻¹.

    The expected information would cost a product of square matrices for each block; this costs none. With more samples
    than features, a rotation leaves `spare` samples that hold noise alone, and only their power is kept.
    """

    def __init__(self, design: np.ndarray, outcome: np.ndarray, widths: Sequence[int]) -> None:
        samples, features = design.shape
        self.floor = _CLEANEST * outcome @ outcome / samples
        self.spare, self.spare_power = max(samples - features, 0), 0.0
        if self.spare:
            root = linalg.qr(np.c_[design, outcome], overwrite_a=True, mode="raw", check_finite=False)[1]
            design, outcome, self.spare_power = root[:-1, :-1], root[:-1, -1], root[-1, -1] ** 2
        self.design, self.outcome = design, outcome
        blocks, sizes = np.split(design, np.cumsum(widths)[:-1], axis=1), np.array(widths)
        self.traces = np.array([samples, *(np.einsum("ij,ij->", each, each) for each in blocks)])
        # The places among the weights of the blocks that are kept as square matrices, and of those kept as columns.
        roomy = np.sum(sizes > _NARROW) * len(design) ** 2 <= _MOST_VALUES
        is_wide = sizes > (_NARROW if roomy else _NARROW_SHARE * len(design))
        self.wide, self.narrow = 1 + np.flatnonzero(is_wide), 1 + np.flatnonzero(~is_wide)
        self.kernels = np.empty((is_wide.sum(), len(design), len(design)))
        for kernel, block in zip(self.kernels, compress(blocks, is_wide), strict=True):
            np.matmul(block, block.T, out=kernel)
        self.columns, self.ranks = design[:, np.repeat(~is_wide, widths)], sizes[~is_wide]

    def __call__(self, weights: np.ndarray) -> Evaluation:
        precision, log_det = self.precision(weights)
        solved = precision @ self.outcome
        images, traces = self.images(solved), np.full(len(weights), np.trace(precision))
        traces[self.wide] = np.tensordot(self.kernels, precision, 2)
        traces[self.narrow] = by_component(np.einsum("ij,ij->j", self.columns, precision @ self.columns), self.ranks)
        gradient = 0.5 * (images @ solved - traces)
        information = 0.5 * images @ precision @ images.T
        noise = weights[0] + self.floor
        value = self.outcome @ solved + log_det + self.spare_power / noise + self.spare * np.log(2 * np.pi * noise)
        gradient[0] += 0.5 * (self.spare_power / noise - self.spare) / noise
        information[0, 0] += 0.5 * self.spare_power / noise**3
        return Evaluation(-0.5 * value, gradient, information + np.finfo(float).tiny * np.eye(len(weights)))

    def precision(self, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """C⁻¹ and log det(2πC)."""
        covariance = np.tensordot(weights[self.wide], self.kernels, 1)
        if self.ranks.size:
            scaled = self.columns * np.sqrt(np.repeat(weights[self.narrow], self.ranks))
            covariance += scaled @ scaled.T
        covariance[np.diag_indices_from(covariance)] += weights[0] + self.floor
        # LAPACK takes the transpose without reordering it.
        return inverted(covariance.T)

    def images(self, vector: np.ndarray) -> np.ndarray:
        """Q_i times `vector` for the noise and each block, shape (1 + blocks, size)."""
        images = np.tile(vector, (len(self.traces), 1))
        images[self.wide] = self.kernels @ vector
        images[self.narrow] = by_component((self.columns * (vector @ self.columns)).T, self.ranks)
        return images
