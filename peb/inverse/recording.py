"""What the user recorded, as checked arrays: conditions, baseline and time window."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import mne
import numpy as np
from mne.utils import logger

Baseline = Literal["auto"] | tuple[float | None, float | None] | None
Recording: TypeAlias = mne.Evoked | mne.BaseEpochs | mne.io.BaseRaw

# A high-pass filter from this frequency up, in Hz, has removed offsets as well as a baseline would.
_OFFSET_FREE = 0.5


@dataclass(frozen=True, eq=False)
class Condition:
    """One average. `data` has shape (channels, times), in the sensors' units and with the baseline removed."""

    name: str
    data: np.ndarray
    tmin: float
    sfreq: float
    nave: float

    @property
    def times(self) -> np.ndarray:
        """In seconds."""
        return self.tmin + np.arange(self.data.shape[1]) / self.sfreq

    def window(self, tmin: float | None, tmax: float | None) -> np.ndarray:
        """A mask of the samples that the priors are fitted to. It starts at 0 unless `tmin` says otherwise."""
        if tmin is None and self.times[0] < 0 <= min(self.times[-1], np.inf if tmax is None else tmax):
            tmin = 0.0
        return time_mask(self.times, self.sfreq, tmin, tmax, "The window")


def as_evokeds(data: object) -> dict[str, mne.Evoked]:
    """The conditions in `data` by name. Comments that repeat, or are empty, are told apart by a number."""
    entries = list(data) if isinstance(data, Sequence) and not isinstance(data, str) else [data]
    if not entries:
        raise ValueError("The list of conditions is empty; pass at least one mne.Evoked.")
    evokeds: list[Any] = [entry.average() if isinstance(entry, mne.BaseEpochs) else entry for entry in entries]
    for evoked in evokeds:
        if isinstance(evoked, mne.io.BaseRaw):
            raise TypeError("Priors are fitted to an evoked response; cut epochs, and pass Raw data to fit.apply.")
        if not isinstance(evoked, mne.Evoked):
            raise TypeError(
                f"The data are a {type(evoked).__name__}, not an mne.Evoked, a list of them or mne.Epochs; "
                "the order of the arguments is (evoked, forward, noise_cov)."
            )
        if not evoked.nave > 0:
            raise ValueError(f"Condition {evoked.comment!r} has nave={evoked.nave}; set it to the number of trials.")
    names = [evoked.comment or "" for evoked in evokeds]
    while repeated := {name for name, count in Counter(names).items() if count > 1 or not name}:
        names = [f"{name or 'condition'} {at}" if name in repeated else name for at, name in enumerate(names, 1)]
    return dict(zip(names, evokeds, strict=True))


def remove_baseline(data: np.ndarray, recording: Recording, baseline: Baseline) -> np.ndarray:
    """`data`, of shape (..., times of `recording`), less its mean over the baseline."""
    times = recording.times
    if baseline is None:
        return data
    if baseline == "auto":
        corrected = getattr(recording, "baseline", None) is not None or recording.info["highpass"] >= _OFFSET_FREE
        before = times < -0.5 / recording.info["sfreq"]
        if corrected or not before.any() or before.all():
            return data
        logger.info("peb: subtracting the mean before 0 s, as the data were not baseline-corrected or high-passed")
    elif isinstance(baseline, tuple | list) and len(baseline) == 2:
        before = time_mask(times, recording.info["sfreq"], baseline[0], baseline[1], "The baseline")
    else:
        raise ValueError(f"baseline is {baseline!r}; pass 'auto', None or (start, stop) in seconds.")
    return data - data[..., before].mean(axis=-1, keepdims=True)


def time_mask(times: np.ndarray, sfreq: float, start: float | None, stop: float | None, name: str) -> np.ndarray:
    """The `times` from `start` to `stop`, to the nearest sample; refused if they leave the data or hold nothing."""
    start, stop = times[0] if start is None else start, times[-1] if stop is None else stop
    span = f"{name} is {start:g} to {stop:g} s, and the data run from {times[0]:g} to {times[-1]:g} s"
    if min(start, stop) < times[0] - 1.5 / sfreq or max(start, stop) > times[-1] + 1.5 / sfreq:
        raise ValueError(f"{span}; choose times inside the data, in seconds rather than milliseconds.")
    mask = (times >= start - 0.5 / sfreq) & (times <= stop + 0.5 / sfreq)
    if start > stop or not mask.any():
        raise ValueError(f"{span}; it is empty, so put its start before its end.")
    return mask
