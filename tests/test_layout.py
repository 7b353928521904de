import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
# Sphinx checks the links of the pages in docs/, and never sees these.
FRONT_PAGES = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"]


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", read(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_ci_runs_the_test_command_of_the_readme():
    (command,) = (line for line in read("README.md").splitlines() if ".venv/bin/pytest" in line)
    # `set -e` ignores a failure on the left of `&&`.
    assert f"{command} || exit 1" in read(".ci/run").splitlines()


def test_the_links_of_the_front_pages_resolve():
    for page in FRONT_PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
            assert (ROOT / target).exists(), (page, target)
            assert not anchor or anchor in anchors(target or page), (page, target, anchor)


def test_the_architecture_lists_the_layers_that_are_enforced():
    contracts = tomllib.loads(read("pyproject.toml"))["tool"]["importlinter"]["contracts"]
    (layers,) = (contract["layers"] for contract in contracts if contract["type"] == "layers")
    rows = re.findall(r"^\| (`.*?) \|", read("docs/reference/architecture.md"), re.MULTILINE)
    assert [set(re.findall(r"\w+", row)) for row in rows] == [set(re.findall(r"\w+", each)) for each in layers[::-1]]
