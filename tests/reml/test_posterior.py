import numpy as np
from hypothesis import given, strategies as st

from peb import reml


@given(st.integers(0, 10**6), st.integers(1, 30))
def test_posterior_is_the_gaussian_conditional(seed, patterns):
    rng = np.random.default_rng(seed)
    gain, root = rng.standard_normal((6, 20)), rng.standard_normal((6, 12))
    factor = rng.standard_normal((20, patterns)) * (np.arange(20) % 4 > 0)[:, None]
    prior, noise = factor @ factor.T, root @ root.T
    weights = prior @ gain.T @ np.linalg.inv(gain @ prior @ gain.T + noise)
    found = reml.posterior(gain, factor, noise)
    np.testing.assert_allclose(found.mean(np.eye(6)), weights, atol=1e-9)
    np.testing.assert_allclose(found.variance, np.diag(prior - weights @ gain @ prior), atol=1e-9)
    np.testing.assert_allclose(found.noise_variance, np.diag(weights @ noise @ weights.T), atol=1e-9)


def test_variance_stays_positive_where_the_data_are_nearly_certain():
    gain = np.random.default_rng(0).standard_normal((8, 5))
    found = reml.posterior(gain, 1e5 * np.eye(5), np.eye(8))
    np.testing.assert_allclose(found.variance, np.diag(np.linalg.inv(gain.T @ gain)), rtol=1e-2)


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_alternatives_average_the_means_that_each_would_have(seed, rank):
    rng = np.random.default_rng(seed)
    gain, steady, options = (rng.standard_normal(shape) for shape in ((6, 20), (20, 4), (5, 20, rank)))
    chances = 0.8 * rng.dirichlet(np.ones(5))
    expected = np.zeros((20, 6))
    for chance, option in zip(chances, options, strict=True):
        prior = option @ option.T
        expected += chance * prior @ gain.T @ np.linalg.inv(gain @ (prior + steady @ steady.T) @ gain.T + np.eye(6))
    average = (np.sqrt(chances)[:, None, None] * options).transpose(1, 2, 0).reshape(20, -1)
    found = reml.posterior(gain, steady, np.eye(6), [reml.Alternatives(average, chances)])
    np.testing.assert_allclose(average @ found.amplitudes[0], expected, atol=1e-9)
    total = gain @ (steady @ steady.T + average @ average.T) @ gain.T + np.eye(6)
    np.testing.assert_allclose(found.filter, expected + steady @ steady.T @ gain.T @ np.linalg.inv(total), atol=1e-9)
    np.testing.assert_allclose(found.fitted, gain @ found.filter, atol=1e-9)
