"""Losses f(z) of predictions z. Arrays have shape (problems, samples), and a problem's loss sums over those it uses."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numba
import numpy as np
from scipy.special import entr, expit

# Newton's method converges quadratically: after a step of this size in the log odds, the error is about 1e-10.
_LAST_STEP = 1e-5
# Far from its root a step gains about one in the log odds, and probabilities below exp(-50) do not matter.
_MOST_STEPS = 50
# The exponential overflows soon after.
_LARGEST_ODDS = 500.0


@dataclass(frozen=True, eq=False)
class Loss(ABC):
    """`targets`, and a mask of the samples that are `used`; the others are held out."""

    targets: np.ndarray
    used: np.ndarray

    @abstractmethod
    def values(self, z: np.ndarray) -> np.ndarray:
        """The loss of every sample, used or not."""

    @abstractmethod
    def constant(self) -> tuple[np.ndarray, np.ndarray]:
        """The best prediction that uses no feature, of shape (problems, 1), and the loss's slopes there."""

    @abstractmethod
    def curvature(self, z: np.ndarray) -> np.ndarray:
        """The mean second derivative, of shape (problems, 1)."""

    @abstractmethod
    def conjugate(self, slopes: np.ndarray) -> np.ndarray:
        """The convex conjugate f*, of shape (problems,)."""

    @abstractmethod
    def ascend(self, slopes: np.ndarray, z: np.ndarray, step: np.ndarray) -> np.ndarray:
        """The proximal point of `step` times f*, from ``slopes + step * z``."""

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return np.mean(values, axis=1, where=self.used, keepdims=True)


class Squared(Loss):
    """(z - y)² / 2."""

    def values(self, z: np.ndarray) -> np.ndarray:
        return (z - self.targets) ** 2 / 2

    def constant(self) -> tuple[np.ndarray, np.ndarray]:
        mean = self._mean(self.targets)
        return mean, self.used * (mean - self.targets)

    def curvature(self, z: np.ndarray) -> np.ndarray:
        return np.ones((len(z), 1))

    def conjugate(self, slopes: np.ndarray) -> np.ndarray:
        return np.sum(slopes * (slopes / 2 + self.targets), axis=1)

    def ascend(self, slopes: np.ndarray, z: np.ndarray, step: np.ndarray) -> np.ndarray:
        return self.used * (slopes + step * (z - self.targets)) / (1 + step)


class Logistic(Loss):
    """log(1 + exp(-y z)), for y of -1 or 1."""

    def values(self, z: np.ndarray) -> np.ndarray:
        return np.logaddexp(0, -self.targets * z)

    def constant(self) -> tuple[np.ndarray, np.ndarray]:
        mean = self._mean(self.targets)
        return 2 * np.arctanh(mean), self.used * (mean - self.targets) / 2

    def curvature(self, z: np.ndarray) -> np.ndarray:
        return self._mean(expit(z) * expit(-z)) + np.finfo(float).eps

    def conjugate(self, slopes: np.ndarray) -> np.ndarray:
        return -np.sum(entr(np.abs(slopes)) + entr(1 - np.abs(slopes)), axis=1)

    def ascend(self, slopes: np.ndarray, z: np.ndarray, step: np.ndarray) -> np.ndarray:
        return _logistic_ascent(slopes, z, step, self.targets, self.used)


@numba.njit(cache=True, error_model="numpy")
def _logistic_ascent(
    slopes: np.ndarray, z: np.ndarray, steps: np.ndarray, targets: np.ndarray, used: np.ndarray
) -> np.ndarray:
    """Solves expit(-m) = step (m - centre) for each margin m. On the root's side of 0, Newton's method cannot cycle."""
    result = np.empty_like(z)
    for k in range(z.shape[0]):
        for i in range(z.shape[1]):
            sign, step, doubt = targets[k, i], steps[k, 0], 0.0
            margin = sign * z[k, i]
            centre = margin + sign * slopes[k, i] / step
            for _ in range(_MOST_STEPS if used[k, i] else 0):
                margin = max(margin, 0.0) if step * centre > -0.5 else min(margin, 0.0)
                doubt = 1 / (1 + np.exp(min(margin, _LARGEST_ODDS)))
                change = (doubt - step * (margin - centre)) / (step + doubt * (1 - doubt))
                margin += change
                if abs(change) < _LAST_STEP:
                    doubt -= doubt * (1 - doubt) * change
                    break
            result[k, i] = -sign * doubt
    return result
