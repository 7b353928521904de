"""Every patch that the sparse prior offers, where patches are expected, and how their fields can be wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from peb import mesh
from peb.search.scan import Probe, Scores

# The coarse scan visits one patch, the leader, in each cell of this size in m.
_CELL = 0.008
# A wrong head model changes a field as faint currents around its source would, within a Gaussian of this width in m.
_SURROUNDINGS = 0.02
# A source's mirror image lies within a Gaussian of this width, in m, of its reflection.
_SYMMETRY = 0.01


class Cortex(NamedTuple):
    """The sources as arrays; see `peb.priors.Problem`.

    Those that are `free` have no preferred orientation. `across` points from left to right, in the head frame.
    """

    gain: np.ndarray
    positions: np.ndarray
    frames: np.ndarray
    free: np.ndarray
    on_surface: np.ndarray
    graph: tuple[sparse.csr_array, np.ndarray]
    patches: Callable[[float], mesh.Patches]
    across: np.ndarray


@dataclass(frozen=True, eq=False)
class Patch:
    """One active patch, as a posterior over candidates.

    Attributes
    ----------
    probability : float
        That it is part of the response.
    claim : float
        The same without the support of a group.
    chances, variances, centres, widths_mm : ndarray, shape (candidates,)
        The chances sum to 1. A variance is that of an average sample.
    shapes : sparse array, shape (candidates, sources)
    currents : sparse array, shape (sources · orientations, candidates)
        The `shapes`, along the normals or in their own direction.
    """

    probability: float
    claim: float
    chances: np.ndarray
    variances: np.ndarray
    centres: np.ndarray
    widths_mm: np.ndarray
    shapes: sparse.csr_array
    currents: sparse.csc_array

    @property
    def weights(self) -> np.ndarray:
        """Each candidate's variance, averaged over whether it is the active one."""
        return self.probability * self.chances * self.variances

    def log_std(self, n_samples: float) -> float:
        """The posterior standard deviation of the log variance: between candidates, and for a given one."""
        logs = np.log(self.variances)
        return float(np.sqrt(self.chances @ (logs - self.chances @ logs) ** 2 + 2 / n_samples))

    def activity(self) -> np.ndarray:
        """For every source, the probability that it lies within the patch's half maximum."""
        shapes, sizes = self.shapes, np.diff(self.shapes.indptr)
        inside = shapes.data >= np.repeat(shapes.max(axis=1).toarray().ravel(), sizes) / 2
        chances = np.bincount(shapes.indices, np.repeat(self.chances, sizes) * inside, shapes.shape[1])
        return self.claim * chances.clip(0, 1)


