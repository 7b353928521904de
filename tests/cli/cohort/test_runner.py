import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import peb
from peb import features
from peb.cli import main
from peb.cli.cohort import Settings, ledger, read_people, run_features, workers
from peb.cli.cohort.stages import Target, started
from tests.scenes import PLACES, respond

PEAKS = {"007": 8.6, "=b": 9.4, "../../c": 10.2, "d": 11.0, "e": 11.8, "f": 12.6}
QUICK = ["--features", "power", "alpha_peak", "--labels", "4", "--priors", "iid"]
# MNE's compiled routines would only slow the start of a process that makes no forward model.
LIGHT = {"MNE_USE_NUMBA": "false"}


@pytest.fixture(scope="module")
def study(cache, forward, tmp_path_factory):
    """A folder with each subject's resting EEG and evoked response, and a table of each."""
    folder, info = tmp_path_factory.mktemp("study"), peb.simulate.sensors(meg=False)
    head = mne.pick_types_forward(forward, meg=False, eeg=True)
    mne.write_forward_solution(folder / "a-fwd.fif", head)
    for number, hertz in enumerate(PEAKS.values()):
        wave = 60e-9 * np.sin(2 * np.pi * hertz * np.arange(2000) / 200)
        stc = peb.simulate.patches(head, PLACES[1], wave, sfreq=200)
        peb.simulate.continuous(head, info, stc, random_state=number).save(folder / f"{number}_raw.fif")
        evoked, noise_cov = respond(head, info, seed=number)
        evoked.save(folder / f"{number}-ave.fif")
    noise_cov.save(folder / "a-cov.fif")
    rows = [f"{name},{number}_raw.fif,a-fwd.fif\n" for number, name in enumerate(PEAKS)]
    (folder / "all.csv").write_text("id,data,forward\n" + "".join(rows))
    (folder / "rest.csv").write_text("id,data,forward\n" + "".join(rows[:3]))
    rows = [f"{name},{number}-ave.fif,a-fwd.fif,a-cov.fif\n" for number, name in enumerate(PEAKS)]
    (folder / "task.csv").write_text("id,data,forward,cov\n" + "".join(rows[:3]))
    (folder / "new.csv").write_text("id,data,forward,cov\n" + rows[3])
    return folder


@pytest.fixture(autouse=True)
def own(study, tmp_path, monkeypatch):
    """Works beside a copy of the study, in `in`."""
    shutil.copytree(study, tmp_path / "in")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def clean(study, tmp_path_factory):
    """The table of an undisturbed run, as bytes."""
    out = tmp_path_factory.mktemp("clean") / "features.csv"
    assert main(["features", str(study / "all.csv"), *QUICK, "-j", "1", "-o", str(out)]) == 0
    return out.read_bytes()


@pytest.fixture
def command(capsys):
    """Runs in this process, and gives the JSON summary, or the standard error if there is none."""

    def command(*words, status=0):
        with mne.use_log_level("info"):
            assert main([*words, "--json", *([] if "--scheduler" in words else ["-j", "1"])]) == status
        printed = capsys.readouterr()
        return json.loads(printed.out) if printed.out else printed.err

    return command


@pytest.fixture
def start():
    """Starts a Python module in a process group of its own, which ends with the test."""
    started = []

    def start(*words):
        options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True, "env": os.environ | LIGHT}
        started.append(subprocess.Popen([sys.executable, "-m", *words], **options))
        return started[-1]

    yield start
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def await_line(process, words):
    return next(line for line in process.stderr if words in line)


def test_the_table_holds_what_python_computes_and_no_id_leaves_its_folder(command, tmp_path):
    summary = command("features", "in/rest.csv", *QUICK, "-o", "a.parquet")
    table = features.read("a.parquet")
    assert table["alpha_peak:brain"].to_dict() == pytest.approx(dict([*PEAKS.items()][:3]), abs=0.1)
    raw = mne.io.read_raw("in/0_raw.fif")
    fit = peb.invert(raw, mne.read_forward_solution("in/a-fwd.fif"), priors="iid")
    expected = features.extract(fit, raw, ["power", "alpha_peak"], labels=peb.forward.template_labels(4), person="007")
    pd.testing.assert_frame_equal(table[:1], expected, atol=1e-4)
    assert summary["blocks"][0] == {"block": "power.delta", "columns": 8, "rows_with_nan": 0}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.parquet", "a.peb-work", "in"]
    assert len(list(Path("a.peb-work").glob("*-features.npz"))) == 3


