import pytest

import peb


@pytest.fixture(scope="package")
def cap(both):
    """The EEG of `both`, whose figures are quick. Copy before changing."""
    return both[0].copy().pick("eeg"), both[1]


@pytest.fixture(scope="package")
def sparse(cap, forward):
    return peb.invert(cap[0], forward, cap[1])
