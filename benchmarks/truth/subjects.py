"""Simulated subjects who share their sources, but not their cortex, source space or sensor positions.

Each cortex is the template's, stretched by up to 6% along each axis and bent by a few mm, in a spherical conductor.
It is decimated in its own way, so subjects correspond only through the spherical registration. The sources are flat
discs on the undecimated mesh. Sensors and noise are those of `benchmarks.truth.cases`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import mne
import nibabel as nib
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.transform import Rotation

from benchmarks.truth import cases, head, scores
from benchmarks.truth.cases import ACTIVE, NAVE, TIMES
from peb import mesh
from peb.anatomy import fsaverage
from peb.forward import template_subjects_dir
from peb.io.files import atomic

# So many heads are built. A larger group uses them again, with new sources and noise.
HEADS = 12
# The centre of the cortex in MNI and in the head frame, and the radius of the conductor, in m.
_MNI_CENTRE, _CENTRE, _RADIUS = np.array([0, -0.018, 0.012]), np.array([0, 0.008, 0.045]), 0.092
# The cortex shrinks by this much to fit a sphere. Its bends have this root mean square and wavelength, in m.
_SHRINK, _BEND, _WAVELENGTH = (0.95, 0.85, 0.95), 0.002, 0.05
# Standard deviations between subjects: of a source's place in m, of its latency in samples, and of its log amplitude.
_JITTER, _LAG, _GAIN = 0.005, 2, 0.2


@dataclass(frozen=True)
class Anatomy:
    """The `forward` model that is inverted, and the `gain` at the true `places` with the `graph` of their mesh."""

    forward: mne.Forward
    gain: np.ndarray
    places: np.ndarray
    graph: sparse.csr_array


@dataclass(frozen=True)
class Subject:
    """`truth` is the root mean square current at the anatomy's `places`, in the first of the conditions `evokeds`."""

    anatomy: Anatomy
    evokeds: list[mne.Evoked]
    noise_cov: mne.Covariance
    truth: np.ndarray

    def error(self, stc: mne.SourceEstimate) -> float:
        """The earth mover's distance, in mm."""
        found = np.linalg.norm(stc.data[:, ACTIVE], axis=1)
        return scores.map_distance(self.anatomy.forward["source_rr"], found, self.anatomy.places, self.truth)


def subjects_dir() -> Path:
    return head.cache_folder() / "people"


def _write_subject(subject: str, rng: np.random.Generator) -> None:
    surf, template = subjects_dir() / subject / "surf", template_subjects_dir() / "fsaverage" / "surf"
    surf.mkdir(parents=True, exist_ok=True)
    stretch, waves = (
        _SHRINK * rng.uniform(0.94, 1.06, 3),
        2 * np.pi / _WAVELENGTH * Rotation.random(8, rng).apply([1, 0, 0]),
    )
    phases, bends = rng.uniform(0, 2 * np.pi, 8), _BEND / np.sqrt(12) * rng.standard_normal((8, 3))
    for hemi in ("lh", "rh"):
        (white, faces), (sphere, _) = (
            nib.freesurfer.read_geometry(template / f"{hemi}.{n}") for n in ("white", "sphere")
        )
        white = white / 1e3 - _MNI_CENTRE
        white = 1e3 * (_CENTRE + stretch * white + np.sin(white @ waves.T + phases) @ bends)
        for name, points in {
            "white": white,
            "sphere": Rotation.random(rng=rng).apply(sphere),
            "sphere.reg": sphere,
        }.items():
            with atomic(surf / f"{hemi}.{name}", overwrite=True) as draft:
                nib.freesurfer.write_geometry(draft, points, faces[rng.permutation(len(faces))])


@cache
def _forward(number: int, spacing: str) -> mne.Forward:
    subject, rng = f"person{number}", np.random.default_rng(number)
    path = subjects_dir() / f"{subject}-{spacing}-fwd.fif"
    if not path.exists():
        _write_subject(subject, rng)
        info = mne.io.read_info(head.data() / "sample" / "sample-ave.fif.gz")
        move = mne.transforms.translation(*rng.normal(0, 0.005, 3)) @ mne.transforms.rotation(*rng.normal(0, 0.07, 3))
        info["dev_head_t"]["trans"], turn = (
            move @ info["dev_head_t"]["trans"],
            Rotation.from_rotvec(rng.normal(0, 0.07, 3)),
        )
        for pick in mne.pick_types(info, eeg=True, exclude=()):
            info["chs"][pick]["loc"][:3] = _CENTRE + turn.apply(info["chs"][pick]["loc"][:3] - _CENTRE)
        src = mne.setup_source_space(
            subject, spacing, subjects_dir=subjects_dir(), add_dist=spacing != "all" and "patch"
        )
        sphere, trans = mne.make_sphere_model(_CENTRE, _RADIUS), mne.transforms.Transform("mri", "head")
        with atomic(path, overwrite=True) as draft:
            mne.write_forward_solution(draft, mne.make_forward_solution(info, trans, src, sphere, mindist=1.0))
    return mne.read_forward_solution(path)


