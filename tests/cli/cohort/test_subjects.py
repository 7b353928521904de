import csv
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from peb.cli.cohort import Subject, find_people, read_people, run_features
from peb.cli.cohort.ledger import file_stem, recipe

ROWS = [
    ["007", "a 1-epo.fif", "a-fwd.fif", "EEG 001, EEG 002", "-0.05"],
    ["NA", "b/b-epo.fif", "", "", ""],
    ["007", "a 2-epo.fif", "a-fwd.fif", "EEG\N{NO-BREAK SPACE}003", ""],
]


def subjects_of(folder, text):
    (folder / "people.csv").write_text(text, encoding="utf-8")
    return read_people(folder / "people.csv")


def touch(root, *names):
    for name in names:
        entities = [part for part in name.split("_") if part.startswith(("sub-", "ses-"))]
        (folder := Path(root, *entities, "meg")).mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.fif").touch()


@given(
    delimiter=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    above=st.sampled_from([[], [[]], [["Study of 2024"], [""] * 5]]),
    empty=st.sampled_from([[], [""] * 6]),
)
def test_a_table_saved_by_a_spreadsheet_reads_as_the_clean_one(
    tmp_path_factory, delimiter, mark, encoding, case, ending, above, empty
):
    folder = tmp_path_factory.getbasetemp()
    rows = [each for *cells, tmin in ROWS for each in ([*cells, tmin.replace(".", mark)], empty)]
    with (folder / "people.csv").open("w", encoding=encoding, newline="") as file:
        header = [case(name) for name in ("participant_id", "data ", "forward", "bads", "tmin")]
        csv.writer(file, delimiter=delimiter, lineterminator=ending).writerows([*above, header, *rows])
    runs, bads = (folder / "a 1-epo.fif", folder / "a 2-epo.fif"), ("EEG 001", "EEG 002", "EEG 003")
    first = Subject("007", runs, (folder / "a-fwd.fif",) * 2, (), bads, {"tmin": -0.05})
    assert read_people(folder / "people.csv") == [first, Subject("NA", (folder / "b" / "b-epo.fif",))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,data\na,x.fif\n\na,./x.fif", "Lines 2 and 4 .* both name"),
        ("id,data\na,x.fif\nb,x.fif", "Lines 2 and 3 .* both name"),
        ("id,data,foward\na,x.fif,", "unknown column 'foward'"),
        ("id,data,lead field\na,x.fif,a-fwd.fif", "unknown column 'lead_field'"),
        ("id,data,Data\na,x.fif,y.fif", "two columns that mean 'data'"),
        ("id,age\na,3", "name that of the recordings 'data'"),
        ("a,x.fif\nb,y.fif", "names the column 'id'"),
        ("id,data\n", "lists nobody"),
        ("id,data\n,x.fif", "Line 2 .* no id"),
        ("id,data\na,n/a", "Line 2 .* no data for 'a'"),
        ("id,data,tmin\na,x.fif,0,5", "Line 2 .* more cells"),
        ('id,data,fmax\na,x.fif,"1,000"', "'1,000' as fmax"),
        ("id,data,tmin\na,x.fif,50 ms", "'50 ms' as tmin"),
        ("id,data,tmin\na,x.fif,0\na,y.fif,0.1", "differ in tmin"),
        ("id,data,forward\na,x.fif,f.fif\na,y.fif,", "Only some runs of 'a'"),
        ("id,data\na,x.fif\nA,y.fif", "same but for case"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        run_features(subjects_of(tmp_path, text), tmp_path / "a.csv")


def test_other_columns_are_named_and_ignored(tmp_path, log):
    assert subjects_of(tmp_path, "id,Age,data\na,31,x.fif") == [Subject("a", (tmp_path / "x.fif",))]
    assert "unknown column(s) age" in log.text


@given(st.text(st.sampled_from("./\\:~%a \0é"), min_size=1), st.text(min_size=1))
def test_each_id_has_a_file_name_of_its_own_inside_the_folder(first, second):
    assert not set(file_stem(first)) & set("/\\:\0")
    assert (file_stem(first) == file_stem(second)) == (first == second)


@pytest.mark.parametrize(
    ("named", "part"),
    [
        ("a.vhdr", "a.eeg"),
        ("a_raw.fif", "a_raw-1.fif"),
        ("a_split-01_raw.fif", "a_split-02_raw.fif"),
        ("a.ds", "a.ds/a.meg4"),
    ],
)
def test_a_change_in_any_part_of_a_recording_changes_its_recipe(tmp_path, named, part):
    (tmp_path / part).parent.mkdir(exist_ok=True)
    (tmp_path / part).touch(), (tmp_path / named).touch()
    before = recipe(tmp_path / named)
    (tmp_path / "b_raw.fif").touch()
    assert recipe(tmp_path / named) == before
    (tmp_path / part).write_text("more")
    assert recipe(tmp_path / named) != before


def test_derivatives_give_the_cleaned_epochs_with_their_head_and_covariance(tmp_path):
    first = ["sub-01_task-a_proc-clean_split-01_epo", "sub-01_task-a_fwd", "sub-01_task-noise_proc-clean_cov"]
    second = ["sub-02_task-a_proc-clean_epo", "sub-02_fwd", "sub-02_task-a_proc-clean_cov"]
    others = ["epo", "proc-icafit_epo", "proc-clean_split-02_epo", "ave", "inv", "run-01_proc-clean_raw"]
    touch(tmp_path, *first, *second, *(f"sub-01_task-a_{name}" for name in others), "sub-01_task-rest_proc-clean_raw")
    touch(tmp_path, "sub-average_task-a_proc-clean_ave", "sub-03_task-a_epo", "sub-04_task-a_proc-clean_epo")
    subjects = find_people(tmp_path)
    assert [subject.id for subject in subjects] == ["sub-01", "sub-02", "sub-03", "sub-04"]
    assert [[path.stem for path in subject.files] for subject in subjects[:2]] == [first, second]
    assert "no cleaned *_epo.fif" in subjects[2].problem
    assert "forward model for others" in subjects[3].problem
    touch(tmp_path, "sub-04_fwd")
    assert "covariance for others" in find_people(tmp_path)[3].problem
    assert find_people(tmp_path, use="ave")[0].data[0].stem == "sub-01_task-a_ave"
    resting = find_people(tmp_path, task="rest")[0]
    assert [path.stem for path in resting.files] == ["sub-01_task-rest_proc-clean_raw", *first[1:]]


def test_someone_whom_the_pipeline_only_filtered_does_not_join_those_whom_it_cleaned(tmp_path):
    touch(tmp_path, "sub-01_task-a_proc-filt_raw", "sub-02_task-a_proc-filt_raw")
    assert [subject.problem for subject in find_people(tmp_path)] == ["", ""]
    touch(tmp_path, "sub-01_task-a_proc-clean_raw")
    first, second = find_people(tmp_path)
    assert first.data[0].stem == "sub-01_task-a_proc-clean_raw"
    assert "no cleaned *_raw.fif" in second.problem


def test_sessions_are_people_and_a_choice_among_files_is_never_guessed(tmp_path):
    touch(tmp_path, *(f"sub-01_ses-{name}_task-a_proc-clean_epo" for name in "12"))
    assert [subject.id for subject in find_people(tmp_path)] == ["sub-01_ses-1", "sub-01_ses-2"]
    touch(tmp_path, "sub-01_ses-2_task-a_acq-x_proc-clean_epo", "sub-01_ses-1_task-b_proc-clean_epo")
    (subject,) = find_people(tmp_path, session="2")
    assert (subject.id, subject.problem[:21]) == ("sub-01", "Cannot choose between")
    with pytest.raises(ValueError, match="tasks a, b; choose one"):
        find_people(tmp_path)
    with pytest.raises(ValueError, match="no cleaned recording of task 'c'"):
        find_people(tmp_path, task="c")
