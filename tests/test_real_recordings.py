"""The defaults on real responses whose sources are known."""

import mne
import numpy as np
import pytest

import peb
from benchmarks import real
from benchmarks.truth import head
from peb.cli import main
from tests.scenes import miss

AUDITORY = np.array([[-50, -30, 7], [50, -22, 7]])
CONDITIONS = ("Left Auditory", "Right Auditory", "Left visual", "Right visual")


def assert_expected_cortex(stc, condition, positions):
    peak = positions[np.linalg.norm(stc.copy().crop(0.07, 0.12).data, axis=1).argmax()]
    if "Auditory" in condition:
        assert np.linalg.norm(AUDITORY - peak, axis=1).min() < 25
    else:
        assert peak[1] < -70
        assert (peak[0] > 0) == condition.startswith("Left")


@pytest.fixture(scope="module")
def positions(data):
    return head.mni(head.forward())


@pytest.mark.parametrize("condition", CONDITIONS)
def test_sample_responses_from_python(positions, condition):
    evokeds, cov = head.recording()
    fit = peb.invert(evokeds[CONDITIONS.index(condition)], head.forward(), cov)
    assert fit.converged
    assert_expected_cortex(fit.stc, condition, positions)


@pytest.mark.parametrize("chosen", [*CONDITIONS, None])
def test_sample_responses_from_the_command(data, positions, tmp_path, chosen):
    sample, out = data / "sample", tmp_path / "a-peb.h5"
    inputs = [sample / "sample-ave.fif.gz", "--forward", head.forward_path(), "--cov", sample / "sample-cov.fif"]
    options = ["--condition", chosen] if chosen else []
    assert main(["invert", *map(str, [*inputs, "--out", out]), *options]) == 0
    stcs = peb.read_inversion(out).stcs
    assert len(stcs) == (1 if chosen else 4)
    for condition, stc in stcs.items():
        assert_expected_cortex(stc, condition, positions)


@pytest.mark.parametrize("window", [(0.025, 0.07), (0.0, 0.13), (0.02, 0.08)])
def test_the_median_nerve_has_a_source_in_the_hand_area(data, window, falls_short):
    evoked = real.median_nerve()
    fit = peb.invert(evoked, peb.forward.template_forward(evoked.info), tmin=window[0], tmax=window[1])
    claimed = fit.sources.query("probability > 0.9")[["x_mm", "y_mm", "z_mm"]].to_numpy()
    if window == (0.0, 0.13):
        falls_short("The nearest claim is 22 mm off.")
    assert np.linalg.norm(claimed - real.HAND, axis=1).min() < 20


@pytest.mark.xfail(strict=True, reason="The largest current belongs to a second patch, 36 mm from the hand area.")
def test_the_median_nerve_reaches_the_hand_area(data):
    evoked = real.median_nerve()
    forward = peb.forward.template_forward(evoked.info)
    stc = peb.invert(evoked, forward, tmin=0.025, tmax=0.07).stc
    assert max(miss(stc, forward, time, real.HAND) for time in (0.03, 0.064)) < 20


def test_tones_reach_both_auditory_cortices(data):
    evoked = mne.grand_average(real.tones())
    sources = peb.invert(evoked, peb.forward.template_forward(evoked.info)).sources.query("probability > 0.9")
    places = sources[["x_mm", "y_mm", "z_mm"]].to_numpy()
    assert np.linalg.norm(places[:, None] - real.AUDITORY, axis=2).min(axis=0).max() < 25


def test_nothing_is_claimed_before_the_stimulus(data):
    for evoked in (real.median_nerve(), mne.grand_average(real.tones())):
        fit = peb.invert(evoked, peb.forward.template_forward(evoked.info), tmin=evoked.tmin, tmax=-0.005)
        assert fit.sources.query("probability > 0.9").empty
