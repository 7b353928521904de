"""When the current of the whole brain is strongest."""

from collections.abc import Iterator

import mne
import numpy as np

from peb.features.signals import Signals, event_names
from peb.features.spectrum import summit
from peb.results.recording import Condition, remove_baseline
from peb.sensors import spectra
from peb.sensors.spectra import Window


def of_conditions(signals: Signals, window: Window) -> dict[str, float]:
    """The latency of each condition's average in seconds, by name."""
    averages: dict[str, Condition] = {}
    for trial in _trials(signals):
        averages[trial.name] = averages[trial.name].joined(trial) if trial.name in averages else trial
    return {name: _latency(average, window) for name, average in averages.items()}


def of_trials(signals: Signals, window: Window) -> np.ndarray:
    """The latency of each trial in seconds."""
    return np.array([_latency(trial, window) for trial in _trials(signals)])


def _trials(signals: Signals) -> Iterator[Condition]:
    for recording, matrix in zip(signals.recordings, signals.from_sensors(signals.of_brain), strict=True):
        averaged, info = isinstance(recording, mne.Evoked), recording.info
        names = iter([recording.comment or "condition"] if averaged else event_names(recording))
        nave = recording.nave if averaged else 1
        for batch in spectra.pieces(recording, signals.fit.filter.channels):
            for data in remove_baseline(matrix @ batch, recording, signals.fit.settings["baseline"]):
                yield Condition(next(names), data, recording.times[0], info["sfreq"], info["lowpass"], nave)


def _latency(response: Condition, window: Window) -> float:
    inside = response.window(*window)
    power = np.sum(response.data[:, inside] ** 2, axis=0)
    return summit(power, response.times[inside], int(power.argmax()))
