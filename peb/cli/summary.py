"""What the command prints of a fit."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from peb.anatomy.atlas import region_names
from peb.anatomy.freesurfer import SubjectsDir
from peb.anatomy.sources import Sources
from peb.cli.printing import print_files, print_json, print_table
from peb.results import Comparison, Inversion, Validation


def fit_tables(comparison: Comparison) -> dict[str, pd.DataFrame]:
    """The ranking, and the tables of the best fit."""
    fit = comparison.fits[comparison.best]
    peaks = pd.DataFrame([_peak(fit[condition.name]) for condition in fit.conditions])
    return {
        "models": comparison.to_data_frame().reset_index(),
        "sources": with_regions(fit.sources, fit.filter.space, fit.subjects_dir),
        "peaks": with_regions(peaks, fit.filter.space, fit.subjects_dir),
        "modalities": fit.modalities,
        "components": fit.hyperparameters,
        "head": fit.head,
    }


def print_fit(
    best: str, tables: dict[str, Any], outputs: list[Path], as_json: bool, validation: Validation | None = None
) -> None:
    """Print `fit_tables`, the `validation` if there is one, and the files that were written."""
    if as_json:
        checked = {} if validation is None else {"validation": _as_values(validation)}
        print_json({"best": best, **tables, **checked, "files": outputs})
        return
    titles = {"models": "Evidence", "sources": f"Sources found by {best}", "peaks": "Largest current"}
    for name, table in tables.items():
        # A lone modality has nothing to be weighed against.
        if len(table) > (name == "modalities"):
            print_table(titles.get(name, name.capitalize()), table)
    if validation is not None:
        print(f"\n{validation}")
    print_files(outputs)


def with_regions(table: pd.DataFrame, space: Sources, subjects_dir: SubjectsDir) -> pd.DataFrame:
    """A table with the column `source`, and each one's `region` if the subject's atlas is at hand."""
    regions = region_names(space, table["source"].to_numpy(), None, subjects_dir) if len(table) else []
    return table.assign(region=regions) if any(regions) else table


def _as_values(validation: Validation) -> dict[str, Any]:
    others = {name: getattr(validation, name) for name in ("map_correlation", "sources", "notes")}
    return {"held_out_error": validation.held_out_error.to_dict()} | others


def _peak(fit: Inversion) -> dict[str, Any]:
    """Where and when a condition's current is largest within the window."""
    window = fit.window(fit.only)
    sizes = np.abs(fit.filter.currents(fit.only.data[:, window]))
    source, sample = map(int, np.unravel_index(sizes.argmax(), sizes.shape))
    place = {axis: value.item() for axis, value in fit.filter.space.coordinates(np.array([source])).items()}
    return {"condition": fit.only.name, "source": source, "time": fit.only.times[window][sample], **place}
