"""How well a fit's currents predict channels that it has not seen."""

from collections.abc import Iterator
from itertools import compress

import mne
import numpy as np
import pandas as pd

from peb.forward.channels import Channels
from peb.forward.gain import lead_field
from peb.forward.variations import Variations
from peb.inverse.fitting import fit_models
from peb.inverse.model import Model
from peb.inverse.options import Options
from peb.inverse.reduction import Reduction, band_spectrum
from peb.inverse.result import Inversion

# The sensors are halved this often, which makes eight regions.
_HALVINGS = 3
# With fewer channels than this, a region is a single channel or none.
_FEWEST_CHANNELS = 16


def held_out_errors(
    reduction: Reduction,
    evokeds: dict[str, mne.Evoked],
    noise_cov: mne.Covariance | None,
    models: dict[str, Model],
    options: Options,
) -> pd.Series:
    """For each model, the share of the sensors' power that it fails to predict, each region from all the others."""
    channels, prediction = reduction.channels, _Prediction(reduction, options)
    errors = pd.Series(0.0, list(models), name="held_out_error")
    for region in _regions(reduction.infos[0], channels):
        rest = {name: evoked.copy() for name, evoked in evokeds.items()}
        for evoked in rest.values():
            evoked.info["bads"] = [*evoked.info["bads"], *compress(channels.names, region)]
        kept = Channels(tuple(compress(channels.names, ~region)), tuple(compress(channels.types, ~region)))
        fits = fit_models(rest, noise_cov, models, options.for_fewer(channels, kept))[1]
        errors += [prediction.errors(fits[name], model.forward)[region].sum() for name, model in models.items()]
    return errors


def _regions(info: mne.Info, channels: Channels) -> list[np.ndarray]:
    """Masks of neighbouring channels. Scattered ones would only test interpolation, which every model can do."""
    if len(channels.names) < _FEWEST_CHANNELS:
        raise ValueError(f"held_out needs {_FEWEST_CHANNELS} channels and there are {len(channels.names)}; drop it.")
    places, eeg = channels.places(info), channels.of("eeg")
    if not eeg.all():
        places[~eeg] = mne.transforms.apply_trans(info["dev_head_t"], places[~eeg])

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
        self.channels, self.info, whitening = reduction.channels, reduction.infos[0], reduction.whitening
        projector = whitening.covariance @ whitening.whitener.T @ whitening.whitener
        self.operator = projector / np.sqrt(np.diag(whitening.covariance))[:, None]
        spectra = [
            np.sqrt(each.nave) * band_spectrum(each.data[:, each.window(options.tmin, options.tmax)], info, options)
            for each, info in zip(reduction.conditions, reduction.infos, strict=True)
        ]
        self.data = np.hstack(spectra)

    def errors(self, fit: Inversion, forward: mne.Forward) -> np.ndarray:
        """For each channel, its power that the currents of `fit` leave unexplained, as a share of all channels'."""
        spatial, head = fit.filter, dict(zip(fit.head["parameter"], fit.head["estimate"], strict=True))
        operator = self.operator @ Variations(self.info, forward, self.channels, head)(head) if head else self.operator
        gain = lead_field(forward, self.channels, operator, spatial.space, spatial.weights.shape[1])
        seen = spatial.operator @ self.data[spatial.channels.rows(self.channels.names, "the data")]
        measured = self.operator @ self.data
        predicted = np.tensordot(gain, spatial.weights, ((0, 1), (0, 1))) @ seen
        return np.sum((measured - predicted) ** 2, axis=1) / np.sum(measured**2)
