"""The covariance of induced or resting activity in a band, and how many independent samples it rests on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from peb.fusion import Runs
from peb.inverse.inputs import Entry
from peb.inverse.options import Options
from peb.reml.estimate import root_of
from peb.results.recording import default_window
from peb.sensors import spectra
from peb.sensors.channels import Channels
from peb.sensors.subspace import Stretch

# The spectrum that gives the effective number of samples is averaged over this many Hz.
_RESOLUTION = 0.5
# This many samples for each channel are kept to find the rank.
_KEPT = 4


class Ongoing(NamedTuple):
    """The `scatter`, over `n_times` time points, of the band-limited channels. `stretch` is a sample of them."""

    scatter: np.ndarray
    n_times: int
    n_samples: float
    stretch: Stretch

    @staticmethod
    def samples(entries: Sequence[Ongoing], runs: Runs, scales: np.ndarray) -> tuple[np.ndarray, float]:
        """A root of the pooled scatter of channels that have these `scales`, and its number of independent samples."""
        aligned = (runs.aligned(runs.aligned(each.scatter, run).T, run) for run, each in enumerate(entries))
        covariance = sum(aligned) / np.outer(scales, scales) / sum(each.n_times for each in entries)
        count = sum(each.n_samples for each in entries)
        return scales[:, None] * root_of(count * covariance), count


def read_ongoing(entry: Entry, channels: Channels, options: Options) -> Ongoing:
    """One pass over Epochs or Raw data.

    Cosine coefficients of a stationary signal are nearly independent. With p the expected power of each in the band,
    their scatter is as certain as that of (Σp)² / Σp² samples of equal power.
    """
    recording, info = entry.recording, entry.recording.info
    band, window = options.band(info), default_window(recording.times, options.tmin, options.tmax)
    mean = np.empty(0)
    if options.activity == "induced":
        inside = spectra.time_mask(recording.times, info["sfreq"], *window, "The window")
        mean = channels.take(entry.evoked.data, entry.evoked.ch_names, "the average")[:, inside]
    size, n_bins = len(channels.names), int(info["sfreq"] / 2 / _RESOLUTION) + 1
    scatter, powers, counts = np.zeros((size, size)), np.zeros((size, n_bins)), np.zeros(n_bins)
    n_times, kept = 0, np.empty((size, 0))
    for piece in spectra.pieces(recording, channels, window):
        spectrum = spectra.spectrum(piece - mean if mean.size else piece, info["sfreq"])
        inside, n_times = spectrum.within(band), n_times + piece.shape[0] * piece.shape[2]
        bins = (spectrum.frequencies(band) / _RESOLUTION).astype(int)
        scatter += spectra.scatter(inside)
        np.add.at(powers.T, bins, np.einsum("ijk,ijk->kj", inside, inside))
        np.add.at(counts, bins, len(piece))
        if kept.shape[1] < _KEPT * size:
            kept = np.hstack([kept, *inside])[:, : _KEPT * size]
    if not scatter.any():
        raise ValueError(
            f"The data hold nothing from {band[0]:g} to {band[1]:g} Hz in the window; widen the band or the window."
        )
    live = powers[powers.any(axis=1)]
    n_samples = float(np.median(live.sum(axis=1) ** 2 / np.sum(live**2 / counts.clip(1), axis=1)))
    if options.activity == "induced":
        n_samples *= 1 - 1 / entry.evoked.nave
    return Ongoing(scatter, n_times, n_samples, Stretch(kept * np.sqrt(counts.sum() / n_times), info, kept.shape[1]))
