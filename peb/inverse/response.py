"""An evoked response as temporal modes, beside what is noise for certain: its trials' residuals, or its baseline."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import mne
import numpy as np
from mne.utils import logger
from scipy import fft

from peb.forward.lead_fields import typical_fields
from peb.fusion import Runs
from peb.inverse.inputs import Inputs
from peb.inverse.options import Options
from peb.noise.model import Cosines, NoiseModel
from peb.noise.modes import MODE_DOF, temporal_modes
from peb.noise.spatial import Whitening
from peb.reml.modes import Modes
from peb.reml.regression import contrasts
from peb.results.recording import Condition, remove_baseline
from peb.search.response import Whitened
from peb.sensors.bandwidth import cosine_spectrum
from peb.sensors.spectra import pieces

# What projection leaves of data that it removed entirely.
_ROUNDING = 1e-13
# What single precision leaves of a sum of whitened averages once they are taken out.
_SINGLE = 1e-4


class Samples(NamedTuple):
    """The temporal `modes`, which are `recorded` on the channels, and the whole window, `whitened`.

    `level` is the noise's variance in a mode, where that is known, and `per_sample_scale` the power of a time point
    within the response over that of a mode, which gathers many. `rest` is the log likelihood of what the modes leave of
    the window, with the Jacobian of its whitening, and `cost` is what choosing them costs.
    """

    modes: Modes
    recorded: np.ndarray
    whitened: Whitened | None = None
    level: float | None = None
    per_sample_scale: float = 1.0
    rest: float = 0.0
    cost: float = 0.0


def learn_noise(
    inputs: Inputs, conditions: Sequence[Condition], runs: Runs, whitening: Whitening, nave: float
) -> NoiseModel:
    """The noise in an average of `nave` trials, to which all `conditions` are scaled."""
    has_trials = all(isinstance(each, mne.BaseEpochs) and len(each) > 1 for _, each, _ in inputs.entries)
    conditions = conditions if has_trials else [*_independent(conditions, whitening.whitener)] or conditions
    options, whitener, windows, noise = inputs.options, whitening.whitener, [], []
    for number, each in enumerate(conditions):
        inside, data = each.window(options.tmin, options.tmax), np.sqrt(each.nave / nave) * each.data
        frequencies = band_spectrum(whitener @ data[:, inside], each, options)[1]
        orders = np.round(2 * frequencies * inside.sum() / each.sfreq).astype(int)
        windows.append(Cosines.of(data[None], inside, orders, number))
        before = each.times < min(each.times[inside][0], 0) - 0.5 / each.sfreq
        reach = np.arange(1, before.sum()) * inside.sum() / max(before.sum(), 1)
        if (used := 1 + np.flatnonzero((reach >= orders[0]) & (reach <= orders[-1] + 1))).size:
            noise.append(Cosines.of(data[None], before, used, number).through(whitener))
    largest = np.abs(whitener).max(axis=0) @ np.max([np.abs(each.data).max(axis=1) for each in conditions], axis=0)
    if max(np.abs(whitener @ each.values).max() for each in windows) <= _ROUNDING * largest:
        raise ValueError("The referenced data are all zeros in the window; check them, and tmin, tmax and the band.")
    if has_trials:
        noise = list(_residuals(inputs, conditions, windows, runs, whitener / np.sqrt(nave)))
    cov, independent = inputs.noise_cov, min(2 * inputs.info["lowpass"] / inputs.info["sfreq"], 1)
    model = NoiseModel(whitening, windows, noise, has_trials, None if cov is None else cov["nfree"] * independent)
    model.learn(
        lambda rows: np.hstack([typical_fields(each, inputs.channels, rows) for each in inputs.forwards]),
        np.array(inputs.channels.types),
    )
    logger.info(f"peb: the noise along a source's field is known as if from {model.dof:.0f} samples")
    return model


def response_samples(noise: NoiseModel, operator: np.ndarray, count: int | None) -> Samples:
    """In the spatial modes of `operator`. The temporal modes, `count` if given, have the noise of one time point."""
    spectrum, windows = noise.spectrum(operator), noise.windows
    data, level = np.hstack([each.values[0] for each in windows]), spectrum.sum() / sum(each.length for each in windows)
    white = operator @ data / np.sqrt(spectrum)
    parts = np.split(white, np.cumsum([len(each.orders) for each in windows])[:-1], axis=1)
    courses, signals, cost = temporal_modes(parts, count)
    recorded = data * np.sqrt(level / spectrum) @ courses
    modes = Modes(operator @ recorded, signals / signals.mean(), dof=MODE_DOF)
    log_dets = np.log(2 * np.pi * spectrum).sum() - len(signals) * np.log(2 * np.pi * level)
    rest = -(np.sum(white**2) - np.sum(modes.data**2) / level + len(operator) * log_dets) / 2
    patterns = np.linalg.qr(modes.data)[0].T @ operator
    powers = np.concatenate([_powers_over_time(each.through(patterns)) for each in windows])
    # Weighting each time point by its own power finds the response however long the quiet around it.
    scale = np.average(powers, weights=powers) / modes.power
    whitened = Whitened(np.hstack([fft.idct(each, norm="ortho") for each in parts]), noise.dof)
    return Samples(modes, recorded, whitened, float(level), float(scale), float(rest), cost)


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


def _independent(conditions: Sequence[Condition], whitener: np.ndarray) -> Iterator[Condition]:
    """Those that are no sum of the ones before, as a contrast is: it would count their noise twice."""
    bases: dict[tuple, list[np.ndarray]] = {}
    for each in conditions:
        whole = rest = (whitener @ each.data).ravel()
        for vector in (basis := bases.setdefault(each.data.shape, [])):
            rest = rest - (rest @ vector) * vector
        if (length := np.linalg.norm(rest)) > _SINGLE * np.linalg.norm(whole):
            basis.append(rest / length)
            yield each


def _residuals(
    inputs: Inputs, conditions: Sequence[Condition], windows: Sequence[Cosines], runs: Runs, whitener: np.ndarray
) -> Iterator[Cosines]:
    """For each run, independent contrasts of its trials that hold nothing of their mean."""
    options, names = inputs.options, [each.name for each in conditions]
    for run, (name, epochs, _) in enumerate(inputs.entries):
        window, operator = windows[names.index(name)], whitener @ runs.aligned(np.eye(whitener.shape[1]), run)
        inside = conditions[window.condition].window(options.tmin, options.tmax)
        batches = (remove_baseline(each, epochs, options.baseline) for each in pieces(epochs, inputs.channels))
        trials = np.concatenate([operator @ Cosines.of(each, inside, window.orders, 0).values for each in batches])
        trials -= trials.mean(axis=0)
        yield window._replace(values=contrasts(trials))


def _powers_over_time(window: Cosines) -> np.ndarray:
    values = np.zeros((window.values.shape[1], window.length))
    values[:, window.orders] = window.values[0]
    return np.sum(fft.idct(values, norm="ortho") ** 2, axis=0)
