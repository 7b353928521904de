"""The linear filter from sensors to sources, and its uncertainty."""

from dataclasses import dataclass

import mne
import numpy as np

from peb.anatomy.sources import Sources
from peb.fusion import Runs
from peb.sensors.channels import Channels
from peb.sensors.subspace import projection_vectors

# A projector that the filter already contains comes through it at no more than this share of its length.
_CONTAINED = 1e-2


@dataclass(frozen=True, eq=False)
class Filter:
    """Currents in A m are `weights` @ `operator` @ data, once `runs` has aligned them.

    Attributes
    ----------
    operator : ndarray, shape (modes, channels)
    weights : ndarray, shape (sources, orientations, modes)
        Along each source's frame, in single precision.
    noise_variance, unresolved_variance : ndarray, shape (sources,)
        The posterior variance within the response, in (A m)², in two parts: noise let through from an average
        of `nave` trials, and current that the sensors cannot place.
    null_variance : ndarray, shape (sources,)
        What the measured noise covariance alone would give, or `noise_variance` where none was measured.
    courses : ndarray, shape (temporal modes, modes)
        Takes a time point to a vector whose length is 1 where the response is as strong as the source weights say.
    patch_courses, patch_variances : ndarray, shapes (patches, modes) and (sources, patches)
        The filter of each patch's time course, and the variance that the uncertainty of its position and extent gives
        the sources where that course is 1. It is not in `unresolved_variance`.
    """

    channels: Channels
    runs: Runs
    space: Sources
    operator: np.ndarray
    weights: np.ndarray
    noise_variance: np.ndarray
    unresolved_variance: np.ndarray
    null_variance: np.ndarray
    courses: np.ndarray
    patch_courses: np.ndarray
    patch_variances: np.ndarray
    nave: float

    def currents(self, data: np.ndarray) -> np.ndarray:
        """For `data` (channels, times): the current along the normal on a surface, and its magnitude in a volume."""
        return self.of_modes(self.operator @ data)

    def operator_of(self, run: int) -> np.ndarray:
        """`operator` for data of this run that have yet to be aligned."""
        return self.operator @ self.runs.maps[run] if len(self.runs.maps) else self.operator

    def reported_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of `weights` whose squares sum to that of `currents`, shape (rows, modes), and their sources."""
        used = np.ones(self.weights.shape[:2], bool)
        used[self.space.on_surface, 1:] = False
        return self.weights[used].astype(float), np.nonzero(used)[0]

    def of_modes(self, reduced: np.ndarray) -> np.ndarray:
        """`currents` for data that have been through `operator`."""
        active = self.noise_variance > 0
        currents = np.zeros((len(active), reduced.shape[1]))
        currents[active] = self.weights[active, 0] @ reduced
        if self.weights.shape[1] > 1:
            deep = active & ~self.space.on_surface
            currents[deep] = np.linalg.norm(self.weights[deep] @ reduced, axis=1)
        return currents

    def vectors(self, data: np.ndarray) -> np.ndarray:
        """The currents in the head frame, shape (sources, 3, times)."""
        frames = self.space.frames[:, : self.weights.shape[1]]
        return (frames.transpose(0, 2, 1) @ self.weights) @ (self.operator @ data)

    def null_std(self, nave: float) -> np.ndarray:
        """The standard deviation that noise alone gives `currents` for an average of `nave` trials."""
        return np.sqrt(self.null_variance * self.nave / nave)

    def std(self, data: np.ndarray, nave: float) -> np.ndarray:
        """The posterior standard deviation of `currents`."""
        variance = self.variance_of(self.noise_variance, self.unresolved_variance, data, nave)
        if self.patch_courses.size:
            variance += self.patch_variances @ (self.patch_courses @ self.operator @ data) ** 2
        return np.sqrt(variance, out=variance)

    def variance_of(self, noise: np.ndarray, unresolved: np.ndarray, data: np.ndarray, nave: float) -> np.ndarray:
        """Of any currents with these two parts. The `unresolved` part waxes and wanes with the response."""
        strength = np.sum((self.courses @ self.operator @ data) ** 2, axis=0)
        variance = np.outer(unresolved, strength)
        variance += noise[:, None] * self.nave / nave
        return variance

    def run_of(self, info: mne.Info, run: int | None) -> int:
        """The run whose lead field a recording has. It is refused if its channels or projectors do not suit."""
        if bads := sorted(set(info["bads"]) & set(self.channels.names)):
            raise ValueError(f"Channel {bads[0]} is bad in these data but the filter uses it; mark it bad and refit.")
        self.channels.require_grade(info, "the recording to be filtered")
        for projector in filter(lambda each: each["active"], info["projs"]):
            vectors = projection_vectors(self.channels, [projector])
            passed, full = np.sum((self.operator @ vectors) ** 2, axis=0), np.sum(self.operator**2, axis=0) @ vectors**2
            if np.any(passed > _CONTAINED**2 * full):
                raise ValueError(
                    f"Projector {projector['desc']!r} was applied to these data but not to those that were fitted; "
                    "add it there with add_proj, and refit."
                )
        return self.runs.find(self.channels.around_head(info), run)
