"""How strong the current is at each source, and the places that a report numbers."""

import numpy as np
import pandas as pd

from peb.anatomy.atlas import Atlas, region_names
from peb.anatomy.correspondence import taken
from peb.anatomy.freesurfer import SubjectsDir
from peb.anatomy.sources import Sources
from peb.group import Group
from peb.results import Inversion

# Without patches, at most this many peaks stand for a map. They lie this far apart, in m, and reach this share of the
# highest.
_MOST_PEAKS, _APART, _LOWEST = 4, 0.04, 0.4


def space_of(result: Inversion | Group) -> Sources:
    """A fit's own sources, or a group's common ones."""
    return result.priors.space if isinstance(result, Group) else result.filter.space


def strength(result: Inversion | Group) -> np.ndarray:
    """The root mean square current in nAm within the window or band that was fitted; of a group, the subjects' mean."""
    if isinstance(result, Group):
        return np.mean([taken(strength(fit), rows) for fit, rows in zip(result.fits, result.rows, strict=True)], axis=0)
    if len(result.ongoing):
        return 1e9 * result.ongoing
    reduced = result.filter.operator @ np.hstack([each.data[:, result.window(each)] for each in result.conditions])
    # A root of the scatter gives the same sums of squares from no more columns than modes.
    currents = result.filter.of_modes(np.transpose(np.linalg.qr(reduced.T, mode="r")))
    return 1e9 * np.linalg.norm(currents, axis=1) / np.sqrt(reduced.shape[1])


def numbered(result: Inversion | Group) -> pd.DataFrame:
    """The sources that a sparse prior found, or else the highest peaks of the current."""
    if len(result.sources):
        return result.sources
    space, values = space_of(result), strength(result)
    left = values * (values > _LOWEST * values.max())
    peaks: list[int] = []
    while left.any() and len(peaks) < _MOST_PEAKS:
        peaks.append(left.argmax())
        left = left * (np.linalg.norm(space.positions - space.positions[peaks[-1]], axis=1) > _APART)
    rows = np.array(peaks, int)
    return pd.DataFrame({"source": rows, "rms_nam": values[rows]} | space.coordinates(rows))


def source_table(result: Inversion | Group, *, labels: Atlas = None, subjects_dir: SubjectsDir = None) -> pd.DataFrame:
    """``result.sources``, or without any the highest peaks, with each one's `number` in the figures and its `region`.

    Parameters
    ----------
    labels : str or a list of mne.Label, optional
        The atlas, or the name of one of the subject's FreeSurfer parcellations. By default ``"aparc"``, if it is at
        hand. If no source has a name, the column is left out.
    subjects_dir : path, optional
        FreeSurfer's. By default that of the fit, or else MNE's ``SUBJECTS_DIR``.
    """
    table = numbered(result).copy()
    subjects_dir = subjects_dir or (result.priors if isinstance(result, Group) else result).subjects_dir
    if any(regions := region_names(space_of(result), table["source"].to_numpy(), labels, subjects_dir)):
        table.insert(0, "region", regions)
    table.insert(0, "number", range(1, len(table) + 1))
    return table
