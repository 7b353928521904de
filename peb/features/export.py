"""Tables of features as CSV, TSV, Parquet or NumPy files."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from importlib.util import find_spec
from math import isnan
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from peb.features.table import TRIAL_LEVELS
from peb.io.files import FilePath, atomic
from peb.io.lines import MISSING, open_lines, read_number

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_TEXT_LEVELS = ("id", "event")
# A spreadsheet runs text that starts like this as a formula, or trims it, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\s]")
# Parquet's reader expects a far smaller list of columns than covariances have.
_PARQUET_LIMITS = dict.fromkeys(("thrift_string_size_limit", "thrift_container_size_limit"), 2**31 - 1)


def write(table: pd.DataFrame, path: FilePath, *, overwrite: bool = False) -> None:
    """Write a table of `extract` or `join`, as its name says: ``.csv``, ``.tsv``, ``.parquet`` or ``.npz``.

    The last holds the arrays `values` and `columns`, and one for each level of the index.
    """
    suffix = table_format(path)
    if tuple(table.index.names) not in (TRIAL_LEVELS[:1], TRIAL_LEVELS):
        raise ValueError(f"The table is indexed by {table.index.names}; pass one from peb.features.extract or join.")
    values, columns = table.to_numpy(float), np.array(table.columns, str)
    levels = index_arrays(table)
    with atomic(path, overwrite) as draft:
        if suffix == ".parquet":
            table_of(levels, columns, values).to_parquet(draft)
        elif suffix == ".npz":
            with draft.open("wb") as binary:
                np.savez(binary, values=values, columns=columns, allow_pickle=False, **levels)
        else:
            rows = ([*keys, *row.tolist()] for *keys, row in zip(*levels.values(), values, strict=True))
            write_rows(draft, [*levels, *columns], rows)


def read(path: FilePath) -> pd.DataFrame:
    """The table that `write` wrote, with the same index, names and numbers.

    CSV and TSV may also come from a spreadsheet, with a column of ids and one for each feature.
    """
    path, suffix = Path(path).expanduser(), table_format(path)
    if not path.is_file():
        raise FileNotFoundError(f"{path} does not exist; check the name.")
    if suffix in _DELIMITERS:
        return _read_text(path)
    try:
        if suffix == ".parquet":
            table = pd.read_parquet(path, **_PARQUET_LIMITS)
            levels = {name: table.index.get_level_values(name) for name in table.index.names}
            return table_of(levels, np.array(table.columns, str), table.to_numpy(float))
        with np.load(path) as arrays:
            levels = {name: arrays[name] for name in TRIAL_LEVELS if name in arrays}
            return table_of(levels, arrays["columns"], arrays["values"])
    except (ValueError, KeyError, EOFError, BadZipFile) as error:
        raise ValueError(f"Cannot read {path} ({error}); pass an intact file that peb.features.write wrote.") from error


def table_format(path: FilePath) -> str:
    """The suffix of `path`, refused unless tables can be written and read in that format here."""
    suffix = Path(path).suffix.lower()
    if suffix not in (*_DELIMITERS, ".parquet", ".npz"):
        raise ValueError(f"{path} is not the name of a table; end it in .csv, .tsv, .parquet or .npz.")
    if suffix == ".parquet" and not find_spec("pyarrow"):
        raise ValueError("Parquet needs pyarrow; run pip install pyarrow, or choose .csv or .npz.")
    return suffix


def index_arrays(table: pd.DataFrame) -> dict[str, Any]:
    """Each level of the index as a plain array."""
    return {
        name: np.array(table.index.get_level_values(name), str if name in _TEXT_LEVELS else int)
        for name in table.index.names
    }


def table_of(levels: dict[str, np.ndarray], columns: np.ndarray | pd.Index, values: np.ndarray) -> pd.DataFrame:
    """The table whose `index_arrays` are `levels`."""
    if "id" not in levels:
        raise ValueError("it has no id column")
    keys = pd.DataFrame({name: np.array(keys, str if name in _TEXT_LEVELS else int) for name, keys in levels.items()})
    return pd.DataFrame(values, keys.set_index(list(levels)).index, columns, copy=False)


def _read_text(path: Path) -> pd.DataFrame:
    with open_lines(path, {}) as table:
        levels = TRIAL_LEVELS if set(TRIAL_LEVELS) <= set(table.names) else TRIAL_LEVELS[:1]
        key_at = [table.names.index(name) for name in levels]
        # A column without a name holds the row numbers of R or pandas.
        value_at = [at for at, name in enumerate(table.header) if name and at not in key_at]
        columns, width = [_plain(table.header[at]) for at in value_at], max(key_at + value_at) + 1
        if repeated := [name for name, count in Counter(columns).items() if count > 1]:
            raise ValueError(f"{path} has two columns named {repeated[0]!r}; remove one.")
        keys, values = [], []
        for line, cells in table.below:
            if len(cells) < width:
                raise ValueError(f"Line {line} of {path} has {len(cells)} of {width} cells; pass an intact file.")
            keys.append([_plain(cells[at]) for at in key_at])
            values.append(_numbers([cells[at] for at in value_at], table.delimiter, path, line, columns))
    named = dict(zip(levels, np.array(keys, object).reshape(-1, len(levels)).T, strict=True))
    return table_of(named, np.array(columns, str), np.reshape(values, (len(keys), len(columns))))


def _numbers(cells: list[str], delimiter: str, path: Path, line: int, columns: list[str]) -> np.ndarray:
    try:
        return np.array([cell or "nan" for cell in cells], float)
    except ValueError:
        pairs = zip(cells, columns, strict=True)
        return np.array(
            [
                np.nan if cell.strip().lower() in MISSING else read_number(cell, delimiter, path, line, name)
                for cell, name in pairs
            ]
        )


def write_rows(path: Path, header: Iterable[str], rows: Iterable[Iterable]) -> None:
    """Write CSV or TSV in which text stays text. NaN is an empty cell."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=_DELIMITERS[path.suffix.lower()])
        writer.writerow(map(_inert, header))
        for row in rows:
            writer.writerow([_inert(cell) if isinstance(cell, str) else "" if isnan(cell) else cell for cell in row])


def _inert(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def _plain(text: str) -> str:
    return text.removeprefix("'") if _FORMULA.match(text) else text
