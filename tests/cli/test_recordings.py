"""Recordings as users bring them, through the command."""

import re
import tracemalloc
from pathlib import Path

import mne
import nibabel as nib
import numpy as np
import pytest
from mne.io.constants import FIFF
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import peb
from peb.anatomy import fsaverage
from peb.anatomy.sources import frames_around
from peb.cli import main
from tests.priors.maps import AFFINE, INVALID, balls, rows
from tests.scenes import CURRENT, PLACES, assert_finds_both, miss, mixed, mni, projector, respond, truth


@pytest.fixture(scope="module")
def clean(cap):
    return peb.compare(cap[0], cap[2], cap[1], models=["msp", "iid"])


def assert_as(expected, invert, evoked, cov, *options, scale=1, **forward):
    """The command finds the currents and the difference in free energy of the comparison `expected`."""
    fit = invert(evoked, cov, "--models", "msp", "iid", *options, command="compare", **forward)
    currents = scale * expected.fits["msp"].stc.data
    np.testing.assert_allclose(fit.stc.data, currents, atol=3e-3 * np.abs(currents).max())
    assert invert.printed["models"][1]["difference"] == pytest.approx(np.diff(expected.free_energy).item(), abs=0.02)
    return fit


def rank(invert, system):
    return int(re.findall(rf"{system} has rank (\d+)", invert.said)[-1])


def in_sphere(info):
    """A quick forward model of MEG."""
    trans = mne.transforms.Transform("head", "mri", fsaverage.template_head_to_mni())
    sphere = mne.make_sphere_model(head_radius=None)
    return mne.make_forward_solution(info, trans, fsaverage.template_source_space("ico3"), sphere)


def trials(cap, count, samples=100):
    """Epochs of the response under white noise."""
    response = np.pad(cap[0].data, [(0, 0), (0, samples - len(cap[0].times))])
    noise = 1e-6 * np.random.default_rng(0).standard_normal((count, *response.shape))
    return mne.EpochsArray(response + noise, cap[0].info, tmin=cap[0].tmin)


def test_channel_order_changes_nothing(invert, cap, clean):
    first, second, third = (np.random.default_rng(seed).permutation(cap[0].ch_names).tolist() for seed in range(3))
    evoked, cov = cap[0].copy().reorder_channels(first), mne.pick_channels_cov(cap[1], second, ordered=True)
    assert_as(clean, invert, evoked, cov, forward=mne.pick_channels_forward(cap[2], third, ordered=True))


def test_every_bad_and_non_brain_channel_is_left_out_even_under_a_pending_projector(invert, cap):
    evoked, cov, forward = (each.copy() for each in cap[:3])
    bads = evoked.ch_names[3:7]
    expected = peb.compare(evoked.copy().drop_channels(bads), forward, cov, models=["msp", "iid"])
    others = mne.create_info(["STI", "EOG", "REF"], 200.0, ["stim", "eog", "ref_meg"])
    evoked.set_eeg_reference(projection=True)
    evoked.add_channels([mne.EvokedArray(np.ones((3, len(evoked.times))), others, evoked.tmin)], force_update_info=True)
    evoked.info["bads"], cov["bads"], forward["info"]["bads"] = ([name] for name in bads[:3])
    evoked.data[3:7] = np.nan
    fit = assert_as(expected, invert, evoked, cov, "--bads", bads[3], forward=forward)
    assert set(fit.filter.channels.names) == set(cap[0].ch_names) - set(bads)


@pytest.mark.parametrize("reference", [[0], [50, 55], slice(None), "projector"])
def test_eeg_reference_changes_nothing(invert, cap, clean, reference):
    if reference == "projector":
        changed = cap[0].copy().set_eeg_reference(projection=True), cap[1]
    else:
        changed = mixed(*cap[:2], np.eye(61) - np.eye(61)[reference].mean(axis=0))
    assert_as(clean, invert, *changed)


def test_ten_times_the_data_are_ten_times_the_current_in_true_units(invert, cap, clean):
    assert_as(clean, invert, *mixed(*cap[:2], 10 * np.eye(61)), scale=10)
    assert [row["peak_nam"] for row in invert.printed["sources"][:2]] == pytest.approx([1e10 * CURRENT] * 2, rel=0.35)


