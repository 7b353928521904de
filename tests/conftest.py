import os
from pathlib import Path

import matplotlib
import mne
import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import peb
from tests.scenes import respond

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
matplotlib.use("agg")
mne.set_log_level("warning")
if "PYTEST_XDIST_WORKER" in os.environ:
    # Each worker has one core. The environment reaches the libraries and processes that start later.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    threadpool_limits(1)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PEB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("PEB_DATA"):
        pytest.skip("PEB_DATA does not name the folder of real recordings")
    return Path(os.environ["PEB_DATA"]).resolve()


@pytest.fixture(scope="session")
def info():
    return peb.simulate.sensors()


@pytest.fixture(scope="session")
def forward(cache, info):
    return peb.forward.template_forward(info, spacing="oct5")


@pytest.fixture(scope="session")
def both(forward, info):
    """MEG and EEG of the two sources of `scenes`, and their noise covariance. Copy before changing."""
    return respond(forward, info)


@pytest.fixture
def eeg(both):
    return both[0].copy().pick("eeg"), both[1].copy()


@pytest.fixture(scope="session")
def fit(both, forward):
    return peb.invert(both[0], forward, both[1])


@pytest.fixture(scope="session")
def volume(info):
    grid = np.stack(np.meshgrid(*[np.arange(-0.06, 0.061, 0.012)] * 3), axis=-1).reshape(-1, 3)
    grid = grid[np.linalg.norm(grid, axis=1) < 0.065] + [0.001, 0.001, 0.041]
    src = mne.setup_volume_source_space(pos={"rr": grid, "nn": np.tile([0.0, 0, 1], (len(grid), 1))})
    return mne.make_forward_solution(info, None, src, mne.make_sphere_model(head_radius=0.088))


@pytest.fixture
def log(caplog):
    """What peb logs at MNE's "info" level."""
    mne.utils.logger.addHandler(caplog.handler)
    with mne.use_log_level("info"):
        yield caplog
    mne.utils.logger.removeHandler(caplog.handler)


@pytest.fixture
def falls_short(request):
    """Marks the rest of a test as a bound that the model misses. The test fails once the bound is met."""
    return lambda reason: request.applymarker(pytest.mark.xfail(strict=True, raises=AssertionError, reason=reason))
