import mne
import numpy as np
import pytest

import peb
from peb.fusion import align_runs, run_fields
from peb.sensors.channels import Channels
from tests.scenes import CURRENT, PLACES, assert_finds_both, miss, respond


@pytest.fixture(scope="module")
def runs(cache):
    """The same response with the head in two places 25 mm apart: averages, forward models and a covariance."""
    evokeds, forwards = [], []
    for seed, (shift, turn) in enumerate([((0, -0.01, 0.008), 0.1), ((0, 0.014, 0), -0.1)]):
        info = peb.simulate.sensors(montage=None)
        move = mne.transforms.translation(*shift) @ mne.transforms.rotation(z=turn)
        info["dev_head_t"]["trans"] = move @ info["dev_head_t"]["trans"]
        forwards.append(peb.forward.template_forward(info, spacing="oct5"))
        evoked, cov = respond(forwards[-1], info, nave=100 + 50 * seed, seed=seed)
        evokeds.append(evoked)
    return evokeds, forwards, cov


@pytest.fixture(scope="module")
def joint(runs):
    return peb.invert(*runs)


def test_a_map_turns_its_run_s_lead_field_into_the_central_one(runs):
    forwards, info = runs[1], runs[0][0].info
    channels = Channels(tuple(info.ch_names), tuple(info.get_channel_types()))
    scales = np.where(channels.of("mag"), 4e-14, 25e-13)
    maps = align_runs(run_fields(forwards, channels), 1, channels, np.eye(306), scales)
    moved, central = (each["sol"]["data"] for each in forwards)
    errors = [np.linalg.norm((each - central) / scales[:, None]) for each in (maps[0] @ moved, moved)]
    assert errors[0] < 0.1 * errors[1]
    np.testing.assert_allclose(maps[1] * scales / scales[:, None], np.eye(306), atol=1e-9)


def test_runs_of_one_condition_give_one_estimate_that_beats_a_single_lead_field(runs, joint):
    evokeds, forwards, cov = runs
    assert [each.nave for each in joint.conditions] == [250]
    assert_finds_both(joint, forwards[0], within=8)
    assert joint.sources["peak_nam"][:2].to_numpy() == pytest.approx(1e9 * CURRENT, rel=0.25)
    naive = peb.invert(mne.combine_evoked(evokeds, "nave"), forwards[0], cov)
    assert miss(naive.stc, forwards[0], 0.2, PLACES[1]) > miss(joint.stc, forwards[0], 0.2, PLACES[1])


def test_the_order_of_the_runs_does_not_matter(runs, joint):
    reversed_ = peb.invert(runs[0][::-1], runs[1][::-1], runs[2])
    np.testing.assert_allclose(reversed_.stc.data, joint.stc.data, atol=1e-3 * np.abs(joint.stc.data).max())


def test_apply_chooses_the_lead_field_by_the_head_position_after_saving(runs, joint, tmp_path):
    joint.save(tmp_path / "a-peb.h5")
    read = peb.read_inversion(tmp_path / "a-peb.h5")
    mean = sum(evoked.nave / 250 * read.apply(evoked).data for evoked in runs[0])
    np.testing.assert_allclose(mean, joint.stc.data, atol=1e-6 * np.abs(mean).max())
    elsewhere = runs[0][0].copy()
    elsewhere.info["dev_head_t"]["trans"][0, 3] += 0.01
    with pytest.raises(ValueError, match="match 0 of the fit's 2 runs; pass run="):
        read.apply(elsewhere)
    np.testing.assert_array_equal(read.apply(elsewhere, run=0).data, read.apply(runs[0][0]).data)


@pytest.mark.parametrize("measured", [True, False])
def test_a_move_of_the_head_is_not_taken_for_a_difference_between_conditions(runs, measured):
    evokeds = [evoked.copy() for evoked in runs[0]]
    evokeds[0].comment, evokeds[1].comment = "before", "after"

    def difference(forward):
        stcs = peb.invert(evokeds, forward, runs[2] if measured else None).stcs
        before, after = (stcs[name].data[:, [40, 60]] for name in ("before", "after"))
        return np.linalg.norm(before - after) / np.linalg.norm(after)

    assert difference(runs[1]) < 0.5 * difference(runs[1][0])


def test_runs_that_do_not_fit_together_are_refused(runs):
    evokeds, forwards, cov = runs
    with pytest.raises(ValueError, match="2 forward models for 1 recordings"):
        peb.invert(evokeds[0], forwards, cov)
    with pytest.raises(ValueError, match="differ in their times"):
        peb.invert([evokeds[0], evokeds[1].copy().crop(None, 0.3)], forwards, cov)
    with pytest.raises(ValueError, match="differ in their sources or orientation"):
        peb.invert(evokeds, [forwards[0], mne.convert_forward_solution(forwards[1], force_fixed=True)], cov)
    with pytest.raises(TypeError, match=r"cov_a \+ cov_b"):
        peb.invert(evokeds, forwards, [cov, cov])
