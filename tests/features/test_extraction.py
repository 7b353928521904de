import tracemalloc

import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import fft, signal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import peb
from peb import features
from peb.features import envelopes
from peb.features.signals import Piece
from tests.scenes import PLACES, mni

ALPHA = {"alpha": (8, 13)}


def band_passed(data, band=(8, 13)):
    return mne.filter.filter_data(data, 200, *band, l_trans_bandwidth=0.3, h_trans_bandwidth=0.3)


def around(forward, places):
    """A label of the sources within 15 mm of each place."""
    sources, labels = peb.anatomy.sources.read_sources(forward), []
    for number, place in enumerate(places):
        near = (np.linalg.norm(mni(forward) - place, axis=1) < 15) & (sources.parts == int(place[0] > 0))
        labels.append(mne.Label(sources.vertices[near], hemi="rh" if place[0] > 0 else "lh", name=f"place{number}"))
    return labels


def test_power_is_the_log_mean_square_of_the_band_passed_currents(smooth, raw, labels):
    short = raw.copy().crop(0, 20)
    currents = smooth.apply(short).in_label(labels[3]).data
    table = features.extract(smooth, short, labels=labels, person="007")
    expected = np.log10(np.mean((1e9 * band_passed(currents)) ** 2))
    assert table.loc["007", f"power.alpha:{labels[3].name}"] == pytest.approx(expected, abs=0.03)
    numbers, names = features.blocks(table)
    assert names == ["power.delta", "power.theta", "power.alpha", "power.beta", "power.gamma"]
    assert numbers.tolist() == np.repeat(range(5), len(labels)).tolist()


def test_every_feature_is_finite_where_the_filter_passes_nothing(raw, forward, labels):
    fit = peb.invert(raw, forward, priors=labels[0])
    assert fit.power(raw, ALPHA, labels=labels).total[1:].max() == 0
    assert np.isfinite(features.extract(fit, raw, "all", labels=labels).drop(columns="alpha_peak:brain")).all(axis=None)
    by_source = features.extract(fit, raw, bands=ALPHA)
    assert np.ptp(by_source.to_numpy()) == pytest.approx(8)
    assert by_source.columns[-1] == f"power.alpha:fsaverage-rh-{forward['src'][1]['vertno'][-1]}"


def test_a_list_of_runs_is_pooled_by_duration(smooth, raw, labels):
    parts = [raw.copy().crop(0, 9.995), raw.copy().crop(10)]
    parts[0].apply_function(lambda values: 3 * values)
    whole = mne.io.RawArray(np.hstack([part.get_data() for part in parts]), raw.info)
    pooled, expected = (features.extract(smooth, each, "all", labels=labels) for each in (parts, whole))
    pd.testing.assert_frame_equal(pooled, expected, rtol=1e-6)


@pytest.mark.parametrize("hertz", [8.3, 10.4, 12.1])
def test_the_alpha_peak_is_at_the_simulated_rhythm(smooth, record, hertz):
    raw = record(np.c_[[0, 60e-9]] * np.sin(2 * np.pi * hertz * np.arange(6000) / 200))
    assert features.extract(smooth, raw, "alpha_peak").iloc[0, 0] == pytest.approx(hertz, abs=0.05)


@pytest.mark.parametrize("exponent", [0, 1, 2.5])
def test_power_law_noise_has_its_slope_and_no_alpha_peak(smooth, cap, labels, exponent):
    white = np.random.default_rng(0).standard_normal((cap["nchan"], 12_000))
    data = 1e-6 * fft.irfft(fft.rfft(white) * np.maximum(fft.rfftfreq(12_000, 1 / 200), 0.5) ** (-exponent / 2))
    table = features.extract(smooth, mne.io.RawArray(data, cap), ["slope", "alpha_peak"], labels=labels)
    assert table["slope:brain"].item() == pytest.approx(-exponent, abs=0.04)
    np.testing.assert_allclose(table.filter(like="slope:parcel"), -exponent, atol=0.15)
    assert np.isnan(table["alpha_peak:brain"].item())


def test_neither_a_rhythm_nor_a_low_pass_filter_bends_the_slope(smooth, raw, record):
    expected = features.extract(smooth, record(np.zeros((2, 12_000))), "slope").iloc[0, 0]
    assert features.extract(smooth, raw, "slope").iloc[0, 0] == pytest.approx(expected, abs=0.01)
    low = record(np.zeros((2, 12_000))).filter(None, 22)
    assert features.extract(smooth, low, "slope").iloc[0, 0] == pytest.approx(expected, abs=0.2)


