"""Every patch that the sparse prior offers, as candidates for the search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from peb import mesh
from peb.mesh.frames import lean_directions
from peb.search.candidates import Candidates, GroupPatchPrior
from peb.search.picking import Choice

# The coarse scan visits patches this far apart, in m.
_LEADER_SPACING = 0.008
# Below this quantile of the sources' field power, a centre's prior falls with the square of its power. Any small misfit
# can be explained by a huge current where the sensors barely look.
_WELL_SEEN = 0.4
# The prior odds of a synchronous mirrored pair against a single patch.
_PAIR_ODDS = 0.5
# The halves of a pair lie at least this far, in m, from the midline. Nearer ones look like a single patch.
_MIDLINE = 0.02
# In the choice of a mirror image, a normal that is off by one radian counts as this distance, in m.
_TURN = 0.02
# An expected patch is looked for where its chance is at least this share of the highest.
_UNLIKELY = 0.01


class Cortex(NamedTuple):
    """The sources as arrays; see `peb.priors.Problem`. `across` points from left to right, in the head frame."""

    gain: np.ndarray
    spread: np.ndarray
    power: np.ndarray
    positions: np.ndarray
    frames: np.ndarray
    on_surface: np.ndarray
    graph: tuple[sparse.csr_array, np.ndarray]
    patches: Callable[[float], mesh.Patches]
    across: np.ndarray


class Expectation(NamedTuple):
    """With this `probability` there is a patch, whose centre has these relative `chances` at the sources."""

    chances: np.ndarray
    probability: float


@dataclass(frozen=True, eq=False)
class Patch:
    """One active patch. For each candidate of its `choice`: the centre, the width, and a row over the sources."""

    choice: Choice
    centres: np.ndarray
    widths_mm: np.ndarray
    shapes: sparse.csr_array

    def activity(self) -> np.ndarray:
        """For every source, the probability that it lies within the patch's half maximum."""
        shapes, sizes = self.shapes, np.diff(self.shapes.indptr)
        inside = shapes.data >= np.repeat(shapes.max(axis=1).toarray().ravel(), sizes) / 2
        chances = np.bincount(shapes.indices, np.repeat(self.choice.chances, sizes) * inside, shapes.shape[1])
        return self.choice.claim * chances.clip(0, 1)


