"""What the sparse search found, as sources with a place, a size and a probability."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from peb.priors import Problem
from peb.results.filter import Filter
from peb.results.recording import Condition
from peb.search.dictionary import Patch

_FWHM_PER_STD = np.sqrt(8 * np.log(2))
# A source is listed if it is at least this probable.
_LISTED = 0.5


def _nothing() -> np.ndarray:
    return np.empty(0)


class Moments(NamedTuple):
    """The net dipole moments of the patches, in multiples of `unit` A m.

    Their `filters` and their prior covariance `with_modes` have shape (patches, 3, modes), and their own `covariances`
    (patches, 3, 3). `signal` and `noise` are the covariances that all currents, and all else, give the modes.
    """

    filters: np.ndarray
    with_modes: np.ndarray
    covariances: np.ndarray
    signal: np.ndarray
    noise: np.ndarray
    unit: float

    def along_main_axis(self, group: list[int], samples: np.ndarray, normal: np.ndarray) -> tuple[np.ndarray, ...]:
        """The direction in which the sum of a `group` is strongest, and the two parts of its error's variance there."""
        filters, with_modes, covariance = (each[group].sum(axis=0) for each in self[:3])
        axis = np.linalg.svd(filters @ samples, full_matrices=False)[0][:, 0]
        axis *= np.copysign(1, axis @ normal)
        row = axis @ filters
        unresolved = max(axis @ covariance @ axis - 2 * axis @ with_modes @ row + row @ self.signal @ row, 0)
        return axis, self.unit**2 * np.array([row @ self.noise @ row, unresolved])


