"""The figures of a fit and of a comparison."""

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure, SubFigure
from numpy.typing import ArrayLike

from peb.forward.correspondence import taken
from peb.forward.sources import Sources
from peb.inverse import Comparison, Group, Inversion
from peb.report.cortex import VIEWS, draw_view

_WIDTH = 11
# More time courses than this cannot be told apart.
_MOST_COURSES = 6
_CURRENT = "RMS current per source (nAm)"
_COLOURS = ListedColormap(colormaps["YlOrRd"](np.linspace(0.15, 1, 128)))


def plot_inversion(fit: Inversion, figure: Figure | None = None) -> Figure:
    """For each condition, the root mean square current over the window, and the time courses of its main sources.

    For induced or resting activity, that current within the band alone.
    """
    marks = fit.sources["source"].to_numpy(int)[:_MOST_COURSES]
    if len(fit.ongoing):
        figure = prepared(figure, 2.8)
        figure.suptitle(f"{fit.settings['activity'].capitalize()} activity", fontweight="bold")
        draw_map(figure, fit.filter.space, _strength(fit), _CURRENT, marks)
        return figure
    figure = prepared(figure, 5.2 * len(fit.conditions))
    for panel, condition in zip(
        figure.subfigures(len(fit.conditions), squeeze=False).flat, fit.conditions, strict=True
    ):
        panel.suptitle(condition.name, parse_math=False, fontweight="bold")
        _draw_condition(panel, fit[condition.name], marks)
    return figure


def plot_comparison(comparison: Comparison, figure: Figure | None = None) -> Figure:
    """Each model's free energy above the worst one's, with its posterior probability."""
    table = comparison.to_data_frame()[::-1]
    figure = prepared(figure, 1 + 0.4 * len(table))
    axes = figure.subplots()
    bars = axes.barh(np.arange(len(table)), table["free_energy"] - table["free_energy"].min(), color="#4878a8")
    axes.bar_label(bars, [f"probability {value:.3f}" for value in table["probability"]], padding=4)
    axes.set_yticks(np.arange(len(table)), map(str, table.index), parse_math=False)
    axes.set(xlabel="Free energy above the worst model (nats)", xmargin=0.2)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def plot_group(group: Group, figure: Figure | None = None) -> Figure:
    """The group's probability map, or without a sparse prior the people's mean current."""
    figure, space = prepared(figure, 2.8), group.priors.space
    figure.suptitle(f"{len(group.fits)} people", fontweight="bold")
    if group.probability is None:
        maps = (taken(_strength(fit), rows) for fit, rows in zip(group.fits, group.rows, strict=True))
        draw_map(figure, space, sum(maps, np.zeros(len(space))) / len(group.fits), _CURRENT)
    else:
        draw_map(figure, space, group.probability.data[:, 0], "Probability", group.sources["source"].to_numpy(int))
    return figure


def _strength(fit: Inversion) -> np.ndarray:
    """The root mean square current in nAm that the priors were fitted to."""
    if len(fit.ongoing):
        return 1e9 * fit.ongoing
    windows = [each.data[:, each.window(fit.settings["tmin"], fit.settings["tmax"])] for each in fit.conditions]
    return 1e9 * np.sqrt(np.mean(fit.filter.currents(np.hstack(windows)) ** 2, axis=1))


def draw_map(panel: Figure | SubFigure, space: Sources, values: np.ndarray, label: str, marks: ArrayLike = ()) -> None:
    """Four views of `values` with a colour bar. The sources in `marks` are numbered."""
    colours, views = ScalarMappable(Normalize(0, values.max()), _COLOURS), panel.subplots(1, len(VIEWS))
    for axes, view in zip(views, VIEWS, strict=True):
        draw_view(axes, space, values, view, colours, np.asarray(marks, int))
    panel.colorbar(colours, ax=views, shrink=0.8, label=label)


def prepared(figure: Figure | None, height: float) -> Figure:
    """`figure`, or a new one, at the width that all have and this `height` in inches."""
    figure = figure or pyplot.figure()
    figure.set(size_inches=(_WIDTH, height), layout_engine="constrained")
    return figure


def _draw_condition(panel: SubFigure, fit: Inversion, marks: np.ndarray) -> None:
    strength = _strength(fit)
    marks = marks if len(marks) else np.array([strength.argmax()])
    top, bottom = panel.subfigures(2, squeeze=False).flat
    draw_map(top, fit.filter.space, strength, _CURRENT, marks)
    _draw_courses(bottom.subplots(), fit, marks)


def _draw_courses(axes: Axes, fit: Inversion, marks: np.ndarray) -> None:
    times = 1e3 * fit.stc.times
    for number, mark in enumerate(marks, 1):
        mean, margin = 1e9 * fit.stc.data[mark], 1e9 * fit.std.data[mark]
        place = ", ".join(f"{value:.0f}" for value in 1e3 * fit.filter.space.positions[mark])
        (line,) = axes.plot(times, mean, marker="o" if len(times) == 1 else None, label=f"{number}: ({place}) mm")
        axes.fill_between(times, mean - margin, mean + margin, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.axhline(0, color="0.6", linewidth=0.5)
    axes.set(xlabel="Time (ms)", ylabel="Current ± 1 SD (nAm)", xmargin=0)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
