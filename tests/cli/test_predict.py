import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.prediction.regression import ageing
from peb import features, predict
from peb.cli import main

IDS = [f"{number:03}" for number in range(40)]
ASK = ["predict", "features.csv", "--participants", "people.csv", "--json", "--overwrite", "--folds", "2"]


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, age, blocks = ageing(40, 0)
    names = [f"{('power.alpha', 'power.beta', 'slope', 'latency')[block]}:{at}" for at, block in enumerate(blocks)]
    table = pd.DataFrame(X, pd.Index(IDS, name="id"), names).iloc[:, ::4]
    subjects = pd.DataFrame({"age": age.round(1), "site": list("abcd") * 10}, table.index)
    subjects["stage"] = np.where(age > 60, "=old<b>$^$", "young")
    features.write(table, "features.csv")
    subjects[::-1].to_csv("people.csv")
    return table, subjects


@pytest.fixture
def run(capsys):
    def run(*arguments, ask=ASK):
        status, printed = main([*ask, *arguments]), capsys.readouterr()
        return json.loads(printed.out) if status == 0 else printed.err

    return run


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new, 1), encoding="utf-8")


def test_the_command_joins_by_id_and_gives_what_python_gives(study, run):
    table, subjects = study
    found = run("--target", "Age", "--delta", "--group", "site", "--permutations", "9", "-j", "1")
    expected = predict.evaluate(
        predict.EvidenceRidge(), table, subjects["age"], groups=subjects["site"], cv=2, delta=True
    )
    written = pd.read_csv("Age-predictions.csv", dtype={"id": str}, index_col="id")
    pd.testing.assert_frame_equal(written, expected.predictions)
    assert (found["p_value"], [row["predictor"] for row in found["scores"]]) == (0.1, ["model", "dummy"])
    assert written.groupby(subjects["site"])["fold"].nunique().max() == 1
    assert "p = 0.1" in Path("Age-predictions.html").read_text()


def test_tables_from_a_spreadsheet_give_the_same(study, run):
    clean = run("--target", "age")["scores"]
    for name, table in zip(("features.csv", "people.csv"), study, strict=True):
        typed = table.rename(columns={"age": " AGE "}).rename_axis("Participant ID").to_csv(sep=";", decimal=",")
        Path(name).write_text("\ufeffMy study;;\n\n" + typed.replace("\n", "\r\n;;\r\n"), encoding="utf-8")
    assert run("--target", "age")["scores"] == clean


def test_classes_stay_text_and_missing_blocks_are_stacked(study, run):
    table = study[0].copy()
    table.iloc[::3, 15:30] = np.nan
    features.write(table, "features.csv", overwrite=True)
    found = run("--target", "stage", "--blocks", "power")
    assert (found["task"], found["rows"]) == ("classification", 40)
    assert [row["block"] for row in found["blocks"]] == ["power.alpha", "power.beta"]
    assert set(pd.read_csv("stage-predictions.csv")["observed"]) == {"'=old<b>$^$", "young"}


def test_everyone_who_is_left_out_is_named(study, run):
    subjects = study[1].rename(lambda name: f"sub-{name}").rename({"sub-003": "<i>x"}).astype(str)
    subjects.loc["sub-005", "age"] = "n/a"
    subjects.to_csv("people.csv")
    assert "'003'" in run("--target", "age")
    found = run("--target", "age", "--skip-unmatched")
    assert (found["rows"], list(found["left_out"].values())) == (38, [["003"], ["<i>x"], ["005"]])
    assert "&lt;i&gt;x" in Path("age-predictions.html").read_text()


def test_a_persons_sessions_share_a_row_and_a_fold(study, run):
    features.write(
        pd.concat(study[0].rename(f"sub-{{}}_ses-{n}".format) for n in (1, 2)), "features.csv", overwrite=True
    )
    assert run("--target", "age")["rows"] == 80
    first, second = pd.read_csv("age-predictions.csv")[["fold", "observed"]].to_numpy().reshape(2, 40, 2)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(first[:, 1], study[1]["age"])


def test_covariances_and_trials_need_no_participants(run):
    rng = np.random.default_rng(0)
    events = np.tile(["left", "right"], 30)
    signals = rng.normal(size=(60, 3, 80))
    signals[events == "left", 0] *= 2
    signals = rng.normal(size=(3, 3)) @ signals
    upper = np.triu_indices(3)
    index = pd.MultiIndex.from_arrays(
        [np.repeat(list("abc"), 20), [0] * 60, range(60), events], names=["id", "run", "trial", "event"]
    )
    names = [f"covariance.alpha:C{i}|C{j}" for i, j in zip(*upper, strict=True)]
    features.write(pd.DataFrame((signals @ signals.mT)[:, *upper], index, names), "trials.npz")
    assert run("--target", "event", ask=["predict", "trials.npz", "--json"])["scores"][0]["accuracy"] > 0.9
    assert pd.read_csv("event-predictions.csv").groupby("id")["fold"].unique().map(len).tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("change", "arguments", "cause"),
    [
        (("people.csv", "\n007,", "\n7,"), [], "writes '007' as '7'"),
        (("people.csv", "\n007,", "\n008,"), [], "both have the id '008'"),
        (("features.csv", "\n007,", "\n008,"), [], "more than one row for '008'"),
        (("features.csv", "slope:120", "Age"), [], "among its features"),
        (("features.csv", "\n007,", "\n007,x"), [], "Line 9 of"),
        (("people.csv", "\n007,", "\n007,about "), [], "Line 34 of"),
        (("people.csv", "young", "Young"), ["--target", "stage"], "spell each value in one way"),
        (("people.csv", "young", "yuong"), ["--target", "stage"], "'yuong' occurs 1"),
        (("people.csv", ",a,", ",,"), ["--group", "site"], "'036' have no site"),
        (None, ["--target", "height"], "choose from 'id', 'age'"),
        (None, ["--blocks", "pow"], "no block 'pow'"),
        (None, ["--out", "people.csv"], "named twice"),
        (None, ["--target", "stage", "--delta"], "needs a regression"),
    ],
)
def test_a_fault_is_named_in_one_line_and_nothing_is_written(run, change, arguments, cause):
    if change:
        edit(*change)
    message = run("--target", "age", *arguments)
    assert cause in message
    assert message.count("\n") == 1
    assert sorted(path.name for path in Path().iterdir()) == ["features.csv", "people.csv"]
