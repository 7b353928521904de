import subprocess
import sys
from collections import Counter

import mne
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from matplotlib.figure import Figure
from scipy import linalg, signal

import peb
from benchmarks.imaging.covariance import factor_epochs
from peb.noise import compare_covariances, select_covariance
from peb.noise.selection import METHODS
from peb.report import plot_whitening
from tests.scenes import assert_finds_both, projector, truth

TYPES = np.array(["mag"] * 10 + ["grad"] * 20 + ["eeg"] * 14)
UNITS = np.array([{"mag": 1e-13, "grad": 4e-12, "eeg": 1e-5}[kind] for kind in TYPES])[:, None]
EEG = TYPES == "eeg"
MIXING = np.hstack([np.random.default_rng(0).standard_normal((44, 6)), np.diag(np.linspace(0.5, 1.5, 44))])
REFERENCE = np.eye(44) - np.outer(EEG, EEG) / EEG.sum()


def noise(count=30, seed=0, times=60):
    return UNITS * (MIXING @ np.random.default_rng(seed).standard_normal((count, MIXING.shape[1], times)))


def header(highpass=False):
    info = mne.create_info([f"{kind} {at}" for at, kind in enumerate(TYPES)], 100.0, list(TYPES))
    return mne.io.RawArray(np.zeros((44, 100)), info).filter(1, None, method="iir").info if highpass else info


HIGH_PASSED = header(highpass=True)


def cut(data, info=HIGH_PASSED, tmin=-0.4, **options):
    return mne.EpochsArray(data.copy(), info, tmin=tmin, **options)


def scaled(cov):
    rows = [cov.ch_names.index(name) for name in HIGH_PASSED.ch_names]
    return cov.data[np.ix_(rows, rows)] / UNITS / UNITS.T


def rank_of(cov):
    return np.linalg.matrix_rank(scaled(cov), rtol=1e-10)


def test_every_estimator_nears_the_true_covariance_with_its_terms_between_meg_and_eeg():
    expected = REFERENCE @ MIXING @ MIXING.T @ REFERENCE
    for cov in compare_covariances(cut(noise(300)), loading=1e-3).covariances.values():
        for block in (np.s_[:], np.ix_(EEG, ~EEG)):
            assert np.linalg.norm((scaled(cov) - expected)[block]) < 0.05 * np.linalg.norm(expected[block])


def test_without_loading_it_is_mnes_empirical_covariance():
    epochs = cut(noise(), baseline=(None, 0)).set_eeg_reference(projection=True).apply_proj()
    ours, theirs = (
        select_covariance(epochs, methods="diagonal_fixed", loading=0),
        mne.compute_covariance(epochs, tmax=0),
    )
    np.testing.assert_allclose(scaled(ours), scaled(theirs), rtol=2e-3, atol=1e-9)
    assert (ours.nfree, ours.ch_names, ours["projs"]) == (theirs.nfree, theirs.ch_names, theirs["projs"])


def test_the_table_ranks_all_five_and_the_selection_is_its_first():
    epochs = cut(noise())
    comparison, cov = compare_covariances(epochs), select_covariance(epochs)
    table = comparison.scores
    assert sorted(table.index) == sorted(METHODS)
    assert table["log_likelihood"].is_monotonic_decreasing
    assert (table["shrinkage"].isna() != table["rank"].isna()).all()
    assert (cov["method"], cov["loglik"]) == (comparison.best, table["log_likelihood"].max())
    assert table.loc[comparison.best, "rank"] == 6
    assert "rank 43, best: factor_analysis" in repr(comparison)
    np.testing.assert_array_equal(cov.data, comparison.covariances[comparison.best].data)
    assert set(compare_covariances(epochs, methods=["pca", "shrunk"]).covariances) == {"pca", "shrunk"}


def test_factor_analysis_wins_and_finds_the_rank_at_rank_10():
    for seed in range(5):
        comparison = compare_covariances(factor_epochs(10, 1000, seed), tmax=None)
        assert (comparison.best, comparison.scores.loc["factor_analysis", "rank"]) == ("factor_analysis", 10)


