import numpy as np
import pytest
from scipy import linalg, optimize, stats
from sklearn.covariance import ledoit_wolf, shrunk_covariance
from sklearn.decomposition import PCA, FactorAnalysis

from peb.noise.estimators import Estimators
from peb.noise.factors import Factors
from peb.noise.folds import Folds, Moments
from peb.noise.spectrum import Spectrum, Validation

SIZE, RANK = 16, 3


def draw(count, unequal=True, seed=0):
    rng = np.random.default_rng(seed)
    spread = rng.uniform(0.3, 1.5, (SIZE, 1)) if unequal else 1
    samples = rng.standard_normal((SIZE, RANK)) @ rng.standard_normal((RANK, count))
    samples += spread * rng.standard_normal((SIZE, count))
    return samples - samples.mean(axis=1, keepdims=True)


def estimators(samples, electrodes=0):
    parts = map(Moments.of, np.array_split(samples, 3, axis=1))
    return Estimators(Folds.of(parts, np.eye(SIZE), np.arange(SIZE) < electrodes), 0.1)


def empirical(samples):
    return samples @ samples.T / samples.shape[1]


def density(covariance, samples):
    return stats.multivariate_normal(cov=covariance).logpdf(samples.T)


def cross_validated(estimate, samples):
    parts = np.array_split(np.arange(samples.shape[1]), 3)
    return np.concatenate([density(estimate(np.delete(samples, at, 1)), samples[:, at]) for at in parts]).mean()


def converged(samples, sensors):
    fit = Factors.guessed(Moments.of(samples), sensors)
    for _ in range(100):
        fit = fit.improved(RANK)
    return fit.spectrum.truncated(RANK)


def loaded(samples):
    return empirical(samples) + 0.1 * np.mean(samples**2) * np.eye(SIZE)


def by_ledoit_wolf(samples):
    return ledoit_wolf(samples.T, assume_centered=True)[0]


@pytest.mark.parametrize("count", [14, 100])
@pytest.mark.parametrize(("method", "expected"), [("diagonal_fixed", loaded), ("ledoit_wolf", by_ledoit_wolf)])
def test_an_untuned_estimate_and_its_score_are_the_textbook_ones(method, expected, count):
    samples = draw(count)
    estimate = getattr(estimators(samples), method)()
    np.testing.assert_allclose(estimate.covariance, expected(samples), atol=1e-8)
    assert estimate.log_likelihood == pytest.approx(cross_validated(expected, samples))


def test_under_equal_noise_shrinkage_is_scikit_learns_at_the_best_value():
    samples = draw(40, unequal=False)
    estimate = estimators(samples).shrunk()
    np.testing.assert_allclose(estimate.covariance, shrunk_covariance(empirical(samples), estimate.shrinkage))
    scores = [
        cross_validated(lambda part, share=share: shrunk_covariance(empirical(part), share), samples)
        for share in np.logspace(-3, 0, 60)
    ]
    assert estimate.log_likelihood == pytest.approx(max(scores), abs=0.02)


def test_under_unequal_noise_shrinkage_adds_a_diagonal_that_follows_it():
    spread = np.logspace(-1, 1, SIZE)
    samples = spread[:, None] * np.random.default_rng(0).standard_normal((SIZE, 90))
    estimate = estimators(samples).shrunk()
    added = estimate.covariance - (1 - estimate.shrinkage) * empirical(samples)
    np.testing.assert_allclose(added, np.diag(np.diag(added)), atol=1e-9)
    np.testing.assert_allclose(np.diag(added) / estimate.shrinkage, spread**2, rtol=0.5)


def test_shrinkage_keeps_true_terms_between_meg_and_eeg_and_damps_those_of_chance():
    def kept(samples):
        joint, apart = (estimators(samples, electrodes).shrunk().covariance for electrodes in (0, 6))
        np.testing.assert_array_equal(apart[6:, 6:], joint[6:, 6:])
        return np.mean(apart[:6, 6:] / joint[:6, 6:])

    assert kept(draw(300)) > 0.98
    assert kept(np.vstack([draw(300)[:6], draw(300, seed=1)[6:]])) < 0.3


def test_pca_is_scikit_learns_at_the_true_rank():
    samples = draw(500, unequal=False)
    estimate = estimators(samples).pca()
    assert estimate.rank == RANK
    np.testing.assert_allclose(estimate.covariance, PCA(RANK).fit(samples.T).get_covariance() * 499 / 500)


def test_factor_analysis_heads_for_scikit_learns_and_stops_well_within_the_sampling_error():
    samples = draw(1000)
    expected = FactorAnalysis(RANK, tol=1e-8, svd_method="lapack").fit(samples.T).get_covariance()
    np.testing.assert_allclose(linalg.eigvalsh(converged(samples, np.eye(SIZE)), expected), 1, atol=1e-3)
    estimate = estimators(samples).factor_analysis()
    shortfall = np.mean(density(expected, samples) - density(estimate.covariance, samples))
    sampling_error = SIZE * (RANK + 1) / (2 * 1000)
    assert estimate.rank == RANK
    assert shortfall < 0.1 * sampling_error


def test_factor_analysis_in_a_subspace_reaches_the_maximum_of_the_likelihood():
    rng = np.random.default_rng(1)
    sensors = linalg.null_space(rng.standard_normal((3, SIZE))).T
    samples = sensors @ draw(1000)
    scatter = empirical(samples)

    def cost(values):
        loadings = values[SIZE:].reshape(SIZE, RANK)
        model = sensors @ (loadings @ loadings.T + np.diag(np.exp(values[:SIZE]))) @ sensors.T
        return 0.5 * (np.linalg.slogdet(2 * np.pi * model)[1] + np.trace(np.linalg.solve(model, scatter)))

    best = optimize.minimize(cost, np.r_[np.zeros(SIZE), rng.standard_normal(SIZE * RANK)])
    assert density(converged(samples, sensors), samples).mean() == pytest.approx(-best.fun, abs=1e-5)


@pytest.mark.parametrize("target", [None, np.diag(np.linspace(0.5, 3, SIZE))])
def test_running_sums_give_the_score_of_the_dense_matrix_at_every_rank(target):
    training, held = np.split(draw(200), 2, axis=1)
    spectrum = Spectrum.of(empirical(training), target)
    scores = [density(spectrum.truncated(rank), held).mean() for rank in range(SIZE)]
    np.testing.assert_allclose(Validation.of([spectrum], [empirical(held)], [100]).scores_by_rank(), scores)
