"""Results as text and as JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from peb.inverse import Comparison, Inversion
from peb.inverse.tables import format_number


def print_table(title: str, table: pd.DataFrame) -> None:
    """After an empty line."""
    print(f"\n{title}\n{table.to_string(index=False, float_format=format_number, na_rep='')}")


def print_json(values: dict[str, Any]) -> None:
    """A table among the `values` becomes a list of its rows, with null for what is missing."""
    print(
        json.dumps(
            values, indent=2, default=lambda table: table.astype(object).where(table.notna(), None).to_dict("records")
        )
    )


def fit_tables(comparison: Comparison) -> dict[str, pd.DataFrame]:
    """The ranking, and the tables of the best fit."""
    fit = comparison.fits[comparison.best]
    peaks = pd.DataFrame([_peak(fit[condition.name]) for condition in fit.conditions])
    return {
        "models": comparison.to_data_frame().reset_index(),
        "sources": fit.sources,
        "peaks": peaks,
        "modalities": fit.modalities,
        "components": fit.hyperparameters,
        "head": fit.head,
    }


def _peak(fit: Inversion) -> dict[str, Any]:
    """Where and when a condition's current is largest within the window."""
    (condition,) = fit.conditions
    sizes = np.abs(fit.stc.data) * condition.window(fit.settings["tmin"], fit.settings["tmax"])
    source, sample = map(int, np.unravel_index(sizes.argmax(), sizes.shape))
    place = dict(zip(("x_mm", "y_mm", "z_mm"), 1e3 * fit.filter.space.positions[source], strict=True))
    return {"condition": condition.name, "source": source, "time": condition.times[sample], **place}


def print_fit(best: str, tables: dict[str, pd.DataFrame], outputs: list[Path]) -> None:
    """Print `fit_tables`, and the files that were written."""
    titles = {"models": "Evidence", "sources": f"Sources found by {best}", "peaks": "Largest current"}
    for name, table in tables.items():
        if len(table) > (name == "modalities"):
            print_table(titles.get(name, name.capitalize()), table)
    for path in outputs:
        print(f"\nWrote {path}")
