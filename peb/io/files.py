"""Write a file whole or not at all, and never over another unasked."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

type FilePath = str | PathLike[str]


def writable(path: FilePath, overwrite: bool) -> Path:
    """`path`, refused if its folder is missing or it exists and may not be replaced."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder; name a file.")
    if target.exists() and not overwrite:
        raise FileExistsError(f"{target} exists; choose another name, or pass overwrite=True (--overwrite).")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {target.parent} does not exist; create it first.")
    return target


@contextmanager
def atomic(path: FilePath, overwrite: bool) -> Iterator[Path]:
    """A draft to write to, which becomes `path` if the block ends without an error."""
    target = writable(path, overwrite)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".peb-") as folder:
        draft = Path(folder) / target.name
        yield draft
        draft.replace(writable(target, overwrite))
