"""The lines and numbers of a table, as subjects type it and spreadsheets save it."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

ID_SYNONYMS = dict.fromkeys(("participant_id", "participant", "subject_id", "subject"), "id")
# How BIDS, R and spreadsheets write a missing value, in lower case.
MISSING = ("", "n/a", "na", "nan", "#n/a", "null", "none", "-")
_DELIMITERS = ",;\t|"
# The header is sought among this many lines, as a title may stand above it.
_HEAD = 50
# In one country this is a thousand, and in another it is one.
_AMBIGUOUS = re.compile(r"[+\-\N{MINUS SIGN}]?[1-9]\d{0,2},\d{3}")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Lines:
    """The `header` as it is typed, its standard `names`, and the number and cells of each line `below` it."""

    delimiter: str
    header: list[str]
    names: list[str]
    below: Iterator[tuple[int, list[str]]]


@contextmanager
def open_lines(path: Path, synonyms: Mapping[str, str]) -> Iterator[Lines]:
    """The table under the first line that names an id column, without empty lines. It is read as it is used."""
    if not path.is_file():
        raise FileNotFoundError(f"{path} does not exist; check the name.")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            head = list(islice(file, _HEAD))
            delimiter, first, header, names = _header(head, {**ID_SYNONYMS, **synonyms}, path)
            lines = _cells(chain(head, file), delimiter, path)
            # Some programs repeat the header on every page.
            below = ((line, cells) for line, cells in lines if line > first and cells != header)
            yield Lines(delimiter, header, names, _within(below, len(header), path))
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text ({error.reason}); save it as 'CSV UTF-8'.") from error


def standard_name(text: str) -> str:
    """In lower case, with underscores between its words."""
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


def as_number(text: str) -> float | None:
    """With a decimal point or comma; None if it is no number."""
    plain = text.strip().replace("\N{MINUS SIGN}", "-")
    return float(plain.replace(",", ".")) if _NUMBER.fullmatch(plain) else None


def read_number(text: str, delimiter: str, path: Path, line: int, column: str) -> float:
    """A cell as a number, refused if it is none, or if its comma might part the thousands."""
    number = as_number(text)
    if number is None or (delimiter != ";" and _AMBIGUOUS.fullmatch(text.strip())):
        raise ValueError(f"Line {line} of {path} has {text!r} as {column}; write a plain number, such as 0.5.")
    return number


def _header(head: list[str], synonyms: Mapping[str, str], path: Path) -> tuple[str, int, list[str], list[str]]:
    for delimiter in _DELIMITERS:
        # Under the wrong delimiter, a long line is one cell that is too large to read.
        with suppress(ValueError):
            for line, cells in _cells(head, delimiter, path):
                names = [synonyms.get(name, name) for name in map(standard_name, cells)]
                if "id" in names and sum(map(bool, cells)) > 1:
                    return delimiter, line, cells, names
    raise ValueError(
        f"No line of {path} names the column 'id' beside another; start it with a header, and part the columns by "
        "commas, semicolons or tabs."
    )


def _cells(text: Iterable[str], delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    try:
        yield from ((reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))
    except csv.Error as error:
        raise ValueError(f"Cannot read line {reader.line_num} of {path} ({error}); check its quotes.") from error


def _within(lines: Iterator[tuple[int, list[str]]], width: int, path: Path) -> Iterator[tuple[int, list[str]]]:
    for line, cells in lines:
        if any(map(str.strip, cells[width:])):
            raise ValueError(f"Line {line} of {path} has more cells than the header; quote any that holds a delimiter.")
        yield line, cells
