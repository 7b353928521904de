import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: plt.close("all"))

    def run(name):
        names = runpy.run_path(str(EXAMPLES / f"{name}.py"))
        assert list(tmp_path.glob(f"{name}*.png"))
        return names

    return run


def test_the_fusion_example_finds_the_gain(run):
    assert run("fusion")["fits"]["Fused"].modalities["gain"].max() == pytest.approx(1.6, rel=0.2)


def test_the_noise_example_prefers_the_empty_room(run):
    assert run("noise")["table"].best == "+ empty room"


def test_the_fmri_example_prefers_the_map(run):
    assert run("fmri")["table"].best == "With fMRI"


def test_the_brain_age_example_beats_the_dummy(run):
    errors = run("brain_age")["errors"]
    assert max(errors["source power"], errors["sensors, riemann"]) < 0.5 * errors["dummy"]


def test_the_decoding_example_tells_the_hands_apart(run):
    assert run("decoding")["accuracy"] > 0.75