class Dictionary:
    """A patch at each `allowed` source at each of `widths_mm`. Number w · sources + s has width w and centre s."""

    def __init__(
        self, cortex: Cortex, widths_mm: np.ndarray, allowed: np.ndarray, expected: Sequence[Expectation]
    ) -> None:
        self.cortex, self.widths_mm, self.allowed, self.expected = cortex, widths_mm, allowed, expected
        self.patches = [cortex.patches(width) for width in widths_mm]
        points, normals = np.ascontiguousarray(cortex.gain[:, 0]), cortex.frames[:, 0].astype(np.float32)
        self.normal_fields = np.empty((len(widths_mm), *points.shape), np.float32)
        for patches, out in zip(self.patches, self.normal_fields, strict=True):
            patches.smooth(points, out)
        self.mean_normals = np.array([patches.smooth(normals) for patches in self.patches])

    def patch(self, choice: Choice) -> Patch:
        """A choice among the single `candidates`, on the cortex."""
        widths, centres = np.divmod(choice.candidates, len(self.allowed))
        rows = sparse.vstack([each.at(centres[widths == at]) for at, each in enumerate(self.patches)], format="csr")
        return Patch(choice, centres, self.widths_mm[widths], rows[np.argsort(np.argsort(widths, kind="stable"))])

    def candidates(self) -> Candidates:
        """The patches as the search sees them, and after them the mirrored pairs of the middle width."""
        count, copies, middle = len(self.allowed), len(self.patches), len(self.patches) // 2
        leaders, chances, singles = self._leaders(), self._chances(), copies * count
        pairs = self._mirrored(np.unique(leaders[self.allowed]), self.mean_normals[middle])
        leans = lean_directions(self.mean_normals[middle, pairs[:, 0]])
        both = self._fields(middle, pairs[:, 0], leans) + self._fields(middle, pairs[:, 1], leans @ self._reflection())

        def fields(numbers: np.ndarray) -> np.ndarray:
            paired = numbers >= singles
            widths, centres = np.divmod(np.where(paired, 0, numbers), count)
            columns = self._fields(widths, centres, lean_directions(self.mean_normals[widths, centres]))
            columns[paired] = both[numbers[paired] - singles]
            return columns

        of_pairs = chances[pairs[:, 0]]
        return Candidates(
            fields=fields,
            prior=np.r_[np.tile(chances / copies, copies), _PAIR_ODDS * of_pairs / of_pairs.sum()],
            leaders=np.r_[middle * count + np.tile(leaders, copies), singles + np.arange(len(pairs))],
            pairs=middle * count + pairs,
            slots=[
                self._slot(near, each.probability) for each in self.expected if (near := each.chances * chances).any()
            ],
        )

    def _slot(self, chances: np.ndarray, probability: float) -> GroupPatchPrior:
        centres, copies = np.flatnonzero(chances > _UNLIKELY * chances.max()), len(self.patches)
        numbers = (len(chances) * np.arange(copies)[:, None] + centres).ravel()
        return GroupPatchPrior(
            numbers, np.tile(chances[centres] / chances[centres].sum() / copies, copies), probability
        )

    def _fields(self, widths: np.ndarray | int, centres: np.ndarray, leans: np.ndarray) -> np.ndarray:
        """The fields of these patches along their normals and, unless the orientation is fixed, their `leans`."""
        columns = self.cortex.gain[centres]
        if columns.shape[1] > 1:
            # The normals turn within a patch, but the field of a uniform lean hardly does: its centre's will serve.
            turns = leans @ self.cortex.frames[centres].transpose(0, 2, 1)
            columns[:, 1:] = (turns * self.cortex.spread[centres, 1:, None]).astype(np.float32) @ columns
        columns[:, 0] = self.normal_fields[widths, centres]
        return columns

    def _chances(self) -> np.ndarray:
        """The prior probability of each centre."""
        normal = self.cortex.gain[:, 0]
        # In a volume the first orientation is arbitrary.
        power = np.where(self.cortex.on_surface, np.einsum("ij,ij->i", normal, normal), self.cortex.power)
        seen = np.clip(power / np.quantile(power[power > 0], _WELL_SEEN), np.finfo(np.float32).eps, 1)
        return self.allowed * seen**2 / np.sum(self.allowed * seen**2)

    def _leaders(self) -> np.ndarray:
        """A patch that can lean stands well for its neighbours. One that cannot stands only for its own centre."""
        own = np.arange(len(self.allowed))
        graph, rows = self.cortex.graph
        nearby = mesh.cell_centres(graph, _LEADER_SPACING, rows)
        return np.where(self.cortex.spread[:, 1:].any(axis=1) & self.allowed[nearby], nearby, own)

    def _mirrored(self, centres: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Those of `centres` on the left, each with the source most like its mirror image in place and normal."""
        positions, on_surface = self.cortex.positions, self.cortex.on_surface
        positions = positions - [(positions[:, 0].min() + positions[:, 0].max()) / 2, 0, 0]
        right = np.flatnonzero(self.allowed & (positions[:, 0] > _MIDLINE))
        left = centres[(positions[centres, 0] < -_MIDLINE) & (len(right) > 0)]
        normals = _TURN * normals * on_surface[:, None]
        images = np.c_[positions[left] * [-1, 1, 1], normals[left] @ self._reflection()]
        return np.c_[left, right[KDTree(np.c_[positions, normals][right], balanced_tree=False).query(images)[1]]]

    def _reflection(self) -> np.ndarray:
        """Swaps left and right of the MRI frame, for directions in the head frame."""
        across = self.cortex.across
        return np.eye(3) - 2 * np.outer(across, across) / (across @ across)
