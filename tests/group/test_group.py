import mne
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.spatial.transform import Rotation

import peb
from tests.scenes import PLACES, assert_finds_both, miss, mni, respond, truth, waveforms

LONE = np.array([-20.0, -95, 5])


@pytest.fixture(scope="module")
def cap(cache):
    info = peb.simulate.sensors(meg=False)
    return info, peb.forward.template_forward(info, spacing="oct5")


@pytest.fixture(scope="module")
def subjects(cap):
    """Ten subjects with few trials and their own bad channels: averages, the forward model and covariances."""
    evokeds, covs = zip(*(respond(cap[1], cap[0], nave=12 + 2 * seed, seed=seed) for seed in range(10)), strict=True)
    for number, evoked in enumerate(evokeds):
        evoked.info["bads"] = evoked.ch_names[number : number + number % 4]
    return list(evokeds), cap[1], list(covs)


@pytest.fixture(scope="module")
def group(subjects):
    return peb.invert_group(*subjects)


@pytest.fixture(scope="module")
def stranger(cap, tmp_path_factory):
    """A subjects folder, and the forward model of a cortex like the template's with other vertex numbers."""
    root, template = tmp_path_factory.mktemp("subjects"), peb.forward.template_subjects_dir() / "fsaverage" / "surf"
    (root / "other" / "surf").mkdir(parents=True)
    for hemi in ("lh", "rh"):
        (white, faces), (sphere, _) = (
            nib.freesurfer.read_geometry(template / f"{hemi}.{n}") for n in ("white", "sphere")
        )
        order, turned = np.random.default_rng(0).permutation(len(white)), Rotation.from_rotvec([1, 2, 0]).apply(sphere)
        for name, points in {"white": 0.97 * white, "sphere": turned, "sphere.reg": sphere}.items():
            nib.freesurfer.write_geometry(
                root / "other" / "surf" / f"{hemi}.{name}", points[order], order.argsort()[faces]
            )
    src, trans = (
        mne.setup_source_space("other", "oct5", subjects_dir=root, add_dist=False),
        peb.anatomy.fsaverage.template_head_to_mni(),
    )
    bem = peb.anatomy.fsaverage.template_bem()
    return root, mne.make_forward_solution(cap[0], mne.transforms.Transform("head", "mri", trans), src, bem)


def misses(fits, forward):
    return [miss(fit.stc, forward, time, place) for fit in fits for time, place in zip((0.1, 0.2), PLACES, strict=True)]


@pytest.fixture(scope="module")
def alone(subjects):
    return [peb.invert(evoked, subjects[1], cov) for evoked, cov in zip(subjects[0], subjects[2], strict=True)]


def test_pooling_is_better_than_fitting_alone(subjects, group, alone):
    assert np.mean(misses(group.fits, subjects[1])) < np.mean(misses(alone, subjects[1]))
    assert group.free_energy > sum(fit.free_energy for fit in alone)


@pytest.mark.xfail(strict=True, reason="Pooling brings the peaks from 25 mm to 21 mm only.")
def test_pooling_puts_faint_sources_much_nearer_than_fitting_alone(subjects, group, alone):
    assert np.mean(misses(group.fits, subjects[1])) < 0.7 * np.mean(misses(alone, subjects[1]))


def test_the_group_s_maps_and_table_show_the_shared_sources(group, subjects):
    places = group.sources.query("probability > 0.9")[["x_mm", "y_mm", "z_mm"]].to_numpy()
    assert np.linalg.norm(places[:, None] - PLACES, axis=2).min(axis=0).max() < 15
    for stc in (group.probability, group.prevalence):
        assert np.linalg.norm(mni(subjects[1])[stc.data.argmax()] - PLACES, axis=1).min() < 15
        assert 0 <= 20 * np.median(stc.data) < stc.data.max() <= 1


def test_people_in_another_order_get_the_same(subjects, group):
    turned = peb.invert_group(subjects[0][::-1], subjects[1], subjects[2][::-1])
    for ours, theirs in zip(group.fits, turned.fits[::-1], strict=True):
        np.testing.assert_allclose(theirs.stc.data, ours.stc.data, atol=2e-3 * np.abs(ours.stc.data).max())
    assert turned.free_energy == pytest.approx(group.free_energy, abs=0.05)


