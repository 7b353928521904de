"""Further components of the sensor noise. Each gets the data's reference and projectors from the reduction."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import compress
from typing import Any

import mne
import numpy as np

from peb.priors.base import NoisePrior, Sensors
from peb.sensors import spectra
from peb.sensors.channels import Channels
from peb.sensors.covariance import as_single_trial, covariance_matrix
from peb.sensors.subspace import maxwell_rank


@dataclass(frozen=True)
class WhiteNoise(NoisePrior):
    """Independent noise of equal variance on each type of sensor, beside the noise covariance."""

    def covariances(self, sensors: Sensors) -> dict[str, np.ndarray]:
        channels = sensors.channels
        return {f"white {kind}": np.diag(channels.of(kind).astype(float)) for kind in sorted(set(channels.types))}


@dataclass(frozen=True, eq=False)
class NoiseCovariance(NoisePrior):
    """Noise with a covariance of your own. A bare `mne.Covariance` under ``noise=`` means the same.

    Parameters
    ----------
    source : mne.Covariance, mne.io.Raw or mne.Epochs
        A recording is taken within the band of the data. Types of sensor that it lacks get none of this noise.
    name : str
        Its name in ``fit.hyperparameters``.
    """

    source: mne.Covariance | spectra.Ongoing = field(repr=False)
    _: KW_ONLY
    name: str = "covariance"

    def __post_init__(self) -> None:
        if not isinstance(self.source, mne.Covariance | spectra.Ongoing.__value__):
            raise TypeError(
                f"The noise {self.name!r} is a {type(self.source).__name__}; pass an mne.Covariance, Raw or Epochs, as "
                "from mne.read_cov or mne.io.read_raw."
            )

    def unknown(self, channels: Channels) -> set[str]:
        # A zero in place of one channel would break the patterns that projectors remove, and let them through.
        return set(compress(channels.names, self._touched(channels))) - self._good()

    def covariances(self, sensors: Sensors) -> dict[str, np.ndarray]:
        touched = self._touched(sensors.channels)
        channels, matrix = sensors.channels.pick(touched), np.zeros((len(touched),) * 2)
        if isinstance(self.source, mne.Covariance):
            matrix[np.ix_(touched, touched)] = covariance_matrix(self.source, channels)
            return {self.name: matrix}
        low, high = sensors.band
        scatters = spectra.BandScatters({f"{low:g} to {high:g} Hz": sensors.band})
        for source in self._sources():
            channels.require_grade(source.info, f"the noise {self.name!r}")
            if maxwell_rank(sensors.info) and not maxwell_rank(source.info) and channels.of("mag", "grad").any():
                raise ValueError(
                    f"The data were Maxwell-filtered and the noise {self.name!r} was not; filter it in the same way, "
                    "after mne.preprocessing.maxwell_filter_prepare_emptyroom for an empty room."
                )
            single = as_single_trial(source) if isinstance(source, mne.Evoked) else source
            for piece in spectra.pieces(single, channels, self._window(source.times)):
                scatters.add(piece, source.info["sfreq"])
        (matrix[np.ix_(touched, touched)],) = scatters.covariances(f"The noise {self.name!r}").values()
        return {self.name: matrix}

    def _types(self) -> Sequence[str]:
        return ("mag", "grad", "eeg")

    def _sources(self) -> list[Any]:
        return list(self.source) if isinstance(self.source, list | tuple) else [self.source]

    def _window(self, times: np.ndarray) -> spectra.Window:
        return None, None

    def _good(self) -> set[str]:
        holders = [each if isinstance(each, mne.Covariance) else each.info for each in self._sources()]
        return set.intersection(*(set(each.ch_names) - set(each["bads"]) for each in holders))

    def _touched(self, channels: Channels) -> np.ndarray:
        present = np.isin(channels.names, list(self._good()))
        touched = channels.of(*(kind for kind in self._types() if present[channels.of(kind)].any()))
        if not touched.any():
            raise ValueError(
                f"The noise {self.name!r} has no good {' or '.join(self._types())} channel in common with the data "
                f"({channels}); leave it out, or call rename_channels."
            )
        return touched


@dataclass(frozen=True, eq=False)
class EmptyRoom(NoiseCovariance):
    """The noise of the MEG system with nobody in it. It gets the data's projectors, and touches no EEG.

    Parameters
    ----------
    source : mne.io.Raw, mne.Epochs or mne.Covariance
        A recording also gets the data's filter. A covariance should come from data that were filtered alike.
    name : str
        Its name in ``fit.hyperparameters``.
    """

    name: str = field(default="empty room", kw_only=True)

    def _types(self) -> Sequence[str]:
        return ("mag", "grad")


@dataclass(frozen=True, eq=False)
class Baseline(NoiseCovariance):
    """The noise before the stimulus.

    Parameters
    ----------
    source : mne.Epochs, mne.Evoked, a list of them, or mne.Covariance
        The samples before 0 s count, of all conditions together. An average is scaled by its `nave` to a single trial.
    name : str
        Its name in ``fit.hyperparameters``.
    """

    name: str = field(default="baseline", kw_only=True)

    def __post_init__(self) -> None:
        kinds = mne.Evoked | spectra.Ongoing.__value__
        strangers = [f"holds a {type(each).__name__}" for each in self._sources() if not isinstance(each, kinds)]
        if not isinstance(self.source, mne.Covariance) and (strangers or not self._sources()):
            raise TypeError(
                f"The noise {self.name!r} {strangers[0] if strangers else 'is an empty list'}; pass mne.Epochs, "
                "mne.Evoked, a list of them, or one mne.Covariance."
            )

    def _window(self, times: np.ndarray) -> spectra.Window:
        before = times[times < 0]
        if len(before) < 2:
            raise ValueError(
                "The baseline has no samples before 0 s; pass epochs or averages that have, or use NoiseCovariance."
            )
        return None, before[-1]
