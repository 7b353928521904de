"""Statistical maps with known clusters."""

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec

from tests.scenes import PLACES

SHAPE, AFFINE = (54, 68, 56), from_matvec(3 * np.eye(3), [-80, -116, -70])
# In MNI: on the cortex but far from both sources of `scenes`, and in the cerebellum.
INVALID, OFF = np.array([-22.0, 50, 20]), np.array([0.0, -60, -45])
SPOTS, HEIGHTS = np.vstack([PLACES, INVALID, OFF]), (9, 8, 7, 6)


def balls(centres=SPOTS, heights=HEIGHTS, radius=8, affine=AFFINE, shape=SHAPE):
    """An image that has each of `heights` within `radius` mm of its centre, and NaN far from all."""
    places, values = apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1)), np.full(shape, np.nan, np.float32)
    for centre, height in zip(centres, heights, strict=True):
        distances = np.linalg.norm(places - centre, axis=-1)
        values[np.isnan(values) & (distances < 3 * radius)] = 0.5
        values[distances <= radius] = height
    return nib.Nifti1Image(values, affine)


def rows(fit):
    return fit.hyperparameters.query("level == 'source'").set_index("component")
