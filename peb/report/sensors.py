"""The measured data beside the field of the fitted currents."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Polygon
from matplotlib.ticker import MaxNLocator
from scipy.interpolate import RBFInterpolator
from scipy.spatial import ConvexHull, KDTree

from peb.report.canvas import BLUE, INK, draw_butterfly, open_frame, prepared, time_axis
from peb.results import Inversion

# Each type of sensor's name, its usual unit, and how many of those make the SI unit.
_KINDS = {"mag": ("Magnetometers", "fT", 1e15), "grad": ("Gradiometers", "fT/cm", 1e13), "eeg": ("EEG", "µV", 1e6)}
_TITLES = ("Measured", "Fitted")
# Channels this near, in m, are one sensor's coils. A topography needs this many sensors.
_SAME_PLACE, _FEWEST_SENSORS = 0.002, 4
# A topography is interpolated on this many pixels across, and reaches this share of the head's radius past the sensors.
_PIXELS, _RIM = 48, 0.1


class _Layout(NamedTuple):
    """The sensors' `points` on the page, with the level of the ears at radius 1, and each channel's sensor."""

    points: np.ndarray
    owners: np.ndarray


def plot_sensors(fit: Inversion, figure: Figure | None = None) -> Figure:
    """For each type of sensor, the measured response and the field of the currents, over time and over the head.

    The topographies are at the time in the window when the fitted field is strongest. For induced or resting activity
    they are of the root mean square in the band. Coils in one place, such as a pair of planar gradiometers, are shown
    as their root mean square. With several conditions, pass ``fit[name]``.
    """
    channels, ongoing = fit.filter.channels, len(fit.ongoing) > 0
    kinds = [kind for kind in _KINDS if kind in channels.types]
    if ongoing:
        both, peak, when = fit.sensors.ongoing[:, :, None], 0, "RMS"
    else:
        both, times, window = np.array(fit.at_sensors), 1e3 * fit.only.times, fit.window(fit.only)
        peak = int(np.argmax(window * np.sum((fit.sensors.whitener @ both[1]) ** 2, axis=0)))
        when = f"{times[peak]:.0f} ms"
    figure = prepared(figure, 0.4 + 2 * len(kinds))
    grid = figure.subplots(len(kinds), 4, width_ratios=(2.1, 2.1, 1, 1), squeeze=False)
    for (*courses, first, second), kind in zip(grid, kinds, strict=True):
        (name, unit, factor), used = _KINDS[kind], channels.of(kind)
        values = factor * both[:, used]
        if ongoing:
            _draw_levels(courses, values[:, :, 0], f"{name}, RMS ({unit})")
        else:
            _draw_courses(courses, times, window, peak, values, f"{name} ({unit})")
        _draw_topographies(
            [first, second], fit.sensors.places[used], values[:, :, peak], unit, kind == "grad" or ongoing
        )
    for axes, title in zip(grid[0], [*_TITLES, *(f"{title}, {when}" for title in _TITLES)], strict=True):
        axes.set_title(title, size="medium")
    for axes in grid[-1, :2]:
        axes.set_xlabel("Channel" if ongoing else "Time (ms)")
    return figure


def _draw_courses(
    pair: list[Axes], times: np.ndarray, window: np.ndarray, peak: int, values: np.ndarray, label: str
) -> None:
    # An artefact outside the window must not set the scale.
    top = 1.15 * np.abs(values[:, :, window]).max() or 1
    for axes, own, colour in zip(pair, values, (INK, BLUE), strict=True):
        draw_butterfly(axes, times, own, colour)
        time_axis(axes, times, window)
        axes.axvline(times[peak], color="0.3", linewidth=0.7, linestyle=":")
        axes.set_ylim(-top, top)
        axes.locator_params(axis="y", nbins=4)
    pair[0].set_ylabel(label)
    pair[1].tick_params(labelleft=False)


def _draw_levels(pair: list[Axes], values: np.ndarray, label: str) -> None:
    for axes, own, colour in zip(pair, values, (INK, BLUE), strict=True):
        axes.stairs(own, color=colour, fill=True, alpha=0.7)
        axes.set(xlim=(0, len(own)), ylim=(0, 1.1 * values.max() or 1))
        open_frame(axes)
    pair[0].set_ylabel(label)
    pair[1].tick_params(labelleft=False)


def _layout(places: np.ndarray) -> _Layout | None:
    """As seen from above, with distances from the vertex kept. None if the places are unknown or too few."""
    if not np.nan_to_num(places).any(axis=1).all():
        return None
    firsts, owners = np.unique([*map(min, KDTree(places).query_ball_point(places, _SAME_PLACE))], return_inverse=True)
    x, y, z = places[firsts].T
    flat = np.arctan2(np.hypot(x, y), z) / (np.pi / 2) * np.exp(1j * np.arctan2(y, x))
    return _Layout(np.c_[flat.real, flat.imag], owners) if len(firsts) >= _FEWEST_SENSORS else None


def _interpolated(points: np.ndarray, values: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """An image out to `radius` for each row of `values`, and the outline of what the sensors cover."""
    steps = np.linspace(-radius, radius, 2 * _PIXELS + 1)[1::2]
    # Smoothing keeps the system solvable where two sensors fall on one point of the page.
    spline = RBFInterpolator(points, values.T, kernel="multiquadric", epsilon=1 / _RIM, smoothing=1e-3)
    images = spline(np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2)).T.reshape(-1, _PIXELS, _PIXELS)
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    rims = (points[:, None] + _RIM * np.c_[np.cos(angles), np.sin(angles)]).reshape(-1, 2)
    return images, rims[ConvexHull(rims).vertices]


def _draw_topographies(pair: list[Axes], places: np.ndarray, values: np.ndarray, unit: str, unsigned: bool) -> None:
    for axes in pair:
        axes.set_axis_off()
    if (layout := _layout(places)) is None:
        pair[0].text(1, 0.5, "No topography: the sensors' positions\nare unknown or too few", ha="center", size=9)
        pair[0].texts[0].set_in_layout(False)
        return
    points, owners = layout
    if unsigned := unsigned or len(points) < len(owners):
        values = np.sqrt([np.bincount(owners, each**2) / np.bincount(owners) for each in values])
    radius, top = max(np.linalg.norm(points, axis=1).max(), 1) + _RIM, np.abs(values).max() or 1
    fields, outline = _interpolated(points, values, radius)
    colours = {"cmap": "Reds", "vmin": 0} if unsigned else {"cmap": "RdBu_r", "vmin": -top}
    for axes, field in zip(pair, fields, strict=True):
        extent = (-radius, radius, -radius, radius)
        image = axes.imshow(field, origin="lower", extent=extent, interpolation="bilinear", vmax=top, **colours)
        image.set_clip_path(Polygon(outline, transform=axes.transData))
        axes.add_patch(Circle((0, 0), 1, fill=False, color=INK, linewidth=0.8))
        axes.plot([-0.17, 0, 0.17], [0.985, 1.17, 0.985], color=INK, linewidth=0.8)
        axes.plot(*points.T, ".", color=INK, markersize=1.2, markeredgewidth=0)
        axes.set(xlim=(-radius, radius), ylim=(-radius, max(radius, 1.2)))
    axes.figure.colorbar(image, ax=pair, shrink=0.75, aspect=14, label=unit, ticks=MaxNLocator(4))
