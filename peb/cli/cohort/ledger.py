"""Which files a run over a cohort wrote, and from what, so that it can be resumed."""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from glob import escape
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

from peb.io.files import atomic, writable
from peb.io.migrations import FORMAT_VERSION

# The files that hold the samples of a recording whose header is named instead: BrainVision's and EEGLAB's.
_COMPANIONS = (".eeg", ".vmrk", ".dat", ".fdt")


@dataclass(frozen=True)
class Ledger:
    """Keeps, in `folder`, a note for each file written, which is named after the file's content.

    A note's first line is the file's origin: a digest of its recipe, and of the state of the further files that the job
    turned out to depend on. The other lines name those. The note is written before the file appears, so a run may be
    killed at any moment.
    """

    folder: Path
    overwrite: bool

    @contextmanager
    def opened(self) -> Iterator[Path]:
        """Lock the folder against other runs, and give a place for drafts that is this run's alone."""
        (self.folder / "notes").mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self.folder / "lock", blocking=False))
            except Timeout as error:
                raise BlockingIOError(
                    f"Another run is using {self.folder}; wait for it to end, or give this one's output another name "
                    "(another ending is not enough)."
                ) from error
            self._clear()
            with tempfile.TemporaryDirectory(prefix=".peb-", dir=self.folder, ignore_cleanup_errors=True) as drafts:
                yield Path(drafts)

    def origin(self, path: Path, given: str) -> str | None:
        """A digest of all that `path` was made from; None unless it is intact and up to date for the `given` recipe."""
        noted, *further = self._lines(path) or [""]
        return noted if noted == recipe(given, *map(Path, map(json.loads, further))) else None

    def require_free(self, path: Path) -> None:
        """Refuse `path` if a file is there that the run did not write, or that has been changed since."""
        writable(path, self.overwrite or path.is_relative_to(self.folder) or bool(self._lines(path)))

    def adopt(self, draft: Path, path: Path, given: str, further: Sequence[Path]) -> str:
        """Move `draft` to `path`, as made from the `given` recipe and these `further` files. Gives its origin."""
        self.require_free(path)
        origin = recipe(given, *further)
        with atomic(self._note(draft), overwrite=True) as note:
            note.write_text("\n".join([origin, *(json.dumps(str(each)) for each in further)]))
        # The two may be on different file systems, between which a move is a copy.
        with atomic(path, overwrite=True) as beside:
            shutil.move(draft, beside)
        return origin

    def _clear(self) -> None:
        """Remove the drafts of runs that were killed, and the pickles that format 1 kept its members in."""
        for drafts in [self.folder / "drafts", *self.folder.glob(".peb-*/")]:
            shutil.rmtree(drafts, ignore_errors=True)
        for path in self.folder.glob("*-member.pickle"):
            path.unlink()

    def _note(self, path: Path) -> Path:
        with path.open("rb") as file:
            return self.folder / "notes" / _digest([path.name, hashlib.file_digest(file, "sha256").hexdigest()])

    def _lines(self, path: Path) -> list[str]:
        return note.read_text().splitlines() if path.is_file() and (note := self._note(path)).is_file() else []


def recipe(*ingredients: object) -> str:
    """A digest of plain values, of the state of any `Path` among them, and of the versions of peb and its files."""
    return _digest([version("peb-meeg"), FORMAT_VERSION, *ingredients])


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
