import tracemalloc

import mne
import numpy as np
import pytest
from hypothesis import given, strategies as st

import peb
from tests.scenes import PLACES, mni, waveforms

BANDS = {"alpha": (8, 13), "beta": (15, 30)}


@pytest.fixture(scope="module")
def labels(cache):
    return peb.forward.template_labels(8)


@pytest.fixture(scope="module")
def raw(forward, info):
    """Each second, a response at the first place at 0.35 s, and 10 Hz of any phase at the second from 0.5 s."""
    times, rng = np.arange(200) / 200, np.random.default_rng(0)
    bursts = 60e-9 * np.sin(20 * np.pi * times + rng.uniform(0, 7, (40, 1))) * (times >= 0.5)
    courses = [np.tile(2 * waveforms(times - 0.25)[0], 40), bursts.ravel()]
    stc = peb.simulate.patches(forward, PLACES, courses, sfreq=200, width_mm=3)
    return peb.simulate.continuous(forward, info, stc, random_state=0)


@pytest.fixture(scope="module")
def epochs(raw):
    return mne.EpochsArray(raw.get_data().reshape(-1, 40, 200).swapaxes(0, 1), raw.info, tmin=-0.25)


@pytest.fixture(scope="module")
def alpha(epochs, forward, both):
    return peb.invert(epochs, forward, both[1], fmin=8, fmax=13)


def distance(stc, forward, place):
    return np.linalg.norm(mni(forward)[np.abs(stc.data).max(axis=1).argmax()] - place)


def test_epochs_without_a_band_are_fitted_as_their_average(epochs, forward):
    fit = peb.invert(epochs, forward, tmax=0.2)
    np.testing.assert_allclose(fit.stc.data, fit.apply(epochs.average()).data)
    assert fit.settings["activity"] == "evoked"
    assert distance(fit.stc.copy().crop(0.1, 0.1), forward, PLACES[0]) < 15


@pytest.mark.parametrize("priors", [None, "msp"])
def test_induced_and_evoked_power_lie_at_their_own_sources(epochs, forward, both, priors):
    fit = peb.invert(epochs, forward, both[1], fmin=2, fmax=13, priors=priors)
    power = fit.power(epochs, {"alpha": (8, 13), "slow": (2, 8)}, windows={"early": (0, 0.2), "late": (0.25, None)})
    assert distance(power.get("alpha", "late", "induced"), forward, PLACES[1]) < 15
    assert distance(power.get("slow", "early", "evoked"), forward, PLACES[0]) < 15
    assert power.get("alpha", "late", "evoked").data.max() < 0.1 * power.get("alpha", "late").data.max()


def test_a_fit_to_induced_activity_ignores_what_every_trial_shares(epochs, forward, both):
    louder = mne.EpochsArray(epochs.get_data() + 9 * epochs.average().data, epochs.info, tmin=epochs.tmin)
    fits = [peb.invert(each, forward, both[1], activity="induced") for each in (epochs, louder)]
    np.testing.assert_allclose(fits[0].ongoing, fits[1].ongoing, rtol=1e-3)


def test_the_effective_samples_are_twice_the_bandwidth_times_the_duration(raw, forward):
    noise = mne.io.RawArray(1e-6 * np.random.default_rng(0).standard_normal((61, 8000)), raw.copy().pick("eeg").info)
    for each in (noise, noise.copy().resample(500)):
        fit = peb.invert(each, forward, priors="iid", fmin=10, fmax=20)
        assert fit.n_samples == pytest.approx(2 * 10 * 40, rel=0.08)
    narrow = noise.copy().filter(12, 14, l_trans_bandwidth=0.3, h_trans_bandwidth=0.3)
    hidden = mne.io.RawArray(narrow.get_data(), noise.info)
    assert peb.invert(hidden, forward, priors="iid", fmin=10, fmax=20).n_samples == pytest.approx(2 * 2.3 * 40, rel=0.2)


