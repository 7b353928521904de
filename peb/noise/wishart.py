"""The noise covariance, learned as far as the samples of noise allow.

It has an inverse-Wishart prior. The centre is the given covariance or, without one, the sum of ongoing activity all
over the brain and each sensor's own noise. The samples say how far the noise strays from the centre, and move it.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, softmax

# The degrees of freedom that the prior may have, beyond the dimension: from next to none to as good as exact.
_DOFS = np.geomspace(1, 1e5, 41)[:, None]
# A sensor's own noise is drawn towards its type's as if by this many samples.
_ALIKE = 3.0
# The steps to the fixed points of the centre and of its scale, and the samples for each dimension that the first uses.
_STEPS, _SCALE_STEPS, _ENOUGH = 12, 100, 4


class Update(NamedTuple):
    """The covariance has `variances` along the orthonormal columns of `axes`, and 1 in all other directions.

    `dof` is what the centre proved worth, in samples. `leverages` are each sample's shares in its own whitening.
    """

    axes: np.ndarray
    variances: np.ndarray
    dof: float
    leverages: np.ndarray


def centre(samples: np.ndarray, brain: np.ndarray, sensors: np.ndarray, types: np.ndarray) -> np.ndarray:
    """The covariance b B + E diag(d) E' under which the directions of the columns of `samples` are most likely.

    B is the `brain`'s, and E, of shape (size, channels), has the pattern of each of the `sensors`.
    """
    size = len(samples)
    samples = samples[:, np.linspace(0, samples.shape[1] - 1, min(samples.shape[1], _ENOUGH * size)).astype(int)]
    own, brain, kinds = (
        np.ones(sensors.shape[1]),
        brain * size / np.trace(brain),
        np.unique(types, return_inverse=True)[1],
    )
    for _ in range(_STEPS):
        precision = np.linalg.inv(sensors * own @ sensors.T + brain)
        solved = precision @ samples
        solved /= np.sqrt(np.vecdot(solved.T, samples.T) / size)
        seen = samples.shape[1] * own * np.vecdot(sensors.T, sensors.T @ precision)
        usual = np.exp(np.bincount(kinds, np.log(own)) / np.bincount(kinds))[kinds]
        own = (own**2 * np.sum((sensors.T @ solved) ** 2, axis=1) + _ALIKE * usual) / (seen + _ALIKE)
        brain = brain * np.vdot(solved, brain @ solved) / samples.shape[1] / np.vdot(precision, brain)
    return sensors * own @ sensors.T + brain


def update(samples: np.ndarray) -> Update:
    """The posterior after `samples`, of shape (size, count), in coordinates where the centre is white at some scale."""
    size, count = samples.shape
    if count > size:
        powers, axes = np.linalg.eigh(samples @ samples.T)
    else:
        axes, strengths, _ = np.linalg.svd(samples, full_matrices=False)
        powers = strengths**2
    powers, exponents = powers.clip(0), _DOFS + size - 1 + count
    scales = _DOFS * powers.sum() / samples.size
    for _ in range(_SCALE_STEPS):
        scales = scales * exponents * np.sum(powers / (scales + powers), axis=1, keepdims=True) / samples.size
    halves = (_DOFS + np.arange(size)) / 2
    evidence = np.sum(gammaln(halves + count / 2) - gammaln(halves) - count / 2 * np.log(scales), axis=1)
    chances = softmax(evidence - np.sum(exponents / 2 * np.log1p(powers / scales), axis=1))
    scale, dof = (1 / float(chances @ (1 / each.ravel())) for each in (scales, _DOFS))
    leverages = np.sum(((axes / np.sqrt(scale + powers)).T @ samples) ** 2, axis=0)
    return Update(axes, 1 + powers / scale, dof, leverages)
