"""Each kind of feature in one window, as blocks of named columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from peb.features import envelopes, latency, sensors, spectrum
from peb.features.maps import source_names
from peb.features.signals import Piece, Signals
from peb.features.table import pair_names
from peb.sensors.spectra import Band, Window

# Power is given in (nA m)².
_POWER_UNIT = 1e-18
# Power below this share of a row's strongest counts as that much, so that zero neither is infinite nor an outlier.
_FLOOR = 1e-8
# The name of a column that describes all sources together.
_BRAIN = "brain"


class Block(NamedTuple):
    """`values` of shape (rows, items), for one band or for none."""

    band: str | None
    items: Sequence[str]
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Measures:
    """Has a method for each kind of feature. Those about envelopes need labels."""

    signals: Signals
    bands: dict[str, Band]
    window: Window
    per_trial: bool
    orthogonalize: bool

    def power(self) -> list[Block]:
        fit, labels, space = self.signals.fit, self.signals.labels, self.signals.fit.filter.space
        powers = [
            fit.power(each, self.bands, labels=labels, windows={"": self.window}, per_trial=self.per_trial, run=run)
            for each, run in zip(self.signals.recordings, self.signals.runs, strict=True)
        ]
        if self.per_trial:
            values = np.concatenate([np.asarray(each.trials) for each in powers], dtype=float)
        else:
            values = np.average([each.total for each in powers], 0, self.signals.shares(self.window))[None]
        values = values[..., 0] / _POWER_UNIT
        floor = np.maximum(_FLOOR * values.max(axis=1, keepdims=True), np.finfo(np.float32).tiny)
        values = np.log10(np.maximum(values, floor, out=values), out=values)
        items = powers[0].labels or source_names(space)
        return [Block(band, items, values[..., at]) for at, band in enumerate(self.bands)]

    def variability(self) -> list[Block]:
        return self._of_envelopes(self.signals.of_labels[0], envelopes.variability)

    def correlation(self) -> list[Block]:
        names = self.signals.of_labels[0]
        upper = np.triu_indices(len(names), 1)
        return self._of_envelopes(
            pair_names(names, upper), lambda signals: envelopes.correlation(signals, self.orthogonalize)[upper]
        )

    def covariance(self) -> list[Block]:
        infos, used = [each.info for each in self.signals.recordings], self.signals.fit.filter.channels
        names = sensors.full_array(infos, used)
        upper = np.triu_indices(len(names))
        rows = [
            [matrix[upper] for matrix in sensors.band_covariances(pieces, self.bands).values()]
            for pieces in self._rows([sensors.restoration(info, used, names) for info in infos])
        ]
        return self._by_band(pair_names(names, upper), rows)

    def alpha_peak(self) -> list[Block]:
        peaks = [[spectrum.alpha_peak(power[0], hertz)] for power, hertz in self._spectra(labelled=False)]
        return [Block(None, [_BRAIN], np.array(peaks))]

    def slope(self) -> list[Block]:
        slopes = [spectrum.slope(power, hertz) for power, hertz in self._spectra(labelled=True)]
        return [Block(None, [_BRAIN, *self.signals.of_labels[0]], np.array(slopes))]

    def latency(self) -> list[Block]:
        settings = self.signals.fit.settings
        window = (settings["tmin"], settings["tmax"]) if self.window == (None, None) else self.window
        if self.per_trial:
            return [Block(None, [_BRAIN], latency.of_trials(self.signals, window)[:, None])]
        times = latency.of_conditions(self.signals, window)
        return [Block(None, list(times), np.array([list(times.values())]))]

    def _rows(self, matrices: Sequence[np.ndarray]) -> Iterable[Iterable[Piece]]:
        """The pieces that make up each row of the table."""
        pieces = self.signals.pieces(matrices, self.window)
        return ([Piece(trial[None], sfreq)] for data, sfreq in pieces for trial in data) if self.per_trial else [pieces]

    def _by_band(self, items: Sequence[str], rows: list[list[np.ndarray]]) -> list[Block]:
        return [Block(band, items, np.array([row[at] for row in rows])) for at, band in enumerate(self.bands)]

    def _of_envelopes(self, items: Sequence[str], measure: Callable[[np.ndarray], np.ndarray]) -> list[Block]:
        rows = self._rows(self.signals.from_sensors(self.signals.of_labels[1]))
        return self._by_band(items, [[*map(measure, envelopes.analytic(row, self.bands).values())] for row in rows])

    def _spectra(self, labelled: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each row, the spectrum of the whole brain above those of the labels, and their frequencies."""
        hertz, brain = spectrum.frequencies(each.info for each in self.signals.recordings), self.signals.of_brain
        rows = np.vstack([brain, self.signals.of_labels[1]]) if labelled else brain
        for pieces in self._rows(self.signals.from_sensors(rows)):
            power = spectrum.density(pieces, hertz)
            yield np.vstack([power[: len(brain)].sum(axis=0), power[len(brain) :]]), hertz