@cache
def make_anatomy(number: int, spacing: str = "oct6") -> Anatomy:
    """Of head `number`. The true sources are all vertices of the template's mesh; any outside the brain are silent."""
    fine = mne.convert_forward_solution(_forward.__wrapped__(number, "all"), force_fixed=True, use_cps=False)
    hemis = fine["src"]
    gain = np.zeros((fine["nchan"], hemis[0]["np"] + hemis[1]["np"]), np.float32)
    gain[:, np.r_[hemis[0]["vertno"], hemis[0]["np"] + hemis[1]["vertno"]]] = fine["sol"]["data"]
    graph = sparse.block_diag([mesh.surface_graph(hemi["rr"], hemi["tris"]) for hemi in hemis], format="csr")
    return Anatomy(_forward(number, spacing), gain, np.vstack([hemi["rr"] for hemi in hemis]), graph)


def make_study(
    seed: int, size: int, sensors: Sequence[str], snr_db: float, effect: float | None = None, spacing: str = "oct6"
) -> tuple[list[Subject], np.ndarray]:
    """`size` subjects, who take turns at the `sensors`, with 1 to 4 common sources; and those sources' vertices.

    With an `effect`, there is a second condition, in which the first source is stronger by that share.
    """
    rng, first = np.random.default_rng(seed), make_anatomy(0, spacing)
    strength = np.linalg.norm(_gain(first, "meg+eeg")[1], axis=0)
    wall = np.r_[fsaverage.template_wall("lh"), len(strength) // 2 + fsaverage.template_wall("rh")]
    centres = rng.choice(np.setdiff1d(np.flatnonzero(strength > np.quantile(strength, 0.2)), wall), 1 + seed % 4)
    radii, waveforms = rng.uniform(0.003, 0.015, (len(centres), 1)), cases.wavelets(rng, len(centres))
    waveforms *= rng.uniform(0.7, 1.3, (len(centres), 1))
    subjects = []
    for number in range(size):
        own, kind = make_anatomy(number % HEADS, spacing), sensors[number % len(sensors)]
        chances = np.exp(-0.5 * (dijkstra(own.graph, indices=centres, limit=4 * _JITTER) / _JITTER) ** 2)
        discs = (
            dijkstra(own.graph, indices=[rng.choice(len(row), p=row / row.sum()) for row in chances], limit=0.02)
            <= radii
        )
        shapes = discs / discs.sum(axis=1, keepdims=True) * rng.lognormal(0, _GAIN, radii.shape)
        courses = np.array([np.roll(wave, round(rng.normal(0, _LAG))) for wave in waveforms])
        gain, white = _gain(own, kind)
        shapes *= 10 ** (snr_db / 20) / np.sqrt(NAVE * np.mean((white @ shapes.T @ courses[:, ACTIVE]) ** 2))
        info, evokeds = cases.sensor_model(kind).info, []
        for name, extra in {"a": 0.0, **({} if effect is None else {"b": effect})}.items():
            signal = gain @ shapes.T * (1 + extra * (np.arange(len(centres)) == 0)) @ courses
            noise = cases.gaussian_noise(rng, kind, len(TIMES)) / np.sqrt(NAVE)
            evokeds.append(mne.EvokedArray(signal + noise, info, TIMES[0], name, NAVE))
        truth = np.sqrt(np.einsum("iv,ij,jv->v", shapes, courses[:, ACTIVE] @ courses[:, ACTIVE].T, shapes).clip(0))
        subjects.append(Subject(own, evokeds, _covariance(kind, number % HEADS), truth))
    return subjects, centres


def _gain(own: Anatomy, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """The true gain of one kind of sensors, projected and whitened."""
    info, projector, whitener, _ = cases.sensor_model(kind)
    gain = projector.astype(np.float32) @ own.gain[[own.forward.ch_names.index(name) for name in info.ch_names]]
    return gain, whitener.astype(np.float32) @ gain


@cache
def _covariance(kind: str, seed: int) -> mne.Covariance:
    return cases.gaussian_covariance(np.random.default_rng(seed), kind)