def test_only_those_whose_inputs_or_settings_changed_are_redone(command):
    run = partial(command, "features", "in/rest.csv", *QUICK)
    assert run()["computed"] == ["007", "=b", "../../c"]
    assert run()["computed"] == []
    shutil.copyfile("in/5_raw.fif", "in/1_raw.fif")
    assert run()["computed"] == ["=b"]
    assert features.read("features.csv").loc["=b", "alpha_peak:brain"] == pytest.approx(PEAKS["f"], abs=0.1)
    Path("features.peb-work/007-features.npz").write_bytes(b"cut")
    assert run()["computed"] == ["007"]
    Path("in/rest.csv").write_text("id;data;forward;fmax\n007;0_raw.fif;a-fwd.fif;30,5\n=b;1_raw.fif;a-fwd.fif")
    assert run()["computed"] == ["007"]
    assert run("--band", "mu", "8", "12")["computed"] == ["007", "=b"]
    assert features.blocks(features.read("features.csv"))[1] == ["power.mu", "alpha_peak"]


def test_a_failed_subject_is_named_and_costs_the_others_nothing(command):
    Path("in/1_raw.fif").write_bytes(b"cut")
    summary = command("features", "in/rest.csv", *QUICK, status=1)
    assert list(summary["failed"]) == ["=b"]
    assert "1_raw.fif" in summary["failed"]["=b"]
    assert list(features.read("features.csv").index) == ["007", "../../c"]
    shutil.copyfile("in/5_raw.fif", "in/1_raw.fif")
    assert command("features", "in/rest.csv", *QUICK)["computed"] == ["=b"]


def test_a_file_that_the_run_did_not_write_or_that_was_edited_is_not_replaced(command):
    for text in ("mine", "edited"):
        Path("features.csv").write_text(text)
        assert "--overwrite" in command("features", "in/new.csv", "--priors", "iid", "--labels", "4", status=1)
        assert Path("features.csv").read_text() == text
        command("features", "in/new.csv", "--priors", "iid", "--labels", "4", "--overwrite")
    assert "named twice" in command("features", "in/new.csv", "-o", "in/new.csv", "--overwrite", status=1)


def test_rows_of_one_id_are_runs_whose_trials_keep_their_events():
    for number in range(2):
        events = np.c_[np.arange(8) * 200 + 60, np.zeros(8, int), np.tile([1, 2], 4)]
        epochs = mne.Epochs(mne.io.read_raw(f"in/{number}_raw.fif"), events, {"left": 1, "-right": 2}, -0.2, 0.7)
        epochs.save(f"in/{number}-epo.fif")
    rows = "".join(f"a\t{number}-epo.fif\ta-fwd.fif\t2_raw.fif\t1, 2\n" for number in range(2))
    Path("in/runs.tsv").write_text("id\tdata\tforward\tcov\tbads\n" + rows)
    settings = Settings(priors=["iid"], options={"fmax": 30})
    outcome = run_features(read_people("in/runs.tsv"), "a.npz", settings, labels=2, per_trial=True, n_jobs=1)
    expected = [("a", run, trial, ["left", "-right"][trial % 2]) for run in range(2) for trial in range(8)]
    assert outcome.result.index.tolist() == expected
    pd.testing.assert_frame_equal(features.read("a.npz"), outcome.result)


