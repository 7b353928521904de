"""What the user recorded, as checked arrays: conditions, baseline and time window."""

from copy import replace
from dataclasses import dataclass
from typing import Literal

import mne
import numpy as np
from mne.utils import logger

from peb.sensors.spectra import OFFSET_FREE, Window, time_mask

type Baseline = Literal["auto"] | tuple[float | None, float | None] | None
type Recording = mne.Evoked | mne.BaseEpochs | mne.io.BaseRaw


@dataclass(frozen=True, eq=False)
class Condition:
    """One average. `data` has shape (channels, times), in the sensors' units and with the baseline removed."""

    name: str
    data: np.ndarray
    tmin: float
    sfreq: float
    lowpass: float
    nave: float

    @property
    def times(self) -> np.ndarray:
        """In seconds."""
        return self.tmin + np.arange(self.data.shape[1]) / self.sfreq

    def window(self, tmin: float | None, tmax: float | None) -> np.ndarray:
        """A mask of the samples that the priors are fitted to."""
        return time_mask(self.times, self.sfreq, *default_window(self.times, tmin, tmax), "The window")

    def joined(self, run: Condition) -> Condition:
        """The average of the trials of both."""
        if run.data.shape != self.data.shape or not np.allclose(run.times, self.times, rtol=0, atol=0.01 / self.sfreq):
            raise ValueError(
                f"The runs of condition {self.name!r} differ in their times; crop and resample them alike, or give "
                "each its own comment."
            )
        data = np.average([self.data, run.data], axis=0, weights=[self.nave, run.nave])
        return replace(self, data=data, lowpass=max(self.lowpass, run.lowpass), nave=self.nave + run.nave)


def default_window(times: np.ndarray, tmin: float | None, tmax: float | None) -> Window:
    """The window starts at 0 unless `tmin` says otherwise."""
    from_zero = tmin is None and times[0] < 0 <= min(times[-1], np.inf if tmax is None else tmax)
    return 0.0 if from_zero else tmin, tmax


def remove_baseline(data: np.ndarray, recording: Recording, baseline: Baseline) -> np.ndarray:
    """`data`, of shape (..., times of `recording`), less its mean over the baseline."""
    times = recording.times
    if baseline is None:
        return data
    if baseline == "auto":
        corrected = getattr(recording, "baseline", None) is not None or recording.info["highpass"] >= OFFSET_FREE
        before = times < -0.5 / recording.info["sfreq"]
        if corrected or not before.any() or before.all():
            return data
        logger.info("peb: subtracting the mean before 0 s, as the data were not baseline-corrected or high-passed")
    elif isinstance(baseline, tuple | list) and len(baseline) == 2:
        before = time_mask(times, recording.info["sfreq"], baseline[0], baseline[1], "The baseline")
    else:
        raise ValueError(f"baseline is {baseline!r}; pass 'auto', None or (start, stop) in seconds.")
    return data - data[..., before].mean(axis=-1, keepdims=True)
