"""Recordings as users bring them."""

import mne
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from mne.io.constants import FIFF

import peb
from peb.anatomy.sources import frames_around
from tests.scenes import (
    CURRENT,
    PLACES,
    assert_finds_both,
    assert_same,
    miss,
    mixed,
    projector,
    respond,
    truth,
    two_models,
)


def eeg_info(**options):
    return peb.simulate.sensors(meg=False, **options)


def rank(log, system):
    return [int(message.split()[4]) for message in log.messages if f"{system} has rank" in message][-1]


@settings(max_examples=3)
@given(random=st.randoms(use_true_random=False))
def test_channel_order_changes_nothing(both, forward, fit, random):
    evoked, cov = both
    first, second, third = (random.sample(evoked.ch_names, len(evoked.ch_names)) for _ in range(3))
    shuffled = peb.invert(
        evoked.copy().reorder_channels(first),
        mne.pick_channels_forward(forward, second, ordered=True),
        mne.pick_channels_cov(cov, third, ordered=True),
    )
    np.testing.assert_allclose(shuffled.stc.data, fit.stc.data, atol=1e-3 * fit.stc.data.max())
    assert shuffled.free_energy == pytest.approx(fit.free_energy, abs=0.01)


def test_every_bad_and_non_brain_channel_is_left_out(eeg, forward):
    evoked, cov = eeg
    bads, spoilt = evoked.ch_names[3:6], forward.copy()
    expected = peb.invert(evoked.copy().drop_channels(bads), forward, cov)
    others = mne.create_info(["STI", "EOG", "REF"], 200.0, ["stim", "eog", "ref_meg"])
    evoked.add_channels([mne.EvokedArray(np.ones((3, len(evoked.times))), others, evoked.tmin)], force_update_info=True)
    evoked.info["bads"], cov["bads"], spoilt["info"]["bads"] = ([name] for name in bads)
    evoked.data[3:6] = spoilt["sol"]["data"][forward.ch_names.index(bads[0])] = np.nan
    found = peb.invert(evoked, spoilt, cov)
    assert set(found.filter.channels.names) == set(evoked.ch_names[:-3]) - set(bads)
    np.testing.assert_allclose(found.stc.data, expected.stc.data, atol=1e-3 * expected.stc.data.max())


@pytest.fixture(scope="module", params=[True, False])
def unreferenced(both, forward, request):
    return request.param, two_models(both[0], both[1] if request.param else None, forward)


@pytest.mark.parametrize("reference", [[0], [50, 55], slice(None), "projector"])
def test_eeg_reference_changes_nothing(both, forward, reference, unreferenced):
    (evoked, cov), (with_covariance, expected) = both, unreferenced
    if reference == "projector":
        changed = evoked.copy().set_eeg_reference(projection=True), cov
    else:
        electrodes, matrix = mne.pick_types(evoked.info, eeg=True), np.eye(len(evoked.ch_names))
        matrix[np.ix_(electrodes, electrodes[reference])] -= 1 / len(electrodes[reference])
        changed = mixed(evoked, cov, matrix)
    assert_same(expected, (changed[0], changed[1] if with_covariance else None), forward)


@pytest.mark.parametrize("scale", [10, 1e6])
def test_current_scales_with_the_data(eeg, forward, scale):
    assert_same(eeg, mixed(*eeg, scale * np.eye(len(eeg[0].ch_names))), forward, scale)


def test_thirty_nanoampere_metres_read_as_thirty(fit, forward):
    net = [
        np.linalg.norm(fit.vector.data[:, :, fit.stc.time_as_index(time, True)[0]].sum(axis=0)) for time in (0.1, 0.2)
    ]
    np.testing.assert_allclose(net, CURRENT, rtol=0.25)
    np.testing.assert_allclose(fit.sources["peak_nam"][:2], 1e9 * CURRENT, rtol=0.25)


def test_interpolated_channels_lower_the_rank_even_after_single_precision(eeg, forward, log, tmp_path):
    evoked, cov = eeg
    probe = mne.EvokedArray(np.eye(len(evoked.ch_names)), evoked.info)
    probe.info["bads"] = evoked.ch_names[10:40:10]
    evoked, cov = mixed(evoked, cov, probe.interpolate_bads(origin=(0, 0, 0.04)).set_eeg_reference().data)
    evoked.save(tmp_path / "a-ave.fif")
    rounded = mne.Covariance(cov.data.astype(np.float32).astype(float), cov.ch_names, [], [], cov.nfree)
    assert_same((evoked, cov), (mne.read_evokeds(tmp_path / "a-ave.fif", 0), rounded), forward)
    assert rank(log, "EEG") == len(evoked.ch_names) - 4
    assert_finds_both(peb.invert(evoked, forward, cov), forward)


