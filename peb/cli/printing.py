"""Results as text and as JSON."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from peb.inverse.tables import format_number

if TYPE_CHECKING:
    from peb.inverse import Comparison, Inversion


def print_table(title: str, table: pd.DataFrame) -> None:
    """After an empty line."""
    print(f"\n{title}\n{table.to_string(index=False, float_format=format_number, na_rep='')}")


def print_files(paths: Sequence[Path]) -> None:
    """Those that were written, after an empty line."""
    if paths:
        print("", *(f"Wrote {path}" for path in paths), sep="\n")


def print_json(values: dict[str, Any]) -> None:
    """A table among the `values` becomes a list of its rows. What is missing or infinite becomes null."""
    print(json.dumps(_plain(values), indent=2, allow_nan=False))


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records"))
    if isinstance(value, np.generic | np.ndarray):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Path):
        return str(value)
    return None if value is pd.NA or (isinstance(value, float) and not np.isfinite(value)) else value


def print_fit(comparison: "Comparison", outputs: list[Path], as_json: bool, **more: Any) -> None:
    """The ranking, the tables of the best fit, any `more` tables, and the files that were written."""
    fit = comparison.fits[comparison.best]
    tables = {
        "models": comparison.to_data_frame().reset_index(),
        "sources": fit.sources,
        "peaks": pd.DataFrame([_peak(fit[condition.name]) for condition in fit.conditions]),
        "modalities": fit.modalities,
        "components": fit.hyperparameters,
        "head": fit.head,
        **more,
    }
    if as_json:
        print_json({"best": comparison.best, **tables, "files": outputs})
        return
    titles = {"models": "Evidence", "sources": f"Sources found by {comparison.best}", "peaks": "Largest current"}
    for name, table in tables.items():
        # A lone modality has nothing to be weighed against.
        if len(table) > (name == "modalities"):
            print_table(titles.get(name, name.capitalize()), table)
    print_files(outputs)


def _peak(fit: "Inversion") -> dict[str, Any]:
    """Where and when a condition's current is largest within the window."""
    window = fit.only.window(fit.settings["tmin"], fit.settings["tmax"])
    sizes = np.abs(fit.filter.currents(fit.only.data[:, window]))
    source, sample = map(int, np.unravel_index(sizes.argmax(), sizes.shape))
    place = dict(zip(("x_mm", "y_mm", "z_mm"), 1e3 * fit.filter.space.positions[source], strict=True))
    return {"condition": fit.only.name, "source": source, "time": fit.only.times[window][sample], **place}
