"""How wrong a head model is expected to be, and the fields that no cortical model holds."""

from typing import NamedTuple

import mne
import numpy as np

from peb.anatomy.fsaverage import is_template
from peb.anatomy.sources import Sources
from peb.sensors.channels import Channels

# With fewer electrodes than this, a far field cannot be told from any other.
_FEWEST_ELECTRODES = 8


class HeadError(NamedTuple):
    """The share of a field's `power` that the model gets wrong, and how far it can `misplace_mm` a source unseen."""

    power: float
    misplace_mm: float


# A subject's own MRI with a careful coregistration, and a template.
_OWN, _TEMPLATE = HeadError(0.03, 3.0), HeadError(0.1, 20.0)


def head_error(sources: Sources) -> HeadError:
    """What to expect of a head model with these sources."""
    return _TEMPLATE if is_template(sources) else _OWN


def far_fields(forward: mne.Forward, channels: Channels) -> np.ndarray:
    """The three uniform gradients of potential, shape (channels, 3); all zeros unless there are enough electrodes.

    The brainstem, the eyes and the neck give such fields, and so does much of the error of a skull model.
    """
    eeg = channels.of("eeg")
    return np.where(eeg[:, None] & (eeg.sum() >= _FEWEST_ELECTRODES), channels.places(forward["info"]), 0)