class Dictionary:
    """A patch at each `allowed` source at each of `widths_mm`. Number w · sources + s has width w and centre s.

    `chances` is the prior over the centres. `hinted` are the further patches that a map lets one expect at each.
    `expected`, of shape (patches of a group, sources), has the prior odds that each of those lies there.
    """

    def __init__(self, cortex: Cortex, widths_mm: np.ndarray, allowed: np.ndarray, expected: np.ndarray) -> None:
        self.cortex, self.widths_mm, self.size = cortex, widths_mm, len(allowed)
        self.chances, self.hinted, self.expected = allowed / allowed.sum(), np.zeros(self.size), allowed * expected
        self.patches = [cortex.patches(width) for width in widths_mm]
        self.fields = self._smoothed(cortex.gain[:, 0])
        if cortex.free.any():
            along_axes = self._smoothed((cortex.frames.mT.astype(np.float32) @ cortex.gain).reshape(self.size, -1))
            self.vectors = along_axes.reshape(len(self.fields), 3, -1)
        nearby = mesh.cell_centres(cortex.graph[0], _CELL, cortex.graph[1])
        self.cells = np.where(allowed[nearby], nearby, np.arange(self.size))
        self.heads, self.middle = np.unique(self.cells[allowed]), (len(widths_mm) - 1) // 2
        self.leaders = self.middle * self.size + self.heads
        self.leading = self.fields[self.leaders]
        self.centred = cortex.positions - [(cortex.positions[:, 0].min() + cortex.positions[:, 0].max()) / 2, 0, 0]
        self.pairs = self.middle * self.size + self._mirrored()
        # Across the normals the error can be current, which then leaves the map along the normals alone.
        self.leans = cortex.gain.shape[1] > 1 and bool(cortex.on_surface.all())
        self._errors: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def score(self, probe: Probe, numbers: np.ndarray) -> tuple[Scores, np.ndarray, np.ndarray]:
        """The scores of these candidates, their fields, and their directions, which are zero along the normals."""
        fields = self.leading if numbers is self.leaders else self.fields[numbers]
        directions, free = np.zeros((len(numbers), 3)), self.cortex.free[numbers % self.size]
        if free.any():
            fields, vectors = fields.copy(), self.vectors[numbers[free]]
            directions[free] = probe.directions(vectors)
            fields[free] = np.vecmat(directions[free], vectors)
        scores = probe(fields)
        # Each of a direction's two angles is known to one part in the root of the gain.
        scores.evidence[free] -= np.log1p(scores.gain[free].clip(0))
        return scores, fields, directions

    def members(self, centres: np.ndarray) -> np.ndarray:
        """The candidates in the cells of these `centres`."""
        opened = np.zeros(self.size, bool)
        opened[self.cells[centres]] = True
        inside = np.flatnonzero(opened[self.cells] & (self.chances > 0))
        return (self.size * np.arange(len(self.patches))[:, None] + inside).ravel()

    def near(self, centre: int) -> np.ndarray:
        """The leaders' centres in and around the cell of a `centre`."""
        return self.heads[self._squares(self.heads, self.centred[centre]) < (2 * _CELL) ** 2]

    def mirror(self, centre: int) -> np.ndarray:
        """The prior over the centre of the mirror image of a patch."""
        squares = self._squares(self.heads, self.centred[centre] * [-1, 1, 1])
        weights = np.bincount(self.heads, np.exp((squares.min() - squares) / (2 * _SYMMETRY**2)), self.size)
        return (chances := weights[self.cells] * self.chances) / chances.sum()

    def error(self, centre: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The error of a field from `centre`, at unit power: its covariance, and the rows and variances of currents."""
        if (cell := int(self.cells[centre])) not in self._errors:
            squares, orientations = self._squares(self.heads, self.centred[cell]), self.cortex.gain.shape[1]
            near, used = squares < (2 * _SURROUNDINGS) ** 2, np.arange(self.leans, orientations)
            rows = (orientations * self.heads[near, None] + used).ravel()
            variances = np.repeat(np.exp(-squares[near] / (2 * _SURROUNDINGS**2)), len(used))
            fields = self.cortex.gain.reshape(-1, self.cortex.gain.shape[2])[rows] * np.sqrt(variances)[:, None]
            power = np.sum(fields**2)
            self._errors[cell] = fields.T @ fields / power, rows, variances / power
        return self._errors[cell]

    def describe(self, numbers: np.ndarray, directions: np.ndarray) -> tuple:
        """The centres, widths, shapes and currents of a `Patch` with these candidates."""
        widths, centres = np.divmod(numbers, self.size)
        rows = sparse.vstack([each.at(centres[widths == at]) for at, each in enumerate(self.patches)], format="csr")
        shapes, orientations = rows[np.argsort(np.argsort(widths, kind="stable"))], self.cortex.gain.shape[1]
        values, sources, starts = shapes.data, orientations * shapes.indices, shapes.indptr
        if directions.any():
            turned = np.matvec(self.cortex.frames[shapes.indices], np.repeat(directions, np.diff(starts), axis=0))
            turned[~turned.any(axis=1), 0] = 1
            values, sources, starts = (
                (values[:, None] * turned).ravel(),
                (sources[:, None] + range(3)).ravel(),
                3 * starts,
            )
        currents = sparse.csc_array((values, sources, starts), (orientations * self.size, len(numbers)))
        return centres, self.widths_mm[widths], shapes, currents

    def _smoothed(self, values: np.ndarray) -> np.ndarray:
        values, out = np.ascontiguousarray(values), np.empty((len(self.patches), *values.shape), np.float32)
        for patches, part in zip(self.patches, out, strict=True):
            patches.smooth(values, part)
        return out.reshape(-1, values.shape[1])

    def _squares(self, centres: np.ndarray, point: np.ndarray) -> np.ndarray:
        return np.vecdot(spans := self.centred[centres] - point, spans)

    def _mirrored(self) -> np.ndarray:
        """The leaders on the left, each with the source most like its mirror image in position and normal."""
        cortex, sides = self.cortex, self.centred[:, 0] * (~self.cortex.free & (self.chances > 0))
        right = np.flatnonzero(sides > 2 * _SYMMETRY)
        left = self.heads[(sides[self.heads] < -2 * _SYMMETRY) & (len(right) > 0)]
        normals = 2 * _SYMMETRY * self.patches[self.middle].smooth(cortex.frames[:, 0].astype(np.float32))
        reflection = np.eye(3) - 2 * np.outer(cortex.across, cortex.across) / (cortex.across @ cortex.across)
        images = np.c_[self.centred[left] * [-1, 1, 1], normals[left] @ reflection]
        return np.c_[left, right[KDTree(np.c_[self.centred, normals][right], balanced_tree=False).query(images)[1]]]
