"""Forward models of one real head: its sensors, its three-layer BEM, and the template cortex fitted into it."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import mne
import nibabel as nib
import numpy as np
from platformdirs import user_cache_path
from scipy.spatial.transform import Rotation

from peb.forward import template_subjects_dir
from peb.io.files import atomic

BADS = ["MEG 2443", "EEG 053"]
# Sources nearer to the skull than this, in mm, have singular fields: one held 97% of the whole lead field's power.
MINDIST = 5.0


@dataclass(frozen=True)
class Head:
    """How a head differs from the one that the solvers are given.

    `skull` is a conductivity in S/m, `rotation` is in degrees and `shift` in mm.
    """

    skull: float = 0.006
    rotation: tuple[float, float, float] = (0, 0, 0)
    shift: tuple[float, float, float] = (0, 0, 0)


EXACT = Head()
# A careful study still has errors of this size.
PERTURBED = Head(0.01, (1.0, -0.5, 0.5), (2.0, -1.5, 1.0))


def data() -> Path:
    """The folder of real recordings."""
    if not os.environ.get("PEB_DATA"):
        raise SystemExit("Set PEB_DATA to the folder of real recordings; see docs/benchmarks.md.")
    return Path(os.environ["PEB_DATA"])


def cache_folder() -> Path:
    return Path(os.environ.get("PEB_BENCH_CACHE") or user_cache_path("peb") / "benchmarks")


def _mri_to_mni() -> np.ndarray:
    return np.loadtxt(data() / "sample" / "mri-to-mni.txt")


def mni(forward: mne.Forward) -> np.ndarray:
    """The positions of the sources of one of these forward models in MNI, in mm."""
    in_mri = mne.transforms.apply_trans(np.linalg.inv(forward["mri_head_t"]["trans"]), forward["source_rr"])
    return nib.affines.apply_affine(_mri_to_mni(), 1e3 * in_mri)


def source_space(spacing: str) -> mne.SourceSpaces:
    """The template cortex, moved into this head."""
    surf = cache_folder() / "subjects" / "warped" / "surf"
    surf.mkdir(parents=True, exist_ok=True)
    to_mri = np.linalg.inv(_mri_to_mni())
    for name in ("lh.white", "rh.white", "lh.sphere", "rh.sphere"):
        points, faces = nib.freesurfer.read_geometry(template_subjects_dir() / "fsaverage" / "surf" / name)
        if name.endswith("white"):
            points = nib.affines.apply_affine(to_mri, points)
        with atomic(surf / name, overwrite=True) as draft:
            nib.freesurfer.write_geometry(draft, points, faces)
    return mne.setup_source_space("warped", spacing, subjects_dir=surf.parent.parent, add_dist="patch")


def transform() -> mne.transforms.Transform:
    """The measured coregistration."""
    return mne.read_trans(data() / "sample" / "sample-trans.fif")


def surfaces() -> list[dict]:
    """The measured scalp, outer skull and inner skull."""
    return mne.read_bem_surfaces(data() / "sample" / "sample-bem.fif")


def read_motor(name: str) -> mne.io.Raw:
    """One of the continuous 64-channel EEG recordings, with standard channel names and no positions."""
    raw = mne.io.read_raw_edf(data() / "motor" / f"{name}.edf", preload=True).set_annotations(None)
    mne.datasets.eegbci.standardize(raw)
    return raw


@cache
def cap() -> mne.Info:
    """The 64 electrodes of the `motor` recordings, at their standard places on this head."""
    raw, trans = read_motor("S001R03"), transform()
    standard = mne.channels.make_standard_montage("colin27_1005").get_positions()["ch_pos"]
    in_mri = nib.affines.apply_affine(np.linalg.inv(_mri_to_mni()), [1e3 * standard[name] for name in raw.ch_names])
    to_head = trans["trans"] if trans.to_str == "head" else np.linalg.inv(trans["trans"])
    places = dict(zip(raw.ch_names, nib.affines.apply_affine(to_head, in_mri / 1e3), strict=True))
    return raw.set_montage(mne.channels.make_dig_montage(places, coord_frame="head")).info


def forward_path(spacing: str = "oct6", head: Head = EXACT, with_cap: bool = False) -> Path:
    """Compute once, and name, a forward model of 306 MEG + 60 EEG, or of the `cap`."""
    tag = "_".join(f"{value:g}" for value in (head.skull, *head.rotation, *head.shift))
    path = cache_folder() / f"{spacing}-{MINDIST:g}-{tag}{'-cap' * with_cap}-fwd.fif"
    if not path.exists():
        layers, trans, move = surfaces(), transform(), np.eye(4)
        layers[1]["sigma"] = head.skull
        move[:3, :3] = Rotation.from_euler("xyz", head.rotation, degrees=True).as_matrix()
        move[:3, 3] = np.array(head.shift) / 1e3
        trans["trans"] = move @ trans["trans"]
        info = cap() if with_cap else mne.io.read_info(data() / "sample" / "sample-ave.fif.gz")
        src, bem = source_space(spacing), mne.make_bem_solution(layers)
        with atomic(path, overwrite=True) as draft:
            mne.write_forward_solution(draft, mne.make_forward_solution(info, trans, src, bem, mindist=MINDIST))
    return path


@cache
def forward(spacing: str = "oct6", head: Head = EXACT, with_cap: bool = False) -> mne.Forward:
    """The forward model as a user reads it from disk (free orientation)."""
    return mne.read_forward_solution(forward_path(spacing, head, with_cap))


def recording() -> tuple[list[mne.Evoked], mne.Covariance]:
    """The four real evoked responses, baseline-corrected and low-passed, and their noise covariance."""
    evokeds = mne.read_evokeds(data() / "sample" / "sample-ave.fif.gz", baseline=(None, 0))
    for evoked in evokeds:
        evoked.info["bads"] = list(BADS)
        evoked.filter(None, 40.0)
    return evokeds, mne.read_cov(data() / "sample" / "sample-cov.fif")