def test_latency_is_that_of_each_condition_s_response(smooth, epochs):
    table = features.extract(smooth, epochs, "latency")
    assert table.iloc[0].to_dict() == pytest.approx({"latency:early": 0.1, "latency:late": 0.2}, abs=0.004)
    pd.testing.assert_frame_equal(features.extract(smooth, epochs.average(by_event_type=True), "latency"), table)
    windowed = features.extract(smooth, epochs["late"], "latency", windows={"rise": (0.1, 0.18)})
    assert windowed["latency.rise:late"].item() == pytest.approx(0.18)


def test_envelopes_are_those_of_the_hilbert_transform(smooth, raw, labels):
    analytic = signal.hilbert(band_passed(smooth.apply(raw, labels=labels), (13, 30)))
    sizes, upper = np.abs(analytic), np.triu_indices(len(labels), 1)
    options = {"bands": {"beta": (13, 30)}, "labels": labels}
    table = features.extract(smooth, raw, ["variability", "correlation"], orthogonalize=False, **options)
    np.testing.assert_allclose(table.filter(like="variability").iloc[0], sizes.std(1) / sizes.mean(1), atol=0.015)
    np.testing.assert_allclose(table.filter(like="correlation").iloc[0], np.corrcoef(sizes)[upper], atol=0.03)
    ordered = np.array(
        [[np.corrcoef(abs(x), abs((y * x.conj()).imag / x))[0, 1] for y in analytic[:3]] for x in analytic[3:5]]
    )
    back = np.array(
        [[np.corrcoef(abs(y), abs((x * y.conj()).imag / y))[0, 1] for y in analytic[:3]] for x in analytic[3:5]]
    )
    names = [f"correlation.beta:{y.name}|{x.name}" for x in labels[3:5] for y in labels[:3]]
    corrected = features.extract(smooth, raw, "correlation", **options)
    np.testing.assert_allclose(corrected[names].iloc[0], (ordered + back).ravel() / 2, atol=0.03)


def test_the_correction_keeps_true_coupling_and_removes_leakage(smooth, record, forward):
    rng = np.random.default_rng(0)
    carriers = band_passed(rng.standard_normal((2, 24_000))) * 1e-6
    swell = 1 + 0.9 * np.sin(2 * np.pi * 0.2 * np.arange(24_000) / 200)
    options = {"bands": ALPHA, "labels": around(forward, [*PLACES, PLACES[1] + [0, 20, -5]])}
    coupled, apart = record(swell * carriers), record(carriers)
    assert features.extract(smooth, coupled, "correlation", **options)["correlation.alpha:place0|place1"].item() > 0.3
    leaky = features.extract(smooth, apart, "correlation", orthogonalize=False, **options)
    assert leaky["correlation.alpha:place1|place2"].item() > 0.5
    assert features.extract(smooth, apart, "correlation", **options).abs().max(axis=None) < 0.08
    steady, swelling = (
        features.extract(smooth, each, "variability", **options).iloc[0, 1] for each in (apart, coupled)
    )
    assert steady == pytest.approx(np.sqrt(4 / np.pi - 1), abs=0.03)
    assert swelling > 0.75


@given(st.integers(0, 99), st.floats(-5, 5), st.floats(-12, 3))
def test_a_scaled_copy_of_a_signal_has_no_corrected_correlation_with_it(seed, leak, exponent):
    first, second = np.random.default_rng(seed).standard_normal((2, 400)) * 10**exponent
    signals = envelopes.analytic([Piece(np.array([[first, second, leak * first]]), 100.0)], ALPHA)["alpha"]
    matrix = envelopes.correlation(signals, orthogonalize=True)
    assert matrix[0, 2] == 0
    assert np.abs(matrix).max() <= 1


def test_covariances_are_those_of_the_band_passed_sensors_on_the_average_reference(smooth, raw):
    table = features.extract(smooth, raw.copy().set_eeg_reference([raw.ch_names[5]]), "covariance")
    matrices, bands, channels = features.covariances(table)
    expected = np.cov(band_passed(raw.copy().set_eeg_reference().get_data(channels, units="uV"), (13, 30)))
    assert matrices.shape == (1, 5, 61, 61)
    np.testing.assert_allclose(matrices[0, bands.index("beta")], expected, atol=0.02 * expected.max())


def test_people_with_other_bad_channels_share_the_whole_array(smooth, raw, forward):
    spoilt = raw.copy().reorder_channels(raw.ch_names[::-1])
    spoilt.info["bads"] = raw.ch_names[3:5]
    mended = spoilt.copy().interpolate_bads()
    spoilt.apply_function(lambda values: np.nan * values, picks=spoilt.info["bads"])
    fits = {"a": (smooth, mended), "b": (peb.invert(spoilt, forward, priors="iid"), spoilt)}
    table = features.join(features.extract(*each, "covariance", person=name) for name, each in fits.items())
    matrices, _, channels = features.covariances(table)
    assert channels == sorted(raw.ch_names)
    np.testing.assert_allclose(matrices[1], matrices[0], atol=1e-6 * matrices.max())


