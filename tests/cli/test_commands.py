import json
import os
import shutil
import subprocess
import sys
import time
import warnings

import mne
import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import peb
from peb.cli import main
from peb.cli.arguments import make_parser
from peb.cli.commands import _fit
from peb.cli.printing import print_json
from peb.io import progress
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


def test_epochs_without_a_forward_model_get_the_template(eeg, coarse):
    mne.EpochsArray(eeg[0].data[None], eeg[0].info, tmin=eeg[0].tmin).save("b-epo.fif")
    assert main(["invert", "b-epo.fif", "--priors", "iid"]) == 0
    assert peb.read_inversion("b-peb.h5").stc.subject == "fsaverage"


def test_demo_says_that_it_is_simulated_and_keeps_an_earlier_report(capsys, tmp_path):
    (tmp_path / "peb-demo.html").write_text("earlier")
    environment = dict(os.environ)
    assert main(["demo"]) == 0
    assert os.environ == environment
    printed = capsys.readouterr().out
    assert "simulated" in printed
    assert "Sources found by msp" in printed
    assert "simulated" in (tmp_path / "peb-demo-2.html").read_text(encoding="utf-8")
    assert (tmp_path / "peb-demo.html").read_text() == "earlier"


def test_the_options_of_the_fit_reach_it(invert, cap):
    options = ["--baseline", "-0.1", "-0.05", "--rank-eeg", "50", "--spatial-modes", "30", "--temporal-modes", "3"]
    fit = invert(*cap[:2], "--priors", "iid", *options)
    settings = {"baseline": (-0.1, -0.05), "rank": 50, "n_modes": (30, 3)}
    expected = peb.invert(cap[0], cap[2], cap[1], priors="iid", **settings)
    assert fit.free_energy == pytest.approx(expected.free_energy, abs=0.01)
    assert invert(*cap[:2], "--priors", "iid", "--no-baseline").settings["baseline"] is None


