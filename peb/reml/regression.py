"""Linear regression as one sample of a Gaussian whose covariance has a component for each block of features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from peb.reml.ascent import Objective, ascend
from peb.reml.estimate import Hyperprior
from peb.reml.likelihood import Evaluation, inverted

# Noise of this share of the outcome's variance is always there. It keeps the covariance of an exact fit regular.
_CLEANEST = 1e-11
# Nats that a further step must promise. The weights are then far inside their own uncertainty.
_TOLERANCE = 1e-4
_MOST_STEPS = 200
# Blocks with fewer columns than this share of the rows are cheaper as columns than as a square matrix.
_NARROW = 0.25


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
    _doubts: np.ndarray

    def variance(self, rows: np.ndarray) -> np.ndarray:
        """The posterior variance of x'w for `rows` x of shape (rows, features), with the uncertainty of h."""
        weighted = rows * self._variances
        seen = weighted @ self._design.T
        given_weights = np.einsum("ij,ij->i", weighted, rows) - np.einsum("ij,ij->i", seen @ self._precision, seen)
        return given_weights.clip(0) + np.sum((rows @ self._doubts) ** 2, axis=1)


def regress(design: np.ndarray, outcome: np.ndarray, widths: Sequence[int], hyperprior: Hyperprior) -> Regression:
    """Learn a variance for each block of columns, and the noise's.

    Parameters
    ----------
    design : ndarray, shape (samples, features)
        Without fixed effects, and with each block's columns side by side. It is kept, not copied.
    outcome : ndarray, shape (samples,)
    widths : sequence of int
        The number of columns in each block.
    hyperprior : Hyperprior
        On the log of each one's share of the outcome's variance, the noise's first.
    """
    likelihood = _OneSample(design, outcome, widths)
    units, ones = outcome @ outcome / likelihood.traces, np.ones(1 + len(widths))
    objective = Objective(likelihood, units, hyperprior.mean * ones, hyperprior.variance * ones)
    start = np.log(np.r_[0.5, np.full(len(widths), 0.5 / len(widths))])
    point, _, converged = ascend(objective, start, _TOLERANCE, _MOST_STEPS)
    weights, shares = units * np.exp(point.log_weights), np.exp(point.log_weights)
    precision = likelihood.precision(weights)[0]
    solved = precision @ likelihood.outcome
    owners = np.repeat(np.arange(1, len(weights)), widths)
    variances = weights[owners]
    coefficients = variances * (solved @ likelihood.design)
    # How the coefficients move with each log weight (Kackar and Harville 1984).
    slopes = -variances[:, None] * (likelihood.design.T @ (precision @ (likelihood.images(solved).T * weights)))
    slopes[np.arange(len(owners)), owners] += coefficients
    occam = 0.5 * (np.linalg.slogdet(point.precision)[1] + np.log(objective.variance).sum())
    return Regression(
        weights=weights,
        shares=shares / shares.sum(),
        free_energy=float(point.value - occam),
        converged=converged,
        coefficients=coefficients,
        _variances=variances,
        _design=likelihood.design,
        _precision=precision,
        _doubts=slopes @ np.linalg.cholesky(np.linalg.inv(point.precision)),
    )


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
            root = np.linalg.qr(np.c_[design, outcome], mode="r")
            design, outcome, self.spare_power = root[:-1, :-1], root[:-1, -1], root[-1, -1] ** 2
        self.design, self.outcome = design, outcome
        self.blocks = np.split(design, np.cumsum(widths)[:-1], axis=1)
        self.kernels = [each @ each.T if each.shape[1] > _NARROW * len(each) else None for each in self.blocks]
        self.traces = np.array([samples, *(np.einsum("ij,ij->", each, each) for each in self.blocks)])

    def __call__(self, weights: np.ndarray) -> Evaluation:
        precision, log_det = self.precision(weights)
        solved = precision @ self.outcome
        images = self.images(solved)
        traces = [
            np.sum(block * (precision @ block)) if kernel is None else np.vdot(precision, kernel)
            for block, kernel in zip(self.blocks, self.kernels, strict=True)
        ]
        gradient = 0.5 * (images @ solved - np.r_[np.trace(precision), traces])
        information = 0.5 * images @ precision @ images.T
        noise = weights[0] + self.floor
        value = self.outcome @ solved + log_det + self.spare_power / noise + self.spare * np.log(2 * np.pi * noise)
        gradient[0] += 0.5 * (self.spare_power / noise - self.spare) / noise
        information[0, 0] += 0.5 * self.spare_power / noise**3
        return Evaluation(-0.5 * value, gradient, information + np.finfo(float).tiny * np.eye(len(weights)))

    def precision(self, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """C⁻¹ and log det(2πC)."""
        covariance = (weights[0] + self.floor) * np.eye(len(self.outcome))
        for weight, block, kernel in zip(weights[1:], self.blocks, self.kernels, strict=True):
            covariance += weight * (block @ block.T if kernel is None else kernel)
        return inverted(covariance)

    def images(self, vector: np.ndarray) -> np.ndarray:
        """Q_i times `vector` for the noise and each block, shape (1 + blocks, size)."""
        pairs = zip(self.blocks, self.kernels, strict=True)
        return np.array(
            [vector, *(block @ (vector @ block) if kernel is None else kernel @ vector for block, kernel in pairs)]
        )