def test_interpolated_channels_lower_the_rank_of_a_file_in_single_precision(invert, cap):
    probe = mne.EvokedArray(np.eye(61), cap[0].info)
    probe.info["bads"] = probe.ch_names[10:40:10]
    evoked, cov = mixed(*cap[:2], probe.interpolate_bads(origin=(0, 0, 0.04)).set_eeg_reference().data)
    assert_as(peb.compare(evoked, cap[2], cov, models=["msp", "iid"]), invert, evoked, cov, "-v")
    assert rank(invert, "EEG") == 61 - 4


@pytest.mark.parametrize(
    ("tmax", "options", "found"), [(1.0, [], 45), (0.13, [], 60), (0.13, ["--rank-eeg", "45"], 45)]
)
def test_only_long_data_show_the_rank_that_a_shrunk_covariance_hides(invert, cap, tmax, options, found):
    average = np.eye(61) - 1 / 61
    removed = np.linalg.qr(average @ np.random.default_rng(0).standard_normal((61, 15)))[0]
    evoked, cov = mixed(*respond(cap[2], cap[0].info, nave=1000, tmax=tmax), average - removed @ removed.T)
    cov["data"] += 0.01 * np.diag(np.diag(cov.data))
    fit = invert(evoked, cov, "-v", *options)
    assert rank(invert, "EEG") == found
    assert found == 60 or miss(fit.stc, cap[2]) < 20


def test_maxwell_filtered_sensors_share_one_subspace_with_their_covariance(invert):
    info = peb.simulate.sensors(montage=None)
    forward, probe = in_sphere(info), mne.io.RawArray(np.eye(306), info)
    probe = mne.preprocessing.maxwell_filter(probe, origin=(0, 0.01, 0.04), bad_condition="ignore")
    evoked, cov = mixed(*respond(forward, info, nave=1000, tmax=1.0), probe.get_data())
    evoked = mne.EvokedArray(evoked.data, probe.info, evoked.tmin, nave=evoked.nave)
    components = probe.info["proc_history"][0]["max_info"]["sss_info"]["nfree"]
    assert_finds_both(invert(evoked, cov, "-v", forward=forward), forward)
    assert rank(invert, "MEG") == components

    scales = np.where(np.array(evoked.get_channel_types()) == "mag", 1e-13, 1e-11)
    lost = np.linalg.eigh(cov.data / np.outer(scales, scales))[1][:, -5]
    cov = mixed(evoked, cov, np.eye(306) - np.outer(scales * lost, lost / scales))[1]
    assert_finds_both(invert(evoked, cov, "-v", forward="a-fwd.fif"), forward)
    assert rank(invert, "MEG") == components - 1
    assert "common subspace" in invert.said


def test_the_lead_field_gets_the_projectors_that_the_data_got(invert, cap):
    evoked, rng = cap[0].copy(), np.random.default_rng(0)
    # An artefact that resembles the response, so that removing it from the data alone would move the source.
    vector = evoked.data[:, evoked.time_as_index(0.1)[0]]
    vector = vector + 2 * vector.std() * rng.standard_normal(61)
    evoked.data += 5 * np.outer(vector, rng.standard_normal(len(evoked.times)))
    evoked.add_proj(projector(evoked.ch_names, vector / np.linalg.norm(vector)))
    pending, applied = (each.drop_channels(each.ch_names[-10:]) for each in (evoked.copy(), evoked.apply_proj()))
    expected = peb.compare(applied, cap[2], cap[1], models=["msp", "iid"])
    for each in (pending, applied):
        assert_finds_both(assert_as(expected, invert, each, cap[1]), cap[2], 20)


