"""One subject's rows of features in the work folder.

The names of the columns are far larger than a row of values, and most subjects have the same. So each list of names is
a file of its own, named after its content, and the rows refer to it.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from compression import zstd
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from peb.features.export import index_arrays, table_of
from peb.features.table import TRIAL_LEVELS
from peb.io.files import atomic


def write_rows(table: pd.DataFrame, path: Path, folder: Path) -> Path:
    """Write `table` to `path`, and give the file in `folder` that has the names of its columns."""
    packed = zstd.compress(json.dumps(list(table.columns)).encode())
    names = folder / f"{hashlib.sha256(packed).hexdigest()}-columns.json.zst"
    damaged = names.exists() and names.read_bytes() != packed
    # An intact file is left alone, as the others' rows count as out of date if it changes.
    with suppress(FileExistsError), atomic(names, overwrite=damaged) as draft:
        draft.write_bytes(packed)
    np.savez(path, values=table.to_numpy(float), columns=names.name, allow_pickle=False, **index_arrays(table))
    return names


def read_rows(paths: Iterable[Path], folder: Path) -> Iterator[pd.DataFrame]:
    """The tables that `write_rows` wrote. Those with the same columns share them in memory too."""

    @cache
    def columns(name: str) -> pd.Index:
        return pd.Index(json.loads(zstd.decompress((folder / name).read_bytes())))

    for path in paths:
        with np.load(path) as arrays:
            levels = {name: arrays[name] for name in TRIAL_LEVELS if name in arrays}
            yield table_of(levels, columns(arrays["columns"].item()), arrays["values"])
