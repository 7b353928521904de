"""All that the covariance estimators need of the samples: their moments, split for cross-validation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from peb.noise.spectrum import Spectrum, Validation


@dataclass(frozen=True, eq=False)
class Moments:
    """Of `count` samples x with zero mean: the means of x x' and of |x|⁴."""

    count: int
    covariance: np.ndarray
    fourth: float

    @classmethod
    def of(cls, samples: np.ndarray) -> Moments:
        """From `samples` of shape (dimensions, count)."""
        count = samples.shape[1]
        return cls(count, samples @ samples.T / count, np.mean(np.einsum("it,it->t", samples, samples) ** 2))

    @classmethod
    def pooled(cls, parts: Sequence[Moments]) -> Moments:
        """Of all the samples in `parts`."""
        count = sum(part.count for part in parts)
        covariance = np.sum([part.count / count * part.covariance for part in parts], axis=0)
        return cls(count, covariance, sum(part.count / count * part.fourth for part in parts))

    @cached_property
    def spectrum(self) -> Spectrum:
        """Computed once for all estimators."""
        return Spectrum.of(self.covariance)


@dataclass(frozen=True, eq=False)
class Folds:
    """Each of `held_out` is predicted from the same entry of `training`, which pools the others.

    The samples are `sensors` times the scaled channels. Its rows, of shape (dimensions, channels), are orthonormal.
    `electric` is a mask of the dimensions that are EEG; the others are MEG.
    """

    training: tuple[Moments, ...]
    held_out: tuple[Moments, ...]
    whole: Moments
    sensors: np.ndarray
    electric: np.ndarray

    @classmethod
    def of(cls, parts: Iterable[Moments], sensors: np.ndarray, electric: np.ndarray) -> Folds:
        """Hold out each of `parts` in turn."""
        parts = tuple(parts)
        training = tuple(Moments.pooled([other for other in parts if other is not part]) for part in parts)
        return cls(training, parts, Moments.pooled(parts), sensors, electric)

    def validate(self, spectra: Sequence[Spectrum]) -> Validation:
        """Set `spectra`, one from each of `training`, against the samples that they have not seen."""
        return Validation.of(
            spectra, [part.covariance for part in self.held_out], [part.count for part in self.held_out]
        )
