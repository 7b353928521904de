"""The subjects of a cohort and their files, from the derivatives of MNE-BIDS-Pipeline."""

import re
from collections.abc import Sequence
from copy import replace
from pathlib import Path
from typing import NamedTuple

from peb.cli.cohort.subjects import Subject
from peb.io.files import FilePath

# The recordings by their suffix, in order of preference, with the processing that marks the pipeline's final one.
_RECORDINGS = {"epo": ("clean",), "ave": (None,), "raw": ("clean", "filt")}
_NOT_SUBJECTS = ("sub-average", "sub-emptyroom")


class _File(NamedTuple):
    path: Path
    suffix: str
    entities: dict[str, str]


def find_people(
    root: FilePath, *, task: str | None = None, session: str | None = None, use: str | None = None
) -> list[Subject]:
    """The subjects below the pipeline's `deriv_root`. With several sessions, each is a subject: ``sub-01_ses-2``.

    `use` is "epo", "ave" or "raw": by default the first of these that the pipeline wrote for the `task`.
    """
    if use not in (None, *_RECORDINGS):
        raise ValueError(f"use is {use!r}; choose from {', '.join(_RECORDINGS)}.")
    root = Path(root).expanduser().absolute()
    folders = {folder.relative_to(root).parts: _files(folder) for folder in _folders(root, session)}
    every = [file for files in folders.values() for file in files]
    use = use or next((suffix for suffix in _RECORDINGS if _recordings(every, suffix, task)), "epo")
    tasks = sorted({file.entities.get("task", "") for file in _recordings(every, use, task)})
    if not tasks:
        asked = "".join(f" of {name} {value!r}" for name, value in (("task", task), ("session", session)) if value)
        raise ValueError(
            f"{root} holds no cleaned recording{asked} like sub-01/meg/sub-01_task-a_proc-clean_epo.fif; pass the "
            "deriv_root of MNE-BIDS-Pipeline, or a table of subjects."
        )
    if len(tasks) > 1:
        raise ValueError(f"{root} holds the tasks {', '.join(tasks)}; choose one with --task.")
    parts = 2 if len({names[1:] for names in folders}) > 1 else 1
    # One step of processing for all: someone whom the pipeline did not finish must not pass for cleaned.
    final = {file.path for file in _recordings(every, use, tasks[0])}
    subjects = [_subject("_".join(names[:parts]), files, final, use, tasks[0]) for names, files in folders.items()]
    for kind, name in (("forwards", "forward model"), ("covariances", "covariance")):
        if any(getattr(subject, kind) for subject in subjects):
            problem = f"The pipeline wrote a {name} for others, but not here; run its later steps for this subject."
            subjects = [
                each if getattr(each, kind) or each.problem else replace(each, problem=problem) for each in subjects
            ]
    return subjects


def _folders(root: Path, session: str | None) -> list[Path]:
    subjects = sorted(path for path in root.glob("sub-*/") if path.name not in _NOT_SUBJECTS)
    folders = [folder for subject in subjects for folder in sorted(subject.glob("ses-*/")) or [subject]]
    return [folder for folder in folders if session is None or folder.name == f"ses-{session.removeprefix('ses-')}"]


def _files(folder: Path) -> list[_File]:
    paths = sorted(path for kind in ("meg", "eeg") for path in folder.glob(f"{kind}/sub-*.fif"))
    files = [_File(each, each.stem.split("_")[-1], dict(re.findall(r"([a-z]+)-([^_]+)_", each.name))) for each in paths]
    # MNE finds the later parts of a split file from the first.
    return [file for file in files if file.entities.get("split", "1").lstrip("0") == "1"]


def _recordings(files: Sequence[_File], suffix: str, task: str | None) -> list[_File]:
    files = [file for file in files if file.suffix == suffix]
    files = [f for f in files if (f.entities.get("task") == task if task else f.entities.get("task") != "noise")]
    return next(filter(None, ([f for f in files if f.entities.get("proc") == p] for p in _RECORDINGS[suffix])), [])


def _subject(name: str, files: list[_File], final: set[Path], use: str, task: str) -> Subject:
    recordings = [file for file in files if file.path in final]
    if not recordings:
        return Subject(name, (), problem=f"There is no cleaned *_{use}.fif of task {task!r}; run the pipeline for it.")
    # The pipeline makes one forward model, for its main task, and aligns the resting run to that head position.
    others = {file.entities.get("task") for file in files} - {task, None} if task == "rest" else ()
    forwards = _first(files, "fwd", [[task], [None], list(others)])
    # A covariance of the resting run would whiten away that run's own signal.
    covariances = _first(
        files, "cov", [[task] if task != "rest" else [], [None], ["noise"], ["rest"] * (task != "rest")]
    )
    runs = [file.entities.get("run") for file in recordings]
    data = tuple(file.path for file in recordings)
    for rivals in (forwards, covariances, data if len(set(runs)) < len(runs) else ()):
        if len(rivals) > 1:
            names = " and ".join(path.name for path in rivals)
            return Subject(name, data, problem=f"Cannot choose between {names}; move one away, or write a table.")
    return Subject(name, data, forwards, covariances)


def _first(files: list[_File], suffix: str, preferences: list[list[str | None]]) -> tuple[Path, ...]:
    """The files with this suffix, of the first group of tasks that has any."""
    groups = (
        [f.path for f in files if f.suffix == suffix and f.entities.get("task") in tasks] for tasks in preferences
    )
    return tuple(next(filter(None, groups), []))
