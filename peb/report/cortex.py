"""The views of a source space: its inflated cortex, and projections of the sources that lie on no mesh."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection, PolyCollection, TriMesh
from matplotlib.tri import Triangulation
from scipy import sparse
from scipy.spatial import KDTree

from peb.anatomy.sources import Sources, Surface

# The MRI directions that point right, up and at the viewer.
_LEFT, _RIGHT = ((0, -1, 0), (0, 0, 1), (-1, 0, 0)), ((0, 1, 0), (0, 0, 1), (1, 0, 0))
_ABOVE, _BELOW = ((1, 0, 0), (0, 1, 0), (0, 0, 1)), ((-1, 0, 0), (0, 1, 0), (0, 0, -1))
_BEHIND = ((1, 0, 0), (0, 0, 1), (0, -1, 0))
# Each view of the cortex with the hemispheres in it, and the same for the projections.
_OF_CORTEX = {
    "Left": (_LEFT, [0]),
    "Right": (_RIGHT, [1]),
    "Above": (_ABOVE, [0, 1]),
    "Left, medial": (_RIGHT, [0]),
    "Right, medial": (_LEFT, [1]),
    "Below": (_BELOW, [0, 1]),
}
_THROUGH = {"Sagittal": _LEFT, "Coronal": _BEHIND, "Axial": _ABOVE}
# This many rounds of smoothing for each vertex open the sulci and keep the lobes. The cap bounds a full mesh's time.
_ROUNDS_PER_VERTEX, _MOST_ROUNDS = 0.012, 400
# A vertex is hidden by a fold that lies this far in front of it, in mm.
_HIDDEN = 12.0


@dataclass(frozen=True, eq=False)
class View:
    """`points`, of shape (points, 3), lie to the right, up and towards the viewer, in mm.

    `rows` has each one's source or -1, `greys` its colour without a map, and `facing` the cosine between its normal and
    the line of sight. `triangles` are those that face the viewer, the furthest first. Without any, the points are
    squares as wide as their `spacing`, through which the largest value shows.
    """

    title: str
    frame: np.ndarray
    points: np.ndarray
    rows: np.ndarray
    greys: np.ndarray
    facing: np.ndarray
    triangles: np.ndarray
    spacing: float

    @property
    def sides(self) -> str:
        """The letters of the sides of the head that are on the left and the right, if both are."""
        return {1: "LR", -1: "RL"}.get(self.frame[0, 0], "")

    def draw(self, axes: Axes, shift: np.ndarray, colours: np.ndarray, sizes: np.ndarray) -> None:
        """Draw the sources' RGBA `colours` over the anatomy. `sizes` decide which of two squares lies on top."""
        flat, over = self.points[:, :2] + shift, colours[self.rows] * (self.rows >= 0)[:, None]
        mixed = over[:, :3] * over[:, 3:] + self.greys[:, None] * (1 - over[:, 3:])
        if len(self.triangles):
            drawn: Collection = TriMesh(Triangulation(flat[:, 0], flat[:, 1], self.triangles))
            drawn.set_facecolor(mixed * (0.55 + 0.45 * np.sqrt(self.facing.clip(0, 1)))[:, None])
        else:
            order = np.argsort(np.where(self.rows >= 0, sizes[self.rows], -1))[::-1]
            order = order[np.sort(np.unique(np.round(2 * flat[order] / self.spacing), axis=0, return_index=True)[1])][
                ::-1
            ]
            squares = flat[order, None] + self.spacing / 2 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
            drawn = PolyCollection(squares, color=mixed[order], linewidth=0.3)
        drawn.set(rasterized=True, in_layout=False)
        axes.add_collection(drawn, autolim=False)

    def sight_of(self, source: int) -> tuple[float, np.ndarray]:
        """How well a source is seen, from 1 down to -1 if it is hidden or -2 if it is absent, and where."""
        found = np.flatnonzero(self.rows == source)
        if not len(found):
            return -2.0, np.zeros(2)
        point = self.points[found[0]]
        around = np.linalg.norm(self.points[:, :2] - point[:2], axis=1) < self.spacing
        hidden = len(self.triangles) and self.points[around, 2].max() > point[2] + _HIDDEN
        return float(self.facing[found[0]] - 1) / 2 if hidden else float(self.facing[found[0]]), point[:2]


