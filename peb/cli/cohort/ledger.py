"""Which files a run over a cohort wrote, and from what, so that it can be resumed."""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from glob import escape
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from peb.io.files import atomic, writable

# The files that hold the samples of a recording whose header is named instead: BrainVision's and EEGLAB's.
_COMPANIONS = (".eeg", ".vmrk", ".dat", ".fdt")


@dataclass(frozen=True)
class Ledger:
    """Keeps, in `folder`, a note for each file written: named after the file's content, and holding its `recipe`.

    The note is written before the file appears, so a run may be killed at any moment, and a job may run twice.
    """

    folder: Path
    overwrite: bool

    def holds(self, path: Path, recipe: str) -> bool:
        """Whether `path` is intact, and was made from `recipe`."""
        return self._recipe(path) == recipe

    def require_free(self, path: Path) -> None:
        """Refuse `path` if a file is there that the run did not write, or that has been changed since."""
        writable(path, self.overwrite or path.is_relative_to(self.folder) or self._recipe(path) is not None)

    @contextmanager
    def writing(self, path: Path, recipe: str) -> Iterator[Path]:
        """A draft to write to, which becomes `path` if the block ends without an error."""
        (home := self.folder / "drafts").mkdir(exist_ok=True)
        # Renaming is whole or nothing only within one file system.
        home = home if home.stat().st_dev == path.parent.stat().st_dev else path.parent
        with tempfile.TemporaryDirectory(dir=home, prefix=".peb-", ignore_cleanup_errors=True) as drafts:
            yield (draft := Path(drafts, path.name))
            self.require_free(path)
            with atomic(self._note(draft), overwrite=True) as note:
                note.write_text(recipe)
            draft.replace(path)

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Make the folder, and afterwards clear away the drafts that killed jobs left in it."""
        (self.folder / "notes").mkdir(parents=True, exist_ok=True)
        yield
        shutil.rmtree(self.folder / "drafts", ignore_errors=True)

    def _note(self, path: Path) -> Path:
        with path.open("rb") as file:
            return self.folder / "notes" / _digest([path.name, hashlib.file_digest(file, "sha256").hexdigest()])

    def _recipe(self, path: Path) -> str | None:
        return note.read_text() if path.is_file() and (note := self._note(path)).is_file() else None


def recipe(*ingredients: object) -> str:
    """A digest of plain values, of the state of any `Path` among them, and of peb's version."""
    return _digest([version("peb-meeg"), *ingredients])


def file_stem(subject: str) -> str:
    """An id as part of a file's name, which can lead to no other folder."""
    return quote(subject, safe="")


def _digest(values: list[object]) -> str:
    return hashlib.sha256(json.dumps(values, default=_plain).encode()).hexdigest()


def _plain(value: object) -> object:
    if not isinstance(value, Path):
        return repr(value)
    # The later parts of a long FIF file are name-1.fif in MNE's way, and split-02 in that of BIDS.
    splits = escape(value.stem) + "-[0-9]*.fif", re.sub(r"split-\d+", "split-*", escape(value.name))
    parts = {path for pattern in splits for path in value.parent.glob(pattern)}
    parts |= {*value.rglob("*"), *(value.parent / (value.stem + suffix) for suffix in _COMPANIONS)}
    states = [(path, path.stat()) for path in sorted(parts) if path.is_file()]
    return [(str(path.resolve()), state.st_size, state.st_mtime_ns) for path, state in states]
