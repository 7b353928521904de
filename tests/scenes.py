"""A simulated response that many tests share, and what it means to get it right."""

import mne
import numpy as np
import pytest

import peb

PLACES = np.array([[-50.0, -24, 8], [38, -24, 55]])
CURRENT = 30e-9


def waveforms(times):
    return CURRENT * np.exp(-0.5 * ((times - np.c_[[0.1, 0.2]]) / 0.02) ** 2)


def truth(forward, sfreq=200.0, tmin=-0.1, tmax=0.4):
    times = np.arange(round(tmin * sfreq), round(tmax * sfreq)) / sfreq
    return peb.simulate.patches(forward, PLACES, waveforms(times), sfreq=sfreq, tmin=times[0], width_mm=3)


def respond(forward, info, nave=200, seed=0, **timing):
    stc = truth(forward, info["sfreq"], **timing)
    return peb.simulate.recording(forward, info, stc, nave=nave, random_state=seed)


def mni(forward):
    return 1e3 * mne.transforms.apply_trans(np.linalg.inv(forward["mri_head_t"]["trans"]), forward["source_rr"])


def miss(stc, forward, time=0.1, place=PLACES[0]):
    """How far from `place` the estimate peaks at `time`, in mm."""
    return np.linalg.norm(mni(forward)[np.abs(stc.data[:, stc.time_as_index(time, True)[0]]).argmax()] - place)


def assert_finds_both(fit, forward, within=15):
    assert max(miss(fit.stc, forward), miss(fit.stc, forward, 0.2, PLACES[1])) < within


def two_models(evoked, cov, forward):
    return peb.compare(evoked, forward, cov, models=["msp", "iid"])


def assert_same(first, second, forward, scale=1):
    """Two (evoked, covariance) pairs, or their `two_models`, have the same currents and differences in free energy."""
    ours, theirs = (
        each if isinstance(each, peb.Comparison) else two_models(*each, forward) for each in (first, second)
    )
    for name in ours.fits:
        expected = scale * ours.fits[name].stc.data
        np.testing.assert_allclose(theirs.fits[name].stc.data, expected, atol=2e-3 * np.abs(expected).max())
    assert np.diff(theirs.free_energy) == pytest.approx(np.diff(ours.free_energy), abs=0.01)


def mixed(evoked, cov, matrix):
    """The recording after a linear operation on its channels."""
    rows = [cov.ch_names.index(name) for name in evoked.ch_names]
    changed = evoked.copy()
    changed.data = matrix @ evoked.data
    return changed, mne.Covariance(matrix @ cov.data[np.ix_(rows, rows)] @ matrix.T, evoked.ch_names, [], [], cov.nfree)


def projector(names, vector, desc="artefact"):
    data = {"nrow": 1, "ncol": len(names), "row_names": None, "col_names": names, "data": vector[None]}
    return mne.Projection(data=data, desc=desc, active=False)
