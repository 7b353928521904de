"""A map on the sources, seen from all sides, with a colour bar."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from peb.anatomy.sources import Sources
from peb.report.canvas import INK
from peb.report.cortex import View, views

# Colour sets in at the median magnitude, kept between these shares of the largest, and is full `_FADE` above that.
_FAINT, _FADE = (0.08, 0.3), 0.17
# In mm: the gap between two views, the room for a title, and how far a number stands from its source.
_GAP, _TITLE, _LEADER = 10.0, 16.0, 24.0
# A source is numbered in each view in which the cosine between its normal and the line of sight exceeds this.
_SEEN = 0.45
_TEXT: dict[str, Any] = {"ha": "center", "va": "center", "size": 8, "color": INK, "in_layout": False}


def draw_map(panel: Figure | SubFigure, space: Sources, values: ArrayLike, label: str, marks: ArrayLike = ()) -> None:
    """Draw a value for each source on the inflated cortex, or in projections of a volume.

    Parameters
    ----------
    panel : Figure or SubFigure
        The views fill it, in as many rows as suit its shape.
    space : Sources
        Such as ``fit.filter.space``.
    values : array, shape (sources,)
        If any is negative, the colours are symmetric about zero. NaN and the faintest values leave the anatomy grey.
    label : str
        Of the colour bar.
    marks : array of int
        Sources to number, from 1.
    """
    values = np.asarray(values, float)
    if values.shape != (len(space),):
        raise ValueError(f"values has shape {values.shape}; pass one number for each of the {len(space)} sources.")
    values = np.where(np.isfinite(values), values, 0)
    scale, axes, shown = _scale(values), panel.subplots(), views(space)
    shifts = _arrange(axes, shown, panel.bbox.width / panel.bbox.height)
    for view, shift in zip(shown, shifts, strict=True):
        view.draw(axes, shift, scale.to_rgba(values), np.abs(values))
    _number(axes, shown, shifts, np.asarray(marks, int))
    bar = panel.colorbar(scale, ax=axes, fraction=0.03, shrink=0.7, pad=0.01, aspect=18, ticks=MaxNLocator(4))
    bar.set_label(label, parse_math=False)
    bar.ax.set_facecolor("0.8")
    bar.outline.set_visible(False)


def map_height(space: Sources) -> float:
    """In inches, for a figure that holds only a map."""
    return {6: 2.2, 9: 4.2}.get(len(views(space)), 3.0)


def _scale(values: np.ndarray) -> ScalarMappable:
    top, levels = np.abs(values).max() or 1, np.linspace(-1 if values.min() < 0 else 0, 1, 255)
    sizes, faint = np.abs(levels), np.clip(np.median(np.abs(values)) / top, *_FAINT)
    colours = np.where(
        levels[:, None] < 0, colormaps["YlGnBu"](0.3 + 0.6 * sizes), colormaps["YlOrRd"](0.15 + 0.8 * sizes)
    )
    colours[:, 3] = np.clip((sizes - faint) / _FADE, 0, 1)
    return ScalarMappable(Normalize(levels[0] * top, top), ListedColormap(colours))


def _arrange(axes: Axes, shown: list[View], aspect: float) -> list[np.ndarray]:
    """Title the views and give each one's shift, in rows of six or of three, whichever draws them larger."""
    lows, highs = (np.array([edge(view.points[:, :2], axis=0) for view in shown]) for edge in (np.min, np.max))
    sizes = highs - lows + np.array([[view.spacing + _GAP, view.spacing + _TITLE] for view in shown])
    grids = []
    for count in (min(len(shown), 6), 3):
        cells = np.pad(sizes, ((0, -len(shown) % count), (0, 0))).reshape(-1, count, 2)
        grids.append((cells[:, :, 0].max(axis=0), cells[:, :, 1].max(axis=1)))
    widths, heights = min(grids, key=lambda grid: max(grid[0].sum() / aspect, grid[1].sum()))
    shifts = []
    for at, view in enumerate(shown):
        row, column = divmod(at, len(widths))
        middle, roof = widths[:column].sum() + widths[column] / 2, -heights[:row].sum()
        axes.text(middle, roof - _TITLE / 2, view.title, **_TEXT)
        shifts.append([middle, roof - (heights[row] + _TITLE) / 2] - (lows[at] + highs[at]) / 2)
        if view.sides:
            for letter, side in zip(view.sides, (-1, 1), strict=True):
                axes.text(middle + side * (sizes[at, 0] / 2 - _GAP), roof - heights[row] + _GAP, letter, **_TEXT)
    axes.update_datalim([(0, 0), (widths.sum(), -heights.sum())])
    axes.set(aspect="equal", adjustable="datalim", xmargin=0, ymargin=0)
    axes.autoscale_view()
    axes.set_axis_off()
    return shifts


def _number(axes: Axes, shown: list[View], shifts: list[np.ndarray], marks: np.ndarray) -> None:
    """Number each mark where it is well seen, or else where it is seen best, away from the other marks."""
    spots = []
    for number, mark in enumerate(marks, 1):
        sights = [view.sight_of(mark) for view in shown]
        enough = min(_SEEN, max(sight for sight, _ in sights))
        spots += [
            (number, spot + shift) for (sight, spot), shift in zip(sights, shifts, strict=True) if sight >= enough
        ]
    taken, angles = [spot for _, spot in spots], np.radians(45 + 45 * np.arange(8))
    line = {"arrowstyle": "-", "linewidth": 0.7, "color": INK, "shrinkA": 0, "shrinkB": 0}
    disc = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "edgecolor": INK, "linewidth": 0.6}
    for number, spot in spots:
        choices = spot + _LEADER * np.c_[np.cos(angles), np.sin(angles)]
        room = np.linalg.norm(choices[:, None] - taken, axis=2).min(axis=1).round()
        taken.append(choices[room.argmax()])
        axes.annotate(str(number), spot, taken[-1], arrowprops=line, bbox=disc, **_TEXT)
