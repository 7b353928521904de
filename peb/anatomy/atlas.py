"""The anatomical names of sources, from FreeSurfer's parcellations or the user's labels."""

from collections.abc import Sequence
from pathlib import Path

import mne
import nibabel as nib
import numpy as np
from mne.utils import logger
from scipy.ndimage import map_coordinates

from peb.anatomy.freesurfer import SubjectsDir, checked_subjects_dir, subjects_root
from peb.anatomy.fsaverage import SUBJECT
from peb.anatomy.sources import Sources

type Atlas = str | Sequence[mne.Label | mne.BiHemiLabel] | None

# The Desikan-Killiany atlas, which recon-all always makes.
USUAL_ATLAS = "aparc"


def region_names(sources: Sources, rows: np.ndarray, labels: Atlas, subjects_dir: SubjectsDir) -> list[str]:
    """The name of the region that holds each of these `rows` of the `sources`, or "" where none is known.

    `labels` is a list of labels, or the name of one of the subject's parcellations. With None it is ``"aparc"``, and
    there are no names if that is missing or does not fit.
    """
    if not (labels is None or isinstance(labels, str)):
        return _from_labels(sources, rows, labels)
    root = subjects_root(checked_subjects_dir(subjects_dir))
    try:
        return _from_freesurfer(sources, rows, labels or USUAL_ATLAS, root)
    except (FileNotFoundError, ValueError) as error:
        if labels:
            raise
        logger.info(f"peb: the sources get no anatomical names. {error}")
        return [""] * len(rows)


def _from_freesurfer(sources: Sources, rows: np.ndarray, name: str, root: Path | None) -> list[str]:
    folder = Path(root or "SUBJECTS_DIR") / sources.subject
    paths = [folder / "label" / f"{hemi}.{name}.annot" for hemi in ("lh", "rh")[: len(sources.surfaces)]]
    volume = folder / "mri" / f"{name}+aseg.mgz"
    if missing := [path for path in paths or [volume] if not (root and sources.subject and path.is_file())]:
        raise FileNotFoundError(
            f"Subject {sources.subject or None!r} has no {missing[0]}; pass FreeSurfer's subjects_dir and the name of "
            "a parcellation in it, or a list of mne.Label as labels."
        )
    names = np.full(len(sources), "", object)
    for part, path in enumerate(paths):
        names[sources.parts == part] = _from_annotation(sources, part, path)
    if volume.is_file() and len(deep := rows[~sources.on_surface[rows]]):
        names[deep] = _from_segmentation(sources.positions[deep], volume)
    return names[rows].tolist()


def _from_labels(sources: Sources, rows: np.ndarray, labels: Sequence[mne.Label | mne.BiHemiLabel]) -> list[str]:
    if not (isinstance(labels, Sequence) and all(isinstance(each, mne.Label | mne.BiHemiLabel) for each in labels)):
        raise TypeError(f"labels is {labels!r:.60}; pass a list of mne.Label, or a parcellation's name like 'aparc'.")
    masks = [(label.name, sources.in_label(label)[rows]) for label in labels if label.name]
    return [", ".join(name for name, inside in masks if inside[at]) for at in range(len(rows))]


def _from_annotation(sources: Sources, part: int, path: Path) -> np.ndarray:
    numbers, _, regions = nib.freesurfer.read_annot(path)
    size = sources.mesh_size(part)
    # The template has only the first of fsaverage's vertices.
    if len(numbers) < size or (len(numbers) > size and sources.subject != SUBJECT):
        raise ValueError(
            f"{path} has {len(numbers)} vertices and the sources' mesh {size}; pass the subjects_dir that the forward "
            "model was made from."
        )
    names = [f"{region.decode()}-{path.name[:2]}" for region in regions]
    # A vertex without a region has the number -1.
    known = np.array([*("" if name.lower().startswith(("unknown", "???")) else name for name in names), ""])
    return known[numbers[sources.vertices_by_part[part]]]


def _from_segmentation(positions: np.ndarray, path: Path) -> list[str]:
    image = nib.load(path)
    voxels = nib.affines.apply_affine(np.linalg.inv(image.header.get_vox2ras_tkr()), 1e3 * positions).round()
    numbers = map_coordinates(np.asarray(image.dataobj), voxels.T, order=0)
    names = {number: name for name, number in mne.read_freesurfer_lut()[0].items() if number}
    return [names.get(number, "") for number in numbers]
