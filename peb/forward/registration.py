"""Fit the template head to a recording's fiducials, head points and electrodes."""

from dataclasses import dataclass

import mne
import numpy as np
from mne.io.constants import FIFF
from mne.transforms import apply_trans
from mne.utils import logger
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from peb.anatomy import fsaverage

# How far a head is expected to differ from the template in its own head frame: rotation (radians), shift (m) and log
# scale. A scalp is nearly a sphere, so without this its rotation would be free.
_POSE_STD = np.array([0.1, 0.1, 0.1, 0.03, 0.03, 0.03, 0.1])
# How far a fiducial and a point on the scalp are expected to miss the template's, in m.
_MISS_STD = 0.005
# Differences in shape are smooth, so any number of scalp points say about as much as this many independent ones.
_INDEPENDENT_POINTS = 30
# Fiducials are believed if, under the fit to the other points, they lie this near the scalp and the template's, in m.
_NEAR_SCALP, _NEAR_LANDMARK = 0.015, 0.04
# Points that miss the fitted scalp by more than this in the median, in m, are not a head.
_WORST_FIT = 0.02
# From a newborn's head to the largest adult's, as template size over head size.
_SCALES = (0.7, 2.0)


@dataclass(frozen=True, eq=False)
class Scalp:
    """The template's skin, for measuring heights above it."""

    tree: KDTree
    normals: np.ndarray

    @classmethod
    def load(cls) -> Scalp:
        surface = fsaverage.template_scalp()
        return cls(KDTree(surface["rr"]), surface["nn"])

    def height(self, points: np.ndarray) -> np.ndarray:
        """The signed distance in m of each of the `points`, in MNI, above the skin."""
        nearest = self.tree.query(points)[1]
        return np.einsum("ij,ij->i", points - self.tree.data[nearest], self.normals[nearest])


def register(info: mne.Info, scalp: Scalp) -> np.ndarray:
    """The rotation, shift and uniform scale from the head frame of `info` to MNI, shape (4, 4), in m."""
    dig = [point for point in info["dig"] or [] if point["coord_frame"] == FIFF.FIFFV_COORD_HEAD]
    cardinal = {point["ident"]: point["r"] for point in dig if point["kind"] == FIFF.FIFFV_POINT_CARDINAL}
    idents = (FIFF.FIFFV_POINT_LPA, FIFF.FIFFV_POINT_NASION, FIFF.FIFFV_POINT_RPA)
    fiducials = np.array([cardinal[ident] for ident in idents]) if set(idents) <= set(cardinal) else None
    shape = [point["r"] for point in dig if point["kind"] in (FIFF.FIFFV_POINT_EXTRA, FIFF.FIFFV_POINT_HPI)]
    electrodes = [info["chs"][pick]["loc"][:3] for pick in mne.pick_types(info, eeg=True, exclude=())]
    points = np.reshape(shape + electrodes, (-1, 3))
    points = points[np.isfinite(points).all(axis=1)]

    to_mni = _fit(scalp, points, None)
    if fiducials is not None:
        placed = apply_trans(to_mni, fiducials)
        misses = np.linalg.norm(placed - fsaverage.template_fiducials(), axis=1)
        if (np.abs(scalp.height(placed)).max() < _NEAR_SCALP and misses.max() < _NEAR_LANDMARK) or len(points) < 6:
            to_mni = _fit(scalp, points, fiducials)
        else:
            logger.info("peb: the fiducials disagree with the electrodes and head points, and are not used")
    miss = np.median(scalp.tree.query(apply_trans(to_mni, points))[0]) if len(points) else 0.0
    scale = np.cbrt(np.linalg.det(to_mni))
    if miss > _WORST_FIT or not _SCALES[0] < scale < _SCALES[1]:
        raise ValueError(
            f"The digitised points do not fit a head (median miss {1e3 * miss:.0f} mm at scale {1 / scale:.2g}); "
            "check that the montage is in metres and in the head frame."
        )
    logger.info(f"peb: the template fits this head at scale {1 / scale:.2f}")
    return to_mni


def _fit(scalp: Scalp, points: np.ndarray, fiducials: np.ndarray | None) -> np.ndarray:
    from scipy.optimize import least_squares

    standard, landmarks = fsaverage.template_head_to_mni(), fsaverage.template_fiducials()
    point_std = _MISS_STD * np.sqrt(max(1, len(points) / _INDEPENDENT_POINTS))

    def transform(scores: np.ndarray) -> np.ndarray:
        pose, move = scores * _POSE_STD, np.eye(4)
        move[:3, :3], move[:3, 3] = np.exp(pose[6]) * Rotation.from_rotvec(pose[:3]).as_matrix(), pose[3:6]
        return standard @ move

    def residuals(scores: np.ndarray) -> np.ndarray:
        to_mni = transform(scores)
        # The inverse hyperbolic sine keeps a stray point from pulling the head after it.
        heights = 2 * _MISS_STD * np.arcsinh(scalp.height(apply_trans(to_mni, points)) / (2 * _MISS_STD))
        misses = np.empty(0) if fiducials is None else (apply_trans(to_mni, fiducials) - landmarks).ravel()
        return np.r_[scores, heights / point_std, misses / _MISS_STD]

    return transform(least_squares(residuals, np.zeros(len(_POSE_STD))).x)
