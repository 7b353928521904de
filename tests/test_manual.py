import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
PAGES = (
    "inverting.md",
    "priors.md",
    "noise.md",
    "fusion.md",
    "fmri.md",
    "power.md",
    "features.md",
    "groups.md",
    "model.md",
    "prediction.md",
    "../CONTRIBUTING.md",
    "reports.md",
    "covariances.md",
    "people.md",
)


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for page in PAGES:
        for block in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL):
            exec(block, names)
    assert names["table"].best == "sparse"
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "a-peb.h5",
        "a.html",
        "age.html",
        "features.npz",
        "models.html",
        "priors.h5",
        "report.html",
    ]
