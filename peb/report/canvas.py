"""What all figures share: their width, their colours and the look of a time axis."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

BLUE, RED, INK = "#2f6aa8", "#c43c39", "#30363d"
_WIDTH = 11


def prepared(figure: Figure | None, height: float) -> Figure:
    """`figure`, or a new one of pyplot's, at the width that all have and this `height` in inches."""
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set(size_inches=(_WIDTH, height), layout_engine="constrained")
    return figure


def open_frame(axes: Axes) -> None:
    """Leave only the spines that have ticks."""
    axes.spines[["top", "right"]].set_visible(False)


def time_axis(axes: Axes, times: np.ndarray, window: np.ndarray) -> None:
    """Span the `times`, in ms, and grey those outside the mask `window`."""
    open_frame(axes)
    axes.locator_params(axis="x", nbins=6)
    if len(times) == 1:
        axes.set(xlim=(times[0] - 1, times[0] + 1), xticks=times)
        return
    axes.set_xlim(times[0], times[-1])
    for span in ((times[0], times[window][0]), (times[window][-1], times[-1])):
        axes.axvspan(*span, color="0.94", linewidth=0, zorder=0)


def draw_butterfly(axes: Axes, times: np.ndarray, values: np.ndarray, colour: str) -> None:
    """A faint line for each row of `values`; a dash where there is only one time."""
    if len(times) == 1:
        times, values = times + np.array([-0.3, 0.3]), np.repeat(values, 2, axis=1)
    lines = np.stack(np.broadcast_arrays(times, values), axis=-1)
    axes.add_collection(LineCollection(list(lines), color=colour, linewidth=0.5, alpha=min(1, 4 / len(values) ** 0.5)))
