"""Put other recordings through a fit's filter, a piece at a time."""

from collections.abc import Sequence
from typing import Any

import mne
import numpy as np

from peb.priors.user import AnyLabel
from peb.results.filter import Filter
from peb.results.labels import label_filter
from peb.results.recording import Baseline, Recording, remove_baseline
from peb.sensors import spectra

# Beyond the first number of values, the estimates of epochs are made on demand. One estimate may hold the second: 8 GB.
_HELD, _MOST_VALUES = 2**26, 10**9
# Continuous data are read this many samples at a time.
_CHUNK = 20_000


class Estimates(Sequence):
    """The source estimates of many epochs. Each is made when it is asked for, and is not kept."""

    def __init__(self, spatial: Filter, reduced: np.ndarray, tmin: float, sfreq: float) -> None:
        self._spatial, self._reduced, self._tmin, self._sfreq = spatial, reduced, tmin, sfreq

    def __len__(self) -> int:
        return len(self._reduced)

    def __getitem__(self, item: Any) -> Any:
        if isinstance(item, slice):
            return Estimates(self._spatial, self._reduced[item], self._tmin, self._sfreq)
        return self._spatial.space.estimate(self._spatial.of_modes(self._reduced[item]), self._tmin, 1 / self._sfreq)


def source_courses(
    spatial: Filter, recording: Recording, run: int, baseline: Baseline
) -> mne.SourceEstimate | Sequence[mne.SourceEstimate]:
    """An estimate, or one for each epoch."""
    if (size := len(spatial.space) * len(recording.times)) > _MOST_VALUES:
        raise ValueError(
            f"The estimate would hold {size} values, past the limit of {_MOST_VALUES}; pass labels=, use fit.power, or "
            "crop the data."
        )
    lazy = isinstance(recording, mne.BaseEpochs) and size * len(recording.events) > _HELD
    reduced = _through(spatial.operator_of(run), spatial, recording, baseline, np.float32 if lazy else float)
    estimates = Estimates(spatial, reduced, recording.times[0], recording.info["sfreq"])
    if not isinstance(recording, mne.BaseEpochs):
        return estimates[0]
    return estimates if lazy else list(estimates)


def label_courses(
    spatial: Filter, recording: Recording, run: int, baseline: Baseline, labels: AnyLabel | Sequence[AnyLabel]
) -> np.ndarray:
    """Shape (labels, times), or (epochs, labels, times)."""
    courses = _through(label_filter(labels, spatial)[1] @ spatial.operator_of(run), spatial, recording, baseline, float)
    return courses if isinstance(recording, mne.BaseEpochs) else courses[0]


def _through(matrix: np.ndarray, spatial: Filter, recording: Recording, baseline: Baseline, dtype: Any) -> np.ndarray:
    """`matrix` times the data, shape (epochs or 1, rows, times)."""
    recording = spectra.without_bad_epochs(recording)
    count = len(recording) if isinstance(recording, mne.BaseEpochs) else 1
    out, done = np.empty((count, len(matrix), len(recording.times)), dtype), 0
    if isinstance(recording, mne.io.BaseRaw):
        for start in range(0, recording.n_times, _CHUNK):
            chunk = recording.get_data("all", start, min(start + _CHUNK, recording.n_times))
            out[0, :, start : start + _CHUNK] = matrix @ spatial.channels.take(chunk, recording.ch_names, "the data")
        return out
    for batch in spectra.pieces(recording, spatial.channels):
        out[done : done + len(batch)] = matrix @ remove_baseline(batch, recording, baseline)
        done += len(batch)
    return out
