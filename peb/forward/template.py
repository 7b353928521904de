"""The template head, for a subject without an MRI: its forward model, parcels and surfaces."""

from pathlib import Path

import mne
import numpy as np
from mne.transforms import Transform, apply_trans

from peb import mesh
from peb.anatomy import fsaverage
from peb.forward.registration import Scalp, register

# An on-scalp sensor may fall this far, in m, inside a skin that is not the subject's own.
_DEEPEST_SENSOR = 0.01


def template_forward(info: mne.Info, *, spacing: str = "oct6") -> mne.Forward:
    """A forward model on the fsaverage cortex in a three-layer head, with no MRI and no download.

    The template is moved, turned and uniformly scaled to fit the electrodes and head points. Fiducials count only where
    they agree with those. ``forward["mri_head_t"]`` includes the scale, so the MRI frame is MNI.

    Parameters
    ----------
    info : mne.Info
        EEG needs a montage, and MEG a head position.
    spacing : {"oct6", "ico3", "oct5", "ico4", "ico5"}
        About 8,100 sources by default; otherwise 1,284, 2,052, 5,124 or 20,484.

    Returns
    -------
    mne.Forward
        In free orientation, of subject "fsaverage". See also `template_labels` and `template_subjects_dir`.
    """
    if not isinstance(info, mne.Info):
        raise TypeError(f"info is a {type(info).__name__}; pass an mne.Info, such as evoked.info.")
    info, scalp = _with_positions(info), Scalp.load()
    to_mni = register(info, scalp)
    _require_head_in_helmet(info, to_mni, scalp)
    size = 1 / np.cbrt(np.linalg.det(to_mni))
    src, bem = fsaverage.template_source_space(spacing), fsaverage.template_bem()
    # The solution of a boundary element model does not depend on its size, so the cached one serves.
    bem["surfs"] = [mne.surface.complete_surface_info(layer | {"rr": size * layer["rr"]}) for layer in bem["surfs"]]
    for hemi in src:
        hemi["rr"] *= size
    rigid = Transform("head", "mri", np.diag([size, size, size, 1]) @ to_mni)
    types = info.get_channel_types()
    meg = "mag" in types or "grad" in types
    forward = mne.make_forward_solution(info, rigid, src, bem, meg=meg, eeg="eeg" in types, on_inside="ignore")
    forward["mri_head_t"]["trans"] = forward["info"]["mri_head_t"]["trans"] = np.linalg.inv(to_mni)
    return forward


def template_subjects_dir() -> Path:
    """A FreeSurfer subjects folder that holds the template cortex, for MNE's morphing and plotting functions.

    Returns
    -------
    pathlib.Path
        In the user's cache folder, or in ``PEB_CACHE``. It is filled on first use.
    """
    return fsaverage.template_folder()


def template_labels(n_parcels: int = 50) -> list[mne.Label]:
    """A geodesic parcellation of the template cortex, without the medial wall.

    Parameters
    ----------
    n_parcels : int
        The number in each hemisphere.

    Returns
    -------
    list of mne.Label
        Of subject "fsaverage", the left hemisphere first.
    """
    labels = []
    for hemi in fsaverage.SIDES:
        points, triangles = fsaverage.cortex_file("white", hemi)
        cortex = np.setdiff1d(np.arange(len(points)), fsaverage.template_wall(hemi))
        parcels = mesh.parcellate(mesh.surface_graph(points, triangles)[cortex][:, cortex], n_parcels)
        for number in range(n_parcels):
            vertices, name = cortex[parcels == number], f"parcel{number + 1:03}-{hemi}"
            labels.append(mne.Label(vertices, points[vertices] / 1e3, hemi=hemi, name=name, subject=fsaverage.SUBJECT))
    return labels


def _with_positions(info: mne.Info) -> mne.Info:
    """`info` without the bad electrodes that have no position; a good one without is refused."""
    if not len(mne.pick_types(info, meg=True, eeg=True, ref_meg=False)):
        raise ValueError("info has no good MEG or EEG channel; check the channel types and info['bads'].")
    electrodes = [info["chs"][pick] for pick in mne.pick_types(info, eeg=True, exclude=())]
    unplaced = {ch["ch_name"] for ch in electrodes if not np.nan_to_num(ch["loc"][:3]).any()}
    if good := unplaced - set(info["bads"]):
        raise ValueError(f"Electrode {min(good)} has no position; call set_montage, or mark it bad.")
    return mne.pick_info(info, [pick for pick, name in enumerate(info.ch_names) if name not in unplaced])


def _require_head_in_helmet(info: mne.Info, to_mni: np.ndarray, scalp: Scalp) -> None:
    sensors = [info["chs"][pick]["loc"][:3] for pick in mne.pick_types(info, meg=True, ref_meg=False)]
    if not sensors:
        return
    remedy = "set info['dev_head_t'] to the measured head position"
    if info["dev_head_t"] is None:
        raise ValueError(f"The MEG has no head position; {remedy}.")
    depth = -scalp.height(apply_trans(to_mni @ info["dev_head_t"]["trans"], sensors)).min()
    if depth > _DEEPEST_SENSOR:
        raise ValueError(f"MEG sensors lie up to {1e3 * depth:.0f} mm inside the template head; {remedy}.")