def test_shrinkage_wins_at_rank_40_with_few_samples():
    winners = Counter(select_covariance(factor_epochs(40, 200, seed), tmax=None)["method"] for seed in range(10))
    assert winners.most_common(1)[0][0] == "shrunk"
    assert not winners["pca"] + winners["factor_analysis"]


def test_fresh_noise_is_whitened_to_a_power_of_1_with_95_percent_within_the_bounds():
    def slow(count, seed):
        return cut(signal.lfilter([1], [1, -0.7], noise(count, seed, 80))[..., 20:])

    figure = plot_whitening(slow(25, 1), compare_covariances(slow(60, 0)), Figure())
    butterfly, powers = ([line.get_ydata() for line in axes.lines] for axes in figure.axes)
    values = np.array(butterfly[:-2])
    assert (len(values), len(powers)) == (43, len(METHODS) + 1)
    np.testing.assert_allclose(powers[0], np.mean(values**2, axis=0))
    assert np.mean(powers[0]) == pytest.approx(1, abs=0.1)
    assert np.mean(np.abs(values) < 1.96) == pytest.approx(0.95, abs=0.015)


def test_the_plot_shows_a_covariance_that_is_too_small():
    epochs = cut(noise())
    cov, small = select_covariance(epochs), select_covariance(cut(noise() / 2))
    right, wrong, _ = plot_whitening(epochs.average(), {"$": cov, "small": small}, Figure()).axes[1].lines
    np.testing.assert_allclose(wrong.get_ydata(), 4 * right.get_ydata())
    assert plot_whitening(epochs, cov, Figure()).axes[0].get_title().startswith("factor_analysis: rank 43")
    with pytest.raises(TypeError, match="a Covariance and a EpochsArray"):
        plot_whitening(cov, epochs)


def test_repeating_every_sample_changes_nothing_as_epochs_are_held_out_whole():
    data = noise(6, times=15)
    once, often = (compare_covariances(cut(each), tmax=None) for each in (data, np.repeat(data, 5, axis=2)))
    assert often.settings["shrunk"][0] == pytest.approx(once.settings["shrunk"][0], rel=0.3)
    assert often.scores.loc["pca", "log_likelihood"] == pytest.approx(once.scores.loc["pca", "log_likelihood"])


@pytest.mark.parametrize("applied", [False, True])
def test_no_estimator_refills_a_projector_or_the_reference(applied):
    vector = np.r_[np.random.default_rng(1).standard_normal(30), np.zeros(14)]
    epochs = cut(noise()).add_proj(projector(HIGH_PASSED.ch_names, vector / np.linalg.norm(vector)))
    for cov in compare_covariances(epochs.apply_proj() if applied else epochs).covariances.values():
        assert rank_of(cov) == 42
        assert [each["active"] for each in cov["projs"]] == [True]
        for removed in (vector, EEG):
            assert np.all(np.abs(cov.data @ removed) < 1e-9 * np.abs(cov.data) @ np.abs(removed))


def test_no_estimator_refills_what_ica_removed_even_if_the_baseline_is_too_short_to_show_it():
    kept = linalg.block_diag(*(np.linalg.qr(MIXING[:size, :size])[0][:, 4:] for size in (30, 14)))
    data = (UNITS * (kept @ kept.T @ REFERENCE @ (noise(8) / UNITS))).astype(np.float32)
    removed = linalg.null_space((REFERENCE @ kept).T)
    comparison = compare_covariances(cut(data, tmin=-0.02))
    assert comparison.rank == 36
    for cov in comparison.covariances.values():
        assert np.abs(scaled(cov) @ removed).max() < 1e-5


def test_fewer_samples_than_channels_still_give_the_full_rank():
    assert {rank_of(cov) for cov in compare_covariances(cut(noise(2, times=8), tmin=-0.07)).covariances.values()} == {
        43
    }


