import mne
import numpy as np
import pytest
from scipy import stats

import peb
from tests.scenes import PLACES, assert_finds_both, miss, mni, projector, respond, truth


def test_default_finds_both_sources_and_says_where(fit, both, forward):
    assert fit.converged
    assert_finds_both(fit, forward, 10)
    sure = fit.sources.query("probability > 0.9").sort_values("peak_time")
    true = np.abs(truth(forward).data[:, [40, 60]]).argmax(axis=0)
    assert np.all(np.linalg.norm(mni(forward)[sure["source"]] - mni(forward)[true], axis=1) <= sure["radius_95_mm"])
    np.testing.assert_allclose(sure[["x_mm", "y_mm", "z_mm"]], mni(forward)[sure["source"]])
    np.testing.assert_allclose(sure["peak_time"], [0.1, 0.2], atol=0.011)
    assert peb.invert(both[0], forward, both[1], head_error_mm=1).probability.data[true].min() > 0.5
    assert np.median(fit.probability.data) < 0.01
    assert "2 sources found" in repr(fit)


def test_the_same_call_gives_the_same_answer(both, forward, fit):
    np.testing.assert_array_equal(peb.invert(both[0], forward, both[1], random_state=7).stc.data, fit.stc.data)


def test_minimum_norm_is_the_dense_formula_at_the_reported_weights(eeg, forward):
    # Without a baseline, nothing updates the covariance.
    evoked, cov = eeg[0].crop(0), eeg[1]
    fit = peb.invert(evoked, forward, cov, priors="iid", orientation="fixed", baseline=None, n_modes=(60, None))
    noise, source = fit.hyperparameters["weight"]
    reference = np.linalg.svd(np.ones((1, 61)))[2][1:]
    gain = reference @ mne.convert_forward_solution(forward, force_fixed=True)["sol"]["data"][-61:]
    powers, axes = np.linalg.eigh(reference @ cov.data[-61:, -61:] @ reference.T / evoked.nave)
    errors = axes * (noise * powers) @ axes.T
    weights = source * gain.T @ np.linalg.inv(source * gain @ gain.T + errors)
    expected = weights @ reference @ evoked.data
    np.testing.assert_allclose(fit.stc.data, expected, atol=1e-3 * expected.max())
    np.testing.assert_allclose(
        fit.dspm.data, expected / np.sqrt(np.diag(weights @ (axes * powers @ axes.T) @ weights.T))[:, None], atol=0.02
    )


def test_standard_deviation_covers_the_truth_when_the_model_is_right(forward, info):
    times = np.arange(-20, 80) / 200
    waves = 1e-7 * np.exp(-0.5 * ((times - np.c_[[0.1, 0.2, 0.3]]) / 0.02) ** 2)
    stc = peb.simulate.diffuse(forward, waves, sfreq=200.0, tmin=-0.1, random_state=0)
    evoked, cov = peb.simulate.recording(forward, info, stc, random_state=0)
    fit = peb.invert(evoked, forward, cov, priors="iid", orientation="fixed")
    scores = ((fit.stc.data - stc.data) / fit.std.data)[:, [40, 60, 80]]
    assert np.mean(np.abs(scores) < stats.norm.ppf(0.975)) > 0.85
    assert scores.std() == pytest.approx(1, abs=0.35)


def test_a_noisier_modality_is_found_and_discounted(both, forward):
    evoked, cov = both[0].copy(), both[1]
    evoked.data[-61:] += (
        10
        * np.linalg.cholesky(cov.data[-61:, -61:] / evoked.nave)
        @ np.random.default_rng(0).standard_normal((61, 100))
    )
    fit = peb.invert(evoked, forward, cov)
    weights = fit.modalities.set_index("modality")["weight"]
    assert 20 * weights["eeg"] < min(weights["mag"], weights["grad"])
    assert_finds_both(fit, forward)


