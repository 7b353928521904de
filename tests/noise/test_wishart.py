import numpy as np
import pytest
from scipy import stats

from peb.noise import wishart


@pytest.mark.parametrize("dof", [5, 50])
def test_the_samples_say_how_far_the_noise_strays_from_the_centre(dof):
    rng = np.random.default_rng(0)
    covariance = stats.invwishart(dof + 39, 7 * dof * np.eye(40), seed=rng).rvs()
    found = wishart.update(rng.multivariate_normal(np.zeros(40), covariance, 60).T)
    assert found.dof == pytest.approx(dof, rel=0.5)


def test_white_samples_leave_the_centre_alone():
    assert wishart.update(np.random.default_rng(0).standard_normal((40, 400))).variances.max() < 2.2


def test_a_leverage_gives_the_sample_as_if_it_had_been_left_out():
    samples = np.random.default_rng(0).standard_normal((10, 6)) * np.geomspace(10, 1, 10)[:, None]
    axes, variances, _, leverages = wishart.update(samples)
    whole = np.eye(10) + axes * (variances - 1) @ axes.T
    scale = np.sum(samples**2) / np.sum(variances - 1)
    without = whole - np.outer(samples[:, 0], samples[:, 0]) / scale
    expected = np.linalg.solve(without, samples[:, 0])
    np.testing.assert_allclose(np.linalg.solve(whole, samples[:, 0]) / (1 - leverages[0]), expected)


def test_the_centre_finds_a_noisy_sensor_beside_the_brain():
    rng, own = np.random.default_rng(0), np.r_[30, np.ones(29)]
    fields = rng.standard_normal((30, 4))
    samples = 3 * fields @ rng.standard_normal((4, 120)) + np.sqrt(own)[:, None] * rng.standard_normal((30, 120))
    found = wishart.centre(samples * rng.lognormal(0, 2, 120), fields @ fields.T, np.eye(30), np.zeros(30))
    ratios = np.linalg.eigvals(np.linalg.solve(found, 9 * fields @ fields.T + np.diag(own))).real
    assert ratios.max() < 2.5 * ratios.min()
