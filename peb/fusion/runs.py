"""Runs with their own lead fields, each taken to the sensors of one of them.

With L a run's lead field and L₀ that of the central run, A = I + (L₀ - L) L'(L L' + εI)⁻¹ gives A L = L₀, and leaves
alone what no source reaches. The run's noise becomes A N A'.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import mne
import numpy as np
from scipy import linalg

from peb.forward.lead_fields import is_fixed, sampled_fields
from peb.sensors.channels import Channels

_SAMPLED_SOURCES = 1500
# ε, as a share of the power of the strongest field pattern.
_WEAKEST = 1e-6
# Sensors this near, in m, to where they were in a run are those of that run.
_SAME_PLACE = 1e-4


@dataclass(frozen=True, eq=False)
class Runs:
    """`maps`, of shape (runs, channels, channels), take each run to the central one's sensors.

    `places`, of shape (runs, channels, 3), are where the sensors were around the head. Both are empty where one lead
    field serves all.
    """

    maps: np.ndarray = field(default_factory=lambda: np.empty(0))
    places: np.ndarray = field(default_factory=lambda: np.empty(0))

    def aligned(self, data: np.ndarray, run: int) -> np.ndarray:
        """`data`, of shape (..., channels, times), as the central run's sensors would have seen them."""
        return self.maps[run] @ data if len(self.maps) else data

    def covariance(self, matrix: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """What becomes of a noise covariance in a mixture of the runs with these `shares`."""
        return np.tensordot(shares, self.maps @ matrix @ self.maps.mT, 1) if len(self.maps) else matrix

    def find(self, places: np.ndarray, run: int | None) -> int:
        """The number of the run that `run` names, or else of the one whose sensors were at these `places`."""
        count = max(len(self.maps), 1)
        if run is not None and run not in range(count):
            raise ValueError(f"run is {run!r}; this fit has {count} lead field(s), so count from 0 to {count - 1}.")
        if run is not None or count == 1:
            return run or 0
        same = np.flatnonzero(np.abs(np.nan_to_num(self.places - places)).max(axis=(1, 2)) < _SAME_PLACE)
        if not len(same) or any(not np.array_equal(self.maps[each], self.maps[same[0]]) for each in same):
            raise ValueError(
                f"The sensor positions of these data match {len(same)} of the fit's {count} runs; pass run= with the "
                "number, from 0, of the forward model that is theirs."
            )
        return int(same[0])


def central_run(fields: np.ndarray, channels: Channels) -> int:
    """The number of the run whose `run_fields` are nearest to their mean, whatever their order."""
    fields = fields.copy()
    for kind in set(channels.types):
        fields[:, channels.of(kind)] /= np.linalg.norm(fields[:, channels.of(kind)]) or 1
    distances, powers = (np.sum(each**2, axis=(1, 2)) for each in (fields - fields.mean(axis=0), fields))
    # Two runs are equally near.
    return int(np.argmax(powers * np.isclose(distances, distances.min(), rtol=1e-6, atol=0)))


def align_runs(
    fields: np.ndarray, central: int, channels: Channels, projector: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """`Runs.maps` from `run_fields`, within the subspace of a `projector`. A channel counts in units of its scale."""
    projector = projector * scales / scales[:, None]
    fields = projector @ (fields / scales[:, None])
    maps = np.tile(projector, (len(fields), 1, 1))
    # MEG and EEG stay apart, so that neither passes its faults to the other.
    for used in filter(np.any, (channels.of("mag", "grad"), channels.of("eeg"))):
        for whole, own in zip(maps, fields[:, used], strict=True):
            scatter = own @ own.T
            scatter += _WEAKEST * np.linalg.eigvalsh(scatter)[-1] * np.eye(len(own))
            whole[np.ix_(used, used)] += linalg.solve(scatter, own @ (fields[central, used] - own).T, assume_a="pos").T
    return scales[:, None] * maps / scales


def run_fields(forwards: Sequence[mne.Forward], channels: Channels) -> np.ndarray:
    """The fields of the same sources in every run, shape (runs, channels, sample)."""
    first, fields = forwards[0], []
    for number, forward in enumerate(forwards):
        vertices = [[part["vertno"].tolist() for part in each["src"]] for each in (forward, first)]
        if vertices[0] != vertices[1] or is_fixed(forward) != is_fixed(first):
            raise ValueError(
                f"Forward models 0 and {number} differ in their sources or orientation; make every run's on one source "
                "space with the same mindist, and pass different subjects to peb.invert_group."
            )
        picked, sample = sampled_fields(forward, channels, _SAMPLED_SOURCES)
        if not is_fixed(forward):
            # Sessions have their own head frames, and only the MRI's axes are the same for all.
            to_head = forward["mri_head_t"]["trans"][:3, :3]
            sample = (forward["source_nn"].reshape(-1, 3, 3)[picked] @ to_head).mT @ sample
        fields.append(sample.reshape(-1, sample.shape[2]).T)
    return np.array(fields)