def test_maxwell_filtered_sensors_share_one_subspace():
    info = peb.simulate.sensors(montage=None)
    units = np.where(np.array(info.get_channel_types()) == "mag", 1e-13, 4e-12)[:, None]
    raw = mne.io.RawArray(units * np.random.default_rng(0).standard_normal((306, 600)), info)
    raw = mne.preprocessing.maxwell_filter(raw, origin=(0, 0, 0.04), regularize=None, bad_condition="ignore")
    span = linalg.orth(raw.get_data() / units, rcond=1e-9)
    for stop in (None, 0.5):
        comparison = compare_covariances(raw, tmax=stop)
        assert comparison.rank == span.shape[1] == 80
        for cov in comparison.covariances.values():
            matrix = cov.data / units / units.T
            np.testing.assert_allclose(span @ span.T @ matrix, matrix, atol=1e-8)


@given(seed=st.integers(0, 99), count=st.integers(2, 12), gains=st.tuples(*[st.floats(1e-3, 1e3)] * 3))
def test_units_channel_order_and_the_eeg_reference_do_not_matter(seed, count, gains):
    data, factors = noise(count, seed, 12), np.repeat(gains, [10, 20, 14])[:, None]
    changed = cut(factors * (data - EEG[:, None] * data[:, -1:]))
    changed.reorder_channels(list(np.random.default_rng(seed).permutation(changed.ch_names)))
    first, second = select_covariance(cut(data), tmax=None), select_covariance(changed, tmax=None)
    assert (second["method"], second["loglik"]) == (first["method"], pytest.approx(first["loglik"]))
    assert second.ch_names == changed.ch_names
    np.testing.assert_allclose(scaled(second) / factors / factors.T, scaled(first), atol=1e-6)


def test_a_list_is_pooled_on_the_channels_that_are_good_in_all():
    data, options = noise(), {"methods": "ledoit_wolf"}
    whole, first, second = cut(data), cut(data[:10]), cut(data[10:]).reorder_channels(HIGH_PASSED.ch_names[::-1])
    first.get_data(copy=False)[:, 3] = np.nan
    first.info["bads"], whole.info["bads"] = ["mag 3"], ["mag 3", "eeg 40"]
    pooled = select_covariance([first, second.drop_channels("eeg 40")], **options)
    assert (pooled["bads"], pooled.nfree) == (["mag 3", "eeg 40"], 30 * 41 - 1)
    np.testing.assert_allclose(scaled(pooled), scaled(select_covariance(whole, **options)), atol=1e-9)


@given(st.lists(st.integers(1, 3), min_size=12, max_size=12), st.booleans())
@settings(max_examples=8)
def test_how_the_trials_are_split_into_conditions_changes_nothing(codes, backwards):
    epochs = cut(noise(12) * np.linspace(1, 2, 12)[:, None, None], events=np.c_[100 * np.arange(12), [0] * 12, codes])
    whole = compare_covariances(epochs)
    split = compare_covariances([epochs[name] for name in sorted(epochs.event_id, reverse=backwards)])
    np.testing.assert_allclose(split.scores["log_likelihood"][whole.scores.index], whole.scores["log_likelihood"])
    np.testing.assert_allclose(scaled(split.covariances[split.best]), scaled(whole.covariances[whole.best]), atol=1e-6)


def test_the_order_of_runs_whose_events_coincide_changes_nothing():
    runs = [cut(noise(5, seed)) for seed in range(2)]
    np.testing.assert_allclose(scaled(select_covariance(runs)), scaled(select_covariance(runs[::-1])), atol=1e-6)


def test_offsets_are_removed_as_a_baseline_would():
    data = noise() + 100 * noise(seed=1, times=1)
    expected = select_covariance(cut(data, header(), baseline=(None, -0.01)))
    np.testing.assert_allclose(scaled(select_covariance(cut(data, header()))), scaled(expected), atol=1e-8)


