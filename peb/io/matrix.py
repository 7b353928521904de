"""A 4 x 4 matrix from a text file, as a spreadsheet may have saved it."""

import re
from pathlib import Path

import numpy as np

from peb.io.files import FilePath


def read_matrix(name: FilePath) -> np.ndarray:
    """Commas part the numbers of a line, unless it has four without that: they are then decimal commas."""
    rows = []
    try:
        for line in Path(name).expanduser().read_text("utf-8-sig").splitlines():
            text = re.sub(r'[;|"]', " ", line.partition("#")[0].replace("\N{MINUS SIGN}", "-"))
            cells = [cell for word in text.split() if (cell := word.strip(","))]
            cells = [cell.replace(",", ".") for cell in cells] if len(cells) == 4 else text.replace(",", " ").split()
            rows += [list(map(float, cells))] if cells else []
        if list(map(len, rows)) != [4] * 4:
            raise ValueError(f"its lines hold {list(map(len, rows))[:9]} numbers")
    except ValueError as error:
        raise ValueError(f"Cannot read {name} ({error}); give four lines of four numbers, as UTF-8 text.") from error
    return np.array(rows)
