from pathlib import Path

import h5py
import mne
import numpy as np
import pandas as pd
import pytest

import peb
from peb.io.migrations import FORMAT_VERSION
from tests.io.stored.make import simulated, values

STORED = Path(__file__).parent / "stored"
READERS = {"fit-peb.h5": peb.read_inversion, "group-peb.h5": peb.read_group, "group-priors.h5": peb.read_group_priors}


def assert_reproduces(found, path):
    with np.load(path) as expected:
        assert set(found) == set(expected)
        for name, value in expected.items():
            np.testing.assert_allclose(found[name], value, rtol=1e-5, atol=1e-6 * np.abs(value).max(), err_msg=name)


def layout(path):
    with h5py.File(path) as file:
        names = ["/"]
        file.visit(names.append)
        return {name: sorted(file[name].attrs) for name in names}


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_the_files_of_every_version_give_what_they_gave(version, tmp_path):
    folder = STORED / f"format-{version}"
    for name, read in READERS.items():
        with h5py.File(folder / name) as file:
            assert file.attrs["format_version"] == version
        read(folder / name).save(tmp_path / name)
    for home in (folder, tmp_path):
        fit, group, priors = (read(home / name) for name, read in READERS.items())
        assert_reproduces(values(fit, group, priors), folder / "expected.npz")
        assert repr(priors) == "<GroupPriors | msp of 2 subjects>"
    evokeds, forward, cov = simulated()
    assert peb.invert(evokeds["a"], forward, cov, priors=priors).sources["source"][0] == fit.sources["source"][0]


@pytest.mark.parametrize("name", READERS)
def test_what_is_saved_has_the_names_of_the_current_version(name, tmp_path):
    READERS[name](STORED / "format-1" / name).save(tmp_path / name)
    remedy = "Add a version; or, if this one is not released, run tests/io/stored/make.py."
    assert layout(tmp_path / name) == layout(STORED / f"format-{FORMAT_VERSION}" / name), remedy


def test_the_files_of_the_first_release_open_whole(data, tmp_path):
    folder = data / "stored-1"
    fit, rest = (peb.read_inversion(folder / f"{name}-peb.h5") for name in ("sparse", "rest"))
    group, left = peb.read_group(folder / "group-peb.h5"), mne.read_evokeds(folder / "left-ave.fif")[0]
    table = peb.features.read(folder / "features.npz")
    found = {
        **{f"sparse_{name}": getattr(fit["left"], name).data for name in ("stc", "std", "dspm", "probability")},
        "sparse_applied": fit.apply(left).data,
        "sparse_free_energy": fit.free_energy,
        "sparse_sources": fit.sources[["source", "probability", "radius_95_mm", "peak_nam"]].to_numpy(),
        "rest_ongoing": rest.ongoing,
        "rest_free_energy": rest.free_energy,
        "group_probability": group.probability.data,
        "group_p1_stc": group["p1"].stc.data,
        "group_free_energy": group.free_energy,
        "features": table.to_numpy(),
    }
    assert_reproduces(found, folder / "expected.npz")
    pd.testing.assert_frame_equal(peb.features.read(folder / "features.csv"), table)
    for number, result in enumerate((fit, rest, group)):
        result.report(tmp_path / f"{number}.html")


def test_the_group_priors_of_the_first_release_still_apply(data):
    left = mne.read_evokeds(data / "stored-1" / "left-ave.fif")[0]
    forward = peb.forward.template_forward(left.info, spacing="ico3")
    priors = peb.read_group_priors(data / "stored-1" / "group-priors.h5")
    under, alone = (peb.invert(left, forward, priors=each) for each in (priors, "msp"))
    assert under.free_energy > alone.free_energy
    assert priors.activity[under.sources["source"][0]] > 0.5
