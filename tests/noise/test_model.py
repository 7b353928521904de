import mne
import numpy as np
import pytest

import peb
from peb.inverse.inputs import gather
from peb.inverse.options import Options
from peb.inverse.reduction import reduce_data
from tests.scenes import assert_finds_both, truth


@pytest.fixture(scope="module")
def cap(cache):
    info = peb.simulate.sensors(meg=False)
    return info, peb.forward.template_forward(info, spacing="oct5")


def trials(cap, size, seed=0, count=30):
    stc, rng = truth(cap[1]) * size, np.random.default_rng(seed)
    made = [peb.simulate.recording(cap[1], cap[0], stc, nave=1, random_state=rng) for _ in range(count)]
    return mne.EpochsArray([each.data for each, _ in made], made[0][0].info, tmin=stc.tmin), made[0][1]


def whitened(data, forward, cov):
    return reduce_data(gather(data, forward, cov, {"": peb.Model()}, Options())).temporal.whitened


def test_less_input_leaves_the_noise_less_known(cap):
    epochs, cov = trials(cap, 0)
    evoked = epochs.average()
    ways = (epochs, None), (evoked, cov), (evoked, None), (evoked.copy().crop(0), None)
    found = [whitened(data, cap[1], given) for data, given in ways]
    assert min(found[0].dof, found[1].dof) > 3 * found[2].dof > 9 * found[3].dof
    for each in found:
        assert np.mean(each.data**2) == pytest.approx(1, abs=0.3)


def test_an_ad_hoc_covariance_does_not_turn_the_brain_s_noise_into_sources(cap):
    for seed in range(3):
        evoked = trials(cap, 0, seed, count=2)[0].average()
        assert peb.invert(evoked, cap[1], mne.make_ad_hoc_cov(evoked.info)).sources.query("probability > 0.9").empty


def test_trials_alone_find_what_their_average_finds_under_the_true_covariance(cap):
    epochs, cov = trials(cap, 3)
    alone, known = peb.invert(epochs, cap[1]), peb.invert(epochs.average(), cap[1], cov)
    assert_finds_both(alone, cap[1])
    np.testing.assert_allclose(np.sort(alone.sources["peak_nam"]), np.sort(known.sources["peak_nam"]), rtol=0.25)


def test_a_contrast_among_the_conditions_adds_nothing(cap):
    (first, cov), second = trials(cap, 3, count=8), trials(cap, 2, seed=1, count=8)[0]
    evokeds = [first.average(), second.average()]
    contrast = mne.combine_evoked(evokeds, [1, -1])
    two, three = (peb.invert(each, cap[1], cov) for each in (evokeds, [*evokeds, contrast]))
    assert three.sources["source"].tolist() == two.sources["source"].tolist()