def test_the_priors_do_not_know_a_person_s_sign_or_which_condition_is_which(subjects):
    evokeds, forward, covs = subjects
    pairs = [[first.copy(), second.copy()] for first, second in zip(evokeds[:3], evokeds[3:6], strict=True)]
    before = peb.invert_group(pairs, forward, covs[0]).probability.data
    pairs[0].reverse()
    pairs[1] = [-each for each in pairs[1]]
    np.testing.assert_allclose(peb.invert_group(pairs, forward, covs[0]).probability.data, before, atol=5e-3)


def test_a_source_that_only_one_person_has_is_found(subjects, group, cap):
    stc = truth(cap[1])
    stc += peb.simulate.patches(cap[1], LONE, waveforms(stc.times - 0.1)[1], sfreq=200, tmin=stc.tmin)
    evoked, cov = peb.simulate.recording(cap[1], cap[0], stc, nave=100, random_state=9)
    together = peb.invert_group([*subjects[0], evoked], cap[1], [*subjects[2], cov])
    for fit in (together.fits[-1], peb.invert(evoked, cap[1], cov, priors=group.priors)):
        assert miss(fit.stc, cap[1], 0.3, LONE) < 15
        assert_finds_both(fit, cap[1])


def test_a_person_without_the_group_s_sources_is_not_given_them(group, cap):
    stc = truth(cap[1])
    lone = peb.simulate.patches(cap[1], LONE, waveforms(stc.times)[0], sfreq=200, tmin=stc.tmin)
    recordings = (peb.simulate.recording(cap[1], cap[0], lone, nave=200, random_state=seed) for seed in range(6, 12))
    tables = [peb.invert(evoked, cap[1], cov, priors=group.priors).sources for evoked, cov in recordings]
    assert sum(table["probability"][1:].sum() for table in tables) / (6 * len(group.sources)) < 0.35
    assert all(table["peak_nam"][1:].sum() < 0.5 * table["peak_nam"][0] for table in tables)


@pytest.mark.parametrize("reference", [None, "meg"])
def test_people_may_differ_in_modality_sampling_and_dropped_vertices(both, forward, cap, reference):
    labels = peb.forward.template_labels(6)
    fewer = [mne.forward.restrict_forward_to_label(forward, labels[:at] + labels[at + 1 :]) for at in (0, 7)]
    evokeds = {"meg": both[0].copy().pick("meg"), "eeg": both[0].copy().pick("eeg").resample(300), "both": both[0]}
    group = peb.invert_group(evokeds, [fewer[0], forward, fewer[1]], both[1], reference=reference)
    assert len(group.priors.space) == forward["nsource"]
    assert_finds_both(group["eeg"], forward)
    estimate = group.estimates()[2]
    np.testing.assert_array_equal(estimate.in_label(labels[2]).data, group["both"].stc.in_label(labels[2]).data)
    assert not estimate.in_label(labels[7]).data.any()
    with pytest.raises(ValueError, match="differ in their times"):
        group.to_array()


def test_another_anatomy_joins_through_the_spherical_registration(subjects, group, cap, stranger, tmp_path):
    root, other = stranger
    evoked, cov = respond(other, cap[0], nave=40)
    mixed = peb.invert_group([*subjects[0][:3], evoked], [cap[1]] * 3 + [other], cov, subjects_dir=root)
    estimate = mixed.estimates(magnitude=True, smooth_mm=5)[-1]
    assert estimate.subject == "fsaverage"
    assert_finds_both(mixed.fits[-1], other, within=20)
    assert miss(estimate, cap[1]) < 20
    group.priors.save(tmp_path / "priors.h5")
    assert_finds_both(
        peb.invert(evoked, other, cov, priors=peb.read_group_priors(tmp_path / "priors.h5", subjects_dir=root)),
        other,
        20,
    )
    with pytest.raises(ValueError, match=r"no common source space.*'other'.*subjects_dir"):
        peb.invert_group([subjects[0][0], evoked], [cap[1], other], cov)


def test_a_saved_group_and_saved_priors_give_the_same_again(subjects, group, tmp_path):
    group.save(tmp_path / "group.h5")
    read = peb.read_group(tmp_path / "group.h5")
    np.testing.assert_array_equal(read.to_array(), group.to_array())
    again = peb.invert(subjects[0][2], subjects[1], subjects[2][2], priors=read.priors)
    np.testing.assert_allclose(again.stc.data, group.fits[2].stc.data)
    read.report(tmp_path / "group.html")
    assert "data:image/png" in (tmp_path / "group.html").read_text(encoding="utf-8")


