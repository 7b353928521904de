import mne
import numpy as np
import pytest

import peb
from peb.priors import MSP, Labels, Patterns, Variances
from tests.scenes import PLACES, assert_finds_both, miss, mni, truth


def shares(fit):
    return fit.hyperparameters.query("level == 'source'").set_index("component")["share"]


@pytest.mark.parametrize("priors", ["iid", "coh", "ebb", ["iid", "coh", "ebb"], ["ebb", "msp"], ["msp", "iid"]])
def test_every_prior_and_mixture_peaks_near_the_sources(both, forward, priors):
    fit = peb.invert(both[0], forward, both[1], priors=priors)
    assert fit.converged
    assert set(np.atleast_1d(priors)) - {"msp"} <= set(shares(fit).index)
    assert_finds_both(fit, forward, 25)


def test_the_smooth_prior_is_smoother_and_the_beamformer_sharper(both, forward):
    fits = peb.compare(both[0], forward, both[1], models=["iid", "coh", "ebb"]).fits
    maps = {name: fit.stc.data[:, 40] / np.linalg.norm(fit.stc.data[:, 40]) for name, fit in fits.items()}
    first, second = mne.spatial_src_adjacency(forward["src"]).nonzero()
    assert np.var(maps["coh"][first] - maps["coh"][second]) < 0.7 * np.var(maps["iid"][first] - maps["iid"][second])
    assert np.abs(maps["ebb"]).sum() < 0.5 * np.abs(maps["iid"]).sum()


@pytest.mark.parametrize("kind", [Variances, Patterns])
def test_valid_maps_are_raised_and_an_invalid_one_is_switched_off(both, forward, kind):
    wrong = peb.simulate.patches(forward, [20, -90, 0], [1.0], sfreq=1.0).data
    maps = np.abs(np.c_[truth(forward).data[:, [40, 60]], wrong])
    table = peb.compare(both[0], forward, both[1], models={"without": "iid", "with": ["iid", kind(maps, name="map")]})
    found = shares(table.fits["with"])
    assert table.probability["with"] > 0.999
    assert found["map 3"] < 0.02 * found[["map 1", "map 2"]].min()


@pytest.mark.parametrize("coherent", [False, True])
def test_a_whole_parcellation_picks_the_active_parcels(eeg, forward, coherent):
    labels = peb.forward.template_labels(60)
    fit = peb.invert(eeg[0], forward, eeg[1], priors=Labels(labels, coherent=coherent))
    best = next(label for label in labels if label.name == shares(fit).idxmax())
    assert fit.converged
    assert np.linalg.norm(1e3 * best.pos[:, None] - PLACES, axis=2).min() < 15


def test_no_patch_is_centred_where_it_is_excluded(both, forward):
    left = mne.Label(forward["src"][0]["vertno"], hemi="lh")
    fit = peb.invert(both[0], forward, both[1], priors=MSP(exclude=left, max_sources=2, widths_mm=[0, 5]), tmin=0.16)
    assert 1 <= len(fit.sources) <= 2
    assert fit.sources["source"].min() >= len(left)
    assert miss(fit.stc, forward, 0.2, PLACES[1]) < 15


def test_synchronous_mirrored_sources_are_both_found(forward):
    places, wave = np.array([[-45, -22, 10], [45, -22, 10]]), 6e-8 * np.hanning(40)
    stc = peb.simulate.patches(forward, places, [wave, wave], sfreq=200.0)
    evoked, cov = peb.simulate.recording(forward, peb.simulate.sensors(meg=False), stc, nave=400, random_state=0)
    found = mni(forward)[peb.invert(evoked, forward, cov).sources["source"]]
    assert np.linalg.norm(found[:, None] - places, axis=2).min(axis=0).max() < 20
    assert len(peb.invert(evoked, forward, cov, priors=MSP(max_sources=1)).sources) <= 1


@pytest.mark.parametrize("reach_mm", [12, 40])
def test_a_source_space_with_no_mirror_images_works(both, forward, reach_mm):
    left = forward["src"][0]["vertno"]
    near = left[np.linalg.norm(mni(forward)[: len(left)] - PLACES[0], axis=1) < reach_mm]
    part = mne.forward.restrict_forward_to_label(forward, mne.Label(near, hemi="lh"))
    assert miss(peb.invert(both[0], part, both[1], tmax=0.15).stc, part) < 10


def test_pure_noise_seldom_yields_a_confident_source(forward):
    info, silence = peb.simulate.sensors(meg=False), 0 * truth(forward)
    recordings = (peb.simulate.recording(forward, info, silence, random_state=seed) for seed in range(20))
    assert sum(any(peb.invert(evoked, forward, cov).sources["probability"] > 0.9) for evoked, cov in recordings) <= 1


def test_a_far_field_is_not_given_to_the_cortex(eeg, forward):
    evoked, cov = eeg
    clean = peb.invert(evoked, forward, cov)
    forwards = np.array([channel["loc"][1] for channel in evoked.info["chs"]]) / 0.09
    evoked.data += np.abs(evoked.data).max() * np.outer(forwards, np.exp(-0.5 * ((evoked.times - 0.3) / 0.02) ** 2))
    fit = peb.invert(evoked, forward, cov)
    assert np.abs(fit.stc.copy().crop(0.28, 0.32).data).max() < 0.25 * np.abs(clean.stc.data).max()
    assert (fit.sources["probability"] > 0.9).sum() == 2


def test_freesurfers_cortex_labels_keep_patches_out(both, forward, tmp_path, monkeypatch):
    own = forward.copy()
    for hemi in own["src"]:
        hemi["subject_his_id"] = "someone"
    left, folder = own["src"][0]["vertno"], tmp_path / "someone" / "label"
    folder.mkdir(parents=True)
    wall = np.flatnonzero(np.linalg.norm(mni(own)[: len(left)] - PLACES[0], axis=1) < 20)
    monkeypatch.setenv("SUBJECTS_DIR", str(tmp_path))
    assert peb.invert(both[0], own, both[1]).sources["source"].isin(wall).any()
    mne.Label(np.delete(left, wall), hemi="lh").save(folder / "cortex-lh.label")
    (folder / "cortex-lh.label").rename(folder / "lh.cortex.label")
    assert not peb.invert(both[0], own, both[1]).sources["source"].isin(wall).any()
    # The caller's folder takes the place of MNE's, whether or not it has labels.
    assert peb.invert(both[0], own, both[1], subjects_dir=folder).sources["source"].isin(wall).any()
    monkeypatch.setenv("SUBJECTS_DIR", str(folder))
    compared = peb.compare(both[0], own, both[1], models=["msp"], subjects_dir=tmp_path)
    group = peb.invert_group([both[0]], own, both[1], subjects_dir=tmp_path)
    for result in (compared.fits["msp"], group, group.fits[0]):
        assert len(result.sources)
        assert not result.sources["source"].isin(wall).any()
    with pytest.raises(FileNotFoundError, match=r"subjects_dir is .*nowhere, which is no folder"):
        peb.invert(both[0], own, both[1], subjects_dir=tmp_path / "nowhere")
