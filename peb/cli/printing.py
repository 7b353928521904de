"""Results as text and as JSON."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from peb.results.tables import format_number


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
