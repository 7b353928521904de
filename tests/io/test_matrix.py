import numpy as np
import pytest

from peb.io.matrix import read_matrix


@pytest.mark.parametrize(("between", "mark"), [(" ", "."), (",", "."), (", ", "."), (";", ","), ("\t", ",")])
def test_a_matrix_saved_by_a_spreadsheet_reads_as_the_clean_one(tmp_path, between, mark):
    matrix, path = np.random.default_rng(0).normal(0, 9, (4, 4)).round(3), tmp_path / "matrix.txt"
    lines = [between.join(str(number).replace(".", mark) for number in row) for row in matrix]
    path.write_text("\r\n".join([*lines, between * 3]), "utf-8-sig")
    np.testing.assert_array_equal(read_matrix(path), matrix)
    path.write_text("\n".join(lines[:3]))
    with pytest.raises(ValueError, match="four lines of four numbers"):
        read_matrix(path)
