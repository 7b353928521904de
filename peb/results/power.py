"""Source power by band, window and label, from covariances of the sensors and never from source time courses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import mne
import numpy as np
import pandas as pd
from scipy import sparse

from peb.anatomy.sources import Sources
from peb.priors.user import AnyLabel
from peb.results.filter import Filter
from peb.results.labels import label_masks
from peb.results.recording import Recording
from peb.results.tables import notebook_html
from peb.sensors import spectra
from peb.sensors.spectra import Band, Window

BANDS: dict[str, Band] = {"delta": (1, 4), "theta": (4, 8), "alpha": (8, 13), "beta": (13, 30), "gamma": (30, 45)}

# The most numbers in a result for single trials: 4 GB.
_MOST_VALUES = 10**9


@dataclass(frozen=True, eq=False, repr=False)
class Power:
    """The mean square current in (A m)², at each source or averaged over each label's sources.

    ``power["alpha"]`` is one band's total power: a Series by label, or else a source estimate. See also `get`.

    Attributes
    ----------
    total, evoked, induced : ndarray, shape (labels or sources, bands, windows)
        The power of the trials, of their average, and of the trials around their average. Raw data have only the
        total, and the others are None.
    trials : ndarray, shape (trials, labels or sources, bands, windows), or None
        The total power of each trial in single precision, if it was asked for.
    bands, windows : dict
        By name, their two ends in Hz and in seconds.
    labels : tuple of str
        Empty for power at each source.
    """

    total: np.ndarray
    evoked: np.ndarray | None
    induced: np.ndarray | None
    trials: np.ndarray | None
    bands: dict[str, Band]
    windows: dict[str, Window]
    labels: tuple[str, ...]
    space: Sources

    def __repr__(self) -> str:
        places = f"{len(self.total)} {'labels' if self.labels else 'sources'}"
        return f"<Power | {places}, bands {list(self.bands)}, windows {list(self.windows)}>"

    def _repr_html_(self) -> str:
        return notebook_html(repr(self), self.to_data_frame())

    def __getitem__(self, band: str) -> pd.Series | mne.SourceEstimate:
        return self.get(band)

    def get(self, band: str, window: str | None = None, activity: str = "total") -> pd.Series | mne.SourceEstimate:
        """One map of power, in (A m)².

        Parameters
        ----------
        band : str
            Its name.
        window : str, optional
            Its name, which is needed if there are several.
        activity : {"total", "evoked", "induced"}
            Raw data have only the first.

        Returns
        -------
        pandas.Series or source estimate
            By label if there are labels.
        """
        window = next(iter(self.windows)) if window is None and len(self.windows) == 1 else window
        for name, kind, known in ((band, "band", self.bands), (window, "window", self.windows)):
            if name not in known:
                raise KeyError(f"No {kind} is named {name!r}; choose from {list(known)}.")
        if activity not in self._activities():
            raise KeyError(f"There is no {activity!r} power; choose from {list(self._activities())}.")
        values = self._activities()[activity][:, [*self.bands].index(band), [*self.windows].index(str(window))]
        return pd.Series(values, self.labels, name=band) if self.labels else self.space.estimate(values[:, None], 0, 1)

    def to_data_frame(self) -> pd.DataFrame:
        """A row for each label or source, band and window, with a column for each activity."""
        places = {"label": self.labels} if self.labels else {"source": range(len(self.total))}
        levels = {**places, "band": list(self.bands), "window": list(self.windows)}
        index = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
        return pd.DataFrame({name: values.ravel() for name, values in self._activities().items()}, index).reset_index()

    def _activities(self) -> dict[str, np.ndarray]:
        named = {"total": self.total, "evoked": self.evoked, "induced": self.induced}
        return {name: values for name, values in named.items() if values is not None}


def source_power(
    spatial: Filter,
    recording: Recording,
    run: int,
    bands: Mapping[str, Band],
    windows: Mapping[str, Window],
    labels: AnyLabel | Sequence[AnyLabel] | None,
    per_trial: bool,
) -> Power:
    """See `Inversion.power`."""
    bands, windows = checked_bands(bands, recording.info["sfreq"]), _pairs(windows, "windows", "{'late': (0.2, 0.5)}")
    names, masks = ((), None) if labels is None else label_masks(labels, spatial.space)
    if per_trial and not isinstance(recording, mne.BaseEpochs):
        raise TypeError(f"per_trial needs mne.Epochs, not {type(recording).__name__}; cut epochs first.")
    recording, meter = spectra.without_bad_epochs(recording), _Meter(spatial, masks)
    sfreq, continuous = recording.info["sfreq"], isinstance(recording, mne.io.BaseRaw)
    shape = (meter.size, len(bands), len(windows))
    total, evoked, trials = np.empty(shape), np.empty(shape), _room(len(recording), shape) if per_trial else None
    for at, (name, window) in enumerate(windows.items()):
        scatters, summed, done, operator = spectra.BandScatters(bands), np.zeros(()), 0, spatial.operator_of(run)
        for piece in spectra.pieces(recording, spatial.channels, window):
            parts = scatters.add(piece, sfreq, operator)
            if trials is not None:
                powers = np.stack([meter.of_trials(part) for part in parts], axis=-1)
                trials[done : done + len(piece), ..., at] = powers / piece.shape[2]
            summed, done = summed if continuous else summed + piece.sum(axis=0, keepdims=True), done + len(piece)
        total[..., at] = np.transpose([*map(meter.of_scatter, scatters.covariances(f"Window {name!r}").values())])
        if not continuous:
            parts = spectra.BandScatters(bands).add(summed / done, sfreq, operator)
            evoked[..., at] = np.transpose([meter.of_scatter(spectra.scatter(part)) for part in parts]) / piece.shape[2]
    if continuous:
        return Power(total, None, None, None, bands, windows, names, spatial.space)
    return Power(total, evoked, np.maximum(total - evoked, 0), trials, bands, windows, names, spatial.space)


def _room(n_trials: int, shape: tuple[int, ...]) -> np.ndarray:
    if (count := n_trials * np.prod(shape)) > _MOST_VALUES:
        raise ValueError(f"{count} values are past the limit of {_MOST_VALUES}; use labels, or fewer trials.")
    return np.empty((n_trials, *shape), np.float32)


def checked_bands(bands: Mapping[str, Band], sfreq: float) -> dict[str, Band]:
    """`bands`, refused unless each is a named range of frequencies that data sampled at `sfreq` hold."""
    named = _pairs(bands, "bands", "{'alpha': (8, 13)}")
    for name, (low, high) in named.items():
        if low is None or high is None or not 0 <= low < high <= sfreq / 2:
            raise ValueError(f"Band {name!r} is {low} to {high} Hz; give rising frequencies from 0 to {sfreq / 2:g}.")
    return named


def _pairs(given: Any, name: str, example: str) -> dict[str, Any]:
    def is_pair(value: Any) -> bool:
        return np.shape(value) == (2,) and all(each is None or isinstance(each, Real) for each in value)

    if not (isinstance(given, Mapping) and given and all(map(is_pair, given.values()))):
        raise ValueError(f"{name} is {given!r}; name each one's two ends, as in {example}.")
    return {key: tuple(value) for key, value in given.items()}


class _Meter:
    """Takes data in a filter's modes to the power of each source, or with `masks` to the mean over each label."""

    def __init__(self, spatial: Filter, masks: sparse.csr_array | None) -> None:
        self.rows, owners = spatial.reported_rows()
        self.sums = sparse.csr_array(
            (np.ones(len(owners)), (owners, np.arange(len(owners)))), (len(spatial.space), len(owners))
        )
        self.labelled = masks is not None
        if masks is not None:
            self.sums = sparse.csr_array(masks / masks.sum(axis=1)[:, None]) @ self.sums
        self.size, self.forms = self.sums.shape[0], np.empty(0)

    def of_scatter(self, scatter: np.ndarray) -> np.ndarray:
        return self.sums @ np.einsum("ij,ij->i", self.rows @ scatter, self.rows)

    def of_trials(self, coefficients: np.ndarray) -> np.ndarray:
        """The sums of squares for `coefficients` of shape (trials, modes, frequencies); shape (trials, places)."""
        if not self.labelled:
            return np.array([self.sums @ np.sum((self.rows @ trial) ** 2, axis=1) for trial in coefficients])
        if not self.forms.size:
            # A label's power is one quadratic form in the modes, however many sources it has.
            parts = (self.sums[[at]] for at in range(self.size))
            self.forms = np.array([(self.rows[p.indices].T * p.data @ self.rows[p.indices]).ravel() for p in parts])
        return (coefficients @ coefficients.mT).reshape(len(coefficients), -1) @ self.forms.T
