"""Simulated sources, and the recordings that they would give."""

import mne
import numpy as np
from scipy import fft

from peb import mesh
from peb.anatomy.sources import read_sources, source_graph
from peb.forward.lead_fields import lead_field
from peb.priors.base import require_width
from peb.sensors.channels import Channels

type RandomState = int | np.random.Generator | None

# The root mean square of a single trial's noise, as in typical recordings. Each sensor adds white noise of its own, in
# T, T/m and V; every part of the brain adds 1/f activity, which sums to this many A m.
_SENSOR_NOISE = {"mag": 40e-15, "grad": 25e-13, "eeg": 1.5e-6}
_BRAIN_NOISE = 100e-9
# The 1/f spectrum is flat below this frequency, in Hz.
_KNEE = 2.0
# The noise covariance is labelled as if it came from this many samples.
_COVARIANCE_SAMPLES = 100_000


def sensors(*, meg: bool = True, montage: str | None = "easycap-M10", sfreq: float = 200.0) -> mne.Info:
    """A 306-channel Neuromag helmet around a head in a typical position, and the electrodes of an MNE montage.

    Parameters
    ----------
    meg : bool
        Whether to have the helmet.
    montage : str or None
        The name of a standard montage, or None for no EEG.
    sfreq : float
        The sampling rate, in Hz.

    Returns
    -------
    mne.Info
    """
    helmet = mne.channels.read_meg_canonical_info("neuromag")
    channels = helmet["chs"] if meg else []
    cap = None if montage is None else mne.channels.make_standard_montage(montage, head_size=0.088)
    electrodes = [] if cap is None else cap.ch_names
    types = helmet.get_channel_types()[: len(channels)] + ["eeg"] * len(electrodes)
    info = mne.create_info([ch["ch_name"] for ch in channels] + electrodes, sfreq, types)
    for ours, theirs in zip(info["chs"], channels, strict=False):
        ours.update(loc=theirs["loc"].copy(), coil_type=theirs["coil_type"], coord_frame=theirs["coord_frame"])
    if meg:
        info["dev_head_t"] = mne.transforms.Transform("meg", "head", mne.transforms.translation(0, 0.005, 0.05))
    return info if cap is None else info.set_montage(cap)


def patches(
    forward: mne.Forward,
    positions_mm: np.ndarray,
    waveforms: np.ndarray,
    *,
    sfreq: float,
    tmin: float = 0.0,
    width_mm: float = 5.0,
) -> mne.SourceEstimate:
    """Gaussian patches of current along the cortical normal.

    Parameters
    ----------
    forward : mne.Forward
        Gives the sources.
    positions_mm : array, shape (patches, 3)
        In the MRI frame, which is MNI for the template. Each patch lies at the nearest source.
    waveforms : array, shape (patches, times)
        Each patch's total current, in A m.
    sfreq, tmin : float
        The sampling rate in Hz, and the first time in seconds.
    width_mm : float
        The geodesic standard deviation; 0 gives single sources.

    Returns
    -------
    mne.SourceEstimate
        In A m.
    """
    require_width(width_mm)
    positions, waveforms, sources = np.atleast_2d(positions_mm), np.atleast_2d(waveforms), read_sources(forward)
    if positions.shape != (len(waveforms), 3):
        raise ValueError(f"positions_mm has shape {positions.shape}; give (x, y, z) for {len(waveforms)} waveforms.")
    centres = np.linalg.norm(1e3 * sources.positions - positions[:, None], axis=2).argmin(axis=1)
    graph, rows = source_graph(forward)
    shapes = mesh.gaussian_patches(graph, width_mm / 1e3, rows).at(centres)
    return sources.estimate(shapes.T @ waveforms, tmin, 1 / sfreq)


