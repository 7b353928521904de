"""A plain tree of arrays and JSON values, to and from an HDF5 file."""

import io
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Tree(dict[str, Any]):
    """An HDF5 group. It holds arrays, further trees, and values that JSON can hold, ordinary dicts among them."""


class Header(NamedTuple):
    """The two attributes that say what a file is. They are plain, so that any version can read them."""

    format: str
    format_version: int


def write_tree(tree: Tree, header: Header, path: Path) -> None:
    """Write a new file. That takes as much memory again as the file's size."""
    import h5py

    # HDF5 cannot close a file after a failed write, and may crash on it. So it never meets the disk.
    image = io.BytesIO()
    # From this version of HDF5 on, the file's own structure has checksums.
    with h5py.File(image, "w", libver=("v110", "v110")) as file:
        file.attrs.update(header._asdict())
        _write_group(file, tree)
    path.write_bytes(image.getvalue())


def read_header(path: Path) -> Header:
    """Empty and 0 for another program's file."""
    import h5py

    with h5py.File(path) as file:
        name, version = (file.attrs.get(key) for key in Header._fields)
        return Header(str(name or ""), int(version or 0))


def read_tree(path: Path) -> Tree:
    """All but the header."""
    import h5py

    def read_group(group: h5py.Group) -> Tree:
        tree = Tree({name: json.loads(text) for name, text in group.attrs.items() if name not in Header._fields})
        for name in group:
            tree[name] = read_group(item) if isinstance(item := group[name], h5py.Group) else item[()]
        return tree

    with h5py.File(path) as file:
        return read_group(file)


def to_json(value: object) -> str:
    """A plain value as a file holds it. NumPy's numbers become Python's."""
    return json.dumps(value, default=lambda number: number.item())


def _write_group(group: Any, tree: Tree) -> None:
    for name, value in tree.items():
        if isinstance(value, Tree):
            _write_group(group.create_group(name), value)
        elif isinstance(value, np.ndarray):
            group.create_dataset(name, data=value, fletcher32=value.size > 0)
        else:
            group.attrs[name] = np.bytes_(to_json(value))
