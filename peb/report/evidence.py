"""The figures of what the data say about models and their components."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from peb.group import Group
from peb.report.canvas import BLUE, RED, open_frame, prepared
from peb.results import Comparison, Inversion

_MOST_COMPONENTS = 20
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
