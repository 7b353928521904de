import mne
import numpy as np
import pytest

import peb
from tests.scenes import PLACES, mni, respond, truth, waveforms

TIMES = np.arange(-20, 80) / 200


@pytest.fixture(scope="module")
def cap(cache):
    info = peb.simulate.sensors(meg=False)
    return info, peb.forward.template_forward(info, spacing="oct5")


def invert(cap, stc, nave=200, **options):
    evoked, cov = peb.simulate.recording(cap[1], cap[0], stc, nave=nave, random_state=0)
    return peb.invert(evoked, cap[1], cov, **options)


def patches(cap, positions, courses, width_mm=5):
    return peb.simulate.patches(cap[1], positions, courses, sfreq=200, tmin=TIMES[0], width_mm=width_mm)


def nearest(fit, positions):
    claimed = fit.sources.query("probability > 0.9")[["x_mm", "y_mm", "z_mm"]].to_numpy()
    return np.linalg.norm(claimed[:, None] - positions, axis=2).min(axis=0)


def test_a_strong_clean_source_stays_one_although_no_patch_has_its_shape(cap):
    disc = np.linalg.norm(mni(cap[1]) - PLACES[1], axis=1) < 14
    stc = truth(cap[1])
    stc.data = np.outer(disc, waveforms(TIMES)[0])
    assert len(invert(cap, stc, nave=10**5).sources) == 1


def test_a_wide_source_is_one_source_with_its_extent(cap):
    narrow, wide = (invert(cap, patches(cap, PLACES[1], 4 * waveforms(TIMES)[0], width)).sources for width in (4, 16))
    assert len(narrow) == len(wide) == 1
    assert wide["extent_mm"].item() > 1.5 * narrow["extent_mm"].item()


def test_a_weak_source_is_found_beside_one_ten_times_as_strong(cap):
    assert nearest(invert(cap, patches(cap, PLACES, [[10], [1]] * waveforms(TIMES))), PLACES).max() < 15


def test_a_synchronous_mirrored_pair_is_not_put_in_the_midline(cap):
    pair = np.array([[-50.0, -24, 8], [50, -22, 8]])
    assert nearest(invert(cap, patches(cap, pair, 2 * waveforms(TIMES)[[0, 0]])), pair).max() < 15


def test_diffuse_activity_is_not_taken_for_patches(cap):
    fit = invert(cap, peb.simulate.diffuse(cap[1], 15 * waveforms(TIMES), sfreq=200, tmin=TIMES[0], random_state=0))
    assert fit.sources.empty
    assert np.mean(fit.stc.data.any(axis=1)) > 0.9


def test_a_fit_that_wants_more_patches_than_it_may_have_has_not_converged(cap):
    assert not invert(cap, truth(cap[1]), priors=peb.priors.MSP(max_sources=1)).converged
    assert invert(cap, truth(cap[1]), priors=peb.priors.MSP(max_sources=2)).converged


def test_the_head_s_error_widens_the_radii_the_map_and_the_bands_together(cap):
    sure, vague = (invert(cap, truth(cap[1]), head_error_mm=mm) for mm in (2, 8))
    assert vague.sources["radius_95_mm"].min() > 2.7 * 8 > sure.sources["radius_95_mm"].max()
    assert vague.probability.data.max() < 0.5 < sure.probability.data.max()
    beside = ((distances := np.linalg.norm(mni(cap[1]) - PLACES[0], axis=1)) > 10) & (distances < 18)
    assert np.median(vague.std.data[beside, 40]) > 2 * np.median(sure.std.data[beside, 40])


def test_a_template_is_known_by_its_shape_and_not_by_its_name(cap):
    evoked, cov = respond(cap[1], cap[0])
    renamed, moved = cap[1].copy(), cap[1].copy()
    for hemi in renamed["src"]:
        hemi["subject_his_id"] = "anyone"
    moved["mri_head_t"]["trans"] = moved["mri_head_t"]["trans"] @ mne.transforms.translation(0, 0.01, 0.01)
    radii = [peb.invert(evoked, each, cov).sources["radius_95_mm"] for each in (renamed, moved)]
    assert radii[1].max() < 2.7 * 7 < radii[0].min()
