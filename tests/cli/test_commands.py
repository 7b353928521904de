import json
import subprocess
import sys

import mne
import numpy as np
import pytest

import peb
from peb.cli import main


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
        (["--forward", __file__], "Cannot read"),
        (["--out", "no/such.h5"], "create it first"),
        (["--nifti", "a.nii"], "choose one with --condition"),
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
