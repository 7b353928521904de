import mne
import numpy as np
import pytest
from scipy import signal

import peb
from tests.scenes import CURRENT, assert_finds_both, respond, truth


def with_gain(forward, factor):
    changed = forward.copy()
    changed["sol"]["data"][mne.pick_types(changed["info"], eeg=True)] *= factor
    return changed


def by_modality(fit):
    return fit.modalities.set_index("modality")


@pytest.mark.parametrize("factor", [0.4, 2.5])
@pytest.mark.parametrize("measured", [True, False])
def test_a_wrong_gain_on_the_eeg_lead_field_is_found_and_undone(both, forward, factor, measured):
    fit = peb.invert(both[0], with_gain(forward, factor), both[1] if measured else None)
    table = by_modality(fit)
    assert table.loc["eeg", "gain"] * factor == pytest.approx(1, abs=0.2)
    assert table.loc[["mag", "grad"], "gain"].tolist() == [1, 1]
    assert fit.sources["peak_nam"][:2].to_numpy() == pytest.approx(1e9 * CURRENT, rel=0.3)
    assert_finds_both(fit, forward)


def test_a_minimum_norm_finds_the_gain_of_diffuse_activity(forward, info):
    waves = 40e-9 * np.sin(np.outer(np.arange(1, 7), np.linspace(0, 2 * np.pi, 80)))
    stc = peb.simulate.diffuse(forward, waves, sfreq=info["sfreq"], random_state=0)
    evoked, cov = peb.simulate.recording(with_gain(forward, 1.6), info, stc, nave=200, random_state=0)
    eeg = by_modality(peb.invert(evoked, forward, cov, priors="iid")).loc["eeg"]
    assert abs(eeg["gain"] - 1.6) < 4 * eeg["gain_std"] < 0.4


def test_every_modality_reports_its_part(fit):
    table = by_modality(fit)
    assert table["channels"].to_dict() == {"mag": 102, "grad": 204, "eeg": 61}
    assert table["precision_share"].sum() == pytest.approx(1)
    assert table["precision_share"].min() > 0.05
    assert table["variance_explained"].between(0.6, 1).all()
    assert table["weight"].between(0.3, 3).all()


@pytest.mark.parametrize("measured", [True, False])
def test_a_noisier_modality_gets_less_weight_and_less_say(both, forward, measured):
    evoked, cov = both[0].copy(), both[1] if measured else None
    rows = mne.pick_types(evoked.info, meg="grad")
    evoked.data[rows] += 6e-13 * np.random.default_rng(0).standard_normal((len(rows), len(evoked.times)))
    clean, noisy = (by_modality(peb.invert(each, forward, cov)) for each in (both[0], evoked))
    assert noisy.loc["grad", "weight"] < (0.5 if measured else 0.6) * clean.loc["grad", "weight"]
    assert noisy.loc["grad", "precision_share"] < 0.7 * clean.loc["grad", "precision_share"]


@pytest.mark.parametrize(("lost", "kept", "level"), [("meg", "eeg", 1), ("meg", "eeg", 30), ("eeg", "meg", 1)])
def test_a_modality_replaced_by_noise_gives_the_fit_of_the_other(both, forward, info, lost, kept, level):
    (evoked, cov), noise = both, peb.simulate.recording(forward, info, 0 * truth(forward), nave=200, random_state=5)[0]
    spoilt, rows = evoked.copy(), mne.pick_types(evoked.info, meg=lost == "meg", eeg=lost == "eeg")
    spoilt.data[rows] = level * noise.data[rows]
    fit, alone = peb.invert(spoilt, forward, cov), peb.invert(evoked.copy().pick(kept), forward, cov)
    np.testing.assert_allclose(fit.stc.data, alone.stc.data)
    assert by_modality(fit).query("weight == 0")["channels"].sum() == len(rows)


def test_without_a_covariance_a_modality_of_unequal_noise_is_left_out(forward, info):
    evoked, rng = respond(forward, info, nave=30)[0], np.random.default_rng(0)
    slow = signal.lfilter([1], [1, -0.9], rng.standard_normal(evoked.data[:306].shape))
    evoked.data[:306] = slow * evoked.data[:306].std(axis=1, keepdims=True) * rng.lognormal(0, 0.5, (306, 1))
    fit, alone = peb.invert(evoked, forward), peb.invert(evoked.copy().pick("eeg"), forward)
    np.testing.assert_allclose(fit.stc.data, alone.stc.data)


def test_fusion_narrows_the_posterior_at_an_equal_number_of_modes(forward, info):
    evoked, cov = respond(forward, info, nave=30)

    def variance(kinds):
        fit = peb.invert(evoked.copy().pick(kinds), forward, cov, priors="iid", n_modes=(40, None))
        return np.mean(fit.std.data**2)

    assert variance(["meg", "eeg"]) < min(variance("mag"), variance("grad"), variance("eeg"))