def cleaned(forward, removed, **options):
    """EEG with some directions taken out, and a shrunk covariance of full rank that hides this."""
    evoked, cov = respond(forward, eeg_info(), **options)
    directions = np.linalg.qr((np.eye(61) - 1 / 61) @ np.random.default_rng(0).standard_normal((61, removed)))[0]
    evoked, cov = mixed(evoked, cov, (np.eye(61) - 1 / 61) @ (np.eye(61) - directions @ directions.T))
    cov["data"] += 0.01 * np.diag(np.diag(cov.data))
    return evoked, cov


def test_long_data_show_the_rank_that_a_shrunk_covariance_hides(forward, log):
    evoked, cov = cleaned(forward, 15, nave=1000, tmax=1.0)
    assert_finds_both(peb.invert(evoked, forward, cov), forward, 20)
    assert rank(log, "EEG") == 45


@pytest.mark.parametrize("kind", ["short", "filtered", "filtered behind the header's back", "noiseless"])
def test_low_rank_that_means_nothing_is_ignored(forward, log, kind):
    evoked, cov = respond(
        forward, eeg_info(), nave=10**20 if kind == "noiseless" else 200, tmax=0.13 if kind == "short" else 1
    )
    if kind == "filtered":
        evoked.filter(None, 15)
    elif kind.startswith("filtered"):
        evoked.data = np.fft.irfft(np.fft.rfft(evoked.data)[:, :25], len(evoked.times))
    evoked.nave = 200
    assert miss(peb.invert(evoked, forward, cov).stc, forward) < 20
    assert rank(log, "EEG") == 60


@pytest.fixture(scope="module")
def maxwell(forward):
    """Maxwell-filtered MEG, long enough to show its rank, and its covariance."""
    evoked, cov = respond(forward, peb.simulate.sensors(montage=None), nave=1000, tmax=1.0)
    probe = mne.io.RawArray(np.eye(306), evoked.info)
    probe = mne.preprocessing.maxwell_filter(probe, origin=(0, 0.01, 0.04), bad_condition="ignore")
    evoked, cov = mixed(evoked, cov, probe.get_data())
    filtered = mne.EvokedArray(evoked.data, probe.info, evoked.tmin, nave=evoked.nave)
    return filtered, cov, probe.info["proc_history"][0]["max_info"]["sss_info"]["nfree"]


@pytest.mark.parametrize("covariance", ["plain", "shrunk", "shrunk with short data", None])
def test_maxwell_filtered_sensors_share_one_subspace(maxwell, forward, log, covariance):
    evoked, cov, components = maxwell[0].copy(), maxwell[1].copy(), maxwell[2]
    if str(covariance).startswith("shrunk"):
        cov["data"] += 0.01 * np.diag(np.diag(cov.data))
    found = peb.invert(evoked.crop(tmax=0.3 if "short" in str(covariance) else None), forward, covariance and cov)
    assert rank(log, "MEG") == components
    assert not any(name.startswith(("mag", "grad")) for name in found.hyperparameters["component"])
    assert_finds_both(found, forward)


def test_data_and_covariance_of_unequal_rank_use_their_common_subspace(maxwell, forward, log):
    evoked, cov, components = maxwell
    scales = np.where(np.array(evoked.get_channel_types()) == "mag", 1e-13, 1e-11)
    lost = np.linalg.eigh(cov.data / np.outer(scales, scales))[1][:, -5]
    cov = mixed(evoked, cov, np.eye(306) - np.outer(scales * lost, lost / scales))[1]
    assert_finds_both(peb.invert(evoked, forward, cov), forward)
    assert rank(log, "MEG") == components - 1
    assert "common subspace" in log.text


@pytest.mark.parametrize("with_covariance", [True, False])
def test_the_lead_field_gets_the_projectors_that_the_data_got(both, forward, with_covariance):
    evoked, cov = both[0].copy().pick("meg"), both[1] if with_covariance else None
    picks, rng = mne.pick_types(evoked.info, meg="mag"), np.random.default_rng(0)
    # An artefact that resembles the response, so that removing it from the data alone would move the source.
    vector = evoked.data[picks, evoked.time_as_index(0.1)[0]] + 3e-14 * rng.standard_normal(len(picks))
    evoked.data[picks] += 20 * np.outer(vector, rng.standard_normal(len(evoked.times)))
    evoked.add_proj(projector([evoked.ch_names[pick] for pick in picks], vector / np.linalg.norm(vector)))
    pending, applied = (each.drop_channels(each.ch_names[:10]) for each in (evoked.copy(), evoked.copy().apply_proj()))
    assert_same((pending, cov), (applied, cov), forward)
    assert_finds_both(peb.invert(applied, forward, cov), forward)


