"""Further components of the sensor noise. Each gets the data's reference and projectors from the reduction."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import compress

import mne
import numpy as np

from peb.priors.base import NoisePrior, Sensors
from peb.sensors import spectra
from peb.sensors.channels import Channels
from peb.sensors.covariance import covariance_matrix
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
        info, (low, high) = self.source.info, sensors.band
        channels.require_grade(info, f"the noise {self.name!r}")
        if maxwell_rank(sensors.info) and not maxwell_rank(info) and channels.of("mag", "grad").any():
            raise ValueError(
                f"The data were Maxwell-filtered and the noise {self.name!r} was not; filter it in the same way, after "
                "mne.preprocessing.maxwell_filter_prepare_emptyroom for an empty room."
            )
        scatters = spectra.BandScatters({f"{low:g} to {high:g} Hz": sensors.band})
        for piece in spectra.pieces(self.source, channels, self._window()):
            scatters.add(piece, info["sfreq"])
        (matrix[np.ix_(touched, touched)],) = scatters.covariances(f"The noise {self.name!r}").values()
        return {self.name: matrix}

    def _types(self) -> Sequence[str]:
        return ("mag", "grad", "eeg")

    def _window(self) -> spectra.Window:
        return None, None

    def _good(self) -> set[str]:
        holder = self.source if isinstance(self.source, mne.Covariance) else self.source.info
        return set(self.source.ch_names) - set(holder["bads"])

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
    source : mne.Epochs or mne.Covariance
        Of epochs, the samples before 0 s count.
    name : str
        Its name in ``fit.hyperparameters``.
    """

    name: str = field(default="baseline", kw_only=True)

    def _window(self) -> spectra.Window:
        before = self.source.times[self.source.times < 0]
        if len(before) < 2:
            raise ValueError("The baseline has no samples before 0 s; pass such epochs, or use NoiseCovariance.")
        return None, before[-1]
