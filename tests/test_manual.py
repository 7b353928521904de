import re
import shlex
from pathlib import Path

import mne
import numpy as np
import pytest

from peb.cli import main

ROOT = Path(__file__).parent.parent
# Pages that continue one another, and the files that they write.
CHAPTERS = {
    "imaging": (
        [
            f"docs/{name}.md"
            for name in ("inverting", "priors", "noise", "fusion", "fmri", "power", "prediction/features", "groups")
        ]
        + ["CONTRIBUTING.md"],
        ["a-peb.h5", "a.html", "features.npz", "models.html", "priors.h5"],
    ),
    "validating": (["docs/validating.md"], ["validated.html"]),
    "model": (["docs/model.md"], []),
    "reports": (["docs/reports.md"], ["report.html"]),
    "prediction": (["docs/prediction/prediction.md"], ["age.html"]),
    "covariances": (["docs/prediction/covariances.md"], []),
    "decoding": (["docs/prediction/decoding.md"], []),
    "people": (["docs/prediction/people.md"], []),
}


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("pages", "written"), CHAPTERS.values(), ids=CHAPTERS)
def test_the_examples_in_the_manual_run(pages, written):
    names = {}
    for page in pages:
        for block in blocks(page, "python"):
            exec(block, names)
    assert sorted(path.name for path in Path().iterdir()) == written
    assert "docs/priors.md" not in pages or names["table"].best == "sparse"


def test_every_page_with_python_is_run():
    with_python = {
        page.relative_to(ROOT).as_posix() for page in (ROOT / "docs").rglob("*.md") if blocks(page, "python")
    }
    assert with_python - {page for pages, _ in CHAPTERS.values() for page in pages} == set()


def test_the_readme_runs(eeg):
    evoked, noise_cov = eeg
    (block,) = blocks("README.md", "python")
    exec(block, {"evoked": evoked, "noise_cov": noise_cov})
    evoked.save("a-ave.fif")
    noise_cov.save("a-cov.fif")
    rows, rng = ["id,data,age"], np.random.default_rng(0)
    for age in range(20, 80, 10):
        rest = mne.io.RawArray(1e-7 * age * rng.standard_normal((len(evoked.data), 1000)), evoked.info)
        rest.save(f"{age}_raw.fif")
        rows.append(f"p{age},{age}_raw.fif,{age}")
    Path("people.csv").write_text("\n".join(rows))
    for line in blocks("README.md", "sh")[-1].splitlines():
        assert main(shlex.split(line)[1:]) == 0
    assert {"fit.html", "a.html", "age-predictions.html"} <= {path.name for path in Path().iterdir()}
