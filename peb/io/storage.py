"""Save results and read them back, as `peb.io.schema` lays them out."""

from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np
import pandas as pd

from peb.io.files import FilePath, atomic
from peb.io.hdf5 import Header, Tree, read_header, read_tree, write_tree
from peb.io.migrations import FORMAT_VERSION, migrate
from peb.io.schema import Format, Several


def write(result: object, kind: Format, path: FilePath, overwrite: bool) -> None:
    """Write `result` as a file of this `kind`, in the current version."""
    with atomic(path, overwrite) as draft:
        write_tree(_stored(result, kind.record), Header(kind.name, FORMAT_VERSION), draft)


def read[Result](cls: type[Result], kind: Format, path: FilePath) -> Result:
    """Read a file of this `kind`, of this version or an older one. The annotations of `cls` name its parts."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"{path} does not exist; check the name.")
    try:
        header = read_header(path)
        if header.format == kind.name and header.format_version <= FORMAT_VERSION:
            migrate(tree := read_tree(path), header)
            return _restored(tree, kind.record, cls)
    except PermissionError:
        raise
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        raise OSError(f"{path} is truncated, damaged or not HDF5; copy or save it again. ({error})") from error
    if header.format != kind.name:
        raise ValueError(f"{path} is not a {kind.name} file; pass one that such a result's save wrote.")
    raise ValueError(
        f"{path} has format version {header.format_version}, newer than this peb's {FORMAT_VERSION}; upgrade peb."
    )


def _stored(value: Any, form: Any) -> Any:
    match form:
        case dict():
            return Tree({name: _stored(getattr(value, entry.attribute), entry.form) for name, entry in form.items()})
        case Several(record):
            return Tree({str(number): _stored(each, record) for number, each in enumerate(value)})
    return value.to_dict("list") if form is pd.DataFrame else value


def _restored(stored: Any, form: Any, cls: Any) -> Any:
    match form:
        case dict():
            classes = get_type_hints(cls)
            known = {name: entry.absent for name, entry in form.items() if entry.absent is not ...} | stored
            return cls(**{a: _restored(known[name], inner, classes[a]) for name, (a, inner, _) in form.items()})
        case Several(record):
            return tuple(_restored(stored[str(number)], record, get_args(cls)[0]) for number in range(len(stored)))
    return stored if form is np.ndarray else form(stored)