def test_conditions_of_unequal_size_share_a_filter_and_keep_their_own_noise(forward, info):
    (few, cov), (many, _) = respond(forward, info, 39, seed=1), respond(forward, info, 193, seed=2)
    few.comment, many.comment = "few", "many"
    difference = mne.combine_evoked([few, many], [1, -1])
    fit = peb.invert([few, many, difference], forward, cov, priors="iid")
    first, second, third = fit.stcs.values()
    np.testing.assert_allclose(third.data, first.data - second.data, atol=1e-15)
    levels = [fit[name].dspm.copy().crop(0.3).data.std() for name in fit.stcs]
    np.testing.assert_allclose(levels, np.mean(levels), rtol=0.25)
    assert np.mean(levels) == pytest.approx(1, abs=0.35)
    sparse = peb.invert([few, many], forward, cov)
    powers = [np.sum(stc.copy().crop(0.08, 0.22).data ** 2) for stc in sparse.stcs.values()]
    assert powers[0] == pytest.approx(powers[1], rel=0.2)


def test_oversampling_is_not_information(forward, falls_short):
    evoked, cov = respond(forward, eeg_info(sfreq=1000.0), nave=50)
    fast = evoked.filter(None, 40)
    tables = [peb.compare(each, forward, cov, models=["msp", "iid"]) for each in (fast, fast.copy().decimate(5))]
    maps = [np.linalg.norm(table.fits["msp"].stc.data, axis=1) for table in tables]
    falls_short("On this seed the maps correlate by 0.75, and the differences are 17 and 4 nats.")
    assert np.corrcoef(maps)[0, 1] > 0.95
    assert np.diff(tables[0].free_energy) == pytest.approx(np.diff(tables[1].free_energy), rel=0.15)


def test_a_gamma_source_is_found_under_stronger_slow_noise(forward):
    times = np.arange(-0.2, 0.8, 1 / 200)
    wave = 10e-9 * np.sin(2 * np.pi * 40 * times) * (times > 0)
    stc = peb.simulate.patches(forward, PLACES[1], wave, sfreq=200.0, tmin=times[0])
    evoked, cov = peb.simulate.recording(forward, peb.simulate.sensors(), stc, nave=100, random_state=0)
    assert miss(peb.invert(evoked, forward, cov).stc, forward, 0.405, PLACES[1]) < 15


@pytest.mark.parametrize("priors", ["msp", "iid", "coh", "ebb"])
@pytest.mark.parametrize("kind", ["one sample", "nothing before 0", "offsets", "no covariance", "diagonal covariance"])
def test_scant_input_gives_a_sensible_fit(eeg, forward, kind, priors):
    evoked, cov = eeg
    if kind == "offsets":
        evoked.data += np.random.default_rng(0).normal(0, 1e-4, (61, 1))
    evoked.crop(*{"one sample": (0.1, 0.1), "nothing before 0": (0, None)}.get(kind, (None, None)))
    fit = peb.invert(
        evoked,
        forward,
        {"no covariance": None, "diagonal covariance": cov.copy().as_diag()}.get(kind, cov),
        priors=priors,
    )
    assert fit.converged
    assert np.isfinite(fit.std.data).all()
    assert miss(fit.stc, forward) < (20 if priors == "msp" else 35)


def test_nineteen_electrodes_are_enough(forward):
    names = "Fp1 Fp2 F7 F3 Fz F4 F8 T7 C3 Cz C4 T8 P7 P3 Pz P4 P8 O1 O2".split()  # noqa: SIM905
    info = mne.create_info(names, 200.0, "eeg").set_montage("easycap-M1")
    forward = peb.forward.template_forward(info, spacing="oct5")
    assert_finds_both(peb.invert(respond(forward, info, nave=1000)[0], forward), forward, 30)


def test_a_covariance_from_fewer_samples_than_channels_is_safe(both, forward):
    evoked, cov = both
    samples = np.linalg.cholesky(cov.data) @ np.random.default_rng(0).standard_normal((len(cov.data), 370))
    for count in (100, 370):
        poor = mne.Covariance(np.cov(samples[:, :count]), cov.ch_names, [], [], count - 1)
        assert_finds_both(peb.invert(evoked, forward, poor), forward)


