import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from peb import reml
from peb.reml.modes import ModeLikelihood, Modes


def problem(seed, dof=7.0):
    rng = np.random.default_rng(seed)
    modes = Modes(2 * rng.standard_normal((6, 4)), np.array([2.5, 1, 0.4, 0.1]), dof=dof)
    root = rng.standard_normal((6, 6))
    noises, sources = [reml.Diagonal(rng.uniform(1, 2, 6))], [reml.Dense(root @ root.T), reml.LowRank(root[:, :2] ** 2)]
    likelihood = ModeLikelihood(modes, noises, sources, 0.3 * np.ones((6, 6)), 0.0, np.diag([1.0, 1, 1, 0, 0, 0]))
    return likelihood, rng.uniform(0.5, 2, 4)


def scales(likelihood, weights):
    noise, signal, gain = likelihood.matrices(weights)
    return [noise + power * gain @ signal @ gain.T for power in likelihood.modes.powers]


@given(st.integers(0, 10**6))
def test_the_likelihood_is_that_of_a_multivariate_t_for_each_mode(seed):
    likelihood, weights = problem(seed)
    pairs = zip(scales(likelihood, weights), likelihood.modes.data.T, strict=True)
    expected = sum(stats.multivariate_t(shape=scale, df=7).logpdf(column) for scale, column in pairs)
    assert likelihood(weights).value == pytest.approx(expected)


@given(st.integers(0, 10**6))
def test_the_gradient_is_the_slope_of_the_likelihood(seed):
    likelihood, weights = problem(seed)
    slopes = [(likelihood(weights + step).value - likelihood(weights - step).value) / 2e-6 for step in 1e-6 * np.eye(4)]
    np.testing.assert_allclose(likelihood(weights).gradient, slopes, atol=1e-5)


def test_the_information_is_the_covariance_of_the_gradient():
    (likelihood, weights), rng = problem(0), np.random.default_rng(1)
    draws = [stats.multivariate_t(shape=scale, df=7, seed=rng).rvs(2000) for scale in scales(likelihood, weights)]
    expected, gradients = likelihood(weights).information, []
    for data in np.transpose(draws, (1, 2, 0)):
        likelihood.modes.data[:] = data
        gradients.append(likelihood(weights).gradient)
    spread = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    np.testing.assert_allclose(np.cov(np.transpose(gradients)) / spread, expected / spread, atol=0.12)


def test_the_root_of_a_scatter_has_the_likelihood_of_its_gaussian_samples():
    data = np.random.default_rng(0).standard_normal((5, 40))
    modes, signal = Modes.of_root(np.linalg.cholesky(data @ data.T), 40), np.ones((5, 5))
    expected = stats.multivariate_normal(cov=np.eye(5) + signal).logpdf(data.T).sum()
    assert modes.given(np.eye(5), signal).value == pytest.approx(expected, abs=1e-4)
