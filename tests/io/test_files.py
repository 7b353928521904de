import errno
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import peb
from peb.io.files import atomic

resource = pytest.importorskip("resource")


@contextmanager
def files_up_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("size", [0, 3000, 50_000])
@pytest.mark.parametrize("name", ["a.h5", "a.html", "a.csv", "a.npz", "a.parquet"])
def test_a_write_without_room_names_the_file_and_leaves_the_old_one(name, size, tmp_path):
    fit = peb.read_inversion(Path(__file__).parent / "stored" / "format-1" / "fit-peb.h5")
    table = pd.DataFrame(np.random.default_rng(0).random((9000, 2)), columns=["a:x", "a:y"]).rename(index=str)
    writers = {"a.h5": fit.save, "a.html": fit.report}
    write = writers.get(name, lambda *to, **how: peb.features.write(table.rename_axis("id"), *to, **how))
    (path := tmp_path / name).write_text("precious")
    with pytest.raises(OSError) as raised, files_up_to(size):
        write(path, overwrite=True)
    assert str(raised.value) == f"Cannot write {path} (File too large); make room there, or raise the limit."
    assert raised.value.errno == errno.EFBIG
    assert (path.read_text(), list(tmp_path.iterdir())) == ("precious", [path])


def test_the_command_says_so_in_one_line(invert, cap):
    words = invert.words(*cap[:2], "cap")
    with files_up_to(500_000):
        line = invert.refusal(words[0], words[2], "--priors", "iid", "--out", "u.h5")
    assert line.startswith("peb: error: Cannot write u.h5 (File too large)")


def test_a_failure_within_a_draft_names_the_final_file(tmp_path):
    with (
        pytest.raises(OSError, match=f"Cannot write {tmp_path / 'a'} "),
        files_up_to(1),
        atomic(tmp_path / "a", False) as outer,
        atomic(outer, False) as inner,
    ):
        inner.write_text("too long")
    assert not list(tmp_path.iterdir())


def test_a_missing_input_is_not_called_a_failed_write(tmp_path):
    with pytest.raises(FileNotFoundError, match="input"), atomic(tmp_path / "a", False) as draft:
        draft.write_text((tmp_path / "input").read_text())
