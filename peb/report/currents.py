"""The figures of one fit's currents: where they are, when, and how surely."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from peb.group import Group
from peb.report.canvas import BLUE, prepared, time_axis
from peb.report.maps import draw_map, map_height
from peb.report.positions import numbered, space_of, strength
from peb.results import Inversion
from peb.results.tables import Z_95

CURRENT = "RMS current (nAm)"
# More time courses than this are too small to read.
MOST_COURSES = 6
# In inches, of a map beside time courses.
HEIGHT = 4.0
# The axes of a peak reach at most this many times its mean and noise.
_ZOOM = 1.5


def plot_inversion(fit: Inversion, figure: Figure | None = None) -> Figure:
    """For each condition, the root mean square current in the window, and time courses with 95% credible bands.

    Those are the net dipole moments of the strongest sources found, or without any the currents at the map's peaks. For
    induced or resting activity there is only the map, of the current within the band.
    """
    if len(fit.ongoing):
        return plot_strength(fit, figure)
    figure, marks = prepared(figure, HEIGHT * len(fit.conditions)), numbered(fit)["source"].to_numpy()
    for panel, each in zip(figure.subfigures(len(fit.conditions), squeeze=False).flat, fit.conditions, strict=True):
        panel.suptitle(each.name, parse_math=False, fontweight="bold")
        draw_condition(panel, fit[each.name], marks)
    return figure


def plot_strength(result: Inversion | Group, figure: Figure | None = None) -> Figure:
    """The map of the root mean square current alone, over all conditions; of a group, the subjects' mean."""
    figure = prepared(figure, map_height(space_of(result)))
    draw_map(figure, space_of(result), strength(result), CURRENT, numbered(result)["source"])
    return figure


def plot_probability(result: Inversion | Group, figure: Figure | None = None) -> Figure:
    """The posterior probability that each source lies in an active patch. It needs a sparse prior."""
    if result.probability is None:
        raise ValueError("This result has no probability map; fit it with a sparse prior, as in priors='msp'.")
    figure = prepared(figure, map_height(space_of(result)))
    draw_map(figure, space_of(result), result.probability.data[:, 0], "Probability", result.sources["source"])
    return figure


def draw_condition(panel: Figure | SubFigure, fit: Inversion, marks: np.ndarray) -> None:
    """The map of a fit's one condition beside the time courses of the `marks`, which `numbered` gave."""
    left, right = panel.subfigures(1, 2, width_ratios=(6, 5), squeeze=False).flat
    draw_map(left, fit.filter.space, strength(fit), CURRENT, marks)
    times, window, found = 1e3 * fit.only.times, fit.window(fit.only), len(fit.sources) > 0
    means, stds = 1e9 * np.array(fit.moments if found else (fit.stc.data[marks], fit.std.data[marks]))
    shown = np.sort(np.argsort(-np.abs(means[:, window]).max(axis=1))[:MOST_COURSES])
    grid = course_axes(right, shown + 1, "Net dipole moment (nAm)" if found else "Current at the peak (nAm)")
    for axes, at in zip(grid, shown, strict=True):
        draw_course(axes, times, means[at], Z_95 * stds[at], BLUE)
        time_axis(axes, times, window)
    if len(grid) and not found:
        _zoom_to_means(grid, fit, times, means[shown], marks[shown])


def _zoom_to_means(grid: list[Axes], fit: Inversion, times: np.ndarray, means: np.ndarray, marks: np.ndarray) -> None:
    """The doubt about a single source can dwarf its mean, so let that band leave the axes, and add the noise's."""
    margins = 1e9 * Z_95 * fit.filter.null_std(fit.only.nave)[marks, None]
    for axes, mean, margin in zip(grid, means, margins, strict=True):
        axes.fill_between(times, mean - margin, mean + margin, color=BLUE, alpha=0.25, linewidth=0)
    reach, (low, high) = _ZOOM * (np.abs(means) + margins).max(), grid[0].get_ylim()
    magnitudes = not fit.filter.space.on_surface[marks].any()
    grid[0].set_ylim(0 if magnitudes else max(low, -reach), min(high, reach))


def course_axes(panel: SubFigure, numbers: np.ndarray, label: str) -> list[Axes]:
    """Axes on one scale for the time courses of the sources with these `numbers`."""
    columns = 1 if len(numbers) <= 3 else 2
    grid = panel.subplots(max(-(-len(numbers) // columns), 1), columns, sharex=True, sharey=True, squeeze=False)
    for axes, number in zip(grid.flat, numbers, strict=False):
        axes.text(0.02, 1, f"Source {number}", transform=axes.transAxes, va="top", size=9, in_layout=False)
        axes.axhline(0, color="0.6", linewidth=0.5)
        axes.locator_params(axis="y", nbins=5)
        axes.margins(y=0.12)
    for axes in grid.flat[len(numbers) :]:
        axes.remove()
    for axes in grid.flat[max(len(numbers) - columns, 0) : len(numbers)]:
        axes.set_xlabel("Time (ms)", visible=True)
        axes.tick_params(labelbottom=True)
    panel.supylabel(label, size="medium")
    return list(grid.flat[: len(numbers)])


def draw_course(axes: Axes, times: np.ndarray, mean: np.ndarray, margin: np.ndarray, colour: str) -> None:
    """A line in its band, or for one time a dot on its bar."""
    if len(times) == 1:
        axes.errorbar(times, mean, margin, color=colour, marker="o", capsize=4)
    else:
        axes.plot(times, mean, color=colour, linewidth=1.3)
        axes.fill_between(times, mean - margin, mean + margin, color=colour, alpha=0.2, linewidth=0)
