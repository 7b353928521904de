"""The subjects of a cohort and their files, from a table."""

import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from peb.io.files import FilePath
from peb.io.lines import MISSING
from peb.io.progress import progress
from peb.io.sheets import Sheet, read_sheet

_LIMITS = ("tmin", "tmax", "fmin", "fmax")
_COLUMNS = ("id", "data", "forward", "cov", "bads", *_LIMITS)
_SYNONYMS = {
    **dict.fromkeys(("evoked", "epochs", "raw"), "data"),
    **dict.fromkeys(("noise_cov", "covariance"), "cov"),
    "fwd": "forward",
    "bad_channels": "bads",
}


@dataclass(frozen=True)
class Subject:
    """One subject's files, as absolute paths.

    Attributes
    ----------
    data, forwards, covariances : tuple of Path
        A recording for each run; no forward model, one, or one for each run; any covariances, which are pooled.
    bads : tuple of str
        Further channels to leave out.
    options : dict
        This subject's own `tmin`, `tmax`, `fmin` and `fmax`.
    problem : str
        Why the files could not be chosen, which fails this subject alone.
    """

    id: str
    data: tuple[Path, ...]
    forwards: tuple[Path, ...] = ()
    covariances: tuple[Path, ...] = ()
    bads: tuple[str, ...] = ()
    options: dict[str, float] = field(default_factory=dict)
    problem: str = ""

    @property
    def files(self) -> tuple[Path, ...]:
        return (*self.data, *self.forwards, *self.covariances)


def read_people(path: FilePath) -> list[Subject]:
    """The subjects in a CSV or TSV table, in its order. Several rows of one id are runs."""
    path = Path(path).expanduser().absolute()
    sheet = read_sheet(path, _SYNONYMS)
    _check_columns(sheet)
    lines: dict[str, list[int]] = {}
    recordings: dict[Path, int] = {}
    for line, row in sheet.rows.items():
        if not row["id"] or not _filled(sheet, [line], "data"):
            lacking = f"no data for {row['id']!r}" if row["id"] else "no id"
            raise ValueError(f"Line {line} of {path} has {lacking}; fill it in, or remove the line.")
        if (first := recordings.setdefault(_files(sheet, [line], "data")[0], line)) != line:
            raise ValueError(f"Lines {first} and {line} of {path} both name {row['data']}; remove or correct one.")
        lines.setdefault(row["id"], []).append(line)
    if not lines:
        raise ValueError(f"{path} lists nobody; add a row for each subject below the header.")
    return [_subject(sheet, name, own) for name, own in lines.items()]


def _check_columns(sheet: Sheet) -> None:
    unknown = [name for name in sheet.columns if name not in _COLUMNS]
    for name in unknown:
        # A misspelt forward model or covariance would silently become the default.
        misspelt = get_close_matches(name, [each for each in _COLUMNS if each not in sheet.columns], cutoff=0.8)
        if misspelt or any(row[name].endswith((".fif", ".fif.gz")) for row in sheet.rows.values()):
            raise ValueError(f"{sheet.path} has the unknown column {name!r}; name it one of {', '.join(_COLUMNS)}.")
    if "data" not in sheet.columns:
        raise ValueError(f"{sheet.path} has the columns {sheet.columns}; name that of the recordings 'data'.")
    if unknown:
        progress.warning(f"peb: ignoring the unknown column(s) {', '.join(unknown)} of {sheet.path}")


def _subject(sheet: Sheet, name: str, lines: list[int]) -> Subject:
    forwards, place = _files(sheet, lines, "forward"), f"{name!r} (lines {', '.join(map(str, lines))} of {sheet.path})"
    if 0 < len(forwards) < len(lines):
        raise ValueError(f"Only some runs of {place} have a forward model; give one in every row, or in none.")
    options: dict[str, float] = {}
    for column in _LIMITS:
        if len(values := {sheet.number(line, column) for line in _filled(sheet, lines, column)}) > 1:
            raise ValueError(f"The runs of {place} differ in {column}; give them one value.")
        if values:
            options[column] = values.pop()
    listed = (bad for line in _filled(sheet, lines, "bads") for bad in re.split("[,;|\n]", sheet.rows[line]["bads"]))
    bads, covariances = (
        sorted({bad.replace("\N{NO-BREAK SPACE}", " ").strip() for bad in listed} - {""}),
        dict.fromkeys(_files(sheet, lines, "cov")),
    )
    return Subject(name, _files(sheet, lines, "data"), forwards, tuple(covariances), tuple(bads), options)


def _filled(sheet: Sheet, lines: list[int], column: str) -> list[int]:
    return [line for line in lines if sheet.rows[line].get(column, "").lower() not in MISSING]


def _files(sheet: Sheet, lines: list[int], column: str) -> tuple[Path, ...]:
    names = (sheet.rows[line][column].replace("\\", "/") for line in _filled(sheet, lines, column))
    # Links are left as they are: a dataset under git-annex keeps its files under names that say nothing of their kind.
    return tuple(sheet.path.parent / Path(name).expanduser() for name in names)
