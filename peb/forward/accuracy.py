"""How wrong a head model is expected to be, and the fields that no cortical model holds."""

from typing import NamedTuple

import mne
import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from peb.anatomy.fsaverage import has_template_shape
from peb.anatomy.sources import Sources
from peb.sensors.channels import Channels

# With fewer electrodes than this, a far field cannot be told from any other.
_FEWEST_ELECTRODES = 8
# The size of the error, in mm: with a subject's own MRI and a careful coregistration, and with a template.
_OWN, _TEMPLATE = 3.0, 7.0
# A field changes by as much as its own size when its source moves this far, in mm.
_FIELD_LENGTH = 17.0


class HeadError(NamedTuple):
    """A head model puts a source `mm` from where it is, as a standard deviation along each axis."""

    mm: float

    @property
    def power(self) -> float:
        """The share of a field's power that it is expected to get wrong."""
        return self.mm**2 / (self.mm**2 + _FIELD_LENGTH**2)

    def shifted(self, values: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Maps of shape (sources, maps) at `positions` in m, averaged over the head's shifts, which no data show."""
        present, width = np.flatnonzero(values.any(axis=1)), self.mm / 1e3
        trees = (KDTree(each, balanced_tree=False) for each in (positions, positions[present]))
        kernel = next(trees).sparse_distance_matrix(next(trees), 3 * width, output_type="ndarray")
        weights = np.exp(-0.5 * (kernel["v"] / width) ** 2)
        weights /= np.bincount(kernel["j"], weights)[kernel["j"]]
        return sparse.coo_array((weights, (kernel["i"], kernel["j"])), (len(values), len(present))) @ values[present]


def head_error(sources: Sources, given_mm: float | None = None) -> HeadError:
    """What to expect of a head model with these sources, unless the user says."""
    return HeadError(given_mm or (_TEMPLATE if has_template_shape(sources) else _OWN))


def far_fields(forward: mne.Forward, channels: Channels) -> np.ndarray:
    """The three uniform gradients of potential, shape (channels, 3); all zeros unless there are enough electrodes.

    The brainstem, the eyes and the neck give such fields, and so does much of the error of a skull model.
    """
    eeg = channels.of("eeg")
    return np.where(eeg[:, None] & (eeg.sum() >= _FEWEST_ELECTRODES), channels.places(forward["info"]), 0)
