import h5py
import numpy as np
import pandas as pd
import pytest

import peb
from peb.io import storage


@pytest.fixture
def path(fit, tmp_path):
    fit.save(tmp_path / "a-peb.h5")
    return tmp_path / "a-peb.h5"


def test_a_saved_fit_comes_back_whole(fit, both, path):
    read = peb.read_inversion(path)
    for name in ("stc", "std", "vector", "dspm", "probability"):
        np.testing.assert_array_equal(getattr(read, name).data, getattr(fit, name).data)
    pd.testing.assert_frame_equal(read.sources, fit.sources)
    pd.testing.assert_frame_equal(read.hyperparameters, fit.hyperparameters)
    np.testing.assert_array_equal(read.apply(both[0]).data, fit.stc.data)
    assert (repr(read), read.versions, read.stc.subject) == (repr(fit), fit.versions, "fsaverage")
    assert peb.Comparison.from_fits({"saved": read, "live": fit}).probability["saved"] == 0.5


def test_any_condition_names_and_settings_survive_and_no_path_is_kept(eeg, forward, tmp_path):
    evokeds, label = [eeg[0].copy() for _ in range(12)], peb.forward.template_labels(2)[0]
    for number, evoked in enumerate(evokeds):
        evoked.comment = f"tön/{number} <b>"
    label.filename, options = str(tmp_path / "a.label"), {"rank": np.int64(50), "subjects_dir": tmp_path}
    fit = peb.invert(evokeds, forward, priors=["iid", label], baseline=(None, np.float32(0)), **options)
    fit.save(tmp_path / "a.h5")
    read = peb.read_inversion(tmp_path / "a.h5")
    assert list(read.stcs) == list(fit.stcs)
    assert read.probability is None
    assert read.sources.empty
    np.testing.assert_array_equal(read.apply(evokeds[3]).data, fit.stcs["tön/3 <b>"].data)
    assert str(tmp_path).encode() not in (tmp_path / "a.h5").read_bytes()


def test_a_file_is_replaced_only_on_request_and_only_whole(fit, path, monkeypatch):
    path.write_text("precious")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        fit.save(path)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "write_tree", lambda _, __, draft: draft.write_text("half") / 0)
        with pytest.raises(ZeroDivisionError):
            fit.save(path, overwrite=True)
    assert (path.read_text(), list(path.parent.iterdir())) == ("precious", [path])
    fit.save(path, overwrite=True)
    assert peb.read_inversion(path).free_energy == fit.free_energy


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_file_is_refused(path, damage):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content[: len(content) // 2] if damage == "cut" else content)
    with pytest.raises(OSError, match="truncated, damaged"):
        peb.read_inversion(path)


@pytest.mark.parametrize(
    ("name", "value", "message"), [("format_version", 99, "upgrade peb"), ("format", "", "not a peb")]
)
def test_a_newer_or_foreign_file_is_refused(path, name, value, message):
    with h5py.File(path, "r+") as file:
        file.attrs[name] = value
    with pytest.raises(ValueError, match=message):
        peb.read_inversion(path)
