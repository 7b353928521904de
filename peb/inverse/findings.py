"""What the sparse search found, as sources with a place, a size and a probability."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from peb.forward.accuracy import head_error
from peb.forward.sources import Sources
from peb.inverse.filter import Filter
from peb.inverse.recording import Condition
from peb.priors import Problem
from peb.priors.dictionary import Patch

_FWHM_PER_STD = np.sqrt(8 * np.log(2))
# A true centre lies this far, in mm, between the sources of the mesh.
_BETWEEN_SOURCES = 3.0
# Patches this near, in mm, are one source: if their time courses are unrelated, and if they are the same.
_ONE_SOURCE = (12.0, 25.0)


def _nothing() -> np.ndarray:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Findings:
    """An entry for each source found; all are empty without a sparse prior. See `Inversion.sources`.

    `moments`, of shape (found, 3, modes), filters the reduced data into each one's net dipole moment. `activity` has an
    entry for every source of the forward model: the probability that it lies within the half maximum of a patch.
    """

    centres: np.ndarray = field(default_factory=_nothing)
    probabilities: np.ndarray = field(default_factory=_nothing)
    radii_mm: np.ndarray = field(default_factory=_nothing)
    extents_mm: np.ndarray = field(default_factory=_nothing)
    moments: np.ndarray = field(default_factory=_nothing)
    activity: np.ndarray = field(default_factory=_nothing)

    def table(
        self, spatial: Filter, conditions: Sequence[Condition], tmin: float | None, tmax: float | None
    ) -> pd.DataFrame:
        """A row for each source, with its peak within the window of any of the conditions, if there are any."""
        centres = self.centres.astype(int)
        columns = {
            "source": centres,
            "probability": self.probabilities,
            "radius_95_mm": self.radii_mm,
            "extent_mm": self.extents_mm,
        }
        if windows := [(each, each.window(tmin, tmax)) for each in conditions]:
            reduced = spatial.operator @ np.hstack([each.data[:, window] for each, window in windows])
            sizes = np.linalg.norm(self.moments.reshape(-1, 3, len(reduced)) @ reduced, axis=1)
            peaks = sizes.argmax(axis=1)
            columns |= {
                "peak_nam": 1e9 * sizes.max(axis=1),
                "peak_time": np.concatenate([each.times[window] for each, window in windows])[peaks],
                "peak_condition": np.concatenate([[each.name] * window.sum() for each, window in windows])[peaks],
            }
        places = dict(zip(("x_mm", "y_mm", "z_mm"), 1e3 * spatial.space.positions[centres].T, strict=True))
        return pd.DataFrame(columns | places)


def summarise(patches: Sequence[Patch], moments: np.ndarray, problem: Problem) -> Findings:
    """Gather `patches`, strongest first, into sources, given the filters of their `moments`."""
    positions, misplace = 1e3 * problem.sources.positions, head_error(problem.sources).misplace_mm
    rows, totals = [], []
    moments = moments.reshape(len(patches), 3, len(problem.samples))
    courses = moments @ problem.samples
    for group in gather_patches(patches, courses, problem.sources):
        members, shares = [patches[at] for at in group], np.linalg.norm(courses[group], axis=(1, 2))
        shares /= shares.sum()
        centres = np.concatenate([each.centres for each in members])
        chances = np.concatenate([share * each.choice.chances for share, each in zip(shares, members, strict=True)])
        centre, radius = _credible_ball(positions[centres], chances)
        means = np.array([each.choice.chances @ positions[each.centres] for each in members])
        widths = np.array([each.choice.chances @ each.widths_mm for each in members])
        # On a surface, each of two directions has half of the spread between the patches.
        width = np.sqrt(shares @ (widths**2 + np.sum((means - shares @ means) ** 2, axis=1) / 2))
        probability = 1 - np.prod([1 - each.choice.claim for each in members])
        rows.append((centres[centre], probability, radius + misplace, _FWHM_PER_STD * width))
        totals.append(moments[group].sum(axis=0))
    centres, probabilities, radii, extents = np.reshape(rows, (-1, 4)).T
    return Findings(
        centres.astype(int), probabilities, radii, extents, np.array(totals), activity(patches, len(positions))
    )


def activity(patches: Sequence[Patch], size: int) -> np.ndarray:
    """For each of `size` sources, the probability that it lies within the half maximum of any of the `patches`."""
    return 1 - np.prod([np.ones(size), *(1 - patch.activity() for patch in patches)], axis=0)


def gather_patches(patches: Sequence[Patch], courses: np.ndarray, sources: Sources) -> list[list[int]]:
    """Each patch joins the first stronger one that is near and alike: a strong source is seldom one Gaussian."""
    centres = [patch.centres[patch.choice.chances.argmax()] for patch in patches]
    shapes = [course.T @ course / np.linalg.norm(course.T @ course) for course in courses]

    def joins(at: int, other: int) -> bool:
        distance = 1e3 * np.linalg.norm(sources.positions[centres[at]] - sources.positions[centres[other]])
        reach = np.interp(np.vdot(shapes[at], shapes[other]), (0, 1), _ONE_SOURCE)
        return sources.parts[centres[at]] == sources.parts[centres[other]] and distance < reach

    groups: dict[int, list[int]] = {}
    for at in range(len(patches)):
        groups.setdefault(next((first for first in groups if joins(at, first)), at), []).append(at)
    return list(groups.values())


def _credible_ball(points: np.ndarray, chances: np.ndarray) -> tuple[int, float]:
    """The point nearest the posterior mean, and the radius around it that holds the true centre 95 times in 100."""
    centre = int(cdist([chances @ points], points).argmin())
    distances = cdist(points[[centre]], points)[0]
    radius = np.quantile(distances, 0.95, weights=chances, method="inverted_cdf")
    return centre, float(np.hypot(radius, _BETWEEN_SOURCES))
