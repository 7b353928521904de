"""The report of a fit, a comparison or a group."""

import json
from collections.abc import Callable
from functools import partial

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from peb.anatomy.atlas import Atlas
from peb.anatomy.freesurfer import SubjectsDir
from peb.anatomy.fsaverage import SUBJECT
from peb.group import Group
from peb.io.files import FilePath
from peb.io.hdf5 import to_json
from peb.report import currents, evidence, sensors, subjects, whitening
from peb.report.canvas import prepared
from peb.report.methods import methods_text
from peb.report.page import write_page
from peb.report.positions import source_table, space_of
from peb.report.references import references_in
from peb.results import Comparison, Inversion

# So that a page stays quick and small: the most conditions whose currents and whose sensors are drawn, and the most
# models with a map.
_MOST = {"currents": 32, "sensors": 4, "models": 12}
_TEMPLATES = {Inversion: "fit.html", Comparison: "comparison.html", Group: "group.html"}
_PLOTS: dict[str, Callable[..., Figure]] = {
    "comparison": evidence.plot_comparison,
    "group": subjects.plot_group,
    "prevalence": subjects.plot_prevalence,
    "probability": currents.plot_probability,
    "residuals": whitening.plot_residuals,
    "sensors": sensors.plot_sensors,
    "strength": currents.plot_strength,
    "validation": evidence.plot_validation,
    "weights": evidence.plot_weights,
}


def write_report(
    result: Inversion | Comparison | Group,
    path: FilePath,
    *,
    overwrite: bool = False,
    note: str | None = None,
    labels: Atlas = None,
    subjects_dir: SubjectsDir = None,
) -> None:
    """Write `result` as an HTML file that needs no other.

    `note` is plain text for the top of the page. `labels` and `subjects_dir` name the sources, as in `source_table`.
    """
    if type(result) not in _TEMPLATES:
        raise TypeError(
            f"Cannot report a {type(result).__name__}; pass a result of peb.invert, compare or invert_group."
        )
    methods = methods_text(result)
    # The user's style might be dark, or send names through LaTeX.
    with matplotlib.style.context("default"):
        write_page(
            _TEMPLATES[type(result)],
            path,
            overwrite=overwrite,
            result=result,
            note=note,
            most=_MOST,
            methods=methods,
            references=references_in(methods),
            plot=lambda name, shown: _PLOTS[name](shown, Figure()),
            plot_condition=_plot_condition,
            source_table=partial(source_table, labels=labels, subjects_dir=subjects_dir),
            condition_table=_condition_table,
            shared_conditions=subjects.shared_conditions,
            near_mm=subjects.NEAR_MM,
            in_mni=lambda shown: space_of(shown).subject == SUBJECT,
            as_saved=lambda settings: json.loads(to_json(settings)),
        )


def _plot_condition(fit: Inversion, sources: pd.DataFrame) -> Figure:
    figure = prepared(Figure(), currents.HEIGHT)
    currents.draw_condition(figure, fit, sources["source"].to_numpy())
    return figure


def _condition_table(fit: Inversion) -> pd.DataFrame:
    """The share of each condition's whitened power within the window that the currents explain."""
    rows = []
    for each in fit.conditions:
        measured, fitted = (fit.sensors.whitener @ data[:, fit.window(each)] for data in fit[each.name].at_sensors)
        power = np.sum(measured**2)
        rows.append((each.name, f"{each.nave:g}", 1 - np.sum((measured - fitted) ** 2) / power if power else np.nan))
    return pd.DataFrame(rows, columns=["condition", "trials", "explained_in_window"])
