"""Results in HDF5. A dataclass is a group with a member for each field, so renaming a field changes the format."""

import json
from dataclasses import Field, fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

from peb.io.files import FilePath, atomic

FORMAT_VERSION = 1
# The metadata of a field that keeps its default when read.
NOT_STORED = {"stored": False}


def write(result: object, path: FilePath, overwrite: bool) -> None:
    """Write a dataclass of arrays, tables, plain values and more such dataclasses."""
    import h5py

    # From this version of HDF5 on, the file's own structure has checksums.
    with atomic(path, overwrite) as draft, h5py.File(draft, "w", libver=("v110", "v110")) as file:
        file.attrs["format"], file.attrs["format_version"] = _format(type(result)), FORMAT_VERSION
        _write_fields(file, result)


def read[Result](kind: type[Result], path: FilePath) -> Result:
    """Read back a dataclass of this `kind`."""
    import h5py

    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"{path} does not exist; check the name.")
    try:
        with h5py.File(path) as file:
            name, version = file.attrs.get("format"), file.attrs.get("format_version", 0)
            if name == _format(kind) and version <= FORMAT_VERSION:
                return _read_fields(file, kind)
    except PermissionError:
        raise
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        raise OSError(f"{path} is truncated, damaged or not HDF5; copy or save it again. ({error})") from error
    if name != _format(kind):
        raise ValueError(f"{path} is not a {_format(kind)} file; pass one that such a result's save wrote.")
    raise ValueError(f"{path} has format version {version}, newer than this peb's {FORMAT_VERSION}; upgrade peb.")


def to_json(value: object) -> str:
    """A plain value as a file holds it. NumPy's numbers become Python's."""
    return json.dumps(value, default=lambda number: number.item())


def _format(kind: type) -> str:
    return f"peb {kind.__name__.lower()}"


def _stored(record: Any) -> list[Field]:
    return [field for field in fields(record) if field.metadata != NOT_STORED]


def _write_fields(group: Any, record: Any) -> None:
    for field in _stored(record):
        value = getattr(record, field.name)
        if is_dataclass(value):
            _write_fields(group.create_group(field.name), value)
        elif isinstance(value, tuple) and all(map(is_dataclass, value)):
            entries = group.create_group(field.name)
            for number, entry in enumerate(value):
                _write_fields(entries.create_group(str(number)), entry)
        elif isinstance(value, np.ndarray):
            group.create_dataset(field.name, data=value, fletcher32=value.size > 0)
        else:
            plain = value.to_dict("list") if isinstance(value, pd.DataFrame) else value
            group.attrs[field.name] = np.bytes_(to_json(plain))


def _read_fields(group: Any, kind: Any) -> Any:
    hints = get_type_hints(kind)
    return kind(**{field.name: _read_value(group, field.name, hints[field.name]) for field in _stored(kind)})


def _read_value(group: Any, name: str, hint: Any) -> Any:
    if is_dataclass(hint):
        return _read_fields(group[name], hint)
    if get_origin(hint) is tuple and is_dataclass(entry := get_args(hint)[0]):
        return tuple(_read_fields(group[f"{name}/{number}"], entry) for number in range(len(group[name])))
    if hint is np.ndarray:
        return group[name][()]
    return (get_origin(hint) or hint)(json.loads(group.attrs[name]))