@lru_cache(maxsize=1)
def views(space: Sources) -> list[View]:
    """Six of the cortex, if it has a mesh, and three through any other sources."""
    shapes = {side: _inflated(each) for side, each in enumerate(space.surfaces) if len(each.triangles)}
    found = [
        _of_cortex(title, np.array(frame), [shapes[side] for side in sides if side in shapes])
        for title, (frame, sides) in _OF_CORTEX.items()
        if shapes.keys() & sides
    ]
    loose = np.setdiff1d(np.arange(len(space)), [row for each in space.surfaces for row in each.rows])
    if len(loose):
        points = 1e3 * np.vstack([space.positions[loose], *(each.points for each in space.surfaces)])
        rows = np.r_[loose, np.full(len(points) - len(loose), -1)]
        spacing = _spacing(points[: len(loose)])
        found += [_through(title, np.array(frame), points, rows, spacing) for title, frame in _THROUGH.items()]
    return found


def _inflated(surface: Surface) -> tuple[Surface, np.ndarray, np.ndarray]:
    """The smoothed surface in mm, its outward normals, and greys that are dark in what were the sulci."""
    folded, triangles = 1e3 * surface.points, surface.triangles
    edges = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    joined = sparse.csr_array((np.ones(triangles.size), edges), (len(folded), len(folded)))
    average = sparse.diags_array(1 / (joined + joined.T).sum(axis=1)) @ (joined + joined.T)
    points = folded
    for _ in range(min(round(_ROUNDS_PER_VERTEX * len(folded)), _MOST_ROUNDS)):
        points = 0.2 * points + 0.8 * average @ points
    faces = np.cross(*(points[triangles[:, at]] - points[triangles[:, 0]] for at in (1, 2)))
    normals = np.transpose([np.bincount(edges[0], np.repeat(axis, 3)) for axis in faces.T])
    normals = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-12)
    if np.vdot(normals, points - points.mean(axis=0)) < 0:
        normals, triangles = -normals, triangles[:, ::-1]
    height = np.sum((folded - points) * normals, axis=1)
    height -= np.median(height)
    # Smoothing shrinks the surface, so it is stretched back into its box.
    points = folded.min(axis=0) + (points - points.min(axis=0)) * np.ptp(folded, axis=0) / np.ptp(points, axis=0).clip(
        1e-12
    )
    return Surface(points, triangles, surface.rows), normals, 0.8 + 0.12 * np.tanh(height / 2)


def _of_cortex(title: str, frame: np.ndarray, shapes: list[tuple[Surface, np.ndarray, np.ndarray]]) -> View:
    surfaces, normals, greys = zip(*shapes, strict=True)
    points, facing = np.vstack([each.points for each in surfaces]) @ frame.T, np.vstack(normals) @ frame[2]
    offsets = np.cumsum([0] + [len(each.points) for each in surfaces])
    triangles = np.vstack([each.triangles + offset for each, offset in zip(surfaces, offsets, strict=False)])
    triangles = triangles[facing[triangles].max(axis=1) > 0]
    triangles = triangles[np.argsort(points[triangles, 2].sum(axis=1))]
    rows = np.concatenate([each.rows for each in surfaces])
    spacing = np.linalg.norm(points[triangles[:, 0]] - points[triangles[:, 1]], axis=1).mean()
    return View(title, frame, points, rows, np.concatenate(greys), facing, triangles, spacing)


def _through(title: str, frame: np.ndarray, points: np.ndarray, rows: np.ndarray, spacing: float) -> View:
    """The thicker the volume, the darker, as in an X-ray. The cortex is a pale shadow behind it."""
    points, greys = points @ frame.T, np.full(len(rows), 0.93)
    flat = points[rows >= 0, :2]
    thickness = KDTree(flat).query_ball_point(flat, 0.6 * spacing, return_length=True)
    greys[rows >= 0] = 0.88 - 0.2 * thickness / thickness.max()
    return View(title, frame, points, rows, greys, np.ones(len(rows)), np.empty((0, 3)), spacing)


def _spacing(points: np.ndarray) -> float:
    """In mm, within bounds that keep a few scattered sources visible and apart."""
    return float(np.clip(np.median(KDTree(points).query(points, 2)[0][:, 1]), 2, 20))
