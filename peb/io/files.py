"""Write a file whole or not at all, and never over another unasked."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

type FilePath = str | os.PathLike[str]

# A full disk, a full quota and a limit on the size of files. The system names no file with these.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class WriteError(OSError):
    """The system did not let `filename` be written."""

    def __str__(self) -> str:
        remedy = "make room there, or raise the limit" if self.errno in _NO_ROOM else "name a file in another folder"
        return f"Cannot write {self.filename} ({self.strerror}); {remedy}."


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
    """A draft to make a file or a folder of, which becomes `path` if the block ends without an error."""
    target = writable(path, overwrite)
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".peb-", ignore_cleanup_errors=True) as folder:
            draft = Path(folder, target.name)
            yield draft
            draft.replace(writable(target, overwrite))
    except OSError as error:
        # The block may also read, and what goes wrong with other files keeps its own words.
        names = [os.path.realpath(str(name)) for name in (error.filename, error.filename2)]
        ours = any(name.startswith(str(target.parent.resolve() / ".peb-")) for name in names)
        if error.errno and (ours or (error.filename is None and error.errno in _NO_ROOM)):
            raise WriteError(error.errno, os.strerror(error.errno), str(target)) from error
        raise
