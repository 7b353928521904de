from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import linalg, stats
from scipy.special import logsumexp

from peb import reml
from peb.reml.ascent import Objective
from peb.reml.likelihood import make_likelihood

FORMS = ("diagonal", "low rank", "dense")
# From spm/README.md: the largest error in log h, in C and in the precision, and the expected and allowed error in F.
TOLERANCES = {
    "well_conditioned": (2e-4, 5e-4, 1e-3, 0, 1e-3),
    "fixed_component": (2e-4, 5e-4, 1e-3, 0, 1e-3),
    "single_sample": (1e-4, 1e-3, 1e-3, 0, 1e-3),
    "large_n": (1e-6, 2e-5, 5e-5, 0, 1e-3),
    "informative_hyperprior": (3e-3, 1e-2, 1e-2, 0, 1e-2),
    "irrelevant_component": (1e-4, 1e-5, 1e-4, 0.61, 0.01),
    "informative_pruned": (0.2, 5e-2, 0.2, None, None),
}


def component(rng, form, size):
    if form == "diagonal":
        return reml.Diagonal(rng.uniform(0.1, 2, size))
    columns = rng.standard_normal((size, rng.integers(1, 4) if form == "low rank" else size))
    return reml.LowRank(columns) if form == "low rank" else reml.Dense(columns @ columns.T)


def problem(seed, forms, size=7, count=30):
    rng = np.random.default_rng(seed)
    components = [component(rng, form, size) for form in ("diagonal", *forms)]
    weights = rng.uniform(0.1, 2, len(components))
    covariance = sum(weight * each.dense() for weight, each in zip(weights, components, strict=True))
    return rng.multivariate_normal(np.zeros(size), covariance, count).T, components, weights


