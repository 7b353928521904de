"""The figures of a group."""

import numpy as np
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from scipy import special

from peb.group import Group
from peb.report.canvas import prepared, time_axis
from peb.report.currents import CURRENT, HEIGHT, MOST_COURSES, course_axes, draw_course, plot_strength
from peb.report.maps import draw_map, map_height
from peb.report.positions import numbered, strength
from peb.results import Inversion
from peb.results.recording import Condition

# A subject's current within this distance, in mm, of a group's source counts as theirs.
NEAR_MM = 20
# More bands than this hide each other.
_MOST_CONDITIONS = 4


def plot_group(group: Group, figure: Figure | None = None) -> Figure:
    """The subjects' mean current, and the time course around each of the group's sources.

    That is the size of each subject's net dipole moment within 20 mm, as the mean over subjects with its 95% confidence
    interval. It is drawn for the first four conditions and the times that everybody has.
    """
    conditions, marks = shared_conditions(group), numbered(group)["source"].to_numpy()
    if not conditions:
        return plot_strength(group, figure)
    figure = prepared(figure, HEIGHT)
    left, right = figure.subfigures(1, 2, width_ratios=(6, 5), squeeze=False).flat
    draw_map(left, group.priors.space, strength(group), CURRENT, marks)
    _draw_courses(right, group, conditions, marks[:MOST_COURSES])
    return figure


def plot_prevalence(group: Group, figure: Figure | None = None) -> Figure:
    """The expected share of the subjects who are active at each source. It needs a sparse prior."""
    if group.prevalence is None:
        raise ValueError("This group has no probability maps; fit it with a sparse prior, as in priors='msp'.")
    figure = prepared(figure, map_height(group.priors.space))
    draw_map(figure, group.priors.space, group.prevalence.data[:, 0], "Share of subjects", group.sources["source"])
    return figure


def shared_conditions(group: Group) -> dict[str, list[Condition]]:
    """By name, everybody's average of the conditions that are drawn. One condition each is the same under any names."""
    if any(len(fit.ongoing) for fit in group.fits):
        return {}
    named = [{each.name: each for each in fit.conditions} for fit in group.fits]
    shared = {name: [own[name] for own in named] for name in named[0] if all(name in own for own in named)}
    if all(len(own) == 1 for own in named):
        shared = {"": [fit.only for fit in group.fits]}
    return dict([each for each in shared.items() if _shared_times(each[1]).any()][:_MOST_CONDITIONS])


def _shared_times(averages: list[Condition]) -> np.ndarray:
    """A mask of the first subject's times that lie within everybody's."""
    times, slack = averages[0].times, 0.5 / averages[0].sfreq
    return np.all([(each.times[0] - slack < times) & (times < each.times[-1] + slack) for each in averages], axis=0)


def _draw_courses(panel: SubFigure, group: Group, conditions: dict[str, list[Condition]], marks: np.ndarray) -> None:
    positions, count = 1e3 * group.priors.space.positions, len(group.fits)
    near = np.linalg.norm(positions - positions[marks, None], axis=2) < NEAR_MM
    filters = [_moment_filters(fit, rows, near) for fit, rows in zip(group.fits, group.rows, strict=True)]
    grid = course_axes(panel, 1 + np.arange(len(marks)), f"Net dipole moment within {NEAR_MM} mm (nAm)")
    for number, averages in enumerate(conditions.values()):
        shared = _shared_times(averages)
        times, window = averages[0].times[shared], group.fits[0].window(averages[0])[shared]
        for at, axes in enumerate(grid):
            sizes = [
                1e9 * np.interp(times, each.times, np.linalg.norm(own[at] @ each.data, axis=0))
                for own, each in zip(filters, averages, strict=True)
            ]
            reach = special.stdtrit(count - 1, 0.975) / np.sqrt(count - 1) if count > 1 else 0
            draw_course(axes, 1e3 * times, np.mean(sizes, axis=0), reach * np.std(sizes, axis=0), f"C{number}")
            if not number:
                time_axis(axes, 1e3 * times, window)
    if len(conditions) > 1:
        keys = [Line2D([], [], color=f"C{number}") for number in range(len(conditions))]
        for text in panel.legend(keys, conditions, loc="outside upper center", ncols=2, frameon=False).get_texts():
            text.set_parse_math(False)


def _moment_filters(fit: Inversion, rows: np.ndarray, near: np.ndarray) -> list[np.ndarray]:
    """For each mask of common sources in `near`, what takes the subject's channels to their net moment there."""
    spatial, owns = fit.filter, (np.unique(rows[inside & (rows >= 0)]) for inside in near)
    frames = spatial.space.frames[:, : spatial.weights.shape[1]]
    return [np.einsum("sok,som->km", frames[own], spatial.weights[own]) @ spatial.operator for own in owns]