def test_hyperparameters_have_intervals_and_shares(fit):
    table = fit.hyperparameters
    assert table["share"].sum() == pytest.approx(1)
    assert np.all((table["weight_low"] <= table["weight"]) & (table["weight"] <= table["weight_high"]))
    assert list(table[table["level"] == "source"].nlargest(2, "share")["component"]) == ["patch 1", "patch 2"]
    assert set(table["level"]) == {"sensor", "source"}


def test_apply_is_the_same_filter_on_evoked_epochs_and_raw(both, fit):
    evoked = both[0]
    np.testing.assert_array_equal(fit.apply(evoked).data, fit.stc.data)
    epochs = mne.EpochsArray(np.array([evoked.data, 3 * evoked.data]), evoked.info, tmin=evoked.tmin)
    np.testing.assert_allclose(fit.apply(epochs)[1].data, 3 * fit.stc.data, atol=1e-18)
    raw = mne.io.RawArray(evoked.copy().apply_baseline((None, -0.005)).data, evoked.info)
    np.testing.assert_allclose(fit.apply(raw).data, fit.stc.data, atol=1e-18)


def test_apply_refuses_data_that_the_filter_does_not_fit(both, fit):
    evoked, name = both[0].copy(), both[0].ch_names[0]
    with pytest.raises(ValueError, match=f"{name} is missing"):
        fit.apply(evoked.copy().drop_channels(name))
    with pytest.raises(ValueError, match="Projector 'artefact'"):
        fit.apply(evoked.copy().add_proj(projector(evoked.ch_names[:2], np.array([0.6, 0.8]))).apply_proj())
    evoked.info["bads"] = [name]
    with pytest.raises(ValueError, match=f"{name} is bad"):
        fit.apply(evoked)


def test_one_epoch_gives_the_estimate_of_an_average(eeg, forward):
    evoked, cov = eeg
    epochs = mne.EpochsArray(evoked.data[None], evoked.info, tmin=evoked.tmin)
    np.testing.assert_array_equal(*(peb.invert(each, forward, cov).stc.data for each in (epochs, epochs.average())))


def test_several_conditions_must_be_asked_for_by_name(eeg, forward):
    fit = peb.invert([eeg[0], eeg[0].copy().crop(0, 0.3)], forward, eeg[1], priors="iid")
    assert [len(stc.times) for stc in fit.stcs.values()] == [100, 61]
    assert fit["simulated 2"].std.data.shape == (2052, 61)
    with pytest.raises(ValueError, match=r"stcs.*apply"):
        _ = fit.stc


def test_window_and_band_choose_what_the_priors_see(forward, info):
    evoked, cov = respond(forward, info)
    late = peb.invert(evoked, forward, cov, tmin=0.17, tmax=0.3)
    assert np.linalg.norm(late.sources[["x_mm", "y_mm", "z_mm"]] - PLACES[1], axis=1).max() < 15
    np.testing.assert_allclose(late.stc.times, evoked.times, atol=1e-9)
    assert not len(peb.invert(evoked, forward, cov, fmin=50).sources.query("probability > 0.9"))


@pytest.mark.parametrize("orientation", ["fixed", "loose", "free"])
def test_stc_is_the_normal_part_of_the_vector(eeg, forward, orientation):
    fit = peb.invert(eeg[0], forward, eeg[1], orientation=orientation)
    normals = mne.convert_forward_solution(forward, force_fixed=True)["source_nn"]
    np.testing.assert_allclose(np.einsum("sk,skt->st", normals, fit.vector.data), fit.stc.data, atol=1e-13)
    assert miss(fit.stc, forward) < 20


def test_mne_extracts_labels_from_the_estimate(fit, forward):
    labels = peb.forward.template_labels(20)
    courses = mne.extract_label_time_course(abs(fit.stc), labels, forward["src"], mode="mean")
    assert np.linalg.norm(1e3 * labels[courses[:, 40].argmax()].pos - PLACES[0], axis=1).min() < 10


