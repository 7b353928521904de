"""An evoked response beside what is noise for certain: the residuals of its trials, or else its baseline."""

from collections.abc import Sequence
from copy import replace
from typing import NamedTuple

import mne
import numpy as np
from scipy import fft, linalg

from peb.forward.lead_fields import typical_fields
from peb.fusion import Runs
from peb.inverse.inputs import Inputs
from peb.inverse.options import Options
from peb.noise import wishart
from peb.noise.modes import MODE_DOF, temporal_modes
from peb.noise.spatial import Whitening
from peb.noise.temporal import CLEANEST, from_baseline, left_over
from peb.reml.modes import Modes
from peb.reml.regression import contrasts
from peb.results.recording import Condition, remove_baseline
from peb.search.response import Whitened
from peb.sensors.bandwidth import cosine_spectrum
from peb.sensors.spectra import pieces

# Along one source's field, a guess at the noise is worth the first number of samples. No estimate is worth more than
# the second, because real noise has another covariance at each frequency and in each second.
_GUESSED, _STATIONARY = 4.0, 100.0
# What projection leaves of data that it removed entirely.
_ROUNDING = 1e-13


class Cosines(NamedTuple):
    """`values` of shape (stretches, directions, orders): the cosine `orders` of `length` samples around `middle`."""

    values: np.ndarray
    orders: np.ndarray
    length: int
    middle: float

    @property
    def powers(self) -> np.ndarray:
        """At each order."""
        return np.mean(np.square(self.values, dtype=float), axis=(0, 1))

    def through(self, operator: np.ndarray) -> Cosines:
        """The same on other directions."""
        return self._replace(values=operator.astype(self.values.dtype) @ self.values)


class Samples(NamedTuple):
    """The temporal `modes`, which are `recorded` on the channels, and the whole window, `whitened`.

    `rest` is the log likelihood of what the modes leave of the window, with the Jacobian of its whitening, and `cost`
    is what choosing them costs. See `Reduction` for `per_sample_scale`.
    """

    modes: Modes
    recorded: np.ndarray
    whitened: Whitened | None = None
    per_sample_scale: float = 1.0
    rest: float = 0.0
    cost: float = 0.0


