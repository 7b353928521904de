"""The figures of what the data say about models and their components."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter

from peb.group import Group
from peb.report.canvas import BLUE, RED, open_frame, prepared
from peb.results import Comparison, Inversion, Validation

_MOST_COMPONENTS = 20
# The halves' time courses are drawn for this many sources, in rows of this many.
_MOST_SOURCES, _ACROSS = 9, 3
# The axis of the components' shares ends here.
_LEAST_SHARE = 1e-4


def plot_comparison(comparison: Comparison, figure: Figure | None = None) -> Figure:
    """Each model's free energy above the worst one's, with its posterior probability."""
    table = comparison.to_data_frame()[::-1]
    figure = prepared(figure, 0.8 + 0.35 * len(table))
    axes, rows = figure.subplots(), np.arange(len(table))
    colours = np.where(table["difference"] == 0, BLUE, "0.7")
    bars = axes.barh(rows, table["free_energy"] - table["free_energy"].min(), 0.7, color=colours)
    chances = [f"{value:.3f}" if value >= 1e-3 else "< 0.001" for value in table["probability"]]
    axes.bar_label(bars, [f"probability {chance}" for chance in chances], padding=4)
    axes.set_yticks(rows, map(str, table.index), parse_math=False)
    axes.set(xlabel="Free energy above the worst model (nats)", xmargin=0.2)
    axes.set_xlim(left=0)
    open_frame(axes)
    return figure


def plot_weights(result: Inversion | Group, figure: Figure | None = None) -> Figure:
    """The weights of the 20 largest components with their 95% intervals; of a group, those of its pooled fit.

    Each is scaled to its share of the modelled variance at the sensors, so that noise and sources compare.
    """
    table = (result.priors if isinstance(result, Group) else result).hyperparameters
    table = table.nlargest(_MOST_COMPONENTS, "share").sort_values(["level", "share"], ascending=[False, True])
    figure = prepared(figure, 0.9 + 0.22 * len(table))
    axes, rows = figure.subplots(), np.arange(len(table))
    scale = (table["share"] / table["weight"].where(table["weight"] > 0)).fillna(0)
    low, share, high = (
        np.maximum(scale * table[name], _LEAST_SHARE) for name in ("weight_low", "weight", "weight_high")
    )
    for level, colour in (("sensor", "0.4"), ("source", RED)):
        own, small = (table["level"] == level).to_numpy(), (share == _LEAST_SHARE).to_numpy()
        axes.hlines(rows[own], low[own], high[own], colour, linewidth=1.5)
        axes.plot(share[own & ~small], rows[own & ~small], "o", color=colour, label=f"{level.capitalize()} level")
        axes.plot(share[own & small], rows[own & small], "<", color=colour, markerfacecolor="white", clip_on=False)
    axes.set(xscale="log", xlim=(_LEAST_SHARE, 3), ylim=(-0.7, len(table) - 0.3))
    axes.set_xlabel("Weight, as a share of the modelled variance at the sensors")
    axes.set_yticks(rows, table["component"], parse_math=False)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:g}%"))
    axes.minorticks_off()
    axes.grid(axis="x", color="0.9")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    open_frame(axes)
    return figure


def plot_validation(validation: Validation, figure: Figure | None = None) -> Figure:
    """The held-out errors, and for the nine strongest sources the time courses of the odd and the even trials.

    Of several conditions, each source is drawn in that where it is largest.
    """
    count = min(len(validation.sources), _MOST_SOURCES) if validation.time_courses else 0
    heights = [1.2] + [2.3] * -(-count // _ACROSS)
    figure = prepared(figure, sum(heights))
    top, *rows = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    _draw_errors(top.subplots(), validation)
    grid = [axes for row in rows for axes in row.subplots(1, min(count, _ACROSS), squeeze=False)[0]]
    for at, axes in enumerate(grid):
        if at < count:
            _draw_halves(axes, validation, at)
        else:
            axes.set_axis_off()
    if grid:
        grid[0].legend(frameon=False, fontsize="small")
    return figure


def _draw_errors(axes: Axes, validation: Validation) -> None:
    errors = validation.held_out_error[::-1]
    if errors.isna().any():
        axes.set_axis_off()
        axes.text(0.5, 0.5, "No sensors were held out.", ha="center")
        return
    bars = axes.barh(errors.index.str.capitalize(), errors, 0.7, color=["0.7", BLUE])
    axes.bar_label(bars, fmt="{:.1%}", padding=4)
    axes.set(xlim=(0, max(1, 1.1 * errors.max())), xlabel="Power of held-out sensors that the currents fail to predict")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    open_frame(axes)


def _draw_halves(axes: Axes, validation: Validation, at: int) -> None:
    courses, row = validation.time_courses, validation.sources.iloc[at]
    name = max(courses, key=lambda name: np.abs(courses[name].moments[at]).max())
    times, moments = courses[name]
    for moment, label, colour in zip(moments[at], ("Odd trials", "Even trials"), (BLUE, RED), strict=True):
        axes.plot(1e3 * times, 1e9 * moment, color=colour, label=label, marker="o" if len(times) == 1 else "")
    distances = " and ".join("none" if np.isnan(each) else f"{each:.0f} mm" for each in row[["odd_mm", "even_mm"]])
    title = f"Source {at + 1}{f' in {name}' if len(courses) > 1 else ''}: p = {row['p']:.3f}"
    title += "" if np.isnan(row["correlation"]) else f", r = {row['correlation']:.2f}"
    title += f"\nNearest in the halves: {distances}"
    axes.set_title(title, loc="left", fontsize="small", parse_math=False)
    axes.set(xlabel="Time (ms)", ylabel="Net moment (nAm)", xmargin=0)
    open_frame(axes)