def test_a_parcellation_is_read_from_the_subject_s_own_folder(command):
    shutil.copytree(peb.forward.template_subjects_dir(), "subjects")
    Path("subjects/fsaverage/label").mkdir(exist_ok=True)
    mne.write_labels_to_annot(peb.forward.template_labels(4), "fsaverage", "four", subjects_dir="subjects")
    command("features", "in/new.csv", "--priors", "iid", "--labels", "4", "-o", "a.csv")
    command("features", "in/new.csv", "--priors", "iid", "--labels", "four", "--subjects-dir", "subjects")
    pd.testing.assert_frame_equal(features.read("features.csv"), features.read("a.csv"), check_like=True)
    again = partial(
        command, "features", "in/new.csv", "--priors", "iid", "--labels", "four", "--subjects-dir", "subjects"
    )
    assert again()["computed"] == []
    mne.write_labels_to_annot(
        peb.forward.template_labels(2), "fsaverage", "four", subjects_dir="subjects", overwrite=True
    )
    assert again()["blocks"][0]["columns"] == 4
    assert features.read("features.csv").shape == (1, 20)


def test_group_writes_what_python_computes_and_redoes_everyone_for_one_change(command):
    summary = command("group", "in/task.csv", "-o", "out", "--report", "out/a.html")
    evokeds = {name: mne.read_evokeds(f"in/{number}-ave.fif") for number, name in enumerate([*PEAKS][:3])}
    expected = peb.invert_group(evokeds, mne.read_forward_solution("in/a-fwd.fif"), mne.read_cov("in/a-cov.fif"))
    group = peb.read_group("out/group-peb.h5")
    assert group.names == expected.names
    np.testing.assert_allclose(group.probability.data, expected.probability.data, atol=0.01)
    assert summary["free_energy"] == pytest.approx(expected.free_energy, abs=0.1)
    found = pd.DataFrame(summary["sources"])[["x_mm", "y_mm", "z_mm"]].to_numpy()
    assert np.linalg.norm(found[:, None] - PLACES, axis=2).min(axis=0).max() < 15
    assert peb.read_inversion("out/people/007-peb.h5").free_energy == group["007"].free_energy
    assert len(list(Path("out/people").iterdir())) == 3
    assert {path.suffix for path in Path("out/peb-work").iterdir()} == {".h5", ""}
    assert command("group", "in/task.csv", "-o", "out", "--report", "out/a.html")["computed"] == []

    Path("in/1-ave.fif").unlink()
    summary = command("group", "in/task.csv", "-o", "out", status=1)
    assert (summary["computed"], list(summary["failed"])) == (["007", "../../c"], ["=b"])
    assert peb.read_group_priors("out/group-priors.h5").settings["subjects"] == 2


def test_saved_group_priors_serve_new_subjects_in_both_commands(command):
    command("group", "in/task.csv", "-o", "out", "--reference", "=b", "--priors", "iid", "ebb")
    priors = peb.read_group_priors("out/group-priors.h5")
    assert priors.settings["reference"] == sorted([*PEAKS][:3]).index("=b")
    evoked, forward = mne.read_evokeds("in/3-ave.fif"), mne.read_forward_solution("in/a-fwd.fif")
    expected = peb.invert(evoked, forward, mne.read_cov("in/a-cov.fif"), priors=priors)
    command("group", "in/new.csv", "-o", "new", "--group-priors", "out/group-priors.h5")
    assert peb.read_group("new/group-peb.h5")["d"].free_energy == pytest.approx(expected.free_energy, abs=0.01)
    command("features", "in/new.csv", "--labels", "none", "--group-priors", "out/group-priors.h5", "-o", "a.npz")
    pd.testing.assert_frame_equal(features.read("a.npz"), features.extract(expected, evoked, person="d"), atol=1e-3)
    Path("new/people/d-peb.h5").write_text("mine")
    assert "--overwrite" in command("group", "in/new.csv", "-o", "new", status=1)


def test_a_template_head_is_made_once_for_each_set_of_sensors(command, coarse):
    Path("in/bare.csv").write_text("id,data,bads\na,0-ave.fif,\nb,1-ave.fif,7\nc,2-ave.fif,")
    assert command("group", "in/bare.csv", "--priors", "iid")["people"] == 3
    assert [info["bads"] for info in coarse] == [[], ["7"]]