def test_estimates_go_into_mne_s_cluster_test(group, subjects):
    sizes = group.to_array(magnitude=True, smooth_mm=8)
    contrast = sizes[:, 38:43].mean(axis=1, keepdims=True) - sizes[:, :20].mean(axis=1, keepdims=True)
    _, clusters, chances, _ = mne.stats.spatio_temporal_cluster_1samp_test(contrast, adjacency=group.adjacency, tail=1)
    assert chances.min() < 0.05
    assert np.linalg.norm(mni(subjects[1])[clusters[chances.argmin()][1]] - PLACES[0], axis=1).min() < 8


def test_distributed_priors_labels_volumes_and_ongoing_activity_pool_too(subjects, both, volume, cap):
    evokeds, forward, covs = subjects
    labels = [
        each
        for each in peb.forward.template_labels(20)
        if (np.linalg.norm(1e3 * each.pos[:, None] - PLACES, axis=2) < 5).any()
    ]
    table = peb.compare_group(
        evokeds, forward, covs, models={"iid": "iid", "coh": "coh", "ebb": "ebb", "labels": ["iid", *labels]}
    )
    assert table.best == "labels"
    assert table.groups["iid"].probability is None
    np.testing.assert_allclose(
        table.groups["iid"].fits[0].stc.data,
        peb.invert(evokeds[0], forward, covs[0], priors="iid").stc.data,
        atol=1e-15,
    )
    deep = peb.invert_group([both[0].copy().pick("meg"), both[0].copy().pick("eeg")], volume, both[1])
    assert isinstance(deep.probability, mne.VolSourceEstimate)
    rhythm = peb.simulate.patches(forward, PLACES[1], 60e-9 * np.sin(np.arange(4000) * np.pi / 10), sfreq=200)
    raws = [peb.simulate.continuous(forward, cap[0], rhythm, random_state=seed) for seed in range(3)]
    for fit in peb.invert_group(raws, forward, covs[0], fmin=8, fmax=13).fits:
        assert np.linalg.norm(mni(forward)[fit.ongoing.argmax()] - PLACES[1]) < 20


def test_bad_groups_are_refused_with_the_person_s_name(subjects, group, volume):
    evokeds, forward, covs = subjects
    with pytest.raises(ValueError, match="noise_covs has 5 entries for 10 subjects"):
        peb.invert_group(evokeds, forward, covs[:5])
    with pytest.raises(TypeError, match="pass a list with an entry for each subject"):
        peb.invert_group(evokeds[0], forward)
    with pytest.raises(ValueError, match=r"Subject 'b'.*milliseconds"):
        peb.invert_group({"a": evokeds[0], "b": evokeds[1].copy().crop(None, 0.1)}, forward, tmax=0.3)
    with pytest.raises(ValueError, match="no common source space"):
        peb.invert_group(evokeds[:2], [forward, volume])
    with pytest.raises(ValueError, match="a subject's number from 0 to 1"):
        peb.invert_group(evokeds[:2], forward, reference=2)
    with pytest.raises(ValueError, match="fitted to different data"):
        peb.GroupComparison.from_groups({"a": group, "b": peb.invert_group(*subjects, priors="iid", tmax=0.2)})


def test_one_extreme_person_sways_fixed_effects_but_not_random_effects():
    table = peb.GroupComparison(pd.DataFrame({"a": [5.0] * 11 + [0.0], "b": [0.0] * 11 + [100.0]}))
    assert table.probability["b"] > 0.999
    assert table.best == "a"
    assert table.exceedance["a"] > table.protected_exceedance["a"] > 0.9


def test_without_evidence_no_model_exceeds_another():
    table = peb.GroupComparison(pd.DataFrame(np.zeros((8, 3)))).to_data_frame()
    np.testing.assert_allclose(table.drop(columns="free_energy"), 1 / 3)


@given(st.lists(st.integers(0, 15), min_size=2, max_size=5).filter(any))
def test_with_decisive_evidence_exceedance_is_that_of_the_dirichlet_of_the_counts(counts):
    table = peb.GroupComparison(pd.DataFrame(100.0 * np.repeat(np.eye(len(counts)), counts, axis=0)))
    draws = np.random.default_rng(0).dirichlet(1 + np.array(counts), 40_000)
    np.testing.assert_allclose(
        table.exceedance, np.bincount(draws.argmax(axis=1), minlength=len(counts)) / 40_000, atol=0.012
    )
    np.testing.assert_allclose(table.frequency, draws.mean(axis=0), atol=0.005)
