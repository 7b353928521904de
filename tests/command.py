"""Fixtures that run `peb invert` on files. A `conftest.py` imports them for its folder."""

import json
from functools import partial
from pathlib import Path

import mne
import pytest

import peb
from peb.cli import main
from peb.io import heads
from tests.scenes import respond


@pytest.fixture(scope="session")
def cap(forward, tmp_path_factory):
    """EEG of the two sources of `scenes`: the average, covariance, forward model and its file. Copy to change."""
    head, path = mne.pick_types_forward(forward, meg=False, eeg=True), tmp_path_factory.mktemp("cap") / "a-fwd.fif"
    head.save(path)
    return *respond(head, peb.simulate.sensors(meg=False)), head, str(path)


@pytest.fixture
def coarse(monkeypatch):
    """The command's template head has few sources. Lists the sensors that it was made for."""
    made = []
    monkeypatch.setattr(heads, "_latest", {})
    build = partial(peb.forward.template_forward, spacing="ico3")
    monkeypatch.setattr(heads, "template_forward", lambda info: made.append(info) or build(info))
    return made


class Command:
    """`peb invert` in this process, on objects that it saves first. `printed` has its JSON, and `said` the rest."""

    def __init__(self, capsys, forward):
        self.capsys, self.forward = capsys, forward

    def words(self, data, cov, forward):
        forward = self.forward if forward == "cap" else forward
        if isinstance(data, mne.Evoked | list):
            mne.write_evokeds("a-ave.fif", data, overwrite=True)
            data = "a-ave.fif"
        words = [saved(data, "a-epo.fif" if isinstance(data, mne.BaseEpochs) else "a_raw.fif")]
        words += ["--cov", saved(cov, "a-cov.fif")] if cov else []
        return words + (["--forward", saved(forward, "a-fwd.fif")] if forward else [])

    def __call__(self, data, cov=None, *options, forward="cap", command="invert"):
        """The result that it wrote."""
        words = self.words(data, cov, forward)
        self.capsys.readouterr()
        # A new process has this level, at which MNE's log would spoil the JSON.
        with mne.use_log_level("info"):
            status = main([command, *words, *options, "--json", "--overwrite", "--out", "out-peb.h5"])
        printed, self.said = self.capsys.readouterr()
        assert status == 0, self.said
        self.printed = json.loads(printed, parse_constant=pytest.fail)
        return peb.read_inversion("out-peb.h5")

    def refusal(self, data, cov=None, *options, forward="cap"):
        """The one line with which it fails, having written nothing."""
        words = self.words(data, cov, forward)
        before = sorted(Path().iterdir())
        self.capsys.readouterr()
        assert main(["invert", *words, *options, "--json", "--quiet"]) == 1
        printed, said = self.capsys.readouterr()
        assert (printed, sorted(Path().iterdir())) == ("", before)
        (line,) = said.splitlines()
        assert line.startswith("peb: error: ")
        assert "Unexpected" not in line
        return line


def saved(thing, name):
    if isinstance(thing, str | Path):
        return str(thing)
    thing.save(name, overwrite=True)
    return name


@pytest.fixture
def invert(cap, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(capsys, cap[3])
