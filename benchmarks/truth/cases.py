"""Simulated evoked responses with known sources, in six families, and real noise with no source in it.

The sources lie on a finer mesh (ico5) than the one inverted (oct6) and are flat discs, a shape that no prior has. The
head model is somewhat wrong. The noise is either Gaussian, with a real recording's spatial covariance and a 1/f
spectrum, or real: the mean of 50 stretches of a person's ongoing EEG.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from copy import replace
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

import mne
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from benchmarks.truth import head
from benchmarks.truth.head import EXACT, PERTURBED, Head
from peb import mesh

SENSORS = {"meg": ["mag", "grad"], "eeg": ["eeg"], "meg+eeg": ["mag", "grad", "eeg"]}
SFREQ, BAND, NAVE = 200.0, (1.0, 40.0), 50
TIMES = np.arange(-40, 80) / SFREQ
ACTIVE = TIMES >= 0
# Real noise is taken from these in turn: eyes open, eyes closed, and at work.
ONGOING = ("S004R01", "S004R02", "S001R03")


@dataclass(frozen=True)
class Scene:
    """The sources of a case. `counts` of discs and whitened signal-to-noise ratios `snr_db` are taken in turn.

    `radii` (m) bound the discs, and `strengths` the quantiles of field strength that their centres are drawn from. With
    `shared` time courses, each disc mixes that many common ones with its own, so that all are correlated. Without
    `coherent`, every vertex of a disc has an amplitude of its own.
    """

    counts: tuple[int, ...] = (1, 2, 3, 5)
    radii: tuple[float, float] = (0.003, 0.02)
    amplitudes: tuple[float, float] = (0.7, 1.3)
    snr_db: tuple[float, ...] = (-5, 0, 5)
    shared: int = 0
    strengths: tuple[float, float] = (0.2, 1.0)
    coherent: bool = True


FOCAL, FEW = Scene(), Scene(counts=(1, 2, 3, 2))
# Each family in Gaussian noise, and its number of seeds for each kind of sensors.
GAUSSIAN = {
    "focal": (FOCAL, 12),
    "network": (Scene((6, 8, 10, 12), (0.005, 0.025), (0.3, 1.3), (0, 5, 10), shared=3), 8),
    "wide": (Scene((1, 1, 2, 2), (0.02, 0.04), snr_db=(0, 5, -5)), 4),
    "diffuse": (Scene(radii=(1, 1), coherent=False), 4),
}
REAL, _REAL_SEEDS = ("real noise", "trials", "bare"), 12
YARDSTICK = ("focal", "network", "wide", *REAL)


@dataclass(frozen=True)
class Case:
    name: str
    evoked: mne.Evoked
    noise_cov: mne.Covariance | None
    forward: mne.Forward  # what the solver is given
    shapes: np.ndarray  # (true sources, fine sources), A m for a waveform of 1
    centres: np.ndarray  # (true sources, 3), m, head frame
    waveforms: np.ndarray  # (true sources, times)
    trials: mne.Epochs | None = None

    @cached_property
    def currents(self) -> np.ndarray:
        """Shape (fine sources, times), in A m."""
        return self.shapes.T @ self.waveforms

    @property
    def data(self) -> mne.Evoked | mne.Epochs:
        """What the solver is given: the trials where the case has them, else their average."""
        return self.evoked if self.trials is None else self.trials


class SensorModel(NamedTuple):
    """The `colourer` turns white noise into the recording's, and the `whitener` turns it back."""

    info: mne.Info
    projector: np.ndarray
    whitener: np.ndarray
    colourer: np.ndarray


@cache
def fixed(spacing: str, which: Head = EXACT, with_cap: bool = False) -> mne.Forward:
    return mne.convert_forward_solution(head.forward(spacing, which, with_cap), force_fixed=True)


def cortex() -> mne.Forward:
    """The fine sources where the solvers' coregistration puts them."""
    return fixed("ico5", EXACT, False)


@cache
def edges() -> sparse.csr_array:
    hemis = cortex()["src"]
    blocks = [mesh.surface_graph(hemi["rr"], hemi["tris"])[hemi["vertno"]][:, hemi["vertno"]] for hemi in hemis]
    return sparse.block_diag(blocks, format="csr")


def true_gain(names: list[str], which: Head, with_cap: bool = False) -> np.ndarray:
    """The true lead field on the sources of `cortex`; zero for the few that a move put too near the skull."""
    true = fixed("ico5", which, with_cap)
    ids = [np.r_[left["vertno"], left["np"] + right["vertno"]] for left, right in (true["src"], cortex()["src"])]
    gain = np.zeros((len(names), len(ids[1])))
    rows = [true["sol"]["row_names"].index(name) for name in names]
    gain[:, np.isin(ids[1], ids[0])] = true["sol"]["data"][rows][:, np.isin(*ids)]
    return gain


