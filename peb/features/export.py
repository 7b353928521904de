"""Tables of features as CSV, TSV, Parquet or NumPy files."""

import csv
import re
from importlib.util import find_spec
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from peb.features.table import TRIAL_LEVELS
from peb.inverse.files import FilePath, atomic

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_TEXT_LEVELS = ("id", "event")
# A spreadsheet runs text that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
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
    levels = {
        name: np.array(table.index.get_level_values(name), str if name in _TEXT_LEVELS else int)
        for name in table.index.names
    }
    with atomic(path, overwrite) as draft:
        if suffix == ".parquet":
            _table(levels, columns, values).to_parquet(draft)
        elif suffix == ".npz":
            with draft.open("wb") as binary:
                np.savez(binary, values=values, columns=columns, allow_pickle=False, **levels)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file, delimiter=_DELIMITERS[suffix])
                writer.writerow(map(_inert, [*levels, *columns]))
                for *keys, row in zip(*levels.values(), values, strict=True):
                    writer.writerow([*(_inert(str(key)) for key in keys), *np.where(np.isnan(row), None, row)])


def read(path: FilePath) -> pd.DataFrame:
    """The table that `write` wrote, with the same index, names and numbers."""
    path, suffix = Path(path).expanduser(), table_format(path)
    if not path.is_file():
        raise FileNotFoundError(f"{path} does not exist; check the name.")
    try:
        if suffix == ".parquet":
            table = pd.read_parquet(path, **_PARQUET_LIMITS)
            levels = {name: table.index.get_level_values(name) for name in table.index.names}
            return _table(levels, np.array(table.columns, str), table.to_numpy(float))
        if suffix == ".npz":
            with np.load(path) as arrays:
                levels = {name: arrays[name] for name in TRIAL_LEVELS if name in arrays}
                return _table(levels, arrays["columns"], arrays["values"])
        return _read_text(path, _DELIMITERS[suffix])
    except (ValueError, KeyError, EOFError, BadZipFile, csv.Error) as error:
        raise ValueError(f"Cannot read {path} ({error}); pass an intact file that peb.features.write wrote.") from error


def table_format(path: FilePath) -> str:
    """The suffix of `path`, refused unless tables can be written and read in that format here."""
    suffix = Path(path).suffix.lower()
    if suffix not in (*_DELIMITERS, ".parquet", ".npz"):
        raise ValueError(f"{path} is not the name of a table; end it in .csv, .tsv, .parquet or .npz.")
    if suffix == ".parquet" and not find_spec("pyarrow"):
        raise ValueError("Parquet needs pyarrow; run pip install 'peb-meeg[parquet]', or choose .csv or .npz.")
    return suffix


def _table(levels: dict[str, np.ndarray], columns: np.ndarray, values: np.ndarray) -> pd.DataFrame:
    if "id" not in levels:
        raise ValueError("it has no id column")
    keys = pd.DataFrame({name: np.array(keys, str if name in _TEXT_LEVELS else int) for name, keys in levels.items()})
    return pd.DataFrame(values, keys.set_index(list(levels)).index, columns, copy=False)


def _read_text(path: Path, delimiter: str) -> pd.DataFrame:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = filter(any, csv.reader(file, delimiter=delimiter))
        header, keys, values = list(map(_plain, next(rows, []))), [], []
        names = TRIAL_LEVELS if tuple(header[: len(TRIAL_LEVELS)]) == TRIAL_LEVELS else TRIAL_LEVELS[:1]
        if header[:1] != ["id"]:
            raise ValueError(f"its first line does not start with 'id{delimiter}'")
        for row in rows:
            if len(row) != len(header):
                raise ValueError(f"the row of {row[0]!r} has {len(row)} cells under {len(header)} names")
            keys.append(list(map(_plain, row[: len(names)])))
            values.append(np.array([cell or "nan" for cell in row[len(names) :]], float))
    levels = dict(zip(names, np.array(keys, object).reshape(-1, len(names)).T, strict=True))
    return _table(
        levels, np.array(header[len(names) :], str), np.reshape(values, (len(keys), len(header) - len(names)))
    )


def _inert(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def _plain(text: str) -> str:
    return text.removeprefix("'") if _FORMULA.match(text) else text
