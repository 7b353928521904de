import mne
import numpy as np
import pytest

import peb
from tests.scenes import PLACES, waveforms


@pytest.fixture(scope="package")
def cap():
    return peb.simulate.sensors(meg=False)


@pytest.fixture(scope="package")
def labels(cache):
    return peb.forward.template_labels(6)


@pytest.fixture(scope="package")
def record(forward, cap):
    """Makes a continuous EEG recording of currents at the two places."""

    def record(courses, seed=0):
        stc = peb.simulate.patches(forward, PLACES, courses, sfreq=200, width_mm=3)
        return peb.simulate.continuous(forward, cap, stc, random_state=seed)

    return record


@pytest.fixture(scope="package")
def raw(record):
    """A minute with a rhythm of 10.4 Hz at the second place."""
    return record(np.c_[[0, 60e-9]] * np.sin(2 * np.pi * 10.4 * np.arange(12_000) / 200))


@pytest.fixture(scope="package")
def epochs(record):
    """Trials of "early" and "late" in turn, which peak at the first place at 0.1 s and at the second at 0.2 s."""
    early, late = 6 * waveforms(np.arange(200) / 200 - 0.25)
    raw = record([np.tile(np.r_[early, 0 * early], 15), np.tile(np.r_[0 * late, late], 15)])
    events = np.c_[np.arange(30) * 200 + 50, np.zeros(30, int), np.tile([1, 2], 15)]
    return mne.Epochs(raw, events, {"early": 1, "late": 2}, -0.25, 0.745, preload=True)


@pytest.fixture(scope="package")
def smooth(raw, forward):
    return peb.invert(raw, forward, priors="iid")