@dataclass(frozen=True, eq=False)
class SourceTable:
    """An entry for each source found; all are empty without a sparse prior. See `Inversion.sources`.

    `moments`, of shape (found, 3, modes), filters the reduced data into each one's net dipole moment. That is strongest
    along `axes` (found, 3), where it has the noise and unresolved `variances` (found, 2) that `Filter` describes.
    `activity` has an entry for every source of the forward model: the probability that it lies within the half maximum
    of a patch.
    """

    centres: np.ndarray = field(default_factory=_nothing)
    probabilities: np.ndarray = field(default_factory=_nothing)
    radii_mm: np.ndarray = field(default_factory=_nothing)
    extents_mm: np.ndarray = field(default_factory=_nothing)
    moments: np.ndarray = field(default_factory=_nothing)
    axes: np.ndarray = field(default_factory=_nothing)
    variances: np.ndarray = field(default_factory=_nothing)
    activity: np.ndarray = field(default_factory=_nothing)

    def courses(self, spatial: Filter, condition: Condition) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and standard deviation of the moments along their axes, shape (found, times), in A m."""
        rows = self.axes.reshape(-1, 1, 3) @ self.moments.reshape(-1, 3, len(spatial.operator))
        noise, unresolved = self.variances.reshape(-1, 2).T
        std = np.sqrt(spatial.variance_of(noise, unresolved, condition.data, condition.nave))
        return rows[:, 0] @ spatial.operator @ condition.data, std

    def table(self, spatial: Filter, windows: Sequence[tuple[Condition, np.ndarray]]) -> pd.DataFrame:
        """A row for each source, with its peak within any of the `windows`: conditions, each with a mask of times."""
        centres = self.centres.astype(int)
        columns = {
            "source": centres,
            "probability": self.probabilities,
            "radius_95_mm": self.radii_mm,
            "extent_mm": self.extents_mm,
        }
        if windows:
            reduced = spatial.operator @ np.hstack([each.data[:, window] for each, window in windows])
            sizes = np.linalg.norm(self.moments.reshape(-1, 3, len(reduced)) @ reduced, axis=1)
            peaks = sizes.argmax(axis=1)
            columns |= {
                "peak_nam": 1e9 * sizes.max(axis=1),
                "peak_time": np.concatenate([each.times[window] for each, window in windows])[peaks],
                "peak_condition": np.concatenate([[each.name] * window.sum() for each, window in windows])[peaks],
            }
        return pd.DataFrame(columns | spatial.space.coordinates(centres))


def summarise(patches: Sequence[Patch], moments: Moments, problem: Problem) -> SourceTable:
    """Gather `patches`, strongest first, into sources, given their `moments`."""
    positions, rows, totals, courses = 1e3 * problem.sources.positions, [], [], moments.filters @ problem.samples
    for group in gather_patches(patches, courses, problem):
        members, shares = [patches[at] for at in group], np.linalg.norm(courses[group], axis=(1, 2))
        if (probability := 1 - np.prod([1 - each.claim for each in members])) < _LISTED:
            continue
        shares /= shares.sum()
        centres = np.concatenate([each.centres for each in members])
        chances = np.concatenate([share * each.chances for share, each in zip(shares, members, strict=True)])
        means = np.array([each.chances @ positions[each.centres] for each in members])
        widths = np.array([each.chances @ each.widths_mm for each in members])
        # On a surface, each of two directions has half of the spread between the patches.
        width = np.sqrt(shares @ (widths**2 + np.sum((means - shares @ means) ** 2, axis=1) / 2))
        centre, radius = _credible_ball(positions[centres], chances, problem.head.mm)
        rows.append((centres[centre], probability, radius, _FWHM_PER_STD * width))
        normal = problem.sources.frames[centres[centre], 0]
        totals.append((moments.filters[group].sum(axis=0), *moments.along_main_axis(group, problem.samples, normal)))
    centres, probabilities, radii, extents = np.reshape(rows, (-1, 4)).T
    filters, axes, variances = (np.array([each[at] for each in totals]) for at in range(3))
    return SourceTable(
        centres.astype(int), probabilities, radii, extents, filters, axes, variances, activity(patches, problem)
    )


def activity(patches: Sequence[Patch], problem: Problem) -> np.ndarray:
    """For each source, the probability that it lies within the half maximum of any of the `patches`."""
    absent = np.prod([np.ones(len(problem.sources)), *(1 - patch.activity() for patch in patches)], axis=0)
    return problem.head.shifted(1 - absent[:, None], problem.sources.positions)[:, 0].clip(0, 1)


def gather_patches(patches: Sequence[Patch], courses: np.ndarray, problem: Problem) -> list[list[int]]:
    """Each patch joins the first stronger one that it overlaps: a strong or wide source is seldom one Gaussian.

    With unrelated time courses they may be half of their radii apart, and with the same one three times as far.
    """
    sources = problem.sources
    centres = [patch.centres[0] for patch in patches]
    radii = [_FWHM_PER_STD / 2 * np.hypot(patch.chances @ patch.widths_mm, problem.head.mm) for patch in patches]
    shapes = [course.T @ course / np.linalg.norm(course.T @ course) for course in courses]

    def joins(at: int, other: int) -> bool:
        distance = 1e3 * np.linalg.norm(sources.positions[centres[at]] - sources.positions[centres[other]])
        reach = (radii[at] + radii[other]) * (0.5 + np.vdot(shapes[at], shapes[other]))
        return sources.parts[centres[at]] == sources.parts[centres[other]] and distance < reach

    groups: dict[int, list[int]] = {}
    for at in range(len(patches)):
        groups.setdefault(next((first for first in groups if joins(at, first)), at), []).append(at)
    return list(groups.values())


def _credible_ball(points: np.ndarray, chances: np.ndarray, shift: float) -> tuple[int, float]:
    """The point nearest the posterior mean, and the radius around it that holds the true centre 95 times in 100.

    The truth lies off the candidate `points` by the head's unseen `shift`, a standard deviation along each axis.
    """
    centre = int(cdist([chances @ points], points).argmin())
    distances = cdist(points[[centre]], points)[0] / shift + 1e-3

    def outside(radius: float) -> float:
        # The distribution function of the length of a normal vector in three dimensions whose mean is not 0.
        near, far = radius - distances, radius + distances
        bend = (np.exp(-(near**2) / 2) - np.exp(-(far**2) / 2)) / (distances * np.sqrt(2 * np.pi))
        return 0.95 - chances @ (ndtr(near) - ndtr(-far) - bend)

    return centre, shift * brentq(outside, 0, distances.max() + 5, xtol=1e-3)
