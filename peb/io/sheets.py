"""A small table of text, with a row for each subject."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from peb.io.lines import open_lines, read_number


@dataclass(frozen=True)
class Sheet:
    """`rows` holds, by line number, the text of each cell under the name of its column."""

    path: Path
    delimiter: str
    columns: list[str]
    rows: dict[int, dict[str, str]]

    def number(self, line: int, column: str) -> float:
        """A cell as a number, with a decimal point or comma."""
        return read_number(self.rows[line][column], self.delimiter, self.path, line, column)


def read_sheet(path: Path, synonyms: Mapping[str, str]) -> Sheet:
    """Names of columns are put in lower case with underscores, and then replaced as `synonyms` says."""
    with open_lines(path, synonyms) as table:
        if repeated := [name for name, count in Counter(table.names).items() if name and count > 1]:
            raise ValueError(f"{path} has two columns that mean {repeated[0]!r}; remove one.")
        rows = {
            line: {name: cell.strip() for name, cell in zip_longest(table.names, cells, fillvalue="") if name}
            for line, cells in table.below
        }
    return Sheet(path, table.delimiter, list(filter(None, table.names)), rows)
