"""One subject's recordings as a stream of a few linear combinations of their channels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import mne
import numpy as np

from peb.priors.user import AnyLabel
from peb.results import Inversion
from peb.results.labels import label_filter
from peb.results.recording import Recording
from peb.sensors import spectra
from peb.sensors.spectra import Window


class Piece(NamedTuple):
    """`data` of shape (trials or spans, signals, times), sampled at `sfreq`."""

    data: np.ndarray
    sfreq: float


@dataclass(frozen=True, eq=False)
class Signals:
    """`recordings` under the filter of `fit`, each with the lead field of its number in `runs`."""

    fit: Inversion
    recordings: Sequence[Recording]
    runs: Sequence[int]
    labels: list[AnyLabel] | None

    @cached_property
    def of_labels(self) -> tuple[tuple[str, ...], np.ndarray]:
        """The labels' names, and the rows that take the filter's modes to their mean currents."""
        if self.labels is None:
            return (), np.empty((0, len(self.fit.filter.operator)))
        return label_filter(self.labels, self.fit.filter)

    @cached_property
    def of_brain(self) -> np.ndarray:
        """At most a row for each mode, whose squares sum to those of all sources' currents."""
        return np.asarray(np.linalg.qr(self.fit.filter.reported_rows()[0], mode="r"))

    def from_sensors(self, rows: np.ndarray) -> list[np.ndarray]:
        """`rows` over the modes as a matrix over the filter's channels, for each recording."""
        return [rows @ self.fit.filter.operator_of(run) for run in self.runs]

    def pieces(self, matrices: Sequence[np.ndarray], window: Window) -> Iterator[Piece]:
        """Each recording's data within `window`, times its matrix."""
        for recording, matrix in zip(self.recordings, matrices, strict=True):
            for data in spectra.pieces(recording, self.fit.filter.channels, window):
                yield Piece(matrix @ data, recording.info["sfreq"])

    def shares(self, window: Window) -> list[float]:
        """Numbers in proportion to the time that each recording stands for."""
        if len(self.recordings) == 1:
            return [1.0]
        return [self._seconds(recording, window) for recording in self.recordings]

    def _seconds(self, recording: Recording, window: Window) -> float:
        sizes = (data[:, 0].size for data in spectra.pieces(recording, self.fit.filter.channels, window))
        return sum(sizes) * (recording.nave if isinstance(recording, mne.Evoked) else 1) / recording.info["sfreq"]


def event_names(epochs: mne.BaseEpochs) -> list[str]:
    """The name of each trial's event."""
    names = {code: name for name, code in epochs.event_id.items()}
    return [names[code] for code in epochs.events[:, 2]]