def relative(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


problems = st.builds(problem, st.integers(0, 10**6), st.lists(st.sampled_from(FORMS), max_size=5))


@pytest.mark.parametrize("name", TOLERANCES)
def test_agrees_with_spm(name):
    spm = np.load(Path(__file__).with_name("spm") / f"{name}.npz")
    count, mean = spm["N"].item(), spm["hE"].item()
    fit = reml.estimate(
        spm["YY"],
        [reml.Dense(matrix) for matrix in spm["Q"]],
        n_samples=count,
        floor=reml.Dense(spm["V"]),
        hyperprior=reml.Hyperprior(mean, spm["hC"].item()),
    )
    in_weights, in_covariance, in_precision, offset, in_energy = TOLERANCES[name]
    shares = spm["h"].ravel() * count * np.trace(spm["Q"], axis1=1, axis2=2) / np.trace(spm["YY"])
    compared = np.log(shares) > {"informative_pruned": mean, "irrelevant_component": np.log(1e-6)}.get(name, -np.inf)
    assert fit.converged
    assert (~compared).sum() == {"informative_pruned": 7, "irrelevant_component": 1}.get(name, 0)
    assert np.abs(np.log(fit.weights / spm["h"].ravel()))[compared].max() < in_weights
    assert relative(fit.covariance, spm["C"]) < in_covariance
    assert relative(fit.precision, spm["Ph"]) < in_precision
    if offset is not None:
        assert fit.free_energy - spm["F"].item() == pytest.approx(offset, abs=in_energy)
    if offset == 0:
        assert fit.complexity == pytest.approx(spm["Fc"].item(), abs=2e-2)
    if name == "irrelevant_component":
        assert np.exp(fit.log_shares[2]) < 1e-6


@given(problems, st.booleans())
def test_every_form_gives_the_dense_likelihood_and_information(case, with_floor):
    data, components, weights = case
    floor = reml.Diagonal(np.linspace(0, 1, len(data))) if with_floor else None
    matrices = np.array([each.dense() for each in components])
    covariance = np.tensordot(weights, matrices, 1) + (floor.dense() if floor else 0)
    found = make_likelihood(data @ data.T, data.shape[1], components, floor)(weights)
    halves = np.linalg.solve(covariance, matrices)
    assert found.value == pytest.approx(stats.multivariate_normal(cov=covariance).logpdf(data.T).sum())
    np.testing.assert_allclose(found.information, data.shape[1] / 2 * np.einsum("aij,bji->ab", halves, halves))


@given(problems)
def test_gradient_agrees_with_finite_differences(case):
    data, components, weights = case
    ones = np.ones(len(weights))
    objective = Objective(make_likelihood(data @ data.T, data.shape[1], components), ones, -ones, 4 * ones)
    at, steps = np.log(weights) + 0.5, 1e-5 * np.eye(len(weights))
    numerical = [(objective(at + step).value - objective(at - step).value) / 2e-5 for step in steps]
    np.testing.assert_allclose(objective(at).gradient, numerical, atol=1e-5)


@given(problems)
def test_ascent_never_falls_and_converges(case):
    data, components, _ = case
    fit = reml.estimate(data @ data.T, components, n_samples=data.shape[1])
    assert fit.converged
    assert np.all(np.diff(fit.history) >= 0)
    assert fit.complexity > 0
    assert fit.accuracy - fit.complexity == pytest.approx(fit.free_energy)


@given(problems, st.integers(-15, 15))
def test_units_change_only_the_weights_and_a_constant(case, decades):
    data, components, _ = case
    plain, scaled = (reml.estimate(y @ y.T, components, n_samples=y.shape[1]) for y in (data, data * 10.0**decades))
    np.testing.assert_allclose(scaled.covariance, plain.covariance * 100.0**decades, rtol=1e-3)
    assert scaled.free_energy == pytest.approx(plain.free_energy - data.size * decades * np.log(10), abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_free_energy_agrees_with_numerical_integration(seed):
    data, components, _ = problem(seed, ["low rank"], size=10, count=200)
    scatter, count = data @ data.T, data.shape[1]
    fit = reml.estimate(scatter, components, n_samples=count, hyperprior=reml.Hyperprior(-2, 9))
    axes = [centre + np.linspace(-1, 1, 101) for centre in fit.log_shares]
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    scaled = [each.dense() * np.trace(scatter) / (count * each.trace()) for each in components]
    covariances = np.tensordot(np.exp(grid), scaled, 1)
    log_joint = -0.5 * np.trace(np.linalg.solve(covariances, scatter), axis1=1, axis2=2)
    log_joint += stats.norm(-2, 3).logpdf(grid).sum(axis=1) - count / 2 * np.linalg.slogdet(2 * np.pi * covariances)[1]
    assert fit.free_energy == pytest.approx(logsumexp(log_joint) + 2 * np.log(0.02), abs=0.05)


def test_fixed_effects_of_any_size_change_nothing():
    data, components, _ = problem(0, FORMS, size=12)
    rng = np.random.default_rng(1)
    effects = rng.standard_normal((12, 2))
    spoilt = data + 100 * effects @ rng.standard_normal((2, data.shape[1]))
    fit = reml.estimate(spoilt @ spoilt.T, components, n_samples=30, fixed_effects=effects)
    rest = linalg.null_space(effects.T).T
    projected = [reml.Dense(rest @ each.dense() @ rest.T) for each in components]
    expected = reml.estimate(rest @ data @ data.T @ rest.T, projected, n_samples=30)
    np.testing.assert_allclose(fit.weights, expected.weights, rtol=1e-4)
    assert fit.free_energy == pytest.approx(expected.free_energy)


def test_restricting_to_the_mean_gives_the_unbiased_variance():
    values = np.random.default_rng(0).normal(5, 2, 8)
    flat = reml.Hyperprior(0, 1e9)
    white = [reml.Diagonal(np.ones(8))]
    fit = reml.estimate(np.outer(values, values), white, n_samples=1, fixed_effects=np.ones(8), hyperprior=flat)
    assert fit.weights[0] == pytest.approx(values.var(ddof=1), rel=1e-4)


def test_a_component_that_is_off_comes_back():
    data, components, weights = problem(3, ["low rank", "low rank"], count=100)
    fit = reml.estimate(data @ data.T, components, n_samples=100, start=weights * [1, 0, 1])
    np.testing.assert_allclose(fit.weights, reml.estimate(data @ data.T, components, n_samples=100).weights, rtol=1e-3)
    assert fit.weights[1] == pytest.approx(weights[1], rel=0.5)


def test_hundreds_of_components_leave_the_true_few():
    rng = np.random.default_rng(0)
    columns = rng.standard_normal((100, 400))
    data = columns[:, :5] @ rng.standard_normal((5, 50)) + rng.standard_normal((100, 50))
    fit = reml.estimate(data @ data.T, [*map(reml.LowRank, columns.T), reml.Diagonal(np.ones(100))], n_samples=50)
    assert fit.converged
    assert list(np.flatnonzero(fit.weights > 0.1)) == [0, 1, 2, 3, 4, 400]


def test_running_out_of_steps_is_reported():
    data, components, _ = problem(0, FORMS)
    assert not reml.estimate(data @ data.T, components, n_samples=30, max_iter=1).converged


@pytest.mark.parametrize(
    ("components", "options", "message"),
    [
        ([], {}, "at least one"),
        ([np.eye(3)], {}, "wrap it"),
        ([reml.Diagonal(np.ones(4))], {}, "4 rows"),
        ([reml.Diagonal(np.zeros(3))], {}, "no variance"),
        ([reml.LowRank(np.array([1.0, 0, 0]))], {}, "full rank"),
        ([reml.Diagonal(np.ones(3))], {"n_samples": 0}, "n_samples"),
        ([reml.Diagonal(np.ones(3))], {"fixed_effects": np.eye(3)}, "fewer columns"),
    ],
)
def test_bad_problems_are_refused(components, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        reml.estimate(np.eye(3), components, **{"n_samples": 5} | options)