def test_meg_covariances_hold_the_projectors_and_only_the_fitted_types(both, forward):
    evoked = both[0].copy().add_proj(mne.compute_proj_evoked(both[0], n_grad=0, n_mag=2, n_eeg=0))
    magnetometers = evoked.copy().pick("mag")
    evoked.info["bads"] = [name for name in evoked.ch_names if name not in magnetometers.ch_names[1:]]
    table = features.extract(peb.invert(evoked, forward, priors="iid"), evoked, "covariance", bands={"all": (0, 100)})
    matrices, _, channels = features.covariances(table)
    magnetometers.info["bads"] = magnetometers.ch_names[:1]
    expected = magnetometers.apply_proj().interpolate_bads(origin=(0, 0, 0.04)).get_data(channels, units="fT")
    np.testing.assert_allclose(matrices[0, 0], np.cov(expected, bias=True), atol=1e-6 * matrices.max())


def test_single_trials_keep_their_order_and_decode_their_event(smooth, epochs, labels):
    options = {"labels": labels, "per_trial": True, "windows": {"response": (0, 0.3)}, "bands": {"low": (1, 15)}}
    table = features.extract(smooth, [epochs["late"], epochs["early"], epochs[:4]], ["power", "latency"], **options)
    assert table.index[[0, 1, 30]].tolist() == [
        ("person", 0, 0, "early"),
        ("person", 0, 1, "late"),
        ("person", 1, 0, "early"),
    ]
    first = table.xs(0, level="run")
    events = first.index.get_level_values("event").to_numpy()
    assert cross_val_score(LogisticRegression(), first.filter(like="power"), events, cv=3).mean() > 0.9
    assert first["latency.response:brain"].groupby("event").median().tolist() == pytest.approx([0.1, 0.2], abs=0.01)


def test_a_trial_s_row_is_what_that_trial_gives_alone(smooth, raw, labels):
    lazy = mne.make_fixed_length_epochs(raw.copy().crop(0, 7.995), 2)
    table = features.extract(smooth, lazy, "all", labels=labels, per_trial=True)
    alone = features.extract(smooth, lazy[2], "all", labels=labels)
    np.testing.assert_allclose(table.iloc[2], alone.iloc[0], atol=1e-5)


def test_spans_annotated_as_bad_reach_no_feature(smooth, raw, labels):
    marked = raw.copy().set_annotations(mne.Annotations([10], [2], ["BAD_jump"]))
    expected = features.extract(smooth, marked, "all", labels=labels)
    marked[:, 2000:2400] = np.nan
    pd.testing.assert_frame_equal(features.extract(smooth, marked, "all", labels=labels), expected)


def test_the_source_time_courses_are_never_held(smooth, raw, labels):
    tracemalloc.start()
    features.extract(smooth, raw, "all", labels=labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.1 * 8 * len(smooth.filter.space) * raw.n_times


def test_all_leaves_out_what_short_epochs_cannot_give(smooth, epochs, labels, log):
    table = features.extract(smooth, epochs.copy().crop(-0.2, 0.5), "all", labels=labels, bands=ALPHA)
    assert features.blocks(table)[1] == [*(f"{kind}.alpha" for kind in features.KINDS[:4]), "latency"]
    assert "under 1 s has no slope" in log.text


def test_a_block_that_a_person_lacks_is_nan(smooth, raw, epochs, labels):
    data = {"rest": raw, "task": epochs.average(by_event_type=True)}
    kinds = ["slope", "latency", "power"]
    table = features.join(features.extract(smooth, data[name], kinds, labels=labels, person=name) for name in data)
    numbers, names = features.blocks(table)
    missing = table.isna().T.groupby(np.array(names)[numbers]).mean()
    assert missing[missing.any(axis=1)].to_dict() == {
        "rest": {"latency": 1, "slope": 0},
        "task": {"latency": 0, "slope": 1},
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": "powr"}, "choose from power"),
        ({"kinds": "correlation"}, "measured on labels"),
        ({"kinds": "latency"}, "continuous recording has no latency"),
        ({"kinds": "slope", "windows": {"brief": (0, 0.5)}}, "needs 1 s"),
        ({"kinds": "covariance", "bands": {"fast": (90, 150)}}, "from 0 to 100"),
        ({"kinds": "covariance", "windows": {"brief": (0, 0.05)}}, "too short to hold band 'delta'"),
        ({"bands": {"a:b": (8, 13)}}, "rename the band"),
        ({"windows": (0, 1)}, "name each one's two ends"),
        ({"per_trial": True}, "needs mne.Epochs"),
        ({"runs": [0, 1]}, "one for each"),
    ],
)
def test_bad_requests_for_features_are_refused(smooth, raw, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        features.extract(smooth, raw, **options)