def test_the_subject_s_atlas_names_the_sources(invert, cap, tmp_path, monkeypatch):
    monkeypatch.setenv("SUBJECTS_DIR", str(tmp_path))
    shutil.copytree(peb.forward.template_subjects_dir(), "subjects")
    (tmp_path / "subjects/fsaverage/label").mkdir(exist_ok=True)
    labels = peb.forward.template_labels(2)
    mne.write_labels_to_annot(labels, "fsaverage", "aparc", subjects_dir="subjects")
    fit = invert(*cap[:2], "--subjects-dir", "subjects", "--report", "a.html")
    first = invert.printed["sources"][0]
    (label,) = [label for label in labels if fit.filter.space.in_label(label)[first["source"]]]
    assert label.name.removesuffix(f"-{label.hemi}") in first["region"]
    assert first["region"] in (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "no folder" in invert.refusal(*cap[:2], "--subjects-dir", "subject")


def test_names_of_conditions_stay_text(invert, cap, capsys):
    evokeds = [mne.EvokedArray(cap[0].data, cap[0].info, -0.1, name, 200) for name in ("007", "1e3", "NA", "=A1")]
    invert(evokeds, cap[1], "--priors", "iid")
    assert [peak["condition"] for peak in invert.printed["peaks"]] == ["007", "1e3", "NA", "=A1"]
    assert main(["invert", "a-ave.fif", "--forward", cap[3], "--priors", "iid"]) == 0
    lines = capsys.readouterr().out.partition("Largest current")[2].splitlines()
    assert [line.split()[0] for line in lines[2:6]] == ["007", "1e3", "NA", "=A1"]


def test_json_has_no_number_that_json_lacks(capsys):
    table = pd.DataFrame({"low": [np.nan, 1], "high": [np.inf, 2], "count": [1, 2], "name": [None, "007"]})
    print_json({"table": table, "single": np.float32("nan"), "nested": {"flag": np.True_}})
    assert json.loads(capsys.readouterr().out, parse_constant=pytest.fail) == {
        "table": [
            {"low": None, "high": None, "count": 1, "name": None},
            {"low": 1, "high": 2, "count": 2, "name": "007"},
        ],
        "single": None,
        "nested": {"flag": True},
    }


@pytest.mark.parametrize(
    ("level", "flags", "shown"),
    [
        (None, [], {"progress", "warning"}),
        (None, ["-q"], set()),
        ("info", [], {"progress", "warning", "log"}),
        ("warning", [], {"warning"}),
        ("error", ["-v"], {"progress", "warning", "log"}),
    ],
)
def test_what_is_said_follows_mne_s_level_and_the_flags(invert, cap, monkeypatch, level, flags, shown):
    def slowly(*arguments, **options):
        warnings.warn("two\nlines", stacklevel=1)
        time.sleep(0.05)
        return peb.compare(*arguments, **options)

    monkeypatch.setattr(_fit, "compare", slowly)
    monkeypatch.setattr(progress, "_FIRST_IN_LOG", 0)
    monkeypatch.setattr(mne, "get_config", lambda key, *_, **__: level if key == "MNE_LOGGING_LEVEL" else None)
    invert(*cap[:2], "--priors", "iid", *flags)
    signs = {"progress": "peb: fitting iid (", "warning": "peb: warning: two lines\n", "log": "has rank 60"}
    assert {kind for kind, sign in signs.items() if sign in invert.said} == shown


@pytest.mark.parametrize(
    ("error", "status", "start"),
    [
        (KeyboardInterrupt(), 130, "peb: interrupted"),
        (MemoryError("Unable to allocate 9 TiB"), 1, "peb: error: Out of memory (Unable to allocate 9 TiB)"),
        (KeyError("a\nb"), 1, "peb: error: Unexpected KeyError"),
    ],
)
def test_whatever_stops_a_fit_is_one_line(invert, cap, monkeypatch, capsys, error, status, start):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(_fit, "compare", fail)
    assert main(["invert", *invert.words(*cap[:2], "cap")]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(start)


def test_a_closed_pipe_is_one_line_and_keeps_the_result(invert, cap, monkeypatch, capsys):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", closed)
        assert main(["invert", *invert.words(*cap[:2], "cap"), "--priors", "iid"]) == 141
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert peb.read_inversion("a-peb.h5").converged


@pytest.mark.parametrize("words", ["invert", "invert a --tmn 0", "invert a --tmin early", "invrt", "invert a -q -v"])
def test_a_usage_error_is_one_line(capsys, words):
    with pytest.raises(SystemExit, match="2"):
        main(words.split())
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("peb: error: ")


@pytest.mark.parametrize("command", ["", "invert", "compare", "group", "features", "predict", "demo"])
def test_every_help_has_examples_that_parse(capsys, command):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    examples = [line.split()[1:] for line in capsys.readouterr().out.splitlines() if line.startswith("  peb ")]
    assert len(examples) > 1
    assert all(make_parser().parse_args([*words, "--json"]).command.startswith(command) for words in examples)


def test_the_command_alone_helps_and_knows_its_version(capsys):
    assert main([]) == 2
    assert "peb demo" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"peb {peb.__version__}\n"


@pytest.mark.parametrize(("words", "heavy"), [("-m peb --help", "numpy"), ("-m peb.cli.printing", "mne")])
def test_nothing_heavy_is_loaded_before_it_is_needed(words, heavy):
    command = [sys.executable, "-X", "importtime", *words.split()]
    printed = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    loaded = {line.split("|")[-1].strip() for line in printed.splitlines()}
    assert "peb.cli.arguments" in loaded
    assert heavy not in loaded


def test_the_baseline_of_an_average_serves_as_the_covariance_or_as_a_component(invert, cap):
    fit = invert(cap[0], "a-ave.fif", "--priors", "iid", "--baseline-noise", "a-ave.fif")
    noise_cov, baseline = peb.noise.select_covariance(cap[0]), peb.priors.Baseline(cap[0])
    expected = peb.invert(cap[0], cap[2], noise_cov, priors="iid", noise=baseline)
    assert fit.free_energy == pytest.approx(expected.free_energy, abs=0.1)
    assert "baseline" in set(fit.hyperparameters["component"])
    assert invert.printed["covariances"][0]["method"] == noise_cov["method"]
    assert "no samples before 0" in invert.refusal(cap[0].copy().crop(0), "a-ave.fif")
