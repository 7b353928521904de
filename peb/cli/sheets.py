"""Tables as people type them and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

_DELIMITERS = ",;\t|"
# In one country this is a thousand, and in another it is one.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    """`rows` holds, by line number, the text of each cell under the name of its column."""

    path: Path
    delimiter: str
    columns: list[str]
    rows: dict[int, dict[str, str]]

    def number(self, line: int, column: str) -> float:
        """A cell as a number, with a decimal point or comma."""
        text = self.rows[line][column].replace("\N{MINUS SIGN}", "-")
        if not _NUMBER.fullmatch(text) or (self.delimiter != ";" and _AMBIGUOUS.fullmatch(text)):
            raise ValueError(f"Line {line} of {self.path} has {text!r} as {column}; write a plain number, such as 0.5.")
        return float(text.replace(",", "."))


def read_sheet(path: Path, key: str, synonyms: Mapping[str, str]) -> Sheet:
    """The rows below the first line that names the column `key`, without the empty ones.

    Names of columns are put in lower case with underscores, and then replaced as `synonyms` says.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text ({error.reason}); save it as 'CSV UTF-8'.") from error
    for delimiter in _DELIMITERS:
        lines = _lines(text, delimiter, path)
        for first, cells in lines.items():
            names = [synonyms.get(name, name) for name in (re.sub(r"[\s_-]+", "_", cell.lower()) for cell in cells)]
            if key in names and sum(map(bool, names)) > 1:
                # Some programs repeat the header on every page.
                below = {line: row for line, row in lines.items() if line > first and row != cells}
                return Sheet(path, delimiter, list(filter(None, names)), _named(below, names, path))
    raise ValueError(
        f"No line of {path} names the column {key!r} beside another; start it with a header, and part the columns by "
        "commas, semicolons or tabs."
    )


def _lines(text: str, delimiter: str, path: Path) -> dict[int, list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        lines = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise ValueError(f"Cannot read line {reader.line_num} of {path} ({error}); check its quotes.") from error
    return {line: cells for line, cells in lines if any(cells)}


def _named(lines: dict[int, list[str]], names: list[str], path: Path) -> dict[int, dict[str, str]]:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"{path} has two columns that mean {repeated[0]!r}; remove one.")
    for line, cells in lines.items():
        if any(cells[len(names) :]):
            raise ValueError(f"Line {line} of {path} has more cells than the header; put quotes around a list.")
    return {
        line: {name: cells[at] if at < len(cells) else "" for at, name in enumerate(names) if name}
        for line, cells in lines.items()
    }
