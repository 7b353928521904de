"""A see-through view of a map on the sources."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection

from peb.forward.sources import Sources

# For each view, the MRI directions that point right, up and at the viewer.
VIEWS = {
    "Left": ((0, -1, 0), (0, 0, 1), (-1, 0, 0)),
    "From above": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "From behind": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "Right": ((0, 1, 0), (0, 0, 1), (1, 0, 0)),
}
# Values below this share of the colour bar's top are not drawn.
FAINTEST = 0.1
# The area of all the dots together, in points squared, so that they just cover the brain at any spacing.
_INK = 9e4


def draw_view(
    axes: Axes, space: Sources, values: np.ndarray, view: str, colours: ScalarMappable, marks: np.ndarray
) -> None:
    """Draw the shaded cortex with `values` over it, the largest on top, and number the sources in `marks`.

    Activity shows through the folds. A side view holds only its own half of the brain.
    """
    points = 1e3 * space.positions @ np.transpose(VIEWS[view])
    near = (points[:, 2] >= np.median(points[:, 2])) if view in ("Left", "Right") else np.ones(len(space), bool)
    if view in ("Left", "Right"):
        near = np.where(space.on_surface, space.parts == ("Left", "Right").index(view), near)
    corners = points[space.triangles[near[space.triangles].all(axis=1)]]
    corners = corners[np.argsort(corners[:, :, 2].mean(axis=1))]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    light = 0.62 + 0.33 * np.abs(normals[:, 2]) / np.maximum(np.linalg.norm(normals, axis=1), 1e-9)
    shades = np.repeat(light[:, None], 3, axis=1)
    size = min(_INK / len(space), 60)
    unmeshed = near & ~np.isin(np.arange(len(space)), space.triangles)
    axes.scatter(points[unmeshed, 0], points[unmeshed, 1], s=size, color="0.85", linewidths=0, zorder=0)
    axes.add_collection(PolyCollection(list(corners[:, :, :2]), color=shades, linewidths=0.3, rasterized=True))
    shown = np.flatnonzero(near & (values > FAINTEST * values.max()))
    shown = shown[np.argsort(values[shown])]
    axes.scatter(
        points[shown, 0], points[shown, 1], s=size, color=colours.to_rgba(values[shown]), linewidths=0, rasterized=True
    )
    for number, mark in enumerate(marks, 1):
        if near[mark]:
            line = {"arrowstyle": "-", "linewidth": 0.6}
            axes.annotate(str(number), tuple(points[mark, :2]), (12, 12), textcoords="offset points", arrowprops=line)
    axes.update_datalim(points[:, :2])
    axes.set(aspect="equal", title=view)
    axes.set_axis_off()