def test_opms_with_homogeneous_field_projectors(invert, cap):
    places = np.array([channel["loc"][:3] for channel in cap[0].info["chs"]])
    outward = (places - [0, 0, 0.04]) / np.linalg.norm(places - [0, 0, 0.04], axis=1, keepdims=True)
    frames = np.vstack([frames_around(outward)[:, axes] for axes in ([1, 2, 0], [2, 0, 1])])
    info = mne.create_info(len(frames), 200.0, "mag")
    info["dev_head_t"] = mne.transforms.Transform("meg", "head")
    for channel, place, frame in zip(info["chs"], np.tile(places + 0.03 * outward, (2, 1)), frames, strict=True):
        channel.update(loc=np.r_[place, frame.ravel()], coil_type=FIFF.FIFFV_COIL_QUSPIN_ZFOPM_MAG2)
    evoked, cov = respond(forward := in_sphere(info), info, nave=1000)
    evoked.data += 1e-11 * frames[:, 2] @ np.random.default_rng(0).standard_normal((3, len(evoked.times)))
    for order, removed in ((1, 3), (2, 8)):
        cleaned = evoked.copy().add_proj(mne.preprocessing.compute_proj_hfc(info, order)).apply_proj()
        assert_finds_both(invert(cleaned, cov, "-v", forward=forward), forward, 12)
        assert rank(invert, "MEG") == len(frames) - removed


def test_conditions_of_unequal_size_share_a_filter_and_keep_their_own_noise(invert, cap):
    few, many = (respond(cap[2], cap[0].info, nave, seed=nave)[0] for nave in (39, 193))
    few.comment, many.comment = "few", "many"
    difference = mne.combine_evoked([few, many], [1, -1])
    # A FIF file holds the number of trials as an integer.
    difference.nave = round(difference.nave)
    fit = invert([few, many, difference], cap[1], "--priors", "iid")
    first, second, third = (stc.data for stc in fit.stcs.values())
    np.testing.assert_allclose(third, first - second, atol=1e-5 * first.max())
    assert [each.nave for each in fit.conditions] == [39, 193, 32]
    levels = [fit[name].dspm.copy().crop(0.3).data.std() for name in fit.stcs]
    np.testing.assert_allclose(levels, np.mean(levels), rtol=0.3)


def test_oversampling_is_not_information(invert, cap, falls_short):
    evoked, cov = respond(cap[2], peb.simulate.sensors(meg=False, sfreq=1000.0), nave=50)
    maps, differences = [], []
    for each in (evoked.filter(None, 40), evoked.copy().decimate(5)):
        maps.append(np.linalg.norm(invert(each, cov, "--models", "msp", "iid", command="compare").stc.data, axis=1))
        differences.append(invert.printed["models"][1]["difference"])
    falls_short("On this seed the maps correlate by 0.75, and the differences are 17 and 4 nats.")
    assert np.corrcoef(maps)[0, 1] > 0.95
    assert differences[0] == pytest.approx(differences[1], rel=0.15)


def test_a_gamma_source_is_found_under_stronger_slow_noise(invert, cap):
    times = np.arange(-0.2, 0.8, 1 / 200)
    wave = 10e-9 * np.sin(2 * np.pi * 40 * times) * (times > 0)
    stc = peb.simulate.patches(cap[2], PLACES[1], wave, sfreq=200.0, tmin=times[0])
    invert(*peb.simulate.recording(cap[2], cap[0].info, stc, nave=100, random_state=0))
    assert np.linalg.norm(mni(cap[2])[invert.printed["peaks"][0]["source"]] - PLACES[1]) < 15


@pytest.mark.parametrize("kind", ["one sample", "nothing before 0", "offsets", "no covariance"])
def test_scant_input_gives_a_sensible_fit(invert, cap, kind):
    evoked = cap[0].copy().crop(*{"one sample": (0.1, 0.1), "nothing before 0": (0, None)}.get(kind, ()))
    evoked.data += (kind == "offsets") * np.random.default_rng(0).normal(0, 1e-4, (61, 1))
    fit = invert(evoked, None if kind == "no covariance" else cap[1])
    assert np.isfinite(fit.std.data).all()
    assert miss(fit.stc, cap[2]) < 20


def test_nineteen_electrodes_with_fiducials_that_do_not_fit_get_a_sensible_template(invert, cap, coarse):
    picks = np.linspace(0, 60, 19).astype(int)
    evoked = respond(cap[2], cap[0].info, nave=2000)[0].pick(picks)
    for point in evoked.info["dig"][:3]:
        point["r"] = 1.6 * point["r"]
    invert(evoked, None, "--tmin", "0.15", "--tmax", "0.25", forward=None)
    (peak,) = invert.printed["peaks"]
    assert np.linalg.norm([peak[axis] for axis in ("x_mm", "y_mm", "z_mm")] - PLACES[1]) < 30


