"""The options that `invert` and `compare` share."""

from copy import replace
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

import mne
import numpy as np

from peb.anatomy.freesurfer import SubjectsDir, checked_subjects_dir
from peb.results.recording import Baseline
from peb.sensors.channels import Channels
from peb.sensors.spectra import Band

# The prior variance of a current across the cortical normal, as a share of that along it.
ORIENTATIONS = {"fixed": 0.0, "loose": 0.1, "free": 1.0}
ACTIVITIES = ("evoked", "induced", "total")
# Below this frequency, in Hz, a continuous recording holds mostly drift.
_SLOWEST = 1.0


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `peb.invert`. Whatever can be checked without the data is checked here."""

    tmin: float | None = None
    tmax: float | None = None
    fmin: float | None = None
    fmax: float | None = None
    activity: str | None = None
    orientation: str | None = None
    baseline: Baseline = "auto"
    rank: int | dict[str, int] | None = None
    n_modes: tuple[int | None, int | None] = (None, None)
    head_error_mm: float | None = None
    random_state: object = None
    subjects_dir: SubjectsDir = None

    def __post_init__(self) -> None:
        for name, unit in (("tmin", "seconds"), ("tmax", "seconds"), ("fmin", "Hz"), ("fmax", "Hz")):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and np.isfinite(float(value))):
                raise ValueError(f"{name} is {value!r}; pass a number in {unit}, or None.")
        if not 0 <= (self.fmin or 0) < (np.inf if self.fmax is None else self.fmax):
            raise ValueError(f"The band is fmin={self.fmin} to fmax={self.fmax}; it needs 0 <= fmin < fmax.")
        if not (self.head_error_mm is None or (isinstance(self.head_error_mm, Real) and 1 <= self.head_error_mm <= 30)):
            raise ValueError(f"head_error_mm is {self.head_error_mm!r}; pass 1 to 30 millimetres, or None.")
        if self.orientation not in (None, *ORIENTATIONS):
            raise ValueError(f"Unknown orientation {self.orientation!r}; choose from {', '.join(ORIENTATIONS)}.")
        if self.activity not in (None, *ACTIVITIES):
            raise ValueError(f"Unknown activity {self.activity!r}; choose from {', '.join(ACTIVITIES)}.")
        modes = self.n_modes
        if not (isinstance(modes, tuple | list) and len(modes) == 2 and all(m is None or _counts(m) for m in modes)):
            raise ValueError(f"n_modes is {modes!r}; pass (spatial, temporal), each a positive integer or None.")
        object.__setattr__(self, "subjects_dir", checked_subjects_dir(self.subjects_dir))

    @classmethod
    def named(cls, given: dict[str, Any]) -> Options:
        """From keyword arguments, of which none may be unknown."""
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in given if name not in known]:
            raise TypeError(f"Unknown option {unknown[0]!r}; choose from {', '.join(known)}.")
        return cls(**given)

    def band(self, info: mne.Info) -> Band:
        """`fmin` and `fmax`, within the pass band of a recording."""
        high = min(info["lowpass"], self.fmax or np.inf)
        return max(info["highpass"], min(_SLOWEST, high / 2) if self.fmin is None else self.fmin), high

    def ranks(self, channels: Channels) -> dict[str, int]:
        """The ranks that the user set, under the keys "meg" and "eeg"."""
        sizes, ranks = _sizes(channels), {} if self.rank is None else self.rank
        if isinstance(ranks, Integral) and len(sizes) == 1:
            ranks = dict.fromkeys(sizes, int(ranks))
        if not isinstance(ranks, dict) or not all(_counts(n) and n <= sizes.get(key, 0) for key, n in ranks.items()):
            example = ", ".join(f"{system!r}: {size}" for system, size in sizes.items())
            raise ValueError(f"rank is {self.rank!r}; pass None, or positive integers up to {{{example}}}.")
        return ranks

    def for_fewer(self, channels: Channels, kept: Channels) -> Options:
        """The same for those of `channels` that are `kept`, which may not hold the rank and modes that were set."""
        ranks = self.ranks(channels)
        ranks = {system: min(ranks[system], size) for system, size in _sizes(kept).items() if system in ranks}
        return replace(self, rank=ranks, n_modes=(None, self.n_modes[1]))


def _sizes(channels: Channels) -> dict[str, int]:
    sizes = {"meg": channels.of("mag", "grad").sum(), "eeg": channels.of("eeg").sum()}
    return {system: size for system, size in sizes.items() if size}


def _counts(value: object) -> bool:
    return isinstance(value, Integral) and int(value) > 0
