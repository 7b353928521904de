"""How the numbers and headings of a result's tables are written."""

from collections.abc import Callable
from html import escape

import pandas as pd

# A 95% interval reaches this many standard deviations to either side.
Z_95 = 1.96
# The headings that are more than a column's name with spaces and a capital.
_HEADINGS = {
    "number": "No.",
    "source": "Row in stc",
    "radius_95_mm": "95% radius (mm)",
    "extent_mm": "Extent (mm)",
    "peak_nam": "Peak (nAm)",
    "peak_time": "Peak time (ms)",
    "rms_nam": "RMS current (nAm)",
    "x_mm": "x (mm)",
    "y_mm": "y (mm)",
    "z_mm": "z (mm)",
    "free_energy": "Free energy (nats)",
    "held_out_error": "Held-out error",
    "odd_mm": "To the odd half (mm)",
    "even_mm": "To the even half (mm)",
    "p": "Corrected p",
    "gain_std": "Gain SD",
    "weight_low": "95% from",
    "weight_high": "95% to",
    "explained_in_window": "Whitened power explained in the window",
}
_FORMATS: dict[str, Callable[[float], str]] = {
    "peak_time": lambda seconds: f"{1e3 * seconds:z.1f}",
    **dict.fromkeys(("radius_95_mm", "extent_mm", "odd_mm", "even_mm", "x_mm", "y_mm", "z_mm"), "{:z.0f}".format),
    **dict.fromkeys(("p", "probability", "frequency", "exceedance", "protected_exceedance"), "{:.3f}".format),
    **dict.fromkeys(("share", "precision_share", "variance_explained", "explained_in_window"), "{:z.1%}".format),
    "converged": lambda converged: "yes" if converged else "no",
}
# A notebook shows no more rows than this.
_MOST_ROWS = 40


def format_number(value: float) -> str:
    """Three significant digits, but never fewer than one decimal."""
    return f"{value:.1f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def html_table(table: pd.DataFrame, max_rows: int | None = None) -> str:
    """`table` without its index and with its text escaped. Columns in snake case get headings in words."""
    formats = {_heading(name): _FORMATS[name] for name in table if name in _FORMATS}
    return table.rename(columns=_heading).to_html(
        index=False, border=0, formatters=formats, float_format=format_number, na_rep="", max_rows=max_rows
    )


def notebook_html(heading: str, *tables: pd.DataFrame) -> str:
    """How a result shows in a notebook: a line of text over those of its `tables` that have rows."""
    shown = "".join(html_table(table, _MOST_ROWS) for table in tables if len(table))
    return f"<div><p><code>{escape(heading)}</code></p>{shown}</div>"


def _heading(column: object) -> str:
    name = str(column)
    return _HEADINGS.get(name, name.replace("_", " ").capitalize() if name.islower() else name)