def test_dropped_vertices_are_matched_by_number_and_morph(both, forward):
    rng, whole = np.random.default_rng(0), truth(forward)
    vertices = [np.sort(rng.choice(each, len(each) - 60, replace=False)) for each in whole.vertices]
    kept = mne.SourceEstimate(np.ones((sum(map(len, vertices)), 1)), vertices, 0, 1, "fsaverage")
    fewer = mne.forward.restrict_forward_to_stc(forward, kept)
    prior = peb.priors.Variances((whole * whole).mean())
    for priors in ("msp", prior):
        stc = peb.invert(both[0], fewer, both[1], priors=priors).stc
        assert miss(stc, fewer) < 15
    subjects_dir = peb.forward.template_subjects_dir()
    morphed = mne.compute_source_morph(stc, spacing=4, smooth=5, subjects_dir=subjects_dir, warn=False).apply(stc)
    assert morphed.data.shape == (5124, len(stc.times))
    assert morphed.copy().crop(0.1, 0.1).get_peak("lh")[0] < 2562


@pytest.mark.parametrize(
    ("space", "fixed", "kind"),
    [
        ("forward", False, mne.SourceEstimate),
        ("forward", True, mne.SourceEstimate),
        ("volume", False, mne.VolSourceEstimate),
    ],
)
def test_the_estimate_is_of_mnes_class_for_the_source_space(eeg, request, space, fixed, kind):
    forward = request.getfixturevalue(space)
    fit = peb.invert(eeg[0], mne.convert_forward_solution(forward, force_fixed=True) if fixed else forward, eeg[1])
    assert type(fit.stc) is type(fit.std) is kind
    assert [each.tolist() for each in fit.stc.vertices] == [part["vertno"].tolist() for part in forward["src"]]


def test_without_a_covariance_a_few_noisy_channels_do_not_pass_for_sources(forward, log):
    evoked = respond(forward, eeg_info(), nave=1000)[0]
    clean = peb.invert(evoked, forward)
    assert "discounting" not in log.text
    evoked.data[5::12] += 10 * evoked.data.std() * np.random.default_rng(0).standard_normal(evoked.data[5::12].shape)
    fit = peb.invert(evoked, forward)
    assert "discounting 5 channel(s)" in log.text
    assert_finds_both(fit, forward)
    assert np.corrcoef(fit.stc.data.ravel(), clean.stc.data.ravel())[0, 1] > 0.8


def test_the_random_state_changes_nothing(eeg, forward):
    first, second = (peb.invert(eeg[0], forward, eeg[1], random_state=seed) for seed in (0, 1))
    np.testing.assert_array_equal(first.stc.data, second.stc.data)


def test_noise_that_the_covariance_missed_does_not_pass_for_a_response(both, forward):
    evoked, rng = both[0].copy(), np.random.default_rng(0)
    patterns = np.sqrt(np.diag(both[1].data) / evoked.nave)[:, None] * rng.standard_normal((len(evoked.data), 12))
    evoked.data += 0.3 * patterns @ rng.standard_normal((12, len(evoked.times)))
    fit = peb.invert(evoked, forward, both[1])
    assert_finds_both(fit, forward)
    assert fit.sources["peak_nam"][:2].to_numpy() == pytest.approx(1e9 * CURRENT, rel=0.3)


@pytest.fixture(scope="module")
def opms(cache):
    places = np.array([channel["loc"][:3] for channel in eeg_info()["chs"]])
    outward = (places - [0, 0, 0.04]) / np.linalg.norm(places - [0, 0, 0.04], axis=1, keepdims=True)
    info = mne.create_info(2 * len(places), 200.0, "mag")
    info["dev_head_t"] = mne.transforms.Transform("meg", "head")
    frames = np.vstack([frames_around(outward)[:, axes] for axes in ([1, 2, 0], [2, 0, 1])])
    for channel, place, frame in zip(info["chs"], np.tile(places + 0.03 * outward, (2, 1)), frames, strict=True):
        channel.update(loc=np.r_[place, frame.ravel()], coil_type=FIFF.FIFFV_COIL_QUSPIN_ZFOPM_MAG2)
    return info, frames, peb.forward.template_forward(info, spacing="oct5")


@pytest.mark.parametrize(("order", "removed"), [(1, 3), (2, 8)])
def test_opms_with_homogeneous_field_projectors(opms, order, removed, log):
    info, frames, forward = opms
    evoked, cov = respond(forward, info)
    evoked.data += 1e-11 * frames[:, 2] @ np.random.default_rng(0).standard_normal((3, len(evoked.times)))
    fit = peb.invert(evoked.add_proj(mne.preprocessing.compute_proj_hfc(info, order)).apply_proj(), forward, cov)
    assert rank(log, "MEG") == len(frames) - removed
    assert_finds_both(fit, forward, within=10)