def test_people_with_their_own_dropped_vertices_are_matched_in_any_order_and_morph(invert, cap):
    lines = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        vertices = [np.sort(rng.choice(each, len(each) - 60, replace=False)) for each in truth(cap[2]).vertices]
        kept = mne.SourceEstimate(np.ones((sum(map(len, vertices)), 1)), vertices, 0, 1, "fsaverage")
        mne.forward.restrict_forward_to_stc(cap[2], kept).save(f"{seed}-fwd.fif")
        respond(cap[2], cap[0].info, seed=seed)[0].save(f"{seed}-ave.fif")
        lines.append(f"{seed}-ave.fif,{seed}-fwd.fif,a-cov.fif\n")
    cap[1].save("a-cov.fif")
    # Other ids too, since the command itself takes subjects in the order of their ids.
    for name, order in (("abc", lines), ("def", lines[::-1])):
        Path("people.csv").write_text("id,data,forward,cov\n" + "".join(map("{},{}".format, name, order, strict=False)))
        assert main(["group", "people.csv", "-o", name, "-j", "1"]) == 0
    first, second = peb.read_group("abc/group-peb.h5"), peb.read_group("def/group-peb.h5")
    assert first.free_energy == pytest.approx(second.free_energy, abs=0.05)
    stc = first["c"].stc
    np.testing.assert_allclose(second["d"].stc.data, stc.data, atol=3e-3 * np.abs(stc.data).max())
    assert all(map(np.array_equal, stc.vertices, vertices, strict=False))
    assert_finds_both(first["c"], mne.read_forward_solution("2-fwd.fif"), 20)
    morph = mne.compute_source_morph(
        stc, spacing=3, smooth=5, subjects_dir=peb.forward.template_subjects_dir(), warn=False
    )
    assert morph.apply(stc).data.shape == (1284, len(stc.times))


@pytest.mark.parametrize("kind", [mne.SourceEstimate, mne.VolSourceEstimate, mne.MixedSourceEstimate])
def test_each_source_space_gives_its_own_class_of_estimate(invert, cap, kind):
    nib.MGHImage(np.zeros((8, 8, 8), np.uint8), np.diag([32, 32, 32, 1.0])).to_filename("T1.mgz")
    options = {"subjects_dir": peb.forward.template_subjects_dir(), "mri": Path("T1.mgz").absolute(), "pos": 15.0}
    cortex = fsaverage.template_source_space("ico3")
    grid = mne.setup_volume_source_space("fsaverage", sphere=(0, -0.02, 0.01, 0.05), **options)
    src = {mne.SourceEstimate: cortex, mne.VolSourceEstimate: grid}.get(kind) or cortex + grid
    trans = mne.transforms.Transform("head", "mri", fsaverage.template_head_to_mni())
    info = mne.pick_info(helmet := peb.simulate.sensors(), mne.pick_types(helmet, meg="mag"))
    forward = mne.make_forward_solution(info, trans, src, mne.make_sphere_model(head_radius=None))
    field = 1e-8 * forward["sol"]["data"][:, 3 * 20 : 3 * 21].sum(axis=1, keepdims=True)
    evoked = mne.EvokedArray(field * np.hanning(20) + np.random.default_rng(0).normal(0, 1e-16, (102, 20)), info)
    fixed = ["--orientation", "fixed"] if kind is mne.SourceEstimate else []
    fit = invert(evoked, None, "--priors", "iid", *fixed, forward=forward)
    assert type(fit.stc) is kind
    assert len(fit.stc.data) == forward["nsource"]
    assert fit.variance_explained > 0.9


def test_runs_with_the_head_in_two_places_each_get_their_lead_field(invert):
    for seed, shift in enumerate([(0, -0.01, 0.008), (0, 0.014, 0)]):
        info = mne.pick_info(helmet := peb.simulate.sensors(), mne.pick_types(helmet, meg="mag"))
        info["dev_head_t"]["trans"][:3, 3] += shift
        evoked, cov = respond(forward := in_sphere(info), info, nave=1000 + 500 * seed, seed=seed)
        evoked.save(f"{seed}-ave.fif"), forward.save(f"{seed}-fwd.fif")
    cov.save("a-cov.fif")
    fits = []
    for heads in ("01", "10"):
        forwards = [word for run in heads for word in ("--forward", f"{run}-fwd.fif")]
        assert main(["invert", "0-ave.fif", "1-ave.fif", *forwards, "--cov", "a-cov.fif", "-o", heads]) == 0
        fits.append(peb.read_inversion(heads))
    assert [each.nave for each in fits[0].conditions] == [2500]
    assert_finds_both(fits[0], forward, 12)
    assert fits[0].variance_explained > fits[1].variance_explained