def test_a_fit_to_raw_data_gives_power_and_says_why_it_has_no_stc(raw, forward, tmp_path):
    peb.invert(raw, forward, fmin=8, fmax=13).save(tmp_path / "a-peb.h5")
    fit = peb.read_inversion(tmp_path / "a-peb.h5")
    power = fit.power(raw, BANDS)
    assert distance(power["alpha"], forward, PLACES[1]) < 15
    np.testing.assert_allclose(fit.ongoing**2, power["alpha"].data[:, 0], rtol=1e-2)
    with pytest.raises(ValueError, match=r"fit\.power.*fit\.apply"):
        _ = fit.stc
    fit.report(tmp_path / "a.html")


def test_spans_annotated_as_bad_count_for_nothing(raw, alpha):
    spoilt = mne.io.RawArray(raw.get_data(), raw.info, first_samp=1234)
    spoilt[:, 2000:2400] = np.nan
    spoilt.set_annotations(mne.Annotations([10], [2], ["BAD_jump"]))
    np.testing.assert_allclose(alpha.power(spoilt, BANDS).total.sum(0), alpha.power(raw, BANDS).total.sum(0), rtol=0.05)


def test_power_is_that_of_the_band_passed_source_time_courses(raw, alpha):
    currents = mne.filter.filter_data(
        alpha.apply(raw).data[::20], 200, 15, 30, l_trans_bandwidth=0.5, h_trans_bandwidth=0.5
    )
    np.testing.assert_allclose(alpha.power(raw, BANDS)["beta"].data[::20, 0], np.mean(currents**2, axis=1), rtol=0.1)


@given(st.floats(1, 99))
def test_two_bands_that_cover_all_frequencies_sum_to_the_variance(epochs, alpha, labels, edge):
    power = alpha.power(epochs[:2], {"low": (0, edge), "high": (edge, 100)}, labels=labels[0], per_trial=True)
    variances = [stc.in_label(labels[0]).data.var(axis=1).mean() for stc in alpha.apply(epochs[:2])]
    np.testing.assert_allclose(power.trials.sum(axis=2).ravel(), variances, rtol=1e-4)


def test_trials_average_to_the_total_for_sources_labels_and_volumes(epochs, alpha, labels, volume):
    deep = peb.invert(epochs, volume, fmin=8, fmax=13)
    for fit, places in ((alpha, None), (alpha, labels), (deep, None)):
        power = fit.power(epochs[:5], BANDS, labels=places, per_trial=True)
        np.testing.assert_allclose(power.trials.mean(axis=0), power.total, rtol=1e-4)
    assert list(alpha.power(epochs, BANDS, labels=labels).to_data_frame().iloc[1, :3]) == [
        labels[0].name,
        "beta",
        "all",
    ]


def test_label_courses_of_trials_average_to_mne_s_of_the_evoked_response(epochs, alpha, labels, forward):
    # MNE takes the signs from the vertices' own normals, and the currents follow those of their patches of cortex.
    src = forward["src"].copy()
    for number, part in enumerate(src):
        part["nn"][part["vertno"]] = alpha.filter.space.frames[alpha.filter.space.parts == number, 0]
    expected = mne.extract_label_time_course(alpha.stc, labels, src, "mean_flip")
    np.testing.assert_allclose(alpha.apply(epochs, labels=labels).mean(axis=0), expected, atol=1e-4 * expected.max())


def test_many_epochs_never_become_source_time_courses(epochs, alpha, labels):
    many = mne.EpochsArray(np.tile(epochs.get_data(), (6, 1, 1)), epochs.info, tmin=epochs.tmin)
    tracemalloc.start()
    alpha.power(many, BANDS, labels=labels, per_trial=True), alpha.apply(many, labels=labels)
    estimates = alpha.apply(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.3 * 8 * len(many) * alpha.stc.data.size
    np.testing.assert_allclose(estimates[41].data, alpha.apply(epochs[1])[0].data, atol=1e-4 * alpha.stc.data.max())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bands": (8, 13)}, "name each one's two ends"),
        ({"bands": {"fast": (90, 150)}}, "from 0 to 100"),
        ({"bands": {"slow": (1, 2)}, "windows": {"brief": (0, 0.05)}}, "too short to hold band 'slow'"),
        ({"windows": {"late": (200, 500)}}, "seconds rather than milliseconds"),
        ({"labels": []}, "labels is empty"),
    ],
)
def test_bad_requests_for_power_are_refused(epochs, alpha, options, message):
    with pytest.raises(ValueError, match=message):
        alpha.power(epochs, **options)
