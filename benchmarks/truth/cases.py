"""Simulated evoked responses with known sources.

The sources lie on a finer mesh (ico5) than the one inverted (oct6) and are flat discs, a shape that no prior has. The
noise has a real recording's spatial covariance and a 1/f spectrum. The covariance handed to the solver is estimated
from a finite sample. In half of the cases the head model is wrong.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from copy import replace
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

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


@dataclass(frozen=True)
class Scenario:
    """The kind of case. The defaults are the yardstick on which the peers' scores were recorded.

    `counts` of sources are taken in turn. `radii` (m) bound the discs, and `strengths` the quantiles of field strength
    that their centres are drawn from. Without `coherent`, every vertex of a disc has an amplitude of its own. Every
    `step`th channel is kept. `noise_exponents` are those of 1/f in the weaker and the stronger half of the noise.
    """

    counts: tuple[int, ...] = (1, 2, 3, 5)
    radii: tuple[float, float] = (0.003, 0.02)
    strengths: tuple[float, float] = (0.2, 1.0)
    coherent: bool = True
    amplitudes: tuple[float, float] = (0.7, 1.3)
    snr_db: tuple[float, ...] = (-5, 0, 5)
    step: int = 1
    noise_exponents: tuple[float, float] = (1, 1)
    heads: tuple[Head, ...] = (EXACT, PERTURBED)


SCENARIOS = {
    "yardstick": Scenario(),
    "many sources": Scenario(counts=(4, 6, 8, 10)),
    "few channels": Scenario(step=3),
    "unequal sources": Scenario(amplitudes=(0.2, 1.8)),
    "wide": Scenario(radii=(0.02, 0.04)),
    "deep": Scenario(strengths=(0.02, 0.2)),
    "two noise spectra": Scenario(noise_exponents=(0, 2)),
    "other head errors": Scenario(
        heads=(Head(0.004, (-0.8, 0.7, -0.6), (-1, 2, -1.5)), Head(0.015, (2, 1, -2), (-3, 3, 3)))
    ),
    "another cortex": Scenario(heads=(Head(mirrored=True), replace(PERTURBED, mirrored=True))),
    "diffuse": Scenario(radii=(1, 1), coherent=False),
    "diffuse regions": Scenario(radii=(0.05, 0.08), coherent=False),
    "pure noise": Scenario(snr_db=(-np.inf,), heads=(EXACT,)),
}


@dataclass(frozen=True)
class Case:
    name: str
    evoked: mne.Evoked
    noise_cov: mne.Covariance
    head: Head
    shapes: np.ndarray  # (true sources, fine sources), A m for a waveform of 1
    centres: np.ndarray  # (true sources, 3), m, head frame
    waveforms: np.ndarray  # (true sources, times)

    @cached_property
    def currents(self) -> np.ndarray:
        """Shape (fine sources, times), in A m."""
        return self.shapes.T @ self.waveforms

    @property
    def cortex(self) -> mne.Forward:
        """The fine sources where the solvers' coregistration puts them."""
        return fixed("ico5", Head(mirrored=self.head.mirrored))


@cache
def fixed(spacing: str, which: Head = EXACT) -> mne.Forward:
    return mne.convert_forward_solution(head.forward(spacing, which), force_fixed=True)


@cache
def edges(which: Head) -> sparse.csr_array:
    hemis = fixed("ico5", which)["src"]
    blocks = [mesh.surface_graph(hemi["rr"], hemi["tris"])[hemi["vertno"]][:, hemi["vertno"]] for hemi in hemis]
    return sparse.block_diag(blocks, format="csr")


