"""Epochs, averages or a continuous recording as stretches of noise, and the subspace that they occupy."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import mne
import numpy as np

from peb.noise.folds import Folds, Moments
from peb.sensors.bandwidth import cosine_spectrum
from peb.sensors.channels import Channels, common_channels
from peb.sensors.covariance import as_single_trial, type_scales
from peb.sensors.spectra import OFFSET_FREE, time_mask, without_bad_epochs
from peb.sensors.subspace import Stretch, maxwell_rank, project_out, projection_vectors, signal_subspace

type Recordings = mne.BaseEpochs | mne.Evoked | mne.io.BaseRaw | Sequence[mne.BaseEpochs | mne.Evoked | mne.io.BaseRaw]

# The subspace is found from about this many independent samples for each channel, where there are more.
_SAMPLES_FOR_RANK = 3
# Each of two stretches of an average needs two samples to vary at all.
_FEWEST_SAMPLES = 4


@dataclass(frozen=True, eq=False)
class Samples:
    """Noise, in coordinates that are free of units and of every direction that was removed from the data.

    `patterns`, of shape (channels, dimensions), takes the coordinates of `folds` back to `channels`. `nfree` is the
    degrees of freedom.
    """

    channels: Channels
    infos: tuple[mne.Info, ...]
    folds: Folds
    patterns: np.ndarray
    nfree: int


@dataclass(frozen=True, eq=False)
class _Run:
    """`data` has shape (epochs, all channels, times) and may be the user's own array.

    `onsets` are the samples of the events. Raw data and an average are one epoch, and have none.
    """

    info: mne.Info
    data: np.ndarray
    window: slice
    offsets: np.ndarray
    onsets: np.ndarray | None
    averaged: bool = False

    def outline(self) -> mne.Evoked:
        """The extremes of each channel, which show those that are flat or not finite."""
        return mne.EvokedArray(np.c_[self.data.min(axis=(0, 2)), self.data.max(axis=(0, 2))], self.info, verbose=False)

    def stretches(self, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """What is held out whole, each with its offsets: the epochs, or `count` pieces of continuous data."""
        if self.onsets is not None:
            return list(zip(self.data[..., self.window], self.offsets, strict=True))
        values = self.data[0, :, self.window]
        return [(piece, self.offsets[0]) for piece in np.array_split(values, min(count, values.shape[1]), axis=1)]

    def count(self, rows: np.ndarray) -> int:
        """The samples in the window. Those of an average are so few that only independent ones count, less its mean."""
        if not self.averaged:
            return self.data[:, 0, self.window].size
        values = (self.data[..., self.window] - self.offsets)[0, rows]
        return len(cosine_spectrum(values, self.info["sfreq"], self.info["lowpass"])[1]) - 1

    def spread(self, rows: np.ndarray) -> np.ndarray:
        """Samples from all over the run, beyond the window too, as a baseline may be too short to show the rank."""
        total = len(self.data) * self.data.shape[2]
        wanted = _SAMPLES_FOR_RANK * len(rows) * max(self.info["sfreq"] / (2 * self.info["lowpass"]), 1)
        epochs, times = np.divmod(np.linspace(0, total - 1, min(int(wanted), total), dtype=int), self.data.shape[2])
        return (self.data[epochs, :, times] - self.offsets[epochs, :, 0])[:, rows].T


def read_samples(recordings: Recordings, tmin: float | None, tmax: float | None, n_folds: int) -> Samples:
    """The samples from `tmin` to `tmax`, in `n_folds` parts or as many as there are epochs."""
    entries = list(recordings) if isinstance(recordings, list | tuple) else [recordings]
    if not entries:
        raise ValueError("The list of epochs is empty; pass at least one mne.Epochs or mne.Evoked.")
    runs = [_read(entry, tmin, tmax) for entry in entries]
    outlines, infos = [run.outline() for run in runs], tuple(run.info for run in runs)
    channels = common_channels(outlines, [], [])
    for outline in outlines:
        channels.take(outline.data, outline.ch_names, "the data")
    rows = [channels.rows(info["ch_names"], "the data") for info in infos]
    parts = _parts(runs, rows, n_folds)

    removed = projection_vectors(channels, [projector for info in infos for projector in info["projs"]])
    powers = np.sum([np.sum(project_out(removed, part) ** 2, axis=1) for part in parts], axis=0)
    scales = type_scales(powers / sum(part.shape[1] for part in parts), channels, "The noise window")
    spreads, averaged = list(map(_Run.spread, runs, rows, strict=True)), all(run.averaged for run in runs)
    # Averages may be sums of one another, and joined they would seem long enough to show the rank.
    spread = list(map(Stretch, spreads if averaged else [np.hstack(spreads)], infos, strict=False))
    limit = maxwell_rank(infos[0])
    basis = signal_subspace(channels, scales, spread, removed, None, {"meg": limit} if limit else {})
    electric = np.count_nonzero(basis[:, channels.of("eeg")], axis=1) > 0
    folds = Folds.of((Moments.of(basis @ part) for part in parts), basis * scales, electric)
    nfree = max(sum(map(_Run.count, runs, rows, strict=True)) - (not averaged), 1)
    return Samples(channels, infos, folds, project_out(removed, (basis * scales**2).T), nfree)


def _parts(runs: list[_Run], rows: list[np.ndarray], n_folds: int) -> list[np.ndarray]:
    """Each part takes neighbouring stretches, so that slow noise is seldom both fitted and held out.

    Epochs are neighbours by their events, whichever condition holds them. Where runs have events at the same sample,
    the data break the tie, so the order of the list does not show either.
    """
    epochs: list[tuple] = []
    placed = []
    for run, used in zip(runs, rows, strict=True):
        stretches = [(used, *stretch) for stretch in run.stretches(n_folds)]
        if run.onsets is None:
            placed += _placed(stretches)
        else:
            epochs += zip(run.onsets, run.data[:, used[0], run.window].var(axis=1), stretches, strict=True)
    placed += _placed([entry[2] for entry in sorted(epochs, key=lambda entry: entry[:2])])
    if len(placed) < 2:
        raise ValueError(
            "There is 1 epoch, and cross-validation needs 2 or more; pass more, or the continuous mne.io.Raw."
        )
    placed.sort(key=lambda entry: entry[0])
    return [
        np.hstack([values[used] - offsets[used] for _, used, values, offsets in placed[part[0] : part[-1] + 1]])
        for part in np.array_split(np.arange(len(placed)), min(n_folds, len(placed)))
    ]


def _placed(stretches: list[tuple]) -> list[tuple]:
    """Each of `stretches` after its place among them, from 0 to 1."""
    return [((at + 0.5) / len(stretches), *stretch) for at, stretch in enumerate(stretches)]


def _read(recording: Any, tmin: float | None, tmax: float | None) -> _Run:
    if not isinstance(recording, mne.BaseEpochs | mne.Evoked | mne.io.BaseRaw):
        raise TypeError(
            f"The data are a {type(recording).__name__}; pass mne.Epochs, mne.Evoked, mne.io.Raw or a list of them."
        )
    info, times = recording.info, recording.times
    if isinstance(recording, mne.io.BaseRaw):
        window = _window(times, info["sfreq"], tmin, None if tmax == 0 else tmax)
        data = recording.get_data(start=window.start, stop=window.stop, reject_by_annotation="omit")[None]
        if data.shape[2] < 2:
            raise ValueError("The window has no samples outside BAD annotations; choose another, or remove them.")
        return _Run(info, data, slice(None), _mean(data, (0, 2)), onsets=None)

    before = times < -0.5 / info["sfreq"]
    averaged = isinstance(recording, mne.Evoked)
    if tmax == 0 and not before.any():
        raise ValueError(
            f"The {'averages' if averaged else 'epochs'} start at {times[0]:g} s and have no samples before 0; cut "
            "them with a baseline, or set tmin and tmax to a stretch of noise (tmax=None takes all)."
        )
    window = _window(times, info["sfreq"], tmin, tmax)
    if not averaged:
        epochs = without_bad_epochs(recording)
        data, onsets = epochs.get_data(copy=False, verbose="error"), epochs.events[:, 0]
    elif len(times[window]) >= _FEWEST_SAMPLES:
        data, onsets = as_single_trial(recording).data[None], None
    else:
        raise ValueError(
            f"The noise window holds {len(times[window])} sample(s) of the average {recording.comment!r}, and needs "
            f"{_FEWEST_SAMPLES} or more; keep a longer baseline, or pass the epochs."
        )
    if recording.baseline is not None or info["highpass"] >= OFFSET_FREE:
        offsets = np.zeros((1, 1, 1))
    elif averaged:
        # Its mean over all times would hold the response.
        offsets = _mean(data[..., window], (2,))
    else:
        offsets = _mean(data[..., : before.sum()], (2,)) if before.sum() > 1 else _mean(data, (0, 2))
    return _Run(info, data, window, np.broadcast_to(offsets, (*data.shape[:2], 1)), onsets, averaged)


def _mean(data: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    # A bad channel may hold anything.
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(data.mean(axis=axes, keepdims=True), posinf=0, neginf=0)


def _window(times: np.ndarray, sfreq: float, tmin: float | None, tmax: float | None) -> slice:
    for name, value in (("tmin", tmin), ("tmax", tmax)):
        if value is not None and not (isinstance(value, Real) and np.isfinite(float(value))):
            raise ValueError(f"{name} is {value!r}; pass a number in seconds, or None.")
    inside = np.flatnonzero(time_mask(times, sfreq, tmin, tmax, "The noise window"))
    return slice(int(inside[0]), int(inside[-1]) + 1)