def diffuse(
    forward: mne.Forward, waveforms: np.ndarray, *, sfreq: float, tmin: float = 0.0, random_state: RandomState = None
) -> mne.SourceEstimate:
    """Activity everywhere, as the "iid" prior expects: each waveform has an independent amplitude at every source.

    Parameters
    ----------
    forward : mne.Forward
        Gives the sources.
    waveforms : array, shape (patterns, times)
        The root sum of squares over the sources, in A m.
    sfreq, tmin : float
        The sampling rate in Hz, and the first time in seconds.
    random_state : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    mne.SourceEstimate
        In A m.
    """
    waveforms, sources = np.atleast_2d(waveforms), read_sources(forward)
    amplitudes = np.random.default_rng(random_state).standard_normal((len(sources), len(waveforms)))
    return sources.estimate(amplitudes @ waveforms / np.sqrt(len(sources)), tmin, 1 / sfreq)


def recording(
    forward: mne.Forward, info: mne.Info, stc: mne.SourceEstimate, *, nave: int = 50, random_state: RandomState = None
) -> tuple[mne.Evoked, mne.Covariance]:
    """The average of some trials of `stc`, with 1/f brain noise and white sensor noise.

    Parameters
    ----------
    forward : mne.Forward
        The head. Currents follow its normals.
    info : mne.Info
        The sensors, of which those in `forward` are used, and the sampling rate of `stc`.
    stc : mne.SourceEstimate
        In A m, on the sources of `forward`.
    nave : int
        The number of trials.
    random_state : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    evoked : mne.Evoked
        The average.
    noise_cov : mne.Covariance
        The true covariance of a single trial's noise.
    """
    rng, sources = np.random.default_rng(random_state), read_sources(forward)
    if len(stc.data) != len(sources) or not np.isclose(stc.sfreq, info["sfreq"]):
        raise ValueError(
            f"stc has {len(stc.data)} sources at {stc.sfreq:g} Hz; simulate it on the {len(sources)} sources of this "
            f"forward model at info['sfreq'] = {info['sfreq']:g} Hz."
        )
    info = mne.pick_info(info, mne.pick_channels(info.ch_names, forward.ch_names, ordered=False))
    channels = Channels(tuple(info.ch_names), tuple(info.get_channel_types()))
    gain = lead_field(forward, channels, np.eye(info["nchan"]), sources, 1)[:, 0].T.astype(float)
    white = np.array([_SENSOR_NOISE[kind] for kind in channels.types])[:, None]
    brain = _BRAIN_NOISE**2 / len(sources) * (gain / white) @ (gain / white).T
    powers, axes = np.linalg.eigh(brain)
    shape = (len(white), len(stc.times))
    noise = rng.standard_normal(shape) + (axes * np.sqrt(powers.clip(0))) @ axes.T @ _pink(rng, shape, info["sfreq"])
    evoked = mne.EvokedArray(gain @ stc.data + white * noise / nave**0.5, info, stc.tmin, "simulated", nave)
    covariance = white * (np.eye(len(white)) + brain) * white.T
    return evoked, mne.Covariance(covariance, info.ch_names, [], [], _COVARIANCE_SAMPLES)


def continuous(
    forward: mne.Forward, info: mne.Info, stc: mne.SourceEstimate, *, random_state: RandomState = None
) -> mne.io.RawArray:
    """`stc` as one unaveraged recording, with the brain and sensor noise of a single trial. Cut it to get epochs.

    Parameters
    ----------
    forward, info, stc, random_state
        As for `recording`.

    Returns
    -------
    mne.io.RawArray
    """
    evoked = recording(forward, info, stc, nave=1, random_state=random_state)[0]
    return mne.io.RawArray(evoked.data, evoked.info)


def _pink(rng: np.random.Generator, shape: tuple[int, int], sfreq: float) -> np.ndarray:
    length = fft.next_fast_len(shape[1] + int(sfreq))
    gain = np.maximum(fft.rfftfreq(length, 1 / sfreq), _KNEE) ** -0.5
    gain /= np.sqrt(np.mean(gain**2))
    return fft.irfft(fft.rfft(rng.standard_normal((shape[0], length))) * gain, length)[:, : shape[1]]
