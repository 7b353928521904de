"""How the numbers and headings of a result's tables are written."""

import pandas as pd

# A 95% interval reaches this many standard deviations to either side.
Z_95 = 1.96
# The headings that are more than a column's name with spaces and a capital.
_HEADINGS = {
    "radius_95_mm": "95% radius (mm)",
    "extent_mm": "Extent (mm)",
    "peak_nam": "Peak (nAm)",
    "peak_time": "Peak time (s)",
    "x_mm": "x (mm)",
    "y_mm": "y (mm)",
    "z_mm": "z (mm)",
    "free_energy": "Free energy (nats)",
    "held_out_error": "Held-out error",
    "gain_std": "Gain SD",
}


def format_number(value: float) -> str:
    """Three significant digits, but never fewer than one decimal."""
    return f"{value:.1f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def html_table(table: pd.DataFrame) -> str:
    """`table` without its index and with its text escaped. Columns in snake case get headings in words."""
    return table.rename(columns=_heading).to_html(index=False, border=0, float_format=format_number, na_rep="")


def _heading(column: object) -> str:
    name = str(column)
    return _HEADINGS.get(name, name.replace("_", " ").capitalize() if name.islower() else name)