@cache
def sensor_model(sensors: str) -> SensorModel:
    evokeds, cov = head.recording()
    evoked = evokeds[0].pick(SENSORS[sensors], exclude="bads").filter(BAND[0], None, method="iir")
    info, names = evoked.resample(SFREQ).info, evoked.ch_names
    vectors = [dict(zip(p["data"]["col_names"], p["data"]["data"][0], strict=True)) for p in info["projs"]]
    removed = np.array([[v.get(n, 0.0) for n in names] for v in vectors], float)
    removed = removed[removed.any(axis=1)]
    projector = np.eye(len(names)) - np.linalg.pinv(removed) @ removed
    rows = [cov.ch_names.index(n) for n in names]
    noise = projector @ cov.data[np.ix_(rows, rows)] @ projector
    scale = np.sqrt(np.diag(noise))
    values, axes = np.linalg.eigh(noise / np.outer(scale, scale))
    values, axes = values[len(removed) :], axes[:, len(removed) :]
    whitener, colourer = (axes * values**-0.5) @ axes.T / scale, scale[:, None] * (axes * values**0.5) @ axes.T
    return SensorModel(info, projector, whitener, colourer)


def gaussian_noise(rng: np.random.Generator, sensors: str, samples: int) -> np.ndarray:
    """Of a single trial, with a 1/f spectrum."""
    colourer, length = sensor_model(sensors).colourer, max(samples, 2000)
    freqs = np.fft.rfftfreq(length, 1 / SFREQ)
    gain = ((freqs >= BAND[0]) & (freqs <= BAND[1])) / np.sqrt(np.maximum(freqs, BAND[0]))
    pink = np.fft.irfft(np.fft.rfft(rng.standard_normal((len(colourer), length))) * gain, length)
    return colourer @ pink[:, :samples] / pink.std()


def gaussian_covariance(rng: np.random.Generator, sensors: str) -> mne.Covariance:
    """Estimated from a minute of the noise."""
    info, rest = sensor_model(sensors).info, gaussian_noise(rng, sensors, 12000)
    return mne.Covariance(rest @ rest.T / rest.shape[1], info.ch_names, [], info["projs"], rest.shape[1])


@cache
def _ongoing(name: str, low_pass: float | None) -> mne.io.Raw:
    raw = head.read_motor(name).set_montage(head.cap().get_montage()).filter(*BAND).resample(SFREQ)
    if low_pass:
        raw.filter(None, low_pass)
    return raw.set_eeg_reference(projection=True).crop(2, raw.times[-1] - 2)


def _stretches(rng: np.random.Generator, raw: mne.io.Raw) -> mne.Epochs:
    """The quieter 50 of 62 stretches at random times that do not overlap."""
    count, length = 62, len(TIMES)
    starts = np.sort(rng.integers(len(raw) - count * length, size=count)) + length * np.arange(count)
    trials = raw.get_data()[:, starts[:, None] + np.arange(length)].swapaxes(0, 1)
    quiet = np.sort(np.argsort(np.ptp(trials, axis=2).max(axis=1))[:NAVE])
    return mne.EpochsArray(trials[quiet], raw.info, tmin=TIMES[0], baseline=(None, 0))


def wavelets(rng: np.random.Generator, count: int) -> np.ndarray:
    """Brief oscillations after 0 s with a variance of 1, shape (count, times)."""
    lag = TIMES - rng.uniform(0.1, 0.27, (count, 1))
    waves = np.exp(-0.5 * (lag / rng.uniform(0.02, 0.04, (count, 1))) ** 2)
    waves *= np.cos(2 * np.pi * rng.uniform(3, 12, (count, 1)) * lag + rng.uniform(0, 6.28, (count, 1)))
    return waves / waves.std(axis=1, keepdims=True)


