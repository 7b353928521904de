"""From the MRI frame of a forward model, FreeSurfer's surface RAS, to the frames that images are in. All in mm."""

import re
from pathlib import Path

import mne
import nibabel as nib
import numpy as np
from mne.io.constants import FIFF

from peb.anatomy.freesurfer import SubjectsDir, subjects_root
from peb.anatomy.sources import Sources

# No head is more than this many times larger or smaller than the template along any axis.
_MOST_SCALE = 3.0


def is_fsaverage(sources: Sources) -> bool:
    """Whether the subject is fsaverage at some resolution. A scaled copy under a longer name is not."""
    return re.fullmatch("fsaverage[3-7]?", sources.subject) is not None


def head_affine(given: np.ndarray | mne.transforms.Transform) -> np.ndarray:
    """`mri_to_mni` as a checked matrix in mm. MNE's transforms are in m."""
    if isinstance(given, mne.transforms.Transform):
        if (given["from"], given["to"]) != (FIFF.FIFFV_COORD_MRI, FIFF.FIFFV_MNE_COORD_MNI_TAL):
            raise ValueError(f"mri_to_mni goes from {given.from_str} to {given.to_str}; use mne.read_talxfm's.")
        given = _in_mm(given)
    if np.shape(given) != (4, 4):
        raise ValueError(f"mri_to_mni has shape {np.shape(given)}; pass a 4 x 4 matrix in mm, as from np.loadtxt.")
    matrix = np.array(given, float)
    if not np.isfinite(matrix).all() or not np.allclose(matrix[3], [0, 0, 0, 1]):
        raise ValueError("mri_to_mni is no affine; it must be finite, with the last row 0 0 0 1. Is it transposed?")
    scales = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    if scales[0] > _MOST_SCALE or scales[-1] < 1 / _MOST_SCALE:
        raise ValueError(f"mri_to_mni scales by {scales[-1]:.3g} to {scales[0]:.3g}; it must take mm to mm.")
    return matrix


def to_mni(sources: Sources, subjects_dir: SubjectsDir) -> np.ndarray:
    """To MNI, by FreeSurfer's talairach.xfm."""
    if is_fsaverage(sources):
        return np.eye(4)
    mri = _anatomical(sources, subjects_dir)
    if mri is None or not (mri.parent / "transforms" / "talairach.xfm").is_file():
        raise ValueError(
            f"The map is in MNI space, and there is no way there from the head of subject {sources.subject or None!r}. "
            "Pass a subjects_dir with that subject's mri/transforms/talairach.xfm and mri/orig.mgz or T1.mgz, or "
            "mri_to_mni; or space='subject' if the map is in the subject's own space."
        )
    return _in_mm(mne.read_talxfm(sources.subject, mri.parents[2]))


def to_scanner(forward: mne.Forward, sources: Sources, subjects_dir: SubjectsDir) -> np.ndarray:
    """To the scanner's RAS, by the header of the subject's MRI, or the copy of it that a volume source space keeps."""
    if is_fsaverage(sources):
        raise ValueError(
            "The map is in a subject's own space, and the head is the template, which is in MNI; normalise the map and "
            "pass space='mni', or make the forward model from that subject's MRI."
        )
    if mri := _anatomical(sources, subjects_dir):
        header = nib.load(mri).header
        return header.get_vox2ras() @ np.linalg.inv(header.get_vox2ras_tkr())
    if kept := [part["mri_ras_t"] for part in forward["src"] if part.get("mri_ras_t")]:
        return _in_mm(kept[0])
    raise ValueError(
        f"The map is in the subject's space, and the MRI of subject {sources.subject or None!r} that gives that frame "
        "was not found. Pass a subjects_dir with its mri/orig.mgz or T1.mgz; or, if the map is in the forward model's "
        "own MRI frame (FreeSurfer's surface RAS), pass mri_to_mni=np.eye(4) in place of space."
    )


def _anatomical(sources: Sources, subjects_dir: SubjectsDir) -> Path | None:
    root = subjects_root(subjects_dir)
    if not (root and sources.subject):
        return None
    paths = (root / sources.subject / "mri" / name for name in ("orig.mgz", "T1.mgz"))
    return next(filter(Path.is_file, paths), None)


def _in_mm(transform: mne.transforms.Transform) -> np.ndarray:
    return np.diag([1e3, 1e3, 1e3, 1]) @ transform["trans"] @ np.diag([1e-3, 1e-3, 1e-3, 1])