def test_the_power_of_many_epochs_needs_no_source_time_courses(invert, cap):
    epochs = trials(cap, 100, samples=500)
    epochs.save("a-epo.fif"), cap[1].save("a-cov.fif")
    Path("people.csv").write_text(f"id,data,forward,cov\na,a-epo.fif,{cap[3]},a-cov.fif")
    words = ["features", "people.csv", "--per-trial", "--labels", "4", "--priors", "iid", "-o", "a.npz", "-j", "1"]
    tracemalloc.start()
    try:
        assert main(words) == 0
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.isfinite(table := peb.features.read("a.npz")).to_numpy().all()
    assert len(table) == 100
    assert peak < 100 * 500 * cap[2]["nsource"] * 8 / 3


def test_the_saved_filter_gives_label_courses_whose_mean_is_the_evoked_one(invert, cap):
    epochs, labels = trials(cap, 6), peb.forward.template_labels(2)
    fit = invert(epochs, cap[1], "--priors", "iid")
    expected = fit.apply(epochs.average(), labels=labels)
    np.testing.assert_allclose(fit.apply(epochs, labels=labels).mean(axis=0), expected, atol=1e-5 * expected.max())
    np.testing.assert_allclose(fit.apply(epochs.average()).data, fit.stc.data, atol=1e-4 * fit.stc.data.max())


@pytest.mark.parametrize("grid", ["plain", "flipped", "oblique"])
def test_fmri_clusters_are_raised_switched_off_or_reported_empty(invert, cap, grid):
    turn = nib.affines.from_matvec(Rotation.from_euler("z", 8 * (grid == "oblique"), degrees=True).as_matrix())
    balls(affine=np.diag([-1 if grid == "flipped" else 1, 1, 1, 1]) @ turn @ AFFINE).to_filename("t.nii")
    found = rows(invert(*cap[:2], "--priors", "iid", "--fmri", "t.nii", "--fmri-threshold", "5"))
    clusters = found[found.index.str.startswith("fmri")]
    assert clusters["n_sources"].gt(0).tolist() == [True, True, True, False]
    assert np.linalg.norm(clusters[["x_mm", "y_mm", "z_mm"]][:3] - np.vstack([PLACES, INVALID]), axis=1).max() < 9
    assert clusters["share"][:2].min() > 0.1 > 0.01 > clusters["share"][2:].max()


def test_an_fmri_cluster_keeps_to_the_bank_that_it_touches(invert, cap):
    points, triangles = nib.freesurfer.read_geometry(peb.forward.template_subjects_dir() / "fsaverage/surf/lh.white")
    seats = cap[2]["src"][0]["vertno"]
    along = dijkstra(peb.mesh.surface_graph(points, triangles), indices=seats, limit=30)
    nearest, clear = KDTree(points[seats]).query(points)[1], KDTree(points).query(points, 2)[0][:, 1] > 2
    # The most lateral vertex whose nearest source lies across a sulcus.
    traps = np.flatnonzero((along[nearest, np.arange(len(points))] > 25) & clear)
    vertex = traps[points[traps, 0].argmin()]
    own, affine = along[:, vertex].argmin(), nib.affines.from_matvec(np.eye(3), points[vertex] - 2)
    balls([points[vertex]], [9], 1.1, affine, (5, 5, 5)).to_filename("t.nii")
    stc = peb.simulate.patches(cap[2], points[seats[own]], CURRENT * np.hanning(40), sfreq=200.0, width_mm=1)
    recording = peb.simulate.recording(cap[2], cap[0].info, stc, nave=1000, random_state=0)
    sizes = np.abs(invert(*recording, "--priors", "iid", "--fmri", "t.nii").stc.data[:, 20])
    assert along[sizes.argmax(), vertex] < 15
    assert sizes[nearest[vertex]] < 0.05 * sizes.max()