def _sources(rng: np.random.Generator, seed: int, scene: Scene, white_gain: np.ndarray) -> tuple[np.ndarray, ...]:
    """Shapes, centres and waveforms. A third of the cases have a synchronous pair."""
    count, snr_db = scene.counts[seed % 4], scene.snr_db[seed // 4 % len(scene.snr_db)]
    strength = np.linalg.norm(white_gain, axis=0)
    weakest, strongest = np.quantile(strength, scene.strengths)
    centres = rng.integers(len(strength), size=100)
    centres = centres[(strength[centres] > weakest) & (strength[centres] <= strongest)][:count]
    waveforms = wavelets(rng, count) + rng.standard_normal((count, scene.shared)) @ wavelets(rng, scene.shared)
    if count > 1 and seed % 3 == 0:
        waveforms[1] = waveforms[0]
    waveforms *= rng.uniform(*scene.amplitudes, (count, 1)) / waveforms.std(axis=1, keepdims=True)
    distances = dijkstra(edges(), directed=False, indices=centres, limit=scene.radii[1])
    discs = np.minimum(distances, 1) <= rng.uniform(*scene.radii, (count, 1))  # a radius of 1 m takes both hemispheres
    shapes = discs / discs.sum(axis=1, keepdims=True)
    if not scene.coherent:
        shapes *= rng.standard_normal(shapes.shape)
    shapes *= 10 ** (snr_db / 20) / np.sqrt(NAVE * np.mean((white_gain @ shapes.T @ waveforms[:, ACTIVE]) ** 2))
    return shapes, cortex()["source_rr"][centres], waveforms


def make_case(seed: int, sensors: str, which: Head = PERTURBED, scene: Scene = FOCAL) -> Case:
    """A response in Gaussian noise, made with the head `which`."""
    rng, model = np.random.default_rng(seed), sensor_model(sensors)
    gain = model.projector @ true_gain(model.info.ch_names, which)
    shapes, centres, waveforms = _sources(rng, seed, scene, model.whitener @ gain)
    data = gain @ shapes.T @ waveforms + gaussian_noise(rng, sensors, len(TIMES)) / np.sqrt(NAVE)
    evoked, cov = mne.EvokedArray(data, model.info, tmin=TIMES[0], nave=NAVE), gaussian_covariance(rng, sensors)
    return Case(f"{sensors}/{seed}", evoked, cov, head.forward(), shapes, centres, waveforms)


def make_real_cases(
    seed: int, which: Head = PERTURBED, silent: bool = False, low_pass: float | None = None
) -> dict[str, Case]:
    """One response in real EEG, or none if `silent`, handed over in three ways. `low_pass` (Hz) filters the noise.

    "real noise": the average, with the empirical covariance of the trials' baselines, as most people compute it.
    "trials": the trials alone. "bare": the average alone, with a response three times as strong, which makes it about
    as large as the noise: without a covariance, people localise what they can see.
    """
    rng = np.random.default_rng(seed)
    noise = _stretches(rng, _ongoing(ONGOING[seed % len(ONGOING)], low_pass))
    values, axes = np.linalg.eigh(np.cov(np.hstack(noise.get_data())))
    whitener = (axes[:, 1:] * values[1:] ** -0.5) @ axes[:, 1:].T
    gain = true_gain(noise.ch_names, which, with_cap=True)
    gain -= gain.mean(axis=0)
    shapes, centres, waveforms = _sources(rng, seed, FEW, whitener @ gain)

    def with_response(size: float) -> Case:
        scaled = size * (not silent) * shapes
        trials = mne.EpochsArray(noise.get_data() + gain @ scaled.T @ waveforms, noise.info, tmin=TIMES[0])
        forward = head.forward(with_cap=True)
        return Case(f"cap/{seed}", trials.average(), None, forward, scaled, centres, waveforms, trials)

    weak = with_response(1)
    return {
        "real noise": replace(weak, noise_cov=mne.compute_covariance(noise, tmax=0.0), trials=None),
        "trials": weak,
        "bare": replace(with_response(3), trials=None),
    }


def cases(first_seed: int, which: Head = PERTURBED, families: Sequence[str] = YARDSTICK) -> Iterator[tuple[str, Case]]:
    """Each case with the name of its family. The yardstick has 108."""
    for family in families:
        if family in GAUSSIAN:
            scene, count = GAUSSIAN[family]
            for sensors, seed in product(SENSORS, range(first_seed, first_seed + count)):
                yield family, make_case(seed, sensors, which, scene)
        else:
            for seed in range(first_seed, first_seed + _REAL_SEEDS):
                yield family, make_real_cases(seed, which)[family]


def seed_parser(description: str, count: int = 12) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=count, help="how many seeds")
    return parser


def seeds(arguments: Namespace) -> range:
    return range(arguments.first_seed, arguments.first_seed + arguments.seeds)


def family_parser(description: str) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("--first-seed", type=int, default=0, help="a multiple of 12; peers are recorded for 0 only")
    parser.add_argument("--families", nargs="+", choices=[*GAUSSIAN, *REAL], default=YARDSTICK)
    parser.add_argument(
        "--head-error",
        type=float,
        nargs=7,
        default=(PERTURBED.skull, *PERTURBED.rotation, *PERTURBED.shift),
        metavar=("SKULL", "RX", "RY", "RZ", "X", "Y", "Z"),
        help="the true head: its skull's conductivity in S/m (the solver's is 0.006), rotation in degrees, shift in mm",
    )
    return parser


def true_head(arguments: Namespace) -> Head:
    skull, *move = arguments.head_error
    return Head(skull, tuple(move[:3]), tuple(move[3:]))