def test_ids_and_events_stay_text_in_the_table(command):
    events = np.c_[np.arange(4) * 200 + 60, np.zeros(4, int), [1, 2, 1, 2]]
    mne.Epochs(mne.io.read_raw("in/0_raw.fif"), events, {"=1+1": 1, "010": 2}, -0.2, 0.7).save("in/a-epo.fif")
    Path("in/a.csv").write_text("id,data,forward,cov\n@007,a-epo.fif,a-fwd.fif,a-cov.fif")
    command("features", "in/a.csv", "--priors", "iid", "--labels", "2", "--per-trial")
    assert Path("features.csv").read_text().splitlines()[1].startswith("'@007,0,0,'=1+1,")
    assert features.read("features.csv").index[:2].tolist() == [("@007", 0, 0, "=1+1"), ("@007", 0, 1, "010")]


def test_derivatives_give_the_table_that_their_files_give(command):
    Path("bids/sub-01/eeg").mkdir(parents=True)
    for name, ending in (("0_raw", "run-01_proc-clean_raw"), ("1_raw", "run-01_proc-filt_raw"), ("a-fwd", "fwd")):
        shutil.copyfile(f"in/{name}.fif", f"bids/sub-01/eeg/sub-01_task-rest_{ending}.fif")
    command("features", "bids", *QUICK)
    assert features.read("features.csv")["alpha_peak:brain"].to_dict() == pytest.approx({"sub-01": 8.6}, abs=0.1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["features", "--features", "powr"], "choose from power"),
        (["features", "--priors", "mps"], "mps"),
        (["features", "--band", "8", "13", "alpha"], "put the name first"),
        (["features", "--labels", "0"], "positive number of parcels"),
        (["features", "-o", "a.xlsx"], "end it in .csv"),
        (["features", "--task", "rest"], "not a folder"),
        (["group", "--reference", "7"], "such as '007'"),
        (["group", "--group-priors", "in/a-cov.fif"], "not HDF5"),
    ],
)
def test_what_would_fail_for_everyone_is_refused_before_any_work(command, tmp_path, words, message):
    assert message in command(words[0], "in/rest.csv", *words[1:], status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_a_process_that_dies_fails_its_own_job_and_the_others_have_one_thread(monkeypatch):
    def count_threads(name):
        Path(name).write_text(str(max(pool["num_threads"] for pool in threadpool_info())))

    for name, value in (LIGHT | {"OPENBLAS_NUM_THREADS": "2"}).items():
        monkeypatch.setenv(name, value)
    jobs = {"a": partial(os._exit, 1), **{name: partial(count_threads, Path(name).absolute()) for name in "bc"}}
    with workers.workers(2, None) as execute:
        reasons = {name: reason for name, reason, _ in execute(jobs)}
    assert {name: "process died" in reason for name, reason in reasons.items()} == {"a": True, "b": False, "c": False}
    assert Path("b").read_text() == Path("c").read_text() == "1"


def test_a_run_killed_halfway_ends_with_the_table_of_a_clean_run(command, clean, start):
    process = start("peb", "features", "in/all.csv", *QUICK, "--jobs", "2")
    await_line(process, "features 2/6")
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert not Path("features.csv").exists()
    assert len(command("features", "in/all.csv", *QUICK)["computed"]) <= 4
    assert Path("features.csv").read_bytes() == clean


def test_a_second_run_on_one_folder_is_refused_and_the_first_gives_what_it_gives_alone(command, clean, start):
    process = start("peb", "features", "in/all.csv", *QUICK, "--jobs", "1", "-o", "f.csv")
    await_line(process, "features 1/6")
    process.send_signal(signal.SIGSTOP)
    said = command("features", "in/all.csv", *QUICK[:-1], "ebb", "-o", "f.npz", status=1)
    assert said.startswith(f"peb: error: Another run is using {Path('f.peb-work').absolute()}; wait")
    process.send_signal(signal.SIGCONT)
    assert process.wait(timeout=300) == 0
    assert Path("f.csv").read_bytes() == clean
    assert not Path("f.npz").exists()


def test_outputs_that_share_a_folder_in_turn_each_get_their_own_values(command, clean):
    for priors, out in (("iid", "f.csv"), ("ebb", "f.npz"), ("iid", "f.tsv")):
        assert len(command("features", "in/rest.csv", *QUICK[:-1], priors, "-o", out)["computed"]) == 3
    assert features.read("f.tsv").equals(features.read("f.csv"))
    assert not features.read("f.npz").equals(features.read("f.csv"))
    assert clean.startswith(Path("f.csv").read_bytes())


def test_a_job_that_outlives_its_run_cannot_touch_the_next_one_s_result():
    book, path = ledger.Ledger(Path("work").absolute(), overwrite=False), Path("result").absolute()
    old, new = (Target(path, text, lambda draft, text=text: draft.write_text(text) and None) for text in ("old", "new"))
    with started(book, 1, None) as first:
        late = partial(old.draft, first.drafts)
    with started(book, 1, None) as second:
        second.stage("a", {"a": new})
        with pytest.raises(FileNotFoundError):
            late()
    assert path.read_text() == "new"


def test_the_names_of_the_columns_are_stored_once_and_made_again_if_lost(command):
    run = partial(command, "features", "in/rest.csv", "--priors", "iid", "--labels", "none", "-o", "a.npz")
    run()
    table, (names,) = features.read("a.npz"), Path("a.peb-work").glob("*-columns*")
    with zipfile.ZipFile("a.peb-work/007-features.npz") as piece:
        assert sum(entry.file_size for entry in piece.infolist()) < 1.02 * 8 * table.shape[1]
    for spoil in (names.unlink, partial(names.write_bytes, b"cut")):
        spoil()
        Path("a.npz").unlink()
        assert len(run()["computed"]) == 3
        assert features.read("a.npz").equals(table)
    assert run()["computed"] == []


def test_a_folder_of_the_first_release_is_redone_and_its_outputs_replaced(command, clean):
    """Its notes hold one digest, and say only that the run wrote a file: two runs at once may have mixed it."""
    command("features", "in/rest.csv", *QUICK)
    book = ledger.Ledger(Path("features.peb-work"), overwrite=False)
    for path in (Path("features.csv"), *book.folder.glob("*-features.npz")):
        path.write_text("mixed")
        book._note(path).write_text(64 * "a")
    (book.folder / "007-member.pickle").touch()
    assert len(command("features", "in/rest.csv", *QUICK)["computed"]) == 3
    assert Path("features.csv").read_bytes().splitlines() == clean.splitlines()[:4]
    assert not list(book.folder.glob("*.pickle"))


def test_workers_end_when_their_parent_is_killed(start):
    process = start("peb", "features", "in/all.csv", *QUICK, "--jobs", "2")
    await_line(process, "features 1/6")
    process.kill()
    # The pipe closes when the last process that inherited it has ended. Idle workers would wait for five minutes.
    process.communicate(timeout=120)
    assert process.returncode == -signal.SIGKILL


def test_a_dask_run_that_loses_a_worker_ends_with_the_table_of_a_clean_run(command, clean, start, tmp_path):
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    scheduler = start("dask", "scheduler", *local, "--port", "0")
    address = await_line(scheduler, "Scheduler at:").split()[-1]
    options = [
        *local,
        "--nthreads",
        "1",
        "--no-nanny",
        "--local-directory",
        str(tmp_path),
        "--preload",
        "peb.cli.cohort",
    ]
    pair = [start("dask", "worker", address, *options) for _ in range(2)]
    for worker in pair:
        await_line(worker, "Registered to")
    # A stopped worker keeps the jobs that it is sent, so it is sure to hold some when it is killed.
    pair[0].send_signal(signal.SIGSTOP)
    process = start("peb", "features", "in/all.csv", *QUICK, "--scheduler", address)
    await_line(process, "features 1/6")
    pair[0].kill()
    assert process.wait(timeout=300) == 0
    assert Path("features.csv").read_bytes() == clean


def test_a_scheduler_that_does_not_answer_and_a_missing_dask_are_named(command, monkeypatch):
    monkeypatch.setattr(workers, "_PATIENCE", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        words = ["features", "in/rest.csv", "--scheduler", f"tcp://127.0.0.1:{silent.getsockname()[1]}"]
        assert "No Dask scheduler answers" in command(*words, status=1)
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "dask[distributed]" in command(*words, status=1)
