"""How well a fit's currents predict channels that it has not seen."""

from collections.abc import Iterator

import mne
import numpy as np
import pandas as pd

from peb.forward.lead_fields import lead_field
from peb.forward.variations import Variations
from peb.inverse.fitting import fit_prepared
from peb.inverse.inputs import Inputs
from peb.inverse.options import Options
from peb.inverse.prepare import prepare
from peb.inverse.reduction import Reduction
from peb.inverse.response import band_spectrum
from peb.results.filter import Filter
from peb.results.inversion import Inversion

# The sensors are halved this often, which makes eight regions.
_HALVINGS = 3
# With fewer channels than this, a region is a single channel or none.
_FEWEST_CHANNELS = 16


def held_out_errors(reduction: Reduction, inputs: Inputs, regions: list[np.ndarray]) -> pd.Series:
    """For each model, the share of the sensors' power that it fails to predict, each region from all the others."""
    prediction, models = _Prediction(reduction, inputs.options), inputs.models
    errors = pd.Series(0.0, list(models), name="held_out_error")
    for region in regions:
        fits = fit_prepared(prepare(inputs.without(region)))[1]
        errors += [prediction.errors(fits[name], model.forward)[region].sum() for name, model in models.items()]
    return errors


def lacking(inputs: Inputs) -> str:
    """What the sensors would need to be cut into regions; empty if nothing."""
    places = inputs.channels.around_head(inputs.info)
    if len(places) < _FEWEST_CHANNELS:
        return f"{_FEWEST_CHANNELS} channels and there are {len(places)}"
    return "" if np.nan_to_num(places).any(axis=1).all() else "the position of every sensor, as from set_montage"


def sensor_regions(inputs: Inputs) -> list[np.ndarray]:
    """Masks of neighbouring channels. Scattered ones would only test interpolation, which every model can do."""
    if lack := lacking(inputs):
        raise ValueError(f"held_out needs {lack}; mend that, or drop it.")
    places = inputs.channels.around_head(inputs.info)

    def halve(rows: np.ndarray, times: int) -> Iterator[np.ndarray]:
        if not times:
            yield np.isin(np.arange(len(places)), rows)
            return
        order = np.argsort(places[rows, np.ptp(places[rows], axis=0).argmax()], kind="stable")
        for half in np.array_split(rows[order], 2):
            yield from halve(half, times - 1)

    return list(halve(np.arange(len(places)), _HALVINGS))


class _Prediction:
    """Compares the fields of currents with the data of `reduction`, in the fitted window and band.

    Both are projected as the data were, and each channel is divided by the standard deviation of its noise.
    """

    def __init__(self, reduction: Reduction, options: Options) -> None:
        self.channels, self.info, whitening = reduction.channels, reduction.sensors.info, reduction.whitening
        self.deviations = np.sqrt(np.diag(whitening.covariance))
        self.operator = whitening.projector / self.deviations[:, None]
        # Every region needs the same ones, so they are kept by the id of their forward model.
        self.variations: dict[tuple, Variations] = {}
        self.lead_fields: dict[int, np.ndarray] = {}
        if options.activity != "evoked":
            self.data = reduction.recorded
            return
        spectra = [
            np.sqrt(each.nave) * band_spectrum(each.data[:, each.window(options.tmin, options.tmax)], each, options)[0]
            for each in reduction.conditions
        ]
        self.data = np.hstack(spectra)

    def errors(self, fit: Inversion, forward: mne.Forward) -> np.ndarray:
        """For each channel, its power that the currents of `fit` leave unexplained, as a share of all channels'."""
        spatial, head = fit.filter, dict(zip(fit.head["parameter"], fit.head["estimate"], strict=True))
        gains = fit.modalities.set_index("modality")["gain"]
        operator = self.operator * np.where(self.channels.of("eeg"), gains.get("eeg", 1), gains.iloc[0])
        operator = operator @ self._variations(forward, tuple(head))(head) if head else operator
        seen = spatial.operator @ self.data[spatial.channels.rows(self.channels.names, "the data")]
        fields = np.tensordot(self._lead_field(forward, spatial), spatial.weights, ((0, 1), (0, 1)))
        measured, predicted = self.operator @ self.data, (operator * self.deviations) @ fields @ seen
        return np.sum((measured - predicted) ** 2, axis=1) / np.sum(measured**2)

    def _variations(self, forward: mne.Forward, names: tuple[str, ...]) -> Variations:
        if (key := (id(forward), names)) not in self.variations:
            self.variations[key] = Variations(self.info, forward, self.channels, names)
        return self.variations[key]

    def _lead_field(self, forward: mne.Forward, spatial: Filter) -> np.ndarray:
        """On all channels, each in units of its noise."""
        if id(forward) not in self.lead_fields:
            scaling, orientations = np.diag(1 / self.deviations), spatial.weights.shape[1]
            self.lead_fields[id(forward)] = lead_field(forward, self.channels, scaling, spatial.space, orientations)
        return self.lead_fields[id(forward)]