@pytest.mark.parametrize("priors", ["msp", "iid", "coh", "ebb"])
def test_a_volume_gives_magnitudes_at_the_dipole(info, volume, priors, falls_short):
    source, moment = np.linalg.norm(volume["source_rr"] - [0.035, 0, 0.08], axis=1).argmin(), [0, 3e-8, 0]
    field = volume["sol"]["data"][:, 3 * source : 3 * source + 3] @ moment
    cov = mne.make_ad_hoc_cov(info)
    noise = np.sqrt(cov.data)[:, None] * np.random.default_rng(0).standard_normal((len(field), 40))
    fit = peb.invert(mne.EvokedArray(np.outer(field, np.hanning(40)) + noise, info), volume, cov, priors=priors)
    assert isinstance(fit.stc, mne.VolSourceEstimate)
    np.testing.assert_allclose(fit.vector.magnitude().data, fit.stc.data, atol=1e-13)
    assert np.linalg.norm(volume["source_rr"][fit.stc.data[:, 20].argmax()] - volume["source_rr"][source]) < 0.02
    if priors == "msp":
        falls_short("The cosine with the true direction is 0.77.")
    assert fit.vector.data[source, 1, 20] > 0.8 * fit.stc.data[source, 20]


def test_one_source_that_takes_several_patches_is_reported_once(forward, info):
    stc = peb.simulate.patches(forward, PLACES[1], 3e-7 * np.hanning(40), sfreq=200.0, width_mm=10)
    evoked, cov = peb.simulate.recording(forward, info, stc, nave=200, random_state=0)
    fit = peb.invert(evoked, forward, cov, priors=peb.priors.MSP(widths_mm=[2]), orientation="fixed")
    first = fit.sources.iloc[0]
    assert fit.hyperparameters["component"].str.startswith("patch").sum() > len(fit.sources)
    assert np.linalg.norm(first[["x_mm", "y_mm", "z_mm"]].to_numpy(float) - PLACES[1]) < first["radius_95_mm"]
    assert first["extent_mm"] > 2 * 2.355


def test_the_bands_of_the_moments_hold_the_true_net_moments(forward, info):
    normals, scores = mne.convert_forward_solution(forward, force_fixed=True)["source_nn"], []
    for seed in range(4):
        evoked, cov = respond(forward, info, seed=seed)
        fit = peb.invert(evoked.pick("eeg"), forward, cov)
        for at, (mean, std) in enumerate(zip(*fit.moments, strict=True)):
            on_its_side = mni(forward)[:, 0] * fit.sources["x_mm"][at] > 0
            true = (normals @ fit.source_table.axes[at] * on_its_side) @ truth(forward).data
            assert true.max() > 5 * std[true.argmax()]
            scores.append((mean - true) / std)
    assert np.mean(np.abs(scores) < 1.96) > 0.9
    assert np.std(scores) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("priors", ["msp", "iid"])
def test_the_fitted_field_is_the_lead_field_times_the_currents(eeg, forward, priors):
    fit = peb.invert(eeg[0], forward, eeg[1], priors=priors, baseline=None)
    names = list(fit.filter.channels.names)
    field = mne.pick_channels_forward(forward, names, ordered=True)["sol"]["data"] @ fit.vector.data.reshape(-1, 100)
    for ours, theirs in zip(fit.at_sensors, (eeg[0].get_data(names), field), strict=True):
        np.testing.assert_allclose(ours, theirs - theirs.mean(axis=0), atol=0.02 * np.abs(theirs).max())


def test_ongoing_activity_keeps_the_sensors_root_mean_square_in_the_band(eeg, forward):
    pattern = eeg[0].data[:, 40] - eeg[0].data[:, 40].mean()
    waves = np.sin(2 * np.pi * np.outer([10, 30], np.arange(2000) / 200)).sum(axis=0)
    noise = 1e-8 * np.random.default_rng(0).standard_normal((61, 2000))
    fit = peb.invert(mne.io.RawArray(np.outer(pattern, waves) + noise, eeg[0].info), forward, fmin=8, fmax=13)
    expected = np.abs(pattern[np.argsort(eeg[0].ch_names)]) / np.sqrt(2)
    np.testing.assert_allclose(fit.sensors.ongoing[0], expected, atol=0.02 * expected.max())
    np.testing.assert_allclose(fit.sensors.ongoing[1], expected, atol=0.15 * expected.max())