def test_raw_data_are_used_whole_but_for_bad_annotations():
    data = noise(1, times=3000)[0] + 100 * UNITS
    clean = mne.io.RawArray(np.delete(data, np.s_[1000:1500], axis=1), header())
    data[:, 1000:1500] = np.nan
    raw = mne.io.RawArray(data, header(), first_samp=700).set_annotations(mne.Annotations(10, 5, "BAD_movement"))
    cov, expected = select_covariance(raw), REFERENCE @ MIXING @ MIXING.T @ REFERENCE
    assert (cov.nfree, select_covariance(raw, 2, 8).nfree) == (2499, 600)
    np.testing.assert_allclose(scaled(cov), scaled(select_covariance(clean)), atol=1e-9)
    assert np.linalg.norm(scaled(cov) - expected) < 0.1 * np.linalg.norm(expected)
    with pytest.raises(ValueError, match="no samples outside BAD"):
        select_covariance(raw, 11, 14)


@pytest.mark.parametrize("preload", [False, True])
def test_the_input_is_left_as_it_was(preload):
    data = noise(1, times=1000)[0]
    data[-1, 300] = 1.0
    raw = mne.io.RawArray(data.copy(), header()).set_eeg_reference(projection=True)
    events = mne.make_fixed_length_events(raw, start=1)
    options = {"baseline": None, "reject": {"eeg": 1e-2}, "proj": False, "preload": preload}
    epochs, same = (mne.Epochs(raw, events, **options) for _ in range(2))
    assert select_covariance(epochs).nfree == 8 * 21 - 1
    select_covariance(raw)
    assert (epochs.drop_log, epochs.info["projs"][0]["active"]) == (same.drop_log, False)
    np.testing.assert_array_equal(epochs.get_data(), same.get_data())
    np.testing.assert_array_equal(raw.get_data(), data)


def test_the_saved_covariance_serves_peb_and_mne(forward, info, tmp_path):
    info = mne.pick_info(info, np.r_[0:306:4, 306 : info["nchan"]])
    response = peb.simulate.recording(forward, info, truth(forward), nave=10**9, random_state=0)[0]
    cov = peb.simulate.recording(forward, info, truth(forward), random_state=0)[1]
    white = np.random.default_rng(0).standard_normal((60, *response.data.shape))
    epochs = cut(3 * response.data + np.linalg.cholesky(cov.data) @ white, info, response.tmin, baseline=(None, 0))
    epochs.set_eeg_reference(projection=True).info["bads"] = [info.ch_names[5]]
    selected = select_covariance(epochs)
    selected.save(tmp_path / "a-cov.fif")
    saved = mne.read_cov(tmp_path / "a-cov.fif")
    assert (saved["method"], saved["bads"]) == (selected["method"], epochs.info["bads"])
    assert saved["loglik"] == pytest.approx(selected["loglik"])
    assert_finds_both(peb.invert(epochs, forward, saved), forward)
    inverse = mne.minimum_norm.make_inverse_operator(epochs.info, forward, saved, loose=0, depth=None)
    dspm = mne.minimum_norm.apply_inverse(epochs.average(), inverse)
    assert np.sqrt(np.mean(dspm.data[:, dspm.times > 0.3] ** 2)) == pytest.approx(1, abs=0.2)


def test_importing_loads_no_slow_library():
    script = "import sys, peb.noise; print(*{'sklearn', 'pandas', 'matplotlib.pyplot'} & set(sys.modules))"
    assert not subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.strip()


