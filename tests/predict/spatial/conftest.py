import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from peb.predict.spatial import grid_adjacency


@pytest.fixture(scope="package")
def grid():
    return grid_adjacency(np.ones((16, 16, 1)))


@pytest.fixture(scope="package")
def images():
    """Smooth 16 x 16 images, an outcome from two squares in them, and its weights."""
    rng = np.random.default_rng(0)
    X = gaussian_filter(rng.standard_normal((100, 16, 16)), 1.5, mode="wrap", axes=(1, 2)).reshape(100, -1)
    weights = np.zeros((16, 16))
    weights[2:6, 3:7], weights[10:14, 9:13] = 1, -0.6
    signal = X @ weights.ravel()
    return X, signal + 0.4 * signal.std() * rng.standard_normal(100), weights.ravel()
