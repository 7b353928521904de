"""Statistical maps as arrays: an image of voxels, or values on the vertices of the two hemispheres."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import mne
import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError, SpatialImage

type AnyImage = str | PathLike | SpatialImage
type AnyOverlay = AnyImage | nib.GiftiImage
type AnyMap = AnyImage | mne.SourceEstimate | tuple[AnyOverlay, AnyOverlay]

_MM_PER_UNIT = {"meter": 1e3, "micron": 1e-3}
# How FreeSurfer's curvature format starts. It has no suffix of its own.
_CURVATURE = b"\xff\xff\xff"
_PAIR = "pass a surface map as a pair, (left, right)"


@dataclass(frozen=True, eq=False)
class Volume:
    """Finite `values` of shape (x, y, z), and the `affine` that takes their indices to mm."""

    values: np.ndarray
    affine: np.ndarray

    @property
    def radius(self) -> float:
        """Half of a voxel's diagonal, in mm."""
        return float(np.linalg.norm(self.affine[:3, :3]) / 2)

    def before(self, transform: np.ndarray) -> Volume:
        """The same in the frame that `transform` takes to this one's."""
        return Volume(self.values, np.linalg.solve(transform, self.affine))

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        """`points` in mm as fractional indices."""
        return apply_affine(np.linalg.inv(self.affine), points)

    def find(self, points: np.ndarray, voxels: np.ndarray) -> np.ndarray:
        """For each of `points` in mm, the row of `voxels` that holds it, or -1."""
        rows = np.full(np.add(self.values.shape, 1), -1, np.int32)
        rows[tuple(voxels.T)] = np.arange(len(voxels))
        return rows[tuple(np.rint(self.coordinates(points)).clip(-1, self.values.shape).astype(int).T)]


@dataclass(frozen=True, eq=False)
class Overlay:
    """Finite `values` for each hemisphere, at its `vertices`, or at all of them if that is None."""

    values: list[np.ndarray]
    vertices: list[np.ndarray] | None = None
    subject: str | None = None


def read_map(given: AnyMap) -> Volume | Overlay:
    """A copy of an image, a source estimate or a pair of overlays."""
    if isinstance(given, mne.SourceEstimate):
        if given.data.shape[1] != 1:
            raise ValueError(f"The map has {given.data.shape[1]} time points; keep one, with stc.crop or stc.mean.")
        values = np.split(_finite(given.data[:, 0]), [len(given.vertices[0])])
        return Overlay(values, [vertices.copy() for vertices in given.vertices], given.subject)
    if isinstance(given, list | tuple):
        if len(given) != 2:
            raise ValueError(f"The map is a list of {len(given)}; give one image, or {_PAIR}.")
        return Overlay([_read_overlay(given[0], "Right"), _read_overlay(given[1], "Left")])
    return read_volume(given, "The map")


def read_volume(given: AnyImage, holder: str) -> Volume:
    """A copy of an image of one volume."""
    with _reading(given):
        image = _load(given)
        if isinstance(image, nib.GiftiImage) or (isinstance(image, SpatialImage) and image.shape[1:] == (1, 1)):
            raise ValueError(f"{holder} is one hemisphere's overlay and no volume; {_PAIR}.")
        if not isinstance(image, SpatialImage):
            raise TypeError(f"{holder} is a {type(image).__name__}; pass a NIfTI file's name or a nibabel image.")
        if len(image.shape) < 3 or np.prod(image.shape[3:]) != 1:
            raise ValueError(f"{holder} has shape {image.shape}; pick one volume, as with image.slicer[..., 0].")
        return Volume(_finite(image.dataobj).reshape(image.shape[:3]), _affine(image, holder))


def _affine(image: Any, holder: str) -> np.ndarray:
    affine, unit = image.affine, 1.0
    if isinstance(image, nib.Nifti1Pair):
        # Without either code, nibabel makes an affine up, and guesses which side is left.
        affine = affine if image.header["sform_code"] or image.header["qform_code"] else None
        unit = _MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1.0)
    if affine is None or not np.isfinite(affine).all() or not np.linalg.det(affine):
        raise ValueError(f"{holder} does not say where its voxels are; give it an affine, as with image.set_sform.")
    return np.diag([unit, unit, unit, 1]) @ affine


def _read_overlay(given: AnyOverlay, other_side: str) -> np.ndarray:
    with _reading(given):
        image = _load(given)
        if isinstance(image, nib.GiftiImage):
            if image.meta.get("AnatomicalStructurePrimary") == f"Cortex{other_side}":
                raise ValueError(f"The {other_side.lower()} hemisphere's overlay is in the other's place; {_PAIR}.")
            arrays = [array.data for array in image.darrays]
        elif isinstance(image, SpatialImage | np.ndarray):
            arrays = [image.dataobj if isinstance(image, SpatialImage) else image]
        else:
            raise TypeError(f"An overlay is a {type(image).__name__}; pass GIFTI or FreeSurfer files, or their images.")
        if len(arrays) != 1 or np.prod(arrays[0].shape[1:]) != 1:
            shapes = [array.shape for array in arrays]
            raise ValueError(f"An overlay holds arrays of shapes {shapes}; give one value for each vertex.")
        return _finite(arrays[0]).ravel()


def _load(given: Any) -> Any:
    if not isinstance(given, str | PathLike):
        return given
    path = Path(given).expanduser()
    with path.open("rb") as file:
        return nib.freesurfer.read_morph_data(path) if file.read(len(_CURVATURE)) == _CURVATURE else nib.load(path)


@contextmanager
def _reading(given: object) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise FileNotFoundError(f"{error.filename or given} does not exist; check the name.") from None
    except PermissionError:
        raise
    except (OSError, EOFError, zlib.error, ExpatError, ImageFileError, HeaderDataError) as error:
        name = given if isinstance(given, str | PathLike) else "The image's file"
        raise OSError(f"{name} is truncated, damaged or no brain image; copy or save it again. ({error})") from error


def _finite(data: Any) -> np.ndarray:
    """NaN marks what lies outside the mask. An infinite statistic is an overflow, and ranks with the highest."""
    values = np.asarray(data)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"The map holds values of type {values.dtype}; pass a real statistic, such as t or z.")
    values = values.astype(float)
    values[np.isnan(values)] = 0
    if (infinite := np.isinf(values)).any():
        values[infinite] = np.sign(values[infinite]) * (np.abs(values[~infinite]).max(initial=0) or 1)
    return values