def with_value(rows, value, times=slice(None)):
    data = noise()
    data[:, rows, times] = value
    return cut(data)


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda: cut(noise(), tmin=0), {}, "no samples before 0"),
        (lambda: cut(noise(), tmin=0.1), {}, "no samples before 0"),
        (lambda: cut(noise()), {"tmin": -200}, "rather than milliseconds"),
        (lambda: cut(noise()), {"tmin": 0.1}, "start before its end"),
        (lambda: cut(noise()), {"tmax": "0"}, "number in seconds"),
        (lambda: cut(noise(1)), {}, "1 epoch"),
        (lambda: cut(noise(2)).drop([0, 1]), {}, "All epochs were dropped"),
        (list, {}, "list of epochs is empty"),
        (lambda: with_value(12, np.nan, 3), {}, "grad 12 holds NaN"),
        (lambda: with_value(12, -np.inf, 3), {}, "grad 12 holds NaN or infinity"),
        (lambda: with_value(slice(None), 0), {}, "all zeros"),
        (lambda: with_value(slice(None), 0, slice(41)), {}, "noise window has no variance"),
        (lambda: cut(noise()), {"methods": "auto"}, "choose from diagonal_fixed"),
        (lambda: cut(noise()), {"methods": []}, "choose from diagonal_fixed"),
        (lambda: cut(noise()), {"n_folds": 1}, "2 or more"),
        (lambda: cut(noise()), {"loading": -1}, "share of the mean variance"),
    ],
)
def test_bad_input_is_refused_with_its_cause(make, options, message):
    epochs = make()
    with pytest.raises(ValueError, match=message):
        select_covariance(epochs, **options)


@pytest.mark.parametrize("data", [noise(), "a-epo.fif"], ids=["array", "path"])
def test_other_types_are_refused(data):
    with pytest.raises(TypeError, match="or a list of them"):
        select_covariance(data)


def averages(counts, times=200, info=HIGH_PASSED):
    """Of these numbers of trials, with a large response in the last 20 samples."""
    response = 100 * UNITS * np.linspace(-1, 1, 44)[:, None] * (np.arange(times) >= times - 20)
    trials = [noise(count, seed, times) + response for seed, count in enumerate(counts)]
    return [cut(each, info, tmin=(21 - times) / 100).average() for each in trials]


def test_the_baselines_of_averages_give_the_covariance_of_single_trials():
    true, conditions = REFERENCE @ MIXING @ MIXING.T @ REFERENCE, averages([4, 16, 36, 100])
    one, pooled = (scaled(select_covariance(each)) for each in (conditions[2], conditions))
    assert (np.trace(one), np.trace(pooled)) == pytest.approx((np.trace(true),) * 2, rel=0.1)
    assert np.linalg.norm(pooled - true) < min(0.7 * np.linalg.norm(one - true), 0.15 * np.linalg.norm(true))


def test_the_offset_of_an_average_is_no_noise():
    (evoked,) = averages([9], info=header())
    expected = scaled(select_covariance(evoked, methods="shrunk"))
    evoked.data += 50 * UNITS * np.arange(44)[:, None]
    np.testing.assert_allclose(scaled(select_covariance(evoked, methods="shrunk")), expected, atol=1e-6)


def test_neither_trials_nor_oversampling_add_to_the_degrees_of_freedom_of_averages():
    conditions = averages([4, 100], times=60)
    assert select_covariance(conditions, methods="shrunk").nfree == 2 * (40 - 1)
    finer = [each.copy().resample(400) for each in conditions]
    assert select_covariance(finer, tmax=-0.1, methods="shrunk").nfree == pytest.approx(2 * (30 - 1), abs=3)


def test_short_averages_that_repeat_one_another_keep_the_rank_of_the_channels():
    (evoked,) = averages([9], times=25)
    evoked.data = noise(1, times=25)[0]
    assert rank_of(select_covariance([evoked] * 4)) == 43


def test_an_average_without_a_baseline_or_a_number_of_trials_is_refused():
    (evoked,) = averages([9])
    with pytest.raises(ValueError, match="averages start at 0 s and have no samples before 0"):
        select_covariance([evoked, evoked.copy().crop(0)])
    with pytest.raises(ValueError, match=r"holds 2 sample.*longer baseline"):
        select_covariance(evoked.copy().crop(-0.01))
    with pytest.raises(ValueError, match="standard_error, which holds no noise"):
        select_covariance(cut(noise()).standard_error())
    evoked.nave = 0
    with pytest.raises(ValueError, match="nave=0"):
        select_covariance(evoked)
