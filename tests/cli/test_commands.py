import json
import subprocess
import sys

import mne
import nibabel as nib
import numpy as np
import pytest

import peb
from peb.cli import main
from tests.scenes import PLACES, respond


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def files(both, forward, tmp_path_factory):
    folder, other = tmp_path_factory.mktemp("inputs"), both[0].copy()
    other.comment = "other"
    mne.write_evokeds(folder / "a-ave.fif", [both[0], other])
    mne.write_forward_solution(folder / "a-fwd.fif", forward)
    both[1].save(folder / "a-cov.fif")
    return [str(folder / "a-ave.fif"), "--forward", str(folder / "a-fwd.fif"), "--cov", str(folder / "a-cov.fif")]


def test_invert_saves_what_python_computes(files, fit, capsys, tmp_path):
    assert main(["invert", *files, "--condition", "simulated", "--report", "a.html"]) == 0
    np.testing.assert_allclose(peb.read_inversion("a-peb.h5").stc.data, fit.stc.data, atol=2e-3 * fit.stc.data.max())
    assert "radius_95_mm" in capsys.readouterr().out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-peb.h5", "a.html"]
    assert main(["invert", *files]) == 1
    assert "--overwrite" in capsys.readouterr().err


def test_compare_prints_only_json_on_request(files, capsys):
    assert main(["compare", *files, "--models", "iid+coh", "msp", "--channels", "eeg", "--json", "-v"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["best"] == "msp"
    assert [peak["condition"] for peak in result["peaks"]] == ["simulated", "other"]


def test_compare_estimates_the_head_and_scores_held_out_sensors(files, capsys):
    options = ["--models", "iid", "--channels", "eeg", "--held-out", "--fit-head", "skull", "--report", "a.html"]
    assert main(["compare", *files, *options, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert 0 < result["models"][0]["held_out_error"] < 1
    assert result["head"][0]["parameter"] == "log_skull"


def test_compare_shows_what_each_further_component_adds(files, both, forward, capsys):
    nib.save(nib.Nifti1Image(np.full((4, 4, 4), 6.0), nib.affines.from_matvec(3 * np.eye(3), PLACES[0] - 5)), "t.nii")
    both[1].save("room-cov.fif")
    extras = ["--fmri", "t.nii", "--fmri-threshold", "5", "--empty-room", "room-cov.fif", "--channels", "grad"]
    assert main(["compare", *files, *extras, "--condition", "other", "--json"]) == 0
    energies = {row["model"]: row["free_energy"] for row in json.loads(capsys.readouterr().out)["models"]}
    sums = ("", "+fmri", "+empty-room", "+fmri+empty-room")
    assert set(energies) == {base + more for base in ("msp", "iid") for more in sums}
    assert energies["iid+fmri"] > energies["iid"] + 3
    assert main(["invert", *files, *extras, "--priors", "iid", "--white-noise", "--json"]) == 0
    names = {row["component"] for row in json.loads(capsys.readouterr().out)["components"]}
    assert {"fmri 1", "empty room", "white grad"} < names


def test_several_files_are_runs(files):
    assert main(["invert", files[0], *files, *files[1:3], "--channels", "eeg", "--priors", "iid"]) == 0
    assert [(each.name, each.nave) for each in peb.read_inversion("a-peb.h5").conditions] == [
        ("simulated", 400),
        ("other", 400),
    ]


def test_epochs_give_their_covariance_and_raw_data_their_power(files, eeg, forward, capsys, tmp_path):
    trials = [respond(forward, eeg[0].info, nave=1, seed=seed)[0].data for seed in range(12)]
    mne.EpochsArray(trials, eeg[0].info, tmin=eeg[0].tmin).save("b-epo.fif")
    options = ["--cov-method", "shrunk", "pca", "--whitening", "w.png", "--json"]
    assert main(["invert", "b-epo.fif", *files[1:3], *options]) == 0
    assert {row["method"] for row in json.loads(capsys.readouterr().out)["covariances"]} == {"shrunk", "pca"}
    assert (tmp_path / "w.png").read_bytes().startswith(b"\x89PNG")
    mne.io.RawArray(np.hstack(trials), eeg[0].info).save("c_raw.fif")
    assert main(["invert", "c_raw.fif", *files[1:3], "--fmin", "8", "--fmax", "13", "--report", "c.html"]) == 0
    assert peb.read_inversion("c-peb.h5").settings["activity"] == "total"


def test_epochs_without_a_forward_model_get_the_template(eeg):
    mne.EpochsArray(eeg[0].data[None], eeg[0].info, tmin=eeg[0].tmin).save("b-epo.fif")
    assert main(["invert", "b-epo.fif", "--priors", "iid"]) == 0
    assert peb.read_inversion("b-peb.h5").stc.subject == "fsaverage"


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--tmax", "250"], "milliseconds"),
        (["--priors", "loreta"], "Unknown prior"),
        (["--condition", "none"], "choose from ['simulated', 'other']"),
        (["--bads", "Zz"], "no channel 'Zz'"),
        (["--cov", "missing-cov.fif"], "does not exist"),
        (["--cov", __file__], "Cannot read"),
        (["--forward", "b-fwd.fif"], "2 forward models for 1 files"),
        (["--priors", "iid+fmri"], "add --fmri"),
        (["--out", "no/such.h5"], "create it first"),
        (["--nifti", "a.nii", "--condition", "other"], "no single grid"),
        (["--out", "x", "--report", "x"], "named twice"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(files, capsys, tmp_path, extra, message):
    assert main(["invert", *files, *extra]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_demo_says_that_it_is_simulated_and_keeps_an_earlier_report(capsys, tmp_path):
    (tmp_path / "peb-demo.html").write_text("earlier")
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    assert "simulated" in printed
    assert "Sources found by msp" in printed
    assert "simulated" in (tmp_path / "peb-demo-2.html").read_text(encoding="utf-8")
    assert (tmp_path / "peb-demo.html").read_text() == "earlier"


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "peb", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "peb demo" in result.stdout
    assert "numpy" not in result.stderr
