"""The noise of a response in space and frequency, and how well it is known. Less input gives a wider posterior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import fft, linalg

from peb.noise import wishart
from peb.noise.spatial import Whitening
from peb.noise.temporal import CLEANEST, from_baseline, left_over

# Along one source's field, a guess at the noise is worth the first number of samples. No estimate is worth more than
# the second, because real noise has another covariance at each frequency and in each second.
_GUESSED, _STATIONARY = 4.0, 100.0


class Cosines(NamedTuple):
    """`values` of shape (stretches, directions, orders): the cosine `orders` of `length` samples around `middle`."""

    values: np.ndarray
    orders: np.ndarray
    length: int
    middle: float
    condition: int

    @classmethod
    def of(cls, data: np.ndarray, inside: np.ndarray, orders: np.ndarray, condition: int) -> Cosines:
        """From the times `inside` a mask of `data` of shape (stretches, directions, times)."""
        values = fft.dct(data[..., inside], norm="ortho")[..., orders]
        return cls(values, orders, int(inside.sum()), float(np.flatnonzero(inside).mean()), condition)

    @property
    def powers(self) -> np.ndarray:
        """At each order."""
        return np.einsum("ijk,ijk->k", self.values, self.values) / self.values[..., 0].size

    def through(self, operator: np.ndarray) -> Cosines:
        """The same on other directions."""
        return self._replace(values=operator @ self.values)


@dataclass(eq=False)
class NoiseModel:
    """`noise` is noise for certain, under `whitening`: the residuals of the trials if it `has_trials`, or baselines.

    `windows` hold the response on the channels. `worth` is the number of independent samples behind the covariance
    that was given, or None without one.
    """

    whitening: Whitening
    windows: Sequence[Cosines]
    noise: Sequence[Cosines]
    has_trials: bool
    worth: float | None

    @property
    def dof(self) -> float:
        """From how many samples the variance along a source's field is known."""
        count = max(self.worth or 0, _GUESSED) + sum(each.values[:, 0].size for each in self.noise)
        return 1 / (1 / count + 1 / _STATIONARY)

    def learn(self, brain: Callable[[np.ndarray], np.ndarray], types: np.ndarray) -> None:
        """Update the `whitening` by the `noise`. `brain` gives the typical fields of sources under a whitener."""
        before, window = self.whitening, np.hstack([self.whitening.whitener @ each.values[0] for each in self.windows])
        live = [each.powers > CLEANEST * np.mean(window**2) for each in self.noise]
        directions = self._directions(live)
        found = wishart.update(directions) if directions.size and self.worth is not None else None
        # An ad hoc covariance, or an empty room's, knows nothing of the brain's own noise.
        if guessed := self.worth is None or bool(found and found.dof < _STATIONARY):
            alone = self.has_trials and directions.size
            samples = directions if alone else np.c_[directions, window[:, window.any(axis=0)]]
            fields, sensors = before.whitener @ brain(before.whitener), linalg.polar(before.whitener * before.scales)[0]
            self._rescale(*np.linalg.eigh(wishart.centre(samples, fields @ fields.T, sensors, types)))
            found, self.worth = wishart.update(self._directions(live)) if directions.size else None, None
        if found:
            self.worth = self.worth and min(self.worth, found.dof)
            # The window's noise had no say in the covariance, so each sample is taken as if it had had none.
            counts = np.cumsum([len(each.values) * used.sum() for each, used in zip(self.noise, live, strict=True)])
            for each, used, own in zip(self.noise, live, np.split(found.leverages, counts[:-1]), strict=True):
                each.values[..., used] /= 1 - own.reshape(len(each.values), 1, used.sum())
            self._rescale(found.variances, found.axes)
        if found and guessed:
            variance = np.mean([each.powers.sum() / each.length for each in self.noise])
            self._rescale(np.full(len(window), variance), np.eye(len(window)))
        self.whitening = self.whitening.learned_from(before, measured=self.has_trials)

    def spectrum(self, operator: np.ndarray) -> np.ndarray:
        """The noise's variance in the spatial modes of `operator`, for each coefficient of the windows."""
        spectra = [operator @ each.values[0] for each in self.windows]
        reducing = operator @ self.whitening.covariance @ self.whitening.whitener.T
        noise, least = [each.through(reducing) for each in self.noise], CLEANEST * np.mean(np.hstack(spectra) ** 2)

        def expected(window: Cosines) -> np.ndarray:
            if self.has_trials:
                own = [each for each in noise if each.condition == window.condition]
                return np.average([each.powers for each in own], 0, [len(each.values) for each in own])
            if not noise:
                # All of a covariance's variance could lie in one coefficient.
                return np.full(len(window.orders), np.inf if self.worth is None else window.length)
            baselines = [(each.powers + least, each.orders, each.length, window.middle - each.middle) for each in noise]
            return np.mean([from_baseline(*each, window.orders, window.length) for each in baselines], axis=0)

        spectrum = np.concatenate([*map(expected, self.windows)])
        return np.maximum(spectrum if self.has_trials else np.minimum(spectrum, left_over(spectra)), least)

    def _directions(self, live: list[np.ndarray]) -> np.ndarray:
        """The noise as columns, at the same power for each of the `live` frequencies."""
        scaled = (each.values[..., at] / np.sqrt(each.powers[at]) for each, at in zip(self.noise, live, strict=True))
        return np.hstack([np.empty((len(self.whitening.whitener), 0)), *(row for each in scaled for row in each)])

    def _rescale(self, variances: np.ndarray, axes: np.ndarray) -> None:
        self.whitening, turn = self.whitening.rescaled(variances, axes)
        self.noise = [each.through(turn) for each in self.noise]
