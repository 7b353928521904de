import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from peb import features

FORMATS = [".csv", ".tsv", ".parquet", ".npz"]
NAMES = st.sampled_from(["007", "1e3", "NA", "=1+1", "'=x", "'", "-3", "@a"]) | st.text(
    "01,;\t\n\r\"'=+-@ é", min_size=1
)


def row(subject, **values):
    return pd.DataFrame(
        {name.replace("__", ":").replace("_", "."): [value] for name, value in values.items()},
        pd.Index([subject], name="id"),
    )


@pytest.mark.parametrize("suffix", FORMATS)
@given(st.lists(st.tuples(NAMES, NAMES, st.floats()), min_size=1, max_size=4), NAMES, st.booleans())
def test_a_table_is_read_back_as_it_was_written(tmp_path_factory, suffix, rows, column, per_trial):
    table = pd.DataFrame(rows, columns=["id", "event", column]).assign(run=1, trial=range(len(rows)))
    table = table.set_index(["id", "run", "trial", "event"] if per_trial else "id")[[column]]
    path = tmp_path_factory.getbasetemp() / f"table{suffix}"
    features.write(table, path, overwrite=True)
    pd.testing.assert_frame_equal(features.read(path), table, check_exact=True)


def test_no_cell_of_text_starts_a_formula_and_numpy_needs_no_pickle(tmp_path):
    table = features.join([row("=cmd()", slope__a=-1.5), row("007", slope__a=np.nan)])
    features.write(table, tmp_path / "a.csv")
    features.write(table, tmp_path / "a.npz")
    cells = list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert cells == [["id", "slope:a"], ["'=cmd()", "-1.5"], ["007", ""]]
    with np.load(tmp_path / "a.npz", allow_pickle=False) as arrays:
        assert (arrays["id"].tolist(), arrays["columns"].tolist()) == (["=cmd()", "007"], ["slope:a"])


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_file_is_not_replaced_unasked_and_a_cut_one_is_refused(tmp_path, suffix):
    path, table = tmp_path / f"a{suffix}", row("a", slope__a=1.25, slope__b=2.5)
    features.write(table, path)
    with pytest.raises(FileExistsError, match="overwrite"):
        features.write(2 * table, path)
    pd.testing.assert_frame_equal(features.read(path), table)
    assert list(tmp_path.iterdir()) == [path]
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(ValueError, match="intact file"):
        features.read(path)


def test_joined_columns_are_matched_by_name_and_stay_in_their_blocks():
    table = features.join([row("a", power_x__p=1, slope__p=2), row("b", slope__p=3, power_x__q=4, power_x__p=5)])
    assert list(table.columns) == ["power.x:p", "power.x:q", "slope:p"]
    np.testing.assert_array_equal(table, [[1, np.nan, 2], [5, 4, 3]])
    with pytest.raises(ValueError, match="'a' is in more than one"):
        features.join([row("a", slope__p=1), row("a", slope__p=1)])
    with pytest.raises(ValueError, match="no source or label in common"):
        features.join([row("a", power_x__p=1), row("b", power_x__q=1)])


def test_covariances_keep_the_common_channels_and_the_people_who_have_none():
    entries = {"A|A": 1, "A|B": 2, "A|C": 3, "B|B": 4, "B|C": 5, "C|C": 6}
    full = row("a", **{f"covariance_x__{pair}": value for pair, value in entries.items()})
    fewer = 10 * full.loc[:, ~full.columns.str.contains("B")].rename({"a": "b"})
    matrices, bands, channels = features.covariances(features.join([full, fewer, row("c", slope__p=1)]))
    assert (bands, channels) == (["x"], ["A", "C"])
    np.testing.assert_array_equal(matrices[:, 0], [[[1, 3], [3, 6]], [[10, 30], [30, 60]], np.full((2, 2), np.nan)])
