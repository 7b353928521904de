"""The voxels of a mask as features, in the order of ``volume[mask]`` and of nilearn's maskers."""

from os import PathLike
from typing import Any

import nibabel as nib
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.feature_extraction.image import grid_to_graph


def grid_adjacency(mask: Any) -> sparse.csr_array:
    """Join the voxels that share a face. `mask` is a 3-D array, a NIfTI image or its path, and is not zero inside."""
    inside = _inside(_opened(mask))
    return sparse.csr_array(grid_to_graph(*inside.shape, mask=inside))


def to_image(values: ArrayLike, mask: Any) -> nib.Nifti1Image:
    """A map as an image in the space of `mask`, a NIfTI image or its path, with zeros outside.

    `values` of shape (voxels,) or (1, voxels) give a 3-D image, and of shape (maps, voxels) a 4-D one.
    """
    mask, maps = _opened(mask), np.atleast_2d(np.asarray(values, float))
    if not isinstance(mask, nib.spatialimages.SpatialImage):
        raise TypeError(f"mask is a {type(mask).__name__}, which has no affine; pass a NIfTI image or its path.")
    inside = _inside(mask)
    if maps.shape[1:] != (inside.sum(),):
        raise ValueError(f"The map has shape {np.shape(values)}; give a value for each of the {inside.sum()} voxels.")
    volumes = np.zeros((*inside.shape, len(maps)))
    volumes[inside] = maps.T
    return nib.Nifti1Image(volumes[..., 0] if len(maps) == 1 else volumes, mask.affine, mask.header, dtype=np.float64)


def _opened(mask: Any) -> Any:
    return nib.load(mask) if isinstance(mask, str | PathLike) else mask


def _inside(mask: Any) -> np.ndarray:
    inside = np.nan_to_num(np.asarray(getattr(mask, "dataobj", mask))) != 0
    if inside.ndim != 3 or not inside.any():
        raise ValueError(f"The mask has shape {inside.shape} and {inside.sum()} voxels; pass a 3-D one that has some.")
    return inside
