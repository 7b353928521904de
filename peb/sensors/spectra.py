"""Epochs and continuous recordings in pieces, as cosine transforms, so that no copy of the whole is ever made."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import mne
import numpy as np
from scipy import fft

from peb.sensors.channels import Channels

type Band = tuple[float, float]
type Window = tuple[float | None, float | None]
type Ongoing = mne.BaseEpochs | mne.io.BaseRaw

# A high-pass filter from this frequency up, in Hz, has removed offsets as well as a baseline would.
OFFSET_FREE = 0.5
# Continuous data are cut into pieces of about this many seconds, which resolves 0.1 Hz.
_PIECE = 5.0
# Epochs are read this many numbers at a time.
_BATCH = 2**22


class Spectrum(NamedTuple):
    """Orthonormal cosine `coefficients` of shape (..., channels, samples), of pieces sampled at `sfreq`."""

    coefficients: np.ndarray
    sfreq: float

    def within(self, band: Band) -> np.ndarray:
        """The coefficients from the band's lower edge up to, but without, its upper one; never the mean."""
        return self.coefficients[..., self._orders(band)]

    def frequencies(self, band: Band) -> np.ndarray:
        """Those of `within`, in Hz."""
        return np.linspace(0, self.sfreq / 2, self.coefficients.shape[-1], endpoint=False)[self._orders(band)]

    def _orders(self, band: Band) -> slice:
        edges = np.minimum(np.array(band) * 2 / self.sfreq, 1) * self.coefficients.shape[-1]
        start, stop = np.ceil(edges.round(6)).astype(int)
        return slice(max(start, 1), stop)


class BandScatters:
    """The outer products of signals within each of the `bands`, summed over time as the pieces come in."""

    def __init__(self, bands: Mapping[str, Band]) -> None:
        self.bands, self.sums, self.seconds = bands, dict.fromkeys(bands, np.zeros(())), 0.0

    def add(self, data: np.ndarray, sfreq: float, operator: np.ndarray | None = None) -> list[np.ndarray]:
        """Take in `operator` times `data` (pieces, channels, times), and give its coefficients within each band."""
        whole = spectrum(data, sfreq)
        parts = [part if operator is None else operator @ part for part in map(whole.within, self.bands.values())]
        self.sums = {
            name: self.sums[name] + scatter(part) / sfreq for name, part in zip(self.bands, parts, strict=True)
        }
        self.seconds += data[:, 0].size / sfreq
        return parts

    def covariances(self, holder: str) -> dict[str, np.ndarray]:
        """By band, the means over time, shape (signals, signals); refused if `holder` has nothing in one."""
        if empty := [name for name, total in self.sums.items() if not total.any()]:
            raise ValueError(f"{holder} is too short to hold band {empty[0]!r}, or is flat; widen one of them.")
        return {name: total / self.seconds for name, total in self.sums.items()}


def without_bad_epochs(recording: Ongoing | mne.Evoked) -> Ongoing | mne.Evoked:
    """`recording`, or a copy if it is epochs on disk: those learn which are bad, in place, when they are read."""
    if not isinstance(recording, mne.BaseEpochs):
        return recording
    epochs = recording if recording.preload else recording.copy().drop_bad(verbose="error")
    if not len(epochs):
        raise ValueError("All epochs were dropped; see epochs.drop_log, and relax the rejection limits.")
    return epochs


def pieces(recording: Ongoing | mne.Evoked, channels: Channels, window: Window = (None, None)) -> Iterator[np.ndarray]:
    """The data within `window`, in arrays of shape (pieces, channels, times). Spans annotated as bad are left out."""
    rows = channels.rows(recording.ch_names, "the recording")
    inside = np.flatnonzero(time_mask(recording.times, recording.info["sfreq"], *window, "The window"))
    start, stop = inside[0], inside[-1] + 1
    batches: Iterable[np.ndarray]
    if isinstance(recording, mne.Evoked):
        batches = [recording.data[None, rows, start:stop]]
    elif isinstance(recording, mne.BaseEpochs):
        epochs = without_bad_epochs(recording)
        size = max(1, _BATCH // (len(epochs.times) * len(epochs.ch_names)))
        batches = (
            epochs.get_data(item=slice(first, first + size), copy=False, verbose="error")[:, rows, start:stop]
            for first in range(0, len(epochs), size)
        )
    else:
        batches = (recording.get_data(rows, *span, verbose="error")[None] for span in _spans(recording, start, stop))
    for batch in batches:
        if np.iscomplexobj(batch):
            raise ValueError("The recording holds complex numbers; pass the real signal, before apply_hilbert.")
        channels.require_finite(batch.sum(axis=(0, 2)), "the recording")
        yield batch


def spectrum(data: np.ndarray, sfreq: float) -> Spectrum:
    """Of `data` of shape (..., channels, times)."""
    return Spectrum(fft.dct(data, norm="ortho"), sfreq)


def scatter(coefficients: np.ndarray) -> np.ndarray:
    """The sum of the outer products over the channels of an array of shape (pieces, channels, frequencies)."""
    columns = coefficients.swapaxes(0, 1).reshape(coefficients.shape[1], -1)
    return columns @ columns.T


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


def _spans(raw: mne.io.BaseRaw, start: int, stop: int) -> list[tuple[int, int]]:
    """The first and the stop sample of each piece. None crosses a join between recordings, or holds a bad sample."""
    sfreq, notes = raw.info["sfreq"], raw.annotations
    bad = [text.lower().startswith(("bad", "edge")) for text in notes.description]
    onsets = notes.onset[bad] - raw.first_time
    gaps = np.round(sfreq * np.c_[onsets, onsets + notes.duration[bad]]).astype(int).clip(start, stop)
    spans: list[tuple[int, int]] = []
    length = fft.next_fast_len(max(round(_PIECE * sfreq), 2), real=True)
    for first, last in [*sorted(gaps.tolist()), (stop, stop)]:
        if first - start > 1:
            edges = [*range(start, max(first - length // 2, start + 1), length), first]
            spans += pairwise(edges)
        start = max(start, last)
    if not spans:
        raise ValueError("All of the recording is annotated as bad in the window; check raw.annotations.")
    return spans