class Response:
    """Learns the noise from the `conditions`, which are scaled to `nave` trials. `whitening` is then the posterior."""

    def __init__(
        self, inputs: Inputs, conditions: Sequence[Condition], runs: Runs, whitening: Whitening, nave: float
    ) -> None:
        self.options, self.whitening, whitener = inputs.options, whitening, whitening.whitener
        self.data, self.windows, self.noise = [], [], {}
        for each in conditions:
            inside, data = each.window(self.options.tmin, self.options.tmax), np.sqrt(each.nave / nave) * each.data
            self.data.append(data[:, inside])
            frequencies = band_spectrum(whitener @ self.data[-1], each, self.options)[1]
            orders = np.round(2 * frequencies * inside.sum() / each.sfreq).astype(int)
            self.windows.append(_cosines(data[None], inside, orders))
            before = each.times < min(each.times[inside][0], 0) - 0.5 / each.sfreq
            reach = np.arange(1, before.sum()) * inside.sum() / max(before.sum(), 1)
            if (used := np.flatnonzero((reach >= orders[0]) & (reach <= orders[-1] + 1))).size:
                self.noise[len(self.noise), len(self.data) - 1] = _cosines(data[None], before, 1 + used).through(
                    whitener
                )
        largest = np.abs(whitener).max(axis=0) @ np.abs(np.hstack(self.data)).max(axis=1)
        whitened = np.hstack([whitener @ each.values[0] for each in self.windows])
        if np.abs(whitened).max() <= _ROUNDING * largest:
            raise ValueError(
                "The referenced data are all zeros in the window; check them, and tmin, tmax and the band."
            )
        self.has_trials = all(isinstance(each, mne.BaseEpochs) and len(each) > 1 for _, each, _ in inputs.entries)
        if self.has_trials:
            self.noise, names = {}, [each.name for each in conditions]
            for run, (name, epochs, _) in enumerate(inputs.entries):
                at, operator = (
                    names.index(name),
                    whitener @ runs.aligned(np.eye(whitener.shape[1]), run) / np.sqrt(nave),
                )
                inside = conditions[at].window(self.options.tmin, self.options.tmax)
                batches = (
                    remove_baseline(each, epochs, self.options.baseline) for each in pieces(epochs, inputs.channels)
                )
                trials = np.concatenate(
                    [_cosines(each, inside, self.windows[at].orders).through(operator).values for each in batches]
                )
                self.noise[run, at] = self.windows[at]._replace(values=contrasts(trials - trials.mean(axis=0)))
        self.least = CLEANEST * np.mean(whitened**2)
        self._learn(inputs, whitened)

    def samples(self, operator: np.ndarray) -> Samples:
        """In the spatial modes of `operator`. The temporal modes carry as much noise as one time point does."""
        spectra = [operator @ each.values[0] for each in self.windows]
        reducing = operator @ self.whitening.covariance @ self.whitening.whitener.T
        spectrum = self._spectrum(spectra, {key: each.through(reducing) for key, each in self.noise.items()})
        white = np.split(np.hstack(spectra) / np.sqrt(spectrum), np.cumsum([each.shape[1] for each in spectra])[:-1], 1)
        courses, signals, cost = temporal_modes(white, self.options.n_modes[1])
        level = spectrum.sum() / sum(each.length for each in self.windows)
        recorded = np.hstack([each.values[0] for each in self.windows]) * np.sqrt(level / spectrum) @ courses
        modes = Modes(operator @ recorded, signals / signals.mean(), dof=MODE_DOF)
        log_dets = (
            np.log(spectrum).sum() - len(signals) * np.log(level) + np.log(2 * np.pi) * (len(courses) - len(signals))
        )
        rest = -(np.sum(np.hstack(white) ** 2) - np.sum(modes.data**2) / level + len(operator) * log_dets) / 2
        powers = np.sum((np.linalg.qr(modes.data)[0].T @ operator @ np.hstack(self.data)) ** 2, axis=0)
        # Weighting each time point by its own power finds the response however long the quiet around it.
        scale = float(np.average(powers, weights=powers) / modes.power)
        whitened = Whitened(np.hstack([fft.idct(each, norm="ortho") for each in white]), self.dof)
        return Samples(modes, recorded, whitened, scale, float(rest), cost)

    def _learn(self, inputs: Inputs, window: np.ndarray) -> None:
        """Update the `whitening` by the `noise`, which follows it, and find how well the noise is known."""
        cov, info = inputs.noise_cov, inputs.info
        worth = _GUESSED if cov is None else max(cov["nfree"] * min(2 * info["lowpass"] / info["sfreq"], 1), _GUESSED)
        count = sum(each.values[:, 0].size for each in self.noise.values())
        directions = self._directions()
        found = wishart.update(directions) if directions.size and cov is not None else None
        # An ad hoc covariance, or an empty room's, knows nothing of the brain's own noise.
        if cov is None or (found and found.dof < _STATIONARY):
            whitener, worth = self.whitening.whitener, _GUESSED
            known = (
                directions if self.has_trials and directions.size else np.c_[directions, window[:, window.any(axis=0)]]
            )
            fields = whitener @ np.hstack([typical_fields(each, inputs.channels, whitener) for each in inputs.forwards])
            sensors, types = linalg.polar(whitener * self.whitening.scales)[0], np.array(inputs.channels.types)
            variances, axes = np.linalg.eigh(wishart.centre(known, fields @ fields.T, sensors, types))
            self._rescale(axes, variances)
            found = wishart.update(self._directions()) if directions.size else None
        if found:
            axes, variances, dof, leverages = found
            worth = min(worth, dof)
            # The window's noise had no say in the covariance, so each sample is taken as if it had had none.
            for each in self.noise.values():
                live = each.powers > self.least
                own, leverages = np.split(leverages, [len(each.values) * live.sum()])
                each.values[..., live] /= 1 - own.reshape(len(each.values), 1, -1)
            self._rescale(axes, variances)
            variance = np.mean([each.powers.sum() / each.length for each in self.noise.values()])
            if worth <= _GUESSED or self.has_trials:
                self._rescale(np.eye(len(axes)), np.full(len(axes), variance))
        if cov is None and self.has_trials:
            self.whitening = replace(self.whitening, measured=self.whitening.covariance)
        self.dof = 1 / (1 / (worth + count) + 1 / _STATIONARY)

    def _directions(self) -> np.ndarray:
        """The noise as columns, at the same power for each frequency that has any."""
        columns = [np.empty((len(self.whitening.whitener), 0))]
        for each in self.noise.values():
            live = (powers := each.powers) > self.least
            columns += list(each.values[..., live] / np.sqrt(powers[live]))
        return np.hstack(columns)

    def _rescale(self, axes: np.ndarray, variances: np.ndarray) -> None:
        turn = np.eye(len(axes)) + axes * (variances**-0.5 - 1) @ axes.T
        patterns = self.whitening.covariance @ (self.whitening.whitener.T @ axes)
        covariance = self.whitening.covariance + patterns * (variances - 1) @ patterns.T
        self.whitening = replace(self.whitening, whitener=turn @ self.whitening.whitener, covariance=covariance)
        self.noise = {key: each.through(turn) for key, each in self.noise.items()}

    def _spectrum(self, spectra: list[np.ndarray], noise: dict[tuple[int, int], Cosines]) -> np.ndarray:
        """The noise's variance in each coefficient of the windows."""
        least, known = CLEANEST * np.mean(np.hstack(spectra) ** 2), []
        for number, (_, orders, length, middle) in enumerate(self.windows):
            if self.has_trials:
                own = [each for (_, at), each in noise.items() if at == number]
                known.append(np.average([each.powers for each in own], 0, [len(each.values) for each in own]))
            elif noise:
                bounds = (
                    from_baseline(each.powers + least, each.orders, each.length, orders, length, middle - each.middle)
                    for each in noise.values()
                )
                known.append(np.mean([*bounds], axis=0))
            else:
                known.append(np.full(len(orders), np.inf if self.whitening.measured is None else length))
        spectrum = np.concatenate(known)
        return np.maximum(spectrum if self.has_trials else np.minimum(spectrum, left_over(spectra)), least)


def _cosines(data: np.ndarray, inside: np.ndarray, orders: np.ndarray) -> Cosines:
    values = fft.dct(data[..., inside], norm="ortho")[..., orders]
    return Cosines(values, orders, int(inside.sum()), float(np.flatnonzero(inside).mean()))


def band_spectrum(data: np.ndarray, condition: Condition, options: Options) -> tuple[np.ndarray, np.ndarray]:
    """The cosine transform of `data` (channels, times) of `condition`, in the fitted band, and its frequencies."""
    coefficients, frequencies = cosine_spectrum(data, condition.sfreq, condition.lowpass)
    low, high = options.fmin or 0.0, np.inf if options.fmax is None else options.fmax
    spacing = condition.sfreq / (2 * data.shape[1])
    inside = (frequencies > low - spacing / 2) & (frequencies < high + spacing / 2)
    if not inside.any():
        raise ValueError(
            f"The band {low:g} to {high:g} Hz is empty: the window holds 0 to {frequencies[-1]:.3g} Hz; lower fmin."
        )
    return coefficients[:, inside], frequencies[inside]