@cache
def sensor_model(sensors: str, step: int) -> tuple[mne.Info, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Channel information, projector, whitener, and the noise's scaled axes and unit axes, weakest first."""
    evokeds, cov = head.recording()
    evoked = evokeds[0].pick(SENSORS[sensors], exclude="bads").filter(BAND[0], None, method="iir")
    types = np.array(evoked.get_channel_types())
    evoked.pick(np.sort(np.concatenate([np.flatnonzero(types == kind)[::step] for kind in SENSORS[sensors]])))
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
    return info, projector, (axes * values**-0.5) @ axes.T / scale, scale[:, None] * axes * values**0.5, axes


def coloured_noise(
    rng: np.random.Generator, scaled: np.ndarray, axes: np.ndarray, samples: int, exponents: tuple
) -> np.ndarray:
    length = max(samples, 2000)
    freqs = np.fft.rfftfreq(length, 1 / SFREQ)
    white, noise = np.fft.rfft(rng.standard_normal((len(axes), length))), np.zeros((len(axes), samples))
    for half, exponent in zip(np.array_split(np.arange(axes.shape[1]), 2), exponents, strict=True):
        gain = ((freqs >= BAND[0]) & (freqs <= BAND[1])) / np.maximum(freqs, BAND[0]) ** (exponent / 2)
        coloured = np.fft.irfft(white * gain, length)
        noise += scaled[:, half] @ (axes[:, half].T @ coloured[:, :samples]) / coloured.std()
    return noise


def wavelets(rng: np.random.Generator, count: int) -> np.ndarray:
    """Brief oscillations after 0 s, shape (count, times)."""
    lag = TIMES - rng.uniform(0.1, 0.27, (count, 1))
    envelopes = np.exp(-0.5 * (lag / rng.uniform(0.02, 0.04, (count, 1))) ** 2)
    return envelopes * np.cos(2 * np.pi * rng.uniform(3, 12, (count, 1)) * lag + rng.uniform(0, 6.28, (count, 1)))


def make_case(seed: int, sensors: str, which: Head, scenario: Scenario = SCENARIOS["yardstick"]) -> Case:
    """A few discs at a whitened signal-to-noise ratio; a third of the cases have a synchronous pair."""
    rng = np.random.default_rng(seed)
    count, snr_db = scenario.counts[seed % 4], scenario.snr_db[seed // 4 % len(scenario.snr_db)]
    info, projector, whitener, scaled, axes = sensor_model(sensors, scenario.step)
    unmoved = Head(mirrored=which.mirrored)
    fine, cortex = fixed("ico5", which), fixed("ico5", unmoved)
    rows = [fine["sol"]["row_names"].index(n) for n in info.ch_names]
    gain = projector @ fine["sol"]["data"][rows]
    strength = np.linalg.norm(whitener @ projector @ cortex["sol"]["data"][rows], axis=0)
    weakest, strongest = np.quantile(strength, scenario.strengths)
    centres = rng.integers(len(strength), size=100)
    centres = centres[(strength[centres] > weakest) & (strength[centres] <= strongest)][:count]

    waveforms = wavelets(rng, count)
    if count > 1 and seed % 3 == 0:
        waveforms[1] = waveforms[0]
    waveforms *= rng.uniform(*scenario.amplitudes, (count, 1)) / waveforms.std(axis=1, keepdims=True)
    distances = dijkstra(edges(unmoved), directed=False, indices=centres, limit=scenario.radii[1])
    discs = np.minimum(distances, 1) <= rng.uniform(*scenario.radii, (count, 1))
    shapes = discs / discs.sum(axis=1, keepdims=True)
    if not scenario.coherent:
        # The few vertices that touch the skull have fields that are artefacts, and would be all that the sensors see.
        shapes *= rng.standard_normal(shapes.shape) * (strength < 2 * np.quantile(strength, 0.99))
    shapes *= 10 ** (snr_db / 20) / np.sqrt(NAVE * np.mean((whitener @ gain @ shapes.T @ waveforms[:, ACTIVE]) ** 2))

    data = gain @ shapes.T @ waveforms + coloured_noise(
        rng, scaled, axes, len(TIMES), scenario.noise_exponents
    ) / np.sqrt(NAVE)
    rest = coloured_noise(rng, scaled, axes, 12000, scenario.noise_exponents)
    noise_cov = mne.Covariance(rest @ rest.T / rest.shape[1], info.ch_names, [], info["projs"], rest.shape[1])
    evoked = mne.EvokedArray(data, info, tmin=TIMES[0], nave=NAVE)
    name = f"{sensors}/{('exact', 'perturbed')[scenario.heads.index(which)]}/{seed}"
    return Case(name, evoked, noise_cov, which, shapes, cortex["source_rr"][centres], waveforms)


def cases(seeds: range, scenario: Scenario = SCENARIOS["yardstick"]) -> Iterator[Case]:
    for sensors, which, seed in product(SENSORS, scenario.heads, seeds):
        yield make_case(seed, sensors, which, scenario)


def make_parser(description: str) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("--first-seed", type=int, default=0, help="a multiple of 12")
    parser.add_argument("--seeds", type=int, default=12, help="how many seeds")
    parser.add_argument("--scenario", choices=SCENARIOS, default="yardstick")
    return parser


def chosen(arguments: Namespace) -> Iterator[Case]:
    return cases(range(arguments.first_seed, arguments.first_seed + arguments.seeds), SCENARIOS[arguments.scenario])
