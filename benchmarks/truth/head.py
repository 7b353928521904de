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


@dataclass(frozen=True)
class Head:
    """How a head differs from the one that the solvers are given.

    `skull` is a conductivity in S/m, `rotation` is in degrees and `shift` in mm. A `mirrored` cortex has left and right
    swapped, so that its folds are not quite the ones that the solvers know.
    """

    skull: float = 0.006
    rotation: tuple[float, float, float] = (0, 0, 0)
    shift: tuple[float, float, float] = (0, 0, 0)
    mirrored: bool = False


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


def source_space(spacing: str, mirrored: bool = False) -> mne.SourceSpaces:
    """The template cortex, moved into this head."""
    subject = "mirrored" if mirrored else "warped"
    surf = cache_folder() / "subjects" / subject / "surf"
    surf.mkdir(parents=True, exist_ok=True)
    to_mri = np.linalg.inv(_mri_to_mni()) @ np.diag([-1 if mirrored else 1, 1, 1, 1])
    for name in ("lh.white", "rh.white", "lh.sphere", "rh.sphere"):
        points, faces = nib.freesurfer.read_geometry(template_subjects_dir() / "fsaverage" / "surf" / name)
        if name.endswith("white"):
            points, faces = nib.affines.apply_affine(to_mri, points), faces[:, ::-1] if mirrored else faces
        with atomic(surf / name, overwrite=True) as draft:
            nib.freesurfer.write_geometry(draft, points, faces)
    return mne.setup_source_space(subject, spacing, subjects_dir=surf.parent.parent, add_dist="patch")


def transform() -> mne.transforms.Transform:
    """The measured coregistration."""
    return mne.read_trans(data() / "sample" / "sample-trans.fif")


def surfaces() -> list[dict]:
    """The measured scalp, outer skull and inner skull."""
    return mne.read_bem_surfaces(data() / "sample" / "sample-bem.fif")


def forward_path(spacing: str = "oct6", head: Head = EXACT) -> Path:
    """Compute once, and name, a 306 MEG + 60 EEG forward model."""
    tag = "_".join(f"{value:g}" for value in (head.skull, *head.rotation, *head.shift, head.mirrored))
    path = cache_folder() / f"{spacing}-{tag}-fwd.fif"
    if not path.exists():
        layers, trans, move = surfaces(), transform(), np.eye(4)
        layers[1]["sigma"] = head.skull
        move[:3, :3] = Rotation.from_euler("xyz", head.rotation, degrees=True).as_matrix()
        move[:3, 3] = np.array(head.shift) / 1e3
        trans["trans"] = move @ trans["trans"]
        info = mne.io.read_info(data() / "sample" / "sample-ave.fif.gz")
        src, bem = source_space(spacing, head.mirrored), mne.make_bem_solution(layers)
        with atomic(path, overwrite=True) as draft:
            mne.write_forward_solution(draft, mne.make_forward_solution(info, trans, src, bem, mindist=0.0))
    return path


@cache
def forward(spacing: str = "oct6", head: Head = EXACT) -> mne.Forward:
    """The forward model as a user reads it from disk (free orientation)."""
    return mne.read_forward_solution(forward_path(spacing, head))


def recording() -> tuple[list[mne.Evoked], mne.Covariance]:
    """The four real evoked responses, baseline-corrected and low-passed, and their noise covariance."""
    evokeds = mne.read_evokeds(data() / "sample" / "sample-ave.fif.gz", baseline=(None, 0))
    for evoked in evokeds:
        evoked.info["bads"] = list(BADS)
        evoked.filter(None, 40.0)
    return evokeds, mne.read_cov(data() / "sample" / "sample-cov.fif")
