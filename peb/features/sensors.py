"""Sensor covariances by band, on all of a recording's channels whichever of them were bad."""

from collections.abc import Iterable, Mapping, Sequence

import mne
import numpy as np

from peb.features.signals import Piece
from peb.sensors.channels import Channels
from peb.sensors.spectra import Band, BandScatters

# To µV, fT and fT/cm, so that no type of sensor vanishes in the rounding error of another.
_SCALES = {"eeg": 1e6, "mag": 1e15, "grad": 1e13}
# The centre of a typical head in the head frame, in m. With electrodes, it is fitted to them instead.
_HEAD_CENTRE = (0.0, 0.0, 0.04)


def full_array(infos: Sequence[mne.Info], used: Channels) -> list[str]:
    """The `used` channels, and the others of their types that have a position in all recordings; sorted."""
    placed = [
        {
            ch["ch_name"]
            for ch, kind in zip(info["chs"], info.get_channel_types(), strict=True)
            if kind in used.types and np.nan_to_num(ch["loc"][:3]).any()
        }
        for info in infos
    ]
    return sorted(set.intersection(*placed) | set(used.names))


def restoration(info: mne.Info, used: Channels, names: Sequence[str]) -> np.ndarray:
    """Takes the `used` channels to `names`: projected, interpolated, EEG on its average reference, and scaled."""
    info = mne.pick_info(info, mne.pick_channels(info.ch_names, names, ordered=True), verbose="error")
    info["bads"] = [name for name in names if name not in used.names]
    # Every step is linear, so taking an identity matrix through MNE's gives their product.
    identity = np.eye(len(names))[:, used.rows(names, "the recording")]
    steps = mne.EvokedArray(identity, info, verbose="error").apply_proj(verbose="error")
    types = np.array(info.get_channel_types())
    if info["bads"]:
        steps.interpolate_bads(origin="auto" if "eeg" in types and info["dig"] else _HEAD_CENTRE, verbose="error")
    if (eeg := types == "eeg").any():
        steps.data[eeg] -= steps.data[eeg].mean(axis=0)
    return np.array([_SCALES[kind] for kind in types])[:, None] * steps.data


def band_covariances(pieces: Iterable[Piece], bands: Mapping[str, Band]) -> dict[str, np.ndarray]:
    """By band, the mean products of the band-limited signals; shape (signals, signals)."""
    scatters = BandScatters(bands)
    for piece in pieces:
        scatters.add(*piece)
    return scatters.covariances("The window")
