"""An estimate in a volume as a NIfTI image."""

import mne
import nibabel as nib
import numpy as np

from peb.anatomy.sources import Sources


def require_grid(sources: Sources) -> None:
    """Refuse sources of which no image can be made."""
    if not sources.grid_shape.all():
        raise ValueError(
            f"This {sources.kind} source space has no single grid of voxels to make an image of; use a forward model "
            "on mne.setup_volume_source_space(subject, pos=7, ...)."
        )


def volume_image(sources: Sources, stc: mne.VolSourceEstimate) -> nib.Nifti1Image:
    """The values of `stc` at those `sources` that lie in a volume, shape (x, y, z, times); zero elsewhere."""
    require_grid(sources)
    if not isinstance(stc, mne.VolSourceEstimate | mne.MixedSourceEstimate):
        raise TypeError(f"stc is a {type(stc).__name__}; pass an estimate of this fit, such as fit.std.")
    deep, values = ~sources.on_surface, sources.align(stc, "The estimate")
    voxels = np.zeros((*sources.grid_shape, values.shape[1]), np.float32)
    voxels[np.unravel_index(sources.vertices[deep], tuple(sources.grid_shape), order="F")] = values[deep]
    image = nib.Nifti1Image(voxels, sources.grid_affine)
    image.header.set_xyzt_units("mm", "sec")
    image.header["pixdim"][4], image.header["toffset"] = stc.tstep, stc.tmin
    return image
